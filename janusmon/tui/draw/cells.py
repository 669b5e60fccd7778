"""A row of character cells: bars whose height is a share, and labelled boxes."""

from __future__ import annotations

import re
import zlib
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from janusmon.model.bars import heights
from janusmon.model.events import Floats, Ints, Mask
from janusmon.model.text.names import printable
from janusmon.store.busy import Grid
from janusmon.tui.draw.text import Line, StyledText

LEVELS = " ▁▂▃▄▅▆▇█"
LOST = "╳"
PENDING = "░"
BOX_CELLS = 4
"""An event gets a box from this width."""

_QUALIFIER = re.compile(r"^(?:[^<(]|\(\d+\))*(?:::|: )|^[^\s<(]*/")
_GLYPHS = np.array(list(LEVELS))


def nearest_edges(grid: Grid, time_ns: Ints) -> list[int]:
    """The cell edge nearest to each time, so that boxes which touch do not overlap."""
    edges: list[int] = ((time_ns - grid.start_ns + grid.cell_ns // 2) // grid.cell_ns).tolist()
    return edges


def unqualified(name: str) -> str:
    """For a narrow place: `add_` for `aten::add_`, and a path without its folders."""
    return _QUALIFIER.sub("", name) or name


def name_ink(name: str) -> str:
    """One of the theme's `names`, the same for a name in every run. Numbers in it do not count."""
    return f"name{zlib.crc32(name.rstrip('0123456789').encode(errors='replace')) % 60}"


class Cells:
    def __init__(self, count: int) -> None:
        self.glyphs = [" "] * count
        self.inks = [""] * count

    @classmethod
    def bars(cls, levels: Ints, ink: str | list[str]) -> Cells:
        cells = cls(0)
        cells.glyphs = _GLYPHS[levels].tolist()
        cells.inks = [ink] * len(levels) if isinstance(ink, str) else ink
        return cells

    def fill(self, where: Mask, glyph: str, ink: str) -> None:
        for at in np.flatnonzero(where).tolist():
            self.glyphs[at], self.inks[at] = glyph, ink

    def write(self, first: int, text: str, ink: str) -> None:
        """Put text over the cells from `first`, as far as they go."""
        glyphs = _glyphs(text, len(self.glyphs) - first)
        self.glyphs[first : first + len(glyphs)] = glyphs
        self.inks[first : first + len(glyphs)] = [ink] * len(glyphs)

    def box(self, begin: int, end: int, label: str, ink: str, unended: bool = False) -> None:
        """A box from `begin` up to `end`, which may be off screen. Its label never leaves it."""
        first, last = max(begin, 0), min(end, len(self.glyphs))
        if (room := last - first - 2) < 0:
            return
        ends = "[<"[begin < first] + "]>"[end > last or unended]
        glyphs = _glyphs(label if len(label) <= room else unqualified(label), room)
        self.glyphs[first:last] = [ends[0], *glyphs, *"─" * (room - len(glyphs)), ends[1]]
        self.inks[first:last] = [f"{ink} on {ink}_tint"] * (last - first)

    def keep(self, first: int, last: int) -> None:
        """Blank all the other cells."""
        for at in range(len(self.glyphs)):
            if not first <= at < last:
                self.glyphs[at], self.inks[at] = " ", ""
        # A wide character has two cells, and goes if either does.
        for at, (glyph, after) in enumerate(pairwise([" ", *self.glyphs, " "]), -1):
            if (cell_len(glyph) == 2) != (not after):
                self.glyphs[at + (not after)] = " "

    def add_ink(self, first: int, last: int, ink: str) -> None:
        first, last = max(first, 0), max(last, 0)
        self.inks[first:last] = [f"{own} {ink}" for own in self.inks[first:last]]

    def highlight(self, first: int, last: int) -> None:
        """Text is reversed. Bars are not, since a reversed full block would read as a gap."""
        for at in range(max(first, 0), min(last, len(self.glyphs))):
            self.inks[at] += " text" if self.glyphs[at] in set(LEVELS) else " badge"

    def line(self) -> Line:
        spans, first = [], 0
        for ink, run in groupby(self.inks):
            last = first + len(list(run))
            spans.append(StyledText("".join(self.glyphs[first:last]), ink))
            first = last
        return spans


class DrawnRow(NamedTuple):
    """A row, and the figure beside it."""

    cells: Cells
    figure: str = ""
    shares: Floats | None = None  # of each cell, where the row is one of bars

    def stretched(self, lines: int) -> list[DrawnRow]:
        """The same bars over several lines, with the figure on the last."""
        if self.shares is None or lines == 1:
            return [self]
        levels, taller = heights(self.shares, 1, 8 * lines), []
        for line in reversed(range(lines)):
            cells = Cells.bars(np.clip(levels - 8 * line, 0, 8), self.cells.inks)
            pairs = zip(self.cells.glyphs, cells.glyphs, strict=True)
            cells.glyphs = [bar if own in LEVELS else own for own, bar in pairs]
            taller.append(DrawnRow(cells, "" if line else self.figure))
        return taller


def _glyphs(text: str, room: int) -> list[str]:
    """An entry for each cell, so an empty one follows a wide character."""
    text = printable(text[: max(room, 0)])
    if text.isascii():
        return list(text[:room])
    glyphs: list[str] = []
    for char in text:
        if (cells := cell_len(char)) and len(glyphs) + cells <= room:
            glyphs += [char, ""][:cells]
    return glyphs
