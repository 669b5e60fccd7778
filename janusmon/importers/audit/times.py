"""Finds the times that cannot be true. Clocks drift, so each needs two reasons to be doubted."""

import numpy as np

from janusmon.importers.audit.linked import GRAPH, Linked, matching
from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, Events, Ints, Kind, Mask, stable_order
from janusmon.model.intervals import FOREVER_NS, Window

_SLACK_NS = 10**6
_SILENCE_NS = 10**8
_SECOND_NS = 10**9
_MINUTE_NS = 60 * _SECOND_NS
_HOUR_NS = 60 * _MINUTE_NS
_LONGER = 10  # times the median of its name
_MANY = 8  # later pieces of work on its stream
_RARE = 3  # fewer of one name have no usual duration
_EXCEPTIONAL = 0.1  # of a stream's work; if more of it overlaps, the stream is no queue


class Body:
    """Where most of a trace lies in time."""

    def __init__(self, starts_ns: Ints) -> None:
        starts_ns = np.sort(starts_ns[starts_ns > -FOREVER_NS])
        self._near, self._from_zero = Window(-FOREVER_NS, FOREVER_NS), True
        if len(starts_ns) >= _RARE:
            trimmed = max(len(starts_ns) // 10, 1)
            body = Window(int(starts_ns[trimmed]), int(starts_ns[-1 - trimmed]))
            low_ns, high_ns = body.padded(max(_HOUR_NS, 100 * body.duration_ns))
            self._near = Window(max(low_ns, -FOREVER_NS), min(high_ns, FOREVER_NS))
            self._from_zero = body.start_ns < max(_MINUTE_NS, 10 * body.duration_ns)

    def remote(self, start_ns: Ints) -> Mask:
        far = ~self._near.holds(start_ns)
        return far if self._from_zero else far | (start_ns == 0)


def misplaced(linked: Linked, events: Events, host: Window, catalog: Catalog) -> Mask:
    """Which work cannot have started when it says. `host` spans the host's events."""
    start_ns, known = linked.work.start_ns, linked.calls >= 0
    early = known & (start_ns < linked.launch_ns - _SLACK_NS)
    late = known & (start_ns > np.minimum(linked.launch_ns + _SECOND_NS, host.end_ns) + _SLACK_NS)
    if not (early | late).any():
        return np.zeros(len(start_ns), dtype=np.bool_)
    known &= ~np.isin(linked.work.corr, _reused_ids(events.only(*CALLS)))
    found: Mask = known & early & (start_ns == 0)
    # A graph's kernels may run in any order.
    ordered = known & ~found & ~matching(GRAPH, events.name[linked.calls], catalog)
    queues = linked.work.lane.astype(np.int64) << 32 | events.lane[linked.calls]
    for queue in np.unique(queues[ordered & (early | late)]).tolist():
        rows = np.flatnonzero(ordered & (queues == queue))
        rows = rows[np.argsort(linked.launch_ns[rows], kind="stable")]
        found[rows] = _out_of_turn(start_ns[rows], early[rows], late[rows])
    rest = np.flatnonzero(known & ~found)
    if len(rest):
        found[rest] = _isolated(linked.work[rest], linked.launch_ns[rest], host)
    return found


def _reused_ids(calls: Events) -> Ints:
    """Where traces were pasted together, an id does not say which call launched the work."""
    calls = calls[np.lexsort((calls.start_ns, calls.corr))]
    again = (calls.corr[1:] == calls.corr[:-1]) & (calls.start_ns[1:] > calls.end_ns[:-1])
    found: Ints = calls.corr[1:][again]
    return found


def _out_of_turn(start_ns: Ints, early: Mask, late: Mask) -> Mask:
    """Of what one thread launched on one stream, in that order."""
    usual_ns = start_ns[~(early | late)]
    if np.count_nonzero(np.diff(usual_ns) < -_SLACK_NS) > 1:
        return np.zeros(len(start_ns), dtype=np.bool_)  # the stream is no queue
    later_ns = _least_from(np.where(early, FOREVER_NS, start_ns))
    overtaken = late & (start_ns - _SLACK_NS > later_ns)
    earlier_ns = np.maximum.accumulate(np.where(overtaken, -FOREVER_NS, start_ns))
    found: Mask = overtaken | (early & (start_ns + _SLACK_NS < earlier_ns))
    return found


def _isolated(work: Events, launch_ns: Ints, host: Window) -> Mask:
    """A little work beyond all the host's events, where the rest shows that the clocks agree."""
    delay_ns = work.start_ns - launch_ns
    before = work.start_ns < host.start_ns - _SILENCE_NS
    before &= delay_ns[~before].min(initial=0) >= -_SLACK_NS
    order = np.argsort(work.start_ns, kind="stable")
    reach_ns = np.maximum.accumulate(np.append(host.end_ns, work.end_ns[order]))[:-1]
    silences = order[work.start_ns[order] - _SILENCE_NS > reach_ns]
    after = work.start_ns >= work.start_ns[silences].min(initial=FOREVER_NS)
    after &= delay_ns[~after].min(initial=FOREVER_NS) < _SILENCE_NS // 2
    found: Mask = before | after
    return found & (2 * np.count_nonzero(found) < len(found))


def possible_ends_ns(work: Events, catalog: Catalog) -> Ints:
    """Work that claims to outlast what follows it on its stream ends where the next begins."""
    order = np.argsort(work.start_ns, kind="stable")
    order = order[stable_order(work.lane[order].astype(np.int64))]
    lanes, ends_ns = work.lane[order], work.end_ns.copy()
    overlaps = work.end_ns[order[:-1]] - _SLACK_NS > work.start_ns[order[1:]]
    for lane in np.unique(lanes[1:][overlaps & (lanes[1:] == lanes[:-1])]).tolist():
        rows = order[slice(*np.searchsorted(lanes, [lane, lane + 1]))]
        start_ns, end_ns = work.start_ns[rows], work.end_ns[rows]
        at = np.flatnonzero(end_ns[:-1] - _SLACK_NS > _least_from(end_ns)[1:])
        if len(at) > max(_EXCEPTIONAL * len(rows), 2):
            continue
        last = np.searchsorted(start_ns, end_ns[at]) - 1
        own, many = work[rows[at]], last - at >= _MANY
        # The branches of a graph share a launch and a stream, and do overlap.
        apart = (own.corr != work.corr[rows[last]]) | ((own.corr == 0) & own.is_kind(Kind.KERNEL))
        (long, rare), steady = _against_their_names(own, work), _are_steady(own, catalog)
        at = at[apart & ((long & (steady | many)) | (rare & steady & many))]
        ends_ns[rows[at]] = start_ns[at + 1]
    return ends_ns


def endless(linked: Linked, host: Window, synced_ns: int, catalog: Catalog) -> Mask:
    """Which work claims to go on long after the host had waited for the device, and finished."""
    work = linked.work
    found: Mask = (work.end_ns - _SILENCE_NS > host.end_ns) & (work.start_ns < host.end_ns)
    found &= linked.launch_ns < synced_ns
    if found.any():
        own = work[found]
        long = _against_their_names(own, work)[0] & _are_steady(own, catalog)
        found[found] = long | (own.end_ns - _HOUR_NS > host.end_ns)
    return found


def _against_their_names(some: Events, work: Events) -> tuple[Mask, Mask]:
    """Which are far longer than is usual for their name, and which have too few to tell."""
    long, rare = np.zeros((2, len(some)), dtype=np.bool_)
    for name in np.unique(some.name).tolist():
        own, alike_ns = some.name == name, np.sort(work.duration_ns[work.name == name])
        long[own] = some.duration_ns[own] // _LONGER > alike_ns[(len(alike_ns) - 1) // 2]
        rare[own] = len(alike_ns) < _RARE
    return long, rare


def _are_steady(work: Events, catalog: Catalog) -> Mask:
    """A copy's time goes by its size, and a collective's by the other ranks."""
    return work.is_kind(Kind.KERNEL) & ~catalog.collectives().take(work.name)


def _least_from(values: Ints) -> Ints:
    """The least of each value and those after it."""
    return np.minimum.accumulate(values[::-1])[::-1]
