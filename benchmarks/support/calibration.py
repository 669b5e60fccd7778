"""Targets for time are ratios to a fixed loop, so that they mean the same on any processor."""

import time
from functools import cache
from typing import Literal

import numpy as np

REFERENCE_LOOP_MS = 4.0
"""At least what the loop takes on a shared AMD Zen 5 core, so that no target is looser there."""

_TRIES = 3000  # some seconds, since a shared core can be slow for a while


def _loop(numbers: np.ndarray) -> None:
    """The interpreter's work and NumPy's, as janus is made of both."""
    counts: dict[str, int] = {}
    for at in range(10_000):
        key = f"name {at % 100}"
        counts[key] = counts.get(key, 0) + at
    numbers.take(np.argsort(numbers, kind="stable")).cumsum()


@cache
def loop_ms() -> float:
    """The best of many tries, so that a busy machine earns no allowance."""
    numbers, times_s = np.random.default_rng(0).integers(1 << 40, size=20_000), []
    for _ in range(_TRIES):
        began = time.perf_counter()
        _loop(numbers)
        times_s.append(time.perf_counter() - began)
    return min(times_s) * 1000


def slowness() -> float:
    """How many times as long as the reference processor this one takes, if it is slower."""
    return max(loop_ms() / REFERENCE_LOOP_MS, 1)


def paced(most: float) -> tuple[Literal["<="], float]:
    """The target for a time, or a share of a core, that is `most` on the reference processor."""
    return "<=", most * slowness()
