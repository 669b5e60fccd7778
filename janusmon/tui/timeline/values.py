"""The rows that are not busy time: instants, queue depth, counters and gauges."""

from dataclasses import replace

import numpy as np

from janusmon.model.bars import heights
from janusmon.model.events import Events, Kind
from janusmon.model.text.names import short_name
from janusmon.tui import gauges
from janusmon.tui.draw.cells import Cells, DrawnRow
from janusmon.tui.draw.charts import HEADROOM
from janusmon.tui.timeline.rows import Row, Style
from janusmon.tui.timeline.surroundings import Surroundings
from janusmon.tui.timeline.visible import Visible

_INSTANTS: dict[int, str] = {Kind.MARK: "●", Kind.STEP: "|", Kind.TENSOR: "◆"}


def instants(visible: Visible, row: Row) -> DrawnRow:
    grid, catalog = visible.grid, visible.run.catalog
    events = visible.events(row)
    faulty = [x for x in np.unique(events.attrs) if catalog.attrs[x].get("nan_count")]
    events = replace(events, flags=np.isin(events.attrs, faulty).astype(np.uint8))
    # Of those that share a cell, the one shown is a tensor with NaNs, else any tensor.
    events = events[np.lexsort((events.kind, events.flags))[::-1]]
    columns, firsts = np.unique((events.start_ns - grid.start_ns) // grid.cell_ns, True)
    cells = Cells(grid.cells)
    rooms = np.diff(columns, append=grid.cells + 1) - 2
    for column, room, event in zip(columns, rooms, events[firsts].rows(), strict=True):
        name = "NaN " * event.flags + short_name(catalog.names[event.name])
        label = name[:room] if room >= 3 and event.kind != Kind.STEP else ""
        ink = "bad bold" if event.flags else "dim" if event.kind == Kind.STEP else "warning"
        cells.write(int(column), _INSTANTS[event.kind] + label, ink)
    return DrawnRow(cells)


def queue(visible: Visible, row: Row, surroundings: Surroundings | None) -> DrawnRow:
    depths = surroundings.deepest(row.owner, visible.grid) if surroundings else None
    if depths is None or depths.max() < 0:
        return DrawnRow(Cells(visible.grid.cells))
    cells = Cells.bars(heights(depths, depths.max()), "idle")
    cells.fill((depths < 0) & (visible.seen_ns > 0), "·", "rule")
    return DrawnRow(cells, f"max {depths.max()}")


def samples(visible: Visible, row: Row, readings: gauges.Readings | None) -> DrawnRow:
    until_ns, top = visible.run.extent.end_ns, None
    if row.style is Style.COUNTER:
        values = gauges.per_cell(_counter(visible, row), visible.grid, until_ns, 1 << 62)
    elif readings is not None:
        values = readings.history(row.owner, row.name, visible.grid, until_ns)
        top = readings.ceiling(row.owner, row.name)
    else:
        values = np.full(visible.grid.cells, np.nan)
    known = values[np.isfinite(values)]
    low = known.min(initial=0)
    levels = heights(values - low, max((known.max(initial=0) - low) * HEADROOM, top or 0))
    cells = Cells.bars(np.maximum(levels, np.isfinite(values)), "host_soft")
    return DrawnRow(cells, gauges.show(row.name, known[-1] if len(known) else None))


def _counter(visible: Visible, row: Row) -> Events:
    """Its samples on screen, after the one whose value it still had, if that is near."""
    if not visible.detailed:
        return Events.empty()
    earlier = visible.earlier_counters
    name = visible.run.catalog.find_name(row.name)
    before = earlier[(earlier.lane == row.owner) & (earlier.name == name)][-1:]
    return Events.concat([before, visible.events(row).by_start()])
