"""Copies by route, how much of their time is exposed, and bandwidth over time."""

from dataclasses import replace

import numpy as np

from janusmon.analysis.breakdowns.bandwidth import bandwidths
from janusmon.analysis.common.rule_ids import Topic
from janusmon.model.events import Floats
from janusmon.model.metrics import Metric
from janusmon.model.units import duration, percent, rate
from janusmon.store.busy import Grid
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import AXIS, area
from janusmon.tui.draw.layout import explanation, rule
from janusmon.tui.draw.table import TableView
from janusmon.tui.draw.text import Line, dim, paragraphs
from janusmon.tui.keys import Action
from janusmon.tui.panels import copies
from janusmon.tui.panels.occupancy import recent_grid
from janusmon.tui.screens.base import Hints, Screen
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import ruler

_MAX_EVENTS = 20_000_000
_MIN_CHART_ROWS = 4

Rates = tuple[Grid, Floats]


def _bandwidths(run: Snapshot, route: copies.Route, grid: Grid) -> Rates:
    match = replace(route.match, lanes=run.lanes)
    blocks = run.store.blocks(grid.window, match.kinds)
    return grid, bandwidths((events[match.among(events, run.store)] for events in blocks), grid)


class Copies(Screen):
    name = "Copies"

    def __post_init__(self) -> None:
        self._table: TableView[copies.Route] = TableView(lambda route: (route.name, route.memory))
        self._rates: Later[Rates] = Later(self.state.background)

    def draw(self, width: int, height: int) -> list[Line]:
        if (listing := self.state.listing()) is None:
            return explanation("Adding up…", [], width)
        self._table.fill(copies.COLUMNS, copies.routes(listing))
        if (route := self._table.selected) is None:
            usual = "Transfers between host and device, and memsets, are listed here."
            reason = self.state.not_collected(Metric.TRANSFER_BW) or usual
            return explanation("No copies.", [reason], width)
        lines = self._table.draw("Copies", width, height // 2) + self._exposure(width)
        return lines + self._chart(route, width, height - len(lines))

    def _exposure(self, width: int) -> list[Line]:
        if (diagnosis := self.state.diagnosis()) is None:
            return []
        steps = len(diagnosis.steps or ())
        exposed_ns = sum(device.budget.exposed_copy_ns for device in diagnosis.devices)
        copy_ns = sum(device.budget.copy_ns for device in diagnosis.devices)
        texts = []
        if copy_ns:
            each = duration(exposed_ns / len(diagnosis.devices) / (steps or 1))
            text = f"{percent(exposed_ns, copy_ns)} of copy time has no kernel alongside: {each}"
            texts.append((text + (" a step." if steps else "."), ""))
        for found in diagnosis.findings_on(Topic.TRANSFERS):
            texts += (f"{found.rule}: {found.summary}", "warning"), (f"Try: {found.advice}", "dim")
        lines = paragraphs(texts, width)
        return [rule("Overlap", width, diagnosis.scope), *lines] if lines else []

    def _chart(self, route: copies.Route, width: int, height: int) -> list[Line]:
        run, marked, cells = self.state.run, self.state.marked, width - AXIS
        if height < _MIN_CHART_ROWS or not route.bytes_per_s or not route.match.kinds:
            return []
        grid = recent_grid(self.state, cells)
        title = f"Bandwidth of {route.name} {route.memory}".strip() + " while copying"
        if run.store.estimate(grid.window, route.match.kinds) > _MAX_EVENTS:
            return [rule(title, width), dim("  Mark a shorter range on the timeline to chart it.")]
        key = route.name, route.memory, self.state.scope, marked, cells
        found = self._rates.get(key, lambda: _bandwidths(run, route, grid), run.version)
        if found is None:
            return [rule(title, width)]
        grid, rates = found
        chart = area(rates, np.nan_to_num(rates).max(), height - 2, "copy", rate)
        return [rule(title, width, ruler.scale(grid)), *chart, ruler.under_chart(run, grid)]

    def hints(self) -> Hints:
        return [("Enter", "show longest"), ("jk", "route"), ("<>", "sort"), ("y", "copy")]

    def act(self, action: Action) -> bool:
        if action is Action.ENTER and (route := self._table.selected):
            self.go.show_longest(route.match)
            return True
        return self._table.act(action)
