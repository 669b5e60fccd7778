"""The gauges of a card under i915 or xe. Clocks and throttling are those of its first GT."""

from janusmon.backends.drm.cards import Card, read_number
from janusmon.backends.drm.hwmon import Hwmon
from janusmon.model.entities import Attributes
from janusmon.model.gauges import Gauge, GaugeValues, Throttle

_POWER_WINDOW_S = 0.25
_LONG_GAP_S = 60  # the driver misses a wrap of the counter if nobody reads it
_REASONS = {
    Throttle.POWER_CAP: ("pl1", "pl2", "pl4"),
    Throttle.HEAT: ("thermal", "prochot", "ratl", "vr_thermalert"),
}


class IntelMeter:
    def __init__(self, card: Card) -> None:
        self.properties: Attributes = {}
        self._hwmon = Hwmon(card)
        self._energy: tuple[float, list[float | None]] | None = None
        top = card.folder
        if card.driver == "xe":
            gt = top / "device/tile0/gt0"
            self._clock, self._top_clock = [gt / "freq0/act_freq"], [gt / "freq0/rp0_freq"]
            self._idle = [gt / "gtidle/idle_residency_ms"]
            self._status = gt / "freq0/throttle/status"
            self._reason = "reason_"
        else:  # Before Linux 5.19 there is no gt folder.
            gt = top / "gt/gt0"
            self._clock = [gt / "rps_act_freq_mhz", top / "gt_act_freq_mhz"]
            self._top_clock = [gt / "rps_RP0_freq_mhz", top / "gt_RP0_freq_mhz"]
            self._idle = [gt / "rc6_residency_ms", top / "power/rc6_residency_ms"]
            self._status = gt / "throttle_reason_status"
            self._reason = "throttle_reason_"

    def read(self, now_s: float) -> GaugeValues:
        hwmon = self._hwmon
        joules = [read_number(hwmon.file(f"energy{n}_input"), per=1e6) for n in (1, 2)]
        celsius = hwmon.labelled("pkg", per=1e3)
        if celsius is None:
            celsius = read_number(hwmon.file("temp1_input"), per=1e3)
        return {
            Gauge.POWER: self._watts(now_s, joules),
            Gauge.POWER_LIMIT: hwmon.limit_watts("power1_max", "power2_max", "power1_cap"),
            Gauge.ENERGY: next(filter(None, joules), None),
            Gauge.TEMPERATURE: celsius,
            Gauge.MEMORY_TEMPERATURE: hwmon.labelled("vram", per=1e3),
            Gauge.SM_CLOCK: read_number(*self._clock),
            Gauge.SM_CLOCK_MAX: read_number(*self._top_clock),
            Gauge.IDLE_TIME: read_number(*self._idle, per=1e3),
            Gauge.THROTTLE: self._throttle(),
        }

    def _watts(self, now_s: float, joules: list[float | None]) -> float | None:
        """From the card's counter, or the package's where the card's stands still."""
        then_s, before = self._energy or (now_s - _LONG_GAP_S - 1, joules)
        if now_s - then_s < _POWER_WINDOW_S:
            return None
        self._energy = now_s, joules
        for old, new in zip(before, joules, strict=True):
            if old and new and new > old and now_s - then_s <= _LONG_GAP_S:
                return round((new - old) / (now_s - then_s), 1)
        return None

    def _throttle(self) -> float | None:
        if not (status := read_number(self._status)):
            return status
        reasons = (
            bit
            for bit, names in _REASONS.items()
            if any(read_number(self._status.with_name(self._reason + name)) for name in names)
        )
        return sum(reasons) or Throttle.SLOWDOWN
