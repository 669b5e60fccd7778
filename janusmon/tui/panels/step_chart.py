"""Every step as a bar, with the marks of its outliers above and a cursor."""

from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.steps.history import MarkedSteps, StepBins, StepHistory
from janusmon.report.drawing import step_bars
from janusmon.report.drawing.step_bars import GLYPHS, WHISKER, Brick, widened
from janusmon.tui.draw.cells import Cells
from janusmon.tui.draw.charts import AXIS
from janusmon.tui.draw.text import Line, StyledText, dim, fit, joined, length, right, spread

_INKS = dict(zip(BudgetPart, ("compute", "comm", "copy", "idle", "bad"), strict=True))
_MIN_BAR_ROWS = 8  # below this, no row goes to a second line of names


def mark_ink(mark: MarkedSteps | None) -> str:
    return "dim" if mark is None else "bad" if mark.rule == RuleId.STALL else "warning"


def chart(
    history: StepHistory, bins: StepBins, wide: int, cursor: int, width: int, height: int
) -> list[Line]:
    """`cursor` is a place, and each bar is `wide` cells."""
    cells, group = width - AXIS - 1, int((bins.edges <= cursor).sum()) - 1
    above = _marks(bins, wide, cells, 1 + (height - 5 >= _MIN_BAR_ROWS)) if history.marks else []
    above = above[-max(height - 5, 1) :]
    rows = max(height - len(above) - 2, 1)
    margin = StyledText(" " * AXIS)
    lines = [[margin, *each.line()] for each in above]
    for label, bricks in step_bars.bricks(bins, rows):
        bars = Cells(0)
        for brick, mark in zip(bricks, bins.longest_marks, strict=True):
            _add(bars, brick, mark, wide)
        for at in range(group * wide, (group + 1) * wide - (wide > 2)):
            bars.inks[at] = _chosen(bars.inks[at])
        axis = StyledText(" ┤" if label else " │", "rule")
        lines.append([*right(dim(label), AXIS - 2), axis, *bars.line()])
    axis_line = _axis(history, bins, wide, cells, cursor, group)
    return [*lines, [*right(dim("step "), AXIS), *axis_line.line()], _key(bins, width)]


def _add(bars: Cells, brick: Brick, mark: MarkedSteps | None, wide: int) -> None:
    if brick.lower is None:
        bars.glyphs += widened(brick.glyph, wide, brick.fills)
        bars.inks += [mark_ink(mark) if brick.glyph != " " else ""] * wide
        return
    ink = f"{_INKS[brick.lower]} eighths{brick.eighths}"
    if brick.glyph == GLYPHS[BudgetPart.MISSING]:
        ink = _INKS[BudgetPart.MISSING]
    elif brick.upper is not None:
        ink += f" on {_INKS[brick.upper]}"
    bars.glyphs += widened(brick.glyph, wide, fills=True)
    bars.inks += [ink] * (wide - (wide > 2)) + [""] * (wide > 2)


def _chosen(ink: str) -> str:
    """The cursor's bar is brighter, and what is empty above it is shaded."""
    words = [f"{word}_lit" if word in _INKS.values() else word for word in ink.split()]
    return " ".join(["column", *words])


def _marks(bins: StepBins, wide: int, cells: int, most_lines: int) -> list[Cells]:
    """From the top: the lines of names, and a letter over each bar that has an outlier."""
    columns = step_bars.middles(bins, wide)
    names = step_bars.names(bins, columns, cells, most_lines)
    lines = [Cells(cells) for _ in range(max((name.line for name in names), default=0) + 2)]
    for column, mark in zip(columns, bins.marks, strict=True):
        if mark is not None:
            lines[0].write(column, mark.letter, f"{mark_ink(mark)} bold")
    for name in names:
        lines[name.line + 1].write(name.first, name.text, mark_ink(name.mark))
        for line in lines[1 : name.line + 1]:
            line.write(columns[name.group], WHISKER, mark_ink(name.mark))
    return lines[::-1]


def _axis(
    history: StepHistory, bins: StepBins, wide: int, cells: int, cursor: int, group: int
) -> Cells:
    line, column = Cells(cells), step_bars.middles(bins, wide)[group]
    number = f"{history.steps.numbers[cursor]:,}"
    fits = column + len(number) + 2 <= cells
    label, first = (f"^{number} ", column) if fits else (f" {number}^", column - len(number) - 1)
    for at, tick in step_bars.ticks(history, bins, wide, cells):
        if at // wide != group and (at + len(tick) < first or at > first + len(label)):
            line.write(at, tick, "dim")
    line.write(first, label, "accent badge")
    return line


def _key(bins: StepBins, width: int) -> Line:
    notes = step_bars.notes(bins)
    for prefix in ("", "exposed "):
        key = joined(
            [StyledText(GLYPHS[x], f"{_INKS[x]} swatch"), *dim(f" {x.removeprefix(prefix)}")]
            for x in bins.parts
        )
        if length(key) + len("  ".join(notes)) + 4 <= width:
            break
    last = joined(map(dim, notes), width=width - length(key) - 4)
    return fit(spread([StyledText(" "), *key], last, width - 1), width)
