"""Gauges of NVIDIA GPUs. What a GPU cannot tell is left out, and so shown as n/a."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import psutil
import pynvml as nvml

from janusmon.backends.cuda.gpus import Gpu, GpuLost, ask, find_driver, lost
from janusmon.backends.cuda.nvml_rates import GpmActivity, NvlinkTraffic
from janusmon.backends.protocol import GaugeSample
from janusmon.model.facts import Notice
from janusmon.model.gauges import Gauge, GaugeValues

_SLOW_PERIOD_S = 1.0
_UNAVAILABLE = 2**64 - 1
_SHARED_WITH_SLICES = (Gauge.SM_CLOCK, Gauge.SM_CLOCK_MAX, Gauge.THROTTLE)
_SLICED = "{} is split by MIG, so NVML has no utilisation for it; busy time comes from kernels."
_NO_ACTIVITY = "{} gives no SM, tensor or DRAM activity: --gpm needs Hopper or later, without MIG."
_HOST_PIDS = (
    "NVML names processes by ids from outside this container, so the program's own share of GPU "
    "memory is unknown. `--pid=host` on the container would show it."
)


class _Meter:
    """What is kept between the samples of one GPU."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.nvlink = NvlinkTraffic(gpu.handle)
        self.activity: GpmActivity | None = None
        self.slow_due_s = 0.0


class NvmlSampler:
    def __init__(self, gpm: bool) -> None:
        driver = find_driver()
        self.notices = [Notice(text, warning=True) for text in driver.problems]
        self.notices += [Notice(_SLICED.format(gpu.label)) for gpu in driver.gpus if gpu.slices]
        self._meters = [_Meter(gpu) for gpu in driver.gpus]
        self._gpm = gpm

    def sample(self, pids: Sequence[int]) -> list[GaugeSample]:
        # The slow gauges block for 40 ms, so only the GPU that has waited longest gets them.
        neediest = min(self._meters, key=lambda meter: meter.slow_due_s, default=None)
        readings = []
        for meter in list(self._meters):
            try:
                slow = meter is neediest and time.monotonic() >= meter.slow_due_s
                readings += self._read(meter, pids, slow)
            except GpuLost:
                self._meters.remove(meter)
                self._tell(Notice(lost(meter.gpu.label), warning=True))
        return readings

    def _tell(self, notice: Notice) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def _read(self, meter: _Meter, pids: Sequence[int], slow: bool) -> list[GaugeSample]:
        gpu = meter.gpu
        values = board_gauges(gpu.handle) | memory_gauges(gpu)
        if self._gpm:
            values |= self._activity(meter)
        if slow:
            meter.slow_due_s = time.monotonic() + _SLOW_PERIOD_S
            values |= limit_gauges(gpu.handle) | _pcie(gpu) | meter.nvlink.read()
            values |= self._process_memory(gpu, pids)
        readings = _readings(gpu, values)
        for piece in gpu.slices:
            own = memory_gauges(piece) | {name: values.get(name) for name in _SHARED_WITH_SLICES}
            readings += _readings(piece, own | (self._process_memory(piece, pids) if slow else {}))
        return readings

    def _activity(self, meter: _Meter) -> Mapping[Gauge, float]:
        meter.activity = meter.activity or GpmActivity(meter.gpu.handle)
        if meter.activity.available:
            return meter.activity.read()
        self._tell(Notice(_NO_ACTIVITY.format(meter.gpu.label), warning=True))
        return {}

    def _process_memory(self, gpu: Gpu, pids: Sequence[int]) -> GaugeValues:
        processes = ask(nvml.nvmlDeviceGetComputeRunningProcesses_v3, gpu.handle) or []
        sizes = {each.pid: each.usedGpuMemory for each in processes if each.pid in pids}
        if processes and not sizes and not any(psutil.pid_exists(each.pid) for each in processes):
            self._tell(Notice(_HOST_PIDS))
        known = sizes and None not in sizes.values()
        return {Gauge.PROCESS_MEMORY: sum(sizes.values()) if known else None}


def _readings(gpu: Gpu, values: GaugeValues) -> list[GaugeSample]:
    return [
        GaugeSample(gpu.device, name, value) for name, value in values.items() if value is not None
    ]


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else round(value * factor, 1)


def board_gauges(handle: Any) -> GaugeValues:
    busy = ask(nvml.nvmlDeviceGetUtilizationRates, handle)
    reasons = ask(nvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
    if reasons is None:  # its name before driver 535
        reasons = ask(nvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
    temperature = ask(nvml.nvmlDeviceGetTemperature, handle, nvml.NVML_TEMPERATURE_GPU)
    return {
        Gauge.UTILIZATION: None if busy is None else busy.gpu,
        Gauge.MEMORY_ACTIVITY: None if busy is None else busy.memory,
        Gauge.POWER: _scaled(ask(nvml.nvmlDeviceGetPowerUsage, handle), 1e-3),
        Gauge.TEMPERATURE: temperature,
        Gauge.SM_CLOCK: ask(nvml.nvmlDeviceGetClockInfo, handle, nvml.NVML_CLOCK_SM),
        Gauge.MEMORY_CLOCK: ask(nvml.nvmlDeviceGetClockInfo, handle, nvml.NVML_CLOCK_MEM),
        Gauge.THROTTLE: reasons,
    }


def limit_gauges(handle: Any) -> GaugeValues:
    return {
        Gauge.POWER_LIMIT: _scaled(ask(nvml.nvmlDeviceGetEnforcedPowerLimit, handle), 1e-3),
        Gauge.SM_CLOCK_MAX: ask(nvml.nvmlDeviceGetMaxClockInfo, handle, nvml.NVML_CLOCK_SM),
    }


def memory_gauges(gpu: Gpu) -> GaugeValues:
    if gpu.unified_memory:
        system = psutil.virtual_memory()
        used, total = system.total - system.available, system.total
    else:
        # The older call counts the driver's reserve as used, which nvidia-smi does not.
        query = nvml.nvmlDeviceGetMemoryInfo
        memory = ask(query, gpu.handle, nvml.nvmlMemory_v2) or ask(query, gpu.handle)
        if memory is None:
            return {}
        used, total = memory.used, memory.total
    values = {Gauge.MEMORY_USED: used, Gauge.MEMORY_TOTAL: total}
    return {name: size for name, size in values.items() if size != _UNAVAILABLE}


def _pcie(gpu: Gpu) -> GaugeValues:
    """A GPU that shares the system's memory moves no data over PCIe, whatever NVML says."""
    if gpu.unified_memory:
        return {}
    counters = {
        Gauge.PCIE_RX: nvml.NVML_PCIE_UTIL_RX_BYTES,
        Gauge.PCIE_TX: nvml.NVML_PCIE_UTIL_TX_BYTES,
    }
    return {
        name: _scaled(ask(nvml.nvmlDeviceGetPcieThroughput, gpu.handle, counter), 1000)
        for name, counter in counters.items()
    }
