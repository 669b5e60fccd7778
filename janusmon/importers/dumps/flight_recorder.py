"""The dumps of PyTorch's flight recorder, as pickles or JSON: a file for each rank."""

import json
import math
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from janusmon.importers.dumps.plain_pickle import plain_data
from janusmon.model.errors import JanusError
from janusmon.model.group_calls import GroupCalls, RankCall

_MAX_BYTES = 64 << 20
_MAX_ENTRIES = 200_000
_MAX_RANKS = 1 << 20
_MAX_GROUPS = 1024
_KEPT = 4  # of each rank's finished calls in each group, and of its unfinished ones
_TEXT = 200
_RANK = re.compile(r"(\d{1,7})(?:\.[A-Za-z]+)*$")
_PAIR = re.compile(r"(send|recv) \d+(?:->|<-)(\d{1,7})$")
_ITEM_BYTES = {
    name: size
    for size, names in {
        1: "Byte Char Bool Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz Float8_e4m3fnuz",
        2: "Short Half BFloat16",
        4: "Int Float",
        8: "Long Double ComplexFloat",
        16: "ComplexDouble",
    }.items()
    for name in names.split()
}

_Text = Annotated[str, Meta(max_length=_TEXT)]
_Number = Annotated[int, Meta(ge=0, lt=1 << 62)]


class _Entry(Struct):
    """What is `Any` is looked at only for the calls that are kept, since a pickle can share it."""

    process_group: tuple[_Text, _Text]
    profiling_name: _Text
    time_created_ns: _Number | Annotated[float, Meta(ge=0, lt=1 << 62)]  # as jq leaves it
    collective_seq_id: _Number | None = None
    seq_id: _Number | None = None  # its name before PyTorch 2.4
    record_id: _Number = 1
    is_p2p: bool = False
    retired: bool = False
    state: _Text = ""
    input_sizes: Any = None
    input_dtypes: Any = None
    frames: Any = None


class _Config(Struct):
    ranks: Any = None


class _Dump(Struct):
    version: _Text
    entries: Annotated[list[Any], Meta(max_length=_MAX_ENTRIES)] = []
    pg_config: Annotated[dict[str, _Config], Meta(max_length=_MAX_GROUPS)] = {}


def dump_files(path: Path) -> dict[int, Path]:
    """By rank, which is only in a file's name. A folder's recordings and logs are passed over."""
    if not path.is_dir():
        if not path.is_file():
            raise JanusError(f"cannot read {path}: it is not a file or a folder")
        found = _RANK.search(path.name)
        if found is None:
            raise JanusError(f"the name of {path} does not end in its rank")
        return {int(found[1]): path}
    files: dict[int, Path] = {}
    try:
        for each in sorted(path.iterdir()):
            if (found := _RANK.search(each.name)) and each.is_file() and _is_dump(each):
                if other := files.get(int(found[1])):
                    raise JanusError(f"{other} and {each.name} are dumps of the same rank")
                files[int(found[1])] = each
    except OSError as error:
        raise JanusError(f"cannot read {error.filename or path}: {error.strerror}") from None
    if not files:
        raise JanusError(f"{path} holds no flight recorder's dump whose name ends in a rank")
    return files


