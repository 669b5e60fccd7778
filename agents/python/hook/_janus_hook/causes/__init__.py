"""Names what holds the host up. A cause is a range with a `cause` attribute.

These modules load in every Python under janus, so they import only what is built into it.
"""

from __future__ import annotations

import sys

_installed: list[object] = []


def install(late: bool = False) -> None:
    """A `late` start has missed the making of process groups and the requests under way."""
    if sys.implementation.name != "cpython":
        return
    try:
        from _janus_hook.causes import timing
    except (ImportError, OSError):
        return  # An isolated subinterpreter, or a Python of another architecture or C library.
    import gc

    from _janus_hook.causes import checkpoints, compilation, distributed, training, waits

    if timing.native.on_collection not in gc.callbacks:
        gc.callbacks.append(timing.native.on_collection)
    timing.switch(on=True)
    for each in (checkpoints, compilation, training, *([] if late else [distributed, waits])):
        if each not in _installed:
            _installed.append(each)
            each.install()


def withdraw() -> None:
    """Give the program its own functions back, until the next `install`."""
    if _installed:
        import gc

        from _janus_hook.causes import timing

        timing.switch(on=False)
        if timing.native.on_collection in gc.callbacks:
            gc.callbacks.remove(timing.native.on_collection)
