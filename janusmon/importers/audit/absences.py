"""Finds the launches whose work has no record, and the time in which that work may have run."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from janusmon.importers.audit.linked import GRAPH, NO_TIME, Linked, find, matching
from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, WORK, Events, Ints, Kind, Mask
from janusmon.model.facts import Loss
from janusmon.model.intervals import FOREVER_NS, Intervals

# A copy or memset of no bytes, or between host buffers, leaves no record.
_RUNS_KERNELS = re.compile(r"Launch|NDRange")
_RUNS_KERNELS_OR_COPIES = re.compile(r"Launch|NDRange|Memcpy")
_OF_DRIVER = re.compile(r"^cu[A-Z]")
_CAPTURE = re.compile(r"Stream(?:Begin|End)Capture")
_ANY_STREAM = -1
_SOON_NS = 10**9  # a stream that is next used later than this is not taken to hold lost work
_MAX_LOSSES = 1024  # from one piece; nearer ones are joined


class Captures:
    """Between the beginning and the end of a stream capture, launches only build a graph."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._calls: list[Events] = []

    def see(self, events: Events) -> None:
        calls = np.flatnonzero(events.kind == int(Kind.CALL))
        if len(calls := calls[matching(_CAPTURE, events.name[calls], self._catalog)]):
            self._calls.append(events[calls])

    def by_source(self) -> dict[int, Intervals]:
        """Any thread may launch into a capture, as a backward pass does."""
        catalog, spans = self._catalog, defaultdict(list)
        begun: dict[int, int] = {}
        seen: set[int] = set()
        for call in Events.concat(self._calls).by_start().rows():
            source = catalog.lanes[call.lane].source
            if "Begin" in catalog.names[call.name]:
                begun.setdefault(call.lane, call.start_ns)
            elif call.lane in begun:
                spans[source].append((begun.pop(call.lane), call.end_ns))
            elif others := [at for at in begun if catalog.lanes[at].source == source]:
                spans[source].append((begun.pop(others[0]), call.end_ns))
            elif source not in seen:
                spans[source].append((-FOREVER_NS, call.end_ns))
            seen.add(source)
        for lane, start_ns in begun.items():
            spans[catalog.lanes[lane].source].append((start_ns, FOREVER_NS))
        return {at: Intervals.merge(*zip(*own, strict=True)) for at, own in spans.items()}


class _Holes(NamedTuple):
    """Each stands for the launches from `first_ns` to `last_ns`, of which `lost` have no record."""

    first_ns: Ints
    last_ns: Ints
    lost: Ints
    lane: Ints


