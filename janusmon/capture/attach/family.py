"""Keeps the agent in a process and in those of its descendants that have work to trace."""

import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from janusmon.backends import backends
from janusmon.capture.attach.lease import Lease
from janusmon.capture.attach.loading import Refusal, check, load

_SCAN_S = 1.0  # finding children reads all of /proc
_LEAVING_S = 10.0  # CUPTI may wait some seconds for work in flight


def has_loaded(pid: int, libraries: Collection[str]) -> bool:
    with suppress(OSError):
        mapped = Path(f"/proc/{pid}/maps").read_bytes()
        return any(os.fsencode(f"/{library}") in mapped for library in libraries)
    return False


def _workers(root: int) -> list[int]:
    """Shells, compilers and the like are left alone, and so is janus."""
    libraries = ["libtorch_cpu.so", "libjanus1.so"]
    libraries += [each.late_start.library for each in backends() if each.late_start]
    family = [root]
    with suppress(psutil.Error):
        children = {each.pid for each in psutil.Process(root).children(recursive=True)}
        if os.getpid() in children:
            children -= {os.getpid(), *(x.pid for x in psutil.Process().children(recursive=True))}
        family += sorted(children)
    return [pid for pid in family if has_loaded(pid, libraries)]


def choose(root: int) -> list[int]:
    """The processes to begin with. Raises if it is known already that none can be traced."""
    chosen = _workers(root) or [root]
    _for_any(chosen, check)
    return chosen


def _for_any(pids: list[int], action: Callable[[int], None]) -> dict[int, Refusal]:
    refusals = {}
    for pid in pids:
        try:
            action(pid)
        except Refusal as refusal:
            refusals[pid] = refusal
    if len(refusals) == len(pids):
        raise refusals[pids[0]]
    return refusals


class TracedFamily:
    """`tell` is given the reason for each process that is left out."""

    def __init__(self, root: int, settings: Mapping[str, str], tell: Callable[[str], None]) -> None:
        self._root, self._tell = root, tell
        self._lease = Lease(settings)
        self._refused: set[int] = set()
        self._detaching = threading.Event()
        self._scanner = threading.Thread(target=self._scan, daemon=True)

    def attach(self, pids: list[int]) -> None:
        """Raises if none of them can be traced."""
        for pid, refusal in _for_any(pids, lambda pid: load(pid, self._lease)).items():
            self._leave_out(pid, refusal)
        self._scanner.start()

    def _leave_out(self, pid: int, refusal: Refusal) -> None:
        self._refused.add(pid)
        if psutil.pid_exists(pid):
            self._tell(f"One process is not traced. {refusal}")

    def _scan(self) -> None:
        """For children that are spawned later, and for a process that has called exec."""
        seen: set[int] = set()
        while not self._detaching.wait(_SCAN_S):
            before, seen = seen, set(_workers(self._root)) - self._refused - self._lease.holders()
            for pid in seen & before:  # one that is soon gone is not worth stopping
                try:
                    if not self._detaching.is_set():
                        load(pid, self._lease)
                except Refusal as refusal:
                    if not self._detaching.is_set():
                        self._leave_out(pid, refusal)

    def detach(self) -> set[int]:
        """Returns the processes that have not left yet. They will when they next run."""
        if self._detaching.is_set():
            return set()
        self._detaching.set()
        self._lease.revoke()
        deadline_s = time.monotonic() + _LEAVING_S
        while (staying := self._lease.holders()) and time.monotonic() < deadline_s:
            time.sleep(0.005)
        if self._scanner.is_alive():
            self._scanner.join()
        self._lease.close()
        return staying
