"""Gives every lane a pid and a tid, and names them for a trace viewer."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from janusmon.model.catalog import Catalog
from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import WARP_BITS

_SPARE_IDS = 1 << 22  # above every pid that Linux gives out


class _Numbers:
    """Distinct numbers, each the one that was asked for if that is free."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._spare: Iterator[int] = count(_SPARE_IDS)

    def take(self, wanted: object) -> int:
        usable = isinstance(wanted, int) and 0 <= wanted < _SPARE_IDS and wanted not in self._taken
        number = wanted if usable and isinstance(wanted, int) else next(self._spare)
        self._taken.add(number)
        return number


class Tracks:
    """As in Kineto, a device is a process and its streams are threads. An SM is a process too."""

    def __init__(self, catalog: Catalog) -> None:
        self.metadata: list[dict[str, Any]] = []
        self.device_pids: dict[int, int] = {}
        self._catalog = catalog
        self._pids = _Numbers()
        self._source_pids: dict[int, int] = {}
        self._tids: dict[int, _Numbers] = {}
        self._places: dict[int, tuple[int, int]] = {}
        self._warps: dict[tuple[int, int], int] = {}

    def place(self, lane_id: int) -> tuple[int, int]:
        if lane_id not in self._places:
            lane = self._catalog.lanes[lane_id]
            pid = self._pid(lane)
            tid = 0
            if lane.kind in (LaneKind.THREAD, LaneKind.STREAM):
                tid = self._tids[pid].take(lane.ident)
                self._name("thread_name", pid, tid, self._thread_name(lane))
            self._places[lane_id] = pid, tid
        return self._places[lane_id]

    def warp(self, pid: int, aux: int) -> int:
        """The tid of a warp, whose sections overlap those of the SM's other warps."""
        if (pid, aux) not in self._warps:
            tid = self._warps[pid, aux] = self._tids[pid].take(aux + 1)
            block, warp = divmod(aux, 1 << WARP_BITS)
            self._name("thread_name", pid, tid, f"block {block} warp {warp}")
        return self._warps[pid, aux]

    def _pid(self, lane: Lane) -> int:
        catalog = self._catalog
        if lane.device is None:
            if lane.source not in self._source_pids:
                source = catalog.sources[lane.source]
                self._source_pids[lane.source] = self._process(source.pid, _source_name(source))
            return self._source_pids[lane.source]
        device = catalog.devices[lane.device]
        if lane.kind == LaneKind.SM:
            return self._process(None, f"SM {lane.ident} of {_device_name(device)}")
        if lane.device not in self.device_pids:
            self.device_pids[lane.device] = self._process(device.index, _device_name(device))
        return self.device_pids[lane.device]

    def _process(self, wanted: object, name: str) -> int:
        pid = self._pids.take(wanted)
        self._tids[pid] = _Numbers()
        self._name("process_name", pid, 0, name)
        return pid

    def _name(self, what: str, pid: int, tid: int, name: str) -> None:
        self.metadata.append(
            {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}
        )

    def _thread_name(self, lane: Lane) -> str:
        name = lane.name or f"{lane.kind.name.lower()} {lane.ident}"
        pid = self._catalog.sources[lane.source].pid
        shared = lane.kind == LaneKind.STREAM and len(self._catalog.sources) > 1 and pid is not None
        return f"{name} (pid {pid})" if shared else name


def _source_name(source: Source) -> str:
    return _with_rank(source.name or "process", source.rank)


def _device_name(device: Device) -> str:
    name = f"Device {device.index}" if device.index is not None else "Device"
    return _with_rank(f"{name}: {device.name}" if device.name else name, device.rank)


def _with_rank(name: str, rank: int | None) -> str:
    return name if rank is None else f"rank {rank} {name}"
