"""Which rank came late in which step, and every kind of collective."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from janusmon.analysis.common.communication import CollectiveTotal, Communication, Lateness
from janusmon.analysis.common.labels import source_label
from janusmon.analysis.common.results import DeviceDiagnosis, Finding
from janusmon.analysis.ranks.calls import FOREVER, KINDS
from janusmon.analysis.ranks.history import HeatCells, RankHistory
from janusmon.analysis.ranks.sums import communication
from janusmon.model.errors import JanusError
from janusmon.model.intervals import Window
from janusmon.model.units import UNKNOWN, duration, percent, rate, size
from janusmon.report.contents.topics.communication import HEAT_TITLE, NO_COLLECTIVES, verdict
from janusmon.report.drawing.heat_map import described, fitting
from janusmon.store.store import Store
from janusmon.tui.background import Later
from janusmon.tui.draw.layout import explanation, rule, sized
from janusmon.tui.draw.table import TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText, dim, paragraphs
from janusmon.tui.keys import Action
from janusmon.tui.panels import budget
from janusmon.tui.panels.heat_map import MARGIN, NOTE, heat_lines
from janusmon.tui.screens.base import Hints, Screen, applying
from janusmon.tui.snapshot import scope_label
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.surroundings import on_timeline

_LIVE_EVENTS = 1 << 20
_AROUND_THE_MAP = 4  # its title, axis and key, and the line on the cursor's cell
_TABLE_ROWS = 4
_SIDE_BY_SIDE = 8  # with more ranks than this, the timeline is narrowed to the late one
_ZOOM = 4
_VERDICT_CELLS = 340  # kept free, so that the map stays put as a live verdict changes


def _bus(row: CollectiveTotal) -> str:
    return ">" * row.lower_bound + rate(row.bus_bytes_per_s) if row.bus_bytes_per_s else UNKNOWN


def _wait_share(row: CollectiveTotal) -> float | None:
    whole_ns = (row.wait_ns or 0) + (row.transfer_ns or 0)
    return (row.wait_ns or 0) / whole_ns if whole_ns else None


def _name(row: CollectiveTotal) -> Line:
    return [StyledText(row.operation.label, "comm"), *dim(f" {row.group or ''}")]


_COLUMNS: list[ViewColumn[CollectiveTotal]] = [
    ViewColumn("", _name, least=17),
    figure("ranks", lambda x: x.ranks, lambda x: f"{x:,}" if x else UNKNOWN, 5, drop=3),
    figure("count", lambda x: x.count, "{:,}".format, 7, drop=1),
    figure("bytes", lambda x: x.bytes, size, drop=2),
    figure("time", lambda x: x.total_ns),
    figure("of it waiting", _wait_share, lambda x: percent(x, 1), 14),
    figure("transfer", lambda x: x.transfer_ns, width=9, drop=4),
    ViewColumn("bus", _bus, 10, lambda x: -(x.bus_bytes_per_s or 0)),
]


def _recent(store: Store) -> tuple[Communication, bool]:
    """A live run is matched again and again, so only its end is. Also, whether that is all."""
    parts = store.slices(FOREVER, _LIVE_EVENTS // 2, KINDS) if store.live else []
    window = Window(parts[-2].start_ns, FOREVER.end_ns) if len(parts) > 2 else None
    return communication(store, window), window is None


def _around(at: int, count: int, room: int, zoom: int, binary: bool) -> range:
    """The groups that fit, `zoom` times finer than shows all, on the page that has `at`."""
    step = max(fitting(count, room, binary).step // zoom, 1)
    first = at - at % (step * room)
    return range(first, min(first + step * room, count), step)


class RanksScreen(Screen):
    """It always shows all ranks. The cursor is a rank's place and a column of the history."""

    name = "Ranks"

    def __post_init__(self) -> None:
        state = self.state
        self._built: Later[list[RankHistory]] = Later(state.background)
        self._matched: Later[tuple[Communication, bool]] = Later(state.background)
        self._binned: Later[HeatCells] = Later(state.background)
        self._table: TableView[CollectiveTotal] = TableView(lambda x: (x.operation, x.group))
        self._history: RankHistory | None = None
        self._shared: Communication | None = None
        self._cells: HeatCells | None = None
        # These two are of all ranks, and are kept while the other screens show one.
        self._findings: Sequence[Finding] | None = None
        self._devices: TableView[DeviceDiagnosis] = TableView(lambda device: device.label)
        self._cursor, self._zoom = (0, 0), 1
        self._moved = self._on_table = False

    def draw(self, width: int, height: int) -> list[Line]:
        run = self.state.run
        built = self._built.get(
            None, lambda: [*filter(None, [RankHistory.of(run.store)])], run.version
        )
        if built is None:
            return [dim(" Reading every step…")]
        matched = self._matched.get(None, lambda: _recent(run.store), run.version)
        self._history, self._cells = next(iter(built), None), None
        if matched and matched[0] is not self._shared:
            self._shared = matched[0]
            self._table.fill(_COLUMNS, self._shared.collectives)
        if not built and matched and not self._table.rows:
            return explanation("Nothing to show of ranks.", [NO_COLLECTIVES], width)
        lines = self._top(width, min(height // 6, 4))
        if self._history is not None:
            table_rows = min(len(self._table.rows), max(_TABLE_ROWS, height // 4)) + 1
            room = height - len(lines) - _AROUND_THE_MAP - table_rows * (height >= 14)
            lines += self._map(self._history, width, max(room, 1))
        if matched is None:
            return sized([*lines, dim(" Matching collectives…")], height)
        title = "Collectives" if matched[1] else "Recent collectives"
        lines += self._table.draw(title, width, height - len(lines), self._table_has_keys)
        lines += self._sizes(width)
        return sized(lines + self._budgets(width, height - len(lines) - 1), height)

    @property
    def _table_has_keys(self) -> bool:
        return bool(self._table.rows) and (self._on_table or self._history is None)

    def _top(self, width: int, rows: int) -> list[Line]:
        state, shared = self.state, self._shared or Communication()
        diagnosis = state.diagnosis() if state.scope is None else None
        if diagnosis is not None:
            self._findings = diagnosis.findings
            self._devices.fill(budget.device_columns(), diagnosis.devices)
        words = [*verdict(shared, state.run.catalog, self._findings), *shared.notes]
        lines = paragraphs([(" ".join(words), "")], width - 1, 1, rows)
        return sized(lines, min(max(len(lines), _VERDICT_CELLS // width), rows))

    def _map(self, history: RankHistory, width: int, rows: int) -> list[Line]:
        if not self._moved:
            line = int(np.nansum(history.late_ns, axis=1).argmax())
            self._cursor = line, int(np.nan_to_num(history.late_ns[line]).argmax())
        line, column = min(self._cursor[0], len(history.sources) - 1), self._cursor[1]
        self._cursor = line, (column := min(column, history.width - 1))
        lines = _around(line, len(history.sources), rows, self._zoom, binary=True)
        columns = _around(column, history.width, width - MARGIN - NOTE, self._zoom, binary=False)
        self._cells = cells = self._binned.now(
            history, lambda: history.cells(lines, columns), (lines, columns)
        )
        catalog, focused = self.state.run.catalog, not self._table_has_keys
        return [
            rule(HEAT_TITLE, width, "after the mean of the others", focused),
            *heat_lines(history, catalog, cells, self._cell(cells) if focused else None, width),
            [StyledText(f" {described(history, catalog, cells, *self._cell(cells))}" * focused)],
        ]

    def _cell(self, cells: HeatCells) -> tuple[int, int]:
        line, column = self._cursor
        return int((cells.lines <= line).sum()) - 1, int((cells.columns <= column).sum()) - 1

    def _sizes(self, width: int) -> list[Line]:
        row = self._table.selected
        sizes = [each for each in row.sizes if each.bytes and each.bus_bytes_per_s] if row else []
        if row is None or len(sizes) < 2:
            return []
        return [[], rule(f"{row.operation.label} by size", width)] + [
            [StyledText(f"  {size((x.bytes or 0) // x.count):>9} {x.count:>9,} × {_bus(x):>11}")]
            for x in sizes
        ]

    def _budgets(self, width: int, height: int) -> list[Line]:
        if height <= _TABLE_ROWS or len(self._devices.rows) < 2:
            return []
        return [[], *self._devices.draw("Ranks", width, height, focused=False)]

    def hints(self) -> Hints:
        on_map, cells = self._cells is not None and not self._table_has_keys, self._cells
        return applying(
            (on_map or self._table_has_keys, "Enter", "late rank"),
            (on_map, "hjkl", "cursor"),
            (on_map and cells is not None and (self._zoom > 1 or _is_coarse(cells)), "ws", "zoom"),
            (cells is not None and bool(self._table.rows), "Tab", "table" if on_map else "map"),
            (on_map and self._moved, "e", "latest"),
            (self._table_has_keys, "<>", "sort"),
        )

    def act(self, action: Action) -> bool:
        history, cells = self._history, self._cells
        if action in (Action.NEXT_PANEL, Action.PREVIOUS_PANEL):
            self._on_table = not self._on_table
        elif self._table_has_keys:
            if action is not Action.ENTER:
                return self._table.act(action)
            self._open_row()
        elif history is None or cells is None:
            return False
        elif action is Action.ENTER:
            self._open_cell(history, cells)
        else:
            return self._move(history, cells, action)
        return True

    def _move(self, history: RankHistory, cells: HeatCells, action: Action) -> bool:
        (line, column), cell = self._cursor, self._cell(cells)
        tall, wide = (int(edges[1] - edges[0]) for edges in (cells.lines, cells.columns))
        match action:
            case Action.LEFT | Action.RIGHT:
                column += wide if action is Action.RIGHT else -wide
            case Action.START | Action.END:
                column = history.width * (action is Action.END)
            case Action.ZOOM_IN:
                line = int(cells.whose[cell])
                self._zoom *= _ZOOM if _is_coarse(cells) else 1
            case Action.ZOOM_OUT | Action.SHOW_ALL:
                self._zoom = max(self._zoom // _ZOOM, 1) if action is Action.ZOOM_OUT else 1
            case Action.NEXT_GAP:
                self._moved = False
                return True
            case _ if (rows := action.rows(len(cells.lines) - 1)) is not None:
                line += rows * tall
            case _:
                return False
        self._cursor, self._moved = (max(line, 0), max(column, 0)), True
        return True

    def _open_cell(self, history: RankHistory, cells: HeatCells) -> None:
        run, cell = self.state.run, self._cell(cells)
        first, last = cells.columns[cell[1] : cell[1] + 2].tolist()
        step = history.worst_step(int(cells.whose[cell]), first, last)
        selection, self._moved = on_timeline(run, step), True
        if call := history.worst_call(run.store, step):
            self._open_call(call)
            return
        own = np.flatnonzero(run.catalog.lane_sources()[run.store.totals().lane] == step.source)
        self._show(step.source, replace(selection, lane=int(run.store.totals().lane[own[0]])))

    def _open_row(self) -> None:
        assert self._shared is not None
        call = self._shared.worst[self._shared.collectives.index(self._table.selected)]
        if call is None:
            raise JanusError("No rank is known to have come late to these.")
        self._open_call(call)

    def _open_call(self, call: Lateness) -> None:
        catalog = self.state.run.catalog
        source = catalog.lanes[call.lane].source
        who = source_label(catalog, source).capitalize()
        title = f"{who} came {duration(call.waited_ns)} late. With the transfer"
        window = Window(call.start_ns - call.waited_ns, call.end_ns)
        self._show(source, Selection(window, call.lane, title=title))

    def _show(self, source: int, selection: Selection) -> None:
        state = self.state
        if state.scope or len(state.run.scopes) > _SIDE_BY_SIDE:
            state.narrow(scope_label(state.run.catalog.sources, source))
        self.go.show(selection)


def _is_coarse(cells: HeatCells) -> bool:
    return any(edges[1] - edges[0] > 1 for edges in (cells.lines, cells.columns))
