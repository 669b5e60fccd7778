"""A table that scrolls, sorts, and drops columns to fit."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from janusmon.model.text.shortening import among
from janusmon.model.units import duration, percent
from janusmon.tui.draw.layout import rule, scrolled
from janusmon.tui.draw.text import Line, StyledText, fit, inked, length, right
from janusmon.tui.keys import Action

_Row = TypeVar("_Row")
_LUXURY, _LUXURY_ROOM = 5, 1.4  # from this `drop`, a column stays only if names have room to spare
_NEIGHBOURS = 100  # a name is told from those of at least this many rows


class NameCell(NamedTuple):
    """A name as recorded, which the table shortens so that it can be told from the others."""

    name: str
    ink: str = ""
    before: Sequence[StyledText] = ()
    after: Sequence[StyledText] = ()


@dataclass(frozen=True)
class ViewColumn(Generic[_Row]):
    title: str
    cell: Callable[[_Row], str | Line | NameCell]
    width: int = 0  # 0 shares what the others leave
    order: Callable[[_Row], Any] | None = None  # sorts ascending
    drop: int = 0  # the highest goes first on a narrow screen; 0 stays
    left: bool = False
    least: int = 24  # other columns go before a sharing one gets narrower
    present: bool = True

    def placed(self, content: str | Line, cells: int) -> Line:
        line = [StyledText(content)] if isinstance(content, str) else content
        return [StyledText(" "), *(fit if self.left or not self.width else right)(line, cells)]

    def drawn(self, rows: Sequence[_Row], neighbours: Sequence[_Row], cells: int) -> list[Line]:
        contents = [self.cell(row) for row in rows]
        if any(isinstance(each, NameCell) for each in contents):
            others = map(self.cell, neighbours)
            names = among(frozenset(x.name for x in others if isinstance(x, NameCell)))

        def shortened(cell: NameCell) -> Line:
            room = cells - length([*cell.before, *cell.after])
            return [*cell.before, StyledText(names.fit(cell.name, room), cell.ink), *cell.after]

        return [
            self.placed(shortened(x) if isinstance(x, NameCell) else x, cells) for x in contents
        ]


def figure(
    title: str,
    value: Callable[[_Row], Any],
    show: Callable[[Any], str] = duration,
    width: int = 8,
    drop: int = 0,
    present: bool = True,
) -> ViewColumn[_Row]:
    """A column of numbers, which sorts the largest first and the unknown last."""
    return ViewColumn(
        title, lambda x: show(value(x)), width, lambda x: -(value(x) or 0), drop, present=present
    )


def share(
    whole: str, part: Callable[[_Row], float | None], total: float | None, drop: int = 0
) -> ViewColumn[_Row]:
    """A column of percentages, headed by what they are of. With no total, there is none."""

    def cell(row: _Row) -> str:
        return "" if (value := part(row)) is None else percent(value, total)

    return ViewColumn(f"of {whole}", cell, len(whole) + 4, drop=drop, present=bool(total))


class TableView(Generic[_Row]):
    """Holds the selection, which stays with its row when rows move."""

    def __init__(self, key: Callable[[_Row], Hashable]) -> None:
        self.rows: list[_Row] = []
        self.index = 0
        self._key = key
        self._columns: Sequence[ViewColumn[_Row]] = ()
        self._sorted_by: str | None = None
        self._top = 0
        self._page = 1
        self._drawn: tuple[Hashable, list[Line]] = None, []

    @property
    def selected(self) -> _Row | None:
        return self.rows[self.index] if self.rows else None

    def fill(self, columns: Sequence[ViewColumn[_Row]], rows: Sequence[_Row]) -> None:
        """Rows keep their order until the user picks a column."""
        chosen = self._key(self.rows[self.index]) if self.index else None
        self._columns, self.rows = [each for each in columns if each.present], list(rows)
        self._sort()
        kept = (at for at, row in enumerate(self.rows) if self._key(row) == chosen)
        self._select(next(kept, self.index) if self.index else 0)

    def act(self, action: Action) -> bool:
        """Returns whether the action is a table's."""
        if (rows := action.rows(self._page)) is not None:
            self._select(self.index + rows)
            return True
        titles = [column.title for column in self._columns if column.order]
        if action not in (Action.SORT_NEXT, Action.SORT_PREVIOUS) or not titles:
            return False
        at = titles.index(self._sorted_by) if self._sorted_by in titles else -(action.sign > 0)
        self._sorted_by, self.index = titles[(at + action.sign) % len(titles)], 0
        self._sort()
        return True

    def find(self, matches: Callable[[_Row], bool], step: int) -> bool:
        """Select the next row that matches; with a step of 0, this one counts."""
        count = len(self.rows)
        for distance in range(abs(step), count + abs(step)):
            if matches(self.rows[at := (self.index + distance * (step or 1)) % count]):
                self._select(at)
                return True
        return False

    def _sort(self) -> None:
        self._drawn = None, []
        for column in self._columns:
            if column.title == self._sorted_by and column.order is not None:
                self.rows.sort(key=column.order)

    def _select(self, index: int) -> None:
        self.index = max(min(index, len(self.rows) - 1), 0)

    def draw(self, title: str, width: int, height: int, focused: bool = True) -> list[Line]:
        """The title and the columns' names in one line, then the rows."""
        if height <= 0 or not self._columns:
            return []
        if self._drawn[0] != (key := (title, width, height, focused, self.index)):
            self._drawn = key, self._lines(title, width, height, focused)
        return list(self._drawn[1])

    def _lines(self, title: str, width: int, height: int, focused: bool) -> list[Line]:
        self._page = page = max(height - 1, 1)
        self._top = scrolled(self._top, self.index, len(self.rows), page)
        shown = self.rows[self._top : self._top + page]
        if len(shown) < len(self.rows):
            title += f" {self._top + 1}-{self._top + len(shown)} of {len(self.rows):,}"
        columns = self._fitting(width)
        lines = [self._heading(title, columns, focused)]
        neighbours = self.rows[self._top - self._top % _NEIGHBOURS :][: _NEIGHBOURS + page]
        drawn = [column.drawn(shown, neighbours, cells) for column, cells in columns]
        for at, parts in enumerate(zip(*drawn, strict=True), self._top):
            chosen = focused and at == self.index
            line = [StyledText(">" if chosen else " ", "accent bold"), *chain(*parts)]
            lines.append(inked(fit(line, width), "selected") if chosen else line)
        return lines[:height]

    def _fitting(self, width: int) -> list[tuple[ViewColumn[_Row], int]]:
        columns = list(self._columns)
        while True:
            least = sum(column.least for column in columns if not column.width)
            spare = width - 1 - sum(column.width + 1 for column in columns)
            droppable = [each for each in columns if each.drop and each.title != self._sorted_by]
            first = max(droppable, key=lambda column: column.drop, default=None)
            if first is None or spare >= least * (_LUXURY_ROOM if first.drop >= _LUXURY else 1):
                return [(x, x.width or max(spare * x.least // least, 1)) for x in columns]
            columns.remove(first)

    def _heading(
        self, title: str, columns: list[tuple[ViewColumn[_Row], int]], focused: bool
    ) -> Line:
        (first, first_cells), *others = columns
        mark = " ▾" if first.title == self._sorted_by else ""
        line = rule(title + mark, first_cells + 2, focused=focused)
        for column, cells in others:
            chosen = column.title == self._sorted_by
            name = [StyledText("▾" * chosen + column.title, "accent" if chosen else "dim")]
            line += column.placed(name, cells)
        return line
