"""Every step of the run in one chart, with its outliers named."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from janusmon.analysis.common.labels import source_label
from janusmon.analysis.common.results import Diagnosis, Steps
from janusmon.analysis.steps.history import MarkedSteps, OneStep, StepBins, StepHistory
from janusmon.analysis.steps.lookup import LedgerStep
from janusmon.model.errors import JanusError
from janusmon.model.intervals import Window
from janusmon.model.units import duration
from janusmon.report.contents.topics.steps import longest
from janusmon.report.document import Section
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import AXIS
from janusmon.tui.draw.layout import beside, explanation, sized, split
from janusmon.tui.draw.table import TableView, ViewColumn, share
from janusmon.tui.draw.text import Line, StyledText, dim
from janusmon.tui.keys import Action
from janusmon.tui.panels import budget, facts
from janusmon.tui.panels.report_table import ReportTable
from janusmon.tui.panels.step_chart import chart, mark_ink
from janusmon.tui.screens.base import Hints, Screen, applying
from janusmon.tui.timeline.details import Details
from janusmon.tui.timeline.selection import Beside
from janusmon.tui.timeline.surroundings import on_timeline
from janusmon.tui.timeline.viewport import Viewport, fitted

_DETAIL_ROWS = 4
_MIN_CHART_ROWS = 7
_FEWEST_BARS = 6  # so few steps fill the chart
_LISTED = 24
_NEAR = 0.05  # of the usual step
_MARKING = "To mark the steps, call janusmon.step() at the end of the loop's body."


class StepsScreen(Screen):
    """Its viewport counts places in the history, where the timeline's counts nanoseconds."""

    name = "Steps"

    def __post_init__(self) -> None:
        self._built: Later[list[StepHistory]] = Later(self.state.background)
        self._marked: Later[StepHistory] = Later(self.state.background)
        self._bins: Later[StepBins] = Later(self.state.background)
        self._history: StepHistory | None = None
        self._view = Viewport(fitted(Window(0, 1), 1), 0)
        self._zoomed = self._moved = False
        self._wanted: LedgerStep | None = None  # where the cursor goes, once there is a history
        self._listed: Later[Section] = Later(self.state.background)
        self._longest = ReportTable("Longest steps")
        self._outliers: TableView[MarkedSteps] = TableView(lambda mark: mark.summary)

    def draw(self, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        diagnosis = state.diagnosis()
        built = self._built.get(
            state.scope,
            lambda: [*filter(None, [StepHistory.of(run.store, run.sources)])],
            run.version,
        )
        if not built:
            self._history = None
            return self._nothing(built is None, width)
        findings = diagnosis.findings if diagnosis else ()
        self._history = history = self._marked.now(
            built[0], lambda: built[0].marked(findings), findings
        )
        main, side = split(width)
        wide = self._place(history, main - AXIS - 1)
        step = history.at(self._view.cursor_ns)
        top = self._top(history.steps, diagnosis, main)[: max(height - _MIN_CHART_ROWS, 0)]
        room, details = height - len(top), self._details(history, step)
        foot = []
        if not side and room - _DETAIL_ROWS >= _MIN_CHART_ROWS:
            foot = facts.brief(details, main, _DETAIL_ROWS)
        foot += self._table(history, diagnosis, step, main, (room - len(foot)) // 3)
        rows = room - len(foot)
        lines = top + chart(history, self._binned(history), wide, self._view.cursor_ns, main, rows)
        if side:
            return beside(lines + foot, self._side(history, details, side, height), main, height)
        return sized(lines + foot, height)

    def _nothing(self, pending: bool, width: int) -> list[Line]:
        if pending:
            return [dim(" Reading every step…")]
        if self.state.run.live:
            return explanation(
                "No step yet.", ["Each shows a second after it ends.", _MARKING], width
            )
        return explanation("No repeating step was found.", [_MARKING], width)

    def _top(self, steps: Steps, diagnosis: Diagnosis | None, width: int) -> list[Line]:
        steps = (diagnosis and diagnosis.steps) or steps  # the Overview's, without the first
        line = budget.pace(steps) + dim(f"{'from' if steps.guessed else 'going by'} {steps.origin}")
        if diagnosis is None or diagnosis.steps is None:
            return [line, dim(" Analysing…" * (diagnosis is None))]
        loss = budget.loss(diagnosis, self.state.run.live, width) or [[]]
        return [line, *loss, *budget.left_out(diagnosis, width)]

    def _place(self, history: StepHistory, cells: int) -> int:
        """Returns the width of a bar."""
        whole, wide = Window(0, len(history)), max(cells // max(len(history), _FEWEST_BARS), 1)
        grid, cursor = fitted(whole, cells // wide), min(self._view.cursor_ns, len(history) - 1)
        if self._wanted and (place := history.steps.index(self._wanted.number)) is not None:
            cursor, self._moved, self._wanted = place, True, None
        elif not self._moved and self.state.run.live:
            cursor = len(history) - 1
        elif not self._moved:
            judged = (at for at in history.by_length if at)
            cursor = history.marks[0].worst if history.marks else next(judged, 0)
        self._zoomed &= self._view.grid.cell_ns < grid.cell_ns
        if self._zoomed:
            view = self._view.resized(grid.cells)
            view = view.stepped((cursor - view.cursor_ns) // view.grid.cell_ns, whole).at(cursor)
            size = view.grid.cell_ns
            last_first = (-(-len(history) // size) - grid.cells) * size
            grid = view.grid._replace(start_ns=max(min(view.grid.start_ns, last_first), 0))
        self._view = Viewport(grid, cursor)
        return wide

    def _binned(self, history: StepHistory) -> StepBins:
        grid = self._view.grid
        return self._bins.now(history, lambda: history.binned(*grid), grid)

    def _details(self, history: StepHistory, step: OneStep) -> Details:
        run, row = self.state.run, step.row
        length_ns = row.window.duration_ns
        times = length_ns / max(history.usual_ns, 1)  # a ratio, since findings say what was lost
        against = f"{abs(times - 1):.0%} {'longer' if times > 1 else 'shorter'} than usual"
        against = f"{times:,.{times < 10:d}f} times the usual" if times >= 2 else against
        against = "as usual" if abs(times - 1) <= _NEAR else against
        against = against if len(history) > 1 else "the only step"
        title = f"Step {row.number:,}: {duration(length_ns)}, {against}"
        note = f"at {run.time(row.window.start_ns, 10**6)}"
        if self._view.cursor_ns == next((at for at in history.by_length if at), None):
            note = f"the longest, {note}" if history.by_length[0] else "the longest after the first"
        return Details(title, [*self._facts(history, step)], note)

    def _facts(self, history: StepHistory, step: OneStep) -> Iterator[tuple[str, str]]:
        place = self._view.cursor_ns
        if step.row.window.duration_ns > (1 + _NEAR) * history.usual_ns:
            for usual in history.usual_beside(place)[:1]:
                grown = [f"{what} +{duration(ns)}" for what, ns in history.growth(place, usual)]
                against = f"against step {history.steps.numbers[usual]:,}"
                yield from [("why", ", ".join([*grown, against]))] * bool(grown)
        parts = sorted(step.parts_ns.items(), key=lambda each: -each[1])
        several = len(history.rows) > 1
        whose = source_label(history.catalog, step.row.source) if several else "parts"
        yield whose, ", ".join(f"{part} {duration(ns)}" for part, ns in parts if ns)
        if not step.traced:
            yield "note", "This step was not traced, under --max-overhead."
        if step.doing:
            yield "host", step.doing
        if place == 0:
            yield "note", "The first step holds start-up, and is not judged."
        yield from ((mark.rule, mark.summary) for mark in step.marks)
        yield from (("try", mark.advice) for mark in step.marks[:1] if mark.advice)

    def _table(
        self,
        history: StepHistory,
        diagnosis: Diagnosis | None,
        step: OneStep,
        width: int,
        rows: int,
    ) -> list[Line]:
        """The outlier under the cursor is the chosen one."""
        if diagnosis is None or rows < 2:
            return []
        span_ns = diagnosis.window.duration_ns

        def name(mark: MarkedSteps) -> Line:
            letter = StyledText(mark.letter, f"{mark_ink(mark)} bold")
            return [letter, StyledText(f" {mark.summary}")]

        columns: list[ViewColumn[MarkedSteps]] = [
            ViewColumn("", name, least=64),
            ViewColumn("steps", lambda x: f"{len(x.places):,}", 8, drop=1),
            ViewColumn("lost", lambda x: duration(x.lost_ns), 7),
            share(duration(span_ns), lambda x: x.lost_ns, span_ns),
        ]
        self._outliers.fill(columns, history.marks)
        if not history.marks:
            return [dim(" No stall or slow stretch costs 1% of the run. e visits the longest.")]
        if step.marks and self._outliers.selected not in step.marks:
            self._outliers.index = history.marks.index(step.marks[0])
        return self._outliers.draw("Outliers", width, rows, bool(step.marks))

    def _side(self, history: StepHistory, details: Details, width: int, height: int) -> list[Line]:
        diagnosis = self.state.diagnosis()
        lost = budget.losses(diagnosis, width) if diagnosis else []
        lines = [*lost, *[[]] * bool(lost), *facts.full(details, width), []]
        listed = self._listed.get(self.state.scope, lambda: longest(history, _LISTED), history)
        if listed is None or len(history) < 2:
            return lines
        self._longest.show(listed, None)
        return lines + self._longest.panel(width, height - len(lines), focused=False)

    def point_at(self, step: LedgerStep) -> None:
        self._wanted = step

    def hints(self) -> Hints:
        if self._history is None:
            return []
        return applying(
            (True, "Enter", "open"),
            (True, "hl", "cursor"),
            (bool(self._history.marks), "jk", "outlier"),
            (self._zoomed or self._view.grid.cell_ns > 1, "ws", "zoom"),
            (self.state.run.live and self._moved, "G", "follow"),
            (True, "e", "longest"),
            (len(self.state.run.scopes) > 1, "r", "rank"),
            (bool(self._history.marks), ",.", "next like it"),
            (self._view.grid.cell_ns > 1, "[]", "one step"),
            (self._zoomed, "ad", "pan"),
            (self._zoomed, "0", "all"),
        )

    def act(self, action: Action) -> bool:
        if (history := self._history) is None:
            return False
        if (view := self._view.after(action, Window(0, len(history)))) is not None:
            self._moved |= view.cursor_ns != self._view.cursor_ns
            self._zoomed = True
            if view.cell != self._view.cell and view.grid.cell_ns == self._view.grid.cell_ns:
                group = history.binned(view.cell.start_ns, view.grid.cell_ns, 1)
                view = view.at(int(group.longest[0]))
            self._view = view
        elif action is Action.ENTER:
            self._open(history)
        elif action is Action.END and self.state.run.live:
            self._moved = False
            self.state.thaw()
        elif (place := self._target(history, action)) is not None:
            self._view, self._moved = self._view.at(max(min(place, len(history) - 1), 0)), True
        else:
            return False
        return True

    def _target(self, history: StepHistory, action: Action) -> int | None:
        cursor = self._view.cursor_ns
        match action:
            case Action.START | Action.END:
                return len(history) * (action is Action.END)
            case Action.PREVIOUS_STEP | Action.NEXT_STEP:
                return cursor + action.sign
            case Action.NEXT_GAP | Action.PREVIOUS_GAP:
                ranked = history.by_length
                at = ranked.index(cursor) if cursor in ranked and self._moved else None
                return ranked[0 if at is None else (at + action.sign) % len(ranked)]
            case Action.PREVIOUS_EVENT | Action.NEXT_EVENT:
                places = self._chosen(history).places
                forward = action is Action.NEXT_EVENT
                at = int(np.searchsorted(places, cursor + forward)) - (not forward)
                if not 0 <= at < len(places):
                    raise JanusError(f"No {'later' if forward else 'earlier'} step is like it.")
                return int(places[at])
            case Action.UP | Action.DOWN | Action.PAGE_UP | Action.PAGE_DOWN:
                if self._chosen(history) in history.at(cursor).marks:
                    self._outliers.act(action)
                return self._chosen(history).worst
        return None

    def _chosen(self, history: StepHistory) -> MarkedSteps:
        if not history.marks:
            raise JanusError("There is no outlier. e visits the longest steps.")
        return self._outliers.selected or history.marks[0]

    def _open(self, history: StepHistory) -> None:
        run, place = self.state.run, self._view.cursor_ns
        step = history.at(place)
        selection = on_timeline(run, step.row)
        others = (history.at(at).row for at in history.usual_beside(place))
        usual = next((each for each in others if not each.has_expired(run.store)), None)
        said = tuple(self._facts(history, step))
        self._moved = True
        self.go.show(
            replace(selection, beside=Beside(step.row.source, bool(step.doing), usual, said))
        )
