"""A launch's SMs, which unfold into blocks, then warps, then the levels of their sections."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.warps.sections import Breakdown, Place, Spans
from janusmon.model.bars import heights
from janusmon.model.events import Events, Ints
from janusmon.model.intervals import Intervals, Window
from janusmon.model.text.names import short_name
from janusmon.store.busy import Grid
from janusmon.tui.draw.cells import BOX_CELLS, Cells, DrawnRow, nearest_edges

SM, BLOCK, WARP, LEVEL = range(4)
_UNFOLDED_ROWS = 32
_NEARLY_FULL = 7


class Node(NamedTuple):
    tier: int
    at: int  # in the tier's Spans; a level's is its warp's
    level: int = 0


class WarpTree:
    """Times are counted from the launch's first section or, with a clock per SM, from the SM's."""

    def __init__(self, launch: Breakdown, names: list[str]) -> None:
        self.launch = launch
        self.slowest_first = True
        self.names = names
        self._unfolded: set[Node] = set()
        sections = sorted({total.name for total in launch.table})
        self.inks = {name: f"name{at}" for at, name in enumerate(sections)}
        self._ids = np.flatnonzero(np.bincount(launch.sections.name))
        inks = [self.inks[names[name]] for name in self._ids]
        self._inks = np.array([(ink, f"{ink} swatch") for ink in inks], dtype=object)
        self._initials = np.array([_initial(names[name]) for name in self._ids])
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

    def _rows(self, node: Node) -> Ints:
        """The sections of a level; otherwise those that have none inside them."""
        own = self._spans(node.tier).sections(node.at)
        depth = self.launch.depth[own]
        shown = depth == node.level if node.tier == LEVEL else np.append(np.diff(depth) <= 0, True)
        return np.flatnonzero(shown) + int(own.start)

    def sections(self, node: Node) -> Events:
        return self.launch.sections[self._rows(node)].moved(-self._zero(node))

    def draw(self, node: Node, grid: Grid) -> DrawnRow:
        """A full cell has the colour, or else the initial, of the section with most of it."""
        rows, window, sections = self._rows(node), self.window(node), self.launch.sections
        moved = grid._replace(start_ns=grid.start_ns + self._zero(node))
        start_ns, end_ns = sections.start_ns[rows], sections.end_ns[rows]
        most = _dominant(start_ns, end_ns, np.searchsorted(self._ids, sections.name[rows]), moved)
        levels = heights(moved.covered(Intervals.merge(start_ns, end_ns)), grid.cell_ns)
        full = levels >= _NEARLY_FULL
        cells = Cells.bars(levels, self._inks[most, full.astype(np.int64)].tolist())
        cells.glyphs = np.where(full, self._initials[most], cells.glyphs).tolist()
        if node.tier != LEVEL:
            cells.fill((np.diff(grid.edges_ns.clip(*window)) > 0) & (levels == 0), "·", "dim")
        if node.tier >= WARP:
            wide = (end_ns - start_ns >= grid.cell_ns * BOX_CELLS) & moved.window.touches(
                start_ns, end_ns
            )
            edges = nearest_edges(moved, start_ns[wide]), nearest_edges(moved, end_ns[wide])
            names = (self.names[name] for name in sections.name[rows[wide]])
            for name, begin, end in zip(names, *edges, strict=True):
                cells.box(begin, end, short_name(name), self.inks[name])
        return DrawnRow(cells, "" if node.tier == LEVEL else self.launch.length(window.duration_ns))


def _dominant(start_ns: Ints, end_ns: Ints, group: Ints, grid: Grid) -> Ints:
    """For each cell, the group whose spans add up to most of it, however they overlap."""
    groups, window = int(group.max(initial=0)) + 1, grid.window
    # Laid end to end, the groups are one long row of cells.
    apart_ns = group * window.duration_ns - window.start_ns
    edges_ns = np.arange(groups * grid.cells + 1) * grid.cell_ns
    before_ns = []
    for times_ns in (start_ns, end_ns):
        times_ns = np.sort(times_ns.clip(*window) + apart_ns)
        passed = np.searchsorted(times_ns, edges_ns)
        before_ns.append(passed * edges_ns - np.append(0, times_ns.cumsum())[passed])
    most: Ints = np.diff(before_ns[0] - before_ns[1]).reshape(groups, -1).argmax(axis=0)
    return most


def _initial(name: str) -> str:
    return next((char for char in name if char.isascii() and char.isalnum()), "#")
