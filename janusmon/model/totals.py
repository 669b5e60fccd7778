"""Counts, sums and duration histograms that add up across any parts of a run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from janusmon.model.events import WORK, Events, Flag, Ints, Kind, Mask, stable_order
from janusmon.model.intervals import Window

Columns: TypeAlias = dict[str, Ints]

_BIN_RATIO = 1.02  # the middle of a bin is within 1% of all that it holds
_FOLDS: dict[str, np.ufunc] = {
    "count": np.add,
    "total_ns": np.add,
    "min_ns": np.minimum,
    "max_ns": np.maximum,
    "first_ns": np.minimum,
    "last_ns": np.maximum,
    "size_bytes": np.add,
    "sized": np.add,
}
ROW_COLUMNS = ("key", *_FOLDS)
BIN_COLUMNS = ("key", "count")


def pack_key(lane: Ints, name: Ints, low: Ints) -> Ints:
    return lane << 40 | name << 16 | low


def unpack_key(key: Ints) -> tuple[Ints, Ints, Ints]:
    return key >> 40, key >> 16 & 0xFFFFFF, key & 0xFFFF


def rate_of_sized(sizes_bytes: Iterable[int | None], times_ns: Iterable[int]) -> float | None:
    """Bytes a second, from only the copies whose size is known."""
    known = [(x, ns) for x, ns in zip(sizes_bytes, times_ns, strict=True) if x is not None]
    total_ns = sum(ns for _, ns in known)
    return sum(x for x, _ in known) / total_ns * 1e9 if total_ns else None


def _fold(table: Columns) -> Columns:
    """Combine the rows that have the same key."""
    key = table["key"]
    if not len(key):
        return table
    order = np.argsort(key) if (key[1:] < key[:-1]).any() else slice(None)
    key = key[order]
    firsts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    return {"key": key[firsts]} | {
        name: _FOLDS[name].reduceat(column[order], firsts)
        for name, column in table.items()
        if name != "key"
    }


def _grouping(key: Ints, name: Ints) -> Ints:
    """An order that brings equal keys together, or nearly: `_fold` finishes the job."""
    # A block is grouped by kind and lane, and a stable sort by name keeps each group together.
    order = stable_order(name)
    changes = np.count_nonzero(np.diff(key[order]))
    return order if changes < len(key) // 16 else np.argsort(key)


def _middles_ns(bins: Ints) -> Ints:
    return np.where(bins > 0, np.rint(_BIN_RATIO ** (bins - 0.5)), 0).astype(np.int64)


def _stack(tables: list[Columns], columns: tuple[str, ...]) -> Columns:
    none = np.zeros(0, dtype=np.int64)
    return {name: np.concatenate([none, *(table[name] for table in tables)]) for name in columns}


def _pick(table: Columns, keep: Mask) -> Columns:
    return {name: column[keep] for name, column in table.items()}


@dataclass(frozen=True, slots=True)
class Subtotal:
    """Some rows of a Totals, as one."""

    count: int
    total_ns: int
    min_ns: int
    max_ns: int
    first_ns: int
    last_ns: int
    size_bytes: int  # of the device work that has a size
    sized: int  # how much of it has


@dataclass(frozen=True, slots=True, eq=False)
class Totals:
    """A row for each lane, name, kind and flags that occur together.

    `rows` has a key and the columns of a Subtotal, and `bins` is the histogram of kernel
    durations. Those two are for storage; all else asks through the methods.
    """

    rows: Columns
    bins: Columns

    @classmethod
    def of(cls, events: Events) -> Totals:
        lane, name = events.lane.astype(np.int64), events.name.astype(np.int64)
        key = pack_key(lane, name, events.kind.astype(np.int64) << 8 | events.flags)
        # In rows of their own, so that the time of those that have a size is known.
        moves = np.flatnonzero(events.is_kind(Kind.COPY, Kind.MEMSET))
        key[moves[events.value[moves] < 0]] |= int(Flag.UNSIZED)
        order = _grouping(key, name)
        key = key[order]
        firsts = np.flatnonzero(np.append(len(key) > 0, key[1:] != key[:-1]))
        starts, ends = events.start_ns.take(order), events.end_ns.take(order)
        duration = ends - starts
        sizes = np.where(events.is_kind(*WORK), events.value, -1)[order]
        rows = {
            "key": key[firsts],
            "count": np.diff(firsts, append=len(key)),
            "total_ns": np.add.reduceat(duration, firsts),
            "min_ns": np.minimum.reduceat(duration, firsts),
            "max_ns": np.maximum.reduceat(duration, firsts),
            "first_ns": np.minimum.reduceat(starts, firsts),
            "last_ns": np.maximum.reduceat(ends, firsts),
            "size_bytes": np.add.reduceat(np.maximum(sizes, 0), firsts),
            "sized": np.add.reduceat(sizes >= 0, firsts, dtype=np.int64),
        }
        kernels = key >> 8 & 0xFF == Kind.KERNEL
        # Bin 0 holds zero, and bin n the durations from ratio**(n-1) up to ratio**n.
        scaled = np.log(np.maximum(duration[kernels], 0.5)) / np.log(_BIN_RATIO)
        index = np.maximum(scaled + 1, 0).astype(np.int64)
        keys, counts = np.unique(key[kernels] & ~0xFFFF | index, return_counts=True)
        return cls(_fold(rows), {"key": keys, "count": counts})

    @classmethod
    def sum(cls, parts: Iterable[Totals]) -> Totals:
        listed = list(parts)
        return cls(
            _fold(_stack([part.rows for part in listed], ROW_COLUMNS)),
            _fold(_stack([part.bins for part in listed], BIN_COLUMNS)),
        )

    def __len__(self) -> int:
        return len(self.rows["key"])

    @property
    def lane(self) -> Ints:
        return unpack_key(self.rows["key"])[0]

    @property
    def name(self) -> Ints:
        return unpack_key(self.rows["key"])[1]

    @property
    def kind(self) -> Ints:
        return self.rows["key"] >> 8 & 0xFF

    @property
    def flags(self) -> Ints:
        return self.rows["key"] & (0xFF ^ Flag.UNSIZED)

    @property
    def max_ns(self) -> Ints:
        return self.rows["max_ns"]

    def is_kind(self, *kinds: Kind) -> Mask:
        return np.isin(self.kind, kinds)

    def __getitem__(self, keep: Mask) -> Totals:
        kernels = self.kind == Kind.KERNEL
        bins = self.bins
        if not keep[kernels].all():
            bins = _pick(bins, np.isin(bins["key"] >> 16, self.rows["key"][keep & kernels] >> 16))
        return Totals(_pick(self.rows, keep), bins)

    def where(
        self, *kinds: Kind, lanes: Iterable[int] | None = None, name: int | None = None
    ) -> Totals:
        """The rows that match. What is left out matches all."""
        keep = self.is_kind(*kinds) if kinds else np.ones(len(self), np.bool_)
        if lanes is not None:
            keep &= np.isin(self.lane, list(lanes))
        if name is not None:
            keep &= self.name == name
        return self if keep.all() else self[keep]

    @property
    def count(self) -> int:
        return int(self.rows["count"].sum())

    @property
    def total_ns(self) -> int:
        return int(self.rows["total_ns"].sum())

    @property
    def size_bytes(self) -> int | None:
        """None unless every event has a size."""
        known = self.rows["sized"].sum() == self.count
        return int(self.rows["size_bytes"].sum()) if known else None

    @property
    def sized(self) -> Totals:
        """The rows whose events all have a size."""
        return self[self.rows["sized"] == self.rows["count"]]

    @property
    def bytes_per_s(self) -> float | None:
        """Of only the events that have a size."""
        sized = self.sized
        return (sized.size_bytes or 0) / sized.total_ns * 1e9 if sized.total_ns else None

    @property
    def longest_ns(self) -> int:
        return int(self.max_ns.max(initial=0))

    @property
    def extent(self) -> Window | None:
        """From the first start to the last end. Add 1 ns to query an instant at the very end."""
        if not len(self):
            return None
        return Window(int(self.rows["first_ns"].min()), int(self.rows["last_ns"].max()))

    def by(self, keys: Ints) -> dict[int, Subtotal]:
        """The rows that share a key folded into one, in the order of the keys."""
        folded = _fold(self.rows | {"key": keys})
        columns = (folded[name].tolist() for name in ROW_COLUMNS)
        return {key: Subtotal(*row) for key, *row in zip(*columns, strict=True)}

    def by_lane(self) -> dict[int, Subtotal]:
        return self.by(self.lane)

    def by_name(self) -> dict[int, Subtotal]:
        return self.by(self.name)

    def kernel_percentiles(self, share: float) -> dict[int, int]:
        """By name, the nearest-rank percentile of kernel durations, to within 1%."""
        _, name, index = unpack_key(self.bins["key"])
        pooled = _fold({"key": name << 16 | index, "count": self.bins["count"]})
        names, firsts = np.unique(pooled["key"] >> 16, return_index=True)
        through = np.append(0, np.cumsum(pooled["count"]))
        counts = np.diff(through[firsts], append=through[-1])
        rank = through[firsts] + np.maximum(np.ceil(counts * share), 1)
        found = pooled["key"][np.searchsorted(through, rank) - 1] & 0xFFFF
        values = _middles_ns(found)
        return dict(zip(names.tolist(), values.tolist(), strict=True))

    def kernel_histogram(self, name: int) -> tuple[Ints, Ints]:
        """The middles of the bins that hold one kernel's durations, and their counts."""
        _, names, index = unpack_key(self.bins["key"])
        own = names == name
        return _middles_ns(index[own]), self.bins["count"][own]
