"""The quick way through a stretch of a trace that holds only what Kineto usually writes.

Each category has its own shape, so an event is decoded once, arguments and times too. Anything
unusual fails to fit, and is left with its neighbours to the reader's general way.
"""

import struct
from collections import defaultdict
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Union

import msgspec
import numpy as np
from msgspec import Struct, defstruct

from janusmon.importers.chrome.details import (
    ArgumentColumns,
    Arguments,
    CallArguments,
    Distinct,
    MemoryArguments,
    OperatorArguments,
    WorkArguments,
)
from janusmon.importers.chrome.records import Label
from janusmon.importers.chrome.times import THOUSANDTHS_FIT_BELOW
from janusmon.importers.json_stream import smaller_arrays
from janusmon.importers.target import TIME_LIMIT_NS
from janusmon.model.events import Floats, Ints

_ARGUMENTS: dict[str, type[Arguments]] = {
    **dict.fromkeys(("cpu_op", "user_annotation"), OperatorArguments),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver"), CallArguments),
    **dict.fromkeys(("kernel", "gpu_memcpy", "gpu_memset", "cuda_sync"), WorkArguments),
    **dict.fromkeys(("gpu_user_annotation", "python_function", "overhead"), Arguments),
    "cpu_instant_event": MemoryArguments,
}


class Category(NamedTuple):
    """The events of one category."""

    phase: str
    category: str
    arguments: type[Arguments]
    sites: Distinct  # of a name, a pid and a tid
    start_ns: Ints
    end_ns: Ints
    details: ArgumentColumns

    def routes(self) -> list[tuple[str, str | None, Label, Label, Label]]:
        return [(self.phase, self.category, name, pid, tid) for name, pid, tid in self.sites.values]


def _shape(category: str, arguments: type[Arguments]) -> type[Struct]:
    """`janus` and `rank` are here so that janus's own traces and merged ones do not fit."""
    plain = defstruct("Plain", [("rank", None, None)], bases=(arguments,), module=__name__)
    lasts = arguments is not MemoryArguments
    fields: list[Any] = [
        ("ph", Literal["X"] if lasts else Literal["i"]),
        *((key, Label) for key in ("name", "pid", "tid")),
        *((key, int | float) for key in ("ts", "dur")[: 1 + lasts]),
        ("args", plain),
        ("janus", None, None),
    ]
    return defstruct(category, fields, tag_field="cat", tag=category, gc=False)


_SHAPES = {category: _shape(category, arguments) for category, arguments in _ARGUMENTS.items()}
_FLOWS = [
    defstruct(category, [("ph", Literal["s", "t", "f"])], tag_field="cat", tag=category, gc=False)
    for category in ("ac2g", "fwdbwd")
]
_DECODER = msgspec.json.Decoder(list[Union[(*_SHAPES.values(), *_FLOWS)]])  # type: ignore[misc]
_PART_BYTES = 1 << 16
_SITE = attrgetter("name", "pid", "tid")


def decode_plain(array: bytes) -> list[list[Category] | bytes] | None:
    """Its stretches in order, with the unusual ones left as arrays. None if it cannot be cut."""
    found: list[list[Category] | bytes] = []
    events: list[Any] = []
    try:
        for part in smaller_arrays(array, _PART_BYTES):
            try:
                events += _DECODER.decode(part)
            except msgspec.ValidationError:
                found += _groups(events), part
                events = []
        return list(filter(None, [*found, _groups(events)]))
    except (ValueError, OverflowError, RecursionError, struct.error):
        return None


def _groups(events: list[Any]) -> list[Category]:
    by_shape = defaultdict(list)
    for event in events:
        by_shape[type(event)].append(event)
    return [_group(category, by_shape[x]) for category, x in _SHAPES.items() if x in by_shape]


def _group(category: str, events: list[Any]) -> Category:
    arguments, found = _ARGUMENTS[category], [event.args for event in events]
    start_ns = end_ns = _nanoseconds([event.ts for event in events])
    if arguments is not MemoryArguments:
        end_ns = start_ns + _nanoseconds([event.dur for event in events])
    if category == "kernel" and None in [args.stream for args in found]:
        raise ValueError("these may be sections")
    details = arguments.details(events, found)
    details = details._replace(rare=[(row, _as(arguments, args)) for row, args in details.rare])
    sites = Distinct.of(map(_SITE, events))
    return Category(events[0].ph, category, arguments, sites, start_ns, end_ns, details)


def _as(arguments: type[Arguments], args: Struct) -> Arguments:
    """A shape that was made here cannot be pickled."""
    return arguments(*msgspec.structs.astuple(args)[:-1])


def _nanoseconds(times_us: list[float]) -> Ints:
    """Raises ValueError unless all are exact, and none is negative."""
    times = np.frombuffer(struct.pack(f"{len(times_us)}d", *times_us))  # quicker than NumPy's ways
    if times.min() >= 0 and times.max() < THOUSANDTHS_FIT_BELOW:
        whole = np.floor(times)
        found: Floats = whole * 1000 + np.rint((times - whole) * 1000)
        if (found / 1000 == times).all():
            return found.astype(np.int64)
    elif (
        times.min() >= 0 and times.max() < TIME_LIMIT_NS // 2000 and isinstance(sum(times_us), int)
    ):
        return times.astype(np.int64) * 1000
    raise ValueError("a double does not hold these times")
