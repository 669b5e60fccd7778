"""The chart of every step in character cells, for the UI and for text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.steps.history import MarkedSteps, StepBins, StepHistory
from janusmon.model.bars import heights
from janusmon.model.events import Mask
from janusmon.model.text.names import printable
from janusmon.model.units import duration

GLYPHS = dict(zip(BudgetPart, "█●◆·╳", strict=True))
WHISKER, CUT = "│", "▲"

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_SIZES: list[int] = sorted(
    {digit * 10**power for power in range(12) for digit in (1, 2, 3, 4, 5, 6, 8, 15, 25)}
)
_TICK_CELLS = 10
_WIDEST = 8
_TALL = 14
_TEXT_ROWS = 11
_TEXT_AXIS = 10


class Brick(NamedTuple):
    """One cell of a bar. With colour it is `eighths` of one part, under another or nothing."""

    glyph: str  # without colour
    lower: BudgetPart | None = None
    upper: BudgetPart | None = None
    eighths: int = 0

    @property
    def fills(self) -> bool:
        return self.glyph not in (WHISKER, CUT)


class MarkName(NamedTuple):
    mark: MarkedSteps
    group: int  # whose mark it points at
    line: int  # counted upwards
    first: int
    text: str


def fitting_size(steps: int, groups: int) -> int:
    """The least round number of steps in a group that leaves no more than so many groups."""
    return next(size for size in _SIZES if size * groups >= steps)


def bar_cells(steps: int, cells: int) -> int:
    """The width of a bar. Few steps get wide ones."""
    return max(min(cells // steps, _WIDEST), 1)


def bricks(bins: StepBins, height: int) -> list[tuple[str, list[Brick]]]:
    """From the top, each line's label and cells.

    A bar is a group's mean step, and a whisker reaches its longest. Steps that are off the scale
    go on in a band with a scale of its own, so that they can be told from one another.
    """
    off = bins.longest_ns > bins.top_ns
    band = int(off.any() and height > 1) + (bins.peak_ns > 0 and height >= _TALL)
    return [*_band(bins, off, band), *_bars(bins, off, height - band)]


def _band(bins: StepBins, off: Mask, height: int) -> Iterator[tuple[str, list[Brick]]]:
    peaks = heights(bins.longest_ns * off, bins.peak_ns, 8 * height)
    for row in reversed(range(height)):
        glyphs = [_EIGHTHS[each] for each in (peaks - 8 * row).clip(0, 8).tolist()]
        if off[0] and bins.longest_ns[0] > bins.peak_ns:
            glyphs[0] = CUT if row == height - 1 else WHISKER
        label = duration(bins.peak_ns) if bins.peak_ns and row == height - 1 else ""
        yield label, [Brick(glyph) for glyph in glyphs]


def _bars(bins: StepBins, off: Mask, height: int) -> Iterator[tuple[str, list[Brick]]]:
    through = np.rint(np.cumsum(bins.parts_ns, axis=0).T * (8 * height / bins.top_ns)).astype(int)
    through[:, -1] = through[:, -1].clip(min=1)
    # A forest of whiskers would hide the bars, and say no more than the band.
    reach = (bins.longest_ns * height / bins.top_ns * ~(off & (off.mean() > 0.5))).tolist()
    rows = range(height - 1, 2, -max(height // 2, 4))
    labels = {row: duration(bins.top_ns * (row + 1) / height) for row in rows}
    labels = {0: "0", **labels, height - 1: duration(bins.top_ns)}
    for row in reversed(range(height)):
        line = [_brick(*each) for each in (through - 8 * row).clip(0, 8).tolist()]
        for at, brick in enumerate(line):
            if brick.lower is None and reach[at] >= row + 0.5:
                line[at] = Brick(WHISKER)
        yield labels.get(row, ""), line


@cache
def _brick(*through: int) -> Brick:
    """From the eighths that are filled up to the top of each part."""
    own = dict(zip(BudgetPart, np.diff(through, prepend=0).tolist(), strict=True))
    most, second, *_ = sorted(own, key=lambda part: -own[part])
    if not (filled := through[-1]):
        return Brick(" ")
    if filled < 8 or not own[second]:
        plain = GLYPHS[most] if filled >= 4 else " "
        return Brick(_EIGHTHS[filled] if most == BudgetPart.COMPUTE else plain, most, None, filled)
    lower, upper = (part for part in own if part in (most, second))
    eighths = round(8 * own[lower] / (own[lower] + own[upper]))
    return Brick(GLYPHS[lower if eighths > 5 else upper], lower, upper, eighths)


def round_places(history: StepHistory, bins: StepBins, wide: float) -> range:
    """Where the horizontal axis has room for a number, with bars of so many cells."""
    first, size = int(bins.edges[0]), int(np.diff(bins.edges).max())
    room = max(_TICK_CELLS, len(f"{history.steps.numbers[-1]:,}") + 3)
    every = next(x for x in _SIZES if x * wide >= room * size and str(x).strip("0") in "1 2 5")
    return range(-(-first // every) * every, int(bins.edges[-1]), every)


def ticks(history: StepHistory, bins: StepBins, wide: int, cells: int) -> Iterator[tuple[int, str]]:
    """Each number's cell and text."""
    for place in round_places(history, bins, wide):
        column = (int(np.searchsorted(bins.edges, place, side="right")) - 1) * wide
        if column + len(label := f"|{history.steps.numbers[place]:,}") <= cells:
            yield column, label


