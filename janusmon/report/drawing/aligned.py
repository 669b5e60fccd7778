"""Plain text in columns, measured in terminal cells, so that wide characters line up."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len
from rich.text import Text

from janusmon.model.text.shortening import ShortNames

_MIN_NAME = 16


def fitted(text: str, width: int) -> str:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    line = Text(text)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line.plain


def aligned(
    rows: Sequence[Sequence[str]],
    width: int = 0,
    right: Collection[int] = (),
    names: Collection[int] = (),
) -> list[str]:
    """Only the columns of `names` are cut to fit `width`, and never to less than can be read."""
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    widths = [max(map(cell_len, cells)) for cells in columns]
    room = width + 2 - sum(2 + cells * (at not in names) for at, cells in enumerate(widths))
    for left, at in enumerate(sorted(names, key=widths.__getitem__), -len(names)):
        widths[at] = min(widths[at], max(room // -left, _MIN_NAME))
        room -= widths[at]
        short = ShortNames(columns[at])
        columns[at] = [short.fit(name, widths[at]) for name in columns[at]]

    def placed(at: int, cell: str) -> str:
        return fitted(" " * (widths[at] - cell_len(cell)) * (at in right) + cell, widths[at])

    lines = (map(placed, range(len(widths)), row) for row in zip(*columns, strict=True))
    return ["  ".join(line).rstrip() for line in lines]
