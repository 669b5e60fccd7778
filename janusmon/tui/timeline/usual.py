"""A usual step under the timeline's rows, at their scale and lined up with the chosen step."""

from janusmon.analysis.steps.lookup import LedgerStep
from janusmon.model.intervals import Window
from janusmon.model.units import duration
from janusmon.store.busy import Grid
from janusmon.tui.draw.cells import BOX_CELLS, Cells, DrawnRow
from janusmon.tui.draw.layout import rule
from janusmon.tui.draw.text import Line
from janusmon.tui.timeline.plot import LABEL_CELLS, Plot, framed, row_label
from janusmon.tui.timeline.rows import Row, Style


class UsualPane:
    """Nothing is drawn outside the step, so that its length can be seen."""

    def __init__(self, step: LedgerStep, chosen: Window) -> None:
        self.step, self.chosen = step, chosen
        self._shift_ns = step.window.start_ns - chosen.start_ns
        self._plot: Plot | None = None

    def holds(self, time_ns: int) -> bool:
        return self.chosen.start_ns <= time_ns < self.chosen.end_ns

    def fits(self, grid: Grid) -> bool:
        """Whether the chosen step is on screen, and wide enough to compare."""
        first_ns, last_ns = grid.window
        longer_ns = max(self.chosen.duration_ns, self.step.window.duration_ns)
        in_view = self.chosen.start_ns < last_ns and first_ns < self.chosen.start_ns + longer_ns
        return in_view and longer_ns >= BOX_CELLS * grid.cell_ns

    def draw(self, above: Plot, rows: list[Row]) -> list[Line]:
        cell_ns, window = above.grid.cell_ns, self.step.window
        shift_ns = round(self._shift_ns / cell_ns) * cell_ns
        grid = above.grid._replace(start_ns=above.grid.start_ns + shift_ns)
        if self._plot is None or (self._plot.run, self._plot.grid) != (above.run, grid):
            self._plot = Plot(above.run, grid, above.max_events)
        self._plot.surroundings = above.surroundings
        first, last = self._plot.columns(window)
        title = f"step {self.step.number:,}: {duration(window.duration_ns)}"
        heading = Cells(grid.cells)
        heading.write(0, "─" * grid.cells, "rule")
        if last - first >= len(title) + 2:
            heading.box(first, last, title, "accent")
        else:
            heading.write(min(max(first, 0), grid.cells), "|" * (first >= 0), "accent")
            heading.box(first, last, "", "accent")
            heading.write(min(max(last, 0), grid.cells), f" {title} ", "accent")
        lines = [framed(rule("Usual", LABEL_CELLS - 1, focused=True), DrawnRow(heading))]
        rows = [row for row in rows if row.style is not Style.GAUGE]
        for row, drawn in zip(rows, self._plot.draw(rows), strict=True):
            drawn.cells.keep(first, last)
            lines.append(framed(row_label(row), DrawnRow(drawn.cells)))
        return lines
