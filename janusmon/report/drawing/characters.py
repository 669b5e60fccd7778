"""The blocks of a report that text and Markdown both draw in lines of characters."""

from janusmon.model.text.names import printable
from janusmon.report.document import Flame, HeatMap, Preformatted, StepChart
from janusmon.report.drawing import flame, heat_map, step_bars

Drawing = Flame | HeatMap | Preformatted | StepChart


def drawn(block: Drawing, width: int) -> list[str]:
    if isinstance(block, StepChart):
        block = Preformatted(step_bars.as_text(block.history, width))
    elif isinstance(block, HeatMap):
        block = Preformatted(heat_map.as_text(block.history, block.catalog, width))
    elif isinstance(block, Flame):
        block = Preformatted(flame.as_text(block.root, width))
    return [printable(line) for line in block.lines]