def _is_dump(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(256)
    keys = rb'\s*\{\s*"(comm_lib_version|nccl_version|nccl_comm_state|entries|pg_\w+|version)"'
    return head.startswith(b"\x80") or re.match(keys, _as_utf8(head)) is not None


def _as_utf8(data: bytes) -> bytes:
    return data.decode(json.detect_encoding(data), errors="replace").encode()


def read_dumps(files: dict[int, Path]) -> tuple[list[GroupCalls], list[str]]:
    """The groups, and why any dump was left out. A kill may leave one half written."""
    groups: dict[tuple[str, str], GroupCalls] = {}
    members: dict[str, list[int]] = {}
    from_start, faults = set(), []
    for rank, path in files.items():
        try:
            dump = _load(path)
            entries = msgspec.convert(dump.entries, list[_Entry], strict=False)
            for name, config in dump.pg_config.items():
                if name not in members and sum(map(len, members.values())) < 4 * _MAX_RANKS:
                    members[name] = _ranks(config.ranks)
            own = _by_group(entries)
        except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            reason = getattr(error, "strerror", None) or str(error)[:_TEXT]
            faults.append(f"{path} cannot be read as a flight recorder's dump: {reason}")
            continue
        if not entries or entries[0].record_id == 0:
            from_start.add(rank)
        for key, some in own.items():
            group = groups.setdefault(key, GroupCalls(key[0]))
            group.calls[rank] = list(_calls(rank, some, members.get(key[0], [])))
            if key[0] not in members and some[0].process_group[1] == "default_pg":
                group.members.update(files)  # Gloo's configuration has no names
    if len(faults) == len(files):
        raise JanusError(faults[0])
    for group in groups.values():
        group.members.update(group.calls, members.get(group.name, ()))
        group.calls |= {rank: [] for rank in group.members & from_start - group.calls.keys()}
        group.stopped = set(group.calls)
    return list(groups.values()), faults


def _load(path: Path) -> _Dump:
    with path.open("rb") as file:
        data = file.read(min(os.fstat(file.fileno()).st_size, _MAX_BYTES + 1))
    if len(data) > _MAX_BYTES:
        raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
    if data.startswith(b"\x80"):
        return msgspec.convert(plain_data(data), _Dump)
    data = _as_utf8(data)
    if data.count(b"[") + data.count(b"{") > 10 * _MAX_ENTRIES:
        raise ValueError("it holds too much")
    return msgspec.json.decode(data, type=_Dump)


def _ranks(written: Any) -> list[int]:
    listed = msgspec.json.decode(written, type=list[int]) if isinstance(written, str) else written
    return msgspec.convert(listed or [], Annotated[list[_Number], Meta(max_length=_MAX_RANKS)])  # type: ignore[no-any-return]


def _by_group(entries: list[_Entry]) -> dict[tuple[str, str], list[_Entry]]:
    """By name and backend. `pg_id` will not do: it differs between ranks."""
    found: dict[tuple[str, str], list[_Entry]] = {}
    for entry in entries:
        backend = entry.profiling_name.partition(":")[0]
        found.setdefault((entry.process_group[0], backend), []).append(entry)
    if len(found) > _MAX_GROUPS:
        raise ValueError("it has too many groups")
    return found


def _calls(rank: int, entries: list[_Entry], members: list[int]) -> Iterator[RankCall]:
    """The first that are unfinished, and the last."""
    done = [each.retired or each.state == "completed" for each in entries]
    # The calls of a batch show no progress of their own. The entry after them does.
    batches = [at for at, x in enumerate(entries) if done[at] and "coalesced" in x.profiling_name]
    done[: max(batches, default=0)] = [True] * max(batches, default=0)
    pairs = [x.is_p2p or _PAIR.search(x.profiling_name) is not None for x in entries]
    numbered = [at for at, is_pair in enumerate(pairs) if not is_pair]
    kept = {*numbered[-_KEPT:], *islice((at for at in numbered if not done[at]), _KEPT)}
    kept.update(islice((at for at, x in enumerate(pairs) if x and not done[at]), 16 * _KEPT))
    for at in sorted(kept):
        entry = entries[at]
        operation = entry.profiling_name.rpartition(":")[2].strip("_")
        sequence = entry.seq_id if entry.collective_seq_id is None else entry.collective_seq_id
        peer = None
        if pair := _PAIR.search(operation):
            operation, place = pair[1], int(pair[2])
            peer = members[place] if place < len(members) else None
        size_bytes, dtype = _input(entry)
        yield RankCall(
            rank,
            operation,
            None if pairs[at] else sequence,
            int(entry.time_created_ns),
            done[at],
            size_bytes=size_bytes,
            dtype=dtype,
            peer=peer,
            line=_line(entry.frames),
        )


def _input(entry: _Entry) -> tuple[int | None, str | None]:
    shape = Annotated[list[_Number], Meta(max_length=16)]
    try:
        shapes = msgspec.convert(
            entry.input_sizes, Annotated[list[shape], Meta(max_length=256)], strict=False
        )
        types = msgspec.convert(entry.input_dtypes, Annotated[list[_Text], Meta(max_length=256)])
        sizes = (math.prod(x) * _ITEM_BYTES[name] for x, name in zip(shapes, types, strict=True))
        return sum(sizes), types[0]
    except (msgspec.ValidationError, LookupError, ValueError):
        return None, None


class _Frame(Struct):
    filename: Annotated[str, Meta(max_length=4096)]
    line: _Number


def _line(frames: Any) -> str | None:
    """The innermost that is not PyTorch's."""
    for each in frames[:64] if isinstance(frames, list) else ():
        try:
            frame = msgspec.convert(each, _Frame, strict=False)
        except msgspec.ValidationError:
            return None
        if not re.search("/torch/|/_janus_hook/|^[?<]", frame.filename):
            return f"{frame.filename.rpartition('/')[2][:_TEXT]}:{frame.line}"
    return None
