"""Whole calls from the pieces of sampled frames, which may reach far beyond the screen."""

from collections.abc import Iterator

from janusmon.analysis.common.selection import SLICE_EVENTS
from janusmon.analysis.host.sampled import shown_name, whole_calls
from janusmon.analysis.host.stacks import Host
from janusmon.model.events import Event, Events, Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.model.python_frames import MAX_FRAME_DEPTH, sampled_ns
from janusmon.store.store import Store

_FIRST_REACH_NS = 1_000_000_000
_MAX_EVENTS = 4 * SLICE_EVENTS
_KINDS = [Kind.FRAME]


def whole(store: Store, event: Event) -> Event:
    """The call that a piece is of, as far as can be read at once. Any other event is itself."""
    if not sampled_ns(store.catalog.attrs[event.attrs]):
        return event
    for calls, sure in _around(store, event.lane, event.start_ns):
        own = (calls.start_ns <= event.start_ns) & (calls.end_ns > event.start_ns)
        if not len(calls := calls[own & (calls.value == event.value)]):
            break
        if sure.start_ns < calls.start_ns[0] and calls.end_ns[0] < sure.end_ns:
            return calls.row(0)
        event = max(event, calls.row(0), key=lambda each: each.duration_ns)
    return event


def beside(store: Store, piece: Event, origin: Event | int, forward: bool) -> Event | None:
    """The call that begins next after `origin`, or last before. `piece` is the next piece."""
    from_ns = origin if isinstance(origin, int) else origin.start_ns + forward
    for calls, sure in _around(store, piece.lane, piece.start_ns):
        calls = calls[sure.holds(calls.start_ns) & ((calls.start_ns >= from_ns) == forward)]
        if len(calls):
            return whole(store, calls.by_start().row(0 if forward else -1))
    return None


def callers(store: Store, event: Event) -> list[str]:
    """The sampled calls around an event, outermost first; none unless it was sampled inside."""
    catalog, window = store.catalog, Window(event.start_ns, max(event.end_ns, event.start_ns + 1))
    if is_frame := event.kind == Kind.FRAME:
        window = Window(event.start_ns, event.start_ns + 1)
    elif store.estimate(window, _KINDS) > _MAX_EVENTS:
        return []
    pieces = store.events(window, _KINDS, [event.lane])
    seen = Host(pieces, catalog).witnessed(event.lane, Intervals.merge(*zip(window)))
    if not is_frame and not len(seen):
        return []
    calls = whole_calls(pieces, catalog).by_start()
    around = (calls.start_ns < window.start_ns) & (calls.end_ns >= window.end_ns)
    return [shown_name(call, catalog) for call in calls[around].rows()]


def _around(store: Store, lane: int, time_ns: int) -> Iterator[tuple[Events, Window]]:
    """Ever more of a thread's calls, with the time in which their starts and ends are true."""
    extent, reach_ns = store.extent(_KINDS) or Window(time_ns, time_ns), _FIRST_REACH_NS
    while True:
        window = Window(time_ns, time_ns).padded(reach_ns)
        if reach_ns > _FIRST_REACH_NS and store.estimate(window, _KINDS) > _MAX_EVENTS:
            return
        sure = window.padded(-2 * MAX_FRAME_DEPTH)
        yield whole_calls(store.events(window, _KINDS, [lane]), store.catalog), sure
        if sure.start_ns < extent.start_ns and extent.end_ns < sure.end_ns:
            return
        reach_ns *= 4
