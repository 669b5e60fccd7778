"""What the host was doing: a thread's time as a flame, and every thread's stack when it stopped."""

from enum import StrEnum
from functools import lru_cache
from operator import itemgetter

from janusmon.analysis.breakdowns.flames import (
    FlameKey,
    FlameNode,
    HostFlames,
    ThreadFlames,
    host_flames,
)
from janusmon.analysis.common.results import ThreadStacks
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.host.threads import latest_stacks
from janusmon.model.events import CALLS, RANGES, Kind
from janusmon.model.python_frames import line_of
from janusmon.model.text.names import short_name
from janusmon.model.units import duration, percent
from janusmon.report.contents import stacks
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.layout import beside, explanation, rule, sized, split
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, figure, share
from janusmon.tui.draw.text import Line, StyledText, dim, fit, indented, spread, wrap
from janusmon.tui.keys import Action
from janusmon.tui.panels import facts
from janusmon.tui.panels.flame import FlameView
from janusmon.tui.screens.base import Hints, Page, Screen, applying
from janusmon.tui.search import Pattern
from janusmon.tui.timeline.details import Details, Fact, stack_fact
from janusmon.tui.timeline.seek import Match

_MAX_EVENTS, _MAX_LIVE_EVENTS = 500_000, 100_000
_DETAIL_ROWS = 4
_LINES = 4
_HOW = (
    "A flame is made of Python frames, or of ranges, operators and driver calls. "
    "`janus monitor --with-stack` and `janus attach --trace` sample the frames."
)
_NO_STACKS = (
    "janus reads every thread's Python stack when the program has stood still for a second. "
    "That has not happened in this run."
)


class FlameTab(StrEnum):
    ALL = "All time"
    STARVED = "Nothing queued"
    STACKS = "Stacks"


class StacksPage(Page):
    """The stacks of each finding that has some, and the latest."""

    def __post_init__(self) -> None:
        self._latest: Later[list[ThreadStacks | None]] = Later(self.state.background)

    def lines(self, width: int) -> list[Line]:
        state, run, diagnosis = self.state, self.state.run, self.state.diagnosis()
        read = self._latest.get(
            state.scope, lambda: [latest_stacks(run.store, run.sources)], run.version
        )
        found = stacks.of_findings(diagnosis.findings if diagnosis else ())
        if read and read[0] and read[0].threads not in [each.threads for _, each in found]:
            sampled = read[0].still_ns is None and read[0].threads
            found.append(("The latest sample" if sampled else "When it last stood still", read[0]))
        if not found:
            return explanation("No stacks.", [_NO_STACKS], width) if read else []
        return [line for title, each in found for line in self._block(title, each, width)]

    def _block(self, title: str, found: ThreadStacks, width: int) -> list[Line]:
        when = f"at {self.state.run.time(found.time_ns, 10**8)}" * bool(found.threads)
        lines = [rule(title, width, when), *indented(wrap(stacks.heading(found), width - 1, "dim"))]
        for stack in found.threads:
            lines += indented(wrap(stacks.who(stack), width - 1, "accent bold"))
            for name, library in stacks.abridged(stack.frames):
                lines += indented(wrap(name, width - 3, "dim" if library else "bold", 2), 3)
        return [*lines, []]


