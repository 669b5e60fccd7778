"""The step's length, and the parts that it adds up from."""

from operator import itemgetter
from statistics import fmean

import numpy as np

from janusmon.analysis.common.results import DeviceDiagnosis, Diagnosis, Hindrance, HostCause, Steps
from janusmon.analysis.common.totals import Budget, BudgetPart
from janusmon.analysis.compare.comparison import Comparison
from janusmon.analysis.compare.gate import signed
from janusmon.model.units import duration, percent
from janusmon.tui.draw.cells import LOST
from janusmon.tui.draw.charts import meter, sparkline, stacked
from janusmon.tui.draw.table import TableView, ViewColumn, figure, share
from janusmon.tui.draw.text import (
    Line,
    StyledText,
    bulleted,
    dim,
    fit,
    joined,
    labelled,
    length,
    spread,
    wrap,
)

_SPARK_STEPS = 40
_LOOKS = {
    BudgetPart.COMPUTE: ("■", "compute"),
    BudgetPart.EXPOSED_COMM: ("●", "comm"),
    BudgetPart.EXPOSED_COPY: ("◆", "copy"),
    BudgetPart.IDLE: ("·", "dim"),
    BudgetPart.MISSING: (LOST, "bad"),
}


def _parts(budgets: list[Budget]) -> list[tuple[str, float, str, str]]:
    """Each part's name, mean over the devices, glyph and ink."""
    return [(part, fmean(x.parts[part] for x in budgets), *_LOOKS[part]) for part in BudgetPart]


def bar(budgets: list[Budget], width: int) -> Line:
    return stacked([part[1:] for part in _parts(budgets)], width)


def pace(steps: Steps) -> Line:
    line = labelled(" Step", duration(steps.p50_ns), "bold")
    line.append(StyledText(f" median, p95 {duration(steps.p95_ns)}, n={len(steps):,}  ", "dim"))
    line += [StyledText(f"{steps.traced:,} traced ", "warning")] * (steps.traced < len(steps))
    return line + [StyledText("guessed ", "warning")] * steps.guessed


def loss(diagnosis: Diagnosis, is_live: bool, width: int) -> list[Line]:
    """What the window has lost, and as many of the causes as fit; nothing if that is unknown."""
    lost = diagnosis.time_lost
    if not lost.by_cause:
        return []
    part = percent(lost.total_ns, lost.span_ns)
    line = labelled(" Lost", duration(lost.total_ns), "warning bold" * bool(lost.main_causes))
    line += dim(f" ({part} of {duration(lost.span_ns)}){' so far' * is_live}")
    line += dim(": " * bool(lost.main_causes))
    causes = [[StyledText(f"{cause.text} {duration(ns)}")] for cause, ns in lost.main_causes]
    listed = joined(causes, ", ", width - length(line) - 3)
    return [fit(line + listed + dim(", …") * (len(listed) + 1 < 2 * len(causes)), width)]


def losses(diagnosis: Diagnosis, width: int) -> list[Line]:
    lost = diagnosis.time_lost
    table: TableView[tuple[HostCause | Hindrance, int]] = TableView(itemgetter(0))
    columns: list[ViewColumn[tuple[HostCause | Hindrance, int]]] = [
        ViewColumn("", lambda x: x[0].text),
        ViewColumn("", lambda x: meter(x[1], lost.total_ns, 8, "warning"), 8, drop=1),
        figure("lost", itemgetter(1), width=7),
        share(duration(lost.span_ns), itemgetter(1), lost.span_ns),
    ]
    table.fill(columns, lost.main_causes)
    return table.draw("Time lost", width, len(table.rows) + 1, False) if table.rows else []


def left_out(diagnosis: Diagnosis, width: int) -> list[Line]:
    mark = StyledText(" ! ", "warning bold")
    texts = (wrap(text, width - 3, "warning", 2) for text in diagnosis.left_out)
    return [line for lines in texts for line in bulleted(mark, lines)]


def headline(
    diagnosis: Diagnosis, unsealed: Steps | None, comparison: Comparison | None, width: int
) -> Line:
    """`unsealed` steps stand in until a live run has others."""
    steps = diagnosis.steps or unsealed
    against: Line = []
    if comparison is not None and comparison.step.new_ns:
        change = comparison.step
        ink = "dim" if change.within_noise else "bad" if change.delta_ns > 0 else "good"
        against = [StyledText("~" if change.within_noise else signed(change), ink)]
        against += dim(" on the baseline")
    if not steps:
        span = labelled(" Span", duration(diagnosis.window.duration_ns), "bold")
        means = "; parts are means over devices" * (len(diagnosis.devices) > 1)
        return spread(span + dim(f"  no repeating step found{means}"), against, width)
    line = pace(steps)
    count = max(min(width - length(line + against) - 2, _SPARK_STEPS), 1)
    return spread(line + sparkline(np.diff(steps.edges_ns[-count - 1 :]), "accent"), against, width)


def summary(diagnosis: Diagnosis, width: int) -> list[Line]:
    """A bar, and its legend: the mean step's parts, which add up to it."""
    budgets = [device.budget for device in diagnosis.devices]
    steps = len(diagnosis.steps or ()) or 1
    parts = [part for part in _parts(budgets) if part[1]]
    legend: Line = []
    for cut in ("", "exposed "):
        legend = joined(
            [StyledText(glyph, ink), *labelled(f" {name.removeprefix(cut)}", duration(ns / steps))]
            for name, ns, glyph, ink in parts
        )
        if length(legend) < width:
            break
    total = f"= {duration(sum(part[1] for part in parts) / steps)}"
    means = "(mean step)" if diagnosis.steps else "(mean device)" * (len(budgets) > 1)
    means = "(estimated)" if diagnosis.is_estimated else means
    legend = joined([legend, dim(total), dim(means)], " ", width - 1)
    return [[StyledText(" "), *bar(budgets, width - 2)], fit([StyledText(" "), *legend], width)]


def device_columns() -> list[ViewColumn[DeviceDiagnosis]]:
    """For ranks, or devices, side by side."""

    def of_own(title: str, part: BudgetPart, drop: int) -> ViewColumn[DeviceDiagnosis]:
        def value(device: DeviceDiagnosis) -> float:
            return device.budget.parts[part] / max(device.budget.span_ns, 1)

        return figure(title, value, lambda x: percent(x, 1), drop=drop)

    return [
        ViewColumn("name", lambda x: x.label, order=lambda x: (len(x.label), x.label), least=16),
        ViewColumn("of its own time:", lambda x: bar([x.budget], 22), 22, drop=3),
        of_own("compute", BudgetPart.COMPUTE, 0),
        of_own("comm", BudgetPart.EXPOSED_COMM, 1),
        of_own("copy", BudgetPart.EXPOSED_COPY, 2),
        of_own("idle", BudgetPart.IDLE, 0),
    ]
