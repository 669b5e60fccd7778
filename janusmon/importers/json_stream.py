"""Walks a JSON document of any size in bounded memory, and reads on after damage."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from janusmon.importers.input import Input, Unreadable
from janusmon.importers.json_syntax import Malformed, Short, TooDeep, mend, value_end

MAX_VALUE_BYTES = 16 << 20

_Value = TypeVar("_Value")
_WINDOW_BYTES = 1 << 20
_FIRST_WINDOW_BYTES = 1 << 16  # after which a reader may choose a quicker way
_LEAST_WINDOW_BYTES = 1 << 10
LOOKAHEAD_BYTES = 1 << 14
_MAX_SCANS = 32  # of each byte, on average, so that time stays linear
_SPACE = re.compile(rb"\s*")
BETWEEN_OBJECTS = re.compile(rb"\}\s*+,\s*+\{")
_LANDMARK = re.compile(rb"[{\[\]]")
_AFTER_ARRAY = re.compile(rb'\]\s*+(?:\}\s*+[}\]]|\}?\s*+(?:,\s*+"[^"]*+"\s*+:|\Z))')


def is_json(head: bytes) -> bool:
    text = head[:4096].decode(json.detect_encoding(head), errors="replace")
    return re.match(r'\s*(\{\s*(["}]|\Z)|\[\s*([{\[\],]|\Z))', text) is not None


def utf8_pieces(source: Input) -> Iterator[bytes]:
    encoding = json.detect_encoding(source.head)
    if encoding == "utf-8":
        return source.pieces()
    return map(str.encode, codecs.iterdecode(source.pieces(), encoding, errors="replace"))


def decode(value: bytes, shape: type[_Value]) -> _Value:
    """One value, mended if need be. Raises ValueError if it still does not fit."""
    try:
        try:
            return msgspec.json.decode(value, type=shape, strict=False)
        except ValueError:
            return msgspec.json.decode(mend(value), type=shape, strict=False)
    except RecursionError:
        raise TooDeep from None


def small_arrays(items: bytes, size_bytes: int) -> Iterator[bytes]:
    """Cuts an array's objects at guesses. They were right if every part can be decoded."""
    view, at = memoryview(items), 0
    while guess := BETWEEN_OBJECTS.search(items, at + size_bytes):
        yield b"".join((b"[", view[at : guess.start() + 1], b"]"))
        at = guess.end() - 1
    yield b"".join((b"[", view[at:], b"]"))


