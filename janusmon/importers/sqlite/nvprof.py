"""The database that nvprof writes."""

import struct

from janusmon.importers.memo import Memo
from janusmon.importers.sqlite.activities import PREFIX, Activities, calls_of, device_properties
from janusmon.importers.sqlite.database import Database
from janusmon.importers.target import ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import Event, Kind
from janusmon.model.text.demangle import demangle

# nvprof keeps only CUPTI's callback ids. These are the calls that launch, wait or allocate.
_CALLS = {
    "RUNTIME": {
        "cudaLaunch": (13, 213),
        "cudaLaunchKernel": (211, 214),
        "cudaLaunchKernelExC": (430, 431),
        "cudaLaunchCooperativeKernel": (269, 270),
        "cudaLaunchCooperativeKernelMultiDevice": (272,),
        "cudaGraphLaunch": (311, 312),
        "cudaMemcpy": (*range(31, 41), 144, *range(215, 225), 245),
        "cudaMemcpyAsync": (*range(41, 49), 145, *range(225, 233), 246),
        "cudaMemcpyPeer": (160, 162, 249),
        "cudaMemcpyPeerAsync": (161, 163, 250),
        "cudaMemset": (49, 50, 142, 233, 234, 243),
        "cudaMemsetAsync": (51, 52, 143, 235, 236, 244),
        "cudaDeviceSynchronize": (126, 165),
        "cudaStreamSynchronize": (131, 239),
        "cudaEventSynchronize": (137,),
        "cudaEventRecord": (135, 242, 370, 371),
        "cudaEventQuery": (138,),
        "cudaStreamWaitEvent": (147, 247),
        "cudaMalloc": (20, 21, 140),
        "cudaMallocHost": (25,),
        "cudaMallocManaged": (206,),
        "cudaHostAlloc": (27,),
        "cudaFree": (22,),
        "cudaFreeHost": (26,),
    },
    "DRIVER": {
        "cuLaunchKernel": (307, 442),
        "cuLaunchKernelEx": (652, 653),
        "cuLaunchCooperativeKernel": (477, 478),
        "cuGraphLaunch": (514, 515),
        "cuMemcpy": (248, 305),
        "cuMemcpyAsync": (306,),
        "cuMemcpyHtoD": (43, 276),
        "cuMemcpyHtoDAsync": (60, 277),
        "cuMemcpyDtoH": (45, 278),
        "cuMemcpyDtoHAsync": (62, 279),
        "cuMemcpyDtoD": (47, 280),
        "cuMemcpyDtoDAsync": (64, 281),
        "cuCtxSynchronize": (17,),
        "cuEventSynchronize": (121,),
        "cuStreamSynchronize": (126, 440),
    },
}
_INSTANT, _START, _END = 1, 2, 4  # a marker's flags
_THREAD = struct.Struct("<4xi")  # CUpti_ActivityObjectKindId, after the pid
_DEVICE_COLUMNS = (
    "id name globalMemoryBandwidth numMultiprocessors globalMemorySize computeCapabilityMajor "
    "computeCapabilityMinor numThreadsPerWarp maxWarpsPerMultiprocessor maxBlocksPerMultiprocessor "
    "maxRegistersPerMultiprocessor maxSharedMemoryPerMultiprocessor"
)


class Nvprof:
    def __init__(self, database: Database, target: ImportWriter) -> None:
        self._database = database
        self._target = target
        self._strings: dict[int, str] = dict(database.rows("StringTable", "_id_ value:TEXT"))
        self._contexts: dict[int, int] = dict(
            database.rows(PREFIX + "CONTEXT", "contextId deviceId")
        )
        self._threads = Memo(self._thread)

    def read(self) -> None:
        database, target = self._database, self._target
        target.set_origin("nvprof")
        Activities(database, target, self._kernel_name, self._stream, pageable=1).read()
        for table in _CALLS:
            self._read_calls(table)
        self._read_markers()
        for index, name, kilobytes, *numbers in database.rows(PREFIX + "DEVICE", _DEVICE_COLUMNS):
            if index in target.devices:
                peak = {"peak_bytes_per_s": max(kilobytes, 0) * 1e3}
                properties = device_properties(*numbers) | peak
                target.describe_device(target.devices[index], self._strings.get(name), properties)

    def _kernel_name(self, key: int) -> str:
        return demangle(self._strings.get(key) or f"(lost name {key})")

    def _thread(self, tid: int) -> int:
        return self._target.lane(self._target.source(), LaneKind.THREAD, tid & 0xFFFFFFFF)

    def _stream(self, place: tuple[int, int, int, int]) -> int:
        _, index, context, stream = place
        device = self._target.device(self._contexts.get(context, 0) if index < 0 else index)
        return self._target.lane(self._target.source(), LaneKind.STREAM, stream, device)

    def _read_calls(self, table: str) -> None:
        target = self._target
        known = {cbid: name for name, cbids in _CALLS[table].items() for cbid in cbids}
        names: Memo[int] = Memo(
            lambda cbid: target.catalog.name(known.get(cbid, f"CUDA {table.lower()} call {cbid}"))
        )
        columns = "start end processId threadId cbid correlationId"
        for rows in self._database.batches(PREFIX + table, columns):
            target.describe_source(target.source(), pid=rows["processId"][0])
            lanes = self._threads.column(rows["threadId"])
            target.add(calls_of(rows, lanes, names.column(rows["cbid"]), target.catalog))

    def _read_markers(self) -> None:
        target = self._target
        begun: dict[int, Event] = {}
        ended: dict[int, int] = {}  # an end on another thread can be written first
        columns = "flags timestamp id name objectId:BLOB"
        for flags, time_ns, key, name, owner in self._database.rows(PREFIX + "MARKER", columns):
            if flags & _END:
                ended[key] = time_ns
            else:
                (tid,) = _THREAD.unpack_from((owner or b"").ljust(_THREAD.size, b"\0"))
                named = target.catalog.name(self._strings.get(name) or "")
                event = Event(time_ns, time_ns, Kind.RANGE, self._threads[tid], named)
                if flags & _START:
                    begun[key] = event
                elif flags & _INSTANT:
                    target.add_one(event._replace(kind=Kind.MARK))
            if key in begun and key in ended:
                target.add_one(begun.pop(key)._replace(end_ns=ended.pop(key)))
        target.leave_open(begun.values())
        target.lose("untimed", len(ended))
