"""One process's device work, with the calls that launched it."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, WORK, Events, Ids, Ints, Mask, looked_up
from janusmon.model.intervals import FOREVER_NS

NO_TIME = -FOREVER_NS
"""The start and end of an event whose record has no usable time."""

GRAPH = re.compile("Graph")


@dataclass(frozen=True, slots=True, eq=False)
class Linked:
    rows: Ints  # where the work is among all the events
    work: Events
    calls: Ints  # the row of each one's call, or -1
    launch_ns: Ints  # when that call began; else the work's own start

    @classmethod
    def of(cls, events: Events, timed: Mask) -> "Linked":
        rows = np.flatnonzero(events.is_kind(*WORK))
        work = events[rows]
        calls = np.flatnonzero(events.is_kind(*CALLS) & (events.corr != 0) & timed)
        calls = np.append(calls, -1)[find(work.corr, events.corr[calls])]
        return cls(rows, work, calls, np.where(calls >= 0, events.start_ns[calls], work.start_ns))

    def __getitem__(self, keep: Mask) -> "Linked":
        return Linked(self.rows[keep], self.work[keep], self.calls[keep], self.launch_ns[keep])


def find(wanted: Ints, among: Ints) -> Ints:
    """Where each value is, or -1."""
    if not len(among):
        return np.full(len(wanted), -1)
    order = np.argsort(among, kind="stable")
    nearest = order[np.searchsorted(among[order], wanted).clip(max=len(order) - 1)]
    return np.where(among[nearest] == wanted, nearest, -1)


def matching(pattern: re.Pattern[str], names: Ids, catalog: Catalog) -> Mask:
    return looked_up(names, lambda name: _matches(pattern, catalog.names[name])) > 0


@lru_cache(maxsize=4096)
def _matches(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.search(name) is not None
