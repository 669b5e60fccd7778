"""The recording that one imported file becomes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from janusmon.importers.audit.auditor import Auditor
from janusmon.importers.collectives import CollectiveContext
from janusmon.model.entities import Attributes, Device, Lane, LaneKind, Source
from janusmon.model.events import CALLS, WORK, Event, Events, Kind
from janusmon.model.facts import End, Loss, LossReason, Notice, Progress
from janusmon.model.units import OnProgress
from janusmon.recording.writer import Writer

Ident: TypeAlias = int | str | None

TIME_LIMIT_NS = 1 << 62
"""No usable time is this far from zero, so readers mark an unusable one with its negative."""

_MAIN = object()
_BUFFERED_ROWS = 1 << 13
_MAX_OPEN = 100_000


@dataclass(frozen=True)
class Options:
    """What the user said of a file that its content may not."""

    input_format: str | None = None
    time_unit: str | None = None
    workers: int = 1  # more are forked, which only janus's own commands may risk
    drawn: bool = True  # whether a timeline may be drawn from it, which summaries make quick


class ImportWriter:
    """Defines ids whose keys no other file shares, and keeps untimed events out."""

    def __init__(self, writer: Writer, on_progress: OnProgress) -> None:
        self.writer = writer
        self.on_progress = on_progress
        self.catalog = writer.catalog
        self.collectives = CollectiveContext(self.catalog)
        self.auditor = Auditor(writer)
        self.cut = False
        self.end = End()
        self.api: str | None = None
        self.host: str | None = None
        self.rank: int | None = None
        self._sources: dict[object, int] = {}
        self.devices: dict[object, int] = {}  # those that were used, by the file's index
        self._rows: list[Event] = []
        self._open: list[Event] = []
        self.progress: dict[int, Progress] = {}  # by source

    def set_origin(self, origin: str) -> None:
        self.writer.describe(replace(self.writer.info, origin=origin))

    def source(self, pid: object = _MAIN) -> int:
        """A process; by default the file's main one."""
        if pid not in self._sources:
            key = f"{self.writer.info.key} {len(self._sources)}"
            known = pid if isinstance(pid, int) and pid == int64(pid) else None
            self._sources[pid] = self.catalog.source(Source(key, pid=known))
        return self._sources[pid]

    def device(self, index: Ident, owner: object = None) -> int:
        """Each `owner` numbers its devices for itself."""
        known = index if owner is None else (owner, index)
        if known not in self.devices:
            key = f"{self.writer.info.key} {len(self.devices)}"
            self.devices[known] = self.catalog.device(Device(key, _ident(index)))
        return self.devices[known]

    def describe_source(self, source: int, **known: Any) -> None:
        self.catalog.source(replace(self.catalog.sources[source], **known))

    def describe_device(
        self, device: int, name: str | None, properties: Attributes, **more: Any
    ) -> None:
        known = {key: value for key, value in properties.items() if value}
        described = replace(self.catalog.devices[device], name=name or None, properties=known)
        self.catalog.device(replace(described, **more))

    def name_lane(self, lane: int, name: str | None) -> None:
        self.catalog.lane(replace(self.catalog.lanes[lane], name=name or None))

    def lane(self, source: int, kind: LaneKind, ident: Ident, device: int | None = None) -> int:
        return self.catalog.lane(Lane(source, kind, _ident(ident), device))

    def attributes(self, **values: object) -> int:
        return self.catalog.attributes({k: v for k, v in values.items() if v is not None})

    def add(self, events: Events) -> None:
        starts, ends = events.start_ns, events.end_ns
        timed = (starts > -TIME_LIMIT_NS) & (ends >= starts) & (ends < TIME_LIMIT_NS)
        if not ends.all():
            # CUPTI gives both times as 0 when it could not collect them.
            timed &= (starts != 0) | (ends != 0) | ~events.is_kind(*WORK, *CALLS, Kind.WAIT)
        self.lose("untimed", len(events) - int(np.count_nonzero(timed)))
        if not timed.all():
            self.auditor.add_untimed(events[~timed])
        # What janus exported says itself what it lacks.
        (self.writer if self.collectives.described else self.auditor).add(events := events[timed])
        if len(collectives := self.collectives.describe(events)):
            self.writer.add(collectives)

    def add_one(self, event: Event) -> None:
        if not (abs(event.start_ns) < TIME_LIMIT_NS and abs(event.end_ns) < TIME_LIMIT_NS):
            event = event._replace(start_ns=-TIME_LIMIT_NS, end_ns=-TIME_LIMIT_NS)
        self._rows.append(event)
        if len(self._rows) >= _BUFFERED_ROWS:
            self._flush()

    def leave_open(self, events: Iterable[Event]) -> None:
        """Record what began and never ended."""
        for event in events:
            if len(self._open) < _MAX_OPEN and abs(event.start_ns) < TIME_LIMIT_NS:
                self._open.append(event)
            else:
                self.lose("untimed", 1)

    def lose(self, reason: LossReason, count: int) -> None:
        if count:
            self.writer.lose(Loss(reason, count))

    def notify(self, text: str, warning: bool = False) -> None:
        self.writer.notify(Notice(text, warning))

    def check_unmixed(self, source: int, pids: Collection[Ident]) -> None:
        """`pids` launch the work of one source. If they are several, no gap can be explained."""
        if len(pids) > 1:
            self.writer.lose(Loss("dropped", 0, source, -TIME_LIMIT_NS, TIME_LIMIT_NS))
            self.notify(
                f"{self.writer.info.title} holds the launches of {len(pids)} processes, and does "
                "not say whose each kernel is. Devices may be mixed up, and idle time counts as "
                "missing. Open each process's own trace instead, or their folder.",
                warning=True,
            )

    def report_loss(self, text: str) -> None:
        """Pass on the file's own word that it lacks records. Only their launches can count them."""
        self.auditor.may_stop_early = True
        self.notify(text, warning=True)

    def close(self) -> None:
        self._flush()
        self._rows = self.collectives.conclude()
        self._flush()
        self.auditor.add_untimed(Events.from_rows(self._open))
        self.auditor.close(self.api)
        for source in self._sources.values():
            self.describe_source(source, host=self.host, rank=self.rank)
        for device in self.devices.values():
            known = self.catalog.devices[device]
            self.catalog.device(replace(known, api=self.api, host=self.host, rank=self.rank))
        begun = defaultdict(list)
        for event in self._open:
            begun[self.catalog.lanes[event.lane].source].append(event)
        for source in begun.keys() | self.progress.keys():
            progress = self.progress.get(source, Progress())
            self.writer.progress(source, replace(progress, open=tuple(begun[source])))
        if self.cut:
            title = self.writer.info.title
            self.notify(f"{title} is cut short or damaged; its whole events were read.", True)
        self.writer.close(replace(self.end, cut=self.end.cut or self.cut))

    def _flush(self) -> None:
        if self._rows:
            self.add(Events.from_rows(self._rows))
            self._rows = []


def int64(value: int) -> int:
    """The low 64 bits, as the signed number that a column holds."""
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


def _ident(value: Ident) -> Ident:
    return str(value) if isinstance(value, int) and value != int64(value) else value