class JsonStream:
    """A cursor. Methods raise Malformed where the document stops, or stops making sense."""

    def __init__(self, pieces: Iterator[bytes], window_bytes: int = _WINDOW_BYTES) -> None:
        self.skipped = 0  # items of arrays that could not be read
        self._pieces = pieces
        self._window_bytes = window_bytes
        self._data = b""
        self._at = 0
        self._dropped = 0  # bytes before `_data`
        self._scanned = 0
        self._paused = False  # `batches` waits between two items

    def peek(self) -> bytes:
        """The next byte that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._data, self._at)
            assert space is not None
            self._at = space.end()
            if self._at < len(self._data) or not self._hold(1):
                return self._data[self._at : self._at + 1]

    def members(self) -> Iterator[str]:
        """The keys of the object here. Take or skip each one's value before the next key."""
        self._expect(b"{")
        yield from self.more_members()

    def more_members(self) -> Iterator[str]:
        while not self._closes(b"}"):
            key = self.value(str)
            self._expect(b":")
            yield key or ""

    def elements(self) -> Iterator[None]:
        """Stops at each element of the array here, which must then be taken or skipped."""
        self._expect(b"[")
        while not self._closes(b"]"):
            yield

    def value(self, shape: type[_Value]) -> _Value | None:
        """Take the value here; None if it has another shape."""
        try:
            return decode(self._take(), shape)
        except ValueError:
            return None

    def skip(self) -> None:
        """Pass over the value here, however large."""
        opener = self.peek()
        if opener not in (b"{", b"["):
            self._take()
            return
        self._hold(LOOKAHEAD_BYTES)
        try:
            self._at += self._scan()
        except Short:
            for _ in self.members() if opener == b"{" else self.elements():
                self.skip()

    def seek(self, pattern: re.Pattern[bytes]) -> bool:
        """Move to the next match of a short pattern, or else to the end."""
        while not (found := pattern.search(self._data, self._at)):
            self._at = max(self._at, len(self._data) - 256)
            if not self._hold(len(self._data) - self._at + 1):
                self._at = len(self._data)
                return False
        self._at = found.start()
        return True

    def batches(self, shape: type[_Value], known_by: str) -> Iterator[list[_Value]]:
        """The objects of the array here. Each has the key `known_by`, to find one after damage.

        Many are decoded at once, up to a guess at where one ends. A wrong guess cannot parse, and
        nor can damage, so after a failure the window shrinks, until objects are taken singly.
        """
        self._expect(b"[")
        decoder = msgspec.json.Decoder(list[shape], strict=False)  # type: ignore[valid-type]
        marker = re.compile(rb'"%s"\s*:' % known_by.encode())
        least = min(_LEAST_WINDOW_BYTES, self._window_bytes)
        window = enough = min(_FIRST_WINDOW_BYTES, self._window_bytes)
        batch: list[_Value] = []
        began = self.position
        try:
            while not self._closes(b"]"):
                if window < least:
                    batch += self._one(shape, marker)
                    window += least // 8 + 1
                elif (many := self._many(decoder, window)) is None:
                    window //= 4
                else:
                    batch += many
                    window = min(2 * window, self._window_bytes)
                if self.position - began >= enough:
                    self._paused = True
                    yield batch
                    self._paused = False
                    batch, began, enough = [], self.position, self._window_bytes
        except Malformed:
            yield batch
            raise
        yield batch

    def is_between_batches(self) -> bool:
        """If so, it moves to the next item."""
        if self._paused and self.peek() == b",":
            self._at += 1
        return self._paused and self.peek() == b"{"

    def take_items(self, size_bytes: int) -> memoryview | None:
        """From an item to a guess at where a later one ends. It moves to the item after that."""
        if (guess := self._guess(size_bytes)) is None:
            return None
        items, self._at = memoryview(self._data)[self._at : guess.start() + 1], guess.end() - 1
        return items

    def put_back(self, items: bytes) -> None:
        self._dropped = self.position - len(items)
        self._data, self._at = items + self._data[self._at :], 0

    def resume(self, pieces: Iterator[bytes], position: int) -> None:
        """Go on from another place in the document."""
        self._pieces, self._data, self._at, self._dropped = pieces, b"", 0, position

    def _guess(self, window: int) -> re.Match[bytes] | None:
        reach = window + min(window, LOOKAHEAD_BYTES)
        self._hold(reach)
        return BETWEEN_OBJECTS.search(self._data, self._at + window, self._at + reach)

    def _many(self, decoder: msgspec.json.Decoder[Any], window: int) -> list[Any] | None:
        if (guess := self._guess(window)) is None:
            return None
        end = guess.start() + 1
        try:
            items: list[Any] = decoder.decode(
                b"".join((b"[", memoryview(self._data)[self._at : end], b"]"))
            )
        except (ValueError, RecursionError):
            return None
        self._at = end
        return items

    def _one(self, shape: type[_Value], marker: re.Pattern[bytes]) -> list[_Value]:
        try:
            length = self._measure()
            item = decode(self._data[self._at : self._at + length], shape)
        except msgspec.ValidationError:
            self.skipped += 1
            self._at += length
            return []
        except (Malformed, ValueError):
            self._recover(marker)
            return []
        self._at += length
        return [item]

    def _recover(self, marker: re.Pattern[bytes]) -> None:
        """Pass over damage, to the next whole item or the end of the array."""
        lost = depth = 0
        self._at += 1
        while True:
            self._hold(LOOKAHEAD_BYTES)
            found = _LANDMARK.search(self._data, self._at)
            reached = found.start() if found else len(self._data)
            lost += len(marker.findall(self._data, self._at, reached))
            self._at = reached
            if not self._hold(256) and self._at >= len(self._data):
                self.skipped += max(lost - 1, 0)  # the last was cut off, not unreadable
                raise Short
            if found is None:
                continue
            if found[0] == b"{" and self._is_item(marker):
                break
            if found[0] == b"]" and not depth and _AFTER_ARRAY.match(self._data, self._at):
                break
            depth = max(depth + (found[0] == b"[") - (found[0] == b"]"), 0)
            self._at += 1
        self.skipped += max(lost, 1)

    def _is_item(self, marker: re.Pattern[bytes]) -> bool:
        try:
            length = self._measure()
        except Malformed:
            return False
        return marker.search(self._data, self._at, self._at + length) is not None

    def _take(self) -> bytes:
        self.peek()
        length = self._measure()
        self._at += length
        return self._data[self._at - length : self._at]

    def _measure(self) -> int:
        """The length of the value here, all of which is then held."""
        while True:
            held = len(self._data) - self._at
            try:
                length = self._scan()
            except Short:
                length = held
                if held <= MAX_VALUE_BYTES:
                    self._hold(min(2 * held, MAX_VALUE_BYTES) + 1)
                    if len(self._data) - self._at == held:
                        raise
                    continue
            if length > MAX_VALUE_BYTES:
                raise Unreadable(
                    f"has an event or value of over {MAX_VALUE_BYTES >> 20} MiB, which is the limit"
                )
            return length

    def _scan(self) -> int:
        """The length of the value here, if it is all held. Nested values are scanned again."""
        reached = self._at
        try:
            reached = value_end(self._data, self._at)
        except Malformed as error:
            reached = error.reached
            raise
        finally:
            self._scanned += reached - self._at
            if self._scanned > _MAX_SCANS * (self._dropped + len(self._data) + LOOKAHEAD_BYTES):
                raise Unreadable("has large values that are nested or damaged too deeply to read")
        return reached - self._at

    def _closes(self, closer: bytes) -> bool:
        while (byte := self.peek()) == b",":
            self._at += 1
        if not byte:
            raise Short
        self._at += byte == closer
        return byte == closer

    def _expect(self, byte: bytes) -> None:
        if self.peek() != byte:
            raise Malformed
        self._at += 1

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def _hold(self, wanted: int) -> bool:
        """Read until `wanted` bytes lie ahead. Returns whether there were so many."""
        held = len(self._data) - self._at
        fresh = []
        while held < wanted and (piece := next(self._pieces, None)) is not None:
            fresh.append(piece)
            held += len(piece)
        if fresh:
            self._data = b"".join((memoryview(self._data)[self._at :], *fresh))
            self._dropped, self._at = self.position, 0
        return held >= wanted
