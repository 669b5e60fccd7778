"""Lines of styled text. An ink is a Rich style in which a theme's keys stand for colours."""

import re
import textwrap
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len, chop_cells, set_cell_size

from janusmon.model.text.names import printable

_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:[nµm]?s|[kMGT]?B)\b)")  # no line ends there


class _Span(NamedTuple):
    text: str
    ink: str
    cells: int


class StyledText(_Span):
    """Text in one ink. All that reaches the screen is made here, so none can act on a terminal."""

    __slots__ = ()

    def __new__(cls, text: str, ink: str = "") -> "StyledText":
        return _made(text, ink)


@lru_cache(maxsize=4096)  # one frame is mostly the spans of the last
def _made(text: str, ink: str) -> StyledText:
    text = text if text.isprintable() else printable(text)
    return _Span.__new__(StyledText, text, ink, cell_len(text))


Line: TypeAlias = list[StyledText]


def length(line: Line) -> int:
    return sum([span.cells for span in line])


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(span.text for span in line).rstrip() for line in lines)


def crop(line: Line, width: int) -> Line:
    """At most `width` cells."""
    kept: Line = []
    for span in line:
        if span.cells >= width:
            return [*kept, StyledText(set_cell_size(span.text, max(width, 0)), span.ink)]
        kept.append(span)
        width -= span.cells
    return kept


def fit(line: Line, width: int) -> Line:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    spare = width - length(line)
    if spare >= 0:
        return [*line, StyledText(" " * spare)] if spare else line
    kept = crop(line, width - 1)
    return [*kept, StyledText("…", kept[-1].ink)] if width > 0 else []


def right(line: Line, width: int) -> Line:
    spare = width - length(line)
    return [StyledText(" " * spare), *line] if spare > 0 else fit(line, width)


def spread(left: Line, last: Line, width: int) -> Line:
    """`last` at the right edge, and as much of `left` as there is room for."""
    room = width - length(last) - 1
    return (
        [*fit(left, room), StyledText(" "), *last] if last and room > 0 else fit(left + last, width)
    )


def joined(parts: Iterable[Line], separator: str = "  ", width: int = 1 << 30) -> Line:
    """The parts that fit whole, in order."""
    line: Line = []
    for part in filter(None, parts):
        longer = [*line, StyledText(separator, "dim"), *part] if line else part
        if line and length(longer) > width:
            break
        line = longer
    return line


def inked(line: Line, ink: str) -> Line:
    """With `ink` laid over each span's own."""
    return [StyledText(span.text, f"{span.ink} {ink}") for span in line]


def wrap(text: str, width: int, ink: str = "", max_lines: int | None = None) -> list[Line]:
    width = max(width, 4)
    lines = textwrap.wrap(_BEFORE_UNIT.sub("\0", printable(text)), width, break_on_hyphens=False)
    pieces = [piece for line in lines for piece in chop_cells(line.replace("\0", " "), width)]
    if max_lines is not None and len(pieces) > max_lines:
        pieces = [*pieces[: max_lines - 1], " ".join(pieces[max_lines - 1 : max_lines + 1])]
    return [fit([StyledText(piece, ink)], width) for piece in pieces]


def dim(text: str) -> Line:
    return [StyledText(text, "dim")]


def indented(lines: Iterable[Line], cells: int = 1) -> list[Line]:
    return [[StyledText(" " * cells), *line] for line in lines]


def bulleted(mark: StyledText, lines: list[Line]) -> list[Line]:
    return [[mark, *line] for line in lines[:1]] + indented(lines[1:], mark.cells)


def paragraphs(
    texts: Iterable[tuple[str, str]], width: int, indent: int = 2, max_lines: int | None = 2
) -> list[Line]:
    """Texts with their inks, wrapped one under another."""
    lines = [line for text, ink in texts for line in wrap(text, width - indent, ink, max_lines)]
    return indented(lines, indent)


def labelled(label: str, value: str, ink: str = "") -> Line:
    return [StyledText(f"{label} ", "dim"), StyledText(value, ink)]
