"""What is going on on this machine. Each source has a thread, since any of them may block."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import psutil

from janusmon.backends import backends
from janusmon.backends.protocol import GpuState, Surveyor
from janusmon.model.entities import Device
from janusmon.model.errors import JanusError
from janusmon.model.facts import Notice
from janusmon.model.gauges import Gauge
from janusmon.session.programs import KnownRun, ListedProgram, ProgramLister, RunFinder

_FIRST_PAUSE_S, _PAUSE_S, _MAX_PAUSE_S = 0.3, 1.0, 5.0  # a rate needs two samples
_CPU_SHARE = 0.03  # a source that would take more of a core than this is asked less often


@dataclass(frozen=True, slots=True)
class MachineState:
    gpus: list[GpuState]
    host: GpuState  # its CPUs and memory, in the same terms
    programs: list[ListedProgram]
    notices: list[Notice]
    rounds: int  # how often the slowest source has answered
    loads: tuple[float, ...] = ()  # the load averages of 1, 5 and 15 minutes


class MachineWatch:
    def __init__(self) -> None:
        self.active = threading.Event()  # nothing is sampled while it is clear
        self.active.set()
        cpus = Device("host", "CPU", f"{os.cpu_count()} cores", "cpu")
        self._host = GpuState(cpus, {}, {})
        self._runs: list[KnownRun] = []
        self._programs: list[ListedProgram] = []
        self._finder, self._lister = RunFinder(), ProgramLister()
        makers = [make for backend in backends() for make in backend.surveyors()]
        self._gpus: list[list[GpuState]] = [[] for _ in makers]
        self._listed_for: set[int | None] = set()
        sources: list[Callable[[], list[Notice]]] = [self._find_runs, self._list_programs]
        sources += [partial(self._survey, at, cache(make)) for at, make in enumerate(makers)]
        self._notices: list[list[Notice]] = [[] for _ in sources]
        self._rounds = [0] * len(sources)
        for each in enumerate(sources):
            threading.Thread(target=self._repeat, args=each, name="survey", daemon=True).start()

    def state(self) -> MachineState:
        rounds = min(self._rounds)
        gpus = [gpu for each in self._gpus for gpu in each]
        notices = [notice for each in self._notices for notice in each]
        return MachineState(gpus, self._host, self._programs, notices, rounds, os.getloadavg())

    def settled(self, patience_s: float) -> MachineState:
        """Once every source has answered twice, and the programs have been listed since."""
        deadline_s = time.monotonic() + patience_s
        while min(self._rounds) < 2 and time.monotonic() < deadline_s:
            time.sleep(0.02)
        while not self._lists_all_users() and time.monotonic() < deadline_s:
            time.sleep(0.02)
        return self.state()

    def _lists_all_users(self) -> bool:
        return self._listed_for >= (self._on_gpus() | {run.pid for run in self._runs})

    def _on_gpus(self) -> set[int]:
        return {pid for each in self._gpus for gpu in each for pid in gpu.users}

    def _repeat(self, at: int, source: Callable[[], list[Notice]]) -> None:
        while self.active.wait():
            began_cpu_s = time.thread_time()
            try:
                self._notices[at] = source()
            except Exception as error:
                reason = str(error) if isinstance(error, JanusError) else repr(error)
                self._notices[at] = [Notice(f"Some of this is missing or old: {reason}", True)]
            self._rounds[at] += 1
            thrifty_s = min((time.thread_time() - began_cpu_s) / _CPU_SHARE, _MAX_PAUSE_S)
            time.sleep(_FIRST_PAUSE_S if self._rounds[at] == 1 else max(_PAUSE_S, thrifty_s))

    def _survey(self, at: int, surveyor: Callable[[], Surveyor]) -> list[Notice]:
        self._gpus[at] = surveyor().survey()
        return list(surveyor().notices)

    def _find_runs(self) -> list[Notice]:
        self._runs = self._finder()
        return []

    def _list_programs(self) -> list[Notice]:
        runs, on_gpus = self._runs, self._on_gpus()
        self._programs = self._lister.programs(runs, on_gpus)
        self._listed_for = on_gpus | {run.pid for run in runs}
        memory, busy = psutil.virtual_memory(), psutil.cpu_percent()
        gauges: dict[str, float] = {
            Gauge.MEMORY_USED: memory.total - memory.available,
            Gauge.MEMORY_TOTAL: memory.total,
        }
        if self._host.gauges:
            gauges[Gauge.UTILIZATION] = busy
        self._host = self._host._replace(gauges=gauges)
        return []
