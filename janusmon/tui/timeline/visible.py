"""The events that are on screen, by row. Too many to read in a frame, and there are none."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from janusmon.analysis.host.sampled import whole_calls
from janusmon.model.events import WORK, Events, Ints, Kind
from janusmon.model.intervals import Window
from janusmon.store.busy import Grid
from janusmon.tui.draw.cells import BOX_CELLS
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline.rows import Row, Style

MAX_LEVELS = 48
_KEPT_OUTER = 2
_LOOK_BACK_EVENTS = 1 << 15
_KINDS = tuple({kind for style in Style for kind in style.kinds} - {Kind.WARP})
_MAX_RUNS = 256  # of one lane in a block, beyond which sorting is quicker than slicing


class _Nest(NamedTuple):
    events: Events
    levels: Ints
    folded: int


@dataclass(eq=False)
class Visible:
    run: Snapshot
    grid: Grid
    max_events: int

    @property
    def detailed(self) -> bool:
        return self._by_lane is not None

    @cached_property
    def open(self) -> Events:
        begun = self.run.open
        return begun[self.grid.window.touches(begun.start_ns, begun.end_ns)]

    @cached_property
    def open_work(self) -> Events:
        return self.open.only(*WORK)

    @cached_property
    def seen_ns(self) -> Ints:
        """How much of each cell lies within the run."""
        return np.diff(self.grid.edges_ns.clip(*self.run.extent))

    @cached_property
    def earlier_counters(self) -> Events:
        """The samples of the block or two before the screen, in order."""
        store, start_ns = self.run.own, self.grid.start_ns
        before = Window(min(self.run.extent.start_ns, start_ns), start_ns)
        pieces = store.slices(before, _LOOK_BACK_EVENTS, [Kind.COUNTER])
        return store.events(Window(pieces[-2:][0].start_ns, start_ns), [Kind.COUNTER])

    def _read(self) -> list[Events] | None:
        store, window = self.run.own, self.grid.window
        if not self.max_events:
            return None
        # Each of many ranks has a block open at any moment, and even the closest view reads those.
        middle_ns = window.start_ns + window.duration_ns // 2
        least = store.estimate(Window(middle_ns, middle_ns + 1), _KINDS)
        if store.estimate(window, _KINDS) > max(self.max_events, 3 * least):
            return None
        blocks, room = [self.open[~self.open.is_kind(*WORK)]], self.max_events
        for events in store.blocks(window, _KINDS):
            if (room := room - len(events)) < 0:
                return None
            blocks.append(events)
        return blocks

    @cached_property
    def _by_lane(self) -> dict[int, Events] | None:
        if (blocks := self._read()) is None:
            return None
        found: dict[int, list[Events]] = {}
        for events in filter(len, blocks):
            if np.count_nonzero(np.diff(events.lane)) > _MAX_RUNS:
                events = events[np.argsort(events.lane, kind="stable")]
            cuts = (np.flatnonzero(np.diff(events.lane)) + 1).tolist()
            for first, last in zip([0, *cuts], [*cuts, len(events)], strict=True):
                found.setdefault(int(events.lane[first]), []).append(events[first:last])
        return {lane: Events.concat(parts) for lane, parts in found.items()}

    @cached_property
    def _nests(self) -> dict[tuple[int | None, Style], _Nest]:
        return {
            (lane, style): _nest(own, self.grid)
            for lane, events in (self._by_lane or {}).items()
            for style in Style
            if style.nests and len(own := whole_calls(events.only(*style.kinds), self.run.catalog))
        }

    def folded(self, row: Row) -> int:
        """How many outer ranges are left out above a row."""
        nest = self._nests.get((row.owner, row.style))
        return nest.folded if nest and not row.level else 0

    def depth(self, row: Row) -> int:
        """How many lines a row needs here."""
        nest = self._nests.get((row.owner, row.style))
        return int(nest.levels.max()) + 1 if nest else 1

    def events(self, row: Row) -> Events:
        """Those drawn on a row; none unless `detailed`."""
        if row.style.nests:
            nest = self._nests.get((row.owner, row.style))
            return nest.events[nest.levels == row.level] if nest else Events.empty()
        lanes = self._by_lane or {}
        found = Events.concat(lanes[x].only(*row.style.kinds) for x in row.lanes if x in lanes)
        return found[found.name == self.run.catalog.find_name(row.name)] if row.name else found


def _nest(events: Events, grid: Grid) -> _Nest:
    """A deep stack that stays the same across the screen would push all else off it."""
    window = grid.window
    across = np.flatnonzero((events.start_ns < window.start_ns) & (events.end_ns > window.end_ns))
    outer = across[np.argsort(events.duration_ns[across], kind="stable")][_KEPT_OUTER:]
    if len(outer):
        events = events[np.delete(np.arange(len(events)), outer)]
    return _Nest(events, _levels(events, grid.cell_ns * BOX_CELLS), len(outer))


def _levels(events: Events, boxed_ns: int) -> Ints:
    """Each event lies under the boxes around it. Those too short for a box do not nest."""
    wide = np.flatnonzero(events.duration_ns >= boxed_ns)
    wide = wide[np.lexsort((-events.end_ns[wide], events.start_ns[wide]))]
    starts_ns, ends_ns = events.start_ns[wide], events.end_ns[wide]
    middle_ns = events.start_ns + events.duration_ns // 2
    found: Ints = np.searchsorted(starts_ns, middle_ns, side="right")
    found -= np.searchsorted(np.sort(ends_ns), middle_ns, side="right")
    around: list[int] = []
    for row, start_ns, end_ns in zip(wide, starts_ns.tolist(), ends_ns.tolist(), strict=True):
        while around and around[-1] <= start_ns:
            around.pop()
        found[row] = len(around)
        around.append(end_ns)
    return np.minimum(found, MAX_LEVELS - 1)
