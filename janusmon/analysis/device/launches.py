"""Ties device work to the host calls that submitted it."""

from dataclasses import dataclass

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, Events, Ints, Kind, Mask

_QUEUED_CALLS = 1 << 16
_JOINED_CALLS = 1 << 12


@dataclass(frozen=True, slots=True, eq=False)
class Submitted:
    """Device work by start, with its launch calls. Work without one has `lane` -1."""

    work: Events
    start_ns: Ints  # of the call; of the work itself if there is none
    end_ns: Ints
    lane: Ints

    @property
    def known(self) -> Mask:
        return self.lane >= 0

    @property
    def threads(self) -> Ints:
        """Those that launch kernels. One that only copies is a prefetcher, unless all are."""
        computes = ~self.work.is_kind(Kind.COPY, Kind.MEMSET)
        return np.unique(self.lane[computes] if computes.any() else self.lane)

    @property
    def unlaunched(self) -> "Submitted":
        """As if no launch were known."""
        start_ns = self.work.start_ns
        return Submitted(self.work, start_ns, start_ns, np.full(len(self), -1))

    def __len__(self) -> int:
        return len(self.work)

    def __getitem__(self, rows: Mask | Ints) -> "Submitted":
        return Submitted(self.work[rows], self.start_ns[rows], self.end_ns[rows], self.lane[rows])


class Launches:
    """The driver calls that have a correlation id, which is unique within a source."""

    def __init__(self, events: Events, catalog: Catalog) -> None:
        self.calls = events[events.is_kind(*CALLS) & (events.corr != 0)]
        self._sources = catalog.lane_sources()
        self._by_id: dict[int, tuple[Ints, Ints]] = {}  # by source, its rows and ids in their order
        for source, rows in groups(self._sources.take(self.calls.lane)):
            ordered = rows.take(np.argsort(self.calls.corr.take(rows), kind="stable"))
            self._by_id[source] = ordered, self.calls.corr.take(ordered)

    def find(self, work: Events) -> Ints:
        """For each piece of work, its row in `calls`, or -1."""
        found = np.full(len(work), -1, dtype=np.int64)
        for source, asked in groups(self._sources.take(work.lane)):
            if source in self._by_id:
                (rows, ids), wanted = self._by_id[source], work.corr.take(asked)
                at = np.searchsorted(ids[:-1], wanted)
                found[asked] = np.where(ids.take(at) == wanted, rows.take(at), -1)
        return found

    def submitted(self, work: Events) -> Submitted:
        rows = self.find(work)
        known = rows >= 0
        start_ns, end_ns = work.start_ns.copy(), work.start_ns.copy()
        lane = np.full(len(work), -1, dtype=np.int64)
        rows = rows[known]
        start_ns[known], end_ns[known] = self.calls.start_ns[rows], self.calls.end_ns[rows]
        lane[known] = self.calls.lane[rows]
        return Submitted(work, start_ns, end_ns, lane)


class RecentLaunches:
    """For a pass over a run: the latest calls, whose work may start in a later slice."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._slices: list[Launches] = []  # the latest first

    def submitted(self, events: Events, work: Events) -> Submitted:
        """`events` are those of the next slice, and `work` is among them."""
        slices = self._slices
        while sum(len(each.calls) for each in slices[:-1]) >= _QUEUED_CALLS:
            slices.pop()
        if slices and len(slices[0].calls) < _JOINED_CALLS:  # so that there are few to ask
            events = Events.concat([slices.pop(0).calls, events.only(*CALLS)])
        slices.insert(0, Launches(events, self._catalog))
        found = slices[0].submitted(work)
        for earlier in slices[1:]:
            if not len(rows := np.flatnonzero(~found.known & (work.corr != 0))):
                break
            late = earlier.submitted(work[rows])
            found.start_ns[rows], found.end_ns[rows] = late.start_ns, late.end_ns
            found.lane[rows] = late.lane
        return found
