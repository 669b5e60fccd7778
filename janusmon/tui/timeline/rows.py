"""The rows that a run's timeline has: each device with its streams, then the host's threads."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache

import numpy as np

from janusmon.analysis.common.selection import on_lanes
from janusmon.model.catalog import Catalog
from janusmon.model.entities import LaneKind
from janusmon.model.events import CALLS, RANGES, WORK, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.hardware.vendors import vendor_of
from janusmon.tui.snapshot import Snapshot

_MAX_COUNTERS = 32
_MAX_THREADS = 256
_NUMBERED_THREAD = re.compile(r"thread -?\d+ \((.*)\)")
_HOST_GAUGES = {Gauge.CPU: "host CPU", Gauge.RSS: "host RSS"}

_Kinds = dict[int, set[int]]  # of event, on each lane
_Gauged = set[tuple[int | None, str]]  # a device, or None for the host, and a gauge


class Style(Enum):
    """How a row is drawn. Each value is its name and the kinds of event on it."""

    DEVICE = "device", WORK
    STREAM = "stream", (*WORK, Kind.WAIT)
    QUEUE = "queue", ()
    SECTIONS = "sections", (Kind.WARP,)
    RANGES = "ranges", (*RANGES, Kind.ANNOTATION)
    FRAMES = "frames", (Kind.FRAME,)  # apart, since sampled ones do not nest with the ranges
    CALLS = "calls", CALLS
    INSTANTS = "instants", (Kind.MARK, Kind.STEP, Kind.TENSOR)
    COUNTER = "counter", (Kind.COUNTER,)
    GAUGE = "gauge", ()

    @property
    def kinds(self) -> tuple[Kind, ...]:
        kinds: tuple[Kind, ...] = self.value[1]
        return kinds

    @property
    def nests(self) -> bool:
        return self in (Style.RANGES, Style.FRAMES)


_THREAD_ROWS = {
    Style.RANGES: "",
    Style.CALLS: " api",
    Style.INSTANTS: " marks",
    Style.FRAMES: " python",
}


@dataclass(frozen=True, slots=True)
class Row:
    """Rows are equal if they show the same thing, whatever has been learnt since."""

    style: Style
    owner: int | None  # the device of a device, queue, sections or gauge row; else the lane
    label: str = field(compare=False)  # indented if it belongs to the row above
    lanes: tuple[int, ...] = field(compare=False, default=())
    name: str = ""  # of a counter or gauge
    level: int = 0  # of nested ranges
    rank: int | None = field(compare=False, default=None)


def device_name(catalog: Catalog, device: int | None, ranked: bool = False) -> str:
    """Short enough for a row's label: GPU0, or r3 GPU0."""
    if device is None:
        return "device"
    known = catalog.devices[device]
    index = device if known.index is None else known.index
    name = f"{vendor_of(known).label}{index}" if str(index).lstrip("-").isdigit() else str(index)
    return f"r{known.rank} {name}" if ranked and known.rank is not None else name


@lru_cache(maxsize=1)
def outline(run: Snapshot) -> list[Row]:
    kinds = _kinds_by_lane(run)
    gauged = {(run.catalog.lanes[lane].device, name) for lane, name in _named(run, Kind.GAUGE)}
    threads = [lane for lane in kinds if run.catalog.lanes[lane].kind == LaneKind.THREAD]
    launched = any(Kind.LAUNCH in kinds[lane] for lane in threads)
    rows = [*_devices(run, kinds, gauged, launched), *_threads(run, kinds, threads)]
    counters = _named(run, Kind.COUNTER)[:_MAX_COUNTERS]
    return [
        *_side_by_side(rows),
        *(Row(Style.COUNTER, lane, name, (lane,), name) for lane, name in counters),
        *_gauges(gauged, None, _HOST_GAUGES),
    ]


def _devices(run: Snapshot, kinds: _Kinds, gauged: _Gauged, launched: bool) -> Iterator[Row]:
    catalog, kernels = run.catalog, run.totals.where(Kind.KERNEL)
    working = [lane for lane in kinds if kinds[lane] & {*WORK, Kind.ANNOTATION}]
    streams = _by_device(catalog, working, LaneKind.STREAM)
    sms = _by_device(catalog, kinds, LaneKind.SM)
    ranked = len(run.scopes) > 1 and run.sources is None
    computing = set(kernels.lane[~catalog.collectives()[kernels.name]].tolist())

    def warps(device: int | None, label: str) -> list[Row]:
        return [Row(Style.SECTIONS, device, label, tuple(sms[device]))] if device in sms else []

    devices = {*streams, *sms} or {device for device, _ in gauged} - {None}
    for device in sorted(devices, key=lambda each: _device_order(catalog, each)):
        name, lanes = device_name(catalog, device, ranked), tuple(streams.get(device, ()))
        if lanes:
            own = [Row(Style.DEVICE, device, name, lanes)]
            own += _streams(catalog, lanes, kinds, computing)
            own += [Row(Style.QUEUE, device, " queued", lanes)] * launched
            own += warps(device, " warps") + _gauges(gauged, device, {Gauge.MEMORY_USED: " memory"})
            yield from (replace(row, rank=_rank(catalog, lanes[0])) for row in own)
        else:  # it has no row of its own, so each of these names it
            labels = {Gauge.UTILIZATION: f"{name} util", Gauge.MEMORY_USED: f"{name} memory"}
            yield from warps(device, f"{name} warps") + _gauges(gauged, device, labels)


