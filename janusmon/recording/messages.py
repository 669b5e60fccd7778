"""What a viewer and a collector say to each other. The viewer asks, and the collector answers."""

import os
import socket
import struct
from typing import TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from janusmon.model.events import Nanoseconds
from janusmon.recording import frames
from janusmon.recording.frames import DamagedFrame, FrameKind

_Message = TypeVar("_Message")
_CREDENTIALS = struct.Struct("iII")


class Poll(Struct, tag=True):
    """Answered with a Status."""


class Read(Struct, tag=True):
    """Answered with bytes of a segment: none if it has been deleted."""

    segment: int
    offset: int
    length: int


class ReadLog(Struct, tag=True):
    """Answered with the last bytes of the program's output."""

    length: int


class Stop(Struct, tag=True):
    """Asks for the program to be ended. Answered with nothing but None."""


class Wanted(Struct, frozen=True, array_like=True):
    """Some steps whose events are worth keeping when their segment goes."""

    kind: str
    start_ns: Nanoseconds
    end_ns: Nanoseconds
    worth_ns: int
    most: int  # of its kind: the first, and then those that are worth most


class Append(Struct, tag=True):
    """From the bookkeeper. Answered with whether it was taken."""

    rows: bytes | None = None  # a ledger payload
    lasting: bool = False  # it is for the ledger's own file, and not for the current segment
    wanted: tuple[Wanted, ...] = ()
    needed_from_ns: Nanoseconds | None = None  # it is done with the events that end earlier


Request: TypeAlias = Poll | Read | ReadLog | Stop | Append


class PollReply(Struct, frozen=True):
    segments: dict[int, int] = {}  # the size of each, oldest first
    facts: bytes | None = None  # a facts payload that is not in a segment yet
    events: bytes | None = None  # likewise, an events payload
    age_ns: int = 0  # since the collector last looked at the program
    path: bytes | None = None
    recorded_bytes: int | None = None  # None when nothing is being recorded
    has_log: bool = False  # false when the program keeps its own output
    pid: int | None = None  # of the program, if the collector can stop it
    finished: bool = False
    ending: bool = False  # no more events will come, and the bookkeeper has its last turn
    extras: dict[int, tuple[str, int]] = {}  # the name and size of each file beside the segments
    title: str = ""
    watched_pid: int | None = None  # of the program, whoever started it


def send(connection: socket.socket, message: object) -> None:
    connection.sendall(frames.pack(FrameKind.MESSAGE, 0, msgspec.msgpack.encode(message)))


def receive(
    connection: socket.socket, shape: type[_Message], max_bytes: int = frames.MAX_PAYLOAD_BYTES
) -> _Message:
    envelope = _receive_exactly(connection, frames.ENVELOPE_BYTES)
    length = frames.frame_bytes(envelope) - len(envelope)
    if length > max_bytes:
        raise DamagedFrame("a message is too long")
    frame = frames.unpack(envelope + _receive_exactly(connection, length))
    try:
        return msgspec.msgpack.decode(frame.payload, type=shape)
    except (ValueError, RecursionError) as error:
        raise DamagedFrame(f"a message cannot be decoded: {error}") from error


def _receive_exactly(connection: socket.socket, length: int) -> bytes:
    data = bytearray()
    while len(data) < length:
        chunk = connection.recv(min(length - len(data), 1 << 20))
        if not chunk:
            raise ConnectionResetError("the other end hung up")
        data += chunk
    return bytes(data)


def peer_pid(connection: socket.socket) -> int:
    """The pid at the other end, which must belong to this user."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(credentials)
    if uid != os.geteuid():
        raise PermissionError(0, "the other end belongs to another user")
    return int(pid)
