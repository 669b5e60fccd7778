"""Small operations on columns that the analyses share."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Ids, Ints, Mask, looked_up, stable_order
from janusmon.model.intervals import Intervals, Window

_TABLE_ENTRIES, _ENTRIES_A_ROW = 1 << 19, 256  # up to these, a table is quicker than sorting


def groups(keys: NDArray[np.integer[Any]]) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, in order, with the rows that hold it, in order."""
    if not len(keys):
        return
    low, high = int(keys.min()), int(keys.max())
    if low == high:
        yield low, np.arange(len(keys))
        return
    order = stable_order(keys) if low >= 0 else np.argsort(keys, kind="stable")
    ordered = keys[order]
    for rows in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        yield int(keys[rows[0]]), rows


def sums(keys: NDArray[np.integer[Any]], values: Ints) -> list[tuple[int, int, int]]:
    """Each distinct key with its count and the exact sum of its values, largest sum first."""
    if not len(keys):
        return []
    order = np.argsort(keys)
    keys = keys.take(order)
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    firsts = edges[:-1]
    totals = np.add.reduceat(values.take(order), firsts, dtype=np.int64)
    found = zip(keys[firsts].tolist(), (edges[1:] - firsts).tolist(), totals.tolist(), strict=True)
    return sorted(found, key=lambda each: -each[2])


def rank(count: int, share: float) -> int:
    """The index of the nearest-rank percentile among `count` sorted values."""
    return max(math.ceil(round(count * share, 6)), 1) - 1


def percentile(values: Ints, share: float) -> int:
    at = rank(len(values), share)
    return int(np.partition(values, at)[at])


def covered(spans: Intervals, start_ns: Ints, end_ns: Ints) -> Ints:
    """How much of each span lies in the set."""
    return spans.covered_before(end_ns) - spans.covered_before(start_ns)


def distinct(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first row that has each combination of values, and each row's index among those."""
    count = len(columns[0])
    keys, room = np.zeros(count, dtype=np.int64), 1
    for column in columns if count else ():
        least = int(column.min())
        width = int(column.max()) - least + 1
        if width == 1:
            continue
        values = column.astype(np.int64) - least
        if room * width > _TABLE_ENTRIES:
            (keys, room), (values, width) = _ranks(keys, room), _ranks(values, width)
        keys, room = keys * width + values, room * width
    index, room = _ranks(keys, room)
    firsts = np.full(room, count)
    np.minimum.at(firsts, index, np.arange(count))
    return firsts, index


def _ranks(keys: Ints, room: int) -> tuple[Ints, int]:
    """Each key's place among the distinct ones, and their number. All are below `room`."""
    if room > min(_TABLE_ENTRIES, _ENTRIES_A_ROW * len(keys)):
        values, index = np.unique(keys, return_inverse=True)
        return index, len(values)
    seen, places = np.zeros(room, dtype=np.bool_), np.empty(room, dtype=np.int32)
    seen[keys] = True
    used = np.flatnonzero(seen)
    places[used] = np.arange(len(used))
    return places.take(keys).astype(np.int64), len(used)


def gauge_mean(samples: Events, window: Window) -> float | None:
    """Of one gauge over a window. Each sample covers the time since the one before."""
    covers_ns = np.diff(samples.start_ns.clip(*window), prepend=window.start_ns)
    return float(np.average(samples.sample, weights=covers_ns)) if covers_ns.any() else None


def named(catalog: Catalog, names: Ids | Ints, test: Callable[[str], object]) -> Mask:
    """Which rows have a name that passes the test. Each distinct name is tested once."""
    return looked_up(names, lambda name: bool(test(catalog.names[name]))).astype(np.bool_)
