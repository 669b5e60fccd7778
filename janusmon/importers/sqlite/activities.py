"""The tables of CUPTI's device records, which both profilers write in much the same way."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from janusmon.importers.memo import Memo
from janusmon.importers.naming import call_kind
from janusmon.importers.sqlite.database import Database, RowBatch
from janusmon.importers.target import ImportWriter
from janusmon.model.catalog import Catalog
from janusmon.model.events import UNKNOWN_BYTES, Direction, Events, Flag, Ints, Kind
from janusmon.model.facts import Loss

PREFIX = "CUPTI_ACTIVITY_KIND_"

_PLACE = "start end globalPid deviceId contextId streamId correlationId"
_SHAPE = (
    "gridX gridY gridZ blockX blockY blockZ registersPerThread "
    "staticSharedMemory dynamicSharedMemory graphId"
)
# CUpti_ActivityMemcpyKind, where an array is on the device, then Nsight's migrations.
_DIRECTIONS = dict(
    enumerate("unknown HtoD DtoH HtoD DtoH DtoD DtoD DtoD DtoD HtoH PtoP HtoD DtoH DtoD".split())  # noqa: SIM905
)
_FIRST_MIGRATION = 11
_USERS_PREFETCH = 1  # ENUM_CUDA_UNIF_MEM_MIGRATION
_STREAM_WAIT_EVENT = 2


@dataclass
class Activities:
    database: Database
    target: ImportWriter
    kernel_name: Callable[[int], str]
    stream: Callable[[tuple[int, int, int, int]], int]  # of a process, device, context and stream
    pageable: int  # the number of this kind of memory; pinned is the next

    def __post_init__(self) -> None:
        self._streams = Memo(self.stream)

    def read(self) -> None:
        self._read_kernels()
        self._read_copies()
        for rows in self.database.batches(PREFIX + "MEMSET", f"{_PLACE} bytes"):
            name = self.target.catalog.name("Memset")
            self._add(rows, kind=Kind.MEMSET, name=name, value=rows["bytes"])
        self._read_waits()
        self._read_graphs()

    def _add(self, rows: RowBatch, **columns: ArrayLike) -> None:
        self.target.add(events_of(rows, lane=self._lanes(rows), **columns))

    def _read_kernels(self) -> None:
        names: Memo[int] = Memo(lambda key: self.target.catalog.name(self.kernel_name(key)))
        shapes = Memo(self._shape)
        columns = f"{_PLACE} demangledName|shortName|name gridId {_SHAPE}"
        for table in ("KERNEL", "CONCURRENT_KERNEL"):
            for rows in self.database.batches(PREFIX + table, columns):
                self._add(
                    rows,
                    kind=Kind.KERNEL,
                    name=names.column(rows["demangledName"]),
                    attrs=shapes.column(zip(*map(rows.get, _SHAPE.split()), strict=True)),
                    value=UNKNOWN_BYTES,
                    aux=np.maximum(rows["gridId"], 0),
                )

    def _shape(self, numbers: tuple[int, ...]) -> int:
        registers, static, dynamic, graph = numbers[6:]
        return self.target.attributes(
            grid=numbers[:3] if min(numbers[:3]) > 0 else None,
            block=numbers[3:6] if min(numbers[3:6]) > 0 else None,
            registers=registers if registers >= 0 else None,
            shared_bytes=min(static + dynamic, 1 << 62) if min(static, dynamic) >= 0 else None,
            graph=graph if graph > 0 else None,
        )

    def _read_copies(self) -> None:
        flags, routes = Memo(self._copy_flags), Memo(self._route)
        names: Memo[int] = Memo(
            lambda way: self.target.catalog.name(f"Memcpy {_DIRECTIONS.get(way, 'unknown')}")
        )
        columns = f"{_PLACE} bytes copyKind srcKind dstKind srcDeviceId dstDeviceId migrationCause"
        for table in ("MEMCPY", "MEMCPY2"):
            for rows in self.database.batches(PREFIX + table, columns):
                ways = rows["copyKind"]
                ends = rows["srcDeviceId"], rows["dstDeviceId"], rows["migrationCause"]
                self._add(
                    rows,
                    kind=Kind.COPY,
                    name=names.column(ways),
                    flags=flags.column(zip(ways, rows["srcKind"], rows["dstKind"], strict=True)),
                    attrs=routes.column(zip(ways, *ends, strict=True)),
                    value=rows["bytes"],
                )

    def _copy_flags(self, key: tuple[int, int, int]) -> int:
        way, *sides = key
        direction = Direction[_DIRECTIONS.get(way, "unknown")]
        if self.pageable in sides and way < _FIRST_MIGRATION:
            return direction | Flag.PAGEABLE
        return direction | (Flag.PINNED if self.pageable + 1 in sides else 0)

    def _route(self, key: tuple[int, ...]) -> int:
        way, sender, receiver, cause = key
        between = _DIRECTIONS.get(way) == "PtoP" and min(sender, receiver) >= 0
        return self.target.attributes(
            src_device=sender if between else None,
            dst_device=receiver if between else None,
            migration=way >= _FIRST_MIGRATION or None,
            on_demand=(way >= _FIRST_MIGRATION and cause > _USERS_PREFETCH) or None,
        )

    def _read_waits(self) -> None:
        recorded: defaultdict[tuple[int, int], array[int]] = defaultdict(lambda: array("q"))
        columns = "globalPid eventId correlationId"
        for process, event, corr in self.database.rows(PREFIX + "CUDA_EVENT", columns):
            recorded[process, event].append(corr)
        for calls in recorded.values():
            np.asarray(calls).sort()

        def recorded_by(process: int, event: int, corr: int) -> int:
            """A wait is for the latest record of its event, and correlation ids count upwards."""
            calls = recorded.get((process, event), ())
            at = bisect_left(calls, corr)
            return max(calls[at - 1], 0) if at else 0

        columns = f"{_PLACE} syncType|type eventId|cudaEventId"
        for batch in self.database.batches(PREFIX + "SYNCHRONIZATION", columns):
            # Some exports number other waits 2 as well, but give them no event.
            kinds = zip(batch["syncType"], batch["eventId"], strict=True)
            waits = [
                at
                for at, (kind, event) in enumerate(kinds)
                if kind == _STREAM_WAIT_EVENT and 0 <= event < 0xFFFFFFFF
            ]
            rows = {key: tuple(column[at] for at in waits) for key, column in batch.items()}
            value = list(
                map(recorded_by, rows["globalPid"], rows["eventId"], rows["correlationId"])
            )
            name = self.target.catalog.name("Stream Wait Event")
            self._add(rows, kind=Kind.WAIT, name=name, value=value, aux=rows["eventId"])

    def _read_graphs(self) -> None:
        for rows in self.database.batches(PREFIX + "GRAPH_TRACE", _PLACE):
            name = self.target.catalog.name("CUDA graph")
            self._add(rows, kind=Kind.ANNOTATION, name=name)
            self._mark_missing(rows)
            self.target.notify(
                "CUDA graphs were traced whole, so their kernels are unknown and their time counts "
                "as missing. Profile with: nsys profile --cuda-graph-trace=node",
                warning=True,
            )

    def _mark_missing(self, rows: RowBatch) -> None:
        """How many kernels each graph had is unknown, so the count is 0."""
        sources = self.target.catalog.lane_sources()[self._lanes(rows)]
        for source, start_ns, end_ns in zip(sources, rows["start"], rows["end"], strict=True):
            if 0 <= start_ns < end_ns:
                self.target.writer.lose(Loss("dropped", 0, int(source), int(start_ns), int(end_ns)))

    def _lanes(self, rows: RowBatch) -> Ints:
        places = (rows[key] for key in ("globalPid", "deviceId", "contextId", "streamId"))
        return self._streams.column(zip(*places, strict=True))


def events_of(rows: RowBatch, **columns: ArrayLike) -> Events:
    """With the times and correlation ids that all of CUPTI's tables have."""
    shared = {"end_ns": rows["end"], "corr": np.maximum(rows["correlationId"], 0)}
    return Events.of(rows["start"], **shared | columns)


def calls_of(rows: RowBatch, lanes: Ints, names: Ints, catalog: Catalog) -> Events:
    """A driver call's name tells its kind and flags."""
    distinct, index = np.unique(names, return_inverse=True)
    kinds, flags = np.array([call_kind(catalog.names[name]) for name in distinct])[index].T
    return events_of(rows, kind=kinds, lane=lanes, name=names, flags=flags)


def device_properties(
    sms: int, memory: int, major: int, minor: int, warp: int, warps: int, *limits: int
) -> dict[str, object]:
    """From columns in this order, then the blocks, registers and shared memory of an SM."""
    blocks, registers, shared = limits
    numbers = {
        "sm_count": sms,
        "memory_bytes": memory,
        "warp_size": warp,
        "max_threads_per_sm": max(warp, 0) * warps,
        "max_blocks_per_sm": blocks,
        "registers_per_sm": registers,
        "shared_bytes_per_sm": shared,
    }
    known: dict[str, object] = {key: n for key, n in numbers.items() if 0 < n < 1 << 63}
    return known | {"compute_capability": [major, minor] if major > 0 else None}
