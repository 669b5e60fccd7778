"""The gauges that janus samples. Recordings hold these names, so they never change."""

from __future__ import annotations

from enum import IntEnum, StrEnum
from typing import TypeAlias


class Gauge(StrEnum):
    """A name ends in its unit."""

    label: str

    def __new__(cls, name: str, label: str) -> Gauge:
        member = str.__new__(cls, name)
        member._value_, member.label = name, label
        return member

    # Of the program's processes and their host
    CPU = "cpu_percent", "Program CPU"
    CPU_WAIT = "cpu_wait_percent", "Waiting for a CPU"
    CPU_THROTTLED = "cpu_throttled_percent", "Throttled by its cgroup"
    RSS = "rss_bytes", "Program RSS"
    PRIVATE_MEMORY = "private_bytes", "Program private memory"
    THREADS = "thread_count", "Threads"
    PROCESSES = "process_count", "Processes"
    SYSTEM_MEMORY_USED = "system_memory_used_bytes", "Host memory"
    SYSTEM_MEMORY_TOTAL = "system_memory_total_bytes", "Host memory in all"
    # Of a device
    UTILIZATION = "utilization_percent", "Utilisation"
    MEMORY_ACTIVITY = "memory_activity_percent", "Memory activity"
    MEMORY_USED = "memory_used_bytes", "Memory"
    MEMORY_TOTAL = "memory_total_bytes", "Memory in all"
    PROCESS_MEMORY = "process_memory_bytes", "The program's memory"
    POWER = "power_watts", "Power"
    POWER_LIMIT = "power_limit_watts", "Power limit"
    TEMPERATURE = "temperature_celsius", "Temperature"
    SM_CLOCK = "sm_clock_mhz", "Core clock"
    SM_CLOCK_MAX = "sm_clock_max_mhz", "Top core clock"
    MEMORY_CLOCK = "memory_clock_mhz", "Memory clock"
    THROTTLE = "throttle_bits", "Throttle reasons"
    PCIE_RX = "pcie_rx_bytes_per_s", "PCIe in"
    PCIE_TX = "pcie_tx_bytes_per_s", "PCIe out"
    NVLINK_RX = "nvlink_rx_bytes_per_s", "NVLink in"
    NVLINK_TX = "nvlink_tx_bytes_per_s", "NVLink out"
    SM_ACTIVE = "sm_active_percent", "SM activity"
    TENSOR_ACTIVE = "tensor_active_percent", "Tensor activity"
    DRAM_ACTIVE = "dram_active_percent", "DRAM activity"
    GTT_USED = "gtt_used_bytes", "Host memory lent to it"
    GTT_TOTAL = "gtt_total_bytes", "Host memory that it may borrow"
    HOTSPOT = "hotspot_celsius", "Hottest spot"
    MEMORY_TEMPERATURE = "memory_temperature_celsius", "Memory temperature"
    ENERGY = "energy_joules", "Energy so far"
    IDLE_TIME = "idle_seconds", "Time asleep so far"


GaugeValues: TypeAlias = dict[Gauge, float | None]

LIMITS: dict[str, Gauge] = {
    Gauge.MEMORY_USED: Gauge.MEMORY_TOTAL,
    Gauge.SYSTEM_MEMORY_USED: Gauge.SYSTEM_MEMORY_TOTAL,
    Gauge.GTT_USED: Gauge.GTT_TOTAL,
    Gauge.POWER: Gauge.POWER_LIMIT,
    Gauge.SM_CLOCK: Gauge.SM_CLOCK_MAX,
}


class Throttle(IntEnum):
    """NVML's clock event reasons, to which other samplers translate. Its other bits say that the
    device is idle, or how it was configured."""

    POWER_CAP = 0x04
    SLOWDOWN = 0x08
    HEAT = 0x20
    HARDWARE_HEAT = 0x40
    POWER_BRAKE = 0x80


THROTTLE_REASONS = {
    Throttle.POWER_CAP: "its power cap",
    Throttle.SLOWDOWN: "a hardware slowdown",
    Throttle.HEAT: "heat",
    Throttle.HARDWARE_HEAT: "heat",
    Throttle.POWER_BRAKE: "the power brake",
}


def throttled_by(bits: int) -> str:
    """The reasons in a sample of `Gauge.THROTTLE`, in words; empty if there are none."""
    return " and ".join(dict.fromkeys(text for bit, text in THROTTLE_REASONS.items() if bits & bit))
