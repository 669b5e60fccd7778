"""The roofline plot, as SVG: each operator's FLOP/s against its FLOPs for a byte moved."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from janusmon.analysis.common.model_view import WITH_FLOPS, ShapeRate
from janusmon.analysis.operators.classes import operator_class
from janusmon.model.units import duration, flops_rate, percent, rate
from janusmon.report.drawing.templating import clipped, fill, for_each_width

_LEFT, _TOP, _BOTTOM = 88, 24, 364
_TICK_ROOM = 56
_MAX_POINTS = 200
_MAX_ROOFS = 4
_RADII = 3, 17
_COLOURS = dict(zip(WITH_FLOPS, ("name4", "name1", "name0"), strict=True))


class _Axis(NamedTuple):
    """Logarithmic, from one power of ten to another."""

    low: int
    high: int
    first: float
    last: float

    @classmethod
    def over(cls, values: Sequence[float], first: float, last: float) -> "_Axis":
        low, high = math.log10(min(values)), math.log10(max(values))
        return cls(math.floor(low - 0.1), math.ceil(high + 0.1), first, last)

    def place(self, value: float) -> float:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return self.first + share * (self.last - self.first)

    @property
    def ticks(self) -> list[tuple[float, float]]:
        values = [10.0**power for power in range(self.low, self.high + 1)]
        return [(self.place(value), value) for value in values]


def roofline_figure(rates: Sequence[ShapeRate]) -> Markup | None:
    """None if no operator has both FLOPs and bytes."""
    points = [
        (row.flops / row.bytes, row.flops_per_s, row)
        for row in rates
        if row.flops and row.bytes and row.flops_per_s
    ][:_MAX_POINTS]
    return for_each_width(lambda width: _chart(points, width)) if points else None


def _chart(points: Sequence[tuple[float, float, ShapeRate]], width: int) -> Markup:
    named = {
        (row.peak_flops_per_s, row.peak_bytes_per_s): row.precision
        for _, _, row in points
        if row.peak_flops_per_s
    }
    roofs = list(named.items())[:_MAX_ROOFS]
    ridges = [peak / moved for (peak, moved), _ in roofs if moved]
    across = _Axis.over([*(x for x, _, _ in points), *ridges], _LEFT, width)
    up = _Axis.over([*(y for _, y, _ in points), *(x for (x, _), _ in roofs)], _BOTTOM, _TOP)
    most_ns = points[0][2].total_ns
    circles = [
        {
            "x": across.place(x),
            "y": up.place(y),
            "radius": max(_RADII[1] * math.sqrt(row.total_ns / most_ns), _RADII[0]),
            "colour": _COLOURS[operator_class(row.operator)],
            "tip": [
                clipped(f"{row.operator} {row.shapes}"),
                f"{duration(row.total_ns)} in {row.count:,} calls, {flops_rate(y)}"
                + f", {percent(row.peak_share, 1)} of peak" * bool(row.peak_share),
            ],
        }
        for x, y, row in points
    ]
    used = {each["colour"] for each in circles}
    x_ticks = across.ticks[:: math.ceil(_TICK_ROOM * (across.high - across.low) / (width - _LEFT))]
    return fill(
        "roofline.html",
        box=(_LEFT, width, _TOP, _BOTTOM),
        x_ticks=[(x, f"{value:,.0f}" if value >= 1 else f"{value:g}") for x, value in x_ticks],
        y_ticks=[
            (y, flops_rate(value).replace(".00 ", " ").replace(".0 ", " ")) for y, value in up.ticks
        ],
        roofs=list(_roofs(roofs, across, up)),
        circles=circles,
        key=[(each, colour) for each, colour in _COLOURS.items() if colour in used],
    )


def _roofs(
    roofs: Sequence[tuple[tuple[float, float | None], str | None]], across: _Axis, up: _Axis
) -> Iterator[tuple[str, float, str]]:
    """The corners of each, its height and its label."""
    for (peak, moved), precision in roofs:
        corners = [(10.0**across.low, peak), (10.0**across.high, peak)]
        if moved:
            start = max(10.0**across.low, 10.0**up.low / moved)
            corners[:1] = [(start, start * moved), (peak / moved, peak)]
        label = f"{precision or ''} peak, {flops_rate(peak)}".lstrip()
        yield (
            " ".join(f"{across.place(x):.1f},{up.place(y):.1f}" for x, y in corners),
            up.place(peak),
            f"{label} and {rate(moved)}" if moved else label,
        )
