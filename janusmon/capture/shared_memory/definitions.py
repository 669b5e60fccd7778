"""Decodes an agent's entries: its text, and its sets of named numbers."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from janusmon.capture.shared_memory import layout
from janusmon.capture.shared_memory.layout import DefinitionKind
from janusmon.capture.shared_memory.region import Region
from janusmon.model.entities import Attributes
from janusmon.model.text.demangle import demangle

_KEY = re.compile(r"([$?%]?)(\w+)(?:\[(\d\d?)\])?")
_MAX_ENTRIES = 1 << 17
_MAX_FIELD_BYTES = 8 * 65


class Definitions:
    """An id that is unknown, or of the wrong type, reads as empty."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._bytes = memoryview(b"")
        self._offsets = [0]
        self._end = 0

    def __len__(self) -> int:
        return len(self._offsets)

    def refresh(self) -> Iterator[tuple[int, int]]:
        """The id and type of each entry published since the last call."""
        self._bytes = self._region.entries()
        header = layout.ENTRY_HEADER
        while self._end + header.size <= len(self._bytes) and len(self) < _MAX_ENTRIES:
            length, kind = header.unpack_from(self._bytes, self._end)
            self._offsets.append(self._end)
            self._end += header.size + (length + 7) // 8 * 8
            yield len(self) - 1, kind

    def _read(self, number: int) -> tuple[int, memoryview]:
        start = self._offsets[number] if 0 < number < len(self) else len(self._bytes)
        body = start + layout.ENTRY_HEADER.size
        if body > len(self._bytes):
            return 0, self._bytes[:0]
        length, kind = layout.ENTRY_HEADER.unpack_from(self._bytes, start)
        return kind, self._bytes[body : body + min(length, 1 << 16)]

    def text(self, number: int) -> str:
        kind, body = self._read(number)
        if kind not in (
            DefinitionKind.TEXT,
            DefinitionKind.SYMBOL,
            DefinitionKind.NOTICE,
            DefinitionKind.WARNING,
        ):
            return ""
        text = bytes(body).decode(errors="replace")
        return demangle(text) if kind == DefinitionKind.SYMBOL else text

    def fields(self, number: int, wanted: DefinitionKind) -> Attributes:
        """See janus_fields in agents/core/janus.h."""
        kind, body = self._read(number)
        if kind != wanted or not 0 < len(body) <= _MAX_FIELD_BYTES or len(body) % 8:
            return {}
        keys, *values = body.cast("q").tolist()
        found: Attributes = {}
        for sigil, key, length in _KEY.findall(self.text(keys)):
            count = int(length or 1)
            taken, values = values[:count], values[count:]
            if len(taken) == count and layout.ABSENT not in taken:
                decoded = [self._value(sigil, value) for value in taken]
                found[key] = decoded if length else decoded[0]
        return found

    def _value(self, sigil: str, value: int) -> Any:
        match sigil:
            case "$":
                return self.text(value)
            case "?":
                return bool(value)
            case "%":
                return struct.unpack("d", struct.pack("q", value))[0]
        return value
