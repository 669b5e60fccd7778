"""Makes docs/images/overview.svg from a real run of `janus demo`."""

import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

from rich.color import Color
from rich.segment import Segment

from janusmon.session.files import open_files
from janusmon.tui.draw.cells import LEVELS
from janusmon.tui.palette import Palette
from janusmon.tui.theme import DEFAULT_THEME, load_theme
from janusmon.tui.viewer import Viewer

COLUMNS, LINES = 140, 24
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 10
TARGET = Path(__file__).parents[1] / "docs/images/overview.svg"


def _hex(colour: Color | None) -> str:
    assert colour is not None
    return colour.get_truecolor().hex


def _shapes(segment: Segment, column: int, line: int, background: str) -> Iterator[str]:
    """Bars are rectangles, and each word is placed, so the picture holds in any font."""
    style, x, y = segment.style, column * CELL_WIDTH, line * CELL_HEIGHT
    assert style is not None
    ink, paper = (_hex(style.color), _hex(style.bgcolor))[:: -1 if style.reverse else 1]

    def rectangle(left: int, cells: int, height: int, fill: str) -> str:
        size = f'width="{cells * CELL_WIDTH}" height="{height}"'
        return f'<rect x="{left}" y="{y + CELL_HEIGHT - height}" {size} fill="{fill}"/>'

    if paper != background:
        yield rectangle(x, segment.cell_length, CELL_HEIGHT, paper)
    weight = ' font-weight="bold"' * bool(style.bold)
    for word in re.finditer(f"[{LEVELS[1:]}]|[^{LEVELS}]+", segment.text):
        left, text = x + word.start() * CELL_WIDTH, word[0]
        if text in LEVELS:
            yield rectangle(left, 1, LEVELS.index(text) * CELL_HEIGHT // 8, ink)
        else:
            place = f'x="{left}" y="{y + 14}" textLength="{len(text) * CELL_WIDTH}"'
            yield f'<text {place} fill="{ink}"{weight}>{escape(text)}</text>'


def picture(recording: Path) -> str:
    """The Overview, and under it the timeline that Enter on its top finding opens."""
    theme, viewer = load_theme(DEFAULT_THEME), Viewer(open_files([recording]), None)
    viewer.resize(COLUMNS, LINES)
    lines = viewer.settle().lines
    viewer.resize(COLUMNS, LINES - 7)
    for key in ("enter", "s"):
        viewer.press(key)
        below = viewer.settle().lines
    lines = [*lines, [], *below]
    palette, svg = Palette(theme, coloured=True, ascii_only=False), io.StringIO()
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    svg.write(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="15" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="{theme.background}"/>\n'
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">\n'
    )
    for number, line in enumerate(lines):
        column = 0
        for segment in palette.strip(line).simplify():
            svg.writelines(_shapes(segment, column, number, theme.background))
            column += segment.cell_length
        svg.write("\n")
    return svg.getvalue() + "</g>\n</svg>\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "demo.janus")
        demo = [sys.executable, "-m", "janusmon", "demo", "--seconds=8", "-o", str(recording)]
        subprocess.run(demo, check=True, stdout=subprocess.DEVNULL)
        TARGET.write_text(picture(recording), encoding="utf-8")


if __name__ == "__main__":
    main()
