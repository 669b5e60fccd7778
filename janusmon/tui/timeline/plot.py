"""One frame's worth of a timeline: a row of cells, and a figure, for each lane on screen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from janusmon.analysis.host.sampled import shown_name
from janusmon.analysis.steps.lookup import untraced_time
from janusmon.model.bars import heights
from janusmon.model.events import WORK, Events, Ints, Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.model.text.names import short_name
from janusmon.model.text.shortening import among
from janusmon.model.tracks import Layer, Track, layers
from janusmon.model.units import duration, percent
from janusmon.report.drawing.templating import clipped
from janusmon.store.busy import Grid
from janusmon.tui.draw.cells import (
    BOX_CELLS,
    LOST,
    PENDING,
    Cells,
    DrawnRow,
    name_ink,
    nearest_edges,
)
from janusmon.tui.draw.text import Line, StyledText, fit, right
from janusmon.tui.gauges import Readings
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import values
from janusmon.tui.timeline.rows import Row, Style
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.surroundings import Surroundings
from janusmon.tui.timeline.viewport import ROUND_NS
from janusmon.tui.timeline.visible import Visible

LABEL_CELLS = 14
FIGURE_CELLS = 8
MARGINS = LABEL_CELLS + FIGURE_CELLS

_WORK_INKS = {Layer.COMPUTE: "compute", Layer.COMM: "comm", Layer.COPY: "copy"}
_CALL_INKS = {Layer.CALLS: "host", Layer.BLOCKED: "wait"}
_INKS = {**_WORK_INKS, **_CALL_INKS, Layer.WAIT: "idle"}
_GAP_LABEL_CELLS = 14


def framed(label: Line, drawn: DrawnRow, extra_figure_cells: int = 0) -> Line:
    figure = right([StyledText(drawn.figure)], FIGURE_CELLS + extra_figure_cells)
    return [*fit(label, LABEL_CELLS - 1), StyledText(" "), *drawn.cells.line(), *figure]


def row_label(row: Row, chosen: bool = False) -> Line:
    ink = "accent bold" if chosen else "dim" if row.label.startswith(" ") else "bold"
    return [StyledText((">" if chosen else " ") + ("" if row.level else row.label), ink)]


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
    readings: Readings | None = None
    surroundings: Surroundings | None = None

    def __post_init__(self) -> None:
        self.visible = Visible(self.run, self.grid, self.max_events)
        self._lacking: dict[tuple[frozenset[int], bool], tuple[Intervals, Intervals]] = {}
        self._paused: dict[frozenset[int], Intervals] = {}

    def draw(self, rows: Sequence[Row]) -> list[DrawnRow]:
        tracks = [track for row in rows for track in self._tracks(row)]
        times = busy(self.run, tracks, self.grid) if tracks else {}
        drawn = [self._draw(row, times) for row in rows]
        if self.search is not None:
            for row, each in zip(rows, drawn, strict=True):
                self._underline(each.cells, self.visible.events(row), self.search)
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
            case Style.RANGES | Style.FRAMES if not self.visible.detailed and not row.level:
                return [Track(row.lanes[0], Layer.RANGES)]
            case Style.SECTIONS:
                return [Track(lane, Layer.WARPS) for lane in row.lanes]
            case _:
                return []
        return [whole, *(Track(lane, layer) for layer in classes for lane in row.lanes)]

    def _draw(self, row: Row, times: dict[Track, Ints]) -> DrawnRow:
        tracks = [times[track] for track in self._tracks(row)]
        cell_ns = self.grid.cell_ns
        match row.style:
            case Style.DEVICE | Style.STREAM | Style.CALLS:
                return self._timed(row, tracks[0], tracks[1:])
            case Style.RANGES | Style.FRAMES:
                return self._ranges(row, tracks[0] if tracks else None)
            case Style.SECTIONS:
                return DrawnRow(Cells.bars(heights(sum(tracks), cell_ns * len(tracks)), "comm"))
            case Style.INSTANTS:
                return values.instants(self.visible, row)
            case Style.QUEUE:
                return values.queue(self.visible, row, self.surroundings)
            case _:
                return values.samples(self.visible, row, self.readings)

    def columns(self, window: Window) -> tuple[int, int]:
        """The cells that something of that time is drawn on: at least one."""
        first, last = nearest_edges(self.grid, np.array(window))
        start = (window.start_ns - self.grid.start_ns) // self.grid.cell_ns
        return (first, last) if last - first >= BOX_CELLS else (start, max(last, start + 1))

    def mark(self, cells: Cells, selection: Selection) -> None:
        if selection.idle:
            self._label_gap(cells, *selection.window, "warning bold")
        elif selection.event is not None:
            cells.highlight(*self.columns(selection.window))

    def _timed(self, row: Row, busy_ns: Ints, classes_ns: list[Ints]) -> DrawnRow:
        inks = np.array([*(_CALL_INKS if row.style is Style.CALLS else _WORK_INKS).values()])
        if row.style is not Style.DEVICE:  # or it would run together with the row above
            inks = np.char.add(inks, "_soft")
        by_class = np.reshape(classes_ns, (len(inks), len(row.lanes), -1)).sum(axis=1)
        # An empty cell takes its neighbour's colour, since each change of colour costs output.
        painted = np.maximum.accumulate(np.where(busy_ns > 0, np.arange(len(busy_ns)), 0))
        untraced, cell_ns = self._untraced(row), self.grid.cell_ns
        traced_ns = cell_ns - self.grid.covered(untraced)
        levels = heights(busy_ns / traced_ns.clip(min=1), 1)
        cells = Cells.bars(levels, inks[by_class.argmax(axis=0)[painted]].tolist())
        lost, pending = self._missing(row)
        cells.fill((traced_ns < cell_ns) & (busy_ns == 0), LOST, "dim")
        cells.fill((self.grid.covered(pending) > 0) & (busy_ns == 0), PENDING, "idle")
        # With no kernels traced all time is lost, but the copies are known and stay drawn.
        partial = row.style is not Style.CALLS and self.run.store.lacks_kernels(self._sources(row))
        cells.fill((self.grid.covered(lost) > 0) & ~(partial & (busy_ns > 0)), LOST, "bad")
        events, lost = self.visible.events(row), lost | untraced
        if row.style is Style.DEVICE:
            self._label_gaps(cells, Intervals.of(events) | lost | pending)
        else:
            self._boxes(cells, events, set(np.flatnonzero(levels % 8).tolist()))
        if row.style is Style.STREAM:
            self._unfinished(cells, row)
        seen_ns = self.visible.seen_ns
        unknown_ns = np.minimum(self.grid.covered(lost | pending), np.maximum(seen_ns - busy_ns, 0))
        known_ns = 0 if partial else int(np.maximum(seen_ns - unknown_ns, busy_ns).sum())
        return DrawnRow(cells, percent(int(busy_ns.sum()), known_ns), busy_ns / self.grid.cell_ns)

    def _sources(self, row: Row) -> frozenset[int]:
        return frozenset(self.run.catalog.lanes[lane].source for lane in row.lanes)

    def _untraced(self, row: Row) -> Intervals:
        if (sources := self._sources(row)) not in self._paused:
            self._paused[sources] = untraced_time(self.run.store, sources, self.grid.window)
        return self._paused[sources]

    def _missing(self, row: Row) -> tuple[Intervals, Intervals]:
        """The time that was lost, and the time for which work may yet arrive."""
        run, sources, work = self.run, self._sources(row), row.style is not Style.CALLS
        if (sources, work) not in self._lacking:
            lost, late = run.store.lost(sources, work=work), run.store.undelivered(sources)
            self._lacking[sources, work] = lost.clip(run.extent), late.clip(run.extent)
        lost, late = self._lacking[sources, work]
        if not work:
            return lost, Intervals.empty()
        begun = self.visible.open_work
        return lost, late | Intervals.of(begun[np.isin(begun.lane, row.lanes)])

    def _unfinished(self, cells: Cells, row: Row) -> None:
        """Name the oldest work that has not ended, if its wait is long enough to write on."""
        begun = self.visible.open_work[self.visible.open_work.lane == row.lanes[0]]
        waiting = [at for at, glyph in enumerate(cells.glyphs) if glyph == PENDING]
        if len(begun) and len(waiting) >= _GAP_LABEL_CELLS:
            state = self.run.open_state(begun.row(0))
            label = f"{short_name(self.run.catalog.names[begun.name[0]])}: {state}"
            cells.write(waiting[0] + 1, f" {clipped(label, len(waiting) - 4)} ", "warning")

    def _boxes(self, cells: Cells, events: Events, partly: Collection[int] = ()) -> None:
        """A cell that is only `partly` busy stays a bar, so that no box hides a gap."""
        grid, catalog = self.grid, self.run.catalog
        wide = events[events.duration_ns >= grid.cell_ns * BOX_CELLS]
        wide = wide[np.lexsort((-wide.duration_ns, wide.kind == int(Kind.WAIT)))]
        edges = nearest_edges(grid, wide.start_ns), nearest_edges(grid, wide.end_ns)
        unended = set(self.visible.open.rows())
        work = wide.name[wide.is_kind(*WORK)].tolist()
        kernels = among(frozenset(catalog.names[name] for name in work))
        for event, layer, begin, end in zip(
            wide.rows(), layers(wide, catalog), *edges, strict=True
        ):
            begin, end = begin + (begin in partly), end - (end - 1 in partly)
            if layer != Layer.WAIT or set(cells.glyphs[max(begin, 0) : end]) == {" "}:
                name = shown_name(event, catalog)
                ink = _INKS.get(layer) or name_ink(name)
                room = min(end, grid.cells) - max(begin, 0) - 2
                label = kernels.fit(name, room) if event.kind in WORK else short_name(name)
                cells.box(begin, end, label, ink, event in unended)

    def _label_gaps(self, cells: Cells, filled: Intervals) -> None:
        if len(filled) < 2 or not self.visible.detailed:
            return
        starts_ns, ends_ns = filled.end_ns[:-1], filled.start_ns[1:]
        wide = ends_ns - starts_ns >= self.grid.cell_ns * _GAP_LABEL_CELLS
        for start_ns, end_ns in zip(starts_ns[wide].tolist(), ends_ns[wide].tolist(), strict=True):
            self._label_gap(cells, start_ns, end_ns, "dim")

    def _label_gap(self, cells: Cells, start_ns: int, end_ns: int, ink: str) -> None:
        grid = self.grid
        first = max(-((grid.start_ns - start_ns) // grid.cell_ns), 0)
        room = min((end_ns - grid.start_ns) // grid.cell_ns, grid.cells) - first - 2
        length = duration(end_ns - start_ns)
        label = next((x for x in (f" idle {length} ", length, "") if len(x) <= room), None)
        if label is not None:
            cells.write(first, f"<{label.center(room, '-')}>", ink)

    def _ranges(self, row: Row, busy_ns: Ints | None) -> DrawnRow:
        events = self.visible.events(row)
        if busy_ns is None:
            busy_ns = self.grid.covered(Intervals.of(events).clip(self.run.extent))
        cells = Cells.bars(heights(busy_ns, self.grid.cell_ns), "idle")
        self._boxes(cells, events)
        folded = self.visible.folded(row)
        return DrawnRow(cells, f"{folded} up" * bool(folded))

    def _underline(self, cells: Cells, events: Events, search: Pattern) -> None:
        hits = events[search.names(self.run.catalog)[events.name]]
        spans = Intervals.merge(hits.start_ns, np.maximum(hits.end_ns, hits.start_ns + 1))
        for column in np.flatnonzero(self.grid.covered(spans)).tolist():
            cells.add_ink(column, column + 1, "warning underline")
