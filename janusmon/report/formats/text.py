"""A report as plain text, for a terminal or a log."""

import shutil
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from janusmon.analysis.common.results import Analysis
from janusmon.model.text.names import printable
from janusmon.report.contents import profile
from janusmon.report.document import Element, Item, Report, StepChart, Table, Unit, shown_rows
from janusmon.report.drawing.aligned import aligned, fitted
from janusmon.report.drawing.characters import Drawing, drawn

_WIDTHS = (60, 100, 160)  # least, with no terminal, most


def render(report: Report, width: int | None = None) -> str:
    least, usual, most = _WIDTHS
    width = width or min(max(shutil.get_terminal_size((usual, 0)).columns, least), most)
    lines = [fitted(printable(report.title), width)]
    for warning in report.warnings:
        lines += ["", *_wrapped(f"Warning: {warning}", width)]
    for section in report.sections:
        if section.title:
            title = printable(section.title)
            lines += ["", title, "-" * min(cell_len(title), width)]
        for at, block in enumerate(section.blocks):
            if at and not (isinstance(block, str) and isinstance(section.blocks[at - 1], str)):
                lines.append("")
            number = sum(isinstance(each, Item) for each in section.blocks[: at + 1])
            lines += _block(block, number, width)
    return "".join(f"{line.rstrip()}\n" for line in lines)


def summary(analysis: Analysis) -> str:
    """The few lines that end a headless run."""
    return render(profile.summary(analysis))


def _block(block: Element, number: int, width: int) -> Iterator[str]:
    if isinstance(block, Table):
        yield from _table(block, width)
    elif isinstance(block, Drawing):
        lines = drawn(block, width)
        yield from (fitted(x, width) for x in lines) if isinstance(block, StepChart) else lines
    elif isinstance(block, Item):
        yield from _wrapped(block.headline, width, f"{number}.".ljust(3), "   ")
        for detail in block.details:
            yield from _wrapped(detail, width, "   ", "   ")
    else:
        yield from _wrapped(block, width)


def _wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _table(table: Table, width: int) -> Iterator[str]:
    rows, more = shown_rows(table)
    units = [column.unit for column in table.columns]
    yield from aligned(
        [[column.title for column in table.columns], *rows],
        width,
        right=[at for at, unit in enumerate(units) if not unit.is_text],
        names=[at for at, unit in enumerate(units) if unit is Unit.NAME],
    )
    if more:
        yield f"... and {more:,} more"
