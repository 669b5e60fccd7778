"""What each kernel, copy direction and range costs in a step, or in a run that has none."""

from heapq import nlargest
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.totals import KernelTotal, NamedTotal, TransferTotal
from janusmon.analysis.compare.change import Level, level
from janusmon.analysis.host.stacks import PROFILER_STEP
from janusmon.analysis.totals.tables import tables
from janusmon.model.events import RANGES, Flag, Ints, Kind, Mask, direction_name
from janusmon.model.intervals import Window
from janusmon.store.store import Store

MAX_NAMES = 5000  # of each class, those with most time
_MAX_PENDING = 1 << 16  # sums that wait to be added together
_STEP_BITS = 24


class Cost(NamedTuple):
    level: Level
    calls: float  # in a step


class NamedCosts(NamedTuple):
    kernels: dict[str, Cost]
    transfers: dict[str, Cost]
    ranges: dict[str, Cost]


def in_a_step(store: Store, edges_ns: Ints, traced: Mask) -> NamedCosts:
    """The undisturbed time of a call, by the calls in a step: so rare kernels count too."""
    key, calls, total_ns = _sums(store, edges_ns)
    step = key & (1 << _STEP_BITS) - 1
    whole = whole_steps(step, traced)
    steps, kept = int(whole.sum()), np.flatnonzero(whole[step])
    found = NamedCosts({}, {}, {})
    for table, rows in groups(key[kept] >> 32 + _STEP_BITS):
        named = [(at, kept[rows[own]]) for at, own in groups(key[kept[rows]] >> _STEP_BITS)]
        for at, own in nlargest(MAX_NAMES, named, lambda each: total_ns[each[1]].sum()):
            is_copy, at = found[table] is found.transfers, at & 0xFFFFFFFF
            name = direction_name(at) if is_copy else store.catalog.names[at]
            if not PROFILER_STEP.match(name):
                count = int(calls[own].sum()) / steps
                found[table][name] = Cost(level(total_ns[own] / calls[own]).times(count), count)
    return found


def whole_steps(with_events: Ints, traced: Mask) -> Mask:
    """Older events may have expired, and the oldest step that has any may then lack some."""
    empty = np.setdiff1d(np.flatnonzero(traced[: with_events.max(initial=0)]), with_events)
    first = min(int(empty[-1]) + 2, int(with_events.max())) if len(empty) else 0
    return traced & (np.arange(len(traced)) >= first)


def _sums(store: Store, edges_ns: Ints) -> Ints:
    """Three rows: a key of table, name and step, in order; its calls; and their time."""
    span, parts = Window(*edges_ns[[0, -1]].tolist()), [np.zeros((3, 0), dtype=np.int64)]
    for block in store.blocks(span, (Kind.KERNEL, Kind.COPY, *RANGES)):
        events = block[span.holds(block.start_ns)]
        copies = events.is_kind(Kind.COPY)
        name = np.where(copies, events.flags & int(Flag.DIRECTION), events.name)
        step = np.searchsorted(edges_ns, events.start_ns, side="right") - 1
        key = ((copies + 2 * events.is_kind(*RANGES)) << 32 | name) << _STEP_BITS | step
        parts.append(_added([np.array([key, np.ones_like(key), events.duration_ns])]))
        if sum(part.shape[1] for part in parts[1:]) > max(_MAX_PENDING, parts[0].shape[1]):
            parts = [_added(parts)]
    return _added(parts)


def _added(parts: list[Ints]) -> Ints:
    table = np.concatenate(parts, axis=1)
    table = table[:, np.argsort(table[0])]
    firsts = np.flatnonzero(np.diff(table[0], prepend=-1))
    return np.vstack([table[0, firsts], np.add.reduceat(table[1:], firsts, axis=1)])


def in_all(store: Store, window: Window | None) -> NamedCosts:
    def cost(row: KernelTotal | TransferTotal | NamedTotal) -> Cost:
        return Cost(Level(row.total_ns, row.total_ns), row.count or 1)

    found = tables(store.totals(window), store.catalog, store.info.reported)
    ranges = [row for row in (*found.warps, *found.ranges) if not PROFILER_STEP.match(row.name)]
    return NamedCosts(
        {row.name: cost(row) for row in found.kernels[:MAX_NAMES]},
        {row.direction: cost(row) for row in found.transfers},
        {row.name: cost(row) for row in ranges[:MAX_NAMES]},
    )
