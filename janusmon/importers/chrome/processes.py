"""What a trace's pids and tids stand for."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from janusmon.importers.chrome.ranks import rank_numbers, split_rank
from janusmon.importers.chrome.records import Label, TraceEvent, ident, lenient, text
from janusmon.importers.target import Ident, ImportWriter, int64
from janusmon.model.entities import LaneKind


class _Naming(Struct):
    name: Label = None


class Processes:
    """Each pid is a source, unless the trace has device work.

    Such a trace is of one program and has one set of correlation ids, whatever pids it shows.
    If its pids are marked with ranks, that holds for each rank.
    """

    def __init__(self, target: ImportWriter) -> None:
        self.names: dict[Ident, str] = {}
        self.thread_names: dict[tuple[Ident, Ident], str] = {}
        self.one_program = False
        self.pids_are_rows = False  # they only group lanes, as TensorFlow's do
        self.launchers: dict[Ident, bool] = {}  # whether each pid is known to be a real process
        self._target = target
        self._sources: dict[Ident, int] = {}
        self._programs: dict[Ident, int] = {}
        self._marks: dict[Ident, str] = {}  # those in the names of pids
        self._ranks: dict[str, int] = {}  # the source of each mark
        self._threads: dict[tuple[Ident, Ident], int] = {}
        self._tids: set[tuple[int, Ident]] = set()

    def learn(self, metadata: TraceEvent) -> None:
        pid, tid = ident(metadata.pid), ident(metadata.tid)
        if metadata.name in ("process_name", "thread_name"):
            name = text(lenient(bytes(metadata.args), _Naming).name).strip()
            if metadata.name == "process_name":
                self.names[pid] = name
            else:
                self.thread_names[pid, tid] = name

    def take_ranks_from_names(self) -> None:
        """Once all names are known. If events were placed without them, it is too late to split."""
        marks = {pid: mark for pid, name in self.names.items() if (mark := split_rank(name)[0])}
        if not self._programs:
            self._marks = marks
        elif not self._ranks and len(set(marks.values())) == 1:
            self._ranks = dict.fromkeys(marks.values(), self._target.source())

    def program(self, pid: Ident) -> int:
        """The source of the rank that a pid is marked with. The first rank is the main one."""
        if pid not in self._programs:
            target = self._target
            mark = split_rank(pid)[0] or self._marks.get(pid)
            if mark and mark not in self._ranks:
                self._ranks[mark] = target.source(mark) if self._ranks else target.source()
            self._programs[pid] = self._ranks[mark] if mark else target.source()
        return self._programs[pid]

    def source(self, pid: Ident) -> int:
        if pid not in self._sources:
            self._sources[pid] = self.program(pid) if self.one_program else self._target.source(pid)
        return self._sources[pid]

    def thread(self, pid: Ident, tid: Ident) -> int:
        if (pid, tid) not in self._threads:
            source = self.source(pid)
            unique = f"{pid}/{tid}" if (source, tid) in self._tids else tid
            self._tids.add((source, tid))
            self._threads[pid, tid] = self._target.lane(source, LaneKind.THREAD, unique)
        return self._threads[pid, tid]

    def stream(self, pid: Ident, stream: Ident, device: Ident = None) -> int:
        """Without a `device`, the pid is its number; and a trace that has neither has one."""
        index = split_rank(pid)[1] if device is None else device
        source = self.program(pid)
        return self._target.lane(source, LaneKind.STREAM, stream, self._device(source, index or 0))

    def samples(self, pid: Ident, device: Ident) -> int:
        source = self.program(pid)
        of_device = None if device is None else self._device(source, device)
        return self._target.lane(source, LaneKind.SAMPLES, None, of_device)

    def _device(self, source: int, index: Ident) -> int:
        return self._target.device(index, None if source == self._target.source() else source)

    def finish(self) -> None:
        """Names can follow the events, so they are given last."""
        self._apply_names()
        self._apply_ranks()
        together: defaultdict[int, list[Ident]] = defaultdict(list)
        for pid, real in self.launchers.items():
            together[self.source(pid)] += [pid] * real
        for source, pids in together.items():
            self._target.check_unmixed(source, pids)

    def _apply_names(self) -> None:
        # Of the pids that share a source, the one that launches names it, or else the first.
        pids = [pid for pid in (*reversed(self._sources), *self.launchers) if pid in self._sources]
        naming = {} if self.pids_are_rows else {self._sources[pid]: pid for pid in pids}
        for source, written in naming.items():
            pid = split_rank(written)[1]
            real = isinstance(pid, int) and pid == int64(pid)
            name = self.names.get(written) or ("" if real else text(written))
            self._target.describe_source(source, pid=pid if real else None, name=name or None)
        for (pid, tid), lane in self._threads.items():
            thread = self.thread_names.get((pid, tid))
            if self.pids_are_rows and pid in self.names:
                thread = f"{self.names[pid]} {thread or tid}"
            self._target.name_lane(lane, thread)

    def _apply_ranks(self) -> None:
        target, catalog = self._target, self._target.catalog
        if len(self._ranks) > 1:  # the header is that of one of them
            target.rank = target.host = None
        ranks = {self._ranks[mark]: rank for mark, rank in rank_numbers(self._ranks).items()}
        for source, rank in ranks.items():
            target.describe_source(source, rank=rank)
        for lane in catalog.lanes:
            if lane.device is not None and lane.source in ranks:
                catalog.device(replace(catalog.devices[lane.device], rank=ranks[lane.source]))
