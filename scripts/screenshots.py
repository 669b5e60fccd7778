"""Makes the pictures in docs/images from the recording of `janus demo` that the manual uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from rich.color import Color
from rich.segment import Segment

from janusmon.session.files import open_files
from janusmon.tui.draw.cells import LEVELS
from janusmon.tui.draw.text import Line
from janusmon.tui.palette import Palette
from janusmon.tui.theme import DEFAULT_THEME, load_theme
from janusmon.tui.viewer import Viewer

COLUMNS = 100
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 10
ROOT = Path(__file__).parents[1]
RECORDING = ROOT / "examples/manual/demo.janus"
PICTURES = {  # screens one above another: the keys that lead on to each, and its height
    "overview": [([], 24), (["enter"], 20)],
    "steps": [(["9"], 26)],
    "menu": [([":"], 24)],
}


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


def svg(lines: Sequence[Iterable[Segment]], columns: int, background: str) -> str:
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="15" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>\n'
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">\n'
    ]
    for number, line in enumerate(lines):
        column = 0
        for segment in line:
            parts += _shapes(segment, column, number, background)
            column += segment.cell_length
        parts.append("\n")
    return "".join(parts) + "</g>\n</svg>\n"


def picture(screens: Sequence[tuple[list[str], int]]) -> str:
    theme, viewer = load_theme(DEFAULT_THEME), Viewer(open_files([RECORDING]), None)
    lines: list[Line] = []
    for keys, height in screens:
        viewer.resize(COLUMNS, height)
        for key in keys:
            viewer.settle()
            viewer.press(key)
        lines += [[], *viewer.settle().lines]
    palette = Palette(theme, coloured=True, ascii_only=False)
    return svg([palette.strip(line).simplify() for line in lines[1:]], COLUMNS, theme.background)


def main() -> None:
    for name, screens in PICTURES.items():
        (ROOT / f"docs/images/{name}.svg").write_text(picture(screens), encoding="utf-8")


if __name__ == "__main__":
    main()
