"""The command palette: every screen and command in one list, which typing narrows."""

import re
from collections.abc import Callable
from typing import NamedTuple

from janusmon.tui.draw.layout import rule, scrolled
from janusmon.tui.draw.text import Line, StyledText, dim, fit, inked, right
from janusmon.tui.keys import Action
from janusmon.tui.prompt import Prompt
from janusmon.tui.screens.directory import QUESTIONS

_MOVES = {"down": 1, "tab": 1, "ctrl+n": 1, "up": -1, "shift+tab": -1, "ctrl+p": -1}
_MOVES |= {"pagedown": 10, "pageup": -10}
_EXAMPLE = "type a word, step 12, rank 3 or 1.25s; or use the arrows and Enter"
_COMMANDS: list[tuple[Action | str, str, str]] = [
    ("step ", "Step…", "Go to a step by its number"),
    ("rank ", "Rank…", "Show one rank by its number, or every rank with: all"),
    (Action.SEARCH, "Search", "Find a kernel or a range by name"),
    (Action.FILTER, "Filter", "Keep the rows of each table that match"),
    (Action.NEXT_GAP, "Longest", "Visit the longest gaps, or steps"),
    (Action.FREEZE, "Freeze", "Hold the view while recording goes on, or resume"),
    (Action.BASELINE, "Baseline", "Compare what follows with the run so far"),
    (Action.COPY, "Yank", "Copy the screen to the clipboard as text"),
    (Action.HELP, "Help", "Every key, and how to read the bars"),
    (Action.QUIT, "Quit", "Leave janus"),
]


class _Entry(NamedTuple):
    heading: str
    does: Action | str  # text is typed, for the user to finish
    name: str
    tells: str

    def line(self, width: int, chosen: bool) -> Line:
        key = "" if isinstance(self.does, str) else self.does.value[0].replace(" ", "Space")
        line = [StyledText(">" if chosen else " ", "accent bold")]
        line += right([StyledText(key, "accent bold")], 5)
        line += [StyledText(f"  {self.name:<10}", "bold"), *dim(self.tells)]
        return inked(fit(line, width), "selected") if chosen else line


_ENTRIES = [
    *(
        _Entry(question, each.action, each.screen.name, each.tells)
        for question, answers in QUESTIONS.items()
        for each in answers
    ),
    *(_Entry("Commands", *each) for each in _COMMANDS),
]


def _matching(text: str) -> list[_Entry]:
    """Each word typed must begin one of an entry's. Names count most, and headings least."""
    words = text.casefold().split()

    def holds(*texts: str) -> bool:
        own = re.findall(r"\w+", " ".join(texts).casefold())
        return all(any(each.startswith(word.rstrip("?")) for each in own) for word in words)

    found = [] if words == ["rank", "all"] else [x for x in _ENTRIES if holds(x.heading, *x[2:])]
    return sorted(found, key=lambda x: (not holds(x.name), not holds(x.name, x.tells)))


class Menu(Prompt):
    """Text that matches no entry is a command."""

    def __init__(
        self, current: str, choose: Callable[[Action], None], command: Callable[[str], None]
    ) -> None:
        super().__init__(":", command, _EXAMPLE)
        self._choose, self._current = choose, current
        self._index = next((at for at, x in enumerate(_ENTRIES) if x.name == current), 0)
        self._top = 0

    def type(self, text: str) -> None:
        super().type(text)
        self._index = 0

    def press(self, key: str) -> bool:
        entries = _matching(self.text)
        if not entries or (key != "enter" and key not in _MOVES):
            return super().press(key)
        self._index = max(min(self._index + _MOVES.get(key, 0), len(entries) - 1), 0)
        if key != "enter":
            return True
        chosen = entries[self._index]
        if isinstance(chosen.does, str):
            self.text = chosen.does
        elif chosen.name != self._current:
            self._choose(chosen.does)
        return isinstance(chosen.does, str)

    def over(self, body: list[Line], width: int, height: int) -> list[Line]:
        """The screen shows again once the text is a command."""
        lines, chosen, heading = list[Line](), 0, None
        for at, entry in enumerate(_matching(self.text)):
            if entry.heading != heading:
                lines.append(rule(heading := entry.heading, width))
            chosen = len(lines) if at == self._index else chosen
            lines.append(entry.line(width, at == self._index))
        self._top = scrolled(min(self._top, chosen - 1), chosen, len(lines), height)
        return lines[self._top : self._top + height] or body
