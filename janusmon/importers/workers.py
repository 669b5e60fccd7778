"""Shares the work of reading among forked processes, since decoding holds the GIL."""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from janusmon.model.errors import JanusError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ALONE = 1  # so few items are not worth starting workers for
_YOUNG_OBJECTS = 20_000  # more than a part of a trace makes, so none of those is ever examined
_inherited: list[Callable[[Any], Any]] = []


@contextmanager
def forked(
    function: Callable[[_Item], _Result], count: int
) -> Iterator[Callable[[_Item], Future[_Result]]]:
    """Gives a way to call `function` in workers, which have all the files that are open now."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (function,))
    try:
        yield lambda item: pool.submit(_call, item)
    except BrokenExecutor:
        raise JanusError("a process that was reading traces was killed") from None
    except KeyboardInterrupt:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(function: Callable[[Any], Any]) -> None:
    _inherited.append(function)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr = None  # the progress bar's thread may have held their locks
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _inherited[-1](item)


def mapped(
    function: Callable[[_Item], _Result], items: Iterator[_Item], count: int
) -> Generator[_Result, None, None]:
    """In order, by `count` workers, where 1 stands for none. They run twice that many ahead."""
    first = list(islice(items, _ALONE + 1)) if count > 1 else []
    if len(first) <= _ALONE:
        yield from map(function, chain(first, items))
        return
    pending = deque[Future[_Result]]()

    def in_worker(item: _Item) -> _Result:
        gc.set_threshold(_YOUNG_OBJECTS)
        return function(item)

    with forked(in_worker, count) as submit:
        for item in chain(first, items):
            pending.append(submit(item))
            if len(pending) == 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
