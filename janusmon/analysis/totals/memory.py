"""Allocations and their peak, in each kind of memory."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.labels import device_label, source_label
from janusmon.analysis.common.selection import SLICE_EVENTS, lanes_of
from janusmon.analysis.common.totals import MemorySpace
from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Floats, Ints, Kind
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.store.busy import Grid
from janusmon.store.store import Store

_Key = tuple[int | None, str, str]


def memory_spaces(
    store: Store, window: Window | None = None, sources: Collection[int] | None = None
) -> tuple[MemorySpace, ...]:
    """Largest peak first. Reads every allocation in the window, a slice at a time."""
    spaces: dict[_Key, MemorySpace] = {}
    for _, found in in_slices(store, window, lanes_of(store, sources)):
        for key, own in found.items():
            spaces[key] = _added(spaces.get(key) or _empty(key, own, store.catalog), own)
    return tuple(sorted(spaces.values(), key=lambda space: -space.peak_bytes))


def most_held(
    store: Store, space: MemorySpace, window: Window, lanes: list[int] | None, grid: Grid
) -> Floats:
    """The most that was held in each cell, above the level at the window's start."""
    most, held = np.full(grid.cells, np.nan), 0
    for part, found in in_slices(store, window, lanes):
        own = found.get((space.device, space.owner, space.space), Events.empty())
        levels = held + grid.highest(own.start_ns, own.value.cumsum())
        np.fmax(most, levels, out=most, where=part.touches(grid.edges_ns[:-1], grid.edges_ns[1:]))
        held += int(own.value.sum())
    return most


def in_slices(
    store: Store, window: Window | None = None, lanes: list[int] | None = None
) -> Iterator[tuple[Window, dict[_Key, Events]]]:
    window = window or Window(-FOREVER_NS, FOREVER_NS)
    for part in store.slices(window, SLICE_EVENTS, [Kind.MEMORY]):
        yield part, dict(by_space(store.events(part, [Kind.MEMORY], lanes), store.catalog))


def by_space(events: Events, catalog: Catalog) -> Iterator[tuple[_Key, Events]]:
    """Memory events by their device, the name of their owner, and their space."""
    found: dict[_Key, list[Ints]] = {}
    for pair, rows in groups(events.lane.astype(np.int64) << 32 | events.attrs):
        lane = catalog.lanes[pair >> 32]
        if lane.device is None:
            owner, usual = source_label(catalog, lane.source), "host"
        else:
            owner, usual = device_label(catalog, lane.device), "device"
        space = str(catalog.attrs[pair & 0xFFFFFFFF].get("space", usual))
        found.setdefault((lane.device, owner, space), []).append(rows)
    for key, parts in found.items():
        yield key, events[np.sort(np.concatenate(parts))]


def _empty(key: _Key, events: Events, catalog: Catalog) -> MemorySpace:
    device, _, space = key
    on_device = device is not None and space == "device"
    capacity = catalog.devices[device or 0].properties.get("memory_bytes") if on_device else None
    return MemorySpace(*key, 0, 0, 0, 0, 0, int(events.start_ns[0]), 0, capacity)


def _added(space: MemorySpace, events: Events) -> MemorySpace:
    sizes = events.value
    level = space.final_bytes + np.cumsum(sizes)
    top = int(level.argmax())
    if level[top] > space.peak_bytes:
        space = replace(space, peak_bytes=int(level[top]), peak_at_ns=int(events.start_ns[top]))
    return replace(
        space,
        allocations=space.allocations + int((sizes > 0).sum()),
        frees=space.frees + int((sizes < 0).sum()),
        allocated_bytes=space.allocated_bytes + int(sizes[sizes > 0].sum()),
        largest_bytes=max(space.largest_bytes, int(sizes.max())),
        final_bytes=int(level[-1]),
    )
