"""A report as one rectangular CSV: every row of every table, with raw numbers and full names."""

import csv
import io
import re

from janusmon.model.text.spreadsheet import spreadsheet_text
from janusmon.report.document import Cell, Column, Item, Report, Table, Unit

_SUFFIXED = (Unit.NS, Unit.BYTES, Unit.BYTES_PER_S, Unit.FLOPS, Unit.FLOPS_PER_S, Unit.SHARE)


def render(report: Report) -> str:
    """The `table` column names each row's section. Tables share columns of one name."""
    records: list[dict[str, Cell]] = []
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Table):
                keys = ["table", *map(_key, block.columns)]
                records += (
                    dict(zip(keys, [section.title, *row], strict=True)) for row in block.rows
                )
            elif isinstance(block, Item):
                details = " ".join(block.details)
                records.append(
                    {"table": section.title, "summary": block.headline, "details": details}
                )
    text = io.StringIO()
    warnings: list[dict[str, Cell]] = [{"table": "Warning", "summary": x} for x in report.warnings]
    # A warning adds its column last, so that the others keep their places.
    header = dict.fromkeys(["table", *(key for record in records + warnings for key in record)])
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    for record in warnings + records:
        writer.writerow({key: _inert(cell) for key, cell in record.items()})
    return text.getvalue()


def _key(column: Column) -> str:
    key = re.sub(r"\W+", "_", column.title.lower()).strip("_")
    suffix = column.unit.value if column.unit in _SUFFIXED else ""
    return key if key.endswith(suffix) else f"{key}_{suffix}"


def _inert(cell: Cell) -> Cell:
    return spreadsheet_text(cell) if isinstance(cell, str) else cell
