"""The `kernels` and `transfers` tables that a Chrome trace carries beside its events."""

from typing import Any

from janusmon.model.events import WORK, Flag, Kind, direction_name
from janusmon.model.totals import Subtotal
from janusmon.store.store import Store


def summary_tables(store: Store) -> dict[str, Any]:
    catalog, span = store.catalog, store.extent(WORK)
    if span is None:
        return store.info.reported or {"kernels": {}, "transfers": {}}
    kernels, copies = (store.totals().where(kind) for kind in (Kind.KERNEL, Kind.COPY))
    ways = copies.flags & Flag.DIRECTION
    pairs = kernels.by((catalog.lane_devices()[kernels.lane] + 1) << 32 | kernels.name).items()
    busiest = {
        key & 0xFFFFFFFF: ((key >> 32) - 1, row.total_ns)
        for key, row in sorted(pairs, key=lambda pair: (pair[1].total_ns, -pair[0]))
    }

    def kernel(row: Subtotal, device: int, device_ns: int) -> dict[str, Any]:
        return {
            "device": None if device < 0 else catalog.devices[device].index,
            "count": row.count,
            "execution_time_us": row.total_ns / 1000,
            "memory_bandwidth_gbps": _gigabytes_per_s(row),
            "utilization_percent": min(100 * device_ns / max(span.duration_ns, 1), 100),
        }

    return {
        "kernels": {
            catalog.names[name]: kernel(row, *busiest[name])
            for name, row in kernels.by_name().items()
        },
        "transfers": {
            direction_name(code): {
                "count": row.count,
                "bytes": row.size_bytes if row.sized == row.count else None,
                "time_us": row.total_ns / 1000,
                "bandwidth_gbps": (rate := copies[ways == code].bytes_per_s) and rate / 1e9,
            }
            for code, row in copies.by(ways).items()
        },
    }


def _gigabytes_per_s(row: Subtotal) -> float | None:
    return row.size_bytes / row.total_ns if row.sized == row.count and row.total_ns else None
