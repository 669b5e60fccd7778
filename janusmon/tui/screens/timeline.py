"""Every lane against time, with a cursor."""

from janusmon.analysis.loaded_window import MAX_EVENTS
from janusmon.model.errors import JanusError
from janusmon.model.events import WORK, Event
from janusmon.model.intervals import Window
from janusmon.model.units import duration
from janusmon.session.watch import LIVE_DETAIL_EVENTS
from janusmon.tui.background import Later
from janusmon.tui.draw.layout import beside, explanation, sized, split
from janusmon.tui.draw.text import Line
from janusmon.tui.gauges import Readings
from janusmon.tui.keys import Action
from janusmon.tui.panels import facts
from janusmon.tui.panels.in_view import InView
from janusmon.tui.panels.notices import no_device_work
from janusmon.tui.screens.base import Hints, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.timeline import calls, details, jumps, seek
from janusmon.tui.timeline.board import RowList
from janusmon.tui.timeline.details import Details
from janusmon.tui.timeline.plot import MARGINS, Plot
from janusmon.tui.timeline.rows import Row, Style, outline
from janusmon.tui.timeline.ruler import Ruler
from janusmon.tui.timeline.selection import Beside, Selection
from janusmon.tui.timeline.surroundings import Surroundings, region_around, step_beside
from janusmon.tui.timeline.usual import UsualPane
from janusmon.tui.timeline.viewport import Viewport, fitted, following, trailing

_RECENT_NS = 3 * 10**9
_STILL_EVENTS = 200_000  # the most that are read for boxes and labels; fewer while following
_DETAIL_ROWS = 5
_MAX_JUMPS = 100
_KEEPING_THE_ZOOM = Action.NEXT_EVENT, Action.PREVIOUS_EVENT, Action.CAUSE
_HINTS = [
    *(("ws", "zoom"), ("ad", "pan"), (",.", "event"), ("e", "gap"), ("[]", "step"), ("f", "fit")),
    *(("c", "cause"), ("m", "mark"), ("Enter", "drill in"), ("hjkl", "cursor")),
    *(("0", "all"), ("/", "search")),
]
_HELD = Details(
    "Following the run",
    [
        ("w s", "zoom"),
        ("a d", "stop, and pan"),
        ("h l , .", "stop, and look at an event"),
        ("G", "follow again"),
    ],
)


