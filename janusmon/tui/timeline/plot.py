"""One frame's worth of a timeline: a row of cells, and a figure, for each lane on screen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from janusmon.model.events import WORK, Events, Ints, Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.model.names import short_name
from janusmon.model.tracks import Layer, Track, layers
from janusmon.model.units import duration, percent
from janusmon.store.busy import Grid
from janusmon.tui import gauges
from janusmon.tui.draw.cells import (
    BOX_CELLS,
    LOST,
    PENDING,
    Cells,
    heights,
    name_ink,
    nearest_edges,
)
from janusmon.tui.draw.charts import HEADROOM
from janusmon.tui.draw.text import Line, Span, fit, right
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import nesting
from janusmon.tui.timeline.rows import Row, Style
from janusmon.tui.timeline.surroundings import Surroundings
from janusmon.tui.timeline.viewport import ROUND_NS

LABEL_CELLS = 13
FIGURE_CELLS = 8
MARGINS = LABEL_CELLS + FIGURE_CELLS

_WORK_INKS = {Layer.COMPUTE: "compute", Layer.COMM: "comm", Layer.COPY: "copy"}
_CALL_INKS = {Layer.CALLS: "host", Layer.BLOCKED: "wait"}
_INKS = {**_WORK_INKS, **_CALL_INKS, Layer.WAIT: "idle"}
_INSTANTS: dict[int, str] = {Kind.MARK: "●", Kind.STEP: "|", Kind.TENSOR: "◆"}
_LOADED = tuple({kind for style in Style for kind in style.kinds} - {Kind.WARP})
_GAP_LABEL_CELLS = 14


class Drawn(NamedTuple):
    cells: Cells
    figure: str = ""


def framed(label: Line, drawn: Drawn, extra_figure_cells: int = 0) -> Line:
    figure = right([Span(drawn.figure)], FIGURE_CELLS + extra_figure_cells)
    return [*fit(label, LABEL_CELLS - 1), Span(" "), *drawn.cells.line(), *figure]


def row_label(row: Row, chosen: bool = False) -> Line:
    ink = "accent bold" if chosen else "dim" if row.label.startswith(" ") else "bold"
    return [Span(">" if chosen else " ", ink), Span("" if row.level else row.label, ink)]


def busy(run: Snapshot, tracks: Sequence[Track], grid: Grid) -> dict[Track, Ints]:
    """The store is exact for cells of a round width, so others are summed from such cells."""
    round_ns = max(each for each in ROUND_NS if grid.cell_ns % each == 0)
    parts = grid.cell_ns // round_ns
    found = run.store.busy(tracks, Grid(grid.start_ns, round_ns, grid.cells * parts))
    seen = grid.edges_ns[:-1] < run.extent.end_ns  # a frozen view hides what came since
    return {track: row.reshape(-1, parts).sum(axis=1) * seen for track, row in found.items()}


@dataclass(eq=False)
class Plot:
    """Bars are exact at any zoom. Boxes and labels need the events, so only up to `max_events`."""

    run: Snapshot
    grid: Grid
    max_events: int
    search: Pattern | None = None
    readings: gauges.Readings | None = None
    surroundings: Surroundings | None = None

    @cached_property
    def _by_lane(self) -> dict[int, Events] | None:
        store, window = self.run.store, self.grid.window
        if not self.max_events or store.estimate(window, _LOADED) > self.max_events:
            return None
        blocks = [*store.blocks(window, _LOADED), self._open[~self._open.is_kind(*WORK)]]
        found: dict[int, list[Events]] = {}
        for events in filter(len, blocks):
            if np.count_nonzero(np.diff(events.lane)) > 256:
                events = events[np.argsort(events.lane, kind="stable")]
            cuts = (np.flatnonzero(np.diff(events.lane)) + 1).tolist()
            for first, last in zip([0, *cuts], [*cuts, len(events)], strict=True):
                found.setdefault(int(events.lane[first]), []).append(events[first:last])
        return {lane: Events.concat(parts) for lane, parts in found.items()}

    @cached_property
    def _open(self) -> Events:
        begun = self.run.open
        return begun[self.grid.window.touches(begun.start_ns, begun.end_ns)]

    @cached_property
    def _nested(self) -> dict[int, tuple[Events, Ints]]:
        ranges = {lane: x.only(*Style.RANGES.kinds) for lane, x in (self._by_lane or {}).items()}
        boxed_ns = self.grid.cell_ns * BOX_CELLS
        return {lane: (x, nesting.levels(x, boxed_ns)) for lane, x in ranges.items() if len(x)}

    @property
    def detailed(self) -> bool:
        return self._by_lane is not None

    def depth(self, row: Row) -> int:
        """How many lines a row needs here."""
        nested = self._nested.get(row.lanes[0]) if row.style is Style.RANGES else None
        return 1 if nested is None else int(nested[1].max()) + 1

    def events(self, row: Row) -> Events:
        """Those drawn on a row; none unless the plot is `detailed`."""
        if row.style is Style.RANGES:
            events, level = self._nested.get(row.lanes[0], (Events.empty(), np.zeros(0, int)))
            return events[level == row.level]
        lanes = self._by_lane or {}
        found = Events.concat(lanes[x].only(*row.style.kinds) for x in row.lanes if x in lanes)
        return found[found.name == self.run.catalog.find_name(row.name)] if row.name else found

    def draw(self, rows: Sequence[Row]) -> list[Drawn]:
        tracks = [track for row in rows for track in self._tracks(row)]
        times = busy(self.run, tracks, self.grid) if tracks else {}
        drawn = [self._draw(row, times) for row in rows]
        if self.search is not None:
            for row, (cells, _) in zip(rows, drawn, strict=True):
                self._underline(cells, self.events(row), self.search)
        return drawn

    def _tracks(self, row: Row) -> list[Track]:
        """The row's whole first, then the classes that colour it."""
        match row.style:
            case Style.DEVICE if row.owner is not None:
                whole, classes = Track(row.owner, Layer.DEVICE), _WORK_INKS
            case Style.DEVICE | Style.STREAM:
                whole, classes = Track(row.lanes[0], Layer.ANY), _WORK_INKS
            case Style.CALLS:
                whole, classes = Track(row.lanes[0], Layer.ANY), _CALL_INKS
            case Style.RANGES if not self.detailed and not row.level:
                return [Track(row.lanes[0], Layer.RANGES)]
            case Style.SECTIONS:
                return [Track(lane, Layer.WARPS) for lane in row.lanes]
            case _:
                return []
        return [whole, *(Track(lane, layer) for layer in classes for lane in row.lanes)]

    def _draw(self, row: Row, times: dict[Track, Ints]) -> Drawn:
        tracks = [times[track] for track in self._tracks(row)]
        cell_ns = self.grid.cell_ns
        match row.style:
            case Style.DEVICE | Style.STREAM | Style.CALLS:
                return self._timed(row, tracks[0], tracks[1:])
            case Style.RANGES:
                return self._ranges(row, tracks[0] if tracks else None)
            case Style.SECTIONS:
                return Drawn(Cells.bars(heights(sum(tracks), cell_ns * len(tracks)), "comm"))
            case Style.INSTANTS:
                return self._instants(row)
            case Style.QUEUE:
                return self._queue(row)
            case _:
                return self._samples(row)

    def _cover(self, spans: Intervals) -> Ints:
        return np.diff(spans.covered_before(self.grid.edges_ns))

    @cached_property
    def _seen_ns(self) -> Ints:
        """How much of each cell lies within the run."""
        return np.diff(self.grid.edges_ns.clip(*self.run.extent))

    def columns(self, window: Window) -> tuple[int, int]:
        """The cells that something of that time is drawn on: at least one."""
        first, last = nearest_edges(self.grid, np.array(window))
        start = (window.start_ns - self.grid.start_ns) // self.grid.cell_ns
        return (first, last) if last - first >= BOX_CELLS else (start, max(last, start + 1))

    def _timed(self, row: Row, busy_ns: Ints, classes_ns: list[Ints]) -> Drawn:
        inks = np.array([*(_CALL_INKS if row.style is Style.CALLS else _WORK_INKS).values()])
        if row.style is not Style.DEVICE:  # or it would run together with the row above
            inks = np.char.add(inks, "_soft")
        by_class = np.reshape(classes_ns, (len(inks), len(row.lanes), -1)).sum(axis=1)
        # An empty cell takes its neighbour's colour, since each change of colour costs output.
        painted = np.maximum.accumulate(np.where(busy_ns > 0, np.arange(len(busy_ns)), 0))
        levels = heights(busy_ns, self.grid.cell_ns)
        cells = Cells.bars(levels, inks[by_class.argmax(axis=0)[painted]].tolist())
        lost, pending = self._missing(row)
        cells.fill((self._cover(pending) > 0) & (busy_ns == 0), PENDING, "idle")
        cells.fill(self._cover(lost) > 0, LOST, "bad")
        events = self.events(row)
        if row.style is Style.DEVICE:
            self._label_gaps(cells, Intervals.of(events) | lost | pending)
        else:
            self._boxes(cells, events, set(np.flatnonzero(levels % 8).tolist()))
        if row.style is Style.STREAM:
            self._unfinished(cells, row)
        seen_ns = self._seen_ns
        unknown_ns = np.minimum(self._cover(lost | pending), np.maximum(seen_ns - busy_ns, 0))
        known_ns = int(np.maximum(seen_ns - unknown_ns, busy_ns).sum())
        return Drawn(cells, percent(int(busy_ns.sum()), known_ns))

    def _missing(self, row: Row) -> tuple[Intervals, Intervals]:
        """The time that was lost, and the time for which work may yet arrive."""
        run = self.run
        sources = {run.catalog.lanes[lane].source for lane in row.lanes}
        pending = Intervals.empty()
        if row.style is not Style.CALLS:
            begun = self._open[np.isin(self._open.lane, row.lanes)]
            pending = run.store.undelivered(sources) | Intervals.of(begun.only(*WORK))
        return run.store.lost(sources).clip(run.extent), pending.clip(run.extent)

    def _unfinished(self, cells: Cells, row: Row) -> None:
        """Name the oldest work that has not ended, if its wait is long enough to write on."""
        begun = self._open[self._open.is_kind(*WORK) & (self._open.lane == row.lanes[0])]
        waiting = [at for at, glyph in enumerate(cells.glyphs) if glyph == PENDING]
        if len(begun) and len(waiting) >= _GAP_LABEL_CELLS:
            label = f" {short_name(self.run.catalog.names[begun.name[0]])}: not finished "
            cells.write(waiting[0] + 1, label[: len(waiting) - 2], "warning")

    def _boxes(self, cells: Cells, events: Events, partly: Collection[int] = ()) -> None:
        """A cell that is only `partly` busy stays a bar, so that no box hides a gap."""
        grid, catalog = self.grid, self.run.catalog
        wide = events[events.duration_ns >= grid.cell_ns * BOX_CELLS]
        wide = wide[np.lexsort((-wide.duration_ns, wide.kind == int(Kind.WAIT)))]
        edges = nearest_edges(grid, wide.start_ns), nearest_edges(grid, wide.end_ns)
        unended = set(self._open.rows())
        for event, layer, begin, end in zip(
            wide.rows(), layers(wide, catalog), *edges, strict=True
        ):
            begin, end = begin + (begin in partly), end - (end - 1 in partly)
            if layer != Layer.WAIT or set(cells.glyphs[max(begin, 0) : end]) == {" "}:
                name = catalog.names[event.name]
                ink = _INKS.get(layer) or name_ink(name)
                cells.box(begin, end, short_name(name), ink, event in unended)

    def _label_gaps(self, cells: Cells, filled: Intervals) -> None:
        if len(filled) < 2 or not self.detailed:
            return
        starts_ns, ends_ns = filled.end_ns[:-1], filled.start_ns[1:]
        wide = ends_ns - starts_ns >= self.grid.cell_ns * _GAP_LABEL_CELLS
        for start_ns, end_ns in zip(starts_ns[wide].tolist(), ends_ns[wide].tolist(), strict=True):
            self.label_gap(cells, start_ns, end_ns, "dim")

    def label_gap(self, cells: Cells, start_ns: int, end_ns: int, ink: str) -> None:
        grid = self.grid
        first = max(-((grid.start_ns - start_ns) // grid.cell_ns), 0)
        room = min((end_ns - grid.start_ns) // grid.cell_ns, grid.cells) - first - 2
        length = duration(end_ns - start_ns)
        label = next((x for x in (f" idle {length} ", length, "") if len(x) <= room), None)
        if label is not None:
            cells.write(first, f"<{label.center(room, '-')}>", ink)

    def _ranges(self, row: Row, busy_ns: Ints | None) -> Drawn:
        events = self.events(row)
        if busy_ns is None:
            busy_ns = self._cover(Intervals.of(events).clip(self.run.extent))
        cells = Cells.bars(heights(busy_ns, self.grid.cell_ns), "idle")
        self._boxes(cells, events)
        return Drawn(cells)

    def _instants(self, row: Row) -> Drawn:
        grid, catalog = self.grid, self.run.catalog
        events = self.events(row)
        faulty = [x for x in np.unique(events.attrs) if catalog.attrs[x].get("nan_count")]
        events = replace(events, flags=np.isin(events.attrs, faulty).astype(np.uint8))
        # Of those that share a cell, the one shown is a tensor with NaNs, else any tensor.
        events = events[np.lexsort((events.kind, events.flags))[::-1]]
        columns, firsts = np.unique((events.start_ns - grid.start_ns) // grid.cell_ns, True)
        cells = Cells(grid.cells)
        rooms = np.diff(columns, append=grid.cells + 1) - 2
        for column, room, event in zip(columns, rooms, events[firsts].rows(), strict=True):
            name = "NaN " * event.flags + short_name(catalog.names[event.name])
            label = name[:room] if room >= 3 and event.kind != Kind.STEP else ""
            ink = "bad bold" if event.flags else "dim" if event.kind == Kind.STEP else "warning"
            cells.write(int(column), _INSTANTS[event.kind] + label, ink)
        return Drawn(cells)

    def _queue(self, row: Row) -> Drawn:
        depths = self.surroundings.deepest(row.owner, self.grid) if self.surroundings else None
        if depths is None or depths.max() < 0:
            return Drawn(Cells(self.grid.cells))
        cells = Cells.bars(heights(depths, depths.max()), "idle")
        cells.fill((depths < 0) & (self._seen_ns > 0), "·", "rule")
        return Drawn(cells, f"≤{depths.max():,}")

    def _samples(self, row: Row) -> Drawn:
        until_ns, top = self.run.extent.end_ns, None
        if row.style is Style.COUNTER:
            values = gauges.per_cell(self.events(row).by_start(), self.grid, until_ns, 1 << 62)
        elif self.readings is not None:
            values = self.readings.history(row.owner, row.name, self.grid, until_ns)
            top = gauges.ceiling(self.readings, row.owner, row.name)
        else:
            values = np.full(self.grid.cells, np.nan)
        known = values[np.isfinite(values)]
        low = known.min(initial=0)
        levels = heights(values - low, max((known.max(initial=0) - low) * HEADROOM, top or 0))
        cells = Cells.bars(np.maximum(levels, np.isfinite(values)), "host_soft")
        return Drawn(cells, gauges.show(row.name, known[-1] if len(known) else None))

    def _underline(self, cells: Cells, events: Events, search: Pattern) -> None:
        grid = self.grid
        hits = events[search.names(self.run.catalog)[events.name]]
        spans = Intervals.merge(hits.start_ns, np.maximum(hits.end_ns, hits.start_ns + 1))
        for column in np.flatnonzero(np.diff(spans.covered_before(grid.edges_ns))).tolist():
            cells.add_ink(column, column + 1, "warning underline")
