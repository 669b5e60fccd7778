"""Each rank's calls of collectives, in order, however many there are."""

from __future__ import annotations

import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from janusmon.analysis.common.columns import covered
from janusmon.analysis.common.selection import lanes_of, on_lanes
from janusmon.analysis.ranks.descriptions import (
    Descriptions,
    by_launch,
    descriptions,
    distinct,
    of_kernels,
)
from janusmon.model.catalog import Catalog
from janusmon.model.collectives import GROUP_EVENT, Operation
from janusmon.model.entities import Attributes
from janusmon.model.events import Events, Flag, Ints, Kind
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.store.store import Store

CALL = np.dtype(
    [
        *((name, np.int64) for name in ("start_ns", "end_ns", "bytes", "sequence")),
        ("lane", np.uint32),
        ("losses", np.uint16),  # how many times its process had dropped events before it
        ("operation", np.uint8),
        ("per_rank", np.bool_),  # nccl-tests' size is `bytes` times the group's
    ]
)
Calls: TypeAlias = NDArray[Any]
"""Rows of CALL."""

KINDS = Kind.COLLECTIVE, Kind.KERNEL, Kind.LAUNCH

_SLICE_EVENTS = 1 << 19
_IN_MEMORY_BYTES = 32 << 20
_SKEW_NS = 1_000_000  # by which a kernel may seem to start before its launch
_PENDING = 1 << 14
FOREVER = Window(-FOREVER_NS, FOREVER_NS)


class Participant(NamedTuple):
    """What takes part in a collective. One process may drive several devices."""

    source: int
    device: int  # -1 on the host


class StrandKey(NamedTuple):
    member: Participant
    group: str | None
    sort: Operation | None = None  # SEND, RECV, or UNKNOWN if they cannot be matched
    peer: int | None = None


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """Closes with the last strand that uses it."""

    def __del__(self) -> None:
        self.close()


class Strand:
    """One member's calls in one group, or to one peer, in order. They may lie in a file."""

    def __init__(self, file: _Spool) -> None:
        self._file = file
        self._edges = [0]
        self._offsets: list[int] = []
        self._starts_ns: list[int] = []

    def __len__(self) -> int:
        return self._edges[-1]

    def append(self, calls: Calls) -> None:
        self._offsets.append(self._file.seek(0, 2))
        self._file.write(calls.tobytes())
        self._edges.append(len(self) + len(calls))
        self._starts_ns.append(int(calls["start_ns"][0]))

    def read(self, first: int, count: int) -> Calls:
        parts, last = [], min(first + count, len(self))
        while first < last:
            at = bisect_right(self._edges, first) - 1
            count = min(last, self._edges[at + 1]) - first
            self._file.seek(self._offsets[at] + (first - self._edges[at]) * CALL.itemsize)
            parts.append(self._file.read(count * CALL.itemsize))
            first += count
        return np.frombuffer(b"".join(parts), CALL)

    def place(self, time_ns: int) -> int:
        """About how many calls had ended by a moment."""
        at = max(bisect_right(self._starts_ns, time_ns) - 1, 0)
        first, last = self._edges[at : at + 2]
        return first + int(np.count_nonzero(self.read(first, last - first)["end_ns"] < time_ns))


