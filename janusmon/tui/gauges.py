"""Gauges and counters, as a value for each cell of a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from janusmon.model import units
from janusmon.model.entities import LaneKind
from janusmon.model.events import Events, Floats, Kind
from janusmon.model.gauges import LIMITS
from janusmon.model.intervals import Window
from janusmon.store.busy import Grid
from janusmon.tui.snapshot import Snapshot

_SECOND_NS = 10**9
_FRESH_NS = 5 * _SECOND_NS
"""A gauge holds its value this long, or for two of its sampling intervals. Then it is unknown."""

_SUFFIXES: dict[str, Callable[[float], str]] = {
    "_percent": "{:.0f}%".format,
    "_bytes": units.size,
    "_bytes_per_s": units.rate,
    "_watts": "{:.0f} W".format,
    "_celsius": "{:.0f}°C".format,
    "_mhz": "{:.0f} MHz".format,
}


def show(name: str, value: float | None) -> str:
    """A value in the unit that its name ends in."""
    if value is None or np.isnan(value):
        return units.UNKNOWN
    unit = (shown for suffix, shown in _SUFFIXES.items() if name.endswith(suffix))
    return next(unit, "{:.4g}".format)(value) if np.isfinite(value) else str(value)


def per_cell(samples: Events, grid: Grid, until_ns: int, hold_ns: int) -> Floats:
    """The mean of each cell's samples, which are in order; else the last one, if still held."""
    edges_ns = grid.edges_ns
    if not len(samples):
        return np.full(grid.cells, np.nan)
    at = np.searchsorted(samples.start_ns, edges_ns)
    inside = slice(at[0], at[-1])
    cell = (samples.start_ns[inside] - grid.start_ns) // grid.cell_ns
    sums, counts = np.bincount(cell, samples.sample[inside], grid.cells), np.diff(at)
    last = at[:-1] - 1
    held = (last >= 0) & (edges_ns[:-1] - samples.start_ns[last] <= hold_ns)
    before = np.where(held & (edges_ns[:-1] < until_ns), samples.sample[last], np.nan)
    return np.where(counts > 0, sums / np.maximum(counts, 1), before)


class LatestGauges(ABC):
    @abstractmethod
    def latest(self, device: int | None, name: str) -> float | None: ...

    def text(self, device: int | None, name: str) -> str:
        return show(name, self.latest(device, name))

    def ceiling(self, device: int | None, name: str) -> float | None:
        """What a gauge is measured against, where there is such a thing."""
        if name in LIMITS:
            return self.latest(device, LIMITS[name])
        return 100 if name.endswith(("_percent", "_celsius")) else None


class Readings(LatestGauges):
    """The gauges of some time, by device and name. The host's have no device."""

    def __init__(self, run: Snapshot, grid: Grid) -> None:
        end_ns = min(grid.window.end_ns, run.extent.end_ns)
        windows = [Window(grid.start_ns - _FRESH_NS, end_ns)]
        if grid.cell_ns > _FRESH_NS:  # Gauges are samples anyway, so a cell's last second will do.
            ends_ns = np.unique(np.minimum(grid.edges_ns[1:], end_ns)).tolist()
            windows = [Window(each - _SECOND_NS, each) for each in ends_ns]
        blocks = (block for each in windows for block in run.store.blocks(each, [Kind.GAUGE]))
        events = Events.concat(blocks).by_start()
        catalog = run.catalog
        self._working = {lane.device for lane in catalog.lanes if lane.kind == LaneKind.STREAM}
        hosts = {catalog.sources[source].host for source in run.sources or ()}

        def preference(each: int) -> tuple[bool, int]:
            return catalog.sources[catalog.lanes[each >> 32].source].host in hosts, -each

        # Several recordings may sample the same thing. The last one here, the best, is kept.
        key = events.lane.astype(np.int64) << 32 | events.name
        self._series: dict[tuple[int | None, str], Events] = {}
        for each in sorted(np.unique(key).tolist(), key=preference):
            lane, name = divmod(each, 1 << 32)
            self._series[catalog.lanes[lane].device, catalog.names[name]] = events[key == each]
        self._newest_ns = int(events.start_ns[-1]) if len(events) else end_ns

    @property
    def devices(self) -> list[int]:
        """Those that the program works on come first, before a laptop's idle graphics."""
        gauged = {device for device, _ in self._series if device is not None}
        return sorted(gauged, key=lambda device: (device not in self._working, device))

    def has(self, device: int | None, name: str) -> bool:
        return (device, name) in self._series

    def latest(self, device: int | None, name: str) -> float | None:
        samples = self._series.get((device, name))
        if samples is None or self._newest_ns - samples.start_ns[-1] > _hold_ns(samples):
            return None
        return float(samples.sample[-1])

    def history(self, device: int | None, name: str, grid: Grid, until_ns: int) -> Floats:
        samples = self._series.get((device, name), Events.empty())
        return per_cell(samples, grid, until_ns, _hold_ns(samples))


def _hold_ns(samples: Events) -> int:
    paces_ns = np.diff(samples.start_ns)
    return max(_FRESH_NS, 2 * int(np.median(paces_ns)) if len(paces_ns) else 0)
