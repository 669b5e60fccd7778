"""The timeline's rows on screen: which is chosen, how far they scroll, and what marks them."""

from dataclasses import replace

import numpy as np

from janusmon.model.events import Event
from janusmon.model.intervals import Window
from janusmon.model.python_frames import sampled_ns
from janusmon.tui.draw.layout import scrolled
from janusmon.tui.draw.text import Line, dim
from janusmon.tui.timeline.plot import Plot, framed, row_label
from janusmon.tui.timeline.rows import Row, Style
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.viewport import Viewport


class RowList:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.shown: list[Row] = []  # when it was last drawn
        self.page = 1
        self._index = self._top = 0
        self._depths: dict[Row, int] = {}
        self._cell_ns = 0

    @property
    def row(self) -> Row | None:
        return self.rows[self._index] if self.rows else None

    def lay_out(self, outline: list[Row], plot: Plot) -> None:
        """A thread keeps its lines until the zoom changes, so that panning moves no row."""
        if plot.grid.cell_ns != self._cell_ns:
            self._depths, self._cell_ns = {}, plot.grid.cell_ns
        chosen, self.rows = self._index and self.row, []
        for row in outline:
            self.rows.append(row)
            if row.style.nests:
                depth = self._depths[row] = max(self._depths.get(row, 1), plot.visible.depth(row))
                self.rows += [replace(row, level=level) for level in range(1, depth)]
        self._index = 0
        for at, row in enumerate(self.rows if chosen else ()):
            if chosen and row.level <= chosen.level and replace(row, level=chosen.level) == chosen:
                self._index = at

    def move(self, rows: int) -> None:
        self._index = max(min(self._index + rows, len(self.rows) - 1), 0)

    def choose(self, selection: Selection, plot: Plot) -> None:
        """Go to the row that shows a selection, unless the chosen one does."""
        fitting = [row for row in self.rows if _may_show(row, selection)]
        if (event := selection.event) is not None:
            fitting = [row for row in fitting if _holds(plot, row, event)] or fitting
            fitting.sort(key=lambda row: row.style is Style.DEVICE)  # its stream comes first
        if fitting and self.row not in fitting:
            self._index = self.rows.index(fitting[0])
            if not self._top <= self._index < self._top + self.page - 2:
                self._top = self._index - self.page // 2

    def draw(
        self, plot: Plot, view: Viewport | None, selection: Selection | None, height: int
    ) -> list[Line]:
        """The device stays on top when its row has scrolled away. No view means no cursor."""
        self.page = height = max(height, 2)
        crowded = len(self.rows) > height
        self._top = scrolled(self._top, self._index, len(self.rows), height - 2 * crowded or 1)
        pinned = self._pinned()
        scrolling = self.rows[self._top : self._top + height - crowded - len(pinned)]
        self.shown, lines = pinned + scrolling, []
        for row, drawn in zip(self.shown, plot.draw(self.shown), strict=True):
            chosen = row == self.row
            if view is not None:
                drawn.cells.add_ink(view.cursor, view.cursor + 1, "cursor" if chosen else "column")
                if chosen and selection is not None:
                    plot.mark(drawn.cells, selection)
            lines.append(framed(row_label(row, chosen), drawn))
        above, below = self._top - len(pinned), len(self.rows) - self._top - len(scrolling)
        return [*lines, _more(above=above, below=below)] if crowded else lines

    def _pinned(self) -> list[Row]:
        """The last device that has scrolled away, of the chosen row's rank if there is one."""
        above = [row for row in self.rows[: self._top] if row.style is Style.DEVICE]
        return ([row for row in above if row.rank == self.rows[self._index].rank] or above)[-1:]

    def under(self, plot: Plot, cell: Window) -> tuple[Event | None, int]:
        """The event of the chosen row that has most of a cell, and how many are in it."""
        if self.row is None:
            return None, 0
        events = plot.visible.events(self.row)
        events = events[cell.touches(events.start_ns, events.end_ns)]
        if not len(events):
            return None, 0
        inside_ns = events.end_ns.clip(max=cell.end_ns) - events.start_ns.clip(min=cell.start_ns)
        return events.row(int(np.lexsort((events.kind, inside_ns))[-1])), len(events)


def _more(**counts: int) -> Line:
    text = ", ".join(f"{count} more {where}" for where, count in counts.items() if count > 0)
    return dim(f"  … {text}" * bool(text))


def _may_show(row: Row, selection: Selection) -> bool:
    if selection.lane not in row.lanes or (selection.idle and row.style is not Style.DEVICE):
        return False
    return selection.event is None or selection.event.kind in row.style.kinds


def _holds(plot: Plot, row: Row, event: Event) -> bool:
    events = plot.visible.events(row)
    if sampled_ns(plot.run.catalog.attrs[event.attrs]):  # only its pieces on screen are joined
        inside = (events.start_ns >= event.start_ns) & (events.end_ns <= event.end_ns)
        return bool((inside & (events.value == event.value)).any())
    same = (events.start_ns == event.start_ns) & (events.end_ns == event.end_ns)
    return bool((same & (events.name == event.name)).any())
