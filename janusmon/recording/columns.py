"""A frame's compressed body: a msgpack document, and tables of integers as byte planes."""

import struct
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from janusmon.model.totals import Columns
from janusmon.recording.frames import DamagedFrame

MAX_BODY_BYTES = 1 << 28
MAX_CELLS = 1 << 25  # rows times columns; constant columns take no room in the body

AnyTable: TypeAlias = Mapping[str, NDArray[np.integer[Any]]]
_Type: TypeAlias = type[np.integer[Any]]

_LENGTH = struct.Struct("<I")
_OWN_BLOCK_BYTES = 512  # a longer plane is worth its own entropy table


class _Column(msgspec.Struct, array_like=True, omit_defaults=True):
    base: int
    planes: int = 0
    delta: bool = False
    scale: int = 1


class _Directory(msgspec.Struct, array_like=True):
    document: msgspec.Raw
    tables: dict[str, tuple[int, dict[str, _Column]]]


def pack_body(
    document: object,
    tables: Mapping[str, AnyTable],
    compressor: zstandard.ZstdCompressor,
    deltas: Collection[str] = (),
) -> bytes:
    """Columns named in `deltas` are stored as differences."""
    directory = _Directory(msgspec.Raw(msgspec.msgpack.encode(document)), {})
    planes: list[memoryview] = []
    for table_name, table in tables.items():
        columns = {name: _split(column, name in deltas, planes) for name, column in table.items()}
        directory.tables[table_name] = len(next(iter(table.values()))), columns
    head = msgspec.msgpack.encode(directory)
    chunks = [memoryview(_LENGTH.pack(len(head)) + head), *planes]
    stream = compressor.compressobj(size=sum(map(len, chunks)))
    output = []
    for chunk in chunks:
        output.append(stream.compress(chunk))
        if len(chunk) >= _OWN_BLOCK_BYTES:
            output.append(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join(output) + stream.flush()


def _split(column: NDArray[np.integer[Any]], delta: bool, planes: list[memoryview]) -> _Column:
    low, high = (int(column.min()), int(column.max())) if len(column) else (0, 0)
    if low == high:
        return _Column(low)
    if delta:
        base, values = int(column[0]), np.zeros(len(column), dtype=np.int64)
        np.subtract(column[1:], column[:-1], out=values[1:])
    else:
        base, values = low, column - low
    # Traces in whole microseconds would spend ten bits a value on the factor of a thousand.
    scale = 1000 if high - low >= 1000 and _in_thousands(values) else 1
    if scale > 1:
        values //= scale
    if delta:
        signs = values >> 63
        values <<= 1
        values ^= signs
    count = (int(values.view(f"<u{values.itemsize}").max()).bit_length() + 7) // 8
    as_bytes = values.view(np.uint8).reshape(len(values), -1)
    planes.extend(as_bytes[:, at].copy().data for at in range(count))
    return _Column(base, count, delta, scale)


def _in_thousands(values: NDArray[np.integer[Any]]) -> bool:
    """Division is slow, so a sample is tried first."""
    return not (values[:: len(values) // 64 + 1] % 1000).any() and not (values % 1000).any()


def unpack_body(
    data: bytes, types: Mapping[str, _Type] | None = None
) -> tuple[bytes, dict[str, Columns]]:
    """The msgpack document and the tables. A column is of int64 unless it is in `types`."""
    try:
        if not 0 <= zstandard.frame_content_size(data) <= MAX_BODY_BYTES:
            raise DamagedFrame(f"a frame expands past {MAX_BODY_BYTES >> 20} MiB")
        body = zstandard.decompress(data)
        at = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        directory = msgspec.msgpack.decode(body[_LENGTH.size : at], type=_Directory)
        if sum(abs(rows) * len(table) for rows, table in directory.tables.values()) > MAX_CELLS:
            raise DamagedFrame("a frame claims more rows than the format allows")
        tables: dict[str, Columns] = {}
        for table_name, (rows, columns) in directory.tables.items():
            table = tables[table_name] = {}
            for name, column in columns.items():
                table[name] = _join(body, at, rows, column, (types or {}).get(name, np.int64))
                at += rows * column.planes
    except (zstandard.ZstdError, struct.error, ValueError, OverflowError, RecursionError) as error:
        raise DamagedFrame(f"a frame cannot be decoded: {error}") from error
    return bytes(directory.document), tables


def _join(body: bytes, at: int, rows: int, column: _Column, dtype: _Type) -> NDArray[Any]:
    if not 0 <= column.planes <= 8:
        raise ValueError("a column is wider than 64 bits")
    if not column.planes:
        return np.full(rows, column.base, dtype=dtype)
    width = 1 << (column.planes - 1).bit_length()
    planes = np.frombuffer(body, np.uint8, rows * column.planes, at).reshape(column.planes, rows)
    packed = planes[-1].astype(f"u{width}")
    for plane in planes[-2::-1]:
        packed <<= 8
        packed |= plane
    if column.delta:
        values = ((packed >> 1) ^ -(packed & 1)).view(f"i{width}").astype(dtype, copy=False)
        np.cumsum(values, out=values)
    else:
        values = packed.astype(dtype, copy=False)
    if column.scale != 1:
        values *= column.scale
    if column.base:
        values += column.base
    return np.asarray(values)
