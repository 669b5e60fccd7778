"""Records every thread's stack whenever a process of the run stands still."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from janusmon.capture.processes import is_running
from janusmon.capture.shared_memory.region import Records
from janusmon.capture.stacks import py_spy
from janusmon.capture.stacks.py_spy import DumpedThread, NoStacks
from janusmon.capture.stacks.stillness import STILL_NS, Stillness
from janusmon.model.entities import Attributes, Lane, LaneKind
from janusmon.model.events import Event, Events, Kind
from janusmon.recording.writer import Writer

_MAX_WORKERS = 4  # of a process that stands still
_MAX_THREADS = 256
_TRIES = 3  # a read fails if the process changes what is being read


@dataclass(eq=False)
class _Watched:
    pid: int
    own_pid: int  # as it sees itself
    source: int
    parent: int | None
    stillness: Stillness
    asked: bool = False


class _Dump(NamedTuple):
    process: _Watched
    time_ns: int
    still_ns: int
    found: list[DumpedThread] | NoStacks


class StackDumps:
    """py-spy runs on another thread, for one process at a time."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._watched: dict[int, _Watched] = {}
        self._wanted: queue.SimpleQueue[tuple[_Watched, int]] = queue.SimpleQueue()
        self._dumps: queue.SimpleQueue[_Dump] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="stacks", daemon=True).start()

    def joined(self, pid: int, own_pid: int, source: int) -> None:
        parent = None
        with suppress(psutil.Error):
            parent = psutil.Process(pid).ppid()
        self._watched[pid] = _Watched(pid, own_pid, source, parent, Stillness(time.monotonic_ns()))

    def left(self, pid: int) -> None:
        self._watched.pop(pid, None)

    def recorded(self, pid: int, records: Records) -> None:
        self._watched[pid].stillness.recorded(records["kind"])

    def inside(self, pid: int, begun: Records) -> None:
        self._watched[pid].stillness.inside(begun["kind"], begun["start_ns"])

    def tick(self, now_ns: int, running: list[int]) -> None:
        """A loader's workers rest whenever they are ahead, so they go with their parent."""
        watched = [self._watched[pid] for pid in running if pid in self._watched]
        workers = {x: None for x in watched if x.parent in self._watched and not x.stillness.drives}
        for each in watched:
            if each not in workers and (still_ns := each.stillness.due(now_ns)) is not None:
                own = [x for x in workers if x.parent == each.pid and still_ns >= 2 * STILL_NS]
                for process in (each, *own[:_MAX_WORKERS]):
                    if not process.asked:
                        process.asked = True
                        self._wanted.put((process, still_ns))
        while not self._dumps.empty():
            self._writer.add(Events.from_rows(self._events(self._dumps.get())))

    def _serve(self) -> None:
        while True:
            process, still_ns = self._wanted.get()
            if self._watched.get(process.pid) is process and py_spy.runs_python(process.pid):
                found, now_ns = _dump(process.pid), time.monotonic_ns()
                if is_running(process.pid):
                    self._dumps.put(_Dump(process, now_ns, still_ns, found))
            process.asked = False

    def _events(self, dump: _Dump) -> list[Event]:
        catalog, process = self._writer.catalog, dump.process

        def event(ident: int | str, name: str, attrs: Attributes) -> Event:
            ident = process.own_pid if ident == process.pid else ident
            lane = catalog.lane(Lane(process.source, LaneKind.THREAD, ident))
            ids = {"name": catalog.name(name), "attrs": catalog.attributes(attrs)}
            return Event(dump.time_ns, dump.time_ns, Kind.STACK, lane, value=dump.still_ns, **ids)

        if isinstance(dump.found, NoStacks):
            return [event(process.pid, "main", {"reason": str(dump.found)})]
        return [event(*each.thread, _attributes(each)) for each in dump.found[:_MAX_THREADS]]


def _attributes(dumped: DumpedThread) -> Attributes:
    return {
        "frames": [name for name, _ in dumped.frames],
        "own": [at for at, (_, library) in enumerate(dumped.frames) if not library],
        "gil": dumped.holds_gil,
    }


def _dump(pid: int) -> list[DumpedThread] | NoStacks:
    for _ in range(_TRIES - 1):
        with suppress(NoStacks):
            return py_spy.dump(pid)
    try:
        return py_spy.dump(pid)
    except NoStacks as refusal:
        return refusal
