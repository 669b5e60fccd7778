"""Turns inks into styles, and glyphs into those that the terminal can show."""

import re
import unicodedata
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from janusmon.tui.draw.cells import LEVELS
from janusmon.tui.draw.text import Line, StyledText, length
from janusmon.tui.theme import Theme

_ASCII = str.maketrans("▁▂▃▄▅▆▇█╳░■●◆─━╌│┤…µ×·▾▸°±▲┌┐▏", ".:-=+*%#X/#o*-#.||~ux.v>'~^,.|")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLENDS = {"tint": 0.2, "soft": 0.62}  # "copy_soft" is that share of the way from the background
_LIT = 0.45  # "copy_lit" is that share of the way to the colour of text
_EIGHTHS = re.compile(r"eighths(\d)")
_REMEMBERED = 4096

# What an ink may say besides colours and Rich's own words: with colour, and without.
_EFFECTS = {
    "selected": ("on selection", "reverse"),
    "shaded": ("on bar", ""),
    "cursor": ("not reverse text on idle", "reverse"),
    "column": ("on selection", ""),
    "swatch": ("", ""),  # with colour, squares stand in for its text
    **{f"eighths{n}": ("", "") for n in range(9)},  # and here, bars of that height
    "solid": ("", "reverse"),  # a box that is filled
    "picked": ("bold", "not reverse bold underline"),  # the one with the cursor
    "badge": ("reverse bold", "reverse bold"),
}


class Palette:
    def __init__(self, theme: Theme, coloured: bool, ascii_only: bool) -> None:
        self._theme = theme
        self._coloured = coloured
        self._ascii_only = ascii_only
        self._style = lru_cache(_REMEMBERED)(self._parse)
        self._segment = lru_cache(_REMEMBERED)(self._paint)

    def strip(self, line: Line) -> Strip:
        return Strip([self._segment(span) for span in line], length(line))

    def _paint(self, span: StyledText) -> Segment:
        return Segment(self._shown(span), self._style(span.ink))

    def _shown(self, span: StyledText) -> str:
        text = "■" * span.cells if self._coloured and "swatch" in span.ink else span.text
        if self._coloured and (bar := _EIGHTHS.search(span.ink)):
            text = LEVELS[int(bar[1])] * span.cells
        if not self._ascii_only or text.isascii():
            return text
        return _NOT_ASCII.sub(_nearest_ascii, text.translate(_ASCII))

    def _parse(self, ink: str) -> Style:
        words = ["text", "on", "background"]
        for word in ink.split():
            words += _EFFECTS[word][not self._coloured].split() if word in _EFFECTS else [word]
        style = Style.parse(" ".join(map(self._colour, words)))
        return style if self._coloured else style.without_color

    def _colour(self, word: str) -> str:
        theme = self._theme
        full, _, blend = word.partition("_")
        if blend in _BLENDS:
            return (
                Color.parse(theme.background)
                .blend(Color.parse(self._colour(full)), _BLENDS[blend])
                .hex
            )
        if blend == "lit":
            return Color.parse(self._colour(full)).blend(Color.parse(theme.text), _LIT).hex
        if word.startswith("name"):
            return theme.names[int(word.removeprefix("name")) % len(theme.names)]
        return str(getattr(theme, word, word))


def _nearest_ascii(found: re.Match[str]) -> str:
    cells = cell_len(found[0])
    base = unicodedata.normalize("NFKD", found[0])[0]
    return base if cells == 1 and base.isascii() else "?" * cells