class Timeline(Screen):
    name = "Timeline"

    def __post_init__(self) -> None:
        state = self.state
        self.view = Viewport(fitted(state.run.activity, 2), state.run.activity.start_ns)
        self.selection: Selection | None = None
        self.board = RowList()
        self._placed = False  # the user has chosen the view, or the zoom of a live one
        self._jumps: list[tuple[Viewport, Selection | None]] = []
        self._anchor_ns: int | None = None  # the first of two points that are being marked
        self._usual: UsualPane | None = None
        self._ruler = Ruler(state)
        self._in_view = InView(state)
        self._plot = Plot(state.run, self.view.grid, 0)
        self._readings: Later[Readings] = Later(state.background)
        self._surroundings: Later[Surroundings] = Later(state.background)
        self._details: Later[Details] = Later(state.background)

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if not outline(state.run):
            return explanation("Nothing to draw.", [no_device_work(state)], width)
        main, side = split(width)
        self._place(max(main - MARGINS, 2))
        self._lay_out()
        lines = self._ruler.draw(self.view, self._plot.surroundings, self._highlighted())
        roomless = side or state.following or height < 3 * _DETAIL_ROWS
        room = height - (0 if roomless else _DETAIL_ROWS)
        cursor = None if state.following else self.view
        usual = self._usual if cursor and self._usual and self._usual.fits(self.view.grid) else None
        rows = (room - len(lines)) // (2 if usual else 1)
        lines += self.board.draw(self._plot, cursor, self.selection, rows)
        lines += usual.draw(self._plot, self.board.shown)[: room - len(lines)] if usual else []
        described = _HELD if state.following else self._described()
        if room - len(lines) > _DETAIL_ROWS:
            lines += [[], *self._in_view.draw(self.view.grid.window, main, room - len(lines) - 1)]
        if side:
            return beside(lines, facts.full(described, side), main, height)
        return sized(lines, room) + facts.brief(described, width, height - room)

    def _highlighted(self) -> Window | None:
        """On the axis: what is being marked, what is marked, or a selection that no row shows."""
        if self._anchor_ns is not None:
            return self._between(self._anchor_ns)
        chosen = self.selection
        bare = chosen.window if chosen and not (chosen.event or chosen.idle) else None
        return self.state.marked or bare

    def _place(self, cells: int) -> None:
        run = self.state.run
        if self.state.following:
            grid = following(run.extent, _RECENT_NS, cells)
            grid = trailing(run.extent, self.view.grid.cell_ns, cells) if self._placed else grid
            self.view, self.selection = Viewport(grid, run.extent.end_ns - 1), None
        elif self._placed:
            self.view = self.view.resized(cells)
        elif run.live:
            self.view = Viewport(following(run.extent, _RECENT_NS, cells), run.extent.end_ns - 1)
        else:
            self.view = Viewport(fitted(run.activity, cells), run.activity.start_ns)

    def _lay_out(self) -> None:
        state, run, grid = self.state, self.state.run, self.view.grid
        limit = LIVE_DETAIL_EVENTS if state.following else _STILL_EVENTS
        region = region_around(
            run, self.view.cursor_ns, LIVE_DETAIL_EVENTS if state.following else MAX_EVENTS
        )
        version = region, run.version
        around = self._surroundings.get(
            state.scope, lambda: Surroundings.load(run, region), version
        )
        readings = self._readings.get(state.scope, lambda: Readings(run, grid), (grid, run.version))
        if (self._plot.run, self._plot.grid, self._plot.max_events) != (run, grid, limit):
            self._plot = Plot(run, grid, limit)
        self._plot.search, self._plot.readings = state.search, readings
        self._plot.surroundings = around
        self.board.lay_out(outline(run), self._plot)

    def _described(self) -> Details | None:
        run, row, cell, chosen = self.state.run, self.board.row, self.view.cell, self.selection
        event, count = self.board.under(self._plot, cell)
        time_ns, detailed = self.view.cursor_ns, self._plot.visible.detailed

        def compute() -> Details:
            subject = chosen
            if subject is None and event and count == 1:
                subject = Selection.of(calls.whole(run.own, event))
            if subject is None and detailed and not count:
                subject = self._gap(row, time_ns)
            if subject is not None or row is None:
                return details.describe(run, subject or Selection(cell))
            return details.describe_cell(run, row, cell)

        return self._details.get(None, compute, (row, cell, chosen, run.version))

    def _gap(self, row: Row | None, time_ns: int) -> Selection | None:
        if row is None or row.style is not Style.DEVICE:
            return None
        store = self.state.run.own
        window = seek.idle_around(store, row.lanes, time_ns)
        after = window and seek.seek(store, seek.Match(WORK, row.lanes), window.end_ns)
        return window and after and Selection(window, after.lane, idle=True)

    def _subject(self) -> Selection | None:
        """The selection, or else what is under the cursor."""
        if self.selection is not None:
            return self.selection
        event, _ = self.board.under(self._plot, self.view.cell)
        if event is None:
            return self._gap(self.board.row, self.view.cursor_ns)
        return Selection.of(calls.whole(self.state.run.own, event))

    def hints(self) -> Hints:
        return [("n", "next hit")] * bool(self.state.search) + _HINTS

    def jump(self, selection: Selection, zoom: bool = True) -> None:
        """Select something. Without `zoom`, the view moves only if it has to."""
        self.state.freeze()
        self._jumps = [*self._jumps[-_MAX_JUMPS:], (self.view, self.selection)]
        window = selection.window
        if zoom and window.duration_ns > 1:
            self.view = Viewport.around(
                window, self.view.grid.cells, 0.9 if selection.lane is None else 0.5
            )
        else:
            self.view = self.view.at(window.start_ns)
        self.selection, self._placed = selection if window.duration_ns else None, True
        if self._usual is not None and not self._usual.holds(window.start_ns):
            self._usual = None
        if selection.beside is not None:
            self._compare(window, selection.beside)
        self._lay_out()
        self.board.choose(selection, self._plot)

    def _compare(self, step: Window, beside: Beside) -> None:
        """The cursor goes to where both steps begin, so that zooming in keeps both in view."""
        self._usual = beside.usual and UsualPane(beside.usual, step)
        longer_ns = max(step.duration_ns, beside.usual.window.duration_ns if beside.usual else 0)
        both = Window(step.start_ns, step.start_ns + longer_ns)
        self.view = Viewport.around(both, self.view.grid.cells, 0.95).at(step.start_ns)
        self._lay_out()
        lanes = self.state.run.catalog.lanes
        own = [x for x in self.board.rows if x.lanes and lanes[x.lanes[0]].source == beside.source]
        threads = [x for x in own if x.style is Style.RANGES and lanes[x.lanes[0]].device is None]
        for row in (threads * beside.on_host + own)[:1]:
            self.board.choose(Selection(step, row.lanes[0]), self._plot)

    def act(self, action: Action) -> bool:
        state, run, row = self.state, self.state.run, self.board.row
        if row is None:
            return False
        if (moved := self.view.after(action, run.extent)) is not None:
            self._move(moved, keeps_following=action in (Action.ZOOM_IN, Action.ZOOM_OUT))
            self.selection = None if action in (Action.LEFT, Action.RIGHT) else self.selection
        elif action is Action.END and run.live:
            state.thaw()
        elif action is Action.ENTER:
            self._drill()
        elif action is Action.MARK:
            self._mark()
        elif action is Action.UNDO_JUMP:
            self._undo()
        elif (target := self._target(action, row)) is not None:
            self.jump(target, zoom=action not in _KEEPING_THE_ZOOM)
        elif (rows := action.rows(self.board.page)) is not None:
            self.board.move(rows)
            self.selection = None
        else:
            return False
        return True

    def _target(self, action: Action, row: Row) -> Selection | None:
        """Where an action jumps to, if it is one that jumps."""
        run, chosen = self.state.run, self.selection
        match action:
            case Action.START | Action.END:
                at_ns = run.activity.start_ns if action is Action.START else run.activity.end_ns - 1
                return Selection(Window(at_ns, at_ns))
            case Action.NEXT_EVENT | Action.PREVIOUS_EVENT:
                return jumps.neighbour(run, row, self._origin(), action.sign > 0)
            case Action.NEXT_GAP | Action.PREVIOUS_GAP:
                return jumps.gap_beside(self.state.diagnosis(wait=True), chosen, action.sign)
            case Action.NEXT_STEP | Action.PREVIOUS_STEP:
                step = action.sign if chosen is not None and chosen.lane is None else 0
                return step_beside(run, self._plot.surroundings, self.view.cursor_ns, step)
            case Action.CAUSE:
                return jumps.cause(run, self._subject())
            case Action.FIT:
                return self._subject() or Selection(self.view.cell)
        return None

    def _move(self, view: Viewport, keeps_following: bool) -> None:
        self.view, self._placed = view, True
        if not keeps_following:
            self.state.freeze()

    def _origin(self) -> Event | int:
        return (self.selection and self.selection.event) or self.view.cursor_ns

    def _drill(self) -> None:
        """Into an event; anything wider is zoomed into until it shows one."""
        subject = self._subject()
        if subject is not None and subject.event is not None:
            self.state.freeze()
            self.go.show_event(subject.event)
        else:
            self.jump(subject or Selection(self.view.cell))

    def _between(self, anchor_ns: int) -> Window:
        cell = self.view.cell
        return Window(min(anchor_ns, cell.start_ns), max(anchor_ns + 1, cell.end_ns))

    def _mark(self) -> None:
        state = self.state
        self._move(self.view, keeps_following=False)
        if self._anchor_ns is not None:
            state.marked, self._anchor_ns = self._between(self._anchor_ns), None
        elif self.selection is not None and self.selection.window != state.marked:
            state.marked = self.selection.window
        elif state.marked is not None:
            state.marked = None
            return
        else:
            self._anchor_ns = self.view.cell.start_ns
            state.say("Move the cursor to the other end, and press m again.")
            return
        state.say(f"Marked {duration(state.marked.duration_ns)} for the tables. m clears it.")

    def _undo(self) -> None:
        if not self._jumps:
            raise JanusError("There is no jump to undo.")
        view, self.selection = self._jumps.pop()
        self._move(view, keeps_following=False)
        if self.selection is not None:
            self._lay_out()
            self.board.choose(self.selection, self._plot)

    def find(self, pattern: Pattern, step: int) -> bool:
        # While following, the cursor is at the end, and the newest hit is the one wanted.
        forward = step > 0 or (step == 0 and not self.state.following)
        found = jumps.hit(self.state.run, pattern, self._origin(), forward)
        if found is not None:
            self.jump(found, zoom=False)
        return found is not None
