"""Intervals, sizes, rates and lists of metrics, as users type them."""

import re

from janusmon.model.errors import JanusError
from janusmon.model.metrics import METRICS

_QUANTITY = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-zµ]*)\s*")
_PEAK = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e\+?\d+)?)\s*([kmgtp]?)(?:flops?|b|bps)?(?:/s)?\s*")
_NANOSECONDS = {"us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def _parse(text: str, units: dict[str, int]) -> float | None:
    found = _QUANTITY.fullmatch(text.lower())
    return float(found[1]) * units[found[2]] if found and found[2] in units else None


def parse_interval(text: str) -> int:
    interval_ns = _parse(text, _NANOSECONDS)
    if interval_ns is None or not 10**6 <= interval_ns <= 3600 * 10**9:
        raise JanusError(
            f"--profile-interval={text} is not a time from 1ms to 3600s; try 100ms or 2s"
        )
    return round(interval_ns)


def parse_duration(text: str) -> int:
    duration_ns = _parse(text, _NANOSECONDS | {"m": 60 * 10**9, "h": 3600 * 10**9})
    if duration_ns is None or not 10**6 <= duration_ns <= 10**18:
        raise JanusError(f"--duration={text} is not a time of 1ms or more; try 30s, 5m or 2h")
    return round(duration_ns)


def parse_keep(text: str) -> int:
    size_bytes = _parse(text, _BYTES)
    if size_bytes is None or not 10**6 <= size_bytes <= 10**18:
        raise JanusError(f"--keep={text} is not a size of 1MB or more; try 500MB or 2GB")
    return round(size_bytes)


def parse_overhead(text: str) -> float:
    """A share of the time. The sign is required, since 0.5 could be meant either way."""
    found = _QUANTITY.fullmatch(text.strip()[:-1]) if text.strip().endswith("%") else None
    if not found or found[2] or not 0.01 <= float(found[1]) <= 100:
        raise JanusError(f"--max-overhead={text} is not a percentage from 0.01% to 100%; try 1%")
    return float(found[1]) / 100


def parse_peak(option: str, text: str | None, example: str) -> float | None:
    """FLOPs or bytes a second. A small number is refused, since it was meant in another unit."""
    if text is None:
        return None
    found = _PEAK.fullmatch(text.lower())
    peak = float(found[1]) * 1000 ** " kmgtp".index(found[2] or " ") if found else 0
    if not 1e6 <= peak <= 1e24:
        raise JanusError(f"{option}={text} is not a rate of 1M a second or more; try {example}")
    return peak


def parse_metrics(text: str) -> tuple[str, ...]:
    asked = [name.strip() for name in text.split(",") if name.strip()] or [""]
    for name in asked:
        if name not in (*METRICS, "all"):
            raise JanusError(
                f"unknown metric '{name}'; choose from {', '.join(METRICS)}. "
                "If --metrics is the program's own option, write: janus monitor -- PROGRAM ARG..."
            )
    return tuple(name for name in METRICS if name in asked or "all" in asked)
