"""Small runs written by hand, through the real writer and store."""

import tempfile

from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import WORK, Event, Events
from janusmon.model.facts import End, RunInfo
from janusmon.recording.files import FileMedium
from janusmon.recording.writer import Writer
from janusmon.store.store import Store


class RunBuilder:
    def __init__(
        self,
        path=None,
        rank=None,
        key="test",
        writer=None,
        api="cuda",
        summarised=True,
        **properties,
    ):
        self.file = open(path, "w+b") if path else tempfile.TemporaryFile()  # noqa: SIM115
        self.writer = writer or Writer(
            self.file, RunInfo(key, title="test program"), summarised=summarised
        )
        self.catalog = self.writer.catalog
        self.source = self.catalog.source(Source(f"{key} {rank}", "node", 100, rank))
        self.device = self.catalog.device(
            Device(f"{key} {rank} 0", 0, "Test GPU", api, "node", rank, properties)
        )

    def stream(self, ident=7):
        return self.catalog.lane(Lane(self.source, LaneKind.STREAM, ident, self.device))

    def thread(self, ident=100, name="main"):
        return self.catalog.lane(Lane(self.source, LaneKind.THREAD, ident, name=name))

    def add(self, kind, lane, name, start_ns, end_ns, attrs=None, **columns):
        if kind in WORK:
            columns.setdefault("value", -1)
        ids = {"name": self.catalog.name(name), "attrs": self.catalog.attributes(attrs or {})}
        self.writer.add(Events.from_rows([Event(start_ns, end_ns, kind, lane, **ids, **columns)]))

    def finish(self, end=None):
        """Close the recording, and return it as a store."""
        self.writer.close(end or End(exit_code=0))
        self.file.flush()
        store = Store()
        store.add(FileMedium(self.file))
        return store
