"""A report as Markdown, for a pull request or a wiki."""

import re
from collections.abc import Iterable

from janusmon.model.text.names import printable
from janusmon.report.document import Element, Item, Report, Table, shown_rows
from janusmon.report.drawing.characters import Drawing, drawn

_CHART_CELLS = 90
_NAME_LENGTH = 120

# What starts markup anywhere in a line, and what would turn an address or a name into a link.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )")


def render(report: Report) -> str:
    parts = [f"# {_text(report.title)}"]
    parts += [f"> **Warning:** {_text(warning)}" for warning in report.warnings]
    for section in report.sections:
        if section.title:
            parts.append(f"## {_text(section.title)}")
        parts += map(_block, section.blocks)
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def _block(block: Element) -> str:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Drawing):
        return "\n".join(f"    {line}" for line in drawn(block, _CHART_CELLS))
    if isinstance(block, Item):
        return "\n\n   ".join([f"1. **{_text(block.headline)}**", *map(_text, block.details)])
    return _text(block)


def _table(table: Table) -> str:
    rows, more = shown_rows(table, _NAME_LENGTH)
    lines = [
        _row(_text(column.title) for column in table.columns),
        _row("---" if column.unit.is_text else "---:" for column in table.columns),
        *(_row(map(_text, row)) for row in rows),
    ]
    return "\n".join(lines) + (f"\n\nAnd {more:,} more." if more else "")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
