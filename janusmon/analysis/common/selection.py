"""Reading a bounded part of a run, from some of its processes."""

from collections.abc import Collection

import numpy as np

from janusmon.model.events import CALLS, RANGES, WORK, Events, Kind
from janusmon.model.intervals import Window
from janusmon.model.totals import Totals
from janusmon.store.store import Store

SLICE_EVENTS = 1 << 16
"""What a pass over a whole run holds at once."""

TIMELINE = (*WORK, *CALLS, *RANGES, Kind.FRAME, Kind.STEP)
"""The kinds that a diagnosis reads."""


def lanes_of(store: Store, sources: Collection[int] | None) -> list[int] | None:
    """The lanes of these sources; None, like `sources`, stands for all."""
    if sources is None:
        return None
    found: list[int] = np.flatnonzero(np.isin(store.catalog.lane_sources(), list(sources))).tolist()
    return found


def totals_of(store: Store, window: Window | None, sources: Collection[int] | None) -> Totals:
    own = store if window is None else store.holding(sources)  # the whole's totals are kept
    return own.totals(window).where(lanes=lanes_of(store, sources))


def on_lanes(events: Events, lanes: list[int] | None) -> Events:
    return events if lanes is None else events[np.isin(events.lane, lanes)]


def bounded(
    store: Store, window: Window, max_events: int, lanes: list[int] | None, latest: bool = True
) -> Window:
    """The latest, or else earliest, part of the window in which `max_events` start."""
    if store.estimate(window, TIMELINE) <= max_events:
        return window
    slices = store.slices(window, max_events // 2, TIMELINE)
    room = max_events
    for part in reversed(slices) if latest else slices:
        blocks = (on_lanes(events, lanes).start_ns for events in store.blocks(part, TIMELINE))
        starts = np.concatenate([np.zeros(0, np.int64), *(s[part.holds(s)] for s in blocks)])
        if len(starts) > room:
            at = len(starts) - room - 1 if latest else room
            cut_ns = int(np.partition(starts, at)[at])
            return Window(cut_ns, window.end_ns) if latest else Window(window.start_ns, cut_ns)
        room -= len(starts)
    return window
