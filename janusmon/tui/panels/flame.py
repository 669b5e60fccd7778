"""A flame with a cursor: each call under its caller, as wide as its time."""

from typing import NamedTuple

from janusmon.analysis.breakdowns.flames import FlameNode
from janusmon.model.text.names import short_name
from janusmon.model.units import percent
from janusmon.report.drawing.flame import boxes
from janusmon.tui.draw.cells import Cells, name_ink, unqualified
from janusmon.tui.draw.layout import scrolled
from janusmon.tui.draw.text import Line, StyledText, dim, fit, plain
from janusmon.tui.keys import Action
from janusmon.tui.search import Pattern

_EDGE = "▏"
_LEAST_HOT = 0.1


class _Placed(NamedTuple):
    node: FlameNode
    path: tuple[str, ...]
    first: int
    last: int  # the cell after its own


class FlameView:
    """Places are paths of names, so they outlast a new flame of a live run, or of other time."""

    def __init__(self) -> None:
        self._root = FlameNode("", 0)
        self._chosen: tuple[str, ...] | None = None  # until the user moves, the hottest own code
        self._zoom: tuple[str, ...] = ()
        self._levels: list[list[_Placed]] = []
        self._top, self._page = 0, 1

    def show(self, root: FlameNode, width: int) -> int:
        """Returns how many rows it has."""
        self._root = root
        *_, top = above = self._nodes(self._zoom)
        self._zoom = zoom = self._zoom[: len(above) - 1]
        self._levels = [[_Placed(x, zoom[:at], 0, width)] for at, x in enumerate(above[:-1])]
        for node, path, left, share in boxes(top, 0.5 / width):
            first, last = round(left * width), round((left + share) * width)
            if first < last:
                self._levels += [[]] * (len(zoom + path) == len(self._levels))
                self._levels[-1] = [*self._levels[-1], _Placed(node, zoom + path, first, last)]
        return len(self._levels)

    def _nodes(self, path: tuple[str, ...]) -> list[FlameNode]:
        """From the root, as far along a path as it goes."""
        nodes = [self._root]
        for name in path:
            if (child := next((x for x in nodes[-1].children if x.name == name), None)) is None:
                break
            nodes.append(child)
        return nodes

    @property
    def trail(self) -> list[FlameNode]:
        """From the root down to the chosen call."""
        if self._chosen is not None:
            return self._nodes(self._chosen)
        nodes = [self._root]
        while (below := nodes[-1].children) and below[0].total_ns > _LEAST_HOT * nodes[0].total_ns:
            nodes.append(below[0])
        while len(nodes) > 1 and nodes[-1].library:
            nodes.pop()
        return nodes

    @property
    def _path(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.trail[1:])

    @property
    def zoomed(self) -> bool:
        return bool(self._zoom)

    def zoom_in(self) -> bool:
        """False if the chosen call fills the width already."""
        before, self._zoom = self._zoom, self._path
        self._chosen = self._zoom
        return before != self._zoom

    def draw(self, width: int, height: int, search: Pattern | None) -> list[Line]:
        path, crowded = self._path, len(self._levels) > height
        self._page = room = max(height - crowded, 1)
        ahead = min(len(path) + room // 4, len(self._levels) - 1)  # some callees stay in view
        self._top = min(scrolled(self._top, ahead, len(self._levels), room), len(path))
        lines = []
        for level in self._levels[self._top : self._top + room]:
            cells = Cells(width)
            for box in level:
                ink = "background on text picked" if box.path == path else _ink(box, search)
                cells.write(box.first, self._label(box), f"solid {ink}")
                cells.add_ink(box.first, box.first + 1, "background")
            lines.append(cells.line())
        counts = {"above": self._top, "below": len(self._levels) - self._top - room}
        more = ", ".join(f"{count} more {where}" for where, count in counts.items() if count > 0)
        return lines + [dim(f" … {more}")] * bool(more)

    def _label(self, box: _Placed) -> str:
        room, name = box.last - box.first - 1, short_name(box.node.name)
        share, brief = percent(box.node.total_ns, self._root.total_ns), unqualified(name)
        forms = f"{name} {share}", f"{brief} {share}", brief
        text = next((x for x in forms if len(x) <= room), brief if room > 3 else "")
        shown = plain([fit([StyledText(text)], room)])
        return _EDGE + shown + " " * (room - StyledText(shown).cells)

    def act(self, action: Action) -> bool:
        path, rows = self._path, action.rows(self._page)
        if action in (Action.BACK, Action.SHOW_ALL, Action.ZOOM_OUT) and self._zoom:
            self._zoom = self._zoom[:-1] if action is Action.ZOOM_OUT else ()
        elif action in (Action.ZOOM_IN, Action.FIT):
            self.zoom_in()
        elif action in (Action.LEFT, Action.RIGHT):
            self._chosen = self._beside(path, 1 if action is Action.RIGHT else -1)
        elif rows is not None and rows < 0:
            self._chosen = path[:rows]
        elif rows is not None:
            self._chosen = self._below(path, rows)
        else:
            return action in (Action.SHOW_ALL, Action.ZOOM_OUT)
        return True

    def _beside(self, path: tuple[str, ...], step: int) -> tuple[str, ...]:
        paths = [box.path for level in self._levels[len(path) :][:1] for box in level]
        if path not in paths:
            return path
        return paths[max(min(paths.index(path) + step, len(paths) - 1), 0)]

    def _below(self, path: tuple[str, ...], rows: int) -> tuple[str, ...]:
        for level in self._levels[len(path) + 1 :][:rows]:
            if (below := next((x.path for x in level if x.path[:-1] == path), None)) is None:
                break
            path = below
        return path

    def find(self, pattern: Pattern, step: int) -> bool:
        """Hits come longest first. One that is too narrow to see is zoomed to."""
        hits = [box for box in boxes(self._root, 0) if box.path and pattern.matches(box.node.name)]
        paths = [box.path for box in sorted(hits, key=lambda box: -box.share)]
        if paths:
            at = paths.index(self._path) + step if step and self._path in paths else 0
            self._chosen = path = paths[at % len(paths)]
            if not any(box.path == path for level in self._levels for box in level):
                self._zoom = path
        return bool(paths)


def _ink(box: _Placed, search: Pattern | None) -> str:
    if search is not None and search.matches(box.node.name):
        return "background on warning underline"
    if not box.path or box.node.library:
        return "text on rule"
    return f"background on {name_ink(box.node.name)}"
