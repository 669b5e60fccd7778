"""The formats that can be read, and how each is known by its first bytes."""

import importlib
import re
import uuid
from collections.abc import Callable
from typing import NamedTuple

from janusmon.importers.input import Input, UnknownKind, Unreadable
from janusmon.importers.json_stream import is_json
from janusmon.importers.refusals import refuse_by_name
from janusmon.importers.tables.headers import is_table, refuse_lacking_column
from janusmon.importers.target import ImportWriter, Options
from janusmon.model.facts import RunInfo
from janusmon.recording.writer import FrameSink, Writer


class _Container(NamedTuple):
    """`reader` names a function (input, target, options), which is imported when it is needed."""

    formats: tuple[str, ...]
    matches: Callable[[bytes], bool]
    reader: str


# An XSpace opens with a plane, and that with an optional id and its name.
_XSPACE = re.compile(
    rb"\n[\x80-\xff]{0,9}[^\x80-\xff](\x08[\x80-\xff]{0,9}[^\x80-\xff])?\x12.[/A-Z]", re.S
)
_CONTAINERS = (
    _Container(
        ("nsys", "nvprof", "rocpd", "rpd"),
        lambda head: head.startswith(b"SQLite format 3\0"),
        "sqlite.reader.read_sqlite",
    ),
    _Container(
        ("tensorboard",), lambda head: bool(_XSPACE.match(head)), "tensorflow.xplane.read_xplane"
    ),
    _Container(
        ("chrome-trace", "pytorch-profiler", "warp-trace", "rocprofv3", "summary"),
        is_json,
        "json_formats.read_json",
    ),
    _Container(("nsys-csv", "rocprofv3-csv"), is_table, "tables.reader.read_tables"),
)
FORMATS = tuple(name for container in _CONTAINERS for name in container.formats)


def convert(source: Input, output: FrameSink, options: Options) -> None:
    """Write the content of another profiler's file as a recording."""
    module, function = _container(source, options.input_format).reader.rsplit(".", 1)
    read = getattr(importlib.import_module(f"janusmon.importers.{module}"), function)
    title = source.path.name.encode(errors="replace").decode()
    writer = Writer(output, RunInfo(uuid.uuid4().hex, title), summarised=options.drawn)
    target = ImportWriter(writer, source.on_progress)
    try:
        read(source, target, options)
    except Unreadable as error:
        if isinstance(error, UnknownKind) or target.cut:  # as after the first of many JSON lines
            refuse_by_name(source)
        raise
    target.cut |= source.cut
    target.close()


def _container(source: Input, wanted: str | None) -> _Container:
    head = source.head
    if not head.strip():
        raise UnknownKind("is cut short before any content" if source.cut else "is empty")
    for container in _CONTAINERS:
        if container.matches(head) and wanted in (None, *container.formats):
            return container
    refuse_by_name(source)
    refuse_lacking_column(head)
    if wanted:
        raise UnknownKind(f"is not in the format {wanted}")
    raise UnknownKind("is not a recording, or a trace of a kind that janus reads")
