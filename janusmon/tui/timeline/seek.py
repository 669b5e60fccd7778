"""Finding events in a run of any size, without reading more of it than needed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from janusmon.analysis.common.selection import SLICE_EVENTS
from janusmon.analysis.host.sampled import is_stack_sample
from janusmon.model.events import CALLS, RANGES, WORK, Event, Events, Kind, Mask
from janusmon.model.intervals import Window
from janusmon.model.totals import Totals
from janusmon.store.store import Store
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import calls

_LEAP_EVENTS = 1 << 22  # stretches of this size are ruled out by their totals alone
_PARTNER_SLICES = 8
_SKEW_NS = 1_000_000  # clocks differ, so work can seem to start before its launch
_LAST = 1 << 62


@dataclass(frozen=True, slots=True)
class Match:
    kinds: tuple[Kind, ...]
    lanes: Collection[int] | None = None
    pattern: Pattern | None = None
    flags: Collection[int] | None = None
    min_ns: int = 0

    def among(self, rows: Events | Totals, store: Store) -> Mask:
        """The events that match, or the rows of totals that hold one."""
        longest_ns = rows.duration_ns if isinstance(rows, Events) else rows.max_ns
        keep = rows.is_kind(*self.kinds) & (longest_ns >= self.min_ns)
        if self.lanes is not None:
            keep &= np.isin(rows.lane, list(self.lanes))
        if self.pattern is not None:
            keep &= self.pattern.names(store.catalog)[rows.name]
        if self.flags is not None:
            keep &= np.isin(rows.flags, list(self.flags))
        return keep


def seek(store: Store, match: Match, origin: Event | int, forward: bool = True) -> Event | None:
    """The next match after an event, or from a time; or the last one before."""
    place = (origin, -_LAST) if isinstance(origin, int) else _order(origin)
    totals = store.totals()
    if (extent := totals[match.among(totals, store)].extent) is None:
        return None
    window = Window(max(extent.start_ns, place[0]), extent.end_ns + 1)
    if not forward:
        window = Window(extent.start_ns, min(extent.end_ns, place[0]) + 1)
    for piece in _slices(store, match, window, forward):
        found = [
            event
            for events in store.blocks(piece, match.kinds)
            for event in _nearest(
                events[match.among(events, store) & piece.holds(events.start_ns)], place[0], forward
            )
            if (_order(event) > place if forward else _order(event) < place)
        ]
        if found:
            return (min if forward else max)(found, key=_order)
    return None


def longest(run: Snapshot, match: Match, window: Window | None) -> Event | None:
    """The longest match that starts in a window, or in the run."""
    match = replace(match, lanes=run.lanes)
    totals = run.totals_in(window) if window else run.totals
    longest_ns = totals[match.among(totals, run.store)].longest_ns
    return seek(run.store, replace(match, min_ns=longest_ns), (window or run.extent).start_ns)


def _order(event: Event) -> tuple[int, ...]:
    """By start, and an outer event before those inside it."""
    return event.start_ns, -event.end_ns, *event[2:]


def _nearest(events: Events, time_ns: int, forward: bool) -> list[Event]:
    """Those that start at the time, and those that start next to it."""
    others_ns = events.start_ns[events.start_ns != time_ns]
    next_ns = others_ns.min(initial=_LAST) if forward else others_ns.max(initial=-_LAST)
    return events[(events.start_ns == time_ns) | (events.start_ns == next_ns)].rows()


def _slices(store: Store, match: Match, window: Window, forward: bool) -> Iterator[Window]:
    step = 1 if forward else -1
    if window.duration_ns <= 0:
        return
    for at, stretch in enumerate(store.slices(window, _LEAP_EVENTS, match.kinds)[::step]):
        if at == 0 or match.among(store.totals(stretch), store).any():
            yield from store.slices(stretch, SLICE_EVENTS, match.kinds)[::step]


def partner(store: Store, event: Event, extent: Window) -> Event | None:
    """The call that submitted device work, or the first work that a call submitted."""
    if not event.corr or event.kind not in (*WORK, Kind.WAIT, *CALLS):
        return None
    if event.kind in CALLS:
        kinds: tuple[Kind, ...] = (*WORK, Kind.WAIT)
        after = Window(event.start_ns - _SKEW_NS, extent.end_ns)
        pieces = store.slices(after, SLICE_EVENTS, kinds)
    else:
        kinds, before = CALLS, Window(extent.start_ns, event.end_ns + _SKEW_NS)
        pieces = store.slices(before, SLICE_EVENTS, kinds)[::-1]
    source = store.catalog.lanes[event.lane].source
    for piece in pieces[:_PARTNER_SLICES]:
        blocks = store.blocks(piece, kinds)
        found = Events.concat(events[events.corr == event.corr] for events in blocks)
        if len(found := found[store.catalog.lane_sources()[found.lane] == source]):
            return min(found.rows(), key=_order)
    return None


def stack(store: Store, event: Event) -> list[str]:
    """The ranges, operators and frames around an event of a thread, outermost first."""
    instant = Window(event.start_ns, event.start_ns + 1)
    around = store.events(instant, (*RANGES, Kind.FRAME), [event.lane])
    sampled = is_stack_sample(around, store.catalog)
    around = around[(around.end_ns >= event.end_ns) & ~sampled]
    outer = sorted((each for each in around.rows() if each != event), key=_order)
    names = [store.catalog.names[each.name] for each in outer]
    return calls.callers(store, event) + names if sampled.any() else names


def idle_around(store: Store, lanes: Collection[int], time_ns: int) -> Window | None:
    """The gap in the work of these lanes that holds a moment, if there is work on both sides."""
    work = Match(WORK, lanes)
    before, after = seek(store, work, time_ns + 1, False), seek(store, work, time_ns + 1)
    if before is None or after is None:
        return None
    ends_ns = store.events(Window(before.start_ns, time_ns + 1), WORK, lanes).end_ns
    start_ns = int(ends_ns.max(initial=before.end_ns))
    return Window(start_ns, after.start_ns) if start_ns <= time_ns else None
