"""Details as a few rows under a screen, or in full beside it."""

from janusmon.tui.draw.layout import fields, rule, sized
from janusmon.tui.draw.text import Line, Span
from janusmon.tui.timeline.details import STACK, Details


def brief(details: Details | None, width: int, height: int) -> list[Line]:
    """A line for each of the first facts, or more where there are rows to spare."""
    if details is None:
        return sized([rule("…", width)], height)
    facts = details.facts[: height - 1]
    lines = max((height - 1) // max(len(facts), 1), 1)
    room = lines * (width - 3 - max((len(label) for label, _ in facts), default=0))
    facts = [
        (label, "…" + value[1 - room :] if label == STACK and len(value) > room else value)
        for label, value in facts
    ]
    return sized([_title(details, width), *_indented(fields(facts, width - 1, lines))], height)


def full(details: Details | None, width: int, max_lines: int = 8) -> list[Line]:
    if details is None:
        return [rule("…", width)]
    return [_title(details, width), *_indented(fields(details.facts, width - 1, max_lines))]


def _title(details: Details, width: int) -> Line:
    return rule(details.title, width, details.note)


def _indented(lines: list[Line]) -> list[Line]:
    return [[Span(" "), *line] for line in lines]