class Absences:
    """Is shown one process's pieces, in order."""

    def __init__(
        self, source: int, captures: Intervals, catalog: Catalog, untraced_copies: bool
    ) -> None:
        self.lost = 0
        self.lost_copies = 0  # which are known only if no copy at all was traced
        self._needs_record = _RUNS_KERNELS_OR_COPIES if untraced_copies else _RUNS_KERNELS
        self.at_edges = 0  # launches before the first record or after the last, which are no loss
        self._source, self._captures, self._catalog = source, captures, catalog
        self._first_launch_ns = FOREVER_NS  # of recorded kernels
        self._last_start_ns = -FOREVER_NS
        self._has_kernels = self._has_unlinked = False
        self._answered = np.zeros(0, dtype=np.uint32)  # the names of calls that work points to
        self._open = np.zeros((len(_Holes._fields), 0), dtype=np.int64)

    def losses(self, events: Events, own: Mask, linked: Linked, timed: Mask) -> Iterator[Loss]:
        """`own` leaves out the piece's context, and `timed` the events that were set aside."""
        usable = timed[linked.rows]
        rows = self._unanswered(events, own & timed, linked)
        launch_ns = events.start_ns[rows]
        of_kernels = matching(_RUNS_KERNELS, events.name[rows], self._catalog)
        self.lost_copies += int(np.count_nonzero(~of_kernels))
        anywhere = np.full(len(launch_ns), _ANY_STREAM)
        untimed = _without_times(events, own, linked, timed)
        lost = np.array([launch_ns, launch_ns, of_kernels, anywhere])
        holes, linked = np.concatenate([self._open, lost, untimed], axis=1), linked[usable]
        kernels = linked.work.kind == int(Kind.KERNEL)
        # Work that was launched after the last to start may still have been queued at the end.
        closing_ns = -FOREVER_NS
        if kernels.any():
            last = np.flatnonzero(kernels)[linked.work.start_ns[kernels].argmax()]
            closing_ns = int(linked.launch_ns[last])
            self._last_start_ns = max(self._last_start_ns, int(linked.work.start_ns[last]))
            self._first_launch_ns = min(self._first_launch_ns, int(linked.launch_ns[kernels].min()))
        closed = _Holes(*holes).last_ns < closing_ns
        self._open = _as_one(holes[:, ~closed])
        if closed.any():
            yield from self._closed(_Holes(*holes[:, closed]), linked)

    def last_losses(self, end_ns: int) -> Iterator[Loss]:
        """Of the launches that no recorded kernel follows."""
        for first_ns, last_ns, count, _ in self._open.T.tolist():
            lost = 0 if self._has_kernels else count
            self.lost += lost
            self.at_edges += count - lost
            start_ns = max(first_ns, self._last_start_ns)
            yield Loss("dropped", lost, self._source, start_ns, max(end_ns, last_ns, start_ns))

    def _unanswered(self, events: Events, wanted: Mask, linked: Linked) -> Ints:
        """The rows of the launches that should have a record, and have none."""
        catalog, kernels = self._catalog, linked.work.kind == int(Kind.KERNEL)
        self._has_kernels |= bool(kernels.any())
        unlinked = bool((kernels & (linked.calls < 0)).any())
        self._has_unlinked |= unlinked
        answered = linked.calls[linked.calls >= 0]
        names = np.flatnonzero(np.bincount(events.name[answered]))
        self._answered = np.union1d(self._answered, names.astype(np.uint32))
        launches = (events.kind == int(Kind.LAUNCH)) & (events.corr != 0) & wanted
        launches[answered] = False
        rows = np.flatnonzero(launches)
        rows = rows[matching(self._needs_record, events.name[rows], catalog)]
        if not len(rows):
            return rows
        # A graph that was traced whole has one record, which is not work.
        recorded = events.corr[~events.is_kind(*CALLS)]
        rows = rows[np.unique(events.corr[rows], return_index=True)[1]]
        rows = rows[find(events.corr[rows], recorded) < 0]
        rows = rows[_outside(self._captures, events.start_ns[rows])]
        if self._has_unlinked:  # some profilers do not link the work of some calls
            is_graph = matching(GRAPH, events.name[rows], catalog)
            rows = rows[np.isin(events.name[rows], self._answered) | (is_graph & (not unlinked))]
        # A runtime's call and the driver's inside it may each have an id.
        alone = np.ones(len(rows), dtype=np.bool_)
        for lane in np.unique(events.lane[rows]).tolist():
            at, calls = events.lane[rows] == lane, answered[events.lane[answered] == lane]
            time = Intervals.merge(events.start_ns[calls], events.end_ns[calls])
            edges_ns = events.start_ns[rows[at]], events.end_ns[rows[at]]
            inside_ns = time.covered_before(edges_ns[1]) - time.covered_before(edges_ns[0])
            alone[at] = 4 * inside_ns <= edges_ns[1] - edges_ns[0]
        found: Ints = rows[alone]
        return found

    def _closed(self, holes: _Holes, linked: Linked) -> Iterator[Loss]:
        counts = holes.lost * (holes.last_ns > self._first_launch_ns)
        self.lost += int(counts.sum())
        self.at_edges += int((holes.lost - counts).sum())
        order = np.argsort(holes.first_ns, kind="stable")
        start_ns = holes.first_ns[order]
        end_ns = np.maximum.accumulate(_done_by_ns(holes, linked)[order])
        gaps_ns = start_ns[1:] - end_ns[:-1]
        widest = np.sort(np.argsort(-gaps_ns, kind="stable")[:_MAX_LOSSES])
        firsts = np.append(0, widest[gaps_ns[widest] > 0] + 1)
        lasts = np.append(firsts[1:], len(order)) - 1
        table = np.array([np.add.reduceat(counts[order], firsts), start_ns[firsts], end_ns[lasts]])
        for count, first_ns, last_ns in table.T.tolist():
            yield Loss("dropped", count, self._source, first_ns, last_ns)


