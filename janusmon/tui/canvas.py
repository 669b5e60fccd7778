"""The one widget: it shows finished lines, and repaints only those that changed."""

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from janusmon.tui.draw.text import Line
from janusmon.tui.palette import Palette


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._palette = palette
        self._strips: list[Strip] = []

    def show(self, lines: list[Line]) -> None:
        if len(lines) != len(self.lines):
            self._strips = [self._palette.strip(line) for line in lines]
            self.refresh()
        else:
            for y, (old, new) in enumerate(zip(self.lines, lines, strict=True)):
                if old != new:
                    self._strips[y] = self._palette.strip(new)
                    self.refresh(Region(0, y, self.size.width, 1))
        self.lines = lines

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width, self.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        # The palette has done all the styling, so Textual's pass over every segment is skipped.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]
