"""The lanes that a report draws, and their busy time."""

from collections import Counter
from dataclasses import dataclass

from janusmon.analysis.common.labels import lane_label
from janusmon.model.entities import LaneKind
from janusmon.model.events import CALLS, RANGES, WORK, Ints, Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.model.tracks import Layer, Track
from janusmon.store.busy import Grid
from janusmon.store.store import Store

DRAWN = (*WORK, *CALLS, *RANGES, Kind.FRAME)
_MAX_STREAMS, _MAX_THREADS = 48, 16
_LAYERS = {
    LaneKind.STREAM: (Layer.ANY, Layer.COMPUTE, Layer.COMM, Layer.COPY),
    LaneKind.THREAD: (Layer.ANY, Layer.CALLS, Layer.BLOCKED, Layer.RANGES),
}
_HEIGHTS = "▁▂▃▄▅▆▇"


@dataclass(frozen=True, slots=True, eq=False)
class DrawnLane:
    lane: int
    label: str
    is_stream: bool
    busy_ns: dict[Layer, Ints]  # in each cell
    missing: Intervals  # lost or undelivered, so not known to be idle


def drawn_extent(store: Store) -> Window | None:
    """All that there is to draw, including what never ended."""
    ended, begun = store.extent(DRAWN), store.open_events().only(*DRAWN)
    times_ns = [*(ended or ()), *begun.start_ns.tolist(), *begun.end_ns.tolist()]
    return Window(min(times_ns), max(times_ns) + 1) if times_ns else None


def grid_over(window: Window, max_cells: int) -> Grid:
    cell_ns = -(-window.duration_ns // max_cells)
    return Grid(window.start_ns, cell_ns, -(-window.duration_ns // cell_ns))


def drawn_lanes(store: Store, grid: Grid) -> tuple[list[DrawnLane], int]:
    """The busiest threads and streams, by process; and how many more there are."""
    catalog, begun = store.catalog, store.open_events().only(*DRAWN)
    time_ns = Counter({at: x.total_ns for at, x in store.totals().where(*DRAWN).by_lane().items()})
    for event in begun.rows():
        time_ns[event.lane] += event.duration_ns
    used = sorted(time_ns, key=lambda lane: (-time_ns[lane], lane))
    chosen = [
        *[lane for lane in used if catalog.lanes[lane].kind == LaneKind.THREAD][:_MAX_THREADS],
        *[lane for lane in used if catalog.lanes[lane].kind == LaneKind.STREAM][:_MAX_STREAMS],
    ]

    def place(lane: int) -> tuple[int, ...]:
        found = catalog.lanes[lane]
        return catalog.sources[found.source].rank or 0, found.source, found.kind, found.device or 0

    tracks = [Track(lane, layer) for lane in chosen for layer in _LAYERS[catalog.lanes[lane].kind]]
    busy = store.busy(tracks, grid)
    found = []
    for lane in sorted(chosen, key=place):
        kind, source = catalog.lanes[lane].kind, [catalog.lanes[lane].source]
        missing = store.lost(source, work=kind == LaneKind.STREAM)
        missing |= store.untraced(grid.window, source)
        if kind == LaneKind.STREAM:
            missing |= store.undelivered(source)
        busy_ns = {layer: busy[Track(lane, layer)] for layer in _LAYERS[kind]}
        label = lane_label(catalog, lane)
        found.append(
            DrawnLane(lane, label, kind == LaneKind.STREAM, busy_ns, missing.clip(grid.window))
        )
    return found, len(used) - len(chosen)


def bars(amounts: Ints, full: int) -> list[str]:
    """A character for each amount. Only nothing is blank, and only `full` is solid."""
    return [
        " " if amount <= 0 else "█" if amount >= full else _HEIGHTS[amount * len(_HEIGHTS) // full]
        for amount in amounts.tolist()
    ]