class Shortfall:
    """Launches that have no ids can still be more than their kernels, but it is unknown which."""

    def __init__(self, captures: Intervals, catalog: Catalog) -> None:
        self._captures, self._catalog = captures, catalog
        self._launches = np.zeros(2, dtype=np.int64)  # a runtime's call may hold the driver's
        self._kernels = self._untimed = 0

    def see(self, events: Events, own: Mask, linked: Linked, timed: Mask, until_ns: int) -> None:
        """Launches from `until_ns` on follow the last kernel, and are no loss."""
        kernels = linked.rows[(linked.calls < 0) & linked.work.is_kind(Kind.KERNEL)]
        self._kernels += int(np.count_nonzero(own[kernels]))
        self._untimed += int(np.count_nonzero(own[kernels] & ~timed[kernels]))
        calls = events[(events.kind == int(Kind.LAUNCH)) & (events.corr == 0) & own & timed]
        wanted = matching(_RUNS_KERNELS, calls.name, self._catalog) & (calls.start_ns < until_ns)
        names = calls.name[wanted & _outside(self._captures, calls.start_ns)]
        self._launches += np.bincount(matching(_OF_DRIVER, names, self._catalog), minlength=2)

    @property
    def lost(self) -> int:
        return max(int(self._launches.max()) - self._kernels, 0)

    @property
    def has_holes(self) -> bool:
        return int(self._launches.max()) > self._kernels - self._untimed


def _outside(spans: Intervals, times_ns: Ints) -> Mask:
    found: Mask = spans.covered_before(times_ns + 1) == spans.covered_before(times_ns)
    return found


def _without_times(events: Events, own: Mask, linked: Linked, timed: Mask) -> Ints:
    """The holes that such work and calls leave: a wait that is gone makes one step of two.

    Each is at the work's launch, or else at the event with the nearest lower correlation id.
    """
    rows = np.flatnonzero(own & ~timed & events.is_kind(*WORK, *CALLS))
    if not len(rows):
        return np.zeros((len(_Holes._fields), 0), dtype=np.int64)
    began_ns = np.where(timed, events.start_ns, NO_TIME)
    launched = linked.calls >= 0
    began_ns[linked.rows[launched]] = linked.launch_ns[launched]
    known = np.flatnonzero((began_ns != NO_TIME) & (events.corr != 0))
    known = known[np.argsort(events.corr[known], kind="stable")]
    before = np.searchsorted(events.corr[known], events.corr[rows]) - 1
    before_ns = np.append(began_ns[known], NO_TIME)[before.clip(min=0)]
    at_ns = np.where(began_ns[rows] != NO_TIME, began_ns[rows], before_ns)
    lanes = np.where(events.is_kind(*WORK), events.lane.astype(np.int64), _ANY_STREAM)[rows]
    return np.array([at_ns, at_ns, np.zeros_like(at_ns), lanes])[:, at_ns != NO_TIME]


def _done_by_ns(holes: _Holes, linked: Linked) -> Ints:
    """Work has ended when the next on its stream starts, and a lost kernel may be on any."""
    order = np.argsort(linked.launch_ns, kind="stable")
    work, launch_ns = linked.work[order], linked.launch_ns[order]
    kernels = np.flatnonzero(work.kind == int(Kind.KERNEL))
    following = kernels[np.searchsorted(launch_ns[kernels], holes.last_ns, "right")]
    found: Ints = np.maximum(work.start_ns[following], holes.last_ns + 1)
    computing = set(np.unique(work.lane[kernels]).tolist())
    for lane in np.unique(work.lane).tolist():
        at = np.flatnonzero(
            (holes.lane == lane) | ((holes.lane == _ANY_STREAM) & (lane in computing))
        )
        rows = np.flatnonzero(work.lane == lane)
        after = np.searchsorted(launch_ns[rows], holes.last_ns[at], "right")
        at, rows = at[after < len(rows)], rows[after[after < len(rows)]]
        soon = launch_ns[rows] - holes.last_ns[at] < _SOON_NS
        found[at[soon]] = np.maximum(found[at[soon]], work.start_ns[rows[soon]])
    return found


def _as_one(holes: Ints) -> Ints:
    if holes.shape[1] < 2:
        return holes
    first_ns, last_ns, lost, _ = holes
    return np.array([[first_ns.min()], [last_ns.max()], [lost.sum()], [_ANY_STREAM]])
