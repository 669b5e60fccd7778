"""Cuts the rest of a JSON array into parts that other processes can read for themselves."""

import json
import os
from collections import deque
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple, Self

from janusmon.importers.input import Input
from janusmon.importers.json_stream import BETWEEN_OBJECTS, LOOKAHEAD_BYTES, JsonStream

MAX_AHEAD = 8
"""How many parts may be taken and not yet done."""

_PART_BYTES = 4 << 20


class ArrayPart(NamedTuple):
    offset: int
    size_bytes: int


class ArrayParts:
    """From a stream that is at an item. Each cut is a guess, and right if the part can be decoded.

    A plain file's parts are left where they lie. Any other's are copied to a file in memory.
    """

    def __init__(self, stream: JsonStream, source: Input) -> None:
        self._stream = stream
        self._source = source
        in_place = source.plain_file if json.detect_encoding(source.head) == "utf-8" else None
        self._in_place = in_place is not None
        self._file = os.memfd_create("janus") if in_place is None else os.dup(in_place)
        self._taken = deque[ArrayPart]()
        self._next = stream.position

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The stream goes on from the first part that is not done."""
        if self._in_place:
            at = self._taken[0].offset if self._taken else self._next
            self._stream.resume(self._source.pieces_from(at), at)
        else:
            self._stream.put_back(b"".join(self.items(each) + b"," for each in self._taken))
        os.close(self._file)

    def __iter__(self) -> Iterator[ArrayPart]:
        for place in self._found() if self._in_place else self._copied():
            self._taken.append(place)
            yield place

    def first_array(self) -> bytes:
        """The first part that is not done."""
        return b"".join((b"[", self.items(self._taken[0]), b"]"))

    def done(self) -> None:
        place = self._taken.popleft()
        if self._in_place:
            self._source.report(place.offset)

    def items(self, place: ArrayPart) -> bytes:
        return os.pread(self._file, place.size_bytes, place.offset)

    def _found(self) -> Iterator[ArrayPart]:
        for size_bytes in _PART_BYTES, _PART_BYTES // 4:  # the smaller ones are for the file's end
            while cut := BETWEEN_OBJECTS.search(
                os.pread(self._file, LOOKAHEAD_BYTES, self._next + size_bytes)
            ):
                place = ArrayPart(self._next, size_bytes + cut.start() + 1)
                self._next += size_bytes + cut.end() - 1
                yield place

    def _copied(self) -> Iterator[ArrayPart]:
        size_bytes = _PART_BYTES // 2  # since these take memory while they wait
        for slot in cycle(range(MAX_AHEAD)):
            if (items := self._stream.take_items(size_bytes)) is None:
                return
            offset = slot * (size_bytes + LOOKAHEAD_BYTES)
            yield ArrayPart(offset, os.pwrite(self._file, items, offset))
