"""The step ledger, with a row for each process and step, as JSON, CSV or Parquet."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
import numpy as np

from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.steps.budgets import (
    NAMED_CAUSES,
    active_devices,
    budget_parts,
    costliest_causes,
    mean_column,
)
from janusmon.analysis.steps.class_times import class_column
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.sampling import traced
from janusmon.exporters.table import ROWS_AT_ONCE, csv_of, parquet_of
from janusmon.model.entities import Source
from janusmon.model.ledger import Rows, Way
from janusmon.model.units import OnProgress
from janusmon.store.store import Store

SCHEMA = 1

_CLASS_KEYS = {f"class_{each}_ns": class_column(each) for each in KernelClass}
_TYPES = {
    **dict.fromkeys(("rank", "pid", "step", "start_ns", "duration_ns"), "int64"),
    "traced": "bool",
    **dict.fromkeys((part.key for part in BudgetPart), "int64"),
    "cause": "string",
    **dict.fromkeys(("cause_ns", "devices"), "int64"),
    "guessed": "bool",
    "host": "string",
    **dict.fromkeys(_CLASS_KEYS, "int64"),
}


def write_steps(store: Store, format: str, file: BinaryIO, on_progress: OnProgress) -> None:
    write = {"json": _json_of, "csv": csv_of, "parquet": parquet_of}[format]
    write(_TYPES, _tables(store, on_progress), file)


def _json_of(types: dict[str, str], tables: Iterator[dict[str, list[Any]]], file: BinaryIO) -> None:
    """One document, written a part at a time, with a line for each row."""
    file.write(b'{"schema": %d, "steps": [' % SCHEMA)
    row, encode, comma = msgspec.defstruct("Row", types), msgspec.json.encode, b"\n"
    for columns in tables:
        file.write(comma + b",\n".join(map(encode, map(row, *columns.values()))))
        comma = b",\n"
    file.write(b"\n]}\n")


def _tables(store: Store, on_progress: OnProgress) -> Iterator[dict[str, list[Any]]]:
    ledger, processes = filled_ledger(store), store.catalog.sources
    sources = sorted(
        ledger.sources, key=lambda at: (processes[at].rank is None, processes[at].rank)
    )
    done, total = 0, sum(len(ledger.rows(source)) for source in sources)
    for source in sources:
        for series in ledger.rows(source).series():
            devices = active_devices(series)
            for first in range(0, len(series), ROWS_AT_ONCE):
                rows = series.part(first, first + ROWS_AT_ONCE)
                columns = _columns(rows, devices, processes[source])
                yield {key: columns[key] for key in _TYPES}
                done += len(rows)
                on_progress(done / total)


def _columns(rows: Rows, devices: list[int], process: Source) -> dict[str, list[Any]]:
    origin, are_steps = rows.origin, rows.origin.way != Way.SECONDS
    same = {
        "rank": process.rank,
        "pid": process.pid,
        "host": process.host,
        "devices": len(devices) * origin.measure.on_device,
        "guessed": not origin.marked if are_steps else None,
    }
    causes, cause_ns = costliest_causes(rows, devices)
    words = np.array([*map(str, NAMED_CAUSES), None])
    parts_ns = budget_parts(rows, devices).tolist()
    return {
        **{key: [value] * len(rows) for key, value in same.items()},
        "step": rows.column("step").tolist() if are_steps else [None] * len(rows),
        "traced": traced(rows).tolist(),
        "start_ns": rows.start_ns().tolist(),
        "duration_ns": rows.column("duration_ns").tolist(),
        **{part.key: each_ns for part, each_ns in zip(BudgetPart, parts_ns, strict=True)},
        "cause": words[np.where(cause_ns > 0, causes, -1)].tolist(),
        "cause_ns": cause_ns.tolist(),
        **{key: mean_column(rows, name, devices).tolist() for key, name in _CLASS_KEYS.items()},
    }
