"""The `kernels` and `transfers` tables that a Chrome trace carries beside its events."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from janusmon.model.events import WORK, Direction, Flag, Kind
from janusmon.store.store import Store


@dataclass
class _Sum:
    count: int = 0
    total_ns: int = 0
    size_bytes: int = 0
    sized: int = 0
    by_device: defaultdict[int | None, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def gigabytes_per_s(self) -> float | None:
        known = self.sized == self.count and self.total_ns
        return self.size_bytes / self.total_ns if known else None


def summary_tables(store: Store) -> dict[str, Any]:
    totals, catalog, span = store.totals(), store.catalog, store.extent(WORK)
    if span is None:
        return store.info.reported or {"kernels": {}, "transfers": {}}
    kernels: defaultdict[str, _Sum] = defaultdict(_Sum)
    transfers: defaultdict[str, _Sum] = defaultdict(_Sum)
    columns = [totals.kind, totals.lane, totals.name, totals.flags]
    columns += [totals.rows[key] for key in ("count", "total_ns", "size_bytes", "sized")]
    wanted = totals.is_kind(Kind.KERNEL, Kind.COPY)
    rows = zip(*(column[wanted].tolist() for column in columns), strict=True)
    for kind, lane, name, flags, count, total_ns, size_bytes, sized in rows:
        if kind == Kind.KERNEL:
            row = kernels[catalog.names[name]]
        else:
            row = transfers[direction_name(flags)]
        row.count += count
        row.total_ns += total_ns
        row.size_bytes += size_bytes
        row.sized += sized
        row.by_device[catalog.lanes[lane].device] += total_ns

    def kernel(row: _Sum) -> dict[str, Any]:
        device = max(row.by_device, key=row.by_device.__getitem__)
        span_ns = span.end_ns - span.start_ns
        return {
            "device": None if device is None else catalog.devices[device].index,
            "count": row.count,
            "execution_time_us": row.total_ns / 1000,
            "memory_bandwidth_gbps": row.gigabytes_per_s,
            "utilization_percent": min(100 * row.by_device[device] / max(span_ns, 1), 100),
        }

    return {
        "kernels": {name: kernel(row) for name, row in kernels.items()},
        "transfers": {
            name: {
                "count": row.count,
                "bytes": row.size_bytes if row.sized else None,
                "time_us": row.total_ns / 1000,
                "bandwidth_gbps": row.gigabytes_per_s,
            }
            for name, row in transfers.items()
        },
    }


def direction_name(flags: int) -> str:
    way = flags & Flag.DIRECTION
    return Direction(way if way < len(Direction) else 0).name
