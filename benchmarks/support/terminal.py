"""Runs janus on a pseudo-terminal, and times what it writes there."""

import os
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.support.running import JANUS

COLUMNS, LINES = 160, 45


class Screen:
    """janus on a terminal, and each piece of its output with the time that it came."""

    def __init__(self, terminal: int, process: subprocess.Popen[bytes]) -> None:
        self.began_ns = time.monotonic_ns()
        self.pieces: list[tuple[int, bytes]] = []
        self._terminal = terminal
        self.process = psutil.Process(process.pid)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError):
            while piece := os.read(self._terminal, 1 << 16):
                self.pieces.append((time.monotonic_ns(), piece))

    def press(self, keys: str) -> None:
        os.write(self._terminal, keys.encode())

    def wait_for(self, text: str) -> float:
        """Seconds from the start until the text was drawn."""
        while True:
            for time_ns, piece in self.pieces:
                if text.encode() in piece:
                    return (time_ns - self.began_ns) / 1e9
            if self.process.status() == psutil.STATUS_ZOMBIE:
                raise RuntimeError(b"".join(piece for _, piece in self.pieces[-3:]).decode())
            time.sleep(0.02)

    def cost(self, seconds: float = 8) -> tuple[float, float]:
        """Percent of a core, and kB a second of output."""
        time.sleep(1)
        cpu_s, pieces = sum(self.process.cpu_times()[:2]), len(self.pieces)
        time.sleep(seconds)
        written = sum(len(piece) for _, piece in self.pieces[pieces:])
        cpu_s = sum(self.process.cpu_times()[:2]) - cpu_s
        return 100 * cpu_s / seconds, written / 1e3 / seconds


@contextmanager
def on_terminal(*arguments: object) -> Iterator[Screen]:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (LINES, COLUMNS))
    process = subprocess.Popen(
        [*JANUS, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"},
    )
    os.close(theirs)
    screen = Screen(ours, process)
    try:
        yield screen
    finally:
        with suppress(OSError):
            screen.press("qs")
        process.wait()
        os.close(ours)
