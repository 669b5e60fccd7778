"""The heat map of ranks by steps: what the screen and the reports share, and its text and SVG."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from markupsafe import Markup

from janusmon.analysis.common.labels import counted, source_label
from janusmon.analysis.ranks.history import LEVELS, HeatCells, RankHistory
from janusmon.model.catalog import Catalog
from janusmon.model.units import duration
from janusmon.report.drawing.templating import fill, for_each_width

GLYPHS = "·▂▄▆█ "
"""By level. The last, for -1, is unknown."""

_TEXT_LINES = 16
_LINES = 64
_CHARACTER, _NARROWEST = 7, 8  # pixels
_WIDEST = 6


def fitting(count: int, room: int, binary: bool = False) -> range:
    """All of `count`, in no more than `room` groups. Hosts have a power of two of ranks."""
    size = max(-(-count // max(room, 1)), 1)
    return range(0, count, 1 << (size - 1).bit_length() if binary else size)


def cell_width(cells: HeatCells, room: int) -> int:
    return max(min(room // (len(cells.columns) - 1), _WIDEST), 1)


def line_labels(history: RankHistory, catalog: Catalog, cells: HeatCells) -> list[str]:
    def number(at: int) -> str:
        source = catalog.sources[history.sources[at]]
        return f"pid {source.pid}" if source.rank is None else str(source.rank)

    ends = ((number(first), number(last - 1)) for first, last in pairwise(cells.lines.tolist()))
    return ["-".join(dict.fromkeys(pair)) for pair in ends]


def latest_of(history: RankHistory, cells: HeatCells, line: int) -> tuple[int, float] | None:
    """The source of a line that is latest over all its steps, and its mean, if that shows."""
    first, last = cells.lines[line : line + 2].tolist()
    part = history.late_ns[first:last, cells.columns[0] : cells.columns[-1]]
    means_ns = np.nansum(part, axis=1) / np.count_nonzero(~np.isnan(part), axis=1).clip(min=1)
    at = int(means_ns.argmax())
    shows = means_ns[at] >= LEVELS[0] * cells.scale_ns
    return (history.sources[first + at], float(means_ns[at])) if shows else None


def described(
    history: RankHistory, catalog: Catalog, cells: HeatCells, line: int, column: int
) -> str:
    """One cell, as a sentence."""
    first, last = history.steps_of(*cells.columns[column : column + 2].tolist())
    unit, late_ns = history.unit, cells.late_ns[line, column]
    when = f"{unit} {first:,}" if first == last else f"{unit}s {first:,} to {last:,}"
    when = when if history.scope.steps or len(history.numbers) > 1 else "the run"
    if np.isnan(late_ns):
        return f"Not known in {when}."
    who = source_label(catalog, history.sources[cells.whose[line, column]]).capitalize()
    if not late_ns:
        return f"{who} was not late in {when}."
    return f"{who} was {duration(late_ns)} late in {when}{' on average' * (first != last)}."


def thresholds(cells: HeatCells) -> list[str]:
    return [duration(share * cells.scale_ns) for share in LEVELS]


def grain(history: RankHistory, cells: HeatCells) -> str:
    """What a cell holds, if that is more than one rank's one step."""
    ranks, steps = int(cells.lines[1] - cells.lines[0]), int(np.diff(cells.columns)[0])
    parts = [f"latest of {ranks:,} ranks"] * (ranks > 1)
    if (steps := steps * history.size) > 1:
        parts.append(f"mean of {counted(steps, history.unit)}")
    return ", ".join(parts)


def ticks(history: RankHistory, cells: HeatCells, wide: float) -> Iterator[tuple[int, str]]:
    """Columns that have room for their first step's number, with cells of so many characters."""
    every = int(np.ceil((len(f"{history.numbers[-1]:,}") + 6) / wide))
    for column in range(0, len(cells.columns) - 1, every):
        yield column, f"{history.numbers[cells.columns[column] * history.size]:,}"


def _note(history: RankHistory, catalog: Catalog, cells: HeatCells, line: int) -> str:
    latest = latest_of(history, cells, line)
    return f"{source_label(catalog, latest[0])}: {duration(latest[1])}" if latest else ""


def as_text(history: RankHistory, catalog: Catalog, width: int) -> list[str]:
    room = width - 34
    lines = fitting(len(history.sources), _TEXT_LINES, binary=True)
    cells = history.cells(lines, fitting(history.width, room))
    labels, wide = line_labels(history, catalog, cells), cell_width(cells, room)
    margin, found = max(map(len, [*labels, history.unit])), []
    for at, (label, levels) in enumerate(zip(labels, cells.levels.tolist(), strict=True)):
        bars, note = "".join(GLYPHS[x] * wide for x in levels), _note(history, catalog, cells, at)
        found.append(f"{label:>{margin}} {bars}" + f"  {note}" * bool(note))
    axis = ""
    for column, number in ticks(history, cells, wide):
        axis = f"{axis:<{column * wide}}|{number}"
    key = "  ".join(f"{GLYPHS[at]} {text}" for at, text in enumerate(thresholds(cells), 1))
    notes = [f"A cell: {text}."] if (text := grain(history, cells)) else []
    return [*found, f"{history.unit:>{margin}} {axis}", f"Late by at least: {key}", *notes]


def heat_figure(history: RankHistory, catalog: Catalog) -> Markup:
    return for_each_width(lambda width: _chart(history, catalog, width))


def _chart(history: RankHistory, catalog: Catalog, width: int) -> Markup:
    lines = fitting(len(history.sources), _LINES, binary=True)
    labels = line_labels(history, catalog, history.cells(lines, fitting(history.width, 1)))
    left = _CHARACTER * max(map(len, [*labels, history.unit])) + 12
    note = _CHARACTER * len(f"{source_label(catalog, history.sources[-1])}: 0.00 ms") + 8
    room = max(width - left - note, _NARROWEST)
    cells = history.cells(lines, fitting(history.width, room // _NARROWEST))
    pitch = min(room / (len(cells.columns) - 1), 60)
    levels, describe = cells.levels, partial(described, history, catalog, cells)
    hot = np.argwhere(levels != 0).tolist()
    return fill(
        "heat.html",
        left=left,
        right=width,
        pitch=pitch,
        width=pitch * levels.shape[1],
        line_height=20 if len(lines) <= _TEXT_LINES else 13,
        lines=[(label, _note(history, catalog, cells, at)) for at, label in enumerate(labels)],
        cells=[(line, x, int(levels[line, x]), describe(line, x)) for line, x in hot],
        ticks=list(ticks(history, cells, pitch / _CHARACTER)),
        unit=history.unit,
        key=thresholds(cells),
        grain=grain(history, cells),
    )
