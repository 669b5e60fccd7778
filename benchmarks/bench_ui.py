"""The UI on a real pseudo-terminal: how fresh it is, and what it costs."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.support import building
from benchmarks.support.calibration import paced
from benchmarks.support.frames import frames
from benchmarks.support.harness import Figure
from benchmarks.support.terminal import Screen, on_terminal

WARM_UP_S = 15
PINGS = 25
RATES = 1000, 10_000
_BUSIEST_ONLY = {"9": "Steps", "M": "Model", "K": "Ranks", "F": "Flame"}

# Each ping is longer than the last, so it goes to the top of the table. Its name is its time.
PINGER = f"""
import random, time, janusmon
time.sleep(3)
for ping in range({PINGS}):
    time.sleep(random.uniform(0.3, 0.6))
    now = time.monotonic_ns()
    janusmon.record_kernel(f"ping{{now // 1000}}x", now - 1000 * (ping + 1), now)
time.sleep(1)
"""


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        producer, recording = building.producer(folder), folder / "run.janus"
        with _bytecode_in(folder / "bytecode"):
            yield from _on_terminals(producer, recording)
    yield from frames()


@contextmanager
def _bytecode_in(folder: Path) -> Iterator[None]:
    """An installed janus has its bytecode, whatever this environment says."""
    with patch.dict(os.environ, PYTHONPYCACHEPREFIX=str(folder), PYTHONDONTWRITEBYTECODE=""):
        with on_terminal("monitor", "-o", folder.with_suffix(".janus"), "true") as screen:
            screen.wait_for("ENDED")
        with on_terminal("top") as screen:
            screen.wait_for("Python")
        yield


def _on_terminals(producer: Path, recording: Path) -> Iterator[Figure]:
    yield from _freshness(recording)
    for rate in RATES:
        yield from _costs(producer, recording, rate)
    with on_terminal("top") as screen:  # This process is Python, so it is among the programs.
        yield Figure("first frame of janus top", screen.wait_for("Python"), "s", paced(1))
        yield Figure("janus top: CPU", screen.cost(4)[0], "%", paced(5))
    with on_terminal("view", recording) as screen:
        yield Figure("first frame of a recording", screen.wait_for("Kernels"), "s", paced(1.5))
        time.sleep(3)
        yield Figure("an ended run: CPU", screen.cost()[0], "%", paced(1))


def _freshness(recording: Path) -> Iterator[Figure]:
    with on_terminal("monitor", "-o", recording, sys.executable, "-c", PINGER) as screen:
        yield Figure("first frame of a live run", screen.wait_for("LIVE"), "s", paced(1.5))
        screen.wait_for("ENDED")
    delays_s: dict[bytes, float] = {}
    for time_ns, piece in screen.pieces:
        for sent_us in re.findall(rb"ping(\d+)x", piece):
            delays_s.setdefault(sent_us, time_ns / 1e9 - int(sent_us) / 1e6)
    detail = f"median {median(delays_s.values()):.2f} s; {len(delays_s)} of {PINGS} seen"
    slowest_s = max(delays_s.values()) if len(delays_s) == PINGS else float("inf")
    yield Figure("slowest event to reach the screen", slowest_s, "s", ("<=", 0.5), detail)


def _costs(producer: Path, recording: Path, rate: int) -> Iterator[Figure]:
    with on_terminal("monitor", "--force", "-o", recording, producer, rate * 600, rate) as screen:
        screen.wait_for("LIVE")
        time.sleep(WARM_UP_S)
        yield from _screen_costs(screen, rate, {"1": "Overview", "2": "Timeline"})
        screen.press(" ")
        time.sleep(2)
        yield Figure(f"frozen at {rate:,} events/s: CPU", screen.cost()[0], "%", paced(1))
        screen.press(" ")
        yield from _screen_costs(screen, rate, _BUSIEST_ONLY if rate == RATES[-1] else {})


def _screen_costs(screen: Screen, rate: int, names: dict[str, str]) -> Iterator[Figure]:
    for key, name in names.items():
        screen.press(key)
        cpu, output = screen.cost()
        yield Figure(f"{name} at {rate:,} events/s: CPU", cpu, "%", paced(15))
        yield Figure(f"{name} at {rate:,} events/s: output", output, "kB/s", ("<=", 150))
