"""The SQLite export of Nsight Systems."""

import re

import numpy as np

from janusmon.importers.json_stream import decode
from janusmon.importers.memo import Memo
from janusmon.importers.sqlite.activities import (
    PREFIX,
    Activities,
    calls_of,
    device_properties,
    events_of,
)
from janusmon.importers.sqlite.database import Database
from janusmon.importers.sqlite.nccl import NcclCalls
from janusmon.importers.target import ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import Event, Int64, Kind
from janusmon.model.facts import Clock
from janusmon.model.text.names import printable

_API_VERSION = re.compile(r"_v\d{4,}$")
# What PyTorch's emit_nvtx appends to an operator's name.
_OPERATOR = re.compile(r", (?:seq|op_id|sizes) = ")
_SIZES = re.compile(r", sizes = (\[[\d\[\], ]*\])")
_NVTX_MARK, _NVTX_DOMAIN = 34, 75
_NVTX_RANGES = (59, 60, 70, 71)
_SPACES = {0: "host", 1: "pinned", 4: "managed", 6: "managed"}  # ENUM_CUDA_MEM_KIND
_FREE = 1
_SEVERE = 2, 3  # ENUM_DIAGNOSTIC_SEVERITY_LEVEL: a warning, an error
_LOSS = re.compile(r"not all .{0,40}(?:CUDA|CUPTI|GPU)|\b(?:lost|dropped)\b|overflow", re.I)
_OF_DEVICES = re.compile(r"CUDA|CUPTI|GPU")
_MAX_REPORTS = 3
_GPU_COLUMNS = (
    "id name:TEXT uuid:TEXT memoryBandwidth smCount totalMemory computeMajor computeMinor "
    "threadsPerWarp maxWarpsPerSm maxBlocksPerSm maxRegistersPerSm maxShmemPerSm"
)


def _pid(global_id: int) -> int:
    return global_id >> 24 & 0xFFFFFF


