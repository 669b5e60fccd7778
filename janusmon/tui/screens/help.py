"""The keys, and how to read the bars."""

from janusmon.tui.draw.layout import rule, sized
from janusmon.tui.draw.text import Line, Span, fit, joined
from janusmon.tui.keys import HELP
from janusmon.tui.screens.base import Page

_COLUMN_CELLS = 39
_LEGEND = [
    [Span("▁▃▅▇", "compute"), Span(" busy share of a cell")],
    [Span("█", "compute"), Span(" no gap; blank is no work")],
    [Span("╳", "bad"), Span(" lost  "), Span("░", "idle"), Span(" not delivered yet")],
    joined([Span(name, name)] for name in ("compute", "comm", "copy", "host", "wait")),
    [Span("◆", "warning"), Span(" tensor  "), Span("●", "warning"), Span(" mark  ~ within noise")],
    [Span("Busy time is not SM occupancy.", "dim")],
]


class Help(Page):
    name = "Help"

    def lines(self, width: int) -> list[Line]:
        cells = min(width, _COLUMN_CELLS)
        keys = {
            title: [[Span(f" {keys:<10}", "accent bold"), Span(what)] for keys, what in rows]
            for title, rows in HELP.items()
        }
        legend = {"Reading the bars": [[Span(" "), *line] for line in _LEGEND]}
        blocks = [[rule(title, cells), *rows, []] for title, rows in (keys | legend).items()]
        if width <= 2 * cells:
            return [line for block in blocks for line in block]
        left, last = blocks[0] + blocks[1], blocks[2] + blocks[3]
        pairs = zip(sized(left, len(last)), last, strict=True)
        return [[*fit(one, cells + 1), *other] for one, other in pairs]
