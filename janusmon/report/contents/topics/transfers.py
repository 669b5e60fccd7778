"""Copies: how much moved, how fast, and how much of it kernels hid."""

from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.report.contents.topics.parts import findings, or_else, table
from janusmon.report.document import Cell, Section, Unit

MOVED = Unit.COUNT("calls") + Unit.NS("total") + Unit.BYTES("size") + Unit.BYTES_PER_S("bandwidth")


def sections(analysis: Analysis) -> list[Section]:
    overlap = table(
        "Overlap with kernels",
        Unit.TEXT("device") + Unit.NS("copying", "exposed") + Unit.SHARE("hidden"),
        (
            (each.label, each.budget.copy_ns, each.budget.exposed_copy_ns, each.budget.copy_overlap)
            for each in analysis.devices
            if each.budget.copy_ns
        ),
    )
    found = [totals(analysis), overlap, findings(analysis, Topic.TRANSFERS)]
    return or_else(found, "The run has no copies.")


def totals(analysis: Analysis) -> Section:
    rows: list[list[Cell]] = [
        [row.direction, row.count, row.total_ns, row.bytes, row.bytes_per_s, row.pageable_count]
        for row in analysis.tables.transfers
    ]
    if (memsets := analysis.tables.memsets).count:
        rows.append(["memset", memsets.count, memsets.total_ns, None, None, None])
    columns = Unit.TEXT("direction") + MOVED
    if any(row.pageable_count for row in analysis.tables.transfers):
        columns += Unit.COUNT("pageable")
    return table("Copies", columns, (row[: len(columns)] for row in rows))