class Nsys:
    def __init__(self, database: Database, target: ImportWriter) -> None:
        self._database = database
        self._target = target
        self._strings: dict[int, str] = dict(database.rows("StringIds", "id value:TEXT"))
        self._threads: dict[int, int] = {}
        self._sources: dict[int, int] = {}
        pairs = database.rows("TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId")
        self._gpus = {(pid, cuda): gpu for pid, cuda, gpu in pairs}
        # With CUDA_VISIBLE_DEVICES, each process may call a different GPU 0.
        numberings = {(cuda, gpu) for (_, cuda), gpu in self._gpus.items()}
        self._cuda_ids_clash = len(dict(numberings)) < len(numberings)
        self._used_gpus: dict[int, int] = {}

    def read(self) -> None:
        database, target = self._database, self._target
        target.set_origin("nsys")
        Activities(database, target, self._string, self._stream, pageable=0).read()
        self._read_calls()
        self._read_nvtx()
        self._read_memory()
        self._describe()
        self._read_diagnostics()

    def _string(self, key: int) -> str:
        return self._strings.get(key) or f"(lost name {key})"

    def _source(self, global_id: int) -> int:
        pid = _pid(global_id)
        return self._sources.setdefault(pid, self._target.source(pid))

    def _thread(self, global_id: int) -> int:
        if global_id not in self._threads:
            source, tid = self._source(global_id), global_id & 0xFFFFFF
            self._threads[global_id] = self._target.lane(source, LaneKind.THREAD, tid)
        return self._threads[global_id]

    def _device(self, process: int, cuda: int) -> int:
        gpu = self._gpus.get((_pid(process), cuda), cuda)
        device = self._used_gpus[gpu] = self._target.device(gpu if self._cuda_ids_clash else cuda)
        return device

    def _stream(self, place: tuple[int, int, int, int]) -> int:
        process, cuda, _, stream = place
        device = self._device(process, cuda)
        return self._target.lane(self._source(process), LaneKind.STREAM, stream, device)

    def _read_calls(self) -> None:
        target, threads = self._target, Memo(self._thread)
        names: Memo[int] = Memo(
            lambda key: target.catalog.name(_API_VERSION.sub("", self._string(key)))
        )
        columns = "start end globalTid nameId correlationId returnValue"
        for table in ("RUNTIME", "DRIVER", "OVERHEAD"):
            for rows in self._database.batches(PREFIX + table, columns):
                lane, name = threads.column(rows["globalTid"]), names.column(rows["nameId"])
                if table == "OVERHEAD":
                    target.add(events_of(rows, kind=Kind.OVERHEAD, lane=lane, name=name, corr=0))
                else:
                    calls = calls_of(rows, lane, name, target.catalog)
                    # A launch that failed ran nothing, so no work of its is missing.
                    failed = (np.array(rows["returnValue"]) > 0) & calls.is_kind(Kind.LAUNCH)
                    calls.kind[failed] = Kind.CALL
                    target.add(calls)

    def _read_nvtx(self) -> None:
        target = self._target
        domains: dict[tuple[int, int], str] = {}
        columns = "start end eventType globalTid domainId textId text:TEXT binaryData:BLOB"
        nccl = NcclCalls(self._database, target)
        for start, end, sort, thread, domain, key, written, blob in self._database.rows(
            "NVTX_EVENTS", columns
        ):
            text = written or self._strings.get(key) or ""
            if sort == _NVTX_DOMAIN:
                domains[_pid(thread), domain] = text
            if sort != _NVTX_MARK and sort not in _NVTX_RANGES:
                continue
            name, *details = _OPERATOR.split(text, maxsplit=1)
            kind = Kind.MARK if sort == _NVTX_MARK else Kind.OP if details else Kind.RANGE
            shapes, domain = _shapes(text) if details else None, domains.get((_pid(thread), domain))
            attrs = target.attributes(domain=domain, shapes=shapes) if domain or shapes else 0
            event = Event(
                start, start, kind, self._thread(thread), target.catalog.name(name), 0, attrs
            )
            if kind == Kind.MARK:
                target.add_one(event)
            elif end == -1:
                target.leave_open([event])
            else:
                target.add_one(event._replace(end_ns=end))
                if domain == "NCCL":
                    nccl.add(name, event._replace(end_ns=end), blob)

    def _read_memory(self) -> None:
        target = self._target
        columns = "start globalPid deviceId memKind memoryOperationType bytes address correlationId"
        for time_ns, process, cuda, space, operation, size, address, corr in self._database.rows(
            "CUDA_GPU_MEMORY_USAGE_EVENTS", columns
        ):
            space = _SPACES.get(space, "device")
            device = None if space in ("host", "pinned") else self._device(process, cuda)
            lane = target.lane(self._source(process), LaneKind.SAMPLES, None, device)
            value = -max(size, 0) if operation == _FREE else size
            details = target.attributes(space=space), max(corr, 0), value, address
            target.add_one(Event(time_ns, time_ns, Kind.MEMORY, lane, 0, 0, *details))

    def _read_diagnostics(self) -> None:
        """Most warnings are of helper processes that never used a device, and are passed over."""
        rows = self._database.rows("DIAGNOSTIC_EVENT", "severity text:TEXT")
        texts = (printable((text or "")[:200]) for level, text in rows if level in _SEVERE)
        losses = dict.fromkeys(x for x in texts if _LOSS.search(x) and _OF_DEVICES.search(x))
        for text in list(losses)[:_MAX_REPORTS]:
            self._target.report_loss(f"Nsight Systems warned: {text}")

    def _describe(self) -> None:
        database, target = self._database, self._target
        for (wall_ns,) in database.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"):
            target.writer.pair_clocks(Clock(0, wall_ns))
        for key, value in database.rows("TARGET_INFO_SYSTEM_ENV", "name:TEXT value:TEXT"):
            if key == "Hostname":
                target.host = value
        for pid, name in database.rows("PROCESSES", "pid name:TEXT"):
            if pid in self._sources:
                target.describe_source(self._sources[pid], name=name)
        for thread, key in database.rows("ThreadNames", "globalTid nameId"):
            if thread in self._threads:
                target.name_lane(self._threads[thread], self._strings.get(key))
        for gpu, name, uuid, bandwidth, *numbers in database.rows("TARGET_INFO_GPU", _GPU_COLUMNS):
            if gpu in self._used_gpus:
                more = {"uuid": uuid, "peak_bytes_per_s": max(bandwidth, 0)}
                target.describe_device(
                    self._used_gpus[gpu], name, device_properties(*numbers) | more
                )


def _shapes(text: str) -> list[list[int]] | None:
    sizes = _SIZES.search(text)
    try:
        return decode(sizes[1].encode(), list[list[Int64]]) if sizes else None
    except ValueError:
        return None