class CallLog:
    """The calls of some or all of a run."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.strands: dict[StrandKey, Strand] = {}
        self.groups: dict[tuple[int, str | None], Attributes] = {}  # by source; None is the job
        self.count = 0
        self.from_start: set[int] = set()  # the sources whose very first calls are here
        self._file = _Spool(_IN_MEMORY_BYTES)
        self._pending: dict[int, Events] = {}  # by source, descriptions whose kernel is to come
        self._untraced = Intervals.empty()  # by any rank

    @classmethod
    def of(
        cls, store: Store, window: Window | None = None, sources: Collection[int] | None = None
    ) -> CallLog:
        """Those that start in the window."""
        log = cls(store.catalog)
        if not has_collectives(store):
            return log
        lanes = lanes_of(store, sources)
        if store.is_sampled:
            working = store.totals().where(Kind.KERNEL, lanes=lanes).lane
            ranks = set(store.catalog.lane_sources()[working].tolist())
            log._untraced = store.holding(sources).untraced(window or FOREVER, ranks)
        for run in store.holding(sources).runs():
            if window is not None:
                log._learn_groups(run)
            elif begins_with_the_program(run):
                log.from_start |= run.sources()
            log.read(run, window or FOREVER, lanes)
        return log

    def append(self, key: StrandKey, calls: Calls) -> None:
        if key not in self.strands:
            self.strands[key] = Strand(self._file)
        self.strands[key].append(calls)
        self.count += len(calls)

    def read(
        self, run: Store, whole: Window, lanes: list[int] | None = None, after_gap: bool = False
    ) -> None:
        """Adds calls of one recording, which must be later than any that it has given."""
        kinds = KINDS if run.estimate(whole, [Kind.COLLECTIVE]) else [Kind.KERNEL]
        for part in run.slices(whole, _SLICE_EVENTS, kinds):
            pieces: defaultdict[int, defaultdict[Kind, list[Events]]] = defaultdict(
                lambda: defaultdict(list)
            )
            for block in run.blocks(Window(part.start_ns, part.end_ns + _SKEW_NS), kinds):
                for kind in kinds:
                    for source, own in self._by_source(block, kind, lanes):
                        pieces[source][kind].append(own)
            for source, found in pieces.items():
                losses_ns = run.lost([source]).start_ns
                losses_ns = np.append(np.full(int(after_gap), FOREVER.start_ns), losses_ns)
                described, kernels, launches = (Events.concat(found[kind]) for kind in KINDS)
                if len(self._untraced):  # what only some ranks traced has no partners
                    alone = self._untraced - run.untraced(part, [source])
                    kernels = kernels[covered(alone, kernels.end_ns - 1, kernels.end_ns) == 0]
                self._add(source, described, kernels, launches, part, losses_ns)

    def _by_source(
        self, block: Events, kind: Kind, lanes: list[int] | None
    ) -> Iterator[tuple[int, Events]]:
        wanted = block.kind == int(kind)
        if kind == Kind.KERNEL:
            wanted &= self.catalog.collectives().take(block.name)
        if not len(rows := np.flatnonzero(wanted)):
            return
        in_a_row = rows[-1] - rows[0] < len(rows)  # as blocks mostly have them, and then no copy
        events = on_lanes(block[rows[0] : rows[-1] + 1] if in_a_row else block[rows], lanes)
        sources = self.catalog.lane_sources().take(events.lane)
        for source in distinct(sources)[0]:
            yield source, events[sources == source]

    def _learn_groups(self, run: Store) -> None:
        """Groups are described once, and most likely before the window."""
        name = self.catalog.find_name(GROUP_EVENT)
        if name is not None and (span := run.totals().where(Kind.COLLECTIVE, name=name).extent):
            for events in run.blocks(Window(span.start_ns, span.end_ns + 1), [Kind.COLLECTIVE]):
                self._learn(events[events.name == name])

    def _learn(self, described: Events) -> None:
        keys = self.catalog.lane_sources()[described.lane] << 32 | described.attrs
        for key in distinct(keys)[0]:
            attrs = self.catalog.attrs[key & 0xFFFFFFFF]
            self.groups.setdefault((key >> 32, attrs.get("group")), {}).update(attrs)

    def _add(
        self,
        source: int,
        described: Events,
        kernels: Events,
        launches: Events,
        window: Window,
        losses_ns: Ints,
    ) -> None:
        catalog = self.catalog
        if (is_group := described.name == catalog.find_name(GROUP_EVENT)).any():
            self._learn(described[is_group])
            described = described[~is_group]
        if (on_host := described.flags & int(Flag.BLOCKING) != 0).any():
            timed = described[on_host & window.holds(described.start_ns)].by_start()
            self._append(source, timed, descriptions(timed, catalog), losses_ns)
            described = described[~on_host]
        kernels = kernels[window.holds(kernels.start_ns)]
        if not (np.diff(kernels.corr) > 0).all():
            # Ranks launch in one order, though their streams may not start in it.
            kernels = kernels[np.lexsort([kernels.start_ns, kernels.corr * kernels.corr.all()])]
        if len(described):
            described = by_launch(described, launches, window)
        described = Events.concat([self._pending.pop(source, described[:0]), described])
        if len(described) and window.end_ns < FOREVER.end_ns:
            self._pending[source] = described[~np.isin(described.corr, kernels.corr)][-_PENDING:]
        self._append(source, kernels, of_kernels(kernels, described, catalog), losses_ns)

    def _append(self, source: int, timed: Events, said: Descriptions, losses_ns: Ints) -> None:
        if not len(timed):
            return
        catalog, calls = self.catalog, np.zeros(len(timed), CALL)
        calls["start_ns"], calls["end_ns"], calls["lane"] = timed.start_ns, timed.end_ns, timed.lane
        calls["bytes"], calls["per_rank"], calls["sequence"] = (
            said.bytes,
            said.per_rank,
            said.sequence,
        )
        calls["losses"] = np.searchsorted(losses_ns, timed.start_ns)
        pairs = (said.operation == Operation.SEND) | (said.operation == Operation.RECV)
        calls["operation"] = np.where(pairs, Operation.SEND_RECV, said.operation)
        on_host = timed.kind[0] != Kind.KERNEL
        devices = 0 if on_host else catalog.lane_devices()[timed.lane].clip(min=0) + 1
        sorts, index = distinct(devices << 32 | said.attrs << 8 | said.operation)
        keys: dict[StrandKey, int] = {}
        places = []
        for sort in sorts:
            attrs = catalog.attrs[sort >> 8 & 0xFFFFFF]
            key = _strand_key(Participant(source, (sort >> 32) - 1), Operation(sort & 0xFF), attrs)
            places.append(keys.setdefault(key, len(keys)))
            if key.group is not None:
                self.groups.setdefault((source, key.group), {}).update(attrs)
        for key, place in keys.items():
            self.append(key, calls if len(keys) == 1 else calls[np.array(places)[index] == place])


def has_collectives(store: Store) -> bool:
    return bool(store.catalog.collectives().any() or store.estimate(None, [Kind.COLLECTIVE]))


def begins_with_the_program(run: Store) -> bool:
    """A profiler's trace, an attach, or what `--keep` has left may begin at any collective."""
    infos = [part.facts.info for part in run.parts]
    keys = {info.key for info in infos if info and info.origin == "live" and not info.attached}
    return len(keys) == len(infos)


def _strand_key(member: Participant, operation: Operation, attrs: Attributes) -> StrandKey:
    group, peer = attrs.get("group"), attrs.get("peer")
    if operation < Operation.SEND:
        return StrandKey(member, group)
    if operation in (Operation.SEND, Operation.RECV) and group is not None and peer is not None:
        return StrandKey(member, group, operation, peer)
    return StrandKey(member, group, Operation.UNKNOWN)
