"""The machine's processes that are worth watching, each with its workers, and this user's runs."""

import os
import pwd
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from janusmon.capture import sockets
from janusmon.capture.attach.family import choose
from janusmon.capture.attach.loading import Refusal
from janusmon.model.errors import JanusError
from janusmon.model.text.masking import command_title
from janusmon.recording.messages import Poll, PollReply
from janusmon.session.live import Connection

_BUSY_PERCENT, _BUSY_MEMORY_S = 25, 30
_MAPS_AGE_S = 10
_PYTHON = re.compile(r"(?:^|/)(?:python|pypy)[\d.]*t?$")
_OURS = re.compile(r"^janusmon(?:$|\.(?:capture|session))|/janusmon/capture/|/_janus_start\.py$")
_WORKER = re.compile(r"from multiprocessing\.\w+ import")


class KnownRun(NamedTuple):
    address: Path
    pid: int | None
    title: str | None  # None if janus did not start its program
    path: str | None  # of its recording


class RunFinder:
    """Asks each run once who it is."""

    def __init__(self) -> None:
        self._known: dict[Path, KnownRun] = {}

    def __call__(self) -> list[KnownRun]:
        before, self._known = self._known, {}
        for address in sockets.live_runs():
            run = before.get(address)
            if run := run if run and run.pid else _ask(address):
                self._known[address] = run
        return list(self._known.values())


def _ask(address: Path) -> KnownRun | None:
    """One that only shows a process's gauges is left out, since that can still be traced."""
    with suppress(JanusError), closing(Connection(address, patience_s=1)) as connection:
        if (status := connection.ask(Poll(), PollReply)) and (status.pid or status.path):
            path = os.fsdecode(status.path) if status.path else None
            title = status.title if status.pid else None
            return KnownRun(address, status.watched_pid or status.pid, title, path)
    return None


@dataclass(frozen=True, slots=True)
class ListedProgram:
    """A process and its workers, or all that a run watches. Unknown is None."""

    pid: int
    pids: tuple[int, ...]
    command: str  # masked and printable
    kind: str = ""
    run: KnownRun | None = None
    started_s: float | None = None  # since the epoch; None if it cannot be seen from here
    user: str | None = None
    is_mine: bool = False
    cpu_percent: float | None = None
    rss_bytes: int | None = None

    @property
    def key(self) -> tuple[int, float | None]:
        return self.pid, self.started_s

    @property
    def age_s(self) -> float | None:
        return self.started_s and time.time() - self.started_s

    def is_running(self) -> bool:
        """False too if its pid has passed to another process."""
        with suppress(psutil.Error):
            return psutil.Process(self.pid).create_time() == self.started_s
        return False

    def why_untraceable(self) -> str | None:
        """As far as is known without touching it."""
        try:
            choose(self.pid)
        except Refusal as refusal:
            return str(refusal)
        return None


class _Seen(NamedTuple):
    process: psutil.Process
    parent: int
    uid: int
    cpu_s: float
    words: list[str]  # of this user's processes only


