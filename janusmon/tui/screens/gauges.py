"""Each device's utilisation, memory, power and clocks, and the host's load, with history."""

from functools import partial

import numpy as np

from janusmon.model.events import WORK, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.metrics import Metric
from janusmon.model.units import UNKNOWN, duration, size
from janusmon.store.busy import Grid
from janusmon.tui import gauges
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import AXIS, area, meter
from janusmon.tui.draw.layout import WIDE, abreast, chart_columns, explanation, rule
from janusmon.tui.draw.table import TableView, ViewColumn
from janusmon.tui.draw.text import Line, StyledText, dim, indented, joined, labelled
from janusmon.tui.gauges import Readings
from janusmon.tui.keys import Action
from janusmon.tui.panels import vitals
from janusmon.tui.panels.notices import notice_lines
from janusmon.tui.screens.base import Hints, Screen
from janusmon.tui.timeline import ruler
from janusmon.tui.timeline.rows import device_name
from janusmon.tui.timeline.viewport import Viewport, fitted, following, round_up, trailing

_HISTORY_NS = 60 * 10**9
_MIN_CHART_ROWS = 4  # with the title
_USUAL = "janus samples them while it watches a program. Imported traces seldom have any."
_CHARTS = [  # most wanted first; the last field says whether it is a device's
    (Gauge.UTILIZATION, "compute", True),
    (Gauge.MEMORY_USED, "comm", True),
    (Gauge.POWER, "copy", True),
    (Gauge.TEMPERATURE, "wait", True),
    (Gauge.CPU, "host", False),
    (Gauge.RSS, "host", False),
    (Gauge.SM_ACTIVE, "compute", True),
    (Gauge.TENSOR_ACTIVE, "compute", True),
    (Gauge.DRAM_ACTIVE, "comm", True),
    (Gauge.SM_CLOCK, "compute", True),
    (Gauge.MEMORY_ACTIVITY, "comm", True),
    (Gauge.GTT_USED, "comm", True),
    (Gauge.HOTSPOT, "wait", True),
    (Gauge.MEMORY_TEMPERATURE, "wait", True),
    (Gauge.PCIE_RX, "copy", True),
    (Gauge.PCIE_TX, "copy", True),
    (Gauge.NVLINK_RX, "copy", True),
    (Gauge.NVLINK_TX, "copy", True),
    (Gauge.SYSTEM_MEMORY_USED, "host", False),
    (Gauge.THREADS, "host", False),
]


