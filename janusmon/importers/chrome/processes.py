"""What a trace's pids and tids stand for."""

from msgspec import Struct

from janusmon.importers.chrome.records import Label, TraceEvent, ident, lenient, text
from janusmon.importers.target import Ident, Target, int64
from janusmon.model.entities import LaneKind


class _Naming(Struct):
    name: Label = None


class Processes:
    """Device work belongs to the main source, which is the first host process to appear."""

    def __init__(self, target: Target) -> None:
        self.names: dict[Ident, str] = {}
        self.thread_names: dict[tuple[Ident, Ident], str] = {}
        self.pids_are_rows = False  # they only group one program's lanes, as TensorFlow's do
        self._target = target
        self._sources: dict[Ident, int] = {}
        self._threads: dict[tuple[Ident, Ident], int] = {}

    def learn(self, metadata: TraceEvent) -> None:
        pid, tid = ident(metadata.pid), ident(metadata.tid)
        if metadata.name in ("process_name", "thread_name"):
            name = text(lenient(bytes(metadata.args), _Naming).name).strip()
            if metadata.name == "process_name":
                self.names[pid] = name
            else:
                self.thread_names[pid, tid] = name

    def source(self, pid: Ident) -> int:
        if pid not in self._sources:
            main = self.pids_are_rows or not self._sources
            self._sources[pid] = self._target.source() if main else self._target.source(pid)
        return self._sources[pid]

    def thread(self, pid: Ident, tid: Ident) -> int:
        if (pid, tid) not in self._threads:
            source = self.source(pid)
            shared = source == self._target.source() and pid != next(iter(self._sources))
            lane = self._target.lane(source, LaneKind.THREAD, f"{pid}/{tid}" if shared else tid)
            self._threads[pid, tid] = lane
        return self._threads[pid, tid]

    def stream(self, device: Ident, stream: Ident) -> int:
        target = self._target
        return target.lane(target.source(), LaneKind.STREAM, stream, target.device(device))

    def samples(self, device: Ident) -> int:
        target = self._target
        of_device = None if device is None else target.device(device)
        return target.lane(target.source(), LaneKind.SAMPLES, None, of_device)

    def apply_names(self) -> None:
        """Names can follow the events, so they are given last."""
        for pid, source in reversed(self._sources.items()):
            real = isinstance(pid, int) and pid == int64(pid) and not self.pids_are_rows
            name = None if self.pids_are_rows else self.names.get(pid) or (None if real else pid)
            self._target.describe_source(source, pid=pid if real else None, name=text(name) or None)
        for (pid, tid), lane in self._threads.items():
            name = self.thread_names.get((pid, tid))
            if self.pids_are_rows and pid in self.names:
                name = f"{self.names[pid]} {name or tid}"
            self._target.name_lane(lane, name)
