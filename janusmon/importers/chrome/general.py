"""Every phase of the format, for events whose meaning hangs on the trace's labels."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from janusmon.importers.chrome.dialects import Dialects, Marks
from janusmon.importers.chrome.flows import Flows
from janusmon.importers.chrome.kineto import Kineto, kind_of
from janusmon.importers.chrome.placed import Placed
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import NULL, TraceEvent, arguments, ident, text
from janusmon.importers.chrome.times import NO_TIME, nanoseconds
from janusmon.importers.json_stream import decode
from janusmon.importers.target import ImportWriter
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.model.entities import LaneKind
from janusmon.model.events import WORK, Event, Kind, sample_bits

PHASES = frozenset("XBEbeSFiInRC")
"""Those that become events. Objects, samples, memory dumps and steps of async work do not."""

_SEARCHED_DEPTH = 64
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class _Slice(NamedTuple):
    event: TraceEvent
    start_ns: int
    end_ns: int


class General:
    def __init__(
        self,
        target: ImportWriter,
        processes: Processes,
        kineto: Kineto,
        dialects: Dialects,
        flows: Flows,
    ) -> None:
        self._target = target
        self._processes = processes
        self._kineto = kineto
        self._dialects = dialects
        self._flows = flows
        self._begun: defaultdict[Hashable, list[_Slice]] = defaultdict(list)
        self._endless: list[_Slice] = []
        self._latest_ns = NO_TIME

    def add(self, events: Sequence[TraceEvent], unit_ns: int) -> None:
        slices = []
        starts = nanoseconds([event.ts for event in events], unit_ns).tolist()
        timed = [event.dur for event in events if event.dur is not NULL]
        durations = iter(nanoseconds(timed, unit_ns).tolist())
        for event, time_ns in zip(events, starts, strict=True):
            duration_ns = None if event.dur is NULL else next(durations)
            self._latest_ns = max(self._latest_ns, time_ns)
            if time_ns == NO_TIME:
                self._target.lose("untimed", 1)
            elif event.ph == "X" and duration_ns is not None:
                slices.append(_Slice(event, time_ns, max(time_ns + duration_ns, NO_TIME)))
            elif event.ph == "X":
                self._endless.append(_kept(event, time_ns))
            elif event.ph in "BbS":
                self._begun[_stack_of(event)].append(_kept(event, time_ns))
            elif event.ph in "EeF":
                slices += self._end(event, time_ns)
            elif event.ph == "C":
                self._add_counter(event, time_ns)
            else:
                self._add_mark(event, time_ns)
        self._add_slices(slices)

    def finish(self) -> None:
        begun = self._endless + [each for stack in self._begun.values() for each in stack]
        marks = arguments([each.event for each in begun], Marks)
        for (event, start_ns, _), marked in zip(begun, marks, strict=True):
            kind = kind_of(event.cat, event.name)
            if kind in WORK and not self._dialects.overrules(event, marked):
                lane = self._processes.stream(ident(event.pid), ident(event.tid))
                placed: Placed | None = Placed(lane, Meaning(kind, value=-1))
            else:
                placed = self._dialects.place(event, marked, start_ns)
            if placed:
                self._target.leave_open([self._event(event, start_ns, self._latest_ns, placed)])

    def _end(self, event: TraceEvent, time_ns: int) -> list[_Slice]:
        key = _stack_of(event)
        stack = self._begun.get(key)
        if not stack:
            self._target.lose("untimed", 1)  # it began before the trace did
            return []
        # Sections may interleave instead of nesting, so a name that matches comes first.
        depths = range(1, min(len(stack), _SEARCHED_DEPTH) + 1)
        depth = next((at for at in depths if stack[-at].event.name == event.name), 1)
        begun = stack.pop(-depth)
        if not stack:
            del self._begun[key]
        return [begun._replace(end_ns=time_ns)]

    def _add_slices(self, slices: list[_Slice]) -> None:
        categorised = []
        marks = arguments([each.event for each in slices], Marks)
        for each, marked in zip(slices, marks, strict=True):
            event, start_ns, end_ns = each
            if kind_of(event.cat, event.name) and not self._dialects.overrules(event, marked):
                categorised.append(each)
            elif placed := self._dialects.place(event, marked, start_ns):
                self._target.add_one(self._event(event, start_ns, end_ns, placed))
        if categorised:
            events, starts, ends = zip(*categorised, strict=True)
            sites = self._kineto.sites.column((e.cat, e.name, e.pid, e.tid) for e in events)
            self._kineto.add(events, sites, np.array(starts), np.array(ends))

    def _event(self, event: TraceEvent, start_ns: int, end_ns: int, placed: Placed) -> Event:
        kind, flags, attrs, corr, value = placed.meaning
        if not corr and (kind in WORK or kind == Kind.LAUNCH):
            corr = self._flows.within(event, start_ns, end_ns)
        name = self._target.catalog.name(placed.name or text(event.name))
        start_ns, end_ns = placed.times_ns or (start_ns, end_ns)
        return Event(
            start_ns, end_ns, kind, placed.lane, name, flags, attrs, corr, value, placed.aux
        )

    def _add_mark(self, event: TraceEvent, time_ns: int) -> None:
        if placed := self._dialects.place(event, Marks(), time_ns):
            name = self._target.catalog.name(text(event.name))
            self._target.add_one(Event(time_ns, time_ns, Kind.MARK, placed.lane, name))

    def _add_counter(self, event: TraceEvent, time_ns: int) -> None:
        target, pid = self._target, ident(event.pid)
        try:
            series = decode(bytes(event.args), dict[str, object])
            values = {key: float(value) for key, value in series.items() if _is_number(value)}  # type: ignore[arg-type]
        except (ValueError, OverflowError):
            target.lose("skipped", 1)
            return
        if (device := self._dialects.device_of(pid)) is not None:
            lane = self._processes.samples(pid, device)
        else:
            lane = target.lane(self._processes.source(pid), LaneKind.SAMPLES, None)
        for key, value in values.items():
            name = text(event.name) if len(series) == 1 else f"{text(event.name)} {key}"
            bits = int(sample_bits(value))
            row = Event(time_ns, time_ns, Kind.COUNTER, lane, target.catalog.name(name), value=bits)
            target.add_one(row)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or (
        isinstance(value, str) and _NUMBER.fullmatch(value) is not None
    )


def _stack_of(event: TraceEvent) -> Hashable:
    """Duration events pair within a thread, and async ones by their category and id."""
    if event.ph in "BE":
        return ident(event.pid), ident(event.tid)
    scoped = b"".join(bytes(event.id2).split())
    return event.cat, bytes(event.id), scoped, ident(event.pid) if b"local" in scoped else None


def _kept(event: TraceEvent, time_ns: int) -> _Slice:
    """A beginning that does not hold its whole batch in memory. Async work gets its own lane."""
    tid = "async" if event.ph in "bS" else event.tid
    copy = replace(event, tid=tid, ts=NULL, dur=NULL, id=NULL, id2=NULL, args=event.args.copy())
    return _Slice(copy, time_ns, time_ns)
