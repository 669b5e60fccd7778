"""The CSV files of rocprofv3, and those that `rocpd convert` makes of its database."""

import re

from janusmon.importers.naming import copy_flags, grid_in_blocks, rocm_span_kind
from janusmon.importers.tables.headers import TraceTable
from janusmon.importers.tables.sheet import Sheet
from janusmon.importers.target import Ident, ImportWriter
from janusmon.model.entities import Attributes, LaneKind
from janusmon.model.events import UNKNOWN_BYTES, Direction, Event, Flag, Kind
from janusmon.model.text.demangle import demangle

_AGENT = re.compile(r"(Agent|GPU)? ?(\d{1,9})", re.I)


class RocprofTables:
    def __init__(self, target: ImportWriter) -> None:
        self._target = target
        self._gpus: dict[Ident, tuple[str, Attributes]] = {}  # by agent
        self._agents: dict[int, tuple[bool, Ident]] = {}  # by device; True if counted among GPUs
        self._named: set[int] = set()
        target.api = "rocm"
        target.set_origin("rocprofv3-csv")

    def add(self, row: Sheet) -> None:
        target, table, name = self._target, row.names.table, row.name
        if table == TraceTable.ROCPROF_AGENTS:
            if row.text("agenttype").upper() == "GPU":
                sizes = {
                    "sm_count": row.integer("cucount"),
                    "warp_size": row.integer("wavefrontsize"),
                }
                self._gpus[row.ident("logicalnodeid")] = row.text("productname"), sizes
            return
        # A database may hold many processes, and each has a GUID.
        source = target.source(row.text("guid"))
        times_ns = row.time_ns("starttimestamp"), row.time_ns("endtimestamp")
        corr, flags, attrs, value = row.integer("correlationid") or 0, 0, 0, UNKNOWN_BYTES
        if table == TraceTable.ROCPROF_KERNELS:
            kind, name, attrs = Kind.KERNEL, demangle(name.removesuffix(".kd")), self._shape(row)
            lane = self._stream(row, source, "agentid", row.ident("queueid"))
        elif table == TraceTable.ROCPROF_COPIES:
            kind, flags, value = Kind.COPY, copy_flags(name), row.size_bytes("bytes")
            from_host = flags & Flag.DIRECTION == Direction.HtoD
            side = "destinationagentid" if from_host else "sourceagentid"
            lane = self._stream(row, source, side, "DMA")
        else:
            kind, flags = rocm_span_kind(row.text("domain"), name, times_ns[1] - times_ns[0])
            lane, value = target.lane(source, LaneKind.THREAD, row.ident("threadid")), 0
            corr = 0 if kind in (Kind.RANGE, Kind.MARK) else corr
            if source not in self._named:
                self._named.add(source)
                target.describe_source(source, pid=row.integer("processid"))
        named = target.catalog.name(name)
        target.add_one(Event(*times_ns, kind, lane, named, flags, attrs, corr, value))

    def finish(self) -> None:
        """Agents are numbered with the host's processors, and devices without them."""
        agents = list(self._gpus)
        for device, (among_gpus, number) in self._agents.items():
            indices = range(len(agents)) if among_gpus else agents
            if number in indices:
                index = list(indices).index(number)
                self._target.describe_device(device, *self._gpus[agents[index]], index=index)

    def _shape(self, row: Sheet) -> int:
        block = row.three("workgroupsize")
        grid, shared = grid_in_blocks(row.three("gridsize"), block), row.integer("ldsblocksize")
        shared = row.integer("groupsegmentsize") if shared is None else shared
        return self._target.attributes(grid=grid, block=grid and block, shared_bytes=shared)

    def _stream(self, row: Sheet, source: int, column: str, otherwise: Ident) -> int:
        """Older versions know only queues, and write an agent as a bare number."""
        found, stream = _AGENT.fullmatch(row.text(column)), row.ident("streamid")
        number = int(found[2]) if found else row.ident(column)
        device = self._target.device(number)
        self._agents[device] = row.text(column).upper().startswith("GPU"), number
        return self._target.lane(
            source, LaneKind.STREAM, otherwise if stream is None else stream, device
        )
