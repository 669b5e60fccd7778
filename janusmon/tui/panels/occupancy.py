"""Each stream's busy share over the run, or over its last seconds."""

from janusmon.model.events import RANGES, WORK
from janusmon.model.units import duration
from janusmon.store.busy import Grid
from janusmon.tui.draw.layout import rule
from janusmon.tui.draw.text import Line
from janusmon.tui.gauges import Readings
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.state import ViewState
from janusmon.tui.timeline import ruler
from janusmon.tui.timeline.plot import MARGINS, Plot, framed, row_label
from janusmon.tui.timeline.rows import Row, Style, outline
from janusmon.tui.timeline.viewport import fitted, following

_RECENT_NS = 12 * 10**9
_HOST_EVENTS = 60_000  # the most that are read to label the host's ranges


def recent_grid(state: ViewState, cells: int) -> Grid:
    """The marked range; else the last seconds of a live run, or all the work of an ended one."""
    if state.marked or not state.run.live:
        return fitted(state.marked or state.run.activity, cells)
    return following(state.run.extent, _RECENT_NS, cells)


def lanes(run: Snapshot) -> list[Row]:
    """Devices with their streams; only devices for several ranks; the host if there is none."""
    rows = outline(run)
    devices = [row for row in rows if row.style is Style.DEVICE]
    if len({row.rank for row in devices}) > 1:
        return devices
    if devices:
        styles = Style.DEVICE, Style.STREAM, Style.GAUGE
        return [row for row in rows if row.style in styles and row.owner is not None]
    return [row for row in rows if row.style in (Style.RANGES, Style.SECTIONS, Style.GAUGE)]


def panel(
    state: ViewState, rows: list[Row], grid: Grid, readings: Readings | None, height: int, tall: int
) -> list[Line]:
    if height < 2:
        return []
    run, shown = state.run, _busiest(state.run, rows, height - 1)
    hosts = any(row.style is Style.RANGES for row in shown)
    plot = Plot(run, grid, _HOST_EVENTS * hosts, readings=readings)
    span = duration(int(plot.visible.seen_ns.sum()))
    if state.marked:
        span = f"the marked {duration(state.marked.duration_ns)}"
    elif run.live:
        span = f"the last {ruler.exact(grid.window.duration_ns)}"
    title = f"Busy share of {span}"
    title += f", {len(shown)} of {len(rows)} lanes" * (len(shown) < len(rows))
    lines = [rule(title, grid.cells + MARGINS, ruler.scale(grid))]
    for row, drawn in zip(shown, plot.draw(shown), strict=True):
        *upper, last = drawn.stretched(tall)
        lines += [*(framed([], each) for each in upper), framed(row_label(row), last)]
    return lines


def _busiest(run: Snapshot, rows: list[Row], count: int) -> list[Row]:
    """Devices, then the lanes with most time; in the timeline's order."""
    if len(rows) <= count:
        return rows
    totals = run.totals.where(*WORK, *RANGES).by_lane()

    def rank(row: Row) -> tuple[bool, int]:
        time_ns = sum(totals[lane].total_ns for lane in row.lanes if lane in totals)
        return row.style is not Style.DEVICE, -time_ns

    ranked = sorted(rows, key=rank)
    return [row for row in rows if row in ranked[:count]]
