"""A flame as boxes, each under its caller and as wide as its time; and as an indented tree."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from janusmon.analysis.breakdowns.flames import FlameNode
from janusmon.model.text.names import short_name
from janusmon.model.units import duration, percent
from janusmon.report.drawing.aligned import fitted
from janusmon.report.drawing.templating import clipped, fill

_LEAST_ON_A_PAGE = 0.002
_LEAST_IN_TEXT = 0.02
_PASSED_ON = 0.98
_MAX_BOXES = 3000
_MAX_INDENT = 30
_COLOURS = 2  # the host's bluest, which library code's grey cannot be taken for


class FlameBox(NamedTuple):
    node: FlameNode
    path: tuple[str, ...]  # the names from below the root down to its own
    left: float  # this and the next are shares of the root
    share: float


def boxes(root: FlameNode, least: float) -> list[FlameBox]:
    """Those of at least some share of the root, level by level and from the left."""
    found = [FlameBox(root, (), 0.0, 1.0)]
    for node, path, left, share in found:
        # Spans that overlap can add up to more than their caller.
        whole_ns = max(node.total_ns, sum(child.total_ns for child in node.children), 1)
        for child in node.children:
            if (width := share * child.total_ns / whole_ns) >= least:
                found.append(FlameBox(child, (*path, child.name), left, width))
                left += width
    return found


def flame_figure(root: FlameNode) -> Markup:
    drawn = boxes(root, _LEAST_ON_A_PAGE)[:_MAX_BOXES]
    shown = [(box, clipped(short_name(box.node.name), 200), _colour(box)) for box in drawn]
    return fill("flame.html", boxes=shown, levels=len(drawn[-1].path) + 1, root=root)


def _colour(box: FlameBox) -> str:
    number = zlib.crc32(box.node.name.encode(errors="replace")) % _COLOURS
    return "queued" if box.node.library or not box.path else f"range{number}"


def as_text(root: FlameNode, width: int) -> list[str]:
    lines = []
    for node, depth, skipped in _branches(root, 0, root.total_ns):
        figures = f"{percent(node.total_ns, root.total_ns):>5} {duration(node.total_ns):>8}  "
        name = "… " * skipped + short_name(node.name)
        lines.append(fitted(figures + " " * min(depth, _MAX_INDENT) + name, width))
    return lines


def _branches(node: FlameNode, depth: int, whole_ns: int) -> Iterator[tuple[FlameNode, int, bool]]:
    """Library frames that only pass the time on are left out, which the next line shows."""
    for child in node.children:
        if child.total_ns >= _LEAST_IN_TEXT * whole_ns:
            shown = child
            while shown.library and shown.children:
                if shown.children[0].total_ns < _PASSED_ON * child.total_ns:
                    break
                shown = shown.children[0]
            yield shown, depth, shown is not child
            yield from _branches(shown, depth + 1, whole_ns)
