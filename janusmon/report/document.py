"""A report as sections of paragraphs and tables, with no format in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from janusmon.analysis.breakdowns.flames import FlameNode
from janusmon.analysis.ranks.history import RankHistory
from janusmon.analysis.steps.history import StepHistory
from janusmon.model import units
from janusmon.model.catalog import Catalog
from janusmon.model.text.names import printable, short_name
from janusmon.model.text.shortening import ShortNames

Cell: TypeAlias = str | int | float | None


class Unit(Enum):
    TEXT = "text"
    NAME = "name"  # a kernel's or range's, which may be shortened
    COUNT = "count"
    NUMBER = "number"
    NS = "ns"
    BYTES = "bytes"
    BYTES_PER_S = "bytes_per_s"
    FLOPS = "flops"
    FLOPS_PER_S = "flops_per_s"
    SHARE = "share"  # from 0 to 1

    @property
    def is_text(self) -> bool:
        return self in (Unit.TEXT, Unit.NAME)

    def __call__(self, *titles: str) -> "list[Column]":
        """Columns in this unit, to be added up into a table's."""
        return [Column(title, self) for title in titles]


class Column(NamedTuple):
    title: str
    unit: Unit = Unit.TEXT


@dataclass(frozen=True, slots=True)
class Table:
    """Cells are raw: users' text unescaped, and numbers in the column's unit."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    limit: int | None = None  # rows worth showing where space is short


@dataclass(frozen=True, slots=True)
class Item:
    """An entry of a numbered list: a headline, and paragraphs under it."""

    headline: str
    details: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Preformatted:
    """Lines that must keep their spacing."""

    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class StepChart:
    """Every step of a run, which each format draws in its own way."""

    history: StepHistory


@dataclass(frozen=True, slots=True)
class HeatMap:
    """How late each rank came in each step."""

    history: RankHistory
    catalog: Catalog


@dataclass(frozen=True, slots=True)
class Flame:
    """A thread's time as a tree of calls."""

    root: FlameNode


Element: TypeAlias = Flame | HeatMap | str | Table | Item | Preformatted | StepChart


class Section(NamedTuple):
    title: str
    blocks: Sequence[Element]


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    sections: Sequence[Section]
    data: dict[str, Any] = field(default_factory=dict)  # the same facts, as JSON prints them
    warnings: Sequence[str] = ()  # which every format puts before all else


_SHOWN: dict[Unit, Callable[[Any], str]] = {
    Unit.TEXT: lambda value: printable(str(value)),
    Unit.NAME: short_name,
    Unit.COUNT: "{:,.0f}".format,
    Unit.NUMBER: lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
    Unit.NS: units.duration,
    Unit.BYTES: units.size,
    Unit.BYTES_PER_S: units.rate,
    Unit.FLOPS: units.flops,
    Unit.FLOPS_PER_S: units.flops_rate,
    Unit.SHARE: lambda value: units.percent(value, 1),
}


def shown(cell: Cell, unit: Unit) -> str:
    """A cell as people read it, on one printable line."""
    return units.UNKNOWN if cell is None else _SHOWN[unit](cell)


def shown_rows(table: Table, name_length: int | None = None) -> tuple[list[list[str]], int]:
    """The rows within the table's limit as people read them, and how many more there are."""
    rows = table.rows[: table.limit]

    def texts(at: int, unit: Unit) -> list[str]:
        cells = [row[at] for row in rows]
        if unit is not Unit.NAME:
            return [shown(cell, unit) for cell in cells]
        names = ShortNames(cell for cell in cells if isinstance(cell, str))
        return [names.fit(x, name_length) if isinstance(x, str) else shown(x, unit) for x in cells]

    columns = [texts(at, column.unit) for at, column in enumerate(table.columns)]
    return [list(row) for row in zip(*columns, strict=True)], len(table.rows) - len(rows)
