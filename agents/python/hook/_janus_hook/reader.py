"""Lets the collector's py-spy read this process, where Yama admits only a process's ancestors."""

from __future__ import annotations

import ctypes
import os

_PR_SET_PTRACER = 0x59616D61


def admit(pid: str) -> None:
    """The program has not begun, so a choice of its own, such as MPI's, will replace this one."""
    try:
        # Where Python is embedded, the program may have chosen already.
        if not os.path.basename(os.readlink("/proc/self/exe")).startswith("python"):
            return
        with open(f"/proc/{int(pid)}/cmdline", "rb") as file:
            if b"janusmon.capture.collector" not in file.read():
                return
    except (OSError, ValueError):
        return
    prctl = ctypes.CDLL(None).prctl

    def allow() -> None:
        prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (int(pid), 0, 0, 0)))

    allow()
    os.register_at_fork(after_in_child=allow)
