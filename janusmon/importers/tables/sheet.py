"""The rows of a CSV file, as a profiler wrote it or as a spreadsheet saved it again."""

import csv
import os
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

from janusmon.importers.input import Input, Unreadable
from janusmon.importers.tables.headers import (
    ColumnNames,
    TraceTable,
    column_names,
    delimiter_of,
    encoding_of,
    plain,
)
from janusmon.importers.tables.numbers import last_place, readings
from janusmon.importers.target import TIME_LIMIT_NS, Ident, ImportWriter
from janusmon.model.events import UNKNOWN_BYTES
from janusmon.model.units import duration

_UNITS_NS = {
    prefix + word: size
    # The last sign for micro is what is left of Windows-1252's.
    for prefixes, size in (("n", 1), ("u\u00b5\u03bc\ufffd", 10**3), ("m", 10**6), ([""], 10**9))
    for prefix in prefixes
    for word in ("s", "sec")
}
_UNITS_BYTES = {"": 1, "b": 1, "bytes": 1} | {
    f"{prefix}{binary}b": (1024 if binary else 1000) ** power
    for power, prefix in enumerate("kmg", 1)
    for binary in ("", "i")
}
_EMPTY = frozenset(("", "None", "NULL", "null", "N/A", "n/a", "NA", "NaN", "nan", "-"))
_NAME_COLUMNS = {table: plain(table.value.split()[2]) for table in TraceTable}
_USUAL_MARKS = {",": ".", ";": ","}  # for decimals, by the delimiter
_SPREADSHEET_DIGITS = 15
_FINE_ENOUGH_NS = 1000  # which is all that many traces have
_ENOUGH_CELLS = 64
_PROGRESS_LINES = 1 << 12


