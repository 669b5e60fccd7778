"""What runs inside an unmodified Python program. It needs Python 3.8 and its standard library."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # Importing typing would slow the start of every Python under janus.
if TYPE_CHECKING:
    from types import ModuleType


def options() -> list[str]:
    """What janusmon/capture/launcher/pytorch.py asked for."""
    return os.environ.get("JANUS_HOOK", "").split(",")


def install() -> None:
    from _janus_hook import causes
    from _janus_hook.imports import after_import

    after_import("torch", _trace_operators)
    causes.install()
    if "JANUS_READER" in os.environ:
        _admit_reader()
    if "with_stack" in options():
        from _janus_hook.stacks import sample_until_exit

        sample_until_exit()


def _admit_reader() -> None:
    try:
        from _janus_hook.reader import admit
    except ImportError:
        return  # A Python without ctypes.
    admit(os.environ["JANUS_READER"])


def _trace_operators(torch: ModuleType) -> None:
    try:
        from _janus_hook.operators import trace
    except (ImportError, OSError):
        return  # A Python of another architecture or C library, which cannot load the agent.
    trace(torch, shapes="record_shapes" in options(), memory="profile_memory" in options())
