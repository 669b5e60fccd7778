"""The JSON that rocprofv3 writes."""

from collections import defaultdict

from msgspec import Struct, field

from janusmon.importers.json_stream import JsonStream
from janusmon.importers.memo import Memo
from janusmon.importers.naming import call_kind, copy_flags, grid_in_blocks
from janusmon.importers.spill import Spill
from janusmon.importers.target import Ident, ImportWriter, int64
from janusmon.model.entities import LaneKind
from janusmon.model.events import UNKNOWN_BYTES, Event, Int64, Kind
from janusmon.model.text.demangle import demangle

KEY = "rocprofiler-sdk-tool"

_GPU = 2  # rocprofiler_agent_type_t
_TABLES = ("kernel_dispatch", "memory_copy", "hip_api", "hsa_api", "rccl_api", "marker_api")


class _Handle(Struct, frozen=True, gc=False):
    handle: int = 0


class _Size(Struct, frozen=True, gc=False):
    x: Int64 = 0
    y: Int64 = 0
    z: Int64 = 0


class _Correlation(Struct, frozen=True, gc=False):
    internal: int = 0


class _Dispatch(Struct, frozen=True, gc=False):
    agent_id: _Handle = _Handle()
    queue_id: _Handle = _Handle()
    kernel_id: int = 0
    group_segment_size: Int64 | None = None
    workgroup_size: _Size = _Size()
    grid_size: _Size = _Size()


class _Record(Struct, gc=False, omit_defaults=True):
    start_timestamp: int = 0
    end_timestamp: int = 0
    kind: int = 0
    operation: int = 0
    thread_id: int = 0
    correlation_id: _Correlation = _Correlation()
    stream_id: _Handle | None = None  # older versions know only queues
    dispatch_info: _Dispatch = _Dispatch()
    src_agent_id: _Handle = _Handle()
    dst_agent_id: _Handle = _Handle()
    bytes: Int64 = UNKNOWN_BYTES


class _Bank(Struct):
    size_in_bytes: Int64 = 0


class _Agent(Struct):
    id: _Handle
    type: int = 0
    name: str = ""
    product_name: str = ""
    logical_node_type_id: Int64 | None = None
    cu_count: Int64 = 0
    wave_front_size: Int64 = 0
    mem_banks: list[_Bank] = []


class _Symbol(Struct, gc=False):
    kernel_id: int
    kernel_name: str = ""
    formatted_kernel_name: str = ""


class _Operations(Struct):
    operations: list[str] = []


class _Message(Struct, gc=False):
    key: int
    value: str


class _Node(Struct):
    hostname: str | None = None


class _Metadata(Struct):
    pid: Int64 | None = None
    node: _Node = field(default_factory=_Node)


def read_rocprof(stream: JsonStream, target: ImportWriter) -> None:
    """Read the array of processes that the stream is at."""
    target.api = "rocm"
    target.set_origin("rocprofv3")
    for _ in stream.elements():
        process = _Process(target)
        try:
            process.read(stream)
        finally:
            process.write()


