"""Records each call of an nn.Module as a range, named by its path in the outermost module."""

from __future__ import annotations

import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from _janus_hook import callback, core, dynamo
from _janus_hook.imports import after_import

_native = core.load("libjanus_modules.so")
_native.janus_builtin.restype = ctypes.py_object
_begin = _native.janus_builtin(callback.adapter.janus_pytorch_begin_module)
_end = _native.janus_builtin(callback.adapter.janus_pytorch_end_module)


class _Named:
    """Not a named tuple, whose generated code torch.compile could not be told to skip."""

    __slots__ = "ids", "path", "reference", "tree_size"

    def __init__(self, module: Any, path: str, tree_size: int) -> None:
        kind = type(module).__name__
        self.ids = core.attributes(module=kind) << 32 | core.label(path or kind)
        self.path, self.tree_size = path, tree_size
        # This callback is no Python code, so it can neither be traced nor swallow a signal.
        self.reference = weakref.ref(module, functools.partial(_known.pop, id(module)))


_known: dict[int, _Named] = {}  # by id
# The `ids` of callers, each with a class that was looked for in it in vain.
_strangers: set[tuple[int, str]] = set()

# Dynamo takes `_is_traced()` to be true, and so sees through the wrapper.
_is_traced: Callable[[], bool] = bool


def follow(torch: Any) -> Callable[[], None]:
    """Returns the way to stop. Global hooks would cost more, and give torch.compile more graphs."""
    owner = torch.nn.Module
    # Before PyTorch 2.1, the two are one function.
    method = "__call__" if owner.__call__ is owner._call_impl else "_call_impl"
    original = getattr(owner, method)
    after_import("torch._dynamo", _hide_from)

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_traced():
            return original(self, *args, **kwargs)
        known = _known.get(id(self)) or _meet(self)
        if known is None:
            return original(self, *args, **kwargs)
        try:
            _begin(known.ids)
            return original(self, *args, **kwargs)
        except BaseException as error:
            # Leave this frame out of the traceback. Before Python 3.11, `raise` puts it back.
            BaseException.with_traceback(error, error.__traceback__ and error.__traceback__.tb_next)
            raise
        finally:
            _end(known.ids)

    def stop() -> None:
        if getattr(owner, method) is call:
            setattr(owner, method, original)

    if type(original) is type(call):
        _native.janus_bypass_in_pauses(*map(ctypes.py_object, (call, original, type(call))))
    setattr(owner, method, call)
    return stop


def _hide_from(compiler: Any) -> None:
    global _is_traced
    try:
        _is_traced = dynamo.hide(compiler, __name__, core.__name__)
    except AttributeError as error:
        core.notice(f"torch.compile may trace janus's own code: {error}", warning=True)


def _meet(module: Any) -> _Named | None:
    """Name a module that is called for the first time, and all that it holds."""
    try:
        caller = _caller(sys._getframe(1))
        if id(caller) in _known:
            _look_in(caller, module)
        if id(module) not in _known:
            tree = list(_walk(module, "", set()))
            for path, each in tree:
                # A slice of a Sequential is a new and smaller tree, which renames nothing.
                if id(each) not in _known or _known[id(each)].tree_size < len(tree):
                    _known[id(each)] = _Named(each, path, len(tree))
        return _known[id(module)]
    except (AttributeError, LookupError, RuntimeError, TypeError):
        return None


def _caller(wrapper: Any) -> Any:
    """The outermost module that this thread is in, above the wrapper's own."""
    frame, outermost = wrapper.f_back, None
    while frame:
        if frame.f_code is wrapper.f_code:
            outermost = frame
        frame = frame.f_back
    return outermost.f_locals["self"] if outermost else None


def _look_in(caller: Any, module: Any) -> None:
    """It may have been added since the caller was named, or be made anew for every call."""
    tree = _known[id(caller)]
    search = tree.ids, type(module).__name__
    if search in _strangers:
        return
    for path, each in _walk(caller, tree.path, set()):
        if id(each) not in _known:
            _known[id(each)] = _Named(each, path, tree.tree_size)
    if id(module) not in _known:
        _strangers.add(search)


def _walk(module: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """As `named_modules`, but without running any of the program's code."""
    if module is not None and id(module) not in seen:
        seen.add(id(module))
        yield path, module
        for name, child in list(vars(module).get("_modules", {}).items()):
            yield from _walk(child, f"{path}.{name}" if path else name, seen)
