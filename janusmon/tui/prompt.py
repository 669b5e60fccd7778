"""A question on the last row."""

from collections.abc import Callable
from dataclasses import dataclass

from janusmon.tui.draw.text import Line, StyledText

_MAX_TEXT = 200


@dataclass
class Prompt:
    label: str
    on_enter: Callable[[str], None]
    example: str = ""
    text: str = ""

    def press(self, key: str) -> bool:
        """Returns whether the prompt is still open."""
        if key == "enter":
            self.on_enter(self.text.strip())
        elif key == "backspace":
            self.text = self.text[:-1]
        elif key == "ctrl+u":
            self.text = ""
        elif len(key) == 1:
            self.type(key)
        return key not in ("enter", "escape", "ctrl+c")

    def type(self, text: str) -> None:
        self.text = (self.text + text)[:_MAX_TEXT]

    def over(self, body: list[Line], width: int, height: int) -> list[Line]:
        """What to show in place of the screen while this is open."""
        return body

    def line(self, width: int) -> Line:
        room = max(width - len(self.label) - 3, 1)
        typed = [
            StyledText(f" {self.label}", "accent bold"),
            StyledText(self.text[-room:]),
            StyledText(" ", "reverse"),
        ]
        return typed if self.text else [*typed, StyledText(f"  {self.example}", "dim")]
