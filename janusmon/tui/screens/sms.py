"""Inside one launch of a kernel: its SMs, blocks, warps and sections."""

from collections.abc import Hashable

import numpy as np

from janusmon.analysis.common.labels import counted
from janusmon.analysis.warps.launches import WarpLaunch, recent_launches
from janusmon.analysis.warps.sections import Breakdown, SectionTotal, break_down
from janusmon.model.events import WORK, Event, Kind
from janusmon.model.intervals import Window
from janusmon.model.metrics import Metric
from janusmon.model.text.shortening import ShortNames
from janusmon.model.units import count, percent
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import histogram
from janusmon.tui.draw.layout import beside, explanation, rule, scrolled, split
from janusmon.tui.draw.table import TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText, dim, fit, labelled, spread
from janusmon.tui.keys import Action
from janusmon.tui.panels.notices import notice_lines
from janusmon.tui.screens.base import Hints, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.timeline import ruler
from janusmon.tui.timeline.plot import MARGINS, framed
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.viewport import Viewport, fitted
from janusmon.tui.warps.sm_map import sm_map
from janusmon.tui.warps.tree import Node, WarpTree

_HOW = (
    "Warp events show which SM and which warp spent how long in each section of a kernel. Mark "
    "sections with the header in `janus doctor --include-dir`, or with janusmon.warp for CuPy."
)


