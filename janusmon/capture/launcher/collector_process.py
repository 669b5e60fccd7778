"""Starts a collector, and tells it about the program."""

import os
import socket
import subprocess
import tempfile
from contextlib import suppress

import msgspec

from janusmon.backends.interpreter import own_python
from janusmon.capture import sockets
from janusmon.capture.settings import DONE, MAX_MESSAGE_BYTES, READY, News, Settings
from janusmon.model.errors import CannotStart


class CollectorProcess:
    """A collector in its own session, which outlives this process and its terminal.

    Agents join at `agent_socket` and viewers at `view_socket`. Call `wait_until_ready`, start the
    program, tell `started` and `exited`, then `wait_until_done`.
    """

    def __init__(self, settings: Settings) -> None:
        self.why_stopped = ""  # once done: why the recording ends before the run did
        sockets.live_runs()  # clears away what killed collectors left
        self.view_socket, self.agent_socket = sockets.new_addresses()
        self.control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._complaints = tempfile.TemporaryFile(dir=self.view_socket.parent)  # noqa: SIM115
        with (
            theirs,
            sockets.listen(self.view_socket) as viewers,
            sockets.listen(self.agent_socket, socket.SOCK_SEQPACKET) as agents,
        ):
            descriptors = [each.fileno() for each in (theirs, agents, viewers)]
            self._process = subprocess.Popen(
                [*own_python(), "-m", "janusmon.capture.collector", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._complaints,
                pass_fds=descriptors,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        self.control.send(msgspec.msgpack.encode(settings))

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until_ready(self) -> None:
        if self._hear() != READY:
            raise CannotStart(f"the collector did not start: {self.complaint()}")

    def started(self, pid: int) -> None:
        self._tell(News(pid=pid))

    def exited(self, returncode: int) -> None:
        self._tell(News(returncode=returncode))

    def warn(self, text: str) -> None:
        self._tell(News(warning=text))

    def let_end(self) -> None:
        """End the run of a program that is not janus's own, and that may be going on."""
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_done(self) -> bool:
        """Wait for the recording to be whole. False if the collector died first."""
        message = self._hear()
        self.why_stopped = message.removeprefix(DONE).decode()
        return message.startswith(DONE)

    def complaint(self) -> str:
        """The last line that the collector, or its command for afterwards, wrote on stderr."""
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else "it was killed"

    def close(self) -> None:
        """Let go. A collector whose program never started ends; any other carries on."""
        self.control.close()
        self._complaints.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        with suppress(CannotStart):
            sockets.live_runs()

    def _tell(self, news: News) -> None:
        with suppress(OSError):  # the program matters more than a dead collector
            self.control.send(msgspec.json.encode(news))

    def _hear(self) -> bytes:
        try:
            return self.control.recv(MAX_MESSAGE_BYTES)
        except OSError:
            return b""
