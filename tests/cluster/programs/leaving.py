"""Ends a Gloo job without a race of PyTorch's own, which aborts a rank on a busy machine.

A group's thread lets go of a collective's tensors after it has woken the caller, and needs the GIL
for that. If Python has begun to exit by then, the thread is ended inside a C++ destructor.
destroy_process_group does not wait for it while anything holds the group, and PyTorch itself does
once the first optimizer has been made.
"""

import threading
import time
from contextlib import suppress
from pathlib import Path

import torch.distributed as dist


def _others_are_busy():
    """A thread that only waits for the GIL counts too, since reading a file releases that."""
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has ended
            state = (thread / "stat").read_text().rpartition(")")[2].split()[0]
            if state in "RD" and int(thread.name) != threading.get_native_id():
                return True
    return False


def leave():
    dist.destroy_process_group()
    quiet_looks = 0
    while quiet_looks < 3:
        time.sleep(0.002)
        quiet_looks = 0 if _others_are_busy() else quiet_looks + 1
