"""Turns one process's records into the run's events, refusing those that make no sense."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from janusmon.capture.shared_memory.definitions import Definitions
from janusmon.capture.shared_memory.layout import DefinitionKind
from janusmon.capture.shared_memory.region import MAX_TIME_NS, OpenState, Records, Region
from janusmon.model.catalog import IdMap
from janusmon.model.entities import Device, Lane, LaneKind, Source, pci_key
from janusmon.model.events import CALLS, RANGES, WORK, Event, Events, Kind, Mask
from janusmon.model.facts import Loss, Notice, Progress
from janusmon.recording.writer import Writer

_OPEN_PER_LANE = 64
_CLOCK_SLACK_NS = 10_000_000_000  # far more than a device's clock drifts from the host's
_MAY_PRECEDE_TRACING = (*RANGES, *CALLS, Kind.FRAME)  # a thread can be inside these as it begins
_OFF_THE_CLOCK = (
    "Some events have times far outside the run, as if from another clock; "
    "they are counted as untimed."
)
_OVERFLOWED = (
    "The program made more distinct names or shapes than janus keeps; "
    "the events that use the later ones are recorded without them."
)
_CORRUPT = "The program overwrote janus's buffers; some of its events are lost or wrong."


class Translator:
    def __init__(
        self, region: Region, source: Source, writer: Writer, started_ns: int | None
    ) -> None:
        """`started_ns` is when the process started, if that is known."""
        # It may have begun to trace long before its hello was read, but not before both of these.
        run_ns = writer.info.start_ns or 0
        earlier_ns, later_ns = sorted((run_ns, run_ns if started_ns is None else started_ns))
        self._alive_ns, self._traced_ns = earlier_ns - _CLOCK_SLACK_NS, later_ns - _CLOCK_SLACK_NS
        self._region = region
        self._writer = writer
        self._catalog = catalog = writer.catalog
        self._source = source
        self.source_id = catalog.source(source)
        self._entries = entries = Definitions(region)
        # Entries are decoded at first use: a forked child inherits many that it never uses.
        self._names = IdMap(lambda number: catalog.name(entries.text(number)))
        self._attrs = IdMap(
            lambda number: catalog.attributes(entries.fields(number, DefinitionKind.ATTRS))
        )
        self._lanes = IdMap(self._lane)

    def add(self, records: Records) -> None:
        self._refresh()
        events = self._events(records, records["end_ns"].copy())
        if len(events) < len(records):
            self.lose(Loss("skipped", len(records) - len(events)))
        timed = events[self._is_on_the_clock(events)]
        if len(timed) < len(events):
            self.lose(Loss("untimed", len(events) - len(timed)))
            self._writer.notify(Notice(_OFF_THE_CLOCK, warning=True))
        self._writer.add(timed)

    def lose(self, loss: Loss) -> None:
        self._writer.lose(replace(loss, source=self.source_id))

    def report(self, state: OpenState, ended_ns: int | None) -> None:
        self._refresh()
        begun: list[Event] = []
        behind_ns = [state.complete_until_ns] if state.complete_until_ns else []
        if len(state.open):
            events = self._events(state.open, state.open["start_ns"].copy())
            events = events[self._is_on_the_clock(events, ended=False)].by_start()
            behind_ns += events.only(*WORK).start_ns[:1].tolist()
            # While it runs, the head of each queue is enough; at its end, all that it left.
            begun = (events if ended_ns else _oldest_on_each_lane(events)).rows()
        clean = ended_ns is None or self._region.exited
        progress = Progress(tuple(begun), min(behind_ns, default=None), ended_ns, clean)
        self._writer.progress(self.source_id, progress)
        if self._region.overflowed:
            self._writer.notify(Notice(_OVERFLOWED, warning=True))
        if self._region.corrupt:
            self._writer.notify(Notice(_CORRUPT, warning=True))

    def _is_on_the_clock(self, events: Events, ended: bool = True) -> Mask:
        """An event may come any time after it happened, but not before, nor from before tracing."""
        traced = events.start_ns >= self._traced_ns
        if not traced.all():
            spanning = events.is_kind(*_MAY_PRECEDE_TRACING) & (events.start_ns >= self._alive_ns)
            traced |= spanning & (events.end_ns >= self._traced_ns) if ended else spanning
        return traced & (events.end_ns <= time.monotonic_ns() + _CLOCK_SLACK_NS)

    def _refresh(self) -> None:
        for number, kind in self._entries.refresh():
            if kind == DefinitionKind.DEVICE:
                self._device(number, None)
            elif kind in (DefinitionKind.NOTICE, DefinitionKind.WARNING):
                self._writer.notify(
                    Notice(self._entries.text(number), kind == DefinitionKind.WARNING)
                )

    def _events(self, records: Records, end_ns: np.typing.NDArray[np.int64]) -> Events:
        def ids(column: str, table: IdMap) -> np.typing.NDArray[np.uint32]:
            numbers = records[column].copy()
            numbers[numbers >= len(self._entries)] = 0
            return table.many(numbers)

        events = Events(
            start_ns=records["start_ns"].copy(),
            end_ns=end_ns,
            lane=ids("lane", self._lanes),
            name=ids("name", self._names),
            attrs=ids("attrs", self._attrs),
            **{name: records[name].copy() for name in ("kind", "flags", "corr", "value", "aux")},
        )
        on_device = self._catalog.lane_devices().take(events.lane) >= 0
        sound = (events.start_ns >= 0) & (events.start_ns <= end_ns) & (end_ns < MAX_TIME_NS)
        sound &= events.is_kind(*Kind) & (on_device | ~events.is_kind(*WORK))
        return events[sound]

    def _lane(self, number: int) -> int:
        fields = self._entries.fields(number, DefinitionKind.LANE)
        if fields.get("kind") not in list(LaneKind):
            return self._catalog.lane(Lane(self.source_id, LaneKind.THREAD, name="other threads"))
        kind = LaneKind(fields["kind"])
        device = _typed(fields.get("device"), int)
        rank = self._source.rank if kind == LaneKind.STREAM else None
        lane = Lane(
            self.source_id,
            kind,
            _typed(fields.get("ident"), int, str),
            self._device(device, rank) if device else None,
            _typed(fields.get("name"), str) or None,
        )
        return self._catalog.lane(lane)

    def _device(self, number: int, rank: int | None) -> int:
        """A device has the rank of the process that runs work on it, not of all that see it."""
        properties = self._entries.fields(number, DefinitionKind.DEVICE)
        index = _typed(properties.pop("index", None), int, str)
        name, api = (_typed(properties.pop(key, None), str) or None for key in ("name", "api"))
        source = self._source
        pci = _typed(properties.get("pci"), str)
        key = (
            (pci and pci_key(source.host, pci, _typed(properties.get("partition"), int)))
            or _typed(properties.get("uuid"), str)
            or f"{source.host}/{source.rank}/{api}/{index}/{name}"
        )
        return self._catalog.device(Device(key, index, name, api, source.host, rank, properties))


def _typed(value: object, *types: Callable[..., Any]) -> Any:
    return value if type(value) in types else None


def _oldest_on_each_lane(events: Events) -> Events:
    if len(events) <= _OPEN_PER_LANE:
        return events
    order = np.argsort(events.lane, kind="stable")
    lanes = events.lane[order]
    place = np.arange(len(lanes)) - np.searchsorted(lanes, lanes)
    return events[np.sort(order[place < _OPEN_PER_LANE])]
