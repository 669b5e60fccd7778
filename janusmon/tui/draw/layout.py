"""Putting blocks of lines above and beside each other."""

from collections.abc import Sequence

from janusmon.tui.draw.text import Line, StyledText, dim, fit, indented, length, wrap

WIDE = 130
"""From this many columns, screens have a side panel."""

_DIVIDER = StyledText(" │ ", "rule")


def rule(title: str, width: int, note: str | Line = "", focused: bool = False) -> Line:
    """A panel's heading. The note is dropped before the title is cut."""
    ink = "accent bold" if focused else "bold"
    head = [StyledText("─ ", "rule"), StyledText(title, ink)]
    tail = dim(note) if isinstance(note, str) else note
    tail = [StyledText(" "), *tail] if note and length(head + tail) + 3 <= width else []
    room = width - length(head + tail)
    return fit([*head, StyledText(" ".ljust(room, "─")[:room], "rule"), *tail], width)


def sized(lines: list[Line], height: int) -> list[Line]:
    height = max(height, 0)
    return lines[:height] + [[]] * (height - len(lines))


def scrolled(top: int, chosen: int, rows: int, height: int) -> int:
    """The first row to show, moved as little as keeps the chosen one on screen."""
    return max(min(max(top, chosen - height + 1), chosen, rows - height), 0)


def split(width: int) -> tuple[int, int]:
    """The widths of the main panel and of the side panel, which is 0 on a narrow terminal."""
    side = min(width * 5 // 16, 64) if width >= WIDE else 0
    return width - side - _DIVIDER.cells * bool(side), side


def beside(left: list[Line], last: list[Line], left_width: int, height: int) -> list[Line]:
    pairs = zip(sized(left, height), sized(last, height), strict=True)
    return [[*fit(one, left_width), _DIVIDER, *other] for one, other in pairs]


def chart_columns(width: int) -> tuple[int, int]:
    """How many charts stand abreast, and the width of each."""
    across = 3 if width >= WIDE else 2 if width >= 70 else 1
    return across, (width - _DIVIDER.cells * (across - 1)) // across


def abreast(blocks: Sequence[list[Line]], width: int, height: int) -> list[Line]:
    band: list[Line] = []
    for at, block in enumerate(blocks):
        band = beside(band, block, at * width + (at - 1) * _DIVIDER.cells, height) if at else block
    return band


def share_rows(height: int, wanted: Sequence[int], least: Sequence[int]) -> list[int]:
    """Rows for each panel. In order, each gets its least or nothing; the rest is dealt evenly."""
    given = []
    for want, need in zip(wanted, least, strict=True):
        given.append(min(want, need) if min(want, need) <= height else 0)
        height -= given[-1]
    while height > 0 and (hungry := [at for at, rows in enumerate(given) if 0 < rows < wanted[at]]):
        for at in hungry[:height]:
            given[at] += 1
        height -= len(hungry)
    return given


def fields(pairs: Sequence[tuple[str, str]], width: int, max_lines: int = 4) -> list[Line]:
    """Labels in a column, each with its value wrapped beside it."""
    indent = min(max((len(label) for label, _ in pairs), default=0) + 2, width // 2)
    return [
        [*fit(dim("" if at else label), indent - 1), StyledText(" "), *line]
        for label, value in pairs
        for at, line in enumerate(wrap(value, width - indent, max_lines=max_lines))
    ]


def explanation(title: str, body: Sequence[str], width: int) -> list[Line]:
    """What stands in place of a screen that has nothing to show."""
    room = min(width - 4, 90)
    lines = [[], *wrap(title, room, "bold")]
    for paragraph in body:
        lines += [[], *wrap(paragraph, room, "dim")]
    return indented(lines, 2)
