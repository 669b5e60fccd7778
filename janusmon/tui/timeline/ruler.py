"""The rows above the lanes: the whole run, the time axis, and the steps."""

import numpy as np

from janusmon.analysis.common.results import Steps
from janusmon.model.bars import heights
from janusmon.model.events import Ints
from janusmon.model.intervals import Window
from janusmon.model.tracks import Layer, Track
from janusmon.model.units import duration
from janusmon.store.busy import Grid
from janusmon.tui.background import Later
from janusmon.tui.draw.cells import BOX_CELLS, Cells, DrawnRow, nearest_edges
from janusmon.tui.draw.charts import AXIS
from janusmon.tui.draw.text import Line, StyledText, crop, dim, fit
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.state import ViewState
from janusmon.tui.timeline.plot import FIGURE_CELLS, LABEL_CELLS, MARGINS, busy, framed
from janusmon.tui.timeline.rows import Style, outline
from janusmon.tui.timeline.surroundings import Surroundings
from janusmon.tui.timeline.viewport import Viewport, fitted, round_up

_TICK_CELLS = 10
_ABSOLUTE_FROM_NS = 1_000_000


def exact(length_ns: int) -> str:
    """A round length, with no trailing zeros: 1.5 ms, 200 µs."""
    number, unit = duration(length_ns).split()
    return f"{float(number):g} {unit}"


def scale(grid: Grid) -> str:
    return f"1 cell = {exact(grid.cell_ns)}"


def axis(run: Snapshot, grid: Grid, spare: int = 0) -> tuple[str, Cells]:
    """Ticks at round times. Close up they count from the first, whose time is returned."""
    step_ns = round_up(grid.cell_ns * _TICK_CELLS)
    window = grid.window
    first_ns = run.origin_ns + max(-((run.origin_ns - window.start_ns) // step_ns), 0) * step_ns
    relative = step_ns < _ABSOLUTE_FROM_NS
    cells = Cells(grid.cells)
    for time_ns in range(first_ns, window.end_ns, step_ns):
        label = f"+{exact(time_ns - first_ns)}" if relative else run.time(time_ns, step_ns)
        column = (time_ns - grid.start_ns) // grid.cell_ns
        if column + len(label) < grid.cells - spare:
            cells.write(column, "|" + label.replace("+0 ns", "+0"), "dim")
    return run.time(first_ns, step_ns) if relative else "", cells


def under_chart(run: Snapshot, grid: Grid) -> Line:
    start, cells = axis(run, grid)
    return [*fit(dim(start), AXIS), *cells.line()]


def _steps(steps: Steps, grid: Grid) -> Cells:
    first, last = np.searchsorted(steps.edges_ns, grid.edges_ns[[0, -1]])
    first = max(first - 1, 0)
    edges_ns, numbers = steps.edges_ns[first : last + 1], steps.numbers[first:last]
    cells = Cells(grid.cells)
    edges = nearest_edges(grid, edges_ns)
    cells.fill(np.isin(np.arange(grid.cells), edges), "|", "dim")
    rooms = np.diff(np.clip(edges, 0, grid.cells)) - 2
    for at in np.flatnonzero(rooms >= BOX_CELLS - 2).tolist():
        labels = f"step {numbers[at]}", str(numbers[at]), ""
        label = next(each for each in labels if len(each) <= rooms[at])
        cells.box(edges[at], edges[at + 1], label, "dim")
    return cells


def _minimap(whole: Grid, busy_ns: Ints, view: Window) -> Cells:
    """The whole run, with brackets around the part that is on screen."""
    cells = Cells.bars(heights(busy_ns, whole.cell_ns), "idle")
    edges = (np.array([view.start_ns, view.end_ns - 1]) - whole.start_ns) // whole.cell_ns
    first, last = edges.clip(0, whole.cells - 1).tolist()
    cells.add_ink(first, last + 1, "accent on accent_tint")
    if first > 0:
        cells.write(first - 1, "[", "accent bold")
    if last + 1 < whole.cells:
        cells.write(last + 1, "]", "accent bold")
    return cells


def _whole_run(run: Snapshot, cells: int) -> tuple[Grid, Ints]:
    """The mean over the devices; with none, over the threads that have ranges."""
    rows, grid = outline(run), fitted(run.extent, cells)
    tracks = [
        Track(x.owner, Layer.DEVICE)
        for x in rows
        if x.style is Style.DEVICE and x.owner is not None
    ]
    tracks = tracks or [Track(x.lanes[0], Layer.RANGES) for x in rows if x.style is Style.RANGES]
    total_ns = sum(busy(run, tracks, grid).values(), np.zeros(cells, dtype=np.int64))
    return grid, -(-total_ns // max(len(tracks), 1))


class Ruler:
    def __init__(self, state: ViewState) -> None:
        self._state = state
        self._whole: Later[tuple[Grid, Ints]] = Later(state.background)

    def draw(
        self, view: Viewport, around: Surroundings | None, marked: Window | None
    ) -> list[Line]:
        run, grid = self._state.run, view.grid
        key = self._state.scope, grid.cells
        whole = self._whole.get(key, lambda: _whole_run(run, grid.cells), run.version)
        overview = _minimap(*whole, grid.window) if whole else Cells(grid.cells)
        cell = StyledText(f" {scale(grid)}", "accent")
        start, ticks = axis(run, grid, cell.cells - FIGURE_CELLS)
        if marked is not None:
            first, last = view.column(marked.start_ns), view.column(marked.end_ns - 1)
            ticks.add_ink(first, last + 1, "warning on warning_tint underline")
        if not self._state.following:
            ticks.add_ink(view.cursor, view.cursor + 1, "cursor")
        length = duration(run.extent.duration_ns)
        times = framed(dim(f" {start}" if len(start) < LABEL_CELLS - 1 else start), DrawnRow(ticks))
        lines = [framed(dim(" whole run"), DrawnRow(overview, length))]
        lines.append([*crop(times, MARGINS + grid.cells - cell.cells), cell])
        if around is not None and around.steps:
            label, boxes = " steps", _steps(around.steps, grid)
        else:
            label, boxes = "", Cells(grid.cells)
        return [*lines, [*fit(dim(label), LABEL_CELLS), *boxes.line(), *dim(" of view")]]
