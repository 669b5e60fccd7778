"""The templates of HTML and SVG files, in which whatever is filled in stays text."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from janusmon.model import units
from janusmon.model.text.names import printable

if TYPE_CHECKING:
    import jinja2

MAX_NAME_LENGTH = 10_000
WIDTHS = {"phone": 350, "tablet": 700, "desktop": 1060}  # page.css shows one of these classes

_NOT_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value).translate(_NOT_XML)
    return round(value, 2) if isinstance(value, float) else value


def _lines(lines: Iterable[str]) -> Markup:
    """For an attribute, such as the `data-tip` that details.js shows."""
    return Markup("&#10;").join(map(_as_text, lines))  # type: ignore[arg-type]


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # it is slow to import, and a text report has no need of it

    found = jinja2.Environment(
        loader=jinja2.PackageLoader("janusmon.report.drawing"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(duration=units.duration, percent=units.percent)
    found.filters.update(lines=_lines, clipped=clipped)
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return found


def fill(template: str, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def for_each_width(draw: Callable[[int], Markup]) -> Markup:
    """A chart is laid out anew for each, because one that is only scaled down cannot be read."""
    wrapped = Markup('<div class="{}">{}</div>')
    return Markup().join(wrapped.format(name, draw(width)) for name, width in WIDTHS.items())


def clipped(text: str, length: int = MAX_NAME_LENGTH) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
