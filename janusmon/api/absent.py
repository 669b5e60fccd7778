"""The extension's functions as they behave when there is no run: they do nothing."""

from contextlib import nullcontext
from typing import TypeVar

_Function = TypeVar("_Function")


class Span(nullcontext[None]):
    def __call__(self, function: _Function, /) -> _Function:
        return function


def _span(_: object, /) -> Span:
    return Span()


def _nothing(*_: object) -> None:
    return None


def metrics() -> int:
    return 0


scope = work = _span
mark = counter = step = record = attach = forward_to = nvtx_start = nvtx_end = _nothing
