"""Numbers as spreadsheets write them, with either decimal mark and any grouping."""

import re
import unicodedata
from decimal import Decimal

_SPACES = str.maketrans(dict.fromkeys(" '\u2019"))
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:\d{{1,30}}|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}}){{0,9}}[{group}]\d{{3}})"
        rf"(?:[{mark}]\d{{0,30}})?(?:[eE][-+]?\d{{1,2}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def usual_form(cell: str) -> str:
    """With no full-width sign or no-break space, which some keyboards and web pages give."""
    return unicodedata.normalize("NFKC", cell)


def readings(cell: str) -> dict[str, Decimal]:
    """What a cell is worth under each decimal mark that it allows: `1,234` allows both."""
    cell = usual_form(cell).translate(_SPACES)
    return {
        mark: Decimal(cell.replace("," if mark == "." else ".", "").replace(mark, "."))
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(cell)
    }


def last_place(number: Decimal) -> Decimal:
    """What the last digit that was written is worth."""
    return Decimal(1).scaleb(int(number.as_tuple().exponent))
