"""Switches the hook on and off in a program that janus did not start.

agents/attach/python.c runs this file by its path, on a thread that Python did not start. Before
Python 3.13 it must never be the first to import `threading`, which would take it for the main one.
"""

from __future__ import annotations

import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PATIENCE_S = 5  # of a fork or an exit, which may hold the lock of a module that we need


class _State:
    def __init__(self) -> None:
        self.lock: Any = _thread.RLock()
        self.options: list[str] | None = None  # None while detached
        self.exiting = False
        self.awaited: set[str] = set()
        self.stop_operators: Callable[[], None] | None = None
        self.sampler: Any = None


_state = _State()


def switch(options: str | None) -> None:
    with _state.lock:
        if _state.exiting or _is_past_exit_handlers():
            return
        _switch_off()
        if options is None:
            return
        _load_package()
        from _janus_hook.imports import wait_for_import

    wait_for_import("torch")
    with _state.lock:
        if not _state.exiting:
            _switch_on(options.split(","))


def _is_past_exit_handlers() -> bool:
    """Or may be. Python runs them once `threading` has seen the last of its threads end."""
    threading: Any = sys.modules.get("threading")
    if not getattr(threading, "_SHUTTING_DOWN", False):
        return False
    others = (each for each in threading.enumerate() if each is not threading.main_thread())
    return all(each.daemon for each in others)


def _load_package() -> None:
    if "_janus_hook" not in sys.modules:
        external: Any = sys.modules["_frozen_importlib_external"]
        path = os.path.join(os.path.dirname(__file__), "__init__.py")
        spec = external.spec_from_file_location("_janus_hook", path)
        package = sys.modules["_frozen_importlib"].module_from_spec(spec)
        spec.loader.exec_module(package)
        sys.modules.setdefault("_janus_hook", package)


def _switch_on(options: list[str]) -> None:
    from _janus_hook import causes, core

    # From Python 3.13 on ctypes may import `threading`, which then gets only this wrong.
    main: Any = getattr(sys.modules.get("threading"), "_main_thread", None)
    if main and main.native_id == _thread.get_native_id():
        main._native_id = os.getpid()
    if not core.recording():
        return  # The GIL came too late.
    _state.options = options
    _once_imported("torch", _start_operators)
    causes.install(late=True)
    if "with_stack" in options:
        _once_imported("threading", _start_sampler)


def _once_imported(name: str, start: Callable[[Any], None]) -> None:
    """If that comes while janus is attached. One request serves every attach until then."""
    from _janus_hook import core
    from _janus_hook.imports import after_import

    def imported(module: Any) -> None:
        _state.awaited.discard(name)
        _hold()
        try:
            if _state.options is not None:
                start(module)
        except Exception as error:
            core.notice(f"The agent does not fit {name}: {core.first_line(error)}", warning=True)
        finally:
            _let_go()

    if name not in _state.awaited:
        _state.awaited.add(name)
        after_import(name, imported)


def _start_operators(torch: Any) -> None:
    from _janus_hook import callback, core, cupti, operators

    if not hasattr(torch, "autograd") or _state.stop_operators:
        return
    cupti.give_way(torch, from_outside=True)
    if failure := callback.failure(torch):
        text = f"this PyTorch failed the self-test ({failure}). Start the program under janus."
        core.notice(f"Attaching gives no operators, as {text}", warning=True)
        return
    options = _state.options or []
    _state.stop_operators = operators.begin(
        torch, shapes="record_shapes" in options, memory="profile_memory" in options
    )


def _start_sampler(threading: Any) -> None:
    from _janus_hook import options, stacks

    if "with_stack" in (_state.options or []) and "with_stack" not in options():
        _state.sampler = _state.sampler or stacks.Sampler()
        _state.sampler.start()


def _switch_off() -> None:
    if _state.options is None:
        return
    from _janus_hook import causes

    _state.options = None
    stop_operators, _state.stop_operators = _state.stop_operators, None
    if stop_operators:
        stop_operators()
    causes.withdraw()
    if _state.sampler:
        _state.sampler.stop()


def _hold() -> None:
    _state.lock.acquire(timeout=_PATIENCE_S)


def _let_go() -> None:
    if _state.lock._is_owned():
        _state.lock.release()


def _before_exit() -> None:
    """A thread that is inside PyTorch while Python shuts down can abort the process."""
    _state.exiting = True
    _hold()
    _switch_off()
    _let_go()


def _after_fork_in_child() -> None:
    """Only a child that has operators to record is worth a thread, which some children mind."""
    _state.lock = _thread.RLock()
    _state.sampler = None
    if _state.options is None:
        return
    from _janus_hook import core

    if not (_state.stop_operators and core.load("libjanus_attach.so").janus_attach_follow() & 1):
        _switch_off()
    elif "with_stack" in _state.options:
        _start_sampler(None)


atexit.register(_before_exit)
os.register_at_fork(before=_hold, after_in_parent=_let_go, after_in_child=_after_fork_in_child)
