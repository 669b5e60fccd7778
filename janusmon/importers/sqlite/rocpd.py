"""The database of rocprofv3. The environment in `rocpd_info_process` is never selected."""

import re
from pathlib import PurePosixPath

from msgspec import Struct

from janusmon.importers.json_stream import decode
from janusmon.importers.memo import Memo
from janusmon.importers.naming import copy_flags, grid_in_blocks, rocm_span_kind
from janusmon.importers.sqlite.database import Database
from janusmon.importers.target import Ident, ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import UNKNOWN_BYTES, Event, Kind
from janusmon.model.text.demangle import demangle

_PROCESSES = re.compile(r"rocpd_info_process(\w*)", re.ASCII)
_SHAPE = (
    "grid_size_x grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z "
    "group_segment_size"
)


class _Marker(Struct):
    message: str = ""


def rocpd_suffixes(database: Database) -> list[str]:
    """The names of a process's tables end in its UUID, and a merged database has several."""
    return sorted(found[1] for found in map(_PROCESSES.fullmatch, database.tables) if found)


class Rocpd:
    def __init__(self, database: Database, target: ImportWriter, suffix: str) -> None:
        self._database = database
        self._target = target
        self._suffix = suffix
        self._strings = dict(database.rows(self._table("string"), "id string:TEXT"))
        self._hosts = dict(database.rows(self._table("info_node"), "id hostname:TEXT"))
        columns = "id type:TEXT nid type_index product_name:TEXT name:TEXT"
        self._agents = {
            row[0]: row[1:] for row in database.rows(self._table("info_agent"), columns)
        }
        self._devices = Memo(self._device)

    def read(self) -> None:
        target = self._target
        target.api = "rocm"
        target.set_origin("rocpd")
        columns = "id pid nid command:TEXT"
        for key, pid, node, command in self._database.rows(self._table("info_process"), columns):
            program = PurePosixPath((command or "").partition(" ")[0]).name
            known = {"pid": pid if pid >= 0 else None, "host": self._hosts.get(node)}
            target.describe_source(self._source(key), name=program or None, **known)
        self._read_kernels()
        self._read_copies()
        self._read_regions()

    def _table(self, name: str) -> str:
        return f"rocpd_{name}{self._suffix}"

    def _with_events(self, name: str) -> str:
        """Work has the `stack_id` of the call that launched it."""
        wanted = "stack_id category_id extdata"
        return self._database.joined(
            self._table(name), "event_id", self._table("event"), "id", wanted
        )

    def _string(self, key: int) -> str:
        return self._strings.get(key) or f"(lost name {key})"

    def _source(self, process: int) -> int:
        return self._target.source((self._suffix, process))

    def _device(self, agent: int) -> int:
        _, node, index, product, name = self._agents.get(agent, (None, -1, -1, None, None))
        host = self._hosts.get(node)
        device = self._target.device(index if index >= 0 else f"agent {agent}", host)
        self._target.describe_device(device, product or name, {}, host=host)
        return device

    def _stream(self, process: int, agent: int, stream: Ident) -> int:
        return self._target.lane(
            self._source(process), LaneKind.STREAM, stream, self._devices[agent]
        )

    def _read_kernels(self) -> None:
        target, shapes = self._target, Memo(self._shape)
        columns = "id display_name:TEXT kernel_name:TEXT"
        symbols = {
            key: shown or demangle((symbol or "").removesuffix(".kd"))
            for key, shown, symbol in self._database.rows(
                self._table("info_kernel_symbol"), columns
            )
        }
        columns = f"start end pid agent_id stream_id|queue_id kernel_id joined_stack_id {_SHAPE}"
        for row in self._database.rows(self._with_events("kernel_dispatch"), columns):
            start_ns, end_ns, process, agent, stream, kernel, corr = row[:7]
            name = target.catalog.name(symbols.get(kernel) or f"(lost name {kernel})")
            details = shapes[row[7:]], max(corr, 0), UNKNOWN_BYTES
            lane = self._stream(process, agent, stream)
            target.add_one(Event(start_ns, end_ns, Kind.KERNEL, lane, name, 0, *details))

    def _shape(self, numbers: tuple[int, ...]) -> int:
        grid, shared = grid_in_blocks(numbers[:3], numbers[3:6]), numbers[6]
        return self._target.attributes(
            grid=grid, block=grid and numbers[3:6], shared_bytes=shared if shared >= 0 else None
        )

    def _read_copies(self) -> None:
        target = self._target
        columns = "start end pid src_agent_id dst_agent_id stream_id name_id joined_stack_id size"
        for row in self._database.rows(self._with_events("memory_copy"), columns):
            start_ns, end_ns, process, sender, receiver, stream, key, corr, size = row
            gpu = sender if self._agents.get(sender, [None])[0] == "GPU" else receiver
            lane, name = (
                self._stream(process, gpu, "DMA" if stream < 0 else stream),
                self._string(key),
            )
            details = target.catalog.name(name), copy_flags(name), 0, max(corr, 0), size
            target.add_one(Event(start_ns, end_ns, Kind.COPY, lane, *details))

    def _read_regions(self) -> None:
        target, database = self._target, self._database
        threads = dict(database.rows(self._table("info_thread"), "id tid"))
        columns = "start end pid tid name_id joined_category_id joined_stack_id joined_extdata:BLOB"
        for row in database.rows(self._with_events("region"), columns):
            start_ns, end_ns, process, thread, key, category, corr, more = row
            name = self._string(key)
            kind, flags = rocm_span_kind(self._string(category), name, end_ns - start_ns)
            if kind in (Kind.RANGE, Kind.MARK):
                name, corr = _message(more) or name, 0
            lane = target.lane(self._source(process), LaneKind.THREAD, threads.get(thread, thread))
            named = target.catalog.name(name)
            target.add_one(Event(start_ns, end_ns, kind, lane, named, flags, 0, max(corr, 0)))


def _message(extdata: bytes | None) -> str:
    """The name that the program gave a ROCTx range."""
    try:
        return decode(extdata or b"{}", _Marker).message
    except ValueError:
        return ""
