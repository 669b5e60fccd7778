"""The screens as one program: which is on show, the keys that they share, and each frame."""

from dataclasses import dataclass
from typing import TypeVar

from janusmon.analysis.common.labels import counted
from janusmon.analysis.steps.lookup import LedgerStep
from janusmon.analysis.warps.launches import launch_of
from janusmon.model.errors import JanusError
from janusmon.model.events import RANGES, WORK, Event, Kind
from janusmon.model.metrics import ALL_GAUGES
from janusmon.session.session import Session
from janusmon.tui import global_actions, status
from janusmon.tui.draw.layout import sized
from janusmon.tui.draw.text import Line, StyledText, dim, fit, inked, plain
from janusmon.tui.keys import ACTIONS, Action
from janusmon.tui.menu import Menu
from janusmon.tui.prompt import Prompt
from janusmon.tui.screens.base import Screen
from janusmon.tui.screens.directory import QUESTIONS, tab_line
from janusmon.tui.screens.event import EventPage
from janusmon.tui.screens.flame import FlameScreen
from janusmon.tui.screens.gauges import Gauges
from janusmon.tui.screens.help import Help
from janusmon.tui.screens.overview import Overview
from janusmon.tui.screens.sms import SMs
from janusmon.tui.screens.steps import StepsScreen
from janusmon.tui.screens.timeline import Timeline
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.state import ViewState
from janusmon.tui.timeline import calls
from janusmon.tui.timeline.seek import Match, longest
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.surroundings import on_timeline

_Screen = TypeVar("_Screen", bound=Screen)
_MIN_WIDTH, _MIN_HEIGHT = 40, 10
_MAX_TRAIL = 20
_SCREENS = {x.action: x.screen for group in QUESTIONS.values() for x in group} | {Action.HELP: Help}
_OPENING_THE_TIMELINE = (
    *(Action.ZOOM_IN, Action.ZOOM_OUT, Action.SHOW_ALL, Action.UNDO_JUMP),
    *(Action.NEXT_GAP, Action.PREVIOUS_GAP, Action.NEXT_STEP, Action.PREVIOUS_STEP),
)
_QUIT_KEYS = ("s", "stop it"), ("l", "leave it running and recording"), ("Esc", "stay")


@dataclass(frozen=True, slots=True)
class ScreenImage:
    lines: list[Line]
    clipping: str | None  # the text that was last copied
    finished: bool


def _first_screen(run: Snapshot) -> type[Screen]:
    """The Overview, unless the run has nothing for it."""
    if run.span(*WORK, *RANGES) is None:
        if run.span(Kind.WARP) is not None:
            return SMs
        if run.span(Kind.FRAME) is not None:
            return FlameScreen
        if {*run.store.info.metrics} <= ALL_GAUGES:
            return Gauges
    return Overview


