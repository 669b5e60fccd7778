"""Totals by kernel, copy direction, range and warp section."""

from typing import Any

import numpy as np

from janusmon.analysis.common.totals import KernelTotal, NamedTotal, Tables, TransferTotal
from janusmon.importers.naming import copy_flags
from janusmon.model.catalog import Catalog
from janusmon.model.entities import Attributes
from janusmon.model.events import RANGES, Flag, Kind, direction_name
from janusmon.model.totals import Totals, rate_of_sized

Percentiles = dict[int, tuple[int, int]]
"""The 50th and 95th percentile of each kernel name."""


def tables(
    totals: Totals,
    catalog: Catalog,
    reported: Attributes | None = None,
    exact: Percentiles | None = None,
) -> Tables:
    """Percentiles are within 1% unless `exact` gives them.

    `reported` is the summary of a profile, which stands in when there are no events.
    """
    memsets = totals.where(Kind.MEMSET)
    kernels, transfers = _kernels(totals, catalog, exact), _transfers(totals)
    if reported and not kernels and not transfers:
        kernels, transfers = _reported_kernels(reported), _reported_transfers(reported)
    return Tables(
        tuple(sorted(kernels, key=lambda row: (-row.total_ns, row.name))),
        tuple(sorted(transfers, key=lambda row: -row.total_ns)),
        NamedTotal("memset", memsets.count, memsets.total_ns),
        _named(totals, catalog, *RANGES),
        _named(totals, catalog, Kind.WARP),
    )


def _named(totals: Totals, catalog: Catalog, *kinds: Kind) -> tuple[NamedTotal, ...]:
    rows = totals.where(*kinds).by_name().items()
    found = [NamedTotal(catalog.names[name], row.count, row.total_ns) for name, row in rows]
    return tuple(sorted(found, key=lambda row: (-row.total_ns, row.name)))


def _kernels(totals: Totals, catalog: Catalog, exact: Percentiles | None) -> list[KernelTotal]:
    if exact is None:
        p50, p95 = totals.kernel_percentiles(0.5), totals.kernel_percentiles(0.95)
        exact = {name: (p50[name], p95[name]) for name in p50}
    found = []
    for name, row in totals.where(Kind.KERNEL).by_name().items():
        p50_ns, p95_ns = (min(max(value, row.min_ns), row.max_ns) for value in exact[name])
        known = row.sized == row.count and row.size_bytes and row.total_ns
        rate = row.size_bytes / row.total_ns * 1e9 if known else None
        times_ns = row.total_ns, row.min_ns, p50_ns, p95_ns, row.max_ns
        found.append(KernelTotal(catalog.names[name], row.count, *times_ns, rate))
    return found


def _transfers(totals: Totals) -> list[TransferTotal]:
    copies, found = totals.where(Kind.COPY), []
    for code in np.unique(copies.flags & Flag.DIRECTION).tolist():
        own = copies[copies.flags & Flag.DIRECTION == code]
        pageable = own[own.flags & Flag.PAGEABLE != 0].count
        sums = own.count, own.total_ns, own.size_bytes
        found.append(TransferTotal(direction_name(code), *sums, pageable, own.bytes_per_s))
    return found


def _number(entry: Any, key: str, scale: float = 1) -> int | None:
    value = entry.get(key) if isinstance(entry, dict) else None
    return round(value * scale) if isinstance(value, int | float) and np.isfinite(value) else None


def _reported_kernels(reported: Attributes) -> list[KernelTotal]:
    return [
        KernelTotal(
            name,
            _number(entry, "count"),
            _number(entry, "execution_time_us", 1e3) or 0,
            bytes_per_s=_number(entry, "memory_bandwidth_gbps", 1e9),
        )
        for name, entry in reported.get("kernels", {}).items()
    ]


def _reported_transfers(reported: Attributes) -> list[TransferTotal]:
    entries: dict[str, list[Any]] = {}
    for name, entry in reported.get("transfers", {}).items():
        entries.setdefault(direction_name(copy_flags(name)), []).append(entry)
    found = []
    for direction, listed in entries.items():
        sizes = [_number(entry, "bytes") for entry in listed]
        times_ns = [_number(entry, "time_us", 1e3) or 0 for entry in listed]
        found.append(
            TransferTotal(
                direction,
                sum(_number(entry, "count") or 1 for entry in listed),
                sum(times_ns),
                None if None in sizes else sum(filter(None, sizes)),
                bytes_per_s=rate_of_sized(sizes, times_ns),
            )
        )
    return found