class _Process:
    def __init__(self, target: ImportWriter) -> None:
        self._target = target
        self._metadata = _Metadata()
        self._agents: dict[int, _Agent] = {}
        self._symbols: dict[int, str] = {}
        self._operations: list[_Operations] = []
        self._messages: dict[int, str] = {}
        self._records: defaultdict[str, Spill[_Record]] = defaultdict(lambda: Spill(_Record))
        self._devices: dict[int, int] = {}
        self._shapes = Memo(self._shape)

    def read(self, stream: JsonStream) -> None:
        for key in stream.members():
            if key == "metadata":
                self._metadata = stream.value(_Metadata) or self._metadata
            elif key == "agents":
                for agents in stream.batches(_Agent, known_by="cu_count"):
                    self._agents |= {agent.id.handle: agent for agent in agents}
            elif key == "kernel_symbols":
                for symbols in stream.batches(_Symbol, known_by="kernel_id"):
                    self._symbols |= {symbol.kernel_id: _name(symbol) for symbol in symbols}
            elif key == "strings":
                self._read_strings(stream)
            elif key == "buffer_records":
                self._read_records(stream)
            else:
                stream.skip()

    def _read_strings(self, stream: JsonStream) -> None:
        for key in stream.members():
            if key == "buffer_records":
                self._operations = stream.value(list[_Operations]) or []
            elif key == "marker_api":
                for messages in stream.batches(_Message, known_by="key"):
                    self._messages |= {message.key: message.value for message in messages}
            else:
                stream.skip()

    def _read_records(self, stream: JsonStream) -> None:
        for table in stream.members():
            if table in _TABLES:
                for records in stream.batches(_Record, known_by="start_timestamp"):
                    self._records[table].add(records)
            else:
                stream.skip()

    def write(self) -> None:
        target = self._target
        target.host = self._metadata.node.hostname or target.host
        source = target.source(self._metadata.pid)
        for table, spill in self._records.items():
            for records in spill.batches(target.on_progress):
                for record in records:
                    target.add_one(self._event(table, record, source))

    def _event(self, table: str, record: _Record, source: int) -> Event:
        target, corr = self._target, int64(record.correlation_id.internal)
        flags = attrs = value = 0
        if table == "kernel_dispatch":
            info = record.dispatch_info
            kind, name = Kind.KERNEL, self._symbols.get(info.kernel_id, f"kernel {info.kernel_id}")
            lane = self._stream(source, info.agent_id, (record.stream_id or info.queue_id).handle)
            attrs, value = self._shapes[info], UNKNOWN_BYTES
        elif table == "memory_copy":
            kind, name, value = Kind.COPY, self._operation(record), record.bytes
            flags = copy_flags(name)
            sender = self._agents.get(record.src_agent_id.handle)
            gpu = record.src_agent_id if sender and sender.type == _GPU else record.dst_agent_id
            lane = self._stream(source, gpu, record.stream_id.handle if record.stream_id else "DMA")
        else:
            name = self._operation(record)
            kind, flags = call_kind(name) if table == "hip_api" else (Kind.CALL, 0)
            if table in ("marker_api", "rccl_api"):
                kind = Kind.MARK if name.startswith("roctxMark") else Kind.RANGE
                name, corr = self._messages.get(record.correlation_id.internal, name), 0
            lane = target.lane(source, LaneKind.THREAD, record.thread_id)
        start_ns = record.start_timestamp
        end_ns = start_ns if kind == Kind.MARK else record.end_timestamp
        named = target.catalog.name(name)
        return Event(start_ns, end_ns, kind, lane, named, flags, attrs, corr, value)

    def _operation(self, record: _Record) -> str:
        try:
            return self._operations[record.kind].operations[record.operation]
        except IndexError:
            return f"operation {record.operation} of kind {record.kind}"

    def _shape(self, info: _Dispatch) -> int:
        group, grid = info.workgroup_size, info.grid_size
        block = [group.x, group.y, group.z]
        blocks = grid_in_blocks((grid.x, grid.y, grid.z), block)
        return self._target.attributes(
            grid=blocks, block=blocks and block, shared_bytes=info.group_segment_size
        )

    def _stream(self, source: int, agent_id: _Handle, stream: Ident) -> int:
        target, handle = self._target, agent_id.handle
        if handle not in self._devices:
            agent = self._agents.get(handle, _Agent(agent_id))
            index = agent.logical_node_type_id
            self._devices[handle] = target.device(handle if index is None else index)
            properties = {
                "sm_count": agent.cu_count,
                "warp_size": agent.wave_front_size,
                "memory_bytes": max((bank.size_in_bytes for bank in agent.mem_banks), default=0),
            }
            name = agent.product_name or agent.name
            target.describe_device(self._devices[handle], name, properties)
        return target.lane(source, LaneKind.STREAM, stream, self._devices[handle])


def _name(symbol: _Symbol) -> str:
    return symbol.formatted_kernel_name or demangle(symbol.kernel_name.removesuffix(".kd"))
