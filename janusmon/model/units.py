"""Numbers as people read them. Unknown is always "n/a"."""

from collections.abc import Callable
from typing import TypeAlias

UNKNOWN = "n/a"

OnProgress: TypeAlias = Callable[[float], None]
"""Told the share of a job that is done."""


def _scaled(value: float | None, units: tuple[str, ...]) -> str:
    if value is None:
        return UNKNOWN
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    decimals = 0 if step == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:.{decimals}f} {units[step]}"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def duration(nanoseconds: float | None) -> str:
    return _scaled(nanoseconds, ("ns", "µs", "ms", "s"))


def size(size_bytes: float | None) -> str:
    return _scaled(size_bytes, ("B", "kB", "MB", "GB", "TB"))


def rate(bytes_per_s: float | None) -> str:
    return UNKNOWN if bytes_per_s is None else size(bytes_per_s) + "/s"


def flops(count: float | None) -> str:
    return _scaled(count, tuple(f"{prefix}FLOP" for prefix in ("", *"kMGTPE")))


def flops_rate(flops_per_s: float | None) -> str:
    return UNKNOWN if flops_per_s is None else flops(flops_per_s) + "/s"


def bandwidth(size_bytes: float | None, nanoseconds: float | None) -> str:
    if size_bytes is None or not nanoseconds:
        return UNKNOWN
    return rate(size_bytes / nanoseconds * 1e9)


def percent(part: float | None, whole: float | None) -> str:
    """A share that reads 0% or 100% only when it is exactly that."""
    if part is None or not whole:
        return UNKNOWN
    share = 100 * part / whole
    if 0 < share < 1:
        return "<1%"
    return ">99%" if 99 < share < 100 else f"{share:.0f}%"
