"""Where the time goes: the findings, ranked, and the selected one in full."""

from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Diagnosis, Finding
from janusmon.model.units import duration
from janusmon.tui.draw.layout import rule
from janusmon.tui.draw.table import TableView, ViewColumn, share
from janusmon.tui.draw.text import Line, StyledText, dim, paragraphs
from janusmon.tui.panels.facts import full
from janusmon.tui.timeline.details import Details, Fact, stack_fact

TITLE = "Where the time goes"
_MARGINS = 24  # the cells of a row that are not its rule or summary


def _kind(finding: Finding) -> str:
    return finding.rule if finding.is_bottleneck else "idle"


class FindingsTable(TableView[Finding]):
    def __init__(self) -> None:
        super().__init__(lambda finding: (finding.rule, finding.cause, finding.name))
        self._diagnosis: Diagnosis | None = None

    def fill_from(self, diagnosis: Diagnosis | None) -> None:
        self._diagnosis = diagnosis
        findings = diagnosis.findings if diagnosis else ()
        steps = len(diagnosis.steps or ()) if diagnosis else 0
        span_ns = diagnosis.window.duration_ns if diagnosis else 0
        cells = max((len(_kind(finding)) for finding in findings), default=0) + 2

        def name(finding: Finding) -> Line:
            usual = "warning" if finding.is_bottleneck else "dim"
            ink = "bad bold" if finding.rule.is_alarm else usual
            return [StyledText(_kind(finding).ljust(cells), ink), StyledText(finding.summary)]

        def saving(finding: Finding) -> str:
            return "" if finding.saving_ns is None else duration(finding.saving_ns / (steps or 1))

        columns: list[ViewColumn[Finding]] = [
            ViewColumn("", name),
            ViewColumn("saves/step" if steps else "saves", saving, 10),
            share("step" if steps else "span", lambda x: x.saving_ns, span_ns),
        ]
        self.fill(columns, findings)

    @property
    def is_clear(self) -> bool:
        return not any(finding.is_bottleneck for finding in self.rows)

    def panel(self, width: int, height: int, focused: bool) -> list[Line]:
        clear = [StyledText("  No bottleneck found.", "good")]
        if self.rows:
            heading, *rows = self.draw(TITLE, width, max(height - self.is_clear, 1), focused)
            return [heading, *[clear] * self.is_clear, *rows]
        if self._diagnosis is None or not self._diagnosis.devices:
            text = "Analysing…" if self._diagnosis is None else "Nothing to analyse yet."
            return [rule(TITLE, width), dim(f"  {text}")]
        return [rule(TITLE, width), clear]

    def advice(self, width: int, max_lines: int) -> list[Line]:
        """With the summary in whole, if its row cuts it."""
        if (finding := self.selected) is None:
            return []
        is_cut = max(len(_kind(x)) for x in self.rows) + len(finding.summary) + _MARGINS > width
        texts = [(finding.summary, "bold")] * is_cut + [(f"Try: {finding.advice}", "dim")]
        return paragraphs(texts, width, max_lines=max_lines)

    def explained(self, width: int) -> list[Line]:
        if (finding := self.selected) is None or self._diagnosis is None:
            return []
        facts: list[Fact] = [("what", finding.summary), ("why", finding.evidence)]
        if finding.instance and finding.instance.stack:
            facts.append(stack_fact(finding.instance.stack))
        if finding.stacks is not None:
            count = sum(len(each.threads) for each in finding.stacks.threads)
            shown = f"F shows where {counted(count, 'thread was', 'threads were')}."
            facts.append(("Python", finding.stacks.why_not or shown))
        facts += [("try", finding.advice), ("over", self._diagnosis.scope)]
        return full(Details(_kind(finding), facts), width)
