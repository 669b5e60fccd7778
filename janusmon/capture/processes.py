"""Asking whether a process is there, and ending one."""

import os
import signal
import time
from contextlib import suppress

import psutil

_GRACE_S = 5


def is_running(pid: int, thorough: bool = True) -> bool:
    """Without `thorough`, a process that has died and is not yet reaped still counts."""
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
        return not (thorough and _has_died(psutil.Process(pid)))
    except (ProcessLookupError, psutil.Error):
        return False


def _has_died(process: psutil.Process) -> bool:
    # A main thread that has called pthread_exit is a zombie while the others run on.
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1


def end_program(pid: int) -> None:
    """Interrupt a program as Ctrl-C would, and insist if it does not exit."""
    with suppress(OSError):
        send = os.killpg if os.getpgid(pid) == pid else os.kill
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            send(pid, number)
            deadline = time.monotonic() + _GRACE_S
            while time.monotonic() < deadline:
                time.sleep(0.05)
                if not is_running(pid):
                    return
