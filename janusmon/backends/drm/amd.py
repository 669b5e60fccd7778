"""The gauges of a card under amdgpu."""

import re
from pathlib import Path

from janusmon.backends.drm import gpu_metrics
from janusmon.backends.drm.cards import Card, read_bytes, read_number, read_text
from janusmon.backends.drm.gpu_metrics import GpuMetrics, Residencies
from janusmon.backends.drm.hwmon import Hwmon
from janusmon.model.entities import Attributes
from janusmon.model.gauges import Gauge, GaugeValues, Throttle

# The groups of SMU_THROTTLER_ bits in the kernel's amdgpu_smu.h
_POWER_BITS, _CURRENT_BITS, _HEAT_BITS = 0xFF, 0xFF << 16, 0xFFFF << 32
_BUSY_PERCENT, _HOT_CELSIUS, _NEAR_LIMIT = 50, 80, 0.85
_HELD_SHARE = 0.1  # of the cycles between two samples
_TEMPERATURES = Gauge.TEMPERATURE, Gauge.HOTSPOT, Gauge.MEMORY_TEMPERATURE


class AmdMeter:
    def __init__(self, card: Card) -> None:
        self._device, self._hwmon = card.folder / "device", Hwmon(card)
        self._residencies: Residencies | None = None
        self.properties: Attributes = {}
        if version := self._metrics().version:
            self.properties["gpu_metrics_version"] = "{}.{}".format(*version)
            if version[0] > 1:  # the formats of APUs
                self.properties["integrated"] = True

    def _metrics(self) -> GpuMetrics:
        return gpu_metrics.decode(read_bytes(self._device / "gpu_metrics"))

    def read(self, now_s: float) -> GaugeValues:
        device, hwmon, metrics = self._device, self._hwmon, self._metrics()
        activity = read_number(device / "mem_busy_percent")
        power = hwmon.file("power1_average"), hwmon.file("power1_input")
        values: GaugeValues = {
            Gauge.UTILIZATION: read_number(device / "gpu_busy_percent"),
            Gauge.MEMORY_ACTIVITY: metrics.memory_activity_percent
            if activity is None
            else activity,
            Gauge.MEMORY_USED: read_number(device / "mem_info_vram_used"),
            Gauge.MEMORY_TOTAL: read_number(device / "mem_info_vram_total"),
            Gauge.GTT_USED: read_number(device / "mem_info_gtt_used"),
            Gauge.GTT_TOTAL: read_number(device / "mem_info_gtt_total"),
            Gauge.POWER: read_number(*power, per=1e6),
            Gauge.POWER_LIMIT: hwmon.limit_watts("power1_cap"),
            Gauge.TEMPERATURE: hwmon.labelled("edge", "junction", per=1e3),
            Gauge.HOTSPOT: hwmon.labelled("junction", per=1e3),
            Gauge.MEMORY_TEMPERATURE: hwmon.labelled("mem", per=1e3),
            Gauge.SM_CLOCK: self._clock_mhz("sclk"),
            Gauge.SM_CLOCK_MAX: max(_levels_mhz(device / "pp_dpm_sclk"), default=None),
            Gauge.MEMORY_CLOCK: self._clock_mhz("mclk"),
        }
        before, self._residencies = self._residencies, metrics.residencies
        if metrics.throttlers is not None:
            values[Gauge.THROTTLE] = _borne_out(metrics.throttlers, values)
        elif before and metrics.residencies:
            values[Gauge.THROTTLE] = _held_between(before, metrics.residencies)
        return values

    def _clock_mhz(self, name: str) -> float | None:
        if (mhz := self._hwmon.labelled(name, per=1e6)) is not None:
            return mhz
        return next(iter(_levels_mhz(self._device / f"pp_dpm_{name}", r" *\*")), None)


def _levels_mhz(path: Path, mark: str = "") -> list[int]:
    """Lines such as `1: 789Mhz *`, where the star marks the level in use."""
    return [int(mhz) for mhz in re.findall(rf"(?i): *([0-9]{{1,6}})mhz{mark}", read_text(path))]


def _borne_out(throttlers: int, values: GaugeValues) -> int:
    """Cards set these bits while idle and cool too, so each needs another gauge to agree."""
    busy, watts, limit = map(values.get, (Gauge.UTILIZATION, Gauge.POWER, Gauge.POWER_LIMIT))
    if busy is not None and busy < _BUSY_PERCENT:
        return 0
    capped = watts is None or limit is None or watts >= _NEAR_LIMIT * limit
    hot = any((values[name] or 0) >= _HOT_CELSIUS for name in _TEMPERATURES)
    return (
        Throttle.POWER_CAP * bool(throttlers & _POWER_BITS and capped)
        | Throttle.SLOWDOWN * bool(throttlers & _CURRENT_BITS and capped)
        | Throttle.HEAT * bool(throttlers & _HEAT_BITS and hot)
    )


def _held_between(before: Residencies, now: Residencies) -> int | None:
    cycles, *held = (
        None if old is None or new is None else new - old
        for old, new in zip(before, now, strict=True)
    )
    if not cycles or cycles < 0 or all(count is None for count in held):
        return None
    prochot, power, *heat = ((count or 0) >= _HELD_SHARE * cycles for count in held)
    return Throttle.POWER_CAP * power | Throttle.HEAT * (prochot or any(heat))