class FlameScreen(Screen):
    name = "Flame"

    def __post_init__(self) -> None:
        self._flames: Later[HostFlames] = Later(self.state.background)
        self._stacks = StacksPage(self.state, self.go)
        self._views: dict[tuple[int, bool], FlameView] = {}
        self._chosen_tab: FlameTab | None = None
        self._lane: int | None = None
        self._python = True
        self._threads: tuple[ThreadFlames, ...] = ()
        self._view: FlameView | None = None  # on show
        self._shown = FlameKey(python=True, starved=False)

    def open_stacks(self) -> None:
        self._chosen_tab = FlameTab.STACKS

    @property
    def _tab(self) -> FlameTab:
        """Until the user chooses, a program that hangs opens on its stacks."""
        if self._chosen_tab is not None:
            return self._chosen_tab
        diagnosis = self.state.diagnosis()
        hangs = diagnosis and any(x.stacks for x in diagnosis.findings if x.rule == RuleId.HANG)
        return FlameTab.STACKS if hangs else FlameTab.ALL

    @property
    def _thread(self) -> ThreadFlames | None:
        own = (each for each in self._threads if each.lane == self._lane)
        return next(own, self._threads[0] if self._threads else None)

    def draw(self, width: int, height: int) -> list[Line]:
        state, self._view = self.state, None
        run, marked = state.run, state.marked
        if self._tab is FlameTab.STACKS:
            return [self._tabs(width, None), *self._stacks.draw(width, height - 1)]
        most = _MAX_LIVE_EVENTS if run.live else _MAX_EVENTS
        flames = self._flames.get(
            (state.scope, marked),
            lambda: host_flames(run.store, marked, run.sources, most),
            run.version,
        )
        self._threads = flames.threads if flames else ()
        head = self._tabs(width, self._thread)
        if flames is None:
            return [head, *explanation("Adding up…", [], width)]
        if (thread := self._thread) is None:
            return [head, *explanation("Nothing is known of the host's threads.", [_HOW], width)]
        starved = self._tab is FlameTab.STARVED
        keys = (FlameKey(python, starved) for python in (self._python, not self._python))
        if (key := next((each for each in keys if each in thread.roots), None)) is None:
            why = f"Nothing of {thread.label} was recorded while {thread.starved}."
            why = why if thread.starved else "The run has no device work or operators to wait for."
            return [head, *explanation("No such time.", [why], width)]
        return [head, *self._flame(flames, thread, key, width, height - 1)]

    def _flame(
        self, flames: HostFlames, thread: ThreadFlames, key: FlameKey, width: int, height: int
    ) -> list[Line]:
        root, (main, side) = thread.roots[key], split(width)
        self._view = view = self._views.setdefault((thread.lane, key.python), FlameView())
        self._shown = key
        title = f"while {thread.starved}" if key.starved else f"in {flames.scope}"
        what = "sampled Python" if thread.sampled else "Python"
        note = what if key.python else "ranges and calls"
        room = height - 1 - (0 if side else _DETAIL_ROWS)
        rows = min(view.show(root, main - 2), room)
        lines = [rule(f"{duration(root.total_ns)} {title}", main, note)]
        lines += indented(view.draw(main - 2, rows, self.state.search))
        if room - rows > 2:
            lines += [[], *_own_times(root, main, room - rows - 1)]
        details = _details(view.trail, key.python and thread.sampled, flames.scope)
        if not side:
            return sized(lines, room + 1) + facts.brief(details, width, _DETAIL_ROWS)
        listed = self._thread_list(flames, side)[: height // 3]
        panel = [*listed, [], *facts.full(details, side, max(height - len(listed) - 12, 4))]
        return beside(lines, panel, main, height)

    def _tabs(self, width: int, thread: ThreadFlames | None) -> Line:
        line = [StyledText(" ")]
        for tab in FlameTab:
            line.append(StyledText(f" {tab} ", "accent badge" if tab is self._tab else "dim"))
        if thread is None:
            return line
        place = f" {self._threads.index(thread) + 1}/{len(self._threads)}"
        label = fit([StyledText(thread.label, "bold")], min(len(thread.label), max(width - 50, 1)))
        return spread(line, [*label, *dim(place * (len(self._threads) > 1) + " ")], width)

    def _thread_list(self, flames: HostFlames, width: int) -> list[Line]:
        at = self._threads.index(self._thread or self._threads[0])
        more = f"and {flames.more:,} more" if flames.more else "[ ] choose"
        lines = [rule("Threads", width, more if len(self._threads) > 1 else "")]
        for each in self._threads[max(at - 3, 0) :]:
            mark, ink = (">", "accent bold") if each is self._thread else (" ", "dim")
            lines.append([StyledText(f" {mark} {each.label}", ink)])
        return lines

    def hints(self) -> Hints:
        tabs = list(FlameTab)
        after = "Tab", tabs[(tabs.index(self._tab) + 1) % len(tabs)].lower()
        if self._tab is FlameTab.STACKS:
            return [after, *self._stacks.hints()]
        thread, view = self._thread, self._view
        both = thread and len({key.python for key in thread.roots}) > 1
        return applying(
            (True, *after),
            (view, "hjkl", "move"),
            (view, "Enter", "zoom"),
            (view and view.zoomed, "Esc", "unzoom"),
            (both, "t", "ranges" if self._python else "Python"),
            (len(self._threads) > 1, "[]", "thread"),
            (view, "c", "on the timeline"),
            (view, "/", "search"),
        )

    def act(self, action: Action) -> bool:
        thread, view, tabs = self._thread, self._view, list(FlameTab)
        if action in (Action.NEXT_PANEL, Action.PREVIOUS_PANEL):
            self._chosen_tab = tabs[(tabs.index(self._tab) + action.sign) % len(tabs)]
        elif self._tab is FlameTab.STACKS:
            return self._stacks.act(action)
        elif thread and action in (Action.NEXT_STEP, Action.PREVIOUS_STEP):
            at = self._threads.index(thread) + action.sign
            self._lane = self._threads[at % len(self._threads)].lane
        elif view is None:
            return False
        elif action is Action.GROUP:
            self._python = not self._shown.python
        elif action is Action.CAUSE or (action is Action.ENTER and not view.zoom_in()):
            self._show(view.trail[-1])
        else:
            return action is Action.ENTER or view.act(action)
        return True

    def _show(self, node: FlameNode) -> None:
        kinds = (Kind.FRAME,) if self._shown.python else (*RANGES, *CALLS)
        if node.names:
            self.go.show_longest(Match(kinds, pattern=Pattern(next(iter(node.names)), exact=True)))

    def find(self, pattern: Pattern, step: int) -> bool | None:
        return self._view.find(pattern, step) if self._view else None


@lru_cache(maxsize=1)
def _own_times(root: FlameNode, width: int, height: int) -> list[Line]:
    times = root.own_times()[: height - 1]
    table: TableView[tuple[str, int]] = TableView(itemgetter(0))
    bar = width // 5
    columns: list[ViewColumn[tuple[str, int]]] = [
        ViewColumn("", lambda x: NameCell(x[0])),
        ViewColumn("", lambda x: meter(x[1], times[0][1], bar, "host"), bar),
        figure("time", itemgetter(1), width=7),
        share("flame", itemgetter(1), root.total_ns),
    ]
    table.fill(columns, times)
    return table.draw("Own time, without the calls inside", width, height, focused=False)


def _details(trail: list[FlameNode], sampled: bool, scope: str) -> Details:
    root, node = trail[0], trail[-1]
    took = f"{duration(node.total_ns)}, {percent(node.total_ns, root.total_ns)} of this flame"
    own = "not recorded" if node is root else "own time"
    found: list[Fact] = [("time", f"{took}; {own} {duration(node.own_ns)}")]
    if sampled and node.names:
        lines = list(node.names.items())[:_LINES]
        shares = (f"line {line_of(name)} {percent(ns, node.total_ns)}" for name, ns in lines)
        found.append(("at", ", ".join(shares)))
    if len(trail) > 2:
        found.append(("in", stack_fact([each.name for each in trail[1:-1]])[1]))
    found.append(("over", scope))
    return Details(short_name(node.name), found, "library" * node.library)
