"""The database of rocmProfileData, which any number of processes share."""

import re

from janusmon.importers.memo import Memo
from janusmon.importers.naming import call_kind, copy_flags, grid_in_blocks, is_call
from janusmon.importers.sqlite.database import Database
from janusmon.importers.target import ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import UNKNOWN_BYTES, Direction, Event, Flag, Kind

_KINDS = {
    Kind.MEMSET: re.compile("fill|memset", re.I),
    Kind.COPY: re.compile("copy|memcpy", re.I),
    Kind.ANNOTATION: re.compile("marker|barrier", re.I),
}
_OVERHEAD = re.compile(r"\w+::writeRows|\w+_callback|rpd_tracer::.*")
_COUNTS_ITEMS = re.compile("hip(?:Ext|Hcc)ModuleLaunch")
# hipMemcpyKind, which is cudaMemcpyKind
_DIRECTIONS = dict(enumerate((Direction.HtoH, Direction.HtoD, Direction.DtoH, Direction.DtoD)))
_SHAPE = "gridX gridY gridZ workgroupX workgroupY workgroupZ groupSegmentSize"


class Rpd:
    def __init__(self, database: Database, target: ImportWriter) -> None:
        self._database = database
        self._target = target
        self._strings: dict[int, str] = dict(database.rows("rocpd_string", "id string:TEXT"))

    def read(self) -> None:
        target = self._target
        target.set_origin("rpd")
        is_cuda = any(name.startswith("cudaLaunch") for name in self._strings.values() if name)
        target.api = "cuda" if is_cuda else "rocm"
        self._read_work(self._read_calls())

    def _string(self, key: int) -> str:
        return self._strings.get(key, f"(lost name {key})") or ""

    def _read_calls(self) -> set[int]:
        """Returns the pids."""
        target, pids = self._target, set()
        # Newer versions keep arguments, and so the names of ranges, in a table of their own.
        texts = "rocpd_ustring" if "rocpd_ustring" in self._database.tables else "rocpd_string"
        table = self._database.joined("rocpd_api", "args_id", texts, "id", "string")
        columns = "start end id pid tid apiName_id joined_string:TEXT"
        for start_ns, end_ns, call, pid, tid, key, written in self._database.rows(table, columns):
            name, flags, corr = self._string(key), 0, 0
            if is_call(name):
                (kind, flags), corr = call_kind(name), call + 1
            elif _OVERHEAD.fullmatch(name):
                kind = Kind.OVERHEAD
            else:
                kind = Kind.MARK if start_ns == end_ns else Kind.RANGE
                name = written if name == "UserMarker" and written else name
            pids.add(pid)
            lane = target.lane(target.source(pid), LaneKind.THREAD, tid)
            named = target.catalog.name(name)
            target.add_one(Event(start_ns, end_ns, kind, lane, named, flags, 0, corr))
        return pids

    def _read_work(self, pids: set[int]) -> None:
        target, join, shapes = self._target, self._database.joined, Memo(self._shape)
        table = join("rocpd_op", "id", "rocpd_api_ops", "op_id", "api_id")
        table = join(table, "joined_api_id", "rocpd_api", "id", "pid apiName_id")
        table = join(table, "joined_api_id", "rocpd_copyapi", "api_ptr_id", "size kind")
        table = join(table, "joined_api_id", "rocpd_kernelapi", "api_ptr_id", _SHAPE)
        joined = [f"joined_{name}" for name in f"api_id pid size kind apiName_id {_SHAPE}".split()]
        columns = f"start end gpuId queueId description_id opType_id {' '.join(joined)}"
        otherwise = min(pids) if len(pids) == 1 else None
        for row in self._database.rows(table, columns):
            start_ns, end_ns, gpu, queue, description, sort, call, pid, size, way = row[:10]
            sort = self._string(sort)
            kind = next((x for x, words in _KINDS.items() if words.search(sort)), Kind.KERNEL)
            flags = copy_flags(sort) if kind == Kind.COPY else 0
            if kind == Kind.COPY and not flags & Flag.DIRECTION:
                flags |= _DIRECTIONS.get(way, 0)
            attrs = shapes[row[10:]] if kind == Kind.KERNEL else 0
            # A copy may be done by a kernel.
            value = size if size > 0 and kind != Kind.KERNEL else UNKNOWN_BYTES
            source = target.source(pid if pid >= 0 else otherwise)
            lane = target.lane(source, LaneKind.STREAM, queue, target.device(gpu))
            name = target.catalog.name(self._string(description) or sort)
            target.add_one(Event(start_ns, end_ns, kind, lane, name, flags, attrs, call + 1, value))

    def _shape(self, numbers: tuple[int, ...]) -> int:
        call, grid, block, shared = numbers[0], numbers[1:4], numbers[4:7], numbers[7]
        if min(*grid, *block) <= 0:
            return 0
        blocks = grid_in_blocks(grid, block) if _COUNTS_ITEMS.match(self._string(call)) else grid
        return self._target.attributes(grid=blocks, block=block, shared_bytes=max(shared, 0))
