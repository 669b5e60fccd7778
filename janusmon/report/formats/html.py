"""A report as one HTML file that needs no network, and whose size is bounded."""

import base64
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from janusmon.analysis.common.results import Analysis, Diagnosis, Finding, Steps
from janusmon.analysis.ranks.history import RankHistory
from janusmon.analysis.steps.history import StepHistory
from janusmon.model.intervals import Window
from janusmon.model.text.names import full_name
from janusmon.report.contents.topics.communication import HEAT_TITLE
from janusmon.report.document import (
    Cell,
    Element,
    Flame,
    HeatMap,
    Item,
    Preformatted,
    Report,
    StepChart,
    Table,
    Unit,
    shown_rows,
)
from janusmon.report.drawing import flame, heat_map, plots
from janusmon.report.drawing.plots import PageSection
from janusmon.report.drawing.step_figure import step_figure
from janusmon.report.drawing.templating import clipped, fill
from janusmon.report.drawing.timeline import timeline
from janusmon.store.store import Store

_MAX_ROWS = 300
_MAX_CELL_LENGTH, _NAME_LENGTH = 400, 72  # a row's details have the rest


class _Cell(NamedTuple):
    text: str
    full: str
    value: str | None  # the number that it is sorted by; empty if that is unknown
    share: float | None  # of the column's largest, where that is drawn as a bar


def render(report: Report, analysis: Analysis | None = None) -> str:
    """The page of `janus profile analyze`."""
    if analysis is None:
        return page(report)
    store, diagnosis = analysis.store, analysis.diagnosis
    places = [finding.instance.window for finding in diagnosis.findings if finding.instance]
    drawn = _steps_section(report, store, diagnosis)
    drawn += _ranks_section(report, store)
    drawn += timeline_section(store, diagnosis.window, diagnosis.steps, places)
    drawn += plots.sections(analysis)
    return page(report, drawn, plots.tiles(analysis), diagnosis.findings)


def _steps_section(report: Report, store: Store, diagnosis: Diagnosis) -> list[PageSection]:
    """Unless the report has the chart already."""
    blocks = (block for section in report.sections for block in section.blocks)
    if any(isinstance(each, StepChart) for each in blocks) or not diagnosis.steps:
        return []
    history = StepHistory.of(store)
    assert history is not None
    return [PageSection("Every step", [step_figure(history.marked(diagnosis.findings))])]


def _ranks_section(report: Report, store: Store) -> list[PageSection]:
    """Unless the report has the map already."""
    if any(section.title == HEAT_TITLE for section in report.sections):
        return []
    if (history := RankHistory.of(store)) is None:
        return []
    return [PageSection(HEAT_TITLE, [heat_map.heat_figure(history, store.catalog)])]


def timeline_section(
    store: Store, steady: Window, steps: Steps | None, places: Sequence[Window] = ()
) -> list[PageSection]:
    """The section, if the run has anything to draw."""
    data = timeline(store, steady, steps, places)
    if data is None:
        return []
    script = fill("timeline.js") + fill("timeline_input.js")
    return [PageSection("Timeline", [fill("timeline.html", data=data)], script)]


def page(
    report: Report,
    drawn: Sequence[PageSection] = (),
    tiles: Sequence[tuple[str, str]] = (),
    findings: Sequence[Finding] = (),
) -> str:
    """What is drawn follows the report's findings, or else its first section."""
    scripts = [each.script for each in drawn if each.script]
    script = Markup().join([fill("details.js"), fill("tables.js"), *scripts])
    linked = findings if scripts else ()
    sections = [
        PageSection(section.title, [_block(block, linked) for block in section.blocks])
        for section in report.sections
    ]
    after = next((at for at, each in enumerate(sections) if each.title == "Findings"), 0) + 1
    sections[after:after] = drawn
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    values = {
        "title": clipped(report.title.removeprefix("janus: "), 200),
        "sections": sections,
        "tiles": tiles,
        "warnings": report.warnings,
    }
    return str(fill("page.html", script=script, script_hash=digest, **values)) + "\n"


def _block(block: Element, findings: Sequence[Finding]) -> Markup:
    match block:
        case Table():
            more = max(len(block.rows) - _MAX_ROWS, 0)
            return fill("block.html", columns=block.columns, rows=_cells(block), more=more)
        case Item():
            own = (each for each in findings if each.instance and each.summary in block.headline)
            return fill("block.html", item=block, finding=next(own, None))
        case StepChart():
            return step_figure(block.history)
        case HeatMap():
            return heat_map.heat_figure(block.history, block.catalog)
        case Flame():
            return flame.flame_figure(block.root)
        case Preformatted():
            return fill("block.html", lines=block.lines)
    return fill("block.html", text=block)


def _cells(table: Table) -> list[tuple[_Cell, ...]]:
    """A table that is ranked by a column of times has bars in it."""
    rows, units = table.rows[:_MAX_ROWS], [column.unit for column in table.columns]
    texts, _ = shown_rows(Table(table.columns, rows), _NAME_LENGTH)
    shares: list[list[float | None]] = [[None] * len(units) for _ in rows]
    for at, unit in enumerate(units):
        times = [cell for row in rows if isinstance(cell := row[at], int | float)]
        ranked = len(times) == len(rows) > 2 and times == sorted(times, reverse=True)
        if unit is Unit.NS and ranked and times[0] > 0 <= times[-1]:
            for own, time in zip(shares, times, strict=True):
                own[at] = time / times[0]
            break
    lines = zip(rows, texts, shares, strict=True)
    return [tuple(map(_cell, row, shown, units, own)) for row, shown, own in lines]


def _cell(cell: Cell, text: str, unit: Unit, share: float | None) -> _Cell:
    full = full_name(cell) if unit is Unit.NAME and isinstance(cell, str) else text
    value = "" if cell is None else None if unit.is_text else str(cell)
    return _Cell(clipped(text, _MAX_CELL_LENGTH), clipped(full), value, share)
