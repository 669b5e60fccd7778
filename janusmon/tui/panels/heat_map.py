"""Ranks by steps, with a cursor. The hotter a cell, the later its rank came."""

from janusmon.analysis.common.labels import source_label
from janusmon.analysis.ranks.history import HeatCells, RankHistory
from janusmon.model.catalog import Catalog
from janusmon.model.units import duration
from janusmon.report.drawing import heat_map
from janusmon.report.drawing.heat_map import GLYPHS
from janusmon.tui.draw.cells import Cells
from janusmon.tui.draw.text import Line, StyledText, dim, joined, length, right, spread

MARGIN, NOTE = 10, 20
"""The cells on each side of the map."""

_INKS = "rule", "warning_tint", "warning_soft", "warning", "bad", ""


def _ink(level: int) -> str:
    """With colour a cell is full, and without it the level is its height."""
    return _INKS[level] + " eighths8" * (level > 0)


def heat_lines(
    history: RankHistory,
    catalog: Catalog,
    cells: HeatCells,
    cursor: tuple[int, int] | None,
    width: int,
) -> list[Line]:
    """A line for each of the map's, then the axis and the key. `cursor` is a line and a column."""
    room, labels = width - MARGIN - NOTE, heat_map.line_labels(history, catalog, cells)
    wide, lines = max(room // (len(cells.columns) - 1), 1), []
    for at, levels in enumerate(cells.levels.tolist()):
        row, chosen = Cells(0), cursor is not None and cursor[0] == at
        row.glyphs = [GLYPHS[level] for level in levels for _ in range(wide)]
        row.inks = [_ink(level) for level in levels for _ in range(wide)]
        if cursor is not None and chosen:
            row.write(cursor[1] * wide + (wide - 1) // 2, "◆", "accent badge")
        line = right([StyledText(f"{labels[at]} ", "accent bold" if chosen else "dim")], MARGIN)
        line += row.line()
        if latest := heat_map.latest_of(history, cells, at):
            who = StyledText(f" {source_label(catalog, latest[0])}", "bold")
            line += [who, StyledText(f" {duration(latest[1])}")]
        lines.append(line)
    axis = Cells(room + NOTE)
    for column, number in heat_map.ticks(history, cells, wide):
        axis.write(column * wide, f"|{number}", "dim")
    key = joined(
        [StyledText(GLYPHS[level], _ink(level)), *dim(f" {text}")]
        for level, text in enumerate(heat_map.thresholds(cells), 1)
    )
    key, grain = [*dim(" from "), *key], dim(heat_map.grain(history, cells))
    if length(key + grain) + 3 > width:
        key = [*key[:3], *dim(" to "), *key[-2:]]
    return [
        *lines,
        [*right(dim(f"{history.unit} "), MARGIN), *axis.line()],
        spread(key, grain, width - 1),
    ]
