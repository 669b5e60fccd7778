"""Divides a device's time into compute, exposed communication, exposed copy, idle and missing."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from janusmon.analysis.common.totals import Budget
from janusmon.analysis.device.launches import Submitted
from janusmon.model.catalog import Catalog
from janusmon.model.events import Ints, Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.store.store import Store


@dataclass(frozen=True, slots=True, eq=False)
class Idle:
    """A device's idle gaps, in order."""

    start_ns: Ints
    submitted_ns: Ints  # when the next work's launch call began, kept within the gap
    end_ns: Ints
    after: Ints  # the row of that work

    @classmethod
    def between(cls, submitted: Submitted, busy_until_ns: int) -> "Idle":
        """The gaps before each piece of work, on a device that was busy until the given time."""
        work = submitted.work
        reach_ns = np.maximum.accumulate(np.append(np.int64(busy_until_ns), work.end_ns))[:-1]
        after = np.flatnonzero(work.start_ns > reach_ns)
        start_ns, end_ns = reach_ns[after], work.start_ns[after]
        return cls(start_ns, submitted.start_ns[after].clip(start_ns, end_ns), end_ns, after)

    def __len__(self) -> int:
        return len(self.after)


@dataclass(frozen=True, slots=True, eq=False)
class Cover:
    """The sets of time that a budget measures."""

    compute: Intervals
    kernels: Intervals
    busy: Intervals
    missing: Intervals
    nothing_queued: Intervals
    queued: Intervals
    comm: Intervals
    copy: Intervals

    @classmethod
    def of(cls, submitted: Submitted, idle: Idle, lost: Intervals, catalog: Catalog) -> "Cover":
        work = submitted.work
        is_copy = work.is_kind(Kind.COPY, Kind.MEMSET)
        is_comm = ~is_copy & catalog.collectives().take(work.name)
        compute, comm, copy = (
            Intervals.merge(work.start_ns[rows], work.end_ns[rows])
            for rows in (~(is_copy | is_comm), is_comm, is_copy)
        )
        kernels = compute | comm
        busy = kernels | copy
        known = submitted.known[idle.after]
        late = Intervals.merge(idle.start_ns[known], idle.submitted_ns[known]) - lost
        queued = Intervals.merge(idle.submitted_ns[known], idle.end_ns[known]) - lost
        return cls(compute, kernels, busy, lost - busy, late, queued, comm, copy)

    def between(self, edges_ns: Ints) -> Ints:
        """A row for each pair of neighbouring edges, holding the fields of its Budget."""
        compute, kernels, busy, *others = (
            np.diff(getattr(self, name).covered_before(edges_ns)) for name in self.__slots__
        )
        return np.array([np.diff(edges_ns), compute, kernels - compute, busy - kernels, *others]).T

    def budgets(self, edges_ns: Ints) -> tuple[Budget, ...]:
        return tuple(Budget(*row) for row in self.between(edges_ns).tolist())


def lost_time(store: Store, sources: Collection[int], window: Window | None = None) -> Intervals:
    """When work of these sources may have been dropped, not delivered or not traced at all.

    Pauses are events, so they are only among it as far as they lie in a `window`.
    """
    found = store.lost(sources, work=True) | store.undelivered(sources)
    return found if window is None else found | store.untraced(window, sources)
