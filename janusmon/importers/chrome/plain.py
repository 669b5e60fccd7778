"""The quick way through a stretch of a trace that holds only what Kineto usually writes.

Each category has its own shape, so an event is decoded once, arguments and times too. Anything
unusual fails to fit, and is left with its neighbours to the reader's general way.
"""

import struct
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
    Numbers,
    OperatorArguments,
    WorkArguments,
)
from janusmon.importers.chrome.records import Label
from janusmon.importers.chrome.times import THOUSANDTHS_FIT_BELOW
from janusmon.importers.json_stream import small_arrays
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
        return [(self.phase, self.category, name, pid, tid) for name, pid, tid in self.sites.index]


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
_PART_BYTES = 1 << 16  # what it decodes to stays in a core's own cache


def decode_plain(items: bytes) -> list[list[Category] | bytes] | None:
    """Their stretches in order, with the unusual ones as arrays. None if they cannot be cut."""
    found: list[list[Category] | bytes] = []
    stretch: dict[str, _Gathered] = {}
    try:
        for part in small_arrays(items, _PART_BYTES):
            try:
                _gather(_DECODER.decode(part), stretch)
            except msgspec.ValidationError:
                found += _groups(stretch), part
                stretch = {}
        return list(filter(None, [*found, _groups(stretch)]))
    except (ValueError, OverflowError, RecursionError, struct.error):
        return None


class _Gathered:
    """A Category that is still growing."""

    def __init__(self, category: str) -> None:
        self._category, self._arguments = category, _ARGUMENTS[category]
        self._lasts = self._arguments is not MemoryArguments
        self._sites, self._details = Distinct(), ArgumentColumns()
        self._start_us, self._duration_us = _Times(), _Times()

    def add(self, events: list[Any]) -> None:
        found, sites = [event.args for event in events], self._sites.index
        if self._category == "kernel" and None in [args.stream for args in found]:
            raise ValueError("these may be sections")
        self._sites.rows.add([sites[event.name, event.pid, event.tid] for event in events])
        self._start_us.add([event.ts for event in events])
        if self._lasts:
            self._duration_us.add([event.dur for event in events])
        self._details.add(self._arguments, events, found)

    def finish(self) -> Category:
        start_ns = self._start_us.nanoseconds()
        end_ns = start_ns + self._duration_us.nanoseconds() if self._lasts else start_ns
        what = "X" if self._lasts else "i", self._category, self._arguments
        return Category(*what, self._sites, start_ns, end_ns, self._details)


def _gather(events: list[Any], stretch: dict[str, _Gathered]) -> None:
    by_shape: dict[type, list[Any]] = {shape: [] for shape in (*_SHAPES.values(), *_FLOWS)}
    for event in events:
        by_shape[type(event)].append(event)
    for category, shape in _SHAPES.items():
        if own := by_shape[shape]:
            if category not in stretch:
                stretch[category] = _Gathered(category)
            stretch[category].add(own)


def _groups(stretch: dict[str, _Gathered]) -> list[Category]:
    return [stretch[category].finish() for category in _SHAPES if category in stretch]


class _Times:
    """In microseconds, as they are written."""

    def __init__(self) -> None:
        self._numbers = Numbers()
        self._may_be_rounded = False

    def add(self, times_us: list[float]) -> None:
        self._numbers.add(times_us, "d")
        self._may_be_rounded = self._may_be_rounded or not isinstance(sum(times_us), int)

    def nanoseconds(self) -> Ints:
        """Raises ValueError unless all are exact, and none is negative."""
        times = np.frombuffer(self._numbers)
        least, most = times.min(), times.max()
        if least >= 0 and most < TIME_LIMIT_NS // 2000 and not self._may_be_rounded:
            return times.astype(np.int64) * 1000
        if least >= 0 and most < THOUSANDTHS_FIT_BELOW:
            whole = np.floor(times)
            found: Floats = whole * 1000 + np.rint((times - whole) * 1000)
            if (found / 1000 == times).all():
                return found.astype(np.int64)
        raise ValueError("a double does not hold these times")
