"""Finds communication in a trace by its context: PyTorch's ranges, and what they launched."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Annotated

import msgspec
import numpy as np

from janusmon.importers.memo import Memo
from janusmon.model.catalog import Catalog
from janusmon.model.collectives import GROUP_EVENT, Operation, operation_named
from janusmon.model.entities import Attributes
from janusmon.model.events import (
    RANGES,
    UNKNOWN_BYTES,
    Event,
    Events,
    Flag,
    Ints,
    Kind,
    Mask,
    looked_up,
)
from janusmon.model.intervals import Intervals

_CALL = re.compile(r"(nccl|xccl|gloo|symm_mem):+(\w+)")
_WIDTHS = {
    r"complex(?:double|128)": 16,
    r"double|float64|long|int64|complex": 8,
    r"float8|char|byte|bool|int8": 1,
    r"half|float16|short|int16": 2,
    r"float|int": 4,
}
_NEVER_COMMUNICATION = re.compile(r"\bat::")  # PyTorch's copies and fills
_SAMPLE_EVENTS = 1 << 18
_Shape = list[Annotated[int, msgspec.Meta(ge=0)]]


def size_bytes(elements: int, dtype: str) -> int:
    width = _width_bytes(dtype)
    return elements * width if width and 0 <= elements < 1 << 48 else UNKNOWN_BYTES


@lru_cache(maxsize=256)
def _width_bytes(dtype: str) -> int:
    """`dtype` is any of PyTorch's spellings: `Float`, `long int`, `c10::BFloat16`."""
    plain = re.sub(r"c10::|[<>_ ]", "", dtype.lower())
    return next((width for word, width in _WIDTHS.items() if re.search(word, plain)), 0)


class CollectiveContext:
    """Is shown every event of a trace."""

    def __init__(self, catalog: Catalog) -> None:
        self.groups: list[Attributes] = []  # what the trace's header says of them and the job
        self.described = False  # the trace is janus's own, and has these events already
        self._catalog = catalog
        self._operations = Memo(self._operation)
        self._sizes = Memo(self._size_bytes)
        self._samples: dict[Kind, list[Events]] = {
            kind: [] for kind in (Kind.COLLECTIVE, Kind.LAUNCH, Kind.KERNEL)
        }
        self._room = dict.fromkeys(self._samples, _SAMPLE_EVENTS)

    def describe(self, events: Events) -> Events:
        """A COLLECTIVE for each of these that is a range such as `nccl:all_reduce`."""
        if self.described:
            return events[:0]
        self._sample(events)
        rows = np.flatnonzero(events.is_kind(*RANGES))
        codes = looked_up(events.name.take(rows), self._operations.__getitem__)
        if not codes.any():
            return events[:0]
        spans, codes = events[rows[codes > 0]], codes[codes > 0]
        found = Events.of(
            spans.start_ns,
            end_ns=spans.end_ns,
            kind=Kind.COLLECTIVE,
            lane=spans.lane,
            name=codes >> 8,
            flags=codes & 0xFF,
            value=self._sizes.column(spans.attrs.tolist()),
        )
        # Of a scatter, only the root has the input, and it is a list.
        found.value[found.name == self._catalog.find_name(Operation.SCATTER.label)] = UNKNOWN_BYTES
        self._sample(found)
        return found

    def _sample(self, events: Events) -> None:
        for kind, kept in self._samples.items():
            if self._room[kind] > 0 and len(own := events.only(kind)):
                kept.append(own)
                self._room[kind] -= len(own)

    def _operation(self, name: int) -> int:
        call = _CALL.match(self._catalog.names[name])
        operation = operation_named(call[2]) if call else None
        if call is None or operation is None:
            return 0
        if operation == Operation.UNKNOWN and call[1] == "symm_mem":
            return 0
        return self._catalog.name(operation.label) << 8 | Flag.BLOCKING * (call[1] == "gloo")

    def _size_bytes(self, attrs: int) -> int:
        known = self._catalog.attrs[attrs]
        try:
            shape = msgspec.convert(known["shapes"][0], _Shape)
            return size_bytes(math.prod(shape[:64]), msgspec.convert(known["types"][0], str))
        except (LookupError, TypeError, ValueError):
            return UNKNOWN_BYTES

    def conclude(self) -> list[Event]:
        """Events that describe the groups, and name the kernels that only collectives launch."""
        calls = Events.concat(self._samples[Kind.COLLECTIVE])
        if not len(calls):
            return []
        first = calls.row(int(calls.start_ns.argmin()))
        name, known = self._catalog.name(GROUP_EVENT), self._catalog.attributes
        event = Event(first.start_ns, first.start_ns, Kind.COLLECTIVE, first.lane, name)
        kernels = [{"comm_kernel": each} for each in self._kernels_of(calls)]
        return [event._replace(attrs=known(x), value=UNKNOWN_BYTES) for x in self.groups + kernels]

    def _kernels_of(self, calls: Events) -> Iterator[str]:
        catalog = self._catalog
        launches, kernels = (self._keyed(self._samples[x]) for x in (Kind.LAUNCH, Kind.KERNEL))
        inside = np.zeros(len(launches), dtype=np.bool_)
        for lane in np.unique(calls.lane).tolist():
            time, own = Intervals.of(calls[calls.lane == lane]), launches.lane == lane
            at_ns = launches.start_ns[own]
            inside[own] = time.covered_before(at_ns + 1) > time.covered_before(at_ns)
        described = np.append(launches.corr[inside], self._keyed([calls]).corr)
        within = _among(kernels.corr, described)
        elsewhere = ~within & _among(kernels.corr, launches.corr)
        for name in np.setdiff1d(kernels.name[within], kernels.name[elsewhere]).tolist():
            text = catalog.names[name]
            if not catalog.collectives()[name] and not _NEVER_COMMUNICATION.search(text):
                yield text

    def _keyed(self, parts: list[Events]) -> Events:
        """Those that have a `corr`, which is made unique in the trace."""
        events = Events.concat(parts)
        parts.clear()
        events = events[events.corr != 0]
        sources = self._catalog.lane_sources()[events.lane]
        return replace(events, corr=events.corr * len(self._catalog.sources) + sources)


def _among(values: Ints, others: Ints) -> Mask:
    """As np.isin, which first makes both unique and takes ten times as long."""
    ordered = np.sort(others)
    found: Mask = np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)
    return found
