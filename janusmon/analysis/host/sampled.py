"""Makes calls of sampled frames, which are recorded in pieces: by line, and by the half second."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.model.catalog import Catalog
from janusmon.model.events import Event, Events, Kind, Mask, looked_up
from janusmon.model.python_frames import function_of, sampled_ns


def is_stack_sample(events: Events, catalog: Catalog) -> Mask:
    found = events.is_kind(Kind.FRAME)
    found[found] = looked_up(events.attrs[found], lambda at: sampled_ns(catalog.attrs[at])) > 0
    return found


def shown_name(event: Event, catalog: Catalog) -> str:
    """An event's name; that of a sampled call has no line, since the call went through many."""
    name = catalog.names[event.name]
    return function_of(name) if sampled_ns(catalog.attrs[event.attrs]) else name


def whole_calls(events: Events, catalog: Catalog) -> Events:
    """With one event for as long as a function stayed, under the name of its longest piece.

    A piece whose callers are not recorded yet is left out, or it would seem to have none.
    """
    sampled = is_stack_sample(events, catalog)
    if not sampled.any():
        return events
    pieces = events[sampled].by_start()
    lanes = (_calls(pieces[rows], catalog) for _, rows in groups(pieces.lane))
    return Events.concat([events[~sampled], *(level for lane in lanes for level in lane)])


def _calls(pieces: Events, catalog: Catalog) -> Iterator[Events]:
    """Of one thread, level by level."""
    ids: dict[str, int] = {}
    functions = looked_up(
        pieces.name, lambda name: ids.setdefault(function_of(catalog.names[name]), len(ids))
    )
    callers = Events.of(pieces.start_ns[:1], end_ns=pieces.end_ns.max())
    for level, (depth, rows) in enumerate(groups(pieces.value)):
        caller = np.searchsorted(callers.start_ns, pieces.start_ns[rows], side="right") - 1
        held = (caller >= 0) & (callers.end_ns[caller] >= pieces.end_ns[rows])
        if depth != level or not held.any():
            return
        own, caller, function = pieces[rows[held]], caller[held], functions[rows[held]]
        # A piece lacks a nanosecond at each end for each level above it.
        goes_on = own.start_ns[1:] - own.end_ns[:-1] <= 2 * depth
        goes_on &= (function[1:] == function[:-1]) & (caller[1:] == caller[:-1])
        begins = np.append(True, ~goes_on)
        firsts = np.flatnonzero(begins)
        lasts = np.append(firsts[1:], len(own)) - 1
        longest = own[np.lexsort((own.duration_ns, np.cumsum(begins)))[lasts]]
        callers = replace(longest, start_ns=own.start_ns[firsts], end_ns=own.end_ns[lasts])
        yield callers
