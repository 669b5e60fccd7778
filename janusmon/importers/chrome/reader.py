"""Sorts a trace's events into those that can be read at once and those that must wait."""

from collections.abc import Sequence
from contextlib import closing
from typing import TypeAlias

import msgspec
import numpy as np

from janusmon.importers.chrome.dialects import Dialects, Marks, has_own_meaning
from janusmon.importers.chrome.flows import Flows
from janusmon.importers.chrome.general import PHASES, General
from janusmon.importers.chrome.header import Header
from janusmon.importers.chrome.kineto import Kineto, is_bookkeeping, kind_of
from janusmon.importers.chrome.native import FACTS_EVENT, Native
from janusmon.importers.chrome.plain import Category, decode_plain
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.ranks import move_ranks_to_pids
from janusmon.importers.chrome.records import (
    NULL,
    Label,
    TraceEvent,
    arguments,
    pick,
    raw_arguments,
)
from janusmon.importers.chrome.times import UNIT_NS, ends, nanoseconds
from janusmon.importers.input import Input, UnknownKind
from janusmon.importers.json_parts import MAX_AHEAD, ArrayParts
from janusmon.importers.json_stream import JsonStream
from janusmon.importers.memo import Memo
from janusmon.importers.spill import Spill
from janusmon.importers.target import ImportWriter, Options
from janusmon.importers.workers import mapped
from janusmon.model.events import Ints, Kind

_Route: TypeAlias = tuple[str, str | None, Label, Label, Label]

# Where an event goes. Any other route is a site of Kineto's.
_IGNORED, _LATER, _METADATA, _FLOW, _NO_PHASE = range(-5, 0)
_SAMPLE_EVENTS = 1000
_PATIENCE = 8  # by so many windows may those that are not plain outnumber those that are
_EVENTS = msgspec.json.Decoder(list[TraceEvent], strict=False)
_UNIT_NAMES = {"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds", "s": "seconds"}


