"""Cuts names to a width, so that the part in which they differ survives."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from os.path import commonprefix
from string import digits
from typing import TypeAlias

from janusmon.model.text.names import full_name, short_name

_Span: TypeAlias = tuple[int, int]

_WORDS = [  # coarsest first
    re.compile(each) for each in (r"\w+", r"[^\W_]+", r"\d+(?:x\d+)*|[A-Z]*[a-z]+|[A-Z]+")
]
# What a generic kernel was made to do, and the function of a Python frame.
_TELLING = re.compile(
    r"(?<=[< ])(?:\w*(?:[Ff]unctor|[Kk]ernel|Ops\b)\w*(?=[<(>,])|\w+(?=\(\w+\)[,>]))"
    r"|(?<=\d\): )\S+$"
)
_SYLLABLE = 6
_NARROWEST = 8  # under this there is only room for a name's beginning


class ShortNames:
    """Names that are shown together. From a width of 8, two that differ look different."""

    def __init__(self, names: Iterable[str]) -> None:
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for name in {*names}:
            alike[short_name(name)].append(name)
        self._texts = {
            name: text + tag
            for text, group in alike.items()
            for name, tag in zip(group, _tags(group), strict=True)
        }
        self._sorted = sorted({*self._texts.values()})
        self._cuts: dict[tuple[str, int], str] = {}

    def fit(self, name: str, width: int | None = None) -> str:
        """The short form of one of the names, in at most `width` characters."""
        text = self._texts[name]
        if width is None or len(text) <= width:
            return text
        if width < _NARROWEST:
            return text[: max(width, 0)]
        if (text, width) not in self._cuts:
            self._cut_family(text[: width // 3], width)
        return self._cuts[text, width]

    def _cut_family(self, head: str, width: int) -> None:
        """Every cut keeps this head, so only these can clash. The last resort is a number."""
        family = self._sorted[slice(*_starting(self._sorted, head))]
        wanted = {text: self._wanted(text, width // 2) for text in family}
        for group in _by_cut(wanted, width).values():
            if len(group) > 1:
                wanted |= {text: self._wanted(text, _SYLLABLE) for text in group}
        for cut, group in _by_cut(wanted, width).items():
            for number, text in enumerate(group, 1):
                tag = f" #{number}"
                numbered = len(group) > 1 and _cut(text, wanted[text], width - len(tag)) + tag
                self._cuts[text, width] = numbered or cut

    def _wanted(self, text: str, longest: int) -> list[_Span]:
        """What tells it from the others, most telling first."""
        telling = [each.span() for each in _TELLING.finditer(text)][-1:]
        return telling + [_word(text, at, longest) for at in _forks(self._sorted, text)]


@lru_cache(maxsize=64)
def among(names: frozenset[str]) -> ShortNames:
    """For names that are drawn again in every frame."""
    return ShortNames(names)


def _by_cut(wanted: dict[str, list[_Span]], width: int) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for text, spans in wanted.items():
        alike[_cut(text, spans, width)].append(text)
    return alike


def _tags(names: Sequence[str]) -> list[str]:
    """For names with one short form, the words that tell their full forms apart."""
    if len(names) == 1:
        return [""]
    texts = [full_name(name) for name in names]
    order = sorted(texts)
    words = ({x[slice(*_word(x, at, 24))]: 0 for at in _forks(order, x)} for x in texts)
    return [f" [{' '.join(reversed(each))}]" * bool(each) for each in words]


def _starting(texts: Sequence[str], head: str) -> _Span:
    """The places of the sorted texts that begin so."""
    return bisect_left(texts, head), bisect_right(texts, head, key=lambda x: x[: len(head)])


def _forks(texts: Sequence[str], text: str) -> Iterator[int]:
    """The places at which other texts part from this one, the last first."""
    first, last = bisect_left(texts, text), bisect_right(texts, text)
    while others := [*texts[max(first - 1, 0) : first], *texts[last : last + 1]]:
        shared = max((commonprefix([text, other]) for other in others), key=len)  # noqa: RUF071
        yield len(shared)
        first, last = _starting(texts, shared)


def _word(text: str, at: int, longest: int) -> _Span:
    """The largest word of at most that length which holds a place, or else ends there."""
    at += text[at : at + 1] == "_"
    for pattern in _WORDS:
        near = pattern.finditer(text, max(at - longest - 1, 0), at + longest + 1)
        touching = [each.span() for each in near if each.start() <= at <= each.end()]
        if touching and touching[-1][1] - touching[-1][0] <= longest:
            return touching[-1]
    return at, min(at + 1, len(text))


def _cut(text: str, wanted: Sequence[_Span], width: int) -> str:
    """The head, then as many of the wanted spans as fit, and then more of the head."""
    if len(text) <= width:
        return text
    head, kept = width // 3, list[_Span]()
    for first, last in wanted:
        over = len(_joined(text, [(0, head), *kept, (first, last)])) - width
        if over <= 0 or (not kept and last - over > first):
            kept.append((first, last - max(over, 0)))
    longer = range(head, width)
    fitting = bisect_right(longer, width, key=lambda x: len(_joined(text, [(0, x), *kept])))
    end = head + max(fitting - 1, 0)
    if text[end].isdigit():  # half a number would read as another
        end = max(len(text[:end].rstrip(digits)), head)
    return _joined(text, [(0, end), *kept])


def _joined(text: str, spans: Iterable[_Span]) -> str:
    """The spans, with an ellipsis for each stretch of more than one character between them."""
    shown, end = "", 0
    for first, last in sorted([*spans, (len(text), len(text))]):
        if first > end + 1:
            shown, end = shown + "…", first
        shown, end = shown + text[end:last], max(end, last)
    return shown
