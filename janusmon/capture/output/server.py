"""Answers viewers, each on its own thread, so that none can hold up the run."""

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from zstandard import ZstdCompressor

from janusmon.capture.output.recorder import Recorder
from janusmon.capture.processes import end_program
from janusmon.model.catalog import Catalog
from janusmon.model.errors import JanusError
from janusmon.model.events import Events
from janusmon.recording import frames, messages, payloads
from janusmon.recording.files import read_tail
from janusmon.recording.ledger_frames import unpack_ledger
from janusmon.recording.messages import Append, Poll, PollReply, Read, ReadLog, Request, Stop

_MAX_VIEWERS = 64
_MAX_REQUEST_BYTES = 64 << 20  # a whole ledger frame
_MAX_LOG_BYTES = 16 << 20
_REQUEST: Any = Request


class ViewerServer:
    def __init__(
        self, listener: socket.socket, recorder: Recorder, log: Path | None = None
    ) -> None:
        self.pid: int | None = None  # of the program that a viewer may stop
        self.watched_pid: int | None = None
        self.title = ""
        self._listener = listener
        self._recorder = recorder
        self._log = log
        self._viewers: list[threading.Thread] = []
        threading.Thread(target=self._accept, name="viewers", daemon=True).start()

    def wait_for_viewers(self) -> None:
        """Return once no viewer is connected. They may still be reading an ended run."""
        while viewers := [viewer for viewer in self._viewers if viewer.is_alive()]:
            viewers[0].join()

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                if self._listener.fileno() < 0:
                    return
                time.sleep(0.1)  # out of descriptors, for now
                continue
            viewers = [viewer for viewer in self._viewers if viewer.is_alive()]
            if len(viewers) >= _MAX_VIEWERS:
                connection.close()
                continue
            viewer = threading.Thread(target=self._serve, args=[connection], daemon=True)
            viewer.start()
            self._viewers = [*viewers, viewer]

    def _serve(self, connection: socket.socket) -> None:
        compressor = ZstdCompressor(level=-5)
        with connection, suppress(OSError, JanusError):
            messages.peer_pid(connection)
            while True:
                request = messages.receive(connection, _REQUEST, _MAX_REQUEST_BYTES)
                messages.send(connection, self._answer(request, compressor))

    def _answer(
        self, request: Request, compressor: ZstdCompressor
    ) -> PollReply | bytes | bool | None:
        match request:
            case Poll():
                return self._status(compressor)
            case Read(number, offset, length):
                view = self._recorder.view
                segment, size_bytes = (view.segments | view.extras).get(number, (None, 0))
                length = min(length, size_bytes - offset, frames.MAX_PAYLOAD_BYTES - 16)
                return (
                    segment.read(offset, length) if segment and offset >= 0 and length > 0 else b""
                )
            case ReadLog(length):
                length = min(max(length, 0), _MAX_LOG_BYTES)
                return (self._log and read_tail(self._log, length)) or b""
            case Append(rows):
                if rows is not None:
                    unpack_ledger(rows, Catalog())  # nonsense costs only this connection
                return self._recorder.offer(request)
            case Stop() if self.pid is not None and not self._recorder.view.finished:
                threading.Thread(target=end_program, args=[self.pid], daemon=True).start()
        return None

    def _status(self, compressor: ZstdCompressor) -> PollReply:
        view = self._recorder.view
        events = Events.concat(view.events)
        return PollReply(
            segments={number: size_bytes for number, (_, size_bytes) in view.segments.items()},
            facts=payloads.pack_facts(view.facts, compressor),
            events=payloads.pack_events(events, compressor) if len(events) else None,
            age_ns=time.monotonic_ns() - view.taken_ns,
            path=os.fsencode(view.path) if view.path else None,
            recorded_bytes=view.recorded_bytes,
            has_log=self._log is not None,
            pid=self.pid,
            watched_pid=self.watched_pid,
            title=self.title,
            finished=view.finished,
            ending=view.ending,
            extras={at: (x.path.name, size) for at, (x, size) in view.extras.items() if x.path},
        )