class Sheet:
    """A cursor: `rows` stops at each row, and the other methods read its cells by plain name."""

    names: ColumnNames

    def __init__(
        self, path: Path, source: Input, target: ImportWriter, time_unit: str | None
    ) -> None:
        self._path, self._name = path, source.path.name
        self._encoding = encoding_of(source.head)
        self._delimiter = delimiter_of(source.head) or ","
        self._target = target
        self._time_unit = time_unit
        self._cells: list[str] = []
        self._line = 0
        self._finest_ns: Decimal | int = TIME_LIMIT_NS  # how exact the best of the times is

    def rows(self) -> Iterator[None]:
        """A file may hold several tables, with titles and empty rows between them."""
        names, after_title, is_unended = None, True, False
        for line, cells, is_unended in self._read():
            self._line = line
            is_title = len(cells) - cells.count("") <= 1
            is_text = not any(cell[:1].isdigit() for cell in cells)
            if is_text and not is_title and ((found := column_names(cells)) or after_title):
                names = found  # None for a table of another kind
            elif names and any(cells[names.width :]):
                raise self._fault("has more cells than there are columns; is a name not quoted?")
            elif names and is_text and _is_row_of_units(cells):
                below = {x: cells[at] for x, at in names.places.items() if at < len(cells)}
                below = {x: unit for x, unit in below.items() if unit not in _EMPTY}
                names.units.update({x: unit for x, unit in below.items() if not names.units[x]})
            elif names and is_unended and len(cells) < names.width:
                self._target.lose("skipped", 1)  # its last cell may be half a number
            elif names and not (is_title and is_text):
                self.names, self._cells = names, cells + [""] * (names.width - len(cells))
                yield
            after_title = is_title
        if is_unended:  # profilers and spreadsheets end even the last line
            self._target.auditor.may_lack_calls = True
            self._target.notify(
                f"{self._name} has no line break at its end, so it may be cut short.", warning=True
            )
        if _FINE_ENOUGH_NS < self._finest_ns < TIME_LIMIT_NS:
            self._target.notify(
                f"The times in {self._target.writer.info.title} are rounded to "
                f"{duration(int(self._finest_ns))}, so gaps and overlaps that short are not real.",
                warning=True,
            )

    def _read(self) -> Iterator[tuple[int, list[str], bool]]:
        """The last value says that the file ends before the row's line does."""
        size, last = self._path.stat().st_size, ""
        with self._path.open(encoding=self._encoding, errors="replace", newline="") as file:
            reader = csv.reader(
                ((last := text) for text in file), delimiter=self._delimiter, skipinitialspace=True
            )
            try:
                for cells in reader:
                    yield reader.line_num, [x.strip() for x in cells], last[-1] not in "\r\n"
                    if reader.line_num % _PROGRESS_LINES == 0:
                        self._target.on_progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / size)
            except csv.Error as error:
                raise Unreadable(f"is not CSV at line {reader.line_num}: {error}") from None

    @property
    def name(self) -> str:
        return self.text(_NAME_COLUMNS[self.names.table])

    def text(self, column: str) -> str:
        place = self.names.places.get(column)
        return "" if place is None or self._cells[place] in _EMPTY else self._cells[place]

    def integer(self, column: str) -> int | None:
        """A count or an id, in which a mark before three digits can only group them."""
        cell = self.text(column)
        found = [int(cell)] if _is_whole(cell) else readings(cell).values() if cell else []
        number = max(found, default=None)
        return int(number) if number is not None and 0 <= number < 1 << 62 else None

    def ident(self, column: str) -> Ident:
        number = self.integer(column)
        return self.text(column) or None if number is None else number

    def three(self, stem: str) -> list[int]:
        return [self.integer(stem + axis) or 0 for axis in "xyz"]

    def size_bytes(self, column: str) -> int:
        """Nsight rounds a small size in megabytes to 0, which is then unknown."""
        if not self.text(column):
            return UNKNOWN_BYTES
        size = round(self._number(column) * self._unit(column, _UNITS_BYTES))
        return size if 0 < size < 1 << 62 else UNKNOWN_BYTES

    def time_ns(self, column: str) -> int:
        """An empty cell gives a time that the writer counts as unusable."""
        if not (cell := self.text(column)):
            return -TIME_LIMIT_NS
        unit_ns = self._unit(column, _UNITS_NS, self._time_unit or "ns")
        number = self._number(column)
        place = 1 if isinstance(number, int) else last_place(number)
        if place > 1 and number < place * 10 ** (_SPREADSHEET_DIGITS - 2):
            raise self._fault(
                f"has the time {cell}, which a spreadsheet has rounded; open the profiler's own "
                "file, or format the column as a number before saving it"
            )
        time_ns, place_ns = round(number * unit_ns), place * unit_ns
        if (spare := len(str(time_ns)) - _SPREADSHEET_DIGITS) > 0 and time_ns % 10**spare == 0:
            place_ns = max(place_ns, 10**spare)
        if column != "duration":
            self._finest_ns = min(self._finest_ns, place_ns)
        return time_ns

    def _unit(self, column: str, known: dict[str, int], otherwise: str = "") -> int:
        unit = self.names.units[column] or otherwise
        if unit.lower() not in known:
            raise Unreadable(f"gives a column in the unit ({unit}), which is not known")
        return known[unit.lower()]

    def _number(self, column: str) -> Decimal | int:
        if _is_whole(cell := self.text(column)):
            return int(cell)
        found = readings(cell)
        if not found:
            raise self._fault(f"has {cell[:40]!r} where a number belongs")
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        marks = self._decimal_marks or {_USUAL_MARKS.get(self._delimiter)}.intersection(cell)
        if len(marks) != 1:
            raise self._fault(
                f"has {cell}, which may be a fraction or thousands; "
                "save it with no thousands separators and a point for decimals"
            )
        return next(number for mark, number in found.items() if mark in marks)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """As the cells that allow only one show it."""
        found = (readings(cell) for _, cells, _ in self._read() for cell in cells)
        return set(islice((next(iter(each)) for each in found if len(each) == 1), _ENOUGH_CELLS))

    def _fault(self, what: str) -> Unreadable:
        return Unreadable(f"at line {self._line} {what}")


def _is_row_of_units(cells: list[str]) -> bool:
    return not _UNITS_NS.keys().isdisjoint(cells) or all(
        cell in _EMPTY or cell.lower() in _UNITS_BYTES for cell in cells
    )


def _is_whole(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 30
