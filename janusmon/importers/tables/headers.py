"""Which table a row of column names begins, and the unit of each column."""

import csv
import json
import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from janusmon.importers.input import OtherKind
from janusmon.importers.tables.numbers import usual_form

_DELIMITERS = ",;\t|"
_MAX_PREAMBLE_LINES = 100
_UNIT = re.compile(r"(.*?)[(\[]([^()\[\]]*)[)\]]\s*", re.S)
_TIMES = "Start_Timestamp End_Timestamp"


class TraceTable(Enum):
    """The columns that each must have. The third names a row."""

    NSYS_WORK = "Start Duration Name Strm"
    NSYS_CALLS = "Start Duration Name CorrID Tid"
    NSYS_RANGES = "Start Duration Name Lvl Tid"
    ROCPROF_KERNELS = f"{_TIMES} Kernel_Name Agent_Id Queue_Id"
    ROCPROF_COPIES = f"{_TIMES} Direction Source_Agent_Id Destination_Agent_Id"
    ROCPROF_CALLS = f"{_TIMES} Function Domain Thread_Id"
    ROCPROF_AGENTS = "Logical_Node_Id Agent_Type Product_Name"


class ColumnNames(NamedTuple):
    table: TraceTable
    places: dict[str, int]  # by the plain form of each name
    units: dict[str, str]
    width: int


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def column_names(cells: Sequence[str]) -> ColumnNames | None:
    places, units = _columns(cells)
    if "countername" in places:  # rocprofv3 then repeats each kernel for every counter
        return None
    table = next((each for each in TraceTable if not _lacks(each, places)), None)
    return table and ColumnNames(table, places, units, len(cells))


def encoding_of(head: bytes) -> str:
    return json.detect_encoding(head)


def delimiter_of(head: bytes) -> str | None:
    """That of the first row of names. Nsight prints its progress above it, and people a title."""
    return next((each for each, cells in _first_rows(head) if column_names(cells)), None)


def is_table(head: bytes) -> bool:
    return delimiter_of(head) is not None


def refuse_lacking_column(head: bytes) -> None:
    for _, cells in _first_rows(head):
        places = _columns(cells)[0]
        for table in TraceTable:
            if len(lacking := _lacks(table, places)) == 1 and table != TraceTable.ROCPROF_AGENTS:
                raise OtherKind(f"looks like a profiler's CSV, but has no column {lacking[0]}")


def _first_rows(head: bytes) -> list[tuple[str, list[str]]]:
    lines = head[: 1 << 16].decode(encoding_of(head), errors="replace").splitlines()
    return [
        (delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for line in lines[:_MAX_PREAMBLE_LINES]
        if re.search("(?i)start|duration|timestamp|agent", line) and len(line) < 1 << 13
        for delimiter in _DELIMITERS
    ]


def _columns(cells: Sequence[str]) -> tuple[dict[str, int], dict[str, str]]:
    places: dict[str, int] = {}
    units = {}
    for at, cell in enumerate(cells):
        found = _UNIT.fullmatch(cell := usual_form(cell[:100]))
        if (name := plain(found[1] if found else cell)) not in places:
            places[name], units[name] = at, found[2].strip() if found else ""
    return places, units


def _lacks(table: TraceTable, places: dict[str, int]) -> list[str]:
    return [name for name in table.value.split() if plain(name) not in places]
