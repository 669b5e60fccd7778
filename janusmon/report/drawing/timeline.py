"""The data behind a page's timeline: all of a run as busy time, and as many events as fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from janusmon.analysis.common.results import Steps
from janusmon.analysis.host.sampled import is_stack_sample, whole_calls
from janusmon.model.bars import heights
from janusmon.model.events import WORK, Events, Ints
from janusmon.model.intervals import Intervals, Window
from janusmon.model.python_frames import function_of
from janusmon.model.text.names import full_name, printable, short_name
from janusmon.model.tracks import Layer, layers
from janusmon.report.drawing.lanes import DRAWN, DrawnLane, drawn_extent, drawn_lanes, grid_over
from janusmon.report.drawing.templating import clipped
from janusmon.store.store import Store

MAX_EVENTS = 120_000
_EVENTS_AT_A_FINDING = 4_000
_MAX_OPEN = 2_000
_CELLS = 2_000
_MAX_NAMES = 4_000
_NAME_CHARACTERS = 2_000_000  # of all names together
_MAX_SPANS = 2_000  # of missing time, and of steps
_FULL = 99  # a cell's height when it has no gap


def timeline(
    store: Store, steady: Window, steps: Steps | None, places: Sequence[Window]
) -> dict[str, Any] | None:
    """Times count from the first thing drawn, so that a double holds them exactly."""
    extent = drawn_extent(store)
    if extent is None:
        return None
    grid = grid_over(extent, _CELLS)
    lanes, hidden = drawn_lanes(store, grid)
    ended, detailed = _detail(store, extent, steady, places)
    ended = whole_calls(ended[np.isin(ended.lane, [each.lane for each in lanes])], store.catalog)
    events = Events.concat([ended, store.open_events().only(*DRAWN)[:_MAX_OPEN]])
    names, name_index = _names(store, events)
    columns = {
        "start": events.start_ns - extent.start_ns,
        "duration": events.duration_ns,
        "name": name_index,
        "layer": layers(events, store.catalog).astype(np.int64),
        "bytes": np.where(events.is_kind(*WORK), events.value, -1),
        "open": (np.arange(len(events)) >= len(ended)).astype(np.int64),
    }
    # A range comes before those inside it, which the page relies on to nest them.
    order = np.lexsort([-events.duration_ns, events.start_ns])
    steps_ns = (steps.edges_ns[-_MAX_SPANS:] - extent.start_ns).tolist() if steps else []
    return {
        "origin": str(extent.start_ns),
        "zero": extent.start_ns - (store.extent() or extent).start_ns,  # as the plots count
        "duration": extent.duration_ns,
        "cell": grid.cell_ns,
        "full": _FULL,
        "layers": {int(layer): layer.name.lower() for layer in Layer},
        "names": names,
        "detailed": _spans(detailed, extent),
        "steps": steps_ns,
        "hidden": hidden,
        "lanes": [
            _lane(lane, grid.cell_ns, extent, columns, order[events.lane[order] == lane.lane])
            for lane in lanes
        ],
    }


def _detail(
    store: Store, extent: Window, steady: Window, places: Sequence[Window]
) -> tuple[Events, Intervals]:
    """Every event if they are few; else the steady part's first ones, and those at findings."""
    if store.totals().where(*DRAWN).count <= MAX_EVENTS:
        return store.events(None, DRAWN), Intervals.merge(*zip(extent))
    room = MAX_EVENTS - len(places) * _EVENTS_AT_A_FINDING
    wishes = [(Window(steady.start_ns, extent.end_ns), room)]
    wishes += [(each.padded(each.duration_ns // 4 + 1), _EVENTS_AT_A_FINDING) for each in places]
    found, detailed = [], Intervals.empty()
    for wish, limit in wishes:
        events, window = _first(store, wish, limit)
        through = detailed.covered_before(events.end_ns + 1)
        found.append(events[through == detailed.covered_before(events.start_ns)])
        detailed |= Intervals.merge(*zip(window))
    return Events.concat(found), detailed


def _first(store: Store, window: Window, limit: int) -> tuple[Events, Window]:
    """The first events of a window, and the part of it that they fill."""
    window = store.slices(window, 2 * MAX_EVENTS, DRAWN)[0]
    events = store.events(window, DRAWN)
    if len(events) > limit:
        window = Window(window.start_ns, max(int(events.start_ns[limit]), window.start_ns))
    return events[:limit], window


def _names(store: Store, events: Events) -> tuple[list[list[str]], Ints]:
    """The short, full and recorded forms of the names with most time; and each event's."""
    ids, index = np.unique(events.name, return_inverse=True)
    order = np.argsort(-np.bincount(index, events.duration_ns), kind="stable")
    sampled = set(events.name[is_stack_sample(events, store.catalog)].tolist())
    names, room = [], _NAME_CHARACTERS
    for name in ids[order[:_MAX_NAMES]].tolist():
        own = store.catalog.names[name]
        forms = (
            short_name(function_of(own) if name in sampled else own),
            full_name(own),
            printable(own),
        )
        distinct = [clipped(form) for form in dict.fromkeys(forms)]
        if (room := room - sum(map(len, distinct))) < 0:
            break
        names.append(distinct)
    rest = ["(other)", "The page has no room for this name."]
    return [*names, rest], np.minimum(np.argsort(order), len(names))[index]


def _lane(
    lane: DrawnLane, cell_ns: int, extent: Window, columns: dict[str, Ints], rows: Ints
) -> dict[str, Any]:
    events = {name: column[rows] for name, column in columns.items()}
    events["start"] = np.diff(events["start"], prepend=0)
    return {
        "id": lane.lane,
        "label": printable(lane.label),
        "stream": lane.is_stream,
        "missing": _spans(lane.missing, extent),
        "cells": {
            layer.name.lower(): heights(busy_ns, cell_ns, _FULL).tolist()
            for layer, busy_ns in lane.busy_ns.items()
            if busy_ns.any()
        },
        "events": {name: column.tolist() for name, column in events.items()},
    }


def _spans(spans: Intervals, extent: Window) -> list[list[int]]:
    pairs: list[list[int]] = (np.array([spans.start_ns, spans.end_ns]).T - extent.start_ns).tolist()
    if len(pairs) > _MAX_SPANS:
        pairs[_MAX_SPANS:] = [[pairs[_MAX_SPANS][0], pairs[-1][1]]]
    return pairs
