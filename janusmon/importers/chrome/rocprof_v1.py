"""The `results.json` of the first rocprof, whose pids are sections of the timeline."""

import re

from msgspec import Struct, field

from janusmon.importers.chrome.placed import Placed, work
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import Label, TraceEvent, ident, lenient, text
from janusmon.importers.naming import call_kind
from janusmon.importers.target import Ident
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.model.events import Int64, Kind

_GPU = re.compile(r"GPU( Barriers)?(\d{1,9})")
_HIP_CALLS = "CPU HIP API"
_HSA_CALLS = "CPU HSA API"
_COPIES = "COPY"


class _Arguments(Struct, gc=False):
    begin_ns: Int64 = field(default=0, name="BeginNs")
    end_ns: Int64 = field(default=0, name="EndNs")
    device: Label = field(default=None, name="dev-id")
    pid: Label = None


class RocprofV1:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        labels = processes.names.values()
        self._has_hip = _HIP_CALLS in labels
        # Every number up to the highest one that was used gets a section.
        self._last_gpu = max((int(x[2]) for x in map(_GPU.fullmatch, labels) if x), default=0)
        self._shift_ns: int | None = None

    @staticmethod
    def wrote(processes: Processes) -> bool:
        labels = set(processes.names.values())
        return _COPIES in labels and any(
            label in (_HIP_CALLS, _HSA_CALLS) or _GPU.fullmatch(label) for label in labels
        )

    def place(self, event: TraceEvent, start_ns: int) -> Placed | None:
        processes, args = self._processes, lenient(bytes(event.args), _Arguments)
        section, tid, name = ident(event.pid), ident(event.tid), text(event.name)
        label = processes.names.get(section, "")
        if label == _COPIES and name == "async-copy" and self._has_hip:
            return None  # HSA's record of a copy that HIP has recorded too
        if label == _COPIES:
            device = self._last_gpu if args.device is None else ident(args.device)
            lane = processes.stream(None, tid, device)
            meaning = work(Kind.MEMSET if "Fill" in name else Kind.COPY, name)
        elif gpu := _GPU.fullmatch(label):
            lane = processes.stream(None, tid, int(gpu[2]))
            meaning = Meaning(Kind.ANNOTATION) if gpu[1] else work(Kind.KERNEL)
        else:
            lane, meaning = self._on_host(label, ident(args.pid), tid, name)
        return Placed(lane, meaning, times_ns=self._exact(args, start_ns))

    def _on_host(self, label: str, pid: Ident, tid: Ident, name: str) -> tuple[int, Meaning]:
        meaning = Meaning(Kind.CALL if label == _HSA_CALLS else Kind.RANGE)
        if label == _HIP_CALLS:
            meaning = Meaning(*call_kind(name))
        pid = (
            f"pid {pid}" if pid in self._processes.names else pid
        )  # not the section of that number
        if meaning.kind == Kind.LAUNCH:
            self._processes.launchers[pid] = True
        return self._processes.thread(pid, tid), meaning

    def _exact(self, args: _Arguments, start_ns: int) -> tuple[int, int] | None:
        """A slice's own times are cut to microseconds, and may count from another origin."""
        if not 0 < args.begin_ns <= args.end_ns:
            return None
        if self._shift_ns is None:
            self._shift_ns = start_ns - args.begin_ns // 1000 * 1000
        return args.begin_ns + self._shift_ns, args.end_ns + self._shift_ns
