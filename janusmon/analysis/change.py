"""Whether a time that is measured once a step has changed, beyond its noise.

A busy machine only ever adds time, and adds it unevenly. The fast end of a run's steps is
therefore what repeats from run to run, and the median and mean are not.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

QUANTILE = 0.1
_SIGMAS = 2.5
_DRIFT = 0.02  # two runs differ by about this much even when the steps within each agree
_MIN_CYCLES = 6
_MAX_PERIOD = 100


class Level(NamedTuple):
    """The time of an undisturbed step, and the range in which it may really lie."""

    value_ns: float
    low_ns: float | None = None  # None when there was one step, or none
    high_ns: float | None = None

    def times(self, factor: float) -> "Level":
        return Level(self.value_ns * factor, *(x and x * factor for x in self[1:]))


NOTHING = Level(0.0, 0.0, 0.0)


def level(values_ns: Floats) -> Level:
    """The fast end of the values. Those that follow a cycle count for their share of it."""
    if len(values_ns) < 2:
        return Level(float(values_ns[0])) if len(values_ns) else NOTHING
    phases = np.sort(_folded(values_ns, _period(values_ns)), axis=0)
    count = len(phases)
    rank = (count - 1) * QUANTILE
    margin = _SIGMAS * np.sqrt(count * QUANTILE * (1 - QUANTILE))
    ranks = np.clip([np.rint(rank), np.floor(rank - margin), np.ceil(rank + margin)], 0, count - 1)
    return Level(*phases[ranks.astype(np.int64)].mean(axis=1).tolist())


def _folded(values: Floats, period: int) -> Floats:
    return values[: len(values) // period * period].reshape(-1, period)


def _period(values: Floats) -> int:
    """The shortest cycle in which one step is slow every time, as noise would not be; else 1."""
    slow_ns = 1.1 * np.median(values)
    for period in range(2, min(len(values) // _MIN_CYCLES, _MAX_PERIOD) + 1):
        table = _folded(values, period)
        fastest = table.min(axis=0)
        if period > 2 and fastest.max() <= slow_ns:
            continue
        others = np.delete(table, fastest.argmax(), axis=1)
        if fastest.max() > 1.1 * np.quantile(others, 0.75):
            return period
    return 1


@dataclass(frozen=True, slots=True)
class Change:
    old_ns: int
    new_ns: int
    noise_ns: int | None  # the most that noise explains, in this direction; None if unknown

    @classmethod
    def between(cls, old: Level, new: Level) -> "Change":
        faster, slower = sorted([old, new], key=lambda each: each.value_ns)
        noise_ns = None
        if faster.high_ns is not None and slower.low_ns is not None:
            spread_ns = faster.high_ns - faster.value_ns + slower.value_ns - slower.low_ns
            noise_ns = round(max(spread_ns, _DRIFT * old.value_ns))
        return cls(round(old.value_ns), round(new.value_ns), noise_ns)

    @property
    def delta_ns(self) -> int:
        return self.new_ns - self.old_ns

    @property
    def share(self) -> float | None:
        """The change as a share of the old time."""
        return self.delta_ns / self.old_ns if self.old_ns else None

    @property
    def within_noise(self) -> bool:
        noise_ns = _DRIFT * self.old_ns if self.noise_ns is None else self.noise_ns
        return abs(self.delta_ns) <= noise_ns
