"""Busy time in fixed buckets, so that a zoomed-out view need not decode events."""

from typing import NamedTuple

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Ints
from janusmon.model.intervals import Intervals
from janusmon.model.totals import Columns
from janusmon.model.tracks import Track, unions
from janusmon.recording.payloads import PIECE_COLUMNS

COARSE_FACTOR = 10
BLOCK_COST_EVENTS = 2000
"""Fetching a block takes about as long as decoding this many events."""

# Each divides every wider cell of the timeline, whose widths are 1, 2 or 5 times a power of ten.
_BUCKETS_NS: list[int] = [step * 10**power for power in range(12, 2, -1) for step in (5, 1)]
_EVENTS_PER_BUCKET = 1000
_REMEMBERED_INTERVALS = 1 << 16
_REMEMBERED_GROUPS = 8


class Summary(NamedTuple):
    bucket_ns: int
    fine: Columns
    coarse: Columns


class Summariser:
    """Summarises successive groups of blocks so that their busy times add up.

    Unions do not add, so each group reports only the time that earlier groups had not covered.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._groups = 0
        self._covered: dict[Track, tuple[int, Intervals]] = {}

    def summarise(self, blocks: list[Events]) -> Summary:
        self._groups += 1
        bucket_ns = _choose_bucket(blocks)
        fine: list[Ints] = []
        coarse: list[Ints] = []
        for track, spans in unions(blocks, self._catalog).items():
            fresh = self._cover(track, spans)
            if len(fresh):
                fine.append(_pieces(track, fresh, bucket_ns))
                coarse.append(_pieces(track, fresh, bucket_ns * COARSE_FACTOR))
        oldest = self._groups - _REMEMBERED_GROUPS
        self._covered = {track: seen for track, seen in self._covered.items() if seen[0] > oldest}
        return Summary(bucket_ns, _table(fine), _table(coarse))

    def _cover(self, track: Track, spans: Intervals) -> Intervals:
        _, before = self._covered.get(track, (0, Intervals.empty()))
        # Most of what came before ends before these begin, and needs no merging.
        apart = np.searchsorted(before.end_ns, spans.start_ns[0]) if len(spans) else 0
        both = Intervals(before.start_ns[apart:], before.end_ns[apart:]) | spans
        recent = slice(-_REMEMBERED_INTERVALS, None)
        kept = Intervals(
            np.append(before.start_ns[:apart], both.start_ns[recent])[recent],
            np.append(before.end_ns[:apart], both.end_ns[recent])[recent],
        )
        self._covered[track] = self._groups, kept
        return spans - before


def coarsen(pieces: Columns, bucket_ns: int) -> Columns:
    """Add up the pieces that lie within one wider bucket."""
    track, start_ns, length_ns, busy_ns = (pieces[name] for name in PIECE_COLUMNS)
    floor_ns = start_ns - start_ns % bucket_ns
    within = start_ns + length_ns <= floor_ns + bucket_ns
    start_ns, length_ns = (
        np.where(within, floor_ns, start_ns),
        np.where(within, bucket_ns, length_ns),
    )
    differs = np.diff([track, start_ns, length_ns]).any(axis=0)
    firsts = np.flatnonzero(np.append(len(track) > 0, differs))
    columns = track[firsts], start_ns[firsts], length_ns[firsts], np.add.reduceat(busy_ns, firsts)
    return dict(zip(PIECE_COLUMNS, columns, strict=True))


def _choose_bucket(blocks: list[Events]) -> int:
    """The widest bucket below which a screenful of events is quick to decode."""
    cost = sum(len(events) + BLOCK_COST_EVENTS for events in blocks)
    times = np.sort(np.concatenate([[0], *(events.start_ns[::64] for events in blocks)]))
    wanted = min(cost // _EVENTS_PER_BUCKET, len(times) // 2)
    for bucket_ns in _BUCKETS_NS:
        if np.count_nonzero(np.diff(times // bucket_ns)) >= wanted:
            break
    return bucket_ns


def _pieces(track: Track, spans: Intervals, bucket_ns: int) -> Ints:
    """Rows of PIECE_COLUMNS. A piece is one bucket, or a run of wholly busy ones."""
    first, last = spans.start_ns[0] // bucket_ns, spans.end_ns[-1] // bucket_ns
    if last - first < len(spans):
        edges = np.arange(first, last + 2) * bucket_ns
    else:
        touched = np.unique(np.append(spans.start_ns, spans.end_ns) // bucket_ns)
        edges = np.union1d(touched, touched + 1) * bucket_ns
    busy_ns = np.diff(spans.covered_before(edges))
    rows = np.column_stack(
        [np.full(len(busy_ns), track.number), edges[:-1], np.diff(edges), busy_ns]
    )
    return rows[busy_ns > 0]


def _table(pieces: list[Ints]) -> Columns:
    rows = np.concatenate([np.zeros((0, len(PIECE_COLUMNS)), dtype=np.int64), *pieces])
    return dict(zip(PIECE_COLUMNS, rows.T, strict=True))


NO_SUMMARY = Summary(10**15, _table([]), _table([]))
"""Its bucket is wider than any cell, so it never answers for the events."""
