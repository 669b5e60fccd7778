"""Follows the program's life from the collector, and decides when the run is over."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgspec

from janusmon.capture.processes import is_running
from janusmon.capture.settings import MAX_MESSAGE_BYTES, News
from janusmon.model.facts import End

_NEWS_WAIT_S = 3.0  # for the status of a program that has gone
_CHILDREN_WAIT_S = 1.0  # for children to follow the program out


class ProgramWatch:
    def __init__(self, control: socket.socket, owned: bool, on_news: Callable[[], None]) -> None:
        self.pid: int | None = None
        self.warnings: deque[str] = deque()  # for the recording
        self._owned = owned
        self._returncode: int | None = None
        self._orphaned = False
        self._gone_s: float | None = None
        threading.Thread(target=self._listen, args=[control, on_news], daemon=True).start()

    def _listen(self, control: socket.socket, on_news: Callable[[], None]) -> None:
        with suppress(OSError):
            while message := control.recv(MAX_MESSAGE_BYTES):
                news = msgspec.json.decode(message, type=News)
                self.warnings.extend(filter(None, [news.warning]))
                self.pid = news.pid or self.pid
                self._returncode = news.returncode
                on_news()
        self._orphaned = True
        on_news()

    def is_over(self, others_running: bool) -> bool:
        if self._orphaned and (self.pid is None or not self._owned):
            return True
        told = self._returncode is not None
        if not told and (self.pid is None or is_running(self.pid, thorough=self._orphaned)):
            return False
        self._gone_s = self._gone_s or time.monotonic()
        wait_s = _CHILDREN_WAIT_S if others_running else 0
        if not told and not self._orphaned and self._owned:
            wait_s = _NEWS_WAIT_S
        return time.monotonic() - self._gone_s >= wait_s

    def end(self, exited_cleanly: bool) -> End:
        """`exited_cleanly` stands in for the status when the program's parent was killed."""
        if self._returncode is None:
            return End(cut=not exited_cleanly)
        if self._returncode < 0:
            return End(signal=-self._returncode)
        return End(exit_code=self._returncode)
