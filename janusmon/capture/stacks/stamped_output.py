"""Takes a program's output with the time of each write, which the kernel notes as it is made."""

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

_SO_TIMESTAMPNS = 35  # asm-generic/socket.h
_TIMESPEC = struct.Struct("qq")
_MOST_BYTES = 4096  # of a write; the rest is dropped


class StampedOutput:
    """`theirs` is for the program's stdout, and is to be closed once the program has it."""

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with suppress(OSError):
            self._ours.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)

    def wait(self, patience_s: float) -> bool:
        """Whether something is written before the program ends, and within that time."""
        self._ours.settimeout(patience_s)
        with suppress(TimeoutError):
            return bool(self._ours.recv(1, socket.MSG_PEEK))
        return False

    def take(self) -> Iterator[tuple[int, bytes]]:
        """The writes so far, each with its time on the monotonic clock."""
        self._ours.setblocking(False)
        ahead_ns = time.time_ns() - time.monotonic_ns()
        with suppress(BlockingIOError):
            while (got := self._ours.recvmsg(_MOST_BYTES, socket.CMSG_SPACE(_TIMESPEC.size)))[0]:
                for _, _, stamp in got[1]:
                    seconds, nanoseconds = _TIMESPEC.unpack(stamp)
                    yield seconds * 1_000_000_000 + nanoseconds - ahead_ns, got[0]

    def close(self) -> None:
        self._ours.close()
        self.theirs.close()
