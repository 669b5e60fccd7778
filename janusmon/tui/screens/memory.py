"""Allocations by kind of memory, and how much was held over time."""

from functools import partial

import numpy as np

from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.common.totals import MemorySpace
from janusmon.analysis.totals.memory import memory_spaces, most_held
from janusmon.model.events import Floats, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.intervals import Window
from janusmon.model.metrics import Metric
from janusmon.model.units import count, percent, size
from janusmon.store.busy import Grid
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import AXIS, area
from janusmon.tui.draw.layout import explanation, rule
from janusmon.tui.draw.table import TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText, dim, paragraphs
from janusmon.tui.gauges import Readings
from janusmon.tui.keys import Action
from janusmon.tui.screens.base import Hints, Screen
from janusmon.tui.timeline import ruler
from janusmon.tui.timeline.rows import device_name
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.viewport import fitted

_MIN_CHART_ROWS = 4
_UNIFIED = "Memory is unified: host and device share it, so no copy is needed."
_COLUMNS: list[ViewColumn[MemorySpace]] = [
    ViewColumn("space", lambda x: [StyledText(f"{x.space} memory "), *dim(x.owner)], least=20),
    figure("peak", lambda x: x.peak_bytes, size),
    ViewColumn("of device", lambda x: percent(x.peak_bytes, x.capacity_bytes), 9, drop=4),
    figure("at end", lambda x: x.final_bytes, size, drop=1),
    figure("largest", lambda x: x.largest_bytes, size, drop=3),
    figure("allocs", lambda x: x.allocations, count, 9, drop=2),
    figure("frees", lambda x: x.frees, count, 9, drop=5),
    figure("turnover", lambda x: x.allocated_bytes, size, 9, drop=6),
]

MemoryChart = tuple[str, Floats, float | None]


class Memory(Screen):
    name = "Memory"

    def __post_init__(self) -> None:
        self._table: TableView[MemorySpace] = TableView(lambda space: (space.owner, space.space))
        self._spaces: Later[tuple[MemorySpace, ...]] = Later(self.state.background)
        self._levels: Later[Floats] = Later(self.state.background)
        self._readings: Later[Readings] = Later(self.state.background)

    def draw(self, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        left_out = state.not_collected(Metric.MEMORY)
        if run.span(Kind.MEMORY, Kind.GAUGE) is None:
            usual = "Allocations appear here. For PyTorch's tensors, run with --profile-memory."
            return explanation("No memory events.", [left_out or usual], width)
        key, grid = (state.scope, state.marked), fitted(state.marked or run.extent, width - AXIS)
        spaces = self._spaces.get(
            key, lambda: memory_spaces(run.store, state.marked, run.sources), run.version
        )
        readings = self._readings.get(key, lambda: Readings(run, grid), (grid, run.version))
        self._table.fill(_COLUMNS, spaces or ())
        lines = self._table.draw("Allocations", width, height // 3)
        if not spaces:
            text = "Adding up…" if spaces is None else left_out or "None were recorded."
            lines = [rule("Allocations", width), dim(f"  {text}")]
        lines += self._remarks(width)
        charts = self._held(grid) + (self._gauged(readings, grid) if readings else [])
        charts = charts[: (height - len(lines) - 1) // _MIN_CHART_ROWS]
        rows = (height - len(lines) - 1) // max(len(charts), 1)
        for title, values, ceiling in charts:
            peak = float(np.nan_to_num(values).max())
            lines += [rule(title, width, f"peak {size(peak)}, {ruler.scale(grid)}")]
            lines += area(values, max(ceiling or 0, peak), rows - 1, "comm", size)
        return lines + [ruler.under_chart(run, grid)] * bool(charts)

    def _remarks(self, width: int) -> list[Line]:
        diagnosis, catalog = self.state.diagnosis(), self.state.run.catalog
        texts = [
            (f"{finding.summary} Try: {finding.advice}", "warning")
            for finding in (diagnosis.findings_on(Topic.MEMORY_PLAN) if diagnosis else ())
            if finding.rule.is_alarm
        ]
        if any(device.properties.get("unified_memory") for device in catalog.devices):
            texts.append((_UNIFIED, "dim"))
        return paragraphs(texts, width)

    def _held(self, grid: Grid) -> list[MemoryChart]:
        run, marked = self.state.run, self.state.marked
        if (space := self._table.selected) is None:
            return []
        key = space.owner, space.space, self.state.scope, marked
        compute = partial(most_held, run.store, space, marked or run.extent, run.lanes, grid)
        levels = self._levels.get(key, compute, (grid, run.version))
        if levels is None or len(levels) != grid.cells:
            levels = np.full(grid.cells, np.nan)
        return [(f"Held in {space.space} memory, {space.owner}", levels, None)]

    def _gauged(self, readings: Readings, grid: Grid) -> list[MemoryChart]:
        run, space = self.state.run, self._table.selected
        devices = sorted(readings.devices, key=lambda each: space is None or each != space.device)
        wanted = [
            (x, Gauge.MEMORY_USED, f"Used on {device_name(run.catalog, x)}") for x in devices[:1]
        ]
        return [
            (title, readings.history(x, name, grid, run.extent.end_ns), readings.ceiling(x, name))
            for x, name, title in [*wanted, (None, Gauge.RSS, "The program's RSS")]
            if readings.has(x, name)
        ]

    def hints(self) -> Hints:
        keys = [("Enter", "show the peak"), ("jk", "space"), ("<>", "sort")]
        return [*keys * bool(self._table.rows), ("i", "gauges")]

    def act(self, action: Action) -> bool:
        if action is Action.ENTER and (space := self._table.selected):
            self.go.show(Selection(Window(space.peak_at_ns, space.peak_at_ns)))
            return True
        return self._table.act(action)