class ChromeReader:
    """Labels may come last, so events that depend on them wait in a temporary file."""

    def __init__(self, source: Input, target: ImportWriter, options: Options) -> None:
        self.native = Native(target)
        self.seen = 0  # events that have a phase
        self._source = source
        self._target = target
        self._options = options
        self._unit_ns = UNIT_NS[options.time_unit or "us"]
        self._all_warps = options.input_format == "warp-trace"
        self._processes = Processes(target)
        self._kineto = Kineto(target, self._processes)
        self._flows = Flows()
        self._routes = Memo(self._route)
        self._waiting = Spill(TraceEvent)
        self._sample: list[TraceEvent] = []
        self._patience = _PATIENCE
        self._categories: set[str | None] = set()  # of slices

    def read(self, stream: JsonStream) -> None:
        """Read the array of events that the stream is at."""
        others = 0
        for events in stream.batches(TraceEvent, known_by="ph"):
            self._add(events)
            others += len(events)
            if not self.seen and others + stream.skipped > _SAMPLE_EVENTS:
                raise UnknownKind("is JSON, but its items are not trace events")
            may_be_plain = not self._all_warps and self._unit_ns == UNIT_NS["us"]
            if may_be_plain and self._patience > 0 and stream.is_between_batches():
                with ArrayParts(stream, self._source) as parts:
                    self._read_plain(parts)

    def _read_plain(self, parts: ArrayParts) -> None:
        """Go the quick way, with workers ahead, until there is damage or it seldom fits."""
        workers = min(self._options.workers, MAX_AHEAD // 2)
        results = mapped(lambda place: decode_plain(parts.items(place)), iter(parts), workers)
        with closing(results):
            for stretches in results:
                if not (
                    self._add_stretches(stretches or [])
                    or self._add_stretches([parts.first_array()])
                ):
                    break
                parts.done()
                if self._patience <= 0:
                    break

    def _add_stretches(self, stretches: Sequence[list[Category] | bytes]) -> bool:
        """Adds all or nothing: every group must be Kineto's own, and every array whole."""
        try:
            found = [_EVENTS.decode(x) if isinstance(x, bytes) else [] for x in stretches]
        except (ValueError, RecursionError):
            return False
        groups = [group for each in stretches if isinstance(each, list) for group in each]
        sites = {id(group): self._routes.column(group.routes()) for group in groups}
        if not stretches or any((each <= 0).any() for each in sites.values()):
            return False
        self._patience = min(self._patience + (1 if groups else -1), _PATIENCE)
        for stretch, events in zip(stretches, found, strict=True):
            if isinstance(stretch, list):
                self._kineto.add_groups([(group, sites[id(group)]) for group in stretch])
            else:
                self._add(events)
        return True

    def finish(self, header: Header) -> None:
        target = self._target
        dialects = Dialects(target, self._processes, self._all_warps)
        marks = arguments(self._sample, Marks)
        warps = any(map(dialects.is_warp, self._sample, marks))
        unit = self._settle_unit(header, warps)
        target.set_origin("warp-trace" if warps else "chrome-trace")
        self._flows.sort()
        general = General(target, self._processes, self._kineto, dialects, self._flows)
        for events in self._waiting.batches(target.on_progress):
            general.add(events, UNIT_NS[unit])
        general.finish()
        self._kineto.finish()
        header.apply(target)
        self._processes.finish()
        if not self.native.facts.info:
            dialects.note_no_work(self._categories)

    def _settle_unit(self, header: Header, warps: bool) -> str:
        if unit := self._options.time_unit:
            self._target.notify(f"Times were read as {_UNIT_NAMES[unit]}, as --time-unit says.")
            return unit
        if not warps:
            return "us"
        # Sections last about a microsecond, so times in that unit are not all whole.
        times = [time for event in self._sample for time in (event.ts, event.dur)]
        written = nanoseconds([time for time in times if time is not NULL], 1000)
        unit = "ns" if header.display_time_unit == "ns" and not (written % 1000).any() else "us"
        self._target.notify(
            f"Times were assumed to be {_UNIT_NAMES[unit]}; "
            f"if they are not, pass --time-unit={'us' if unit == 'ns' else 'ns'}."
        )
        return unit

    def _route(self, key: _Route) -> int:
        phase, category, name, pid, tid = key
        if not phase:
            return _IGNORED if name is None else _NO_PHASE  # `{}` pads some traces
        self.seen += 1
        if phase == "M":
            return _METADATA
        if is_bookkeeping(phase, category, name):
            return _IGNORED
        if phase in ("s", "f"):
            return _FLOW
        if phase in ("X", "B", "b", "S") and len(self._categories) < _SAMPLE_EVENTS:
            self._categories.add(category)
        is_dialect = has_own_meaning(category, name, pid)
        self._processes.one_program |= is_dialect
        kind = None if self._all_warps or is_dialect else kind_of(category, name)
        if kind is not None and phase in (("i", "I") if kind == Kind.MEMORY else ("X",)):
            return self._kineto.sites[category, name, pid, tid]
        return _LATER if phase in PHASES else _IGNORED

    def _add(self, events: list[TraceEvent]) -> None:
        # A third of a Kineto trace is flows that repeat what its correlation ids say.
        events = [event for event in events if event.cat != "ac2g"]
        if [event for event in events if event.janus]:
            for event in events:
                if event.ph == "M" and event.name == FACTS_EVENT:
                    self.native.learn(event)
            self.seen += 1
            self._target.collectives.described = True
            events = self.native.add(events)
        move_ranks_to_pids(events)
        known = self._routes
        routes = np.fromiter([known[e.ph, e.cat, e.name, e.pid, e.tid] for e in events], np.int64)
        self._add_kineto(events, routes)
        for event in pick(events, routes == _METADATA):
            self._processes.learn(event)
        flows = pick(events, routes == _FLOW)
        times = nanoseconds([event.ts for event in flows], self._unit_ns).tolist()
        for event, time_ns in zip(flows, times, strict=True):
            self._flows.add(event, time_ns)
        self._target.lose("skipped", int(np.count_nonzero(routes == _NO_PHASE)))
        self._defer(pick(events, routes == _LATER))

    def _add_kineto(self, events: list[TraceEvent], routes: Ints) -> None:
        kinds = np.where(routes > 0, routes >> 8 & 0xFF, 0)
        kernels = kinds == Kind.KERNEL
        # open-cuprof gives its sections the category "kernel", but no stream.
        if raw_arguments(pick(events, kernels)).count(b'"stream"') < np.count_nonzero(kernels):
            routes[kernels] = _LATER
        lasting = (routes > 0) & (kinds != Kind.MEMORY)
        duration_ns = np.zeros(len(events), dtype=np.int64)
        durations = [event.dur for event in pick(events, lasting)]
        duration_ns[lasting] = nanoseconds(durations, self._unit_ns)
        routes[duration_ns < 0] = _LATER  # to tell the unfinished from the untimed
        ours = routes > 0
        if chosen := pick(events, ours):
            start_ns = nanoseconds([event.ts for event in chosen], self._unit_ns)
            self._kineto.add(chosen, routes[ours], start_ns, ends(start_ns, duration_ns[ours]))

    def _defer(self, events: list[TraceEvent]) -> None:
        self._sample += events[: _SAMPLE_EVENTS - len(self._sample)]
        self._waiting.add(events)
