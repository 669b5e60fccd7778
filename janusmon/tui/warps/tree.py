"""A launch's SMs, which unfold into blocks, then warps, then the levels of their sections."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.warps import Breakdown, Place, Spans
from janusmon.model.events import Events, Ints
from janusmon.model.intervals import Intervals, Window
from janusmon.model.names import short_name
from janusmon.store.busy import Grid
from janusmon.tui.draw.cells import BOX_CELLS, Cells, heights, nearest_edges
from janusmon.tui.timeline.plot import Drawn

SM, BLOCK, WARP, LEVEL = range(4)
_UNFOLDED_ROWS = 32


class Node(NamedTuple):
    tier: int
    at: int  # in the tier's Spans; a level's is its warp's
    level: int = 0


class Tree:
    """Times are counted from the launch's first section or, with a clock per SM, from the SM's."""

    def __init__(self, launch: Breakdown, names: list[str]) -> None:
        self.launch = launch
        self.slowest_first = True
        self._names = names
        self._unfolded: set[Node] = set()
        sections = sorted({total.name for total in launch.table})
        self.inks = {name: f"name{at}" for at, name in enumerate(sections)}
        sms = launch.sms
        self._zero_ns = sms.start_ns if launch.own_clocks else np.full(len(sms), sms.start_ns.min())
        self.extent = Window(0, int((sms.end_ns - self._zero_ns).max()) + 1)

    def _spans(self, tier: int) -> Spans:
        launch = self.launch
        return (launch.sms, launch.blocks, launch.rows, launch.rows)[tier]

    def nodes(self) -> list[Node]:
        """Those that are not folded away."""
        return list(self._walk(SM, np.arange(len(self.launch.sms))))

    def _walk(self, tier: int, members: Ints) -> Iterator[Node]:
        spans = self._spans(tier)
        if self.slowest_first:
            members = members[np.argsort(-spans.duration_ns[members], kind="stable")]
        for node in (Node(tier, at) for at in members.tolist()):
            yield node
            if node in self._unfolded and tier == WARP:
                yield from (Node(LEVEL, node.at, level) for level in range(spans.levels[node.at]))
            elif node in self._unfolded:
                yield from self._walk(tier + 1, self._children(node))

    def _children(self, node: Node) -> Ints:
        own, below = self._spans(node.tier).sections(node.at), self._spans(node.tier + 1)
        return np.arange(*np.searchsorted(below.first, [own.start, own.stop]))

    def toggle(self, node: Node) -> Node:
        """Fold or unfold, and return the node that stays."""
        node = Node(min(node.tier, WARP), node.at)
        self._unfolded ^= {node}
        return node

    def reveal(self, place: Place) -> Node:
        rows = self.launch.rows
        same = (rows.sm == place.sm) & (rows.block == place.block) & (rows.warp == place.warp)
        warp = int(same.argmax())
        for tier in (SM, BLOCK):
            at = np.searchsorted(self._spans(tier).first, rows.first[warp], side="right") - 1
            self._unfolded.add(Node(tier, int(at)))
        return Node(WARP, warp)

    def reveal_slowest(self) -> Node:
        """Unfold the slowest SM, which is returned; in a small launch, all of them."""
        slowest, rows = Node(SM, self.launch.slowest_sm), self.launch.rows
        own = np.flatnonzero(rows.sm == self.place(slowest).sm)
        self.reveal(rows.place(int(own[rows.duration_ns[own].argmax()])))
        if len(rows) <= _UNFOLDED_ROWS:
            for at in range(len(rows)):
                self.reveal(rows.place(at))
        return slowest

    def place(self, node: Node) -> Place:
        return self._spans(node.tier).place(node.at)

    def label(self, node: Node) -> str:
        place = self.place(node)
        fold = "▾" if node in self._unfolded else "▸"
        group = self.launch.groups[self._spans(node.tier).group[node.at]]
        return (
            f"{fold}SM {place.sm}",
            f" {fold}b{place.block}",
            f"  {fold}w{place.warp} {group}",
            "",
        )[node.tier]

    def _zero(self, node: Node) -> int:
        return int(self._zero_ns[np.searchsorted(self.launch.sms.sm, self.place(node).sm)])

    def window(self, node: Node) -> Window:
        spans, zero_ns = self._spans(node.tier), self._zero(node)
        return Window(int(spans.start_ns[node.at]) - zero_ns, int(spans.end_ns[node.at]) - zero_ns)

    def sections(self, node: Node) -> Events:
        """Those of a level; otherwise those that have none inside them."""
        own = self._spans(node.tier).sections(node.at)
        events, depth = self.launch.sections[own], self.launch.depth[own]
        shown = depth == node.level if node.tier == LEVEL else np.append(np.diff(depth) <= 0, True)
        events, zero_ns = events[shown], self._zero(node)
        times = {"start_ns": events.start_ns - zero_ns, "end_ns": events.end_ns - zero_ns}
        return Events.of(**times, name=events.name, value=events.value)

    def name(self, name: int) -> str:
        return self._names[name]

    def draw(self, node: Node, grid: Grid) -> Drawn:
        """A full cell has the colour, or else the initial, of the section with most of it."""
        events, window = self.sections(node), self.window(node)
        events = events[grid.window.touches(events.start_ns, events.end_ns)]
        names = [self._names[name] for name in np.unique(events.name)]
        spent_ns = [_spent(events[events.name == name], grid) for name in np.unique(events.name)]
        most = np.argmax(spent_ns, axis=0).tolist() if names else []
        covered_ns = np.diff(Intervals.of(events).covered_before(grid.edges_ns))
        levels = heights(covered_ns, grid.cell_ns)
        cells = Cells.bars(levels, [self.inks[names[at]] for at in most] or "")
        if node.tier != LEVEL:
            whole = Intervals.merge([window.start_ns], [window.end_ns])
            cells.fill(
                (np.diff(whole.covered_before(grid.edges_ns)) > 0) & (levels == 0), "·", "dim"
            )
        for column in np.flatnonzero(levels >= 7).tolist():
            name = names[most[column]]
            cells.write(column, _initial(name), f"{self.inks[name]} swatch")
        if node.tier >= WARP:
            self._boxes(cells, events, grid)
        return Drawn(cells, "" if node.tier == LEVEL else self.launch.length(window.duration_ns))

    def _boxes(self, cells: Cells, events: Events, grid: Grid) -> None:
        wide = events[events.duration_ns >= grid.cell_ns * BOX_CELLS]
        edges = nearest_edges(grid, wide.start_ns), nearest_edges(grid, wide.end_ns)
        for name, begin, end in zip(map(self.name, wide.name), *edges, strict=True):
            cells.box(begin, end, short_name(name), self.inks[name])


def _spent(events: Events, grid: Grid) -> Ints:
    """The summed time of events in each cell, however they overlap."""
    before_ns = []
    for times_ns in (np.sort(events.start_ns), np.sort(events.end_ns)):
        passed = np.searchsorted(times_ns, grid.edges_ns)
        before_ns.append(passed * grid.edges_ns - np.append(0, times_ns.cumsum())[passed])
    spent_ns: Ints = np.diff(before_ns[0] - before_ns[1])
    return spent_ns


def _initial(name: str) -> str:
    return next((char for char in name if char.isascii() and char.isalnum()), "#")
