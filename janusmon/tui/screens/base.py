"""What every screen is, and what it may ask of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

from janusmon.model.events import Event
from janusmon.tui.draw.table import TableView
from janusmon.tui.draw.text import Line
from janusmon.tui.keys import Action
from janusmon.tui.search import Pattern
from janusmon.tui.state import ViewState
from janusmon.tui.timeline.seek import Match
from janusmon.tui.timeline.selection import Selection

Hints: TypeAlias = list[tuple[str, str]]

LIST_KEYS = ("<>", "sort"), ("\\", "filter")


def applying(*hints: tuple[object, str, str]) -> Hints:
    """Of hints that each begin with a condition, those for which it holds."""
    return [(keys, what) for applies, keys, what in hints if applies]


class Navigator(Protocol):
    """Esc undoes each of these."""

    def show(self, selection: Selection) -> None:
        """Open the timeline there."""

    def show_longest(self, match: Match) -> None:
        """Open the timeline on the longest event that matches."""

    def show_event(self, event: Event) -> None:
        """Open a kernel's warps if it has any, else all that is known of the event."""

    def show_stacks(self) -> None:
        """Open the Python stacks of the findings."""


@dataclass(eq=False)
class Screen:
    """Turns the state into lines, and takes the actions that mean something on it."""

    name: ClassVar[str]
    state: ViewState
    go: Navigator

    def __post_init__(self) -> None:
        """Sets up what the screen remembers between frames."""

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def hints(self) -> Hints:
        """The keys for the last row, most useful first."""
        return [("Esc", "back")]

    def act(self, action: Action) -> bool:
        """Returns whether the action means something here."""
        return False

    def find(self, pattern: Pattern, step: int) -> bool | None:
        """Go to a hit: the next, the previous, or with 0 the nearest. None if it cannot search."""
        return None


class Panels:
    """Which of a screen's tables has the keys. Tab skips those that are empty."""

    def __init__(self) -> None:
        self._tables: list[TableView[Any]] = []
        self._chosen: TableView[Any] | None = None

    def offer(self, tables: Sequence[TableView[Any]]) -> None:
        self._tables = [table for table in tables if table.rows]

    @property
    def focus(self) -> TableView[Any] | None:
        return self._chosen if self._chosen in self._tables else next(iter(self._tables), None)

    def act(self, action: Action) -> bool:
        if (focus := self.focus) is None:
            return False
        step = {Action.NEXT_PANEL: 1, Action.PREVIOUS_PANEL: -1}.get(action, 0)
        chosen = self._tables[(self._tables.index(focus) + step) % len(self._tables)]
        if handled := bool(step) or focus.act(action):
            self._chosen = chosen
        return handled


class Page(Screen):
    """A screen of text that scrolls."""

    _top = 0
    _page = 1

    def lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self.lines(width)
        self._page, self._top = height, max(min(self._top, len(lines) - height), 0)
        return lines[self._top : self._top + height]

    def hints(self) -> Hints:
        return [("jk", "scroll"), ("y", "copy"), ("Esc", "back")]

    def act(self, action: Action) -> bool:
        rows = action.rows(self._page)
        self._top = max(self._top + (rows or 0), 0)
        return rows is not None