class Gauges(Screen):
    name = "Gauges"

    def __post_init__(self) -> None:
        self._table: TableView[int] = TableView(lambda device: device)
        self._readings: Later[Readings] = Later(self.state.background)
        self._view: Viewport | None = None  # None is the last minute, or all of an ended run
        self._cells = 2
        self._first_chart = 0

    def _viewport(self) -> Viewport:
        run, cells = self.state.run, self._cells
        grid = fitted(run.extent, cells)
        if self._view is not None and not self.state.following:
            return self._view.resized(cells)
        if self._view is not None:
            grid = trailing(run.extent, self._view.grid.cell_ns, cells)
        elif run.live:
            grid = following(run.extent, _HISTORY_NS, cells)
        return Viewport(grid, min(run.extent.end_ns, grid.window.end_ns) - 1)

    def draw(self, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        no_host, no_devices = map(state.not_collected, (Metric.HOST, Metric.DEVICE_UTIL))
        if run.span(Kind.GAUGE) is None:
            if run.live and not run.store.info.replay and not no_host:
                return explanation("Waiting for the first samples…", [], width)
            return explanation("This run has no gauges.", [no_devices or no_host or _USUAL], width)
        across, chart_width = chart_columns(width)
        self._cells = chart_width - AXIS
        grid = self._viewport().grid
        readings = self._readings.get(state.scope, lambda: Readings(run, grid), (grid, run.version))
        if readings is None:
            return []
        self._table.fill(self._columns(readings, width), readings.devices)
        device = self._table.selected
        if device is None:
            reason = no_devices or "No driver reports a GPU here."
            lines = [rule("Devices", width), dim(f"  No device gauges. {reason}")]
        else:
            rows = min(len(readings.devices) + 1, max(height // 2 - 1, 2))
            lines = self._table.draw("Devices", width, rows)
            lines += self._details(readings, device, width)
        if run.span(*WORK) is None:
            lines = notice_lines(state, width, 2) + lines
        lines += self._host(readings, grid, width)
        return lines + self._charts(readings, grid, across, chart_width, height - len(lines))

    def _columns(self, readings: Readings, width: int) -> list[ViewColumn[int]]:
        catalog, bar = self.state.run.catalog, 18 if width >= WIDE else 7
        ranked = len(self.state.run.scopes) > 1

        def name(device: int) -> Line:
            label = StyledText(device_name(catalog, device, ranked), "bold")
            return [label, StyledText(f" {catalog.devices[device].name or ''}")]

        def gauge(title: str, key: Gauge, cells: int, bar: int, drop: int) -> ViewColumn[int]:
            def cell(device: int) -> Line:
                return vitals.metered(readings, device, key, bar, cells)

            total = cells + bar + bool(bar)
            return ViewColumn(
                title, cell, total, lambda x: -(readings.latest(x, key) or 0), drop, bool(bar)
            )

        return [
            ViewColumn("device", name, least=18),
            gauge("utilisation", Gauge.UTILIZATION, 4, bar + 1, 0),
            gauge("memory", Gauge.MEMORY_USED, 13, bar, 1),
            gauge("power", Gauge.POWER, 10, bar * (width >= WIDE), 2),
            gauge("temp", Gauge.TEMPERATURE, 5, 0, 3),
            gauge("core clock", Gauge.SM_CLOCK, 14, 0, 4),
        ]

    def _details(self, readings: Readings, device: int, width: int) -> list[Line]:
        text = partial(readings.text, device)
        unified = self.state.run.catalog.devices[device].properties.get("unified_memory")
        first = [
            vitals.throttling(readings, device)
            or labelled("throttled", "no" if readings.has(device, Gauge.THROTTLE) else UNKNOWN),
            labelled("core clock", vitals.against_limit(readings, device, Gauge.SM_CLOCK)),
            labelled("memory clock", text(Gauge.MEMORY_CLOCK)),
        ]
        second = [labelled("this program holds", text(Gauge.PROCESS_MEMORY))]
        second += [dim("unified memory, shared with the host")] * bool(unified)
        if readings.has(device, Gauge.GTT_USED):
            lent = vitals.against_limit(readings, device, Gauge.GTT_USED)
            second.append(labelled("host memory lent to it", lent))
        links = ("PCIe", Gauge.PCIE_RX, Gauge.PCIE_TX), ("NVLink", Gauge.NVLINK_RX, Gauge.NVLINK_TX)
        for label, received, sent in links:
            if readings.has(device, received):
                second.append(labelled(label, f"in {text(received)}, out {text(sent)}"))
        parts = [first + second] if width >= WIDE + 30 else [first, second]
        return indented((joined(each, width=width - 2) for each in parts if each), 2)

    def _host(self, readings: Readings, grid: Grid, width: int) -> list[Line]:
        run = self.state.run
        used = readings.latest(None, Gauge.SYSTEM_MEMORY_USED)
        total = readings.latest(None, Gauge.SYSTEM_MEMORY_TOTAL)
        parts = [
            labelled("CPU", readings.text(None, Gauge.CPU)),
            labelled("RSS", readings.text(None, Gauge.RSS)),
            labelled("threads", readings.text(None, Gauge.THREADS)),
            labelled("processes", readings.text(None, Gauge.PROCESSES)),
            [*labelled("host", f"{size(used)} of {size(total)} "), *meter(used, total, 8, "host")],
        ]
        span = f"from {run.time(max(grid.start_ns, run.origin_ns), grid.cell_ns)}"
        if self.state.following:
            span = f"last {duration(grid.window.duration_ns)}"
        title = rule("Program and host", width, f"charts: {span}, {ruler.scale(grid)}")
        return [title, [StyledText("  "), *joined(parts, width=width - 2)]]

    def _charts(
        self, readings: Readings, grid: Grid, across: int, width: int, height: int
    ) -> list[Line]:
        device, until_ns = self._table.selected, self.state.run.extent.end_ns
        known = [
            (device if of_device else None, name, ink)
            for name, ink, of_device in _CHARTS
            if readings.has(device if of_device else None, name)
        ]
        down = min(height // _MIN_CHART_ROWS, -(-len(known) // across), 4)
        if down <= 0:
            return []
        self._first_chart = self._first_chart % -(-len(known) // (across * down))
        rows, charts, lines = height // down, [], []
        for owner, name, ink in known[self._first_chart * across * down :][: across * down]:
            values = readings.history(owner, name, grid, until_ns)
            peak, top = np.nan_to_num(values).max(), readings.ceiling(owner, name) or 0
            top = top if peak <= top else round_up(peak * 1.05)
            now = [StyledText(readings.text(owner, name), f"{ink} bold")]
            plot = area(values, top, rows - 1, ink, partial(gauges.show, name))
            charts.append([rule(name.label, width, now), *plot])
        for first in range(0, len(charts), across):
            lines += abreast(charts[first : first + across], width, rows)
        return lines

    def hints(self) -> Hints:
        devices = [("jk", "device")] * (len(self._table.rows) > 1)
        return [*devices, ("Tab", "more charts"), ("ws", "zoom"), ("ad", "pan"), ("Esc", "back")]

    def act(self, action: Action) -> bool:
        if action in (Action.NEXT_PANEL, Action.PREVIOUS_PANEL):
            self._first_chart += action.sign
        elif (moved := self._viewport().after(action, self.state.run.extent)) is not None:
            self._view = moved
            if action not in (Action.ZOOM_IN, Action.ZOOM_OUT):
                self.state.freeze()
        else:
            return self._table.act(action)
        return True
