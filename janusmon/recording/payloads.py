"""What each kind of frame holds."""

import struct
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from zstandard import ZstdCompressor

from janusmon.model.events import COLUMNS, Events, Ints, Kind, kind_bits
from janusmon.model.facts import Facts
from janusmon.model.totals import BIN_COLUMNS, ROW_COLUMNS, Columns, Totals
from janusmon.recording.columns import pack_body, unpack_body
from janusmon.recording.frames import DamagedFrame

PIECE_COLUMNS = ("track", "start_ns", "length_ns", "busy_ns")

LEDGER_HEAD = struct.Struct("<qI")

_BLOCK_HEAD = struct.Struct("<qqqI")
_Document = TypeVar("_Document")


class Block(NamedTuple):
    """Where an events frame is, and what it holds."""

    offset: int
    length: int
    start_ns: int
    end_ns: int
    kinds: int
    events: int


class LedgerBlock(NamedTuple):
    """Where a ledger frame is, when its rows were worked out, and by which method."""

    offset: int
    length: int
    made_ns: int
    method: int


class Group(msgspec.Struct, frozen=True):
    """The place of a checkpoint in its file, and of the summary of the blocks it covers."""

    offset: int
    previous: int | None
    bucket_ns: Annotated[int, msgspec.Meta(gt=0, le=10**15)]
    summary_offset: int
    summary_length: int


class _CheckpointDocument(msgspec.Struct):
    group: Group
    facts: Facts


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """All that a reader needs of the frames since the checkpoint before."""

    group: Group
    facts: Facts
    blocks: list[Block]
    coarse: Columns
    totals: Totals
    ledger: list[LedgerBlock]


def pack_facts(facts: Facts, compressor: ZstdCompressor) -> bytes:
    return pack_body(facts, {}, compressor)


def unpack_facts(payload: bytes) -> Facts:
    return document_of(unpack_body(payload)[0], Facts)


def _carried_ns(kind: NDArray[np.integer[Any]], duration_ns: Ints) -> Ints:
    """Work and calls follow one another, so the next start is counted from their end."""
    return duration_ns[:-1] * (kind[:-1] <= int(Kind.CALL))


def pack_events(events: Events, compressor: ZstdCompressor) -> bytes:
    duration_ns = events.duration_ns
    pace_ns = events.start_ns.copy()
    pace_ns[1:] -= np.cumsum(_carried_ns(events.kind, duration_ns))
    table = {"pace_ns": pace_ns, "duration_ns": duration_ns}
    table |= {name: getattr(events, name) for name in list(COLUMNS)[2:]}
    head = _BLOCK_HEAD.pack(
        events.start_ns.min(),
        events.end_ns.max(),
        kind_bits(np.flatnonzero(np.bincount(events.kind)).tolist()),
        len(events),
    )
    return head + pack_body(None, {"events": table}, compressor, ("pace_ns", "corr", "aux"))


def describe_events(payload: bytes, offset: int, length: int) -> Block:
    if len(payload) < _BLOCK_HEAD.size:
        raise DamagedFrame("an events frame is cut short")
    return Block(offset, length, *_BLOCK_HEAD.unpack_from(payload))


def describe_ledger(payload: bytes, offset: int, length: int) -> LedgerBlock:
    if len(payload) < LEDGER_HEAD.size:
        raise DamagedFrame("a ledger frame is cut short")
    return LedgerBlock(offset, length, *LEDGER_HEAD.unpack_from(payload))


def unpack_events(payload: bytes) -> Events:
    tables = unpack_body(payload[_BLOCK_HEAD.size :], COLUMNS)[1]
    table = _table(tables, "events", ("pace_ns", "duration_ns", *list(COLUMNS)[2:]))
    start_ns, duration_ns = table.pop("pace_ns"), table.pop("duration_ns")
    if (table["kind"] <= int(Kind.CALL)).any():
        start_ns[1:] += np.cumsum(_carried_ns(table["kind"], duration_ns))
    return Events.of(start_ns, end_ns=start_ns + duration_ns, **table)


def pack_summary(pieces: Columns, compressor: ZstdCompressor) -> bytes:
    return pack_body(None, {"pieces": pieces}, compressor, ("start_ns",))


def unpack_summary(payload: bytes) -> Columns:
    return _table(unpack_body(payload)[1], "pieces", PIECE_COLUMNS)


def pack_checkpoint(checkpoint: Checkpoint, compressor: ZstdCompressor) -> bytes:
    index = np.array(checkpoint.blocks, dtype=np.int64).reshape(-1, len(Block._fields))
    tables = {
        "blocks": dict(zip(Block._fields, index.T, strict=True)),
        "pieces": checkpoint.coarse,
        "totals": checkpoint.totals.rows,
        "bins": checkpoint.totals.bins,
    }
    if checkpoint.ledger:
        listed = np.array(checkpoint.ledger, dtype=np.int64).T
        tables["ledger"] = dict(zip(LedgerBlock._fields, listed, strict=True))
    document = _CheckpointDocument(checkpoint.group, checkpoint.facts)
    return pack_body(document, tables, compressor, ("offset", "start_ns", "key"))


def unpack_checkpoint(payload: bytes) -> Checkpoint:
    raw, tables = unpack_body(payload)
    document = document_of(raw, _CheckpointDocument)
    index = np.column_stack(list(_table(tables, "blocks", Block._fields).values()))
    ledger = _table(tables, "ledger", LedgerBlock._fields) if "ledger" in tables else {}
    return Checkpoint(
        document.group,
        document.facts,
        [Block(*row) for row in index.tolist()],
        _table(tables, "pieces", PIECE_COLUMNS),
        Totals(_table(tables, "totals", ROW_COLUMNS), _table(tables, "bins", BIN_COLUMNS)),
        [LedgerBlock(*row) for row in zip(*(x.tolist() for x in ledger.values()), strict=True)],
    )


def document_of(raw: bytes, shape: type[_Document]) -> _Document:
    try:
        return msgspec.msgpack.decode(raw, type=shape)
    except (ValueError, RecursionError) as error:
        raise DamagedFrame(f"a frame cannot be decoded: {error}") from error


def _table(tables: dict[str, Columns], name: str, columns: tuple[str, ...]) -> Columns:
    """The known columns of a table; any others belong to a later version."""
    try:
        return {column: tables[name][column] for column in columns}
    except KeyError as error:
        raise DamagedFrame(f"a frame lacks {error}") from error