class Viewer:
    def __init__(self, session: Session, baseline: Session | None) -> None:
        self.state = ViewState(session, baseline)
        self._screens = [kind(self.state, self) for kind in _SCREENS.values()]
        self.screen = self._the(_first_screen(self.state.run))
        self._trail: list[Screen] = []
        self._size = 0, 0
        self._body: list[Line] | None = None
        self._prompt: Prompt | None = None
        self._quitting = self._finished = False
        self._clipping: str | None = None

    def refresh(self) -> None:
        if self.state.refresh():
            self.invalidate()

    def invalidate(self) -> None:
        self._body = None

    def resize(self, width: int, height: int) -> None:
        self._size = width, height
        self.invalidate()

    def frame(self) -> ScreenImage:
        width, height = self._size
        lines = [status.status_line(self.state, width), dim(" Terminal too small")]
        if width >= _MIN_WIDTH and height >= _MIN_HEIGHT:
            body = self._drawn()
            body = self._prompt.over(body, width, height - 3) if self._prompt else body
            lines[1:] = [tab_line(self.screen, width), *body]
        lines = [*sized(lines, height - 1), self._last_line(width)]
        self.state.background.start()
        return ScreenImage([fit(line, width) for line in lines], self._clipping, self._finished)

    def settle(self) -> ScreenImage:
        """The frame once it has every result that it waits for. For use without an engine."""
        while True:
            started = self.state.background.wait()
            self.invalidate()
            frame = self.frame()
            if self.state.background.wait() == started:
                return frame

    def _drawn(self) -> list[Line]:
        if self._body is None:
            width, height = self._size
            self._body = self.screen.draw(max(width, _MIN_WIDTH), max(height, _MIN_HEIGHT) - 3)
        return self._body

    def _last_line(self, width: int) -> Line:
        if self._quitting:
            line = [StyledText(" Still running. ", "warning bold"), *status.key_line(_QUIT_KEYS)]
        elif self._prompt is not None:
            line = self._prompt.line(width)
        elif self.state.message:
            line = [StyledText(f" {self.state.message}", "warning")]
        else:
            resume = [("Space", "resume")] * self.state.frozen
            return status.hint_line([*resume, *self.screen.hints()], width)
        return inked(fit(line, width), "shaded")

    def paste(self, text: str) -> None:
        if self._prompt is not None:
            self._prompt.type(text.strip())

    def press(self, key: str) -> None:
        self._drawn()  # A key acts on what the keys before it would have shown.
        self.state.say("")
        try:
            if self._quitting:
                self._answer_quit(key)
            elif (prompt := self._prompt) is not None:
                self._prompt = None
                if prompt.press(key):  # or else it may have opened another
                    self._prompt = prompt
            elif key in ACTIONS:
                self._act(ACTIONS[key])
        except JanusError as refusal:
            self.state.say(str(refusal))
        self.invalidate()

    def _answer_quit(self, key: str) -> None:
        if key in ("s", "ctrl+c"):
            self.state.session.stop_program()
        self._finished = key in ("s", "ctrl+c", "l")
        self._quitting = key != "escape"

    def _act(self, action: Action) -> None:
        if self.screen.act(action) or global_actions.act(self.state, action):
            return
        if action in _SCREENS:
            self._switch(self._the(_SCREENS[action]), afresh=action.value[0].isdigit())
        elif action is Action.BACK:
            self._back()
        elif action is Action.QUIT:
            self._quitting = self.state.session.can_stop
            self._finished = not self._quitting
        elif action is Action.SEARCH:
            self._prompt = Prompt("/", self._search, "part of a name")
        elif action is Action.FILTER:
            self._prompt = Prompt("filter: ", self._filter, "part of a name; Enter alone clears it")
        elif action is Action.COMMAND:
            self._prompt = Menu(self.screen.name, self._act, self._command)
        elif action in (Action.NEXT_HIT, Action.PREVIOUS_HIT):
            self._find(action.sign)
        elif action is Action.COPY:
            self._clipping = plain(self._drawn()).rstrip() + "\n"
            sent = counted(len(self._clipping.splitlines()), "line")
            self.state.say(f"Sent {sent} to the clipboard.")
        elif action in _OPENING_THE_TIMELINE:
            self._timeline().act(action)
        else:
            self.state.say("That key does nothing here. ? lists the keys.")

    def _the(self, kind: type[_Screen]) -> _Screen:
        return next(screen for screen in self._screens if isinstance(screen, kind))

    def _switch(self, screen: Screen, afresh: bool) -> None:
        """A digit leaves nothing for Esc to go back to. Any other screen's key also closes it."""
        if afresh:
            self.screen, self._trail = screen, []
        elif screen is self.screen:
            self._back()
        else:
            self._open(screen)

    def _open(self, screen: Screen) -> None:
        if screen is not self.screen:
            self._trail = [*self._trail[-_MAX_TRAIL:], self.screen]
            self.screen = screen
            self.invalidate()

    def _back(self) -> None:
        if self._trail:
            self.screen = self._trail.pop()
        elif not global_actions.widen(self.state):
            self.screen = self._the(Overview)

    def _timeline(self) -> Timeline:
        self._open(timeline := self._the(Timeline))
        self._drawn()
        return timeline

    def _search(self, text: str) -> None:
        self.state.search = Pattern(text) if text else None
        if text:
            self._find(0)

    def _find(self, step: int) -> None:
        if (pattern := self.state.search) is None:
            raise JanusError("Search with / first.")
        found = self.screen.find(pattern, step)
        if not (self._timeline().find(pattern, step) if found is None else found):
            raise JanusError(f"Nothing {'else ' * abs(step)}here matches {pattern.text}")

    def _filter(self, text: str) -> None:
        self.state.filter = Pattern(text) if text else None

    def _command(self, text: str) -> None:
        place = global_actions.command(self.state, text)
        if isinstance(place, LedgerStep):
            if place.has_expired(self.state.run.store):  # the ledger still has its parts
                self._open(steps := self._the(StepsScreen))
                steps.point_at(place)
            place = on_timeline(self.state.run, place)
        if place is not None:
            self.show(place)

    def show(self, selection: Selection) -> None:
        self._timeline().jump(selection)

    def show_longest(self, match: Match) -> None:
        if (event := longest(self.state.run, match, self.state.marked)) is None:
            raise JanusError("There is no such event on the timeline.")
        self.state.search = match.pattern
        self.show(Selection.of(calls.whole(self.state.run.own, event)))

    def show_stacks(self) -> None:
        self._open(flame := self._the(FlameScreen))
        flame.open_stacks()

    def show_event(self, event: Event) -> None:
        launch = launch_of(self.state.run.store, event) if event.kind == Kind.KERNEL else None
        if launch is None:
            self._open(EventPage(self.state, self, event))
        else:
            self._open(sms := self._the(SMs))
            sms.open(launch)
