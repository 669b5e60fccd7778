"""Makes a long Kineto trace by repeating a real one, later each time."""

import gzip
import json
import re
from decimal import Decimal
from pathlib import Path

_MOVED = re.compile(r'"(ts|id|correlation|External id|Ev Idx)": (\d+)')
_STEP = re.compile(r"ProfilerStep#(\d+)")
_STEPS_A_COPY = 1000


def tile(real: Path, tiled: Path, count: int) -> None:
    """Writes `count` events, or a few more, laid out as in the original."""
    text = gzip.decompress(real.read_bytes()).decode()
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    span_us = int(max(e["ts"] + e["dur"] for e in slices) - min(e["ts"] for e in slices)) + 1000
    first = text.index("[", text.index('"traceEvents"')) + 1
    last = json.JSONDecoder().raw_decode(text, first - 1)[1] - 1
    pieces = _MOVED.split(text[first:last])
    keys, numbers = pieces[1::3], list(map(int, pieces[2::3]))
    ids = max(number for key, number in zip(keys, numbers, strict=True) if key != "ts") + 1
    strides = [span_us if key == "ts" else ids for key in keys]
    pieces[1::3] = [f'"{key}": ' for key in keys]
    with tiled.open("w") as file:
        file.write(text[:first])
        for copy in range(-(-count // len(events))):
            pieces[2::3] = [str(n + copy * by) for n, by in zip(numbers, strides, strict=True)]
            file.write(("," if copy else "") + _renumber_steps("".join(pieces), copy))
        file.write(text[last:])


def _renumber_steps(text: str, copy: int) -> str:
    return _STEP.sub(lambda step: f"ProfilerStep#{int(step[1]) + copy * _STEPS_A_COPY}", text)
