"""Plots as SVG that stands alone or sits in a page."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal, NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from janusmon.analysis.breakdowns.memory_history import outline
from janusmon.report.document import Unit, shown
from janusmon.report.drawing.templating import clipped, fill

_WIDTH, _HEIGHT = 1000, 230
_LEFT, _MARGIN, _TOP, _BOTTOM = 68, 8, 44, 190
_TICK_ROOM = 90
_LEGEND_CHARACTER, _LEGEND_LINE = 7, 18
_COLOURS = [f"name{at}" for at in range(6)]  # variables of palette.css


class Series(NamedTuple):
    label: str
    x: ArrayLike
    y: ArrayLike


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    style: Literal["line", "level"]
    series: Sequence[Series]
    x_unit: Unit
    y_unit: Unit


def svg(charts: Sequence[Chart], note: str | None = None, width: int = _WIDTH) -> Markup:
    """The charts one above another on one horizontal scale, and a line of text under them."""
    panels, top, right = [], 0, width - _MARGIN
    last = max((np.max(each.x, initial=1) for chart in charts for each in chart.series), default=1)
    for chart in charts:
        legend = _legend(chart.series, width)
        title = {"title": chart.title, "title_lines": textwrap.wrap(chart.title, width // 8)}
        panels.append({"top": top, "legend": legend, **title, **_plot(chart, last, right)})
        top += _HEIGHT + _LEGEND_LINE * (legend[-1]["line"] + 1)
    frame = {"left": _LEFT, "right": right, "bottom": _BOTTOM, "legend_line": _LEGEND_LINE}
    height = top + 2 * _LEGEND_LINE * bool(note)
    return fill("charts.svg", panels=panels, note=note, width=width, height=height, **frame)


def svg_file(charts: Sequence[Chart], note: str | None) -> str:
    """With the light palette's colours written out, as few image viewers know CSS variables."""
    colours = dict(reversed(re.findall(r"--(\w+): (#\w+)", fill("palette.css"))))
    pattern = r'(?<=[=:][" ])var\(--(\w+)\)'
    return re.sub(pattern, lambda found: colours.get(found[1], found[0]), svg(charts, note)) + "\n"


def _legend(series: Sequence[Series], right: int) -> list[dict[str, Any]]:
    entries, x, line = [], _LEFT, 0
    for each, colour in zip(series, cycle(_COLOURS)):
        label = clipped(each.label, (right - _LEFT - 16) // _LEGEND_CHARACTER)
        width = 34 + _LEGEND_CHARACTER * len(label)
        if x > _LEFT and x + width > right:
            x, line = _LEFT, line + 1
        entries.append({"x": x, "line": line, "label": label, "colour": colour})
        x += width
    return entries


def _step(rough: float, least: float = 0) -> float:
    """The next round number."""
    power = 10.0 ** math.floor(math.log10(max(rough, least)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)


def _plot(chart: Chart, last: float, right: int) -> dict[str, object]:
    xs = [np.asarray(each.x, dtype=np.float64) for each in chart.series]
    ys = [np.nan_to_num(np.asarray(each.y, np.float64), posinf=0).clip(0) for each in chart.series]
    tallest = max(y.max(initial=0) for y in ys) or 1
    rise = _step(tallest / 4)
    y_ticks = np.arange(math.ceil(tallest / rise) + 1) * rise
    first = min(x.min(initial=last) for x in xs)
    low, high = (first - 0.5, last + 0.5) if chart.x_unit is Unit.COUNT else (0, last)

    def across(x: ArrayLike) -> np.ndarray:
        return np.interp(x, (low, high), (_LEFT, right))  # type: ignore[arg-type]

    def down(y: ArrayLike) -> np.ndarray:
        return np.interp(y, (0, y_ticks[-1]), (_BOTTOM, _TOP))  # type: ignore[arg-type]

    shapes = []
    for x, y, colour in zip(xs, ys, cycle(_COLOURS)):
        kept = outline(x.astype(np.int64), y)
        x, y = x[kept], y[kept]
        if chart.style == "level":
            x, y = np.append(np.repeat(x, 2), high), np.append(0, np.repeat(y, 2))
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across(x), down(y), strict=True))
        shapes.append({"points": points, "colour": colour})
    step = _step((high - low) * min(_TICK_ROOM / (right - _LEFT), 0.25), least=1)
    x_ticks = np.arange(math.ceil(low / step), high // step + 1) * step
    return {
        "shapes": shapes[::-1],
        "x_ticks": [(float(across(x)), shown(x, chart.x_unit)) for x in x_ticks],
        "y_ticks": [(float(down(y)), shown(y, chart.y_unit)) for y in y_ticks],
    }
