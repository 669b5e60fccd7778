"""Joins the traces that a profiler wrote of one process, a file for each of its cycles."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace

from janusmon.model.catalog import Catalog
from janusmon.model.entities import Source
from janusmon.model.events import WORK, Events, Kind
from janusmon.model.facts import End, Loss, Notice, Progress
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.recording.files import FileMedium
from janusmon.recording.writer import Writer
from janusmon.store.part import OpenRecording
from janusmon.store.store import Store


def join_cycles(
    store: Store, traces: Collection[OpenRecording]
) -> dict[OpenRecording, FileMedium | None]:
    """The first cycle of each process, with the recording of them all; and the rest, with None."""
    alike: defaultdict[Hashable, list[OpenRecording]] = defaultdict(list)
    for part in traces:
        processes = {_identity(store.catalog.sources[at]) for at in part.renumbering.known_sources}
        is_known = all(pid is not None for _, pid, _ in processes)
        if is_known and len(part.index) and (info := part.facts.info):
            alike[info.origin, part.facts.clock is None, frozenset(processes)].append(part)
    joined: dict[OpenRecording, FileMedium | None] = {}
    for parts in alike.values():
        spans = sorted((_span(part), at) for at, part in enumerate(parts))
        # Two containers can give their processes one name and pid.
        if len(parts) > 1 and all(a.end_ns <= b.start_ns for (a, _), (b, _) in pairwise(spans)):
            output = tempfile.TemporaryFile()  # noqa: SIM115
            cycles = [parts[at] for _, at in spans]
            joined |= dict.fromkeys(cycles) | {cycles[0]: FileMedium(output)}
            _write(cycles, output)
            output.flush()
    return joined


def _identity(source: Source) -> tuple[str | None, int | None, int | None]:
    return source.host, source.pid, source.rank


def _span(part: OpenRecording) -> Window:
    start_ns, end_ns = part.times()
    return Window(int(start_ns.min()), int(end_ns.max()))


def _write(cycles: Sequence[OpenRecording], output: BinaryIO) -> None:
    first = cycles[0]
    assert first.facts.info is not None
    writer = Writer(output, first.facts.info)
    if first.facts.clock:
        writer.pair_clocks(first.facts.clock)
    joiner = _Joiner(writer)
    for part in cycles:
        alone = Store()
        shift_ns = part.renumbering.shift_ns - first.renumbering.shift_ns
        alone.shift(alone.add(part.reader.medium), shift_ns)
        joiner.add(alone)
    for source, begun in joiner.begun.items():
        writer.progress(source, Progress(open=tuple(Events.concat(begun).rows())))
    text = (
        f"{writer.info.title} and {len(cycles) - 1} more are of the same process, so they were "
        "joined. The time between them was not traced, and counts as missing."
    )
    writer.notify(Notice(text))
    writer.close(End(cut=any(part.facts.end is None or part.facts.end.cut for part in cycles)))


class _Joiner:
    def __init__(self, writer: Writer) -> None:
        self.begun: defaultdict[int, list[Events]] = defaultdict(list)  # by source
        self._writer = writer
        self._last_corr = 0
        self._traced_until_ns: dict[int, int] = {}  # by source

    def add(self, cycle: Store) -> None:
        writer, own = self._writer, cycle.catalog
        sources, lanes = self._define(own)
        names = np.array(list(map(writer.catalog.name, own.names)), dtype=np.uint32)
        attrs = np.array(list(map(writer.catalog.attributes, own.attrs)), dtype=np.uint32)
        more = self._corr_offset(cycle)

        def renumbered(events: Events) -> Events:
            is_recorded = events.is_kind(Kind.WAIT) & (events.value != 0)
            return Events(
                *(events.start_ns, events.end_ns, events.kind),
                *(lanes.take(events.lane), names.take(events.name), events.flags),
                attrs.take(events.attrs),
                events.corr + more * (events.corr != 0),
                events.value + more * is_recorded,
                events.aux,
            )

        for events in cycle.blocks():
            writer.add(renumbered(events))
        for source, state in cycle.unsettled.items():
            self.begun[sources[source]].append(renumbered(Events.from_rows(state.open)))
        for loss in cycle.losses:
            writer.lose(replace(loss, source=None if loss.source is None else sources[loss.source]))
        for notice in cycle.notices:
            writer.notify(notice)
        self._mark_gap(cycle, sources)

    def _define(self, own: Catalog) -> tuple[list[int], np.typing.NDArray[np.uint32]]:
        catalog, run = self._writer.catalog, self._writer.info.key
        sources = [catalog.source(replace(x, key=f"{run} {_identity(x)}")) for x in own.sources]
        devices = [catalog.device(replace(x, key=f"{run} {x.rank, x.index}")) for x in own.devices]
        lanes = [
            replace(
                x, source=sources[x.source], device=None if x.device is None else devices[x.device]
            )
            for x in own.lanes
        ]
        return sources, np.array(list(map(catalog.lane, lanes)), dtype=np.uint32)

    def _corr_offset(self, cycle: Store) -> int:
        """Some profilers number the launches of each cycle afresh."""
        least, most = FOREVER_NS, 0
        for events in cycle.blocks(kinds=(*WORK, Kind.LAUNCH)):
            corr = events.corr[(events.corr > 0) & (events.corr < 1 << 48)]
            least, most = int(corr.min(initial=least)), int(corr.max(initial=most))
        offset = self._last_corr if least <= self._last_corr else 0
        self._last_corr = max(self._last_corr, most + offset)
        return offset

    def _mark_gap(self, cycle: Store, sources: list[int]) -> None:
        """From work to work, since a cycle lacks what was launched before it or ran after it."""
        totals = cycle.totals()
        owners = cycle.catalog.lane_sources()[totals.lane]
        for at, source in enumerate(sources):
            own = totals[owners == at]
            if traced := own.where(*WORK).extent or own.extent:
                if (since_ns := self._traced_until_ns.get(source)) is not None:
                    self._writer.lose(Loss("dropped", 0, source, since_ns, traced.start_ns))
                self._traced_until_ns[source] = traced.end_ns
