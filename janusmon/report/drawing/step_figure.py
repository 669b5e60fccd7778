"""The chart of every step, as SVG."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.steps.history import StepBins, StepHistory
from janusmon.model.units import duration
from janusmon.report.drawing import step_bars
from janusmon.report.drawing.templating import fill, for_each_width

_COLOURS = dict(zip(BudgetPart, ("compute", "comm", "copy", "idle", "missing"), strict=True))
_LEFT, _HEIGHT = 62, 200
_NARROWEST, _WIDEST = 3, 60
_CHARACTER, _LINE, _NAME_LINES = 7, 16, 3
_LEVELS = 4
_BAND = 48


def step_figure(history: StepHistory) -> Markup:
    return for_each_width(lambda width: _chart(history, width))


def _chart(history: StepHistory, width: int) -> Markup:
    room = width - _LEFT
    size = step_bars.fitting_size(len(history), room // _NARROWEST)
    bins = history.binned(0, size, room // _NARROWEST)
    pitch = min(room / len(bins.marks), _WIDEST)
    names = list(_names(bins, pitch, room // _CHARACTER))
    head = _LINE * (max((line for line, *_ in names), default=-1) + 2) + 8
    top = head + (_BAND + 8) * bool(bins.peak_ns)

    def down(time_ns: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(time_ns, (0, bins.top_ns), (top + _HEIGHT, top)))

    through = down(np.cumsum([np.zeros(len(bins.marks)), *bins.parts_ns], axis=0))
    bars = [
        {
            "x": _LEFT + at * pitch,
            "parts": [
                (colour, float(through[index + 1, at]))
                for index, colour in enumerate(_COLOURS.values())
                if through[index, at] - through[index + 1, at] >= 0.05
            ],
            "mean": float(through[-1, at]),
            "longest": float(down(bins.longest_ns[at])),
            "cut": bins.longest_ns[at] > max(bins.top_ns, bins.peak_ns),
            "peak": (bins.top_ns < bins.longest_ns[at] <= bins.peak_ns)
            and max(_BAND * float(bins.longest_ns[at] / bins.peak_ns), 2),
            "mark": mark,
            "longest_mark": bins.longest_marks[at],
            "tip": _tip(history, bins, at),
        }
        for at, mark in enumerate(bins.marks)
    ]
    levels_ns = np.linspace(0, bins.top_ns, _LEVELS + 1)
    cells = int(len(bars) * pitch / 10)
    return fill(
        "steps.html",
        left=_LEFT,
        right=width,
        head=head,
        band=_BAND,
        peak=bins.peak_ns and duration(bins.peak_ns),
        top=top,
        bottom=top + _HEIGHT,
        pitch=pitch,
        bars=bars,
        names=[(head - 18 - line * _LINE, *rest) for line, *rest in names],
        levels=[(float(down(each)), duration(each) if each else "0") for each in levels_ns],
        ticks=[
            (_LEFT + (place / size + 0.5 / size) * pitch, f"{history.steps.numbers[place]:,}")
            for place in step_bars.round_places(history, bins, cells / len(bars))
        ],
        key=[(part, _COLOURS[part]) for part in bins.parts],
        size=size,
    )


def _names(
    bins: StepBins, pitch: float, cells: int
) -> Iterator[tuple[int, float, bool, str, object]]:
    """Each label's line, its mark's x, whether it lies to the left of that, and its text."""
    columns = ((np.arange(len(bins.marks)) + 0.5) * pitch / _CHARACTER).astype(int).tolist()
    for each in step_bars.names(bins, columns, cells, _NAME_LINES):
        x = _LEFT + (each.group + 0.5) * pitch
        yield each.line, x, each.first < columns[each.group], each.mark.label, each.mark


def _tip(history: StepHistory, bins: StepBins, at: int) -> list[str]:
    first, last = history.steps.numbers[[bins.edges[at], bins.edges[at + 1] - 1]].tolist()
    mean = duration(bins.parts_ns[:, at].sum())
    lines = [f"Step {first:,}: {mean}" if first == last else f"Steps {first:,} to {last:,}: {mean}"]
    parts = zip(BudgetPart, bins.parts_ns[:, at], strict=True)
    lines.append(", ".join(f"{part} {duration(time_ns)}" for part, time_ns in parts if time_ns))
    if first != last:
        number = history.steps.numbers[bins.longest[at]]
        lines.append(f"The longest is step {number:,}, with {duration(bins.longest_ns[at])}")
    return lines + [mark.summary for mark in [bins.marks[at]] if mark]
