"""All of NVIDIA's GPUs and their processes, for `janus top`."""

import os
import time
from pathlib import Path

import pynvml as nvml

from janusmon.backends.cuda.gpus import Driver, Gpu, GpuLost, ask, find_driver, lost
from janusmon.backends.cuda.nvml import board_gauges, limit_gauges, memory_gauges
from janusmon.backends.drm.cards import is_awake, may_sleep, model_name, sysfs, uevent
from janusmon.backends.protocol import GpuState, GpuUse
from janusmon.model.entities import Device, pci_key
from janusmon.model.facts import Notice
from janusmon.model.gauges import Gauge

_REST_S = 30  # the driver waits some seconds after its last use before it suspends a GPU
_RECENT_US = 2_000_000
_UNASKED = "NVIDIA's other GPUs have no gauges here, as asking would wake the one that is asleep."


class NvmlSurveyor:
    """Starting NVML wakes every GPU, and they stay awake until it is shut down."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self._folders = sorted(sysfs().glob("bus/pci/drivers/nvidia/*:*"))
        self._cards = [_described(folder) for folder in self._folders]
        self._driver: Driver | None = None
        self._states: list[GpuState] = []
        self._rests_until_s = 0.0

    def survey(self) -> list[GpuState]:
        asleep = [not is_awake(folder) for folder in self._folders]
        if any(asleep):
            self._shut_down(0)
            self.notices = [] if all(asleep) else [Notice(_UNASKED)]
            return [GpuState(x, {}, {}, y) for x, y in zip(self._cards, asleep, strict=True)]
        if time.monotonic() >= self._rests_until_s:
            self._driver = self._driver or find_driver()
            self.notices = [Notice(text, warning=True) for text in self._driver.problems]
            self._states = [state for gpu in self._driver.gpus for state in self._read(gpu)]
            idle = not any(state.gauges.get(Gauge.UTILIZATION) for state in self._states)
            if idle and len(self._folders) == 1 and may_sleep(self._folders[0]):  # a laptop's
                self._shut_down(_REST_S)
        return self._states

    def _shut_down(self, rest_s: float) -> None:
        if self._driver is not None:
            ask(nvml.nvmlShutdown)
        self._driver, self._rests_until_s = None, time.monotonic() + rest_s

    def _read(self, gpu: Gpu) -> list[GpuState]:
        try:
            whole = board_gauges(gpu.handle) | limit_gauges(gpu.handle) | memory_gauges(gpu)
            parts = [(gpu, whole), *((piece, memory_gauges(piece)) for piece in gpu.slices)]
            return [
                GpuState(
                    part.device,
                    {name: value for name, value in values.items() if value is not None},
                    {} if part.slices else _users(part),
                )
                for part, values in parts
            ]
        except GpuLost:
            self.notices.append(Notice(lost(gpu.label), warning=True))
            return [GpuState(gpu.device, {}, {})]


def _described(folder: Path) -> Device:
    name = model_name(uevent(folder).get("PCI_ID", "").lower(), "NVIDIA")
    return Device(pci_key(os.uname().nodename, folder.name), folder.name[-7:], name, "cuda")


def _users(gpu: Gpu) -> dict[int, GpuUse]:
    lists = (
        nvml.nvmlDeviceGetGraphicsRunningProcesses_v3,
        nvml.nvmlDeviceGetComputeRunningProcesses_v3,
    )
    sizes = {x.pid: x.usedGpuMemory for each in lists for x in ask(each, gpu.handle) or []}
    since_us = time.time_ns() // 1000 - _RECENT_US
    samples = ask(nvml.nvmlDeviceGetProcessUtilization, gpu.handle, since_us) if sizes else None
    busy = {x.pid: x.smUtil for x in sorted(samples or [], key=lambda x: x.timeStamp)}
    return {pid: GpuUse(size_bytes, busy.get(pid)) for pid, size_bytes in sizes.items()}
