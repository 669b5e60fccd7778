"""A row for each event, as CSV or Parquet."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from janusmon.exporters.chrome_events import encode
from janusmon.exporters.contents import blocks_of
from janusmon.model.catalog import Catalog
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.errors import JanusError
from janusmon.model.events import SAMPLES, WARP_BITS, WORK, Events, Kind, Mask, direction_name
from janusmon.model.text.spreadsheet import spreadsheet_text
from janusmon.model.units import OnProgress
from janusmon.store.store import Store

_TYPES = {
    **dict.fromkeys(("kind", "name"), "string"),
    **dict.fromkeys(("start_ns", "end_ns", "duration_ns"), "int64"),
    "host": "string",
    **dict.fromkeys(("pid", "rank"), "int64"),
    **dict.fromkeys(("device", "device_name", "stream", "thread", "sm", "direction"), "string"),
    **dict.fromkeys(("bytes", "correlation", "block", "warp"), "int64"),
    "value": "float64",
    "attributes": "string",
}
ROWS_AT_ONCE = 1 << 14


def write_csv(store: Store, file: BinaryIO, on_progress: OnProgress) -> None:
    _check_timeline(store)
    csv_of(_TYPES, _tables(store, on_progress), file)


def write_parquet(store: Store, file: BinaryIO, on_progress: OnProgress) -> None:
    _check_timeline(store)
    parquet_of(_TYPES, _tables(store, on_progress), file)


def csv_of(types: dict[str, str], tables: Iterator[dict[str, list[Any]]], file: BinaryIO) -> None:
    def write(rows: Iterable[Iterable[object]]) -> None:
        csv.writer(text := io.StringIO(newline="")).writerows(rows)
        file.write(text.getvalue().encode())

    write([types])
    for columns in tables:
        for key, column in columns.items():
            if types[key] == "string":
                safe = {each: each and spreadsheet_text(each) for each in set(column)}
                columns[key] = list(map(safe.get, column))
        write(zip(*columns.values(), strict=True))


def parquet_of(
    types: dict[str, str], tables: Iterator[dict[str, list[Any]]], file: BinaryIO
) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise JanusError("Parquet needs pyarrow: pip install 'janusmon[parquet]'") from None
    schema = pyarrow.schema(types.items())
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for columns in tables:
            writer.write_table(pyarrow.table(columns, schema))


def _check_timeline(store: Store) -> None:
    if store.info.reported and store.extent() is None:
        raise JanusError(
            "the profile holds only totals, so it has no events to list; "
            "`janus profile analyze --format=csv` writes its tables"
        )


def _tables(store: Store, on_progress: OnProgress) -> Iterator[dict[str, list[Any]]]:
    for events in blocks_of(store, on_progress):
        for first in range(0, len(events), ROWS_AT_ONCE):
            columns = _columns(events[first : first + ROWS_AT_ONCE], store.catalog)
            yield {key: columns[key] for key in _TYPES}


def _columns(events: Events, catalog: Catalog) -> dict[str, list[Any]]:
    lanes, attrs = events.lane.tolist(), events.attrs.tolist()
    labels = {lane: _labels(catalog.lanes[lane], catalog) for lane in set(lanes)}
    written = {at: encode(catalog.attrs[at]) if at else None for at in set(attrs)}
    kinds = {int(kind): kind.label for kind in Kind}
    directions = np.array([direction_name(flags) for flags in range(256)])
    sized = (events.is_kind(*WORK) & (events.value >= 0)) | events.is_kind(Kind.MEMORY)
    warps = events.is_kind(Kind.WARP)
    return {
        "kind": list(map(kinds.get, events.kind.tolist())),
        "name": [catalog.names[name] for name in events.name.tolist()],
        "start_ns": events.start_ns.tolist(),
        "end_ns": events.end_ns.tolist(),
        "duration_ns": events.duration_ns.tolist(),
        **{key: [labels[lane][key] for lane in lanes] for key in labels[lanes[0]]},
        "direction": _where(events.is_kind(Kind.COPY), directions[events.flags]),
        "bytes": _where(sized, events.value),
        "correlation": _where(events.corr != 0, events.corr),
        "block": _where(warps, events.aux >> WARP_BITS),
        "warp": _where(warps, events.aux % (1 << WARP_BITS)),
        "value": _where(events.is_kind(*SAMPLES), events.sample),
        "attributes": list(map(written.get, attrs)),
    }


def _where(known: Mask, values: NDArray[Any]) -> list[Any]:
    column = np.full(len(known), None)
    column[known] = values[known]
    return list(column.tolist())


def _labels(lane: Lane, catalog: Catalog) -> dict[str, object]:
    source = catalog.sources[lane.source]
    device = None if lane.device is None else catalog.devices[lane.device]
    ident = None if lane.ident is None else str(lane.ident)
    return {
        "host": source.host,
        "pid": source.pid,
        "rank": source.rank,
        "device": None if device is None or device.index is None else str(device.index),
        "device_name": device and device.name,
        "stream": ident if lane.kind == LaneKind.STREAM else None,
        "thread": ident if lane.kind == LaneKind.THREAD else None,
        "sm": ident if lane.kind == LaneKind.SM else None,
    }