def middles(bins: StepBins, wide: int) -> range:
    return range((wide - 1) // 2, len(bins.marks) * wide, wide)


def names(bins: StepBins, columns: Sequence[int], cells: int, lines: int) -> list[MarkName]:
    """As many as have room over one of their marks. `columns` are the groups' cells."""
    tries = (
        list(_names(bins, columns, cells, count, side))
        for count in range(1, lines + 1)
        for side in (1, -1)
    )
    return max(tries, key=len)


def _names(
    bins: StepBins, columns: Sequence[int], cells: int, lines: int, side: int
) -> Iterator[MarkName]:
    taken = np.zeros((lines, cells + 2), dtype=np.bool_)
    last = {mark: at for at, mark in enumerate(bins.marks) if mark}
    # Those that have the least choice of place go first.
    for mark in sorted(last, key=lambda each: last[each] - bins.marks.index(each)):
        own = [at for at, each in enumerate(bins.marks) if each is mark]
        label = printable(mark.label)
        size = cell_len(label) + 2
        choices = (
            MarkName(mark, at, line, first, text)
            for line in range(lines)
            for at in own
            for first, text in (
                (columns[at], f"┌ {label}"),
                (columns[at] - size + 1, f"{label} ┐"),
            )[::side]
            if 0 <= first <= cells - size
            and not taken[line, first : first + size + 2].any()
            and not taken[:line, columns[at] + 1].any()
        )
        if found := next(choices, None):
            taken[found.line, found.first : found.first + size + 2] = True
            taken[: found.line, columns[found.group] + 1] = True
            yield found


def notes(bins: StepBins) -> list[str]:
    """How to read the bars."""
    size = int(bins.edges[1] - bins.edges[0])
    found = [f"bar: mean of {size:,}", f"{WHISKER} longest"] * (size > 1)
    return found + ["top: own scale"] * bool(bins.peak_ns)


def as_text(history: StepHistory, width: int) -> list[str]:
    cells = width - _TEXT_AXIS
    wide = bar_cells(len(history), cells)
    size = fitting_size(len(history), cells // wide)
    bins, margin = history.binned(0, size, cells // wide), " " * _TEXT_AXIS

    def placed(pieces: Iterator[tuple[int, str]]) -> str:
        line = ""
        for column, text in sorted(pieces):
            line += " " * (column - cell_len(line)) + text
        return margin + line

    lines = []
    if any(bins.marks):
        named = names(bins, middles(bins, wide), cells, 2)
        for level in sorted({each.line for each in named}, reverse=True):
            lines.append(placed((x.first, x.text) for x in named if x.line == level))
        lines.append(margin + "".join(widened(x.letter if x else " ", wide) for x in bins.marks))
    for label, line in bricks(bins, _TEXT_ROWS):
        axis = f"{label:>{_TEXT_AXIS - 2}} {'┤' if label else '│'}"
        lines.append(axis + "".join(widened(x.glyph, wide, x.fills) for x in line))
    key = "  ".join([*(f"{GLYPHS[part]} {part}" for part in bins.parts), *notes(bins)])
    lines.append(placed(ticks(history, bins, wide, cells)))
    lines += [margin + each for each in textwrap.wrap(key, cells)]
    marks = [f"{mark.letter}  {printable(mark.summary)}" for mark in history.marks]
    return [*lines, *[""] * bool(marks), *marks]


def widened(glyph: str, wide: int, fills: bool = False) -> str:
    """A bar fills its cells but for a gap, and anything else stands in their middle."""
    if fills:
        return (glyph * (wide - (wide > 2))).ljust(wide)
    return (" " * ((wide - 1) // 2) + glyph).ljust(wide)
