"""Tells the JSON formats apart by their top-level keys, while reading them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from janusmon.importers import rocprof, summary
from janusmon.importers.chrome.header import Header
from janusmon.importers.chrome.reader import ChromeReader
from janusmon.importers.input import Input, UnknownKind, Unreadable
from janusmon.importers.json_stream import JsonStream, utf8_pieces
from janusmon.importers.json_syntax import Malformed, TooDeep
from janusmon.importers.target import ImportWriter, Options

_HEADER_FIELDS = {field.encode_name: field for field in msgspec.structs.fields(Header)}
_WANTED_KEY = re.compile(rb'"(?:%s)"\s*:' % "|".join(["traceEvents", *_HEADER_FIELDS]).encode())


def read_json(source: Input, target: ImportWriter, options: Options) -> None:
    try:
        _Document(source, target, ChromeReader(source, target, options)).read()
    except RecursionError:
        raise TooDeep from None


class _Document:
    def __init__(self, source: Input, target: ImportWriter, chrome: ChromeReader) -> None:
        self._stream = JsonStream(utf8_pieces(source))
        self._target = target
        self._chrome = chrome
        self._header = Header()
        self._tables: dict[str, dict[str, Any]] = {}
        self._found: str | None = None  # the key that holds the events

    def read(self) -> None:
        stream, target = self._stream, self._target
        try:
            if stream.peek() == b"[":
                self._chrome.read(stream)
            else:
                self._read_object()
            while self._is_continued():
                self._read_object()
        except Malformed:
            target.cut = True
        if stream.peek():
            target.cut = True
        target.lose("skipped", stream.skipped)
        if self._found == "traceEvents" or self._chrome.seen:
            self._finish_trace()
        elif self._tables and not self._found:
            summary.read_summary(self._tables, target)
        elif target.cut and not self._found:
            raise Unreadable("is cut short or damaged before its first whole event")
        elif not self._found:
            raise UnknownKind("is JSON, but not a trace or a profile")

    def _is_continued(self) -> bool:
        """Proton writes a document for each stream. Those with clocks of their own cannot join."""
        is_bare = replace(self._header, display_time_unit="") == Header()
        return self._found == "traceEvents" and is_bare and self._stream.peek() == b"{"

    def _read_object(self) -> None:
        keys = self._stream.members()
        while True:
            try:
                self._read_members(keys)
                return
            except Malformed:
                # Kineto writes users' metadata as it is given, valid or not.
                if not self._stream.seek(_WANTED_KEY):
                    raise
                keys = self._stream.more_members()

    def _read_members(self, keys: Iterator[str]) -> None:
        stream = self._stream
        for key in keys:
            if key == "traceEvents" and stream.peek() == b"[":
                self._found = key
                self._chrome.read(stream)
            elif key == rocprof.KEY:
                self._found = key
                rocprof.read_rocprof(stream, self._target)
            elif field := _HEADER_FIELDS.get(key):
                if (value := stream.value(field.type)) is not None:
                    setattr(self._header, field.name, value)
            elif key in summary.KEYS and not self._found:
                if (table := stream.value(dict[str, Any])) is not None:
                    self._tables[key] = table
            else:
                stream.skip()

    def _finish_trace(self) -> None:
        self._chrome.finish(self._header)
        facts, writer = self._chrome.native.facts, self._target.writer
        if facts.info:
            # Files that were exported together are on one clock.
            boot = facts.info.boot or facts.info.key
            writer.describe(replace(facts.info, key=writer.info.key, boot=boot))
        if facts.clock:
            writer.pair_clocks(facts.clock)
        self._target.end = facts.end or self._target.end
