"""A span as a decorator. The wrapper is the same sort of function as the one that it wraps."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from janusmon._native import Span

_Function = Callable[..., Any]


def decorate(function: Any, span: Span) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, span))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"only a function can be timed by a decorator, not {function!r}")
    if inspect.iscoroutinefunction(function):
        wrap = _coroutine
    elif inspect.isgeneratorfunction(function):
        wrap = _generator
    elif inspect.isasyncgenfunction(function):
        wrap = _async_generator
    else:
        wrap = _plain
    return functools.wraps(function)(wrap(function, span))


def _plain(function: _Function, span: Span) -> _Function:
    def timed(*arguments: Any, **keywords: Any) -> Any:
        with span.__copy__():
            return function(*arguments, **keywords)

    return timed


def _coroutine(function: _Function, span: Span) -> _Function:
    async def timed(*arguments: Any, **keywords: Any) -> Any:
        with span.__copy__():
            return await function(*arguments, **keywords)

    return timed


# A generator is timed each time that it runs, so that its consumer's time is not charged to it.
# Each item passes through a list so that the wrapper does not keep it alive while suspended.


def _generator(function: _Function, span: Span) -> _Function:
    def timed(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        inner = function(*arguments, **keywords)
        resume, given = inner.send, None
        while True:
            try:
                with span.__copy__():
                    item = [resume(given)]
            except StopIteration as stop:
                return stop.value
            try:
                resume, given = inner.send, (yield item.pop())
            except BaseException as error:
                resume, given = inner.throw, error

    return timed


def _async_generator(function: _Function, span: Span) -> _Function:
    async def timed(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*arguments, **keywords)
        resume, given = inner.asend, None
        while True:
            try:
                with span.__copy__():
                    item = [await resume(given)]
            except StopAsyncIteration:
                return
            try:
                resume, given = inner.asend, (yield item.pop())
            except BaseException as error:
                resume, given = inner.athrow, error

    return timed