def _by_device(catalog: Catalog, ids: Iterable[int], kind: LaneKind) -> dict[int | None, list[int]]:
    found: dict[int | None, list[int]] = {}
    for lane in sorted(ids):
        if catalog.lanes[lane].kind == kind:
            found.setdefault(catalog.lanes[lane].device, []).append(lane)
    return found


def _gauges(gauged: _Gauged, device: int | None, labels: dict[Gauge, str]) -> list[Row]:
    return [Row(Style.GAUGE, device, labels[x], name=x) for x in labels if (device, x) in gauged]


def _kinds_by_lane(run: Snapshot) -> _Kinds:
    pairs = np.unique(run.totals.lane << 8 | run.totals.kind).tolist()
    begun = on_lanes(run.open, run.lanes)
    kinds: defaultdict[int, set[int]] = defaultdict(set)
    for pair in {*pairs, *(begun.lane.astype(np.int64) << 8 | begun.kind).tolist()}:
        kinds[pair >> 8].add(pair & 0xFF)
    return kinds


def _named(run: Snapshot, kind: Kind) -> list[tuple[int, str]]:
    own = run.totals.where(kind)
    pairs = zip(own.lane.tolist(), own.name.tolist(), strict=True)
    return [(lane, run.catalog.names[name]) for lane, name in pairs]


def _device_order(catalog: Catalog, device: int | None) -> tuple[int, int, str]:
    name = device_name(catalog, device)
    return 0 if device is None else catalog.devices[device].rank or 0, len(name), name


def _side_by_side(rows: list[Row]) -> list[Row]:
    """Every rank's device, and below them each rank's own rows."""
    if len({row.rank for row in rows} - {None}) < 2:
        return rows
    details = [row for row in rows if row.style is not Style.DEVICE]
    return [row for row in rows if row.style is Style.DEVICE] + [
        replace(row, label=" " * row.label.startswith(" ") + f"r{row.rank} {row.label.strip()}")
        if row.rank is not None
        else row
        for row in sorted(details, key=lambda row: (row.rank is None, row.rank))
    ]


def _rank(catalog: Catalog, lane: int) -> int | None:
    return catalog.sources[catalog.lanes[lane].source].rank


def _streams(
    catalog: Catalog, lanes: tuple[int, ...], kinds: _Kinds, computing: set[int]
) -> Iterator[Row]:
    idents = {lane: str(catalog.lanes[lane].ident) for lane in lanes}
    for lane in sorted(lanes, key=lambda each: (len(idents[each]), idents[each])):
        role = "comp" if lane in computing else "comm" if Kind.KERNEL in kinds[lane] else "copy"
        ident = f"s{idents[lane]}" if idents[lane].isdigit() else idents[lane]
        label = catalog.lanes[lane].name or f"{ident} {role}"
        yield Row(Style.STREAM, lane, f" {label}", (lane,))
        if Kind.ANNOTATION in kinds[lane]:
            yield Row(Style.RANGES, lane, "  ranges", (lane,))


def _is_main(catalog: Catalog, lane: int) -> bool:
    known = catalog.lanes[lane]
    process = catalog.sources[known.source]
    return str(known.ident) == str(process.pid)


def _thread_names(catalog: Catalog, lanes: list[int]) -> dict[int, str]:
    """Where threads of a rank share a name, all but the first go by their ids."""
    names, taken = {}, set()
    for lane in lanes:
        known = catalog.lanes[lane]
        numbered = _NUMBERED_THREAD.fullmatch(known.name or "")
        name = "main" if _is_main(catalog, lane) else numbered[1] if numbered else known.name
        key = _rank(catalog, lane), name
        generic = name == catalog.sources[known.source].name or key in taken
        names[lane] = name if name and not generic else f"t{str(known.ident)[-7:]}"
        taken.add(key)
    return names


def _threads(run: Snapshot, kinds: _Kinds, lanes: list[int]) -> Iterator[Row]:
    """The busiest ones: main threads first, then those that launch."""
    catalog, counts = run.catalog, {lane: x.count for lane, x in run.totals.by_lane().items()}
    lanes = sorted(lanes, key=lambda lane: (-counts.get(lane, 0), lane))[:_MAX_THREADS]
    lanes.sort(key=lambda x: (not _is_main(catalog, x), Kind.LAUNCH not in kinds[x], x))
    for lane, name in _thread_names(catalog, lanes).items():
        styles = [x for x in _THREAD_ROWS if kinds[lane] & {*x.kinds} - {Kind.STEP}]
        for at, style in enumerate(styles):
            label = _THREAD_ROWS[style] if at else name
            yield Row(style, lane, label, (lane,), rank=_rank(catalog, lane))
