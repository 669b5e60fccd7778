"""What changed against the baseline, for each step."""

from typing import NamedTuple

import numpy as np

from janusmon.analysis.compare.comparison import Comparison, NamedChange
from janusmon.analysis.compare.gate import causes, new_setbacks, signed
from janusmon.model.events import RANGES, Kind
from janusmon.model.text.names import short_name
from janusmon.model.units import duration
from janusmon.tui.draw.charts import sparkline
from janusmon.tui.draw.layout import explanation, rule
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText, dim, paragraphs
from janusmon.tui.keys import Action
from janusmon.tui.panels.kernels import change_cell
from janusmon.tui.screens.base import LIST_KEYS, Hints, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.state import MAX_ROWS
from janusmon.tui.timeline.seek import Match

_HOW = [
    "To compare with an earlier run, start janus with --baseline FILE.",
    "To compare within this run, press b: the run so far, or the range marked with m on the "
    "timeline, becomes the baseline for what follows it.",
]
_KINDS = {"kernel": (Kind.KERNEL,), "range": RANGES}


class _Row(NamedTuple):
    kind: str
    named: NamedChange


def _name(row: _Row) -> NameCell:
    counts = row.named.old_count, row.named.new_count
    fate = "" if row.kind == "step" or all(counts) else " gone" if counts[0] else " new"
    ink = "bold" * (row.kind == "step")
    return NameCell(row.named.name, ink, after=[StyledText(fate, "warning")])


def _calls(row: _Row) -> str:
    old, new = (
        f"{count or 0:.3g}" if (count or 0) < 100 else f"{count:.0f}"
        for count in (row.named.old_count, row.named.new_count)
    )
    return "" if row.kind == "step" else new if old == new else f"{old} > {new}"


def _share(row: _Row) -> str:
    change = row.named.change
    return "" if change.within_noise or change.share is None else f"{change.share:+.0%}"


_COLUMNS: list[ViewColumn[_Row]] = [
    ViewColumn("name", _name, order=lambda x: short_name(x.named.name), least=20),
    ViewColumn("", lambda x: dim(x.kind), 6, drop=1, left=True),
    ViewColumn("calls", _calls, 12, drop=3),
    figure("before", lambda x: x.named.change.old_ns, drop=2),
    figure("now", lambda x: x.named.change.new_ns),
    ViewColumn(
        "change", lambda x: change_cell(x.named.change), 9, lambda x: -x.named.change.delta_ns
    ),
    ViewColumn("", _share, 6, drop=1),
]


class Compare(Screen):
    name = "Compare"

    def __post_init__(self) -> None:
        self._table: TableView[_Row] = TableView(lambda row: (row.kind, row.named.name))

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if state.reference is None:
            return explanation("No baseline.", _HOW, width)
        if (comparison := state.comparison()) is None:
            text = "Waiting for work to compare…" if state.run.live else "Comparing…"
            return explanation(text, [], width)
        groups = {
            "step": comparison.budget,
            "kernel": comparison.kernels,
            "class": comparison.classes * (len(comparison.classes) > 1),
            "module": comparison.modules,
            "copy": comparison.transfers,
            "range": comparison.ranges,
        }
        rows = [
            _Row(kind, each)
            for kind, changes in groups.items()
            for each in changes[:MAX_ROWS]
            if not state.filter or state.filter.matches(each.name)
        ]
        rows.sort(key=lambda x: x.kind != "step" and 1 + x.named.change.within_noise)
        self._table.fill(_COLUMNS, rows)
        lines = [rule(f"Against {state.reference.label}", width), *_summary(comparison, width)]
        lines = lines[: height // 2 + 1]
        title = "In a step" if comparison.per_step else "In the run"
        return lines + self._table.draw(title, width, height - len(lines))

    def hints(self) -> Hints:
        keys = [("Enter", "show longest"), *LIST_KEYS]
        return [*keys * bool(self._table.rows), ("b", "set baseline"), ("y", "copy")]

    def act(self, action: Action) -> bool:
        row = self._table.selected
        if action is Action.ENTER and row is not None and row.kind in _KINDS:
            named = Pattern(row.named.name, exact=True)
            self.go.show_longest(Match(_KINDS[row.kind], pattern=named))
            return True
        return self._table.act(action)

    def find(self, pattern: Pattern, step: int) -> bool:
        return self._table.find(lambda row: pattern.matches(row.named.name), step)


def _summary(comparison: Comparison, width: int) -> list[Line]:
    step = comparison.step
    ink = "dim" if step.within_noise else "bad bold" if step.delta_ns > 0 else "good bold"
    lines = [
        [
            StyledText(" Undisturbed step " if comparison.per_step else " Whole run ", "dim"),
            StyledText(f"{duration(step.old_ns)} > {duration(step.new_ns)}  ", "bold"),
            StyledText(signed(step) + ", within noise" * step.within_noise, ink),
        ]
    ]
    sides = {"before": comparison.old.steps_ns, "now": comparison.new.steps_ns}
    shown = {label: np.asarray(steps_ns)[10 - width :] for label, steps_ns in sides.items()}
    longest_ns = max(steps_ns.max(initial=0) for steps_ns in shown.values())
    for label, steps_ns in shown.items() if comparison.per_step else ():
        bars = sparkline(steps_ns, "idle" if label == "before" else "accent", longest_ns)
        lines.append(dim(f" {label:<8}") + bars)
    warnings = paragraphs([(warning, "warning") for warning in comparison.warnings], width, 1)
    texts = []
    if named := causes(comparison):
        texts.append((f"Mostly {'; '.join(named)}.", ""))
    if not comparison.whole.within_noise and (named_setbacks := new_setbacks(comparison)):
        texts.append((f"With stalls: {signed(comparison.whole)}. {named_setbacks}", "bad"))
    return warnings + lines + paragraphs(texts, width, 1)