class ProgramLister:
    def __init__(self) -> None:
        self._cpu_s: dict[psutil.Process, float] = {}
        self._taken_s = 0.0
        self._busy_s: dict[psutil.Process, float] = {}  # when each was last busy
        self._pytorch: dict[psutil.Process, tuple[bool, float]] = {}

    def programs(self, runs: Iterable[KnownRun], on_gpus: Collection[int]) -> list[ListedProgram]:
        """Runs, anybody's processes on a GPU, and the user's that are Python or lately busy."""
        seen, now_s = _everyone(), time.monotonic()
        cpu = {
            pid: 100 * (x.cpu_s - self._cpu_s[x.process]) / (now_s - self._taken_s)
            for pid, x in seen.items()
            if x.process in self._cpu_s
        }
        self._cpu_s, self._taken_s = {x.process: x.cpu_s for x in seen.values()}, now_s
        self._busy_s = {x: at for x, at in self._busy_s.items() if now_s - at < _BUSY_MEMORY_S}
        self._busy_s |= {seen[pid].process: now_s for pid in cpu if cpu[pid] >= _BUSY_PERCENT}
        self._pytorch = {x: known for x, known in self._pytorch.items() if x in self._cpu_s}
        by_pid = {run.pid: run for run in runs if run.pid in seen}
        families = defaultdict(list)
        for pid, each in seen.items():
            if pid in by_pid or not (pid == os.getpid() or any(map(_OURS.search, each.words[:5]))):
                families[_head(pid, seen, by_pid, on_gpus)].append(pid)
        found = [
            ListedProgram(pid, (pid,), "(a process that cannot be seen from here)")
            for pid in on_gpus
            if pid not in seen
        ]
        for pid, family in families.items():
            head = seen[pid]
            busy = any(seen[each].process in self._busy_s for each in family)
            if pid in by_pid or pid in on_gpus or _is_python(head) or (busy and head.words):
                with suppress(psutil.Error):
                    found.append(self._described(head, by_pid.get(pid), family, seen, cpu))
        return found

    def _described(
        self,
        head: _Seen,
        run: KnownRun | None,
        family: Collection[int],
        seen: Mapping[int, _Seen],
        cpu: Mapping[int, float],
    ) -> ListedProgram:
        process, rss_bytes = head.process, 0
        for pid in family:
            with suppress(psutil.Error):
                rss_bytes += seen[pid].process.memory_info().rss
        head = head._replace(words=head.words or _words(process))
        kind = "" if not _is_python(head) else "PyTorch" if self._has_torch(process) else "Python"
        return ListedProgram(
            process.pid,
            tuple(family),
            (run and run.title) or _title(tuple(head.words or [process.name()])),
            "janus run" if run else kind,
            run,
            process.create_time(),
            _user_name(head.uid),
            head.uid == os.geteuid(),
            sum(cpu.get(pid, 0) for pid in family) if process.pid in cpu else None,
            rss_bytes,
        )

    def _has_torch(self, process: psutil.Process) -> bool:
        found, when_s = self._pytorch.get(process, (False, -_MAPS_AGE_S))
        if not found and self._taken_s - when_s >= _MAPS_AGE_S:
            with suppress(OSError), open(f"/proc/{process.pid}/maps", "rb") as maps:
                found = b"/libtorch_cpu.so" in maps.read()
            self._pytorch[process] = found, self._taken_s
        return found


def _everyone() -> dict[int, _Seen]:
    seen = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    uid, cpu_s = process.uids().real, sum(process.cpu_times()[:2])
                    words = _words(process) if uid == os.geteuid() else []
                    seen[pid] = _Seen(process, process.ppid(), uid, cpu_s, words)
    return seen


def _words(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def _head(
    pid: int, seen: Mapping[int, _Seen], runs: Collection[int | None], on_gpus: Collection[int]
) -> int:
    """The program of the run that it is in, or else the process whose worker it is, or itself."""
    line = [pid]
    while line[-1] not in runs and (parent := seen[line[-1]].parent) in seen and parent not in line:
        line.append(parent)
    if line[-1] in runs:
        return line[-1]
    for child, parent in pairwise(line):
        words = seen[child].words
        is_worker = words == seen[parent].words or any(map(_WORKER.match, words[:8]))
        if child in on_gpus or not (words and seen[parent].words and is_worker):
            return child
    return line[-1]


def _is_python(each: _Seen) -> bool:
    return any(map(_PYTHON.search, each.words[:1]))


@lru_cache(maxsize=1024)
def _title(words: tuple[str, ...]) -> str:
    """Without the folder of its program, which would fill the column."""
    first = words[0] if " " in words[0] else os.path.basename(words[0])
    return command_title([first, *words[1:]])


@cache
def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
