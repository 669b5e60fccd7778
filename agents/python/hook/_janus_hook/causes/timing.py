"""Times a library's functions from outside. agents/python/causes.c records the result."""

from __future__ import annotations

import _imp
import _thread
import atexit
import os
import sys

from _janus_hook.dynamo import hide
from _janus_hook.imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    End: TypeAlias = Callable[[], object]
    # Given a call's arguments and keywords: what to do after the call, if anything.
    Before: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], End | None]


def _load() -> Any:
    path = os.path.join(os.path.dirname(__file__), "..", "..", "..", "libjanus_causes.so")
    name = f"{__package__}.native"
    if "t" not in sys.abiflags:
        module = _imp.create_dynamic(type(__spec__)(name, None, origin=path))
        _imp.exec_dynamic(module)
        return module
    import ctypes

    module = type(sys)(name)
    ctypes.PyDLL(path).janus_add_functions(ctypes.py_object(module))
    return module


native = _load()


class _Thread(_thread._local):
    def __init__(self) -> None:
        self.causes: set[str] = set()


_thread_state = _Thread()


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b"")


def begin(cause: str, name: str, reason: str = "") -> End | None:
    """Begin a range, unless the thread is in one of that cause, which covers this time already."""
    causes = _thread_state.causes
    if cause in causes:
        return None
    begun = native.begin(cause, _utf8(name), _utf8(reason), True)
    causes.add(cause)

    def end() -> None:
        causes.discard(cause)
        native.end(begun)

    return end


def follow(module: str, what: str, action: Callable[[Any], None]) -> None:
    """Apply `action` to a module when it is imported, or say that `what` will be missing."""

    def careful(imported: Any) -> None:
        try:
            action(imported)
        except Exception as error:
            text = f"{what} may go unnamed, as this version of {module} does not fit: {error}"
            if not _warn(text):
                atexit.register(_warn, text)

    after_import(module, careful)


def _warn(text: str) -> bool:
    if native.wanted():
        native.warn(_utf8(text.partition("\n")[0]))
    return bool(native.wanted())


# Dynamo takes `_is_traced()` to be true, and so sees through `timed` to the library's function.
_is_traced: Callable[[], bool] = bool


def hide_from(dynamo: Any) -> None:
    """Keep torch.compile from tracing this code, and from compiling its frames."""
    global _is_traced
    _is_traced = hide(dynamo, "_janus_hook.causes", "_janus_hook.imports")


# What looking at an odd object raises. Any other error may be from a signal's handler.
_MISFITS = AttributeError, LookupError, RuntimeError, TypeError, ValueError


_replaced: list[tuple[Any, str, Any, Any]] = []  # an owner, a name, its own value, and ours
_is_on = True


def replace(owner: Any, name: str, ours: Any) -> None:
    """Set an attribute. `switch` takes back those of modules and classes, which live for ever."""
    if isinstance(owner, (type, type(sys))) and name in vars(owner):
        _replaced.append((owner, name, vars(owner)[name], ours))
        if not _is_on:
            return
    setattr(owner, name, ours)


def switch(*, on: bool) -> None:
    """What the program has replaced in its turn is left alone."""
    global _is_on
    _is_on = on
    for owner, name, own, ours in _replaced.copy():
        before, after = (own, ours) if on else (ours, own)
        if vars(owner).get(name) is before:
            setattr(owner, name, after)


def around(owner: Any, name: str, before: Before, *, always: bool = False) -> Any:
    """Replace a function by one that pickles, inspects and compiles as it does, and return that.

    `before` is called only while the process records, unless `always`.
    """
    function = getattr(owner, name)
    wanted = native.wanted

    def timed(*arguments: Any, **keywords: Any) -> Any:
        if _is_traced():
            return function(*arguments, **keywords)
        try:
            end = before(arguments, keywords) if always or wanted() else None
        except _MISFITS:
            end = None
        try:
            return function(*arguments, **keywords)
        except BaseException as error:
            # Leave this frame out of the traceback. Before Python 3.11, `raise` puts it back.
            BaseException.with_traceback(error, error.__traceback__ and error.__traceback__.tb_next)
            raise
        finally:
            if end:
                end()

    for attribute in ("__module__", "__name__", "__qualname__", "__doc__", "__annotate__"):
        if hasattr(function, attribute):
            setattr(timed, attribute, getattr(function, attribute))
    if not hasattr(function, "__annotate__"):
        timed.__annotations__ = getattr(function, "__annotations__", {})
    vars(timed).update(getattr(function, "__dict__", ()), __wrapped__=function)
    replace(owner, name, timed)
    return timed


def time_calls(owner: Any, function: str, cause: str, name: str) -> None:
    around(owner, function, lambda arguments, keywords: begin(cause, name))


def calling_frame() -> Any:
    """From a `before`, the frame that called the function."""
    return sys._getframe(2).f_back
