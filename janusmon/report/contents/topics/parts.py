"""What the topics build their sections from."""

from collections.abc import Iterable, Sequence

from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.report.contents import stacks
from janusmon.report.document import Cell, Column, Element, Item, Section, Table

ROWS = 40


def table(
    title: str, columns: Sequence[Column], rows: Iterable[Sequence[Cell]], *notes: str
) -> Section:
    """A section of one table, or an empty one if it has no rows."""
    listed = list(rows)
    return Section(title, [Table(columns, listed, ROWS), *notes] if listed else [])


def findings(analysis: Analysis, topic: Topic) -> Section:
    blocks: list[Element] = []
    for each in analysis.diagnosis.findings_on(topic):
        blocks.append(Item(f"{each.rule}: {each.summary}", [each.evidence, f"Try: {each.advice}"]))
        blocks += stacks.blocks(each.stacks, None if topic == Topic.HOST else stacks.FEW)
    return Section("Findings", blocks)


def share(part: int, whole: int | None) -> float | None:
    return part / whole if whole else None


def or_else(sections: list[Section], why_not: str) -> list[Section]:
    """The sections, or the reason that they are all empty."""
    return sections if any(section.blocks for section in sections) else [Section("", [why_not])]
