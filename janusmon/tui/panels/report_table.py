"""A report's table on a screen, so that both have the same columns and figures."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

from janusmon.report.document import Cell, Column, Section, Table, Unit, shown
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line
from janusmon.tui.search import Pattern
from janusmon.tui.state import MAX_ROWS

_COUNT_CELLS = len(" 1-10 of 1,000")
_LABEL_CELLS = 16
_CELLS = {Unit.FLOPS: 11, Unit.FLOPS_PER_S: 13, Unit.BYTES_PER_S: 10, Unit.SHARE: 4}


class ReportTable(TableView[Sequence[Cell]]):
    """Its first column says which row it is."""

    def __init__(self, title: str) -> None:
        super().__init__(lambda row: tuple(x for x in row if isinstance(x, str)))
        self._title = title
        self._shown: tuple[Section | None, Pattern | None] = None, None

    @property
    def name(self) -> str:
        return str(self.rows[self.index][0])

    def show(self, section: Section, wanted: Pattern | None) -> None:
        if section is self._shown[0] and wanted is self._shown[1]:
            return
        self._shown = section, wanted
        table = next((x for x in section.blocks if isinstance(x, Table)), Table((), ()))
        rows = [row for row in table.rows if not wanted or wanted.matches(str(row[0]))][:MAX_ROWS]
        columns = [_column(at, each, rows) for at, each in enumerate(table.columns)]
        first = [replace(each, least=len(self._title) + _COUNT_CELLS) for each in columns[:1]]
        self.fill(first + columns[1:], rows)

    def panel(self, width: int, height: int, focused: bool) -> list[Line]:
        return self.draw(self._title, width, height, focused) if self.rows else []


def _column(at: int, column: Column, rows: list[Sequence[Cell]]) -> ViewColumn[Sequence[Cell]]:
    title, unit = column
    if unit.is_text:
        return ViewColumn(title, lambda x: NameCell(str(x[at] or ""), "dim" * bool(at)), least=28)
    if not at:  # the table's title stands over it
        return ViewColumn(title, lambda x: f"{title} {shown(x[at], unit)}", _LABEL_CELLS, left=True)
    cells, known = max(_CELLS.get(unit, 8), len(title) + 1), any(row[at] for row in rows)
    drop = 4 if unit is Unit.COUNT else min(max(at - 3, 0), 3) * (unit in (Unit.NS, Unit.FLOPS))
    return figure(title, itemgetter(at), lambda x: shown(x, unit) * bool(x), cells, drop, known)
