"""Turns times as written into exact nanoseconds."""

import decimal
import re
from decimal import Decimal

import msgspec
import numpy as np

from janusmon.importers.target import TIME_LIMIT_NS
from janusmon.model.events import Ints

UNIT_NS = {"ns": 1, "us": 1000, "ms": 1_000_000, "s": 1_000_000_000}
NO_TIME = -TIME_LIMIT_NS
THOUSANDTHS_FIT_BELOW = 1 << 43  # in a double

_INTEGERS = msgspec.json.Decoder(list[int], strict=False)
_FLOATS = msgspec.json.Decoder(list[float], strict=False)
_FOURTH_DECIMAL = re.compile(rb"\.\d{4}")


def nanoseconds(times: list[msgspec.Raw], unit_ns: int) -> Ints:
    """NO_TIME stands for each that cannot be used."""
    written = msgspec.json.encode(times)
    try:
        if b"." not in written:
            whole = np.fromiter(_INTEGERS.decode(written), np.int64, len(times))
            limit = TIME_LIMIT_NS // unit_ns
            return np.where((whole > -limit) & (whole < limit), whole * unit_ns, NO_TIME)
        if unit_ns == 1000 and b"e" not in written and not _FOURTH_DECIMAL.search(written):
            values = np.fromiter(_FLOATS.decode(written), np.float64, len(times))
            if np.abs(values).max() < THOUSANDTHS_FIT_BELOW:
                floor: Ints = np.floor(values).astype(np.int64)
                thousandths: Ints = np.rint((values - floor) * 1000).astype(np.int64)
                return floor * 1000 + thousandths
    except (ValueError, OverflowError, RecursionError):
        pass
    return np.array([_exact(time, unit_ns) for time in times], dtype=np.int64)


def ends(start_ns: Ints, duration_ns: Ints) -> Ints:
    return np.where(duration_ns < 0, NO_TIME, start_ns + duration_ns)


def _exact(written: msgspec.Raw, unit_ns: int) -> int:
    try:
        value = Decimal(str(written, "ascii").strip('"')) * unit_ns
        return round(value) if abs(value) < TIME_LIMIT_NS else NO_TIME
    except (decimal.DecimalException, ValueError):
        return NO_TIME
