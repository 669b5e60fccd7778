"""A file's content as a stream, whether or not it is gzipped."""

import gzip
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from janusmon.model.errors import JanusError
from janusmon.model.units import OnProgress

MAX_EXPANSION = 250
"""Real traces expand 10 to 40 times."""

_FREE_BYTES = 32 << 20  # output that is allowed however little input it came from
_HEAD_BYTES = 1 << 16
_PIECE_BYTES = 1 << 20


class Unreadable(JanusError):
    """Says what is wrong with a file, as the words that follow its name."""


class UnknownKind(Unreadable):
    """The file is not a trace of any kind, as opposed to a bad one."""


class OtherKind(UnknownKind):
    """The file is no trace, and the message says what it is instead."""


class _Counting:
    """Counts the bytes read, since a pipe cannot tell its position."""

    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self.count = 0

    def read(self, size: int = -1, /) -> bytes:
        data = self._file.read(size)
        self.count += len(data)
        return data

    def seek(self, offset: int, /) -> int:
        return self._file.seek(offset)


class Input:
    """`head` is the start of the content, and `pieces` is all of it."""

    def __init__(self, path: Path, file: BufferedReader, on_progress: OnProgress) -> None:
        self.path = path
        self.on_progress = on_progress
        self.cut = False  # the compressed stream stopped early or was damaged
        status = os.fstat(file.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        self._file, self._raw = file, _Counting(file)
        self._gzipped = file.peek(2).startswith(b"\x1f\x8b")
        self._rest = self._expand() if self._gzipped else self._plain()
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (piece := next(self._rest, b"")):
            self.head += piece

    @property
    def plain_file(self) -> int | None:
        """Its descriptor, if the content can be read from it at any offset."""
        return self._file.fileno() if self._size and not self._gzipped else None

    def pieces(self) -> Iterator[bytes]:
        yield self.head
        yield from self._reported(self._rest)

    def pieces_from(self, offset: int) -> Iterator[bytes]:
        """Of a plain file."""
        self._raw.count = self._raw.seek(offset)
        return self._reported(self._plain())

    def report(self, done_bytes: int) -> None:
        self.on_progress(done_bytes / self._size if self._size else 0)

    def _reported(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self.report(self._raw.count)
            yield piece

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The content as an ordinary file, for formats that need random access."""
        if self.plain_file is not None:
            yield self.path
            return
        with tempfile.NamedTemporaryFile(prefix="janus-") as copy:
            copy.writelines(self.pieces())
            copy.flush()
            yield Path(copy.name)

    def _plain(self) -> Iterator[bytes]:
        return iter(lambda: self._raw.read(_PIECE_BYTES), b"")

    def _expand(self) -> Iterator[bytes]:
        expanded = 0
        with gzip.GzipFile(fileobj=self._raw, mode="rb") as stream:
            try:
                # Unlike read, read1 hands over all that precedes a cut.
                while piece := stream.read1(_PIECE_BYTES):
                    expanded += len(piece)
                    if expanded > max(_FREE_BYTES, MAX_EXPANSION * self._raw.count):
                        raise Unreadable(
                            f"expands more than {MAX_EXPANSION} times, which is the limit; "
                            "if it is a real trace, gunzip it first"
                        )
                    yield piece
            except (EOFError, zlib.error, gzip.BadGzipFile):
                self.cut = True
