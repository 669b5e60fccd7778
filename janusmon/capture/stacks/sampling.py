"""Samples the Python stacks of a program that janus has joined, with one py-spy after another."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from janusmon.capture.processes import is_running
from janusmon.capture.stacks.py_spy import (
    MISSING,
    FramePiece,
    NoStacks,
    NotPermitted,
    PythonThread,
    SpyRun,
    find_py_spy,
    runs_python,
)
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import Events, Kind
from janusmon.model.facts import Notice
from janusmon.recording.writer import Writer

_FEW, _MAX_PROCESSES = 2, 16
_RATE, _RATE_AMONG_MANY = 100, 25
_TURN_S, _TURN_AMONG_MANY_S = 2, 6  # each py-spy must first read the interpreter's symbols
_LONGEST_TURN_S = 12  # after which one that is forgotten ends by itself
_PAUSES_IN_A_PERIOD = 3  # py-spy pauses at random, and 19 pauses in 20 are shorter
_MAX_FAILURES = 3
_LOOK_S = 1.0  # between looks for Python processes; a shell may become one by exec
_LAST_TURN_S = 2.0
_TOO_MANY = f"Python stacks are sampled in only {_MAX_PROCESSES} of the processes."


class _Turn(NamedTuple):
    pid: int
    period_ns: int
    threads: dict[PythonThread, list[FramePiece]]


def _notice(pid: int, refusal: NoStacks) -> Notice:
    """Attaching has been refused for the same cause, and has explained it at length."""
    if isinstance(refusal, NotPermitted):
        return Notice("Where janus may not trace a process, it cannot read Python stacks either.")
    return Notice(f"No Python stacks of process {pid}: {refusal}", warning=True)


class StackSampling:
    def __init__(self, writer: Writer, source_of: Callable[[int], int]) -> None:
        self._writer, self._source_of = writer, source_of
        self._begun: set[int] = set()
        self._looked_s = -_LOOK_S
        self._threads: list[threading.Thread] = []
        self._results: queue.SimpleQueue[_Turn | Notice] = queue.SimpleQueue()
        self._stopped = threading.Event()

    def tick(self, pids: Sequence[int]) -> None:
        """Begins with the processes that are new, in order, and records what has been sampled."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if pids and time.monotonic() - self._looked_s >= _LOOK_S:
            self._looked_s = time.monotonic()
            self._look(pids)
        while not self._results.empty():
            if isinstance(result := self._results.get(), Notice):
                self._writer.notify(result)
            else:
                self._record(result)

    def _look(self, pids: Sequence[int]) -> None:
        self._begun &= set(pids)
        for pid in filter(runs_python, [pid for pid in pids if pid not in self._begun]):
            if find_py_spy() is None:
                self._writer.notify(Notice(f"No Python stacks: {MISSING}"))
                break
            if len(self._threads) >= _MAX_PROCESSES:
                self._writer.notify(Notice(_TOO_MANY))
                break
            self._begun.add(pid)
            self._threads.append(threading.Thread(target=self._run, args=[pid], daemon=True))
            self._threads[-1].start()

    def finish(self) -> None:
        self._stopped.set()
        deadline_s = time.monotonic() + _LAST_TURN_S
        for thread in self._threads:
            thread.join(max(deadline_s - time.monotonic(), 0))
        self.tick([])

    def _run(self, pid: int) -> None:
        """The next py-spy is sampling before the last one ends, so that no time is missed."""
        last: tuple[SpyRun, int] | None = None
        failures = until_ns = 0
        while True:
            going = not self._stopped.is_set() and is_running(pid) and failures < _MAX_FAILURES
            ending, last = last, None
            try:
                try:
                    last = self._begin(pid) if going else None
                finally:
                    if ending is not None:
                        until_ns = self._end(pid, *ending, until_ns)
                        failures = 0
            except NoStacks as refusal:
                failures += 1
                if failures == _MAX_FAILURES and is_running(pid) and runs_python(pid):
                    self._results.put(_notice(pid, refusal))
            if not going:
                return
            turn_s = _TURN_S if len(self._threads) <= _FEW else _TURN_AMONG_MANY_S
            self._stopped.wait(turn_s if last else turn_s / 10)

    def _begin(self, pid: int) -> tuple[SpyRun, int]:
        rate = _RATE if len(self._threads) <= _FEW else _RATE_AMONG_MANY
        run = SpyRun(pid, rate, _LONGEST_TURN_S)
        run.wait_until_sampling()
        return run, _PAUSES_IN_A_PERIOD * 1_000_000_000 // rate

    def _end(self, pid: int, run: SpyRun, period_ns: int, since_ns: int) -> int:
        """Passes on what came after `since_ns`, where the last turn ended. Returns the new end."""
        threads = run.finish()
        until_ns = max((x.end_ns for own in threads.values() for x in own), default=since_ns)
        for thread, pieces in threads.items():
            first_ns, end_ns = min(each.start_ns for each in pieces), until_ns
            # py-spy leaves a thread that has ended in its last frames.
            gone = isinstance(thread.ident, int) and not os.path.exists(f"/proc/{thread.ident}")
            if gone and is_running(pid):
                changes_ns = (time_ns for x in pieces for time_ns in x[:2] if time_ns < until_ns)
                end_ns = min(max(changes_ns, default=until_ns) + period_ns, until_ns)
            bridged_ns = first_ns if first_ns - since_ns <= 2 * period_ns else since_ns
            threads[thread] = [
                each._replace(
                    start_ns=since_ns if each.start_ns <= max(bridged_ns, since_ns) else each[0],
                    end_ns=min(each.end_ns, end_ns),
                )
                for each in pieces
            ]
        self._results.put(_Turn(pid, period_ns, threads))
        return max(until_ns, since_ns)

    def _record(self, turn: _Turn) -> None:
        catalog, source = self._writer.catalog, self._source_of(turn.pid)
        own: dict[str, object] = {"sampled_ns": turn.period_ns}
        attrs = catalog.attributes(own), catalog.attributes(own | {"library": True})
        for (ident, name), pieces in turn.threads.items():
            lane = catalog.lane(Lane(source, LaneKind.THREAD, ident, name=name or None))
            start_ns, end_ns, depth, names, library = zip(*pieces, strict=True)
            events = Events.of(
                np.add(start_ns, depth),
                end_ns=np.subtract(end_ns, depth),
                kind=Kind.FRAME,
                lane=lane,
                name=list(map(catalog.name, names)),
                attrs=np.take(attrs, np.array(library, dtype=np.int64)),
                value=depth,
            )
            self._writer.add(events[events.end_ns > events.start_ns])