class SMs(Screen):
    name = "SMs"

    def __post_init__(self) -> None:
        self._launches: list[WarpLaunch] = []
        self._recent: Later[list[WarpLaunch]] = Later(self.state.background)
        self._breakdown: Later[Breakdown] = Later(self.state.background)
        self._pinned: WarpLaunch | None = None
        self._tree: WarpTree | None = None
        self._node = Node(0, 0)
        self._view: Viewport | None = None  # None shows the whole launch
        self._cells = self._page = 1
        self._top = 0
        self._table: TableView[SectionTotal] = TableView(lambda total: (total.group, total.name))
        self._in_table = False

    def open(self, launch: WarpLaunch) -> None:
        self._pinned, self._tree = launch, None

    def _load(self, wait: bool = False) -> WarpTree | None:
        state, run = self.state, self.state.run
        if state.following:
            self._pinned = None
        key: Hashable = state.marked, state.scope
        found = (self._recent.now if wait else self._recent.get)(
            key, lambda: recent_launches(run.store, state.marked), run.version
        )
        self._launches = [x for x in found or () if run.sources is None or x.source in run.sources]
        # While the run goes on, the newest launch may still be arriving.
        launch = self._pinned or next(iter(self._launches[-2 if run.live else -1 :]), None)
        if launch is None:
            return None
        key = launch.key, len(launch.sections)
        fetch = self._breakdown.now if wait else self._breakdown.get
        done = fetch(key, lambda: break_down(launch, run.catalog), None)
        if done is not None and (self._tree is None or self._tree.launch is not done):
            self._tree, self._view = WarpTree(done, run.catalog.names), None
            self._node = self._tree.reveal_slowest()
            self._table.fill(self._columns(self._tree), done.table)
        return self._tree

    def draw(self, width: int, height: int) -> list[Line]:
        if self.state.run.span(Kind.WARP) is None:
            reason = self.state.not_collected(Metric.WARPS)
            return explanation("This run has no warp events.", [reason or _HOW], width)
        if (tree := self._load()) is None:
            waiting = (
                self._recent.last((self.state.marked, self.state.scope)) is None or self._launches
            )
            text = "Reading the launch…" if waiting else "No launch here has warp events."
            return explanation(text, [], width)
        main, side = split(width)
        head = self._heading(tree.launch, main)
        head += sm_map(tree.launch, tree.place(self._node).sm, main)
        if self.state.run.span(*WORK) is None:  # the UI opened here, and not on the Overview
            head = notice_lines(self.state, main, 2) + head
        if side:
            panel = self._table.draw("Sections", side, height // 2, self._in_table)
            left = head + self._rows(tree, main, height - len(head))
            return beside(left, panel + self._spread(tree, side), main, height)
        rows = min(len(tree.launch.table) + 1, height // 4)
        table = self._table.draw("Sections", width, rows, self._in_table)
        return head + self._rows(tree, width, height - len(head) - len(table)) + table

    def _heading(self, done: Breakdown, width: int) -> list[Line]:
        launch, ratio = done.launch, done.slowest_to_median
        title = ShortNames([name := launch.name or "Warp events"]).fit(name, width // 2)
        title += f", launch {launch.number}" * bool(launch.number)
        slowest = f"slowest SM is {ratio:.2f}x the median" if ratio else ""
        counts = {"SM": len(done.sms), "warp": len(done.warps), "section": len(done.sections)}
        size = [StyledText(" " + ", ".join(counted(n, noun) for noun, n in counts.items()))]
        size += [StyledText("  sampled", "warning bold")] * launch.sampled
        clocks = "own clock per SM: compare lengths, not starts" * done.own_clocks
        ink = "warning" if ratio and ratio > 1.1 else "dim"
        return [rule(title, width, clocks), spread(size, [StyledText(slowest, ink)], width)]

    def _viewport(self, tree: WarpTree) -> Viewport:
        if self._view is None:
            return Viewport(fitted(tree.extent, self._cells), 0)
        return self._view.resized(self._cells)

    def _rows(self, tree: WarpTree, width: int, height: int) -> list[Line]:
        self._cells, self._page = max(width - MARGINS - 2, 2), max(height - 2, 1)
        view, nodes = self._viewport(tree), tree.nodes()
        self._top = scrolled(self._top, nodes.index(self._node), len(nodes), self._page)
        lines = []
        for node in nodes[self._top : self._top + self._page]:
            chosen = node == self._node and not self._in_table
            drawn = tree.draw(node, view.grid)
            if chosen:
                drawn.cells.add_ink(view.cursor, view.cursor + 1, "cursor")
            ink = "accent bold" if chosen else "dim" if node.tier else "bold"
            label = StyledText((">" if chosen else " ") + tree.label(node), ink)
            lines.append(framed([label], drawn, 2))
        cell_ns = view.grid.cell_ns
        cell = f"{cell_ns:,} cycles" if tree.launch.in_cycles else ruler.exact(cell_ns)
        title = "SMs, slowest first" if tree.slowest_first else "SMs, by number"
        head = rule(title, width, f"1 cell = {cell}", not self._in_table)
        return [head, *lines, fit(self._readout(tree, view), width)]

    def _under_cursor(self, tree: WarpTree, view: Viewport) -> Event | None:
        events = tree.sections(self._node)
        events = events[view.cell.touches(events.start_ns, events.end_ns)]
        exact = events[(events.start_ns <= view.cursor_ns) & (events.end_ns > view.cursor_ns)]
        events = exact if len(exact) else events
        return events.row(int(events.duration_ns.argmax())) if len(events) else None

    def _readout(self, tree: WarpTree, view: Viewport) -> Line:
        place, length = tree.place(self._node), tree.launch.length
        where = " ".join(str(place).split()[: self._node.tier + 2])
        line = dim(f" {where} at +{length(view.cursor_ns)}: ")
        if (event := self._under_cursor(tree, view)) is None:
            return [*line, StyledText("no section", "dim")]
        name = tree.names[event.name]
        cycles = f", {event.value:,} cycles" * (event.value >= 0 and not tree.launch.in_cycles)
        took = StyledText(f" {length(event.duration_ns)}{cycles}")
        return [*line, StyledText(name, tree.inks[name]), took]

    def _columns(self, tree: WarpTree) -> list[ViewColumn[SectionTotal]]:
        length = tree.launch.length

        def name(total: SectionTotal) -> Line:
            group = StyledText(f"  {total.group}" * bool(total.group), "dim")
            return [StyledText(" " * total.depth + total.name, tree.inks[total.name]), group]

        return [
            ViewColumn("section", name, order=lambda x: x.name, least=8),
            figure("count", lambda x: x.count, count, drop=2),
            ViewColumn("share", lambda x: percent(x.share, 1), 6, lambda x: -x.share),
            ViewColumn("p50", lambda x: length(x.p50_ns, x.p50_cycles), 9, lambda x: -x.p50_ns),
            ViewColumn("max", lambda x: length(x.max_ns, x.max_cycles), 10, lambda x: -x.max_ns),
            ViewColumn("worst warp", lambda x: str(x.worst), 15, drop=1),
        ]

    def _spread(self, tree: WarpTree, width: int) -> list[Line]:
        if (total := self._table.selected) is None:
            return []
        sections = tree.launch.sections
        own_ns = sections.duration_ns[sections.name == self.state.run.catalog.find_name(total.name)]
        ink, length = tree.inks[total.name], tree.launch.length
        chart = histogram(own_ns, np.ones_like(own_ns), width, 6, ink, length)
        title = rule(f"Lengths of {total.name}", width, counted(len(own_ns), "section"))
        return [[], title, *chart, [], labelled("Longest on", str(total.worst))]

    def hints(self) -> Hints:
        if self._tree is None:
            return [("1", "overview"), ("2", "timeline")]
        if self._in_table:
            return [("Enter", "worst warp"), ("jk", "section"), ("<>", "sort"), ("Tab", "SMs")]
        keys = [("Enter", "unfold"), ("ws", "zoom"), ("ad", "pan"), ("[]", "launch")]
        return [*keys, ("Tab", "sections"), ("<>", "sort"), (",.", "section"), ("f", "fit")]

    def act(self, action: Action) -> bool:
        if (tree := self._tree or self._load(wait=True)) is None:
            return False
        if action in (Action.NEXT_PANEL, Action.PREVIOUS_PANEL):
            self._in_table = not self._in_table
        elif action in (Action.PREVIOUS_STEP, Action.NEXT_STEP):
            self._step_launch(tree.launch.launch, action.sign)
        elif self._in_table and action is Action.ENTER and (total := self._table.selected):
            self._node, self._in_table = tree.reveal(total.worst), False
        elif not ((self._in_table and self._table.act(action)) or self._act_in_tree(tree, action)):
            return False
        self._pinned = self._pinned or tree.launch.launch
        self.state.freeze()
        return True

    def _act_in_tree(self, tree: WarpTree, action: Action) -> bool:
        view = self._viewport(tree)
        if (moved := view.after(action, tree.extent)) is not None:
            self._view = moved
        elif (rows := action.rows(self._page)) is not None:
            nodes = tree.nodes()
            self._node = nodes[max(min(nodes.index(self._node) + rows, len(nodes) - 1), 0)]
        elif action is Action.ENTER:
            self._node = tree.toggle(self._node)
        elif action in (Action.SORT_NEXT, Action.SORT_PREVIOUS):
            tree.slowest_first = not tree.slowest_first
        elif action is Action.FIT:
            event = self._under_cursor(tree, view)
            window = Window(*event[:2]) if event else tree.window(self._node)
            self._view = Viewport.around(window, self._cells, 0.5)
        elif action in (Action.NEXT_EVENT, Action.PREVIOUS_EVENT):
            self._step_section(tree, action.sign)
        elif action is Action.CAUSE and (kernel := tree.launch.launch.kernel):
            self.go.show(Selection.of(kernel))
        else:
            return False
        return True

    def _step_section(self, tree: WarpTree, step: int, pattern: Pattern | None = None) -> bool:
        view, events = self._viewport(tree), tree.sections(self._node)
        if pattern is not None:
            events = events[pattern.names(self.state.run.catalog)[events.name]]
        away_ns = (events.start_ns - view.cursor_ns) * step
        if found := bool((away_ns > 0).any()):
            self._view = view.at(view.cursor_ns + step * int(away_ns[away_ns > 0].min()))
        return found

    def _step_launch(self, launch: WarpLaunch, step: int) -> None:
        beyond = [x for x in self._launches[::step] if (x.window > launch.window) == (step > 0)]
        if following := next((each for each in beyond if each.key != launch.key), None):
            self.open(following)
        else:
            self.state.say("No more recent launches. Enter on any kernel in the timeline opens it.")

    def find(self, pattern: Pattern, step: int) -> bool | None:
        if self._tree is None or self._in_table:
            return self._table.find(lambda total: pattern.matches(total.name), step)
        return self._step_section(self._tree, step or 1, pattern)
