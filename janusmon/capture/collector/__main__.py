"""The collector: one process for each run, which gathers, records and serves its events."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from janusmon.backends import backends
from janusmon.backends.protocol import Sampler
from janusmon.capture.collector.bookkeeping import Bookkeeping
from janusmon.capture.collector.drain import Batch, Drain, Member, ProcessUpdate, Tick
from janusmon.capture.collector.program_watch import ProgramWatch
from janusmon.capture.gauges.host import HostSampler, ProcessTree
from janusmon.capture.gauges.sampling import Sampling
from janusmon.capture.gauges.scheduling import SchedulingSampler
from janusmon.capture.gauges.throttling import ThrottlingSampler
from janusmon.capture.output.recorder import Recorder
from janusmon.capture.output.segments import Segments
from janusmon.capture.output.server import ViewerServer
from janusmon.capture.processes import clock_id
from janusmon.capture.settings import DONE, JOB_SIGNALS, MAX_MESSAGE_BYTES, READY, Settings
from janusmon.capture.shared_memory.translator import Translator
from janusmon.capture.stacks.dumps import StackDumps
from janusmon.capture.stacks.sampling import StackSampling
from janusmon.model.entities import Source
from janusmon.model.facts import Clock, Notice, RunInfo
from janusmon.model.metrics import DEVICE_GAUGES, Metric

_MAX_TICK_NS = 100_000_000
_CLOCK_PAIRING_NS = 60_000_000_000
_OUTLIVED = "Some child processes outlived the program; what they did after it is not recorded."


class Collector:
    def __init__(
        self,
        settings: Settings,
        control: socket.socket,
        agents: socket.socket,
        viewers: socket.socket,
    ) -> None:
        self._settings = settings
        self._info = RunInfo(
            key=uuid.uuid4().hex,
            title=settings.title,
            host=socket.gethostname(),
            boot=clock_id(),
            start_ns=time.monotonic_ns(),
            metrics=settings.metrics,
            attached=settings.attached,
        )
        segments = Segments(_path(settings.path), settings.keep_bytes)
        self.recorder = Recorder(self._info, segments)
        self._books = Bookkeeping(
            settings.bookkeeper, viewers.getsockname(), self.recorder, segments
        )
        self._writer = self.recorder.writer
        self._translators: dict[Member, Translator] = {}
        self._sources: dict[int, int] = {}  # by pid
        self._joined = 0
        self._all_clean = True
        self._paired_ns = self._published_ns = -_CLOCK_PAIRING_NS
        self._tree = ProcessTree()
        self._drain = Drain(agents, min(settings.interval_ns, _MAX_TICK_NS))
        self._program = ProgramWatch(control, settings.owns_program, self._drain.hurry)
        self._sampling = Sampling(_samplers(settings), self._tree.pids, settings.interval_ns)
        self._dumps = StackDumps(self._writer)
        self._stacks = StackSampling(self._writer, self._source_of)
        self.server = ViewerServer(viewers, self.recorder, _path(settings.log))
        for notice in settings.notices:
            self._writer.notify(notice)
        self._drain.start()

    def collect(self) -> None:
        """Record until the program has ended."""
        while True:
            match self._drain.take():
                case Batch(member, records):
                    self._translator(member).add(records)
                    self._dumps.recorded(member.peer_pid, records)
                    self._books.events += len(records)
                    self.recorder.make_room()
                case ProcessUpdate() as report:
                    self._report(report)
                case Notice() as notice:
                    self._writer.notify(notice)
                case Tick() as tick:
                    self._tick(tick)
                    if tick.last:
                        break
        self._sampling.stop()
        self._stacks.finish()
        if set(tick.running) - {self._program.pid}:
            self._writer.notify(Notice(_OUTLIVED))
        self._books.finish()
        self.recorder.finish(self._program.end(self._all_clean and not tick.running))

    def _translator(self, member: Member) -> Translator:
        if member not in self._translators:
            self._joined += 1
            key = f"{self._info.key}/{self._joined}"
            source = Source(key, self._info.host, member.pid, member.rank, member.name)
            self._translators[member] = Translator(
                member.region, source, self._writer, member.started_ns
            )
            self._sources[member.peer_pid] = source_id = self._translators[member].source_id
            self._dumps.joined(member.peer_pid, member.pid, source_id)
        return self._translators[member]

    def _source_of(self, pid: int) -> int:
        """py-spy can read a process that the agent could not be loaded into."""
        if pid in self._sources:
            return self._sources[pid]
        key = f"{self._info.key}/pid {pid}"
        return self._writer.catalog.source(Source(key, self._info.host, pid, self._settings.rank))

    def _report(self, report: ProcessUpdate) -> None:
        translator = self._translator(report.member)
        for loss in report.losses:
            translator.lose(loss)
        translator.report(report.state, report.ended_ns)
        self._dumps.inside(report.member.peer_pid, report.state.open)
        if report.member.peer_pid == self._program.pid:
            self._all_clean = report.member.region.exited
        if report.ended_ns is not None:
            del self._translators[report.member]
            self._dumps.left(report.member.peer_pid)
            if not self._settings.samples_stacks:  # whose last turn is yet to come
                del self._sources[report.member.peer_pid]

    def _tick(self, tick: Tick) -> None:
        settings, pid = self._settings, self._program.pid
        self._tree.root, self._tree.members = pid, tick.running
        self.server.pid = pid if settings.owns_program else None
        self.server.watched_pid, self.server.title = pid, self._info.title
        while self._program.warnings:
            self._writer.notify(Notice(self._program.warnings.popleft(), warning=True))
        tree = Source(f"{self._info.key}/tree", self._info.host, pid, settings.rank)
        self._sampling.record(self._writer, tree)
        if settings.dumps_stacks:
            self._dumps.tick(tick.now_ns, tick.running)
        if settings.samples_stacks:
            self._stacks.tick(self._tree.pids())
        if tick.now_ns - self._paired_ns >= _CLOCK_PAIRING_NS:
            self._paired_ns = tick.now_ns
            self._writer.pair_clocks(Clock(time.monotonic_ns(), time.time_ns()))
        publish = tick.now_ns - self._published_ns >= settings.interval_ns - _MAX_TICK_NS
        self._published_ns = tick.now_ns if publish else self._published_ns
        self.recorder.tick(tick.now_ns, publish)
        if publish:
            self._books.tick()
        if self._program.is_over(others_running=bool(tick.running)):
            self._drain.stop()


def _path(encoded: bytes | None) -> Path | None:
    return None if encoded is None else Path(os.fsdecode(encoded))


def _samplers(settings: Settings) -> list[Callable[[], Sampler]]:
    makers: list[Callable[[], Sampler]] = []
    if Metric.HOST in settings.metrics:
        makers += [HostSampler, SchedulingSampler, ThrottlingSampler]
    if DEVICE_GAUGES & set(settings.metrics):
        makers += [make for each in backends() for make in each.samplers(settings.switches)]
    return makers


def main() -> None:
    control, agents, viewers = (socket.socket(fileno=int(each)) for each in sys.argv[1:])
    addresses = [Path(agents.getsockname()), Path(viewers.getsockname())]
    # Each process that joins takes a descriptor.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    sys.setswitchinterval(0.002)  # so that the drain thread never waits long for its turn
    try:
        settings = msgspec.msgpack.decode(control.recv(MAX_MESSAGE_BYTES), type=Settings)
        collector = Collector(settings, control, agents, viewers)
        for number in JOB_SIGNALS:  # the program's last moments are still wanted
            signal.signal(number, lambda *_: None)
        _tell(control, READY)
        collector.collect()
    finally:
        for address in addresses:
            address.unlink(missing_ok=True)
    if settings.afterwards:
        subprocess.run(settings.afterwards, check=False)
    _tell(control, DONE + (collector.recorder.why_stopped or "").encode(errors="replace"))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    collector.server.wait_for_viewers()


def _tell(control: socket.socket, message: bytes) -> None:
    with suppress(OSError):  # the launcher may be gone
        control.send(message)


if __name__ == "__main__":
    main()
