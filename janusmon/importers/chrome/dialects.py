"""Finds device work and warps in traces that mark them by labels, not by categories."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, field

from janusmon.importers.chrome import onnxruntime, unitrace
from janusmon.importers.chrome.placed import Placed, work
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import Label, TraceEvent, ident, text
from janusmon.importers.chrome.rocprof_v1 import RocprofV1
from janusmon.importers.naming import call_kind, is_call
from janusmon.importers.target import Ident, ImportWriter, int64
from janusmon.importers.tensorflow import xla
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.model.entities import LaneKind
from janusmon.model.events import WARP_BITS, Int64, Kind

_ROCM_PROFILE_DATA = re.compile(r"GPU(\d+)")
_TENSORFLOW_1 = re.compile(r"/(?:device:)?gpu:(\d+)/(?:stream[:#](\d+)|stream:all|memcpy)", re.I)
_ASCEND_HARDWARE = "Ascend Hardware"
_ASCEND_KERNEL = re.compile(r"(?:KERNEL_)?(?:AI_?(?:CORE|CPU|VEC|VECTOR_CORE)|MIX_AI[CV])")
_PROTON_SCOPES = ("scope", "metric")
_NAMED_CATEGORIES = 12
_CATEGORY_LENGTH = 40
_SM = re.compile(r"(?:^sm|\bcore(?=\d+ cta))[ _#:=-]*(\d{1,9})\b", re.I)  # the second is Proton's
_BLOCK = re.compile(r"(?:block|cta)[ _#:=-]*(\d{1,9})", re.I)
_WARP = re.compile(r"(?<![a-z])warp[ _#:=-]*(\d{1,9})", re.I)


class Marks(Struct, gc=False):
    """The arguments by which a slice shows what it is."""

    task_type: str | None = field(default=None, name="Task Type")
    correlation_id: Label = None
    kernel_details: str | None = None
    memcpy_details: str | None = None
    memset_details: str | None = None
    sm: Int64 | None = None
    sm_id: Int64 | None = None
    block: Int64 | None = None
    block_id: Int64 | None = None
    warp: Int64 | None = None
    warp_id: Int64 | None = None

    def stats(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in xla.STATS}


class _WarpLabels(NamedTuple):
    sm: int | None
    block: int | None
    warp: int | None


def has_own_meaning(category: str | None, name: Label, pid: Label) -> bool:
    """Device work and calls that are known by a category, but not as Kineto means it."""
    return (
        category == unitrace.WORK_CATEGORY
        or unitrace.is_call(category, name)
        or onnxruntime.is_work(category, pid)
    )


class Dialects:
    """Made once all of a trace's labels are known."""

    def __init__(self, target: ImportWriter, processes: Processes, all_warps: bool) -> None:
        self._target = target
        self._processes = processes
        self._all_warps = all_warps
        self._warp_labels: dict[tuple[Label, Label], _WarpLabels] = {}
        processes.take_ranks_from_names()
        names = processes.names
        self._npu = next((pid for pid in names if names[pid] == _ASCEND_HARDWARE), None)
        processes.pids_are_rows = self._npu is not None or any(
            _TENSORFLOW_1.match(name) or xla.DEVICE.search(name) for name in names.values()
        )
        processes.one_program |= any(self.device_of(pid) is not None for pid in names)
        self._unitrace = unitrace.Unitrace(target, processes)
        self._rocprof = RocprofV1(processes) if RocprofV1.wrote(processes) else None
        if self._rocprof:
            target.api, processes.one_program = "rocm", True

    def overrules(self, event: TraceEvent, marks: Marks) -> bool:
        """Whether a slice that has one of Kineto's categories is something else."""
        return has_own_meaning(event.cat, event.name, event.pid) or self.is_warp(event, marks)

    def note_no_work(self, categories: Collection[str | None]) -> None:
        """It may be the trace of a profiler whose way of marking device work is not known."""
        target = self._target
        if any(lane.kind in (LaneKind.STREAM, LaneKind.SM) for lane in target.catalog.lanes):
            return
        names = sorted(f'"{each[:_CATEGORY_LENGTH]}"' for each in categories if each)
        listed = ", ".join(names[:_NAMED_CATEGORIES])
        if len(names) > _NAMED_CATEGORIES:
            listed += f" and {len(names) - _NAMED_CATEGORIES:,} more"
        seen = f"Its categories were all read as the host's: {listed}."
        target.notify(
            f"No device work was recognised in {target.writer.info.title}. "
            + (seen if names else "It has no slice with a category.")
        )

    def is_warp(self, event: TraceEvent, marks: Marks) -> bool:
        labels = self._labels(event)
        numbered = _first(marks.warp, marks.warp_id) is not None
        placed = _first(marks.sm, marks.sm_id, marks.block, marks.block_id) is not None
        labelled = labels.sm is not None or labels.warp is not None
        return self._all_warps or labelled or (numbered and placed)

    def device_of(self, pid: Ident) -> Ident:
        """The device that a process stands for, if it stands for one."""
        label = self._processes.names.get(pid, "")
        if found := _ROCM_PROFILE_DATA.fullmatch(label) or _TENSORFLOW_1.match(label):
            return int(found[1])
        if found := xla.DEVICE.search(label):
            return None if label.startswith("/job:") else int(found[2])
        return pid if label == _ASCEND_HARDWARE else None

    def place(self, event: TraceEvent, marks: Marks, start_ns: int) -> Placed | None:
        """Where a slice goes and what it is; None if it only repeats others."""
        if self.is_warp(event, marks):
            return self._warp(event, marks)
        if self._rocprof:
            return self._rocprof.place(event, start_ns)
        if event.cat == unitrace.WORK_CATEGORY:
            return self._unitrace.place_work(event)
        if onnxruntime.is_work(event.cat, event.pid):
            return onnxruntime.place_work(event, self._target, self._processes)
        pid, tid, name = ident(event.pid), ident(event.tid), text(event.name)
        label = self._processes.names.get(pid, "")
        if marks.task_type is not None:
            return self._ascend(pid, tid, marks.task_type)
        if self._npu is not None and label in (_ASCEND_HARDWARE, "HCCL", "Communication"):
            row = self._processes.thread_names.get((pid, tid), f"{label} {tid}")
            return Placed(self._processes.stream(self._npu, row), Meaning(Kind.ANNOTATION))
        if self._npu is not None and label == "Overlap Analysis":
            return None
        if (device := self.device_of(pid)) is not None:
            return self._on_device(device, label, event, marks)
        if event.cat in _PROTON_SCOPES and (
            (row := self._processes.thread_names.get((pid, tid), "")).startswith("Graph: Stream")
        ):
            return Placed(self._processes.stream(pid, row), Meaning(Kind.ANNOTATION))
        if marks.correlation_id is not None:
            meaning = xla.on_host(name, marks.stats())
        elif onnxruntime.is_operator(event):
            meaning = Meaning(Kind.OP)
        else:
            meaning = Meaning(*call_kind(name)) if is_call(name) else Meaning(Kind.RANGE)
        if meaning.kind == Kind.LAUNCH:
            self._processes.launchers[pid] = unitrace.is_call(event.cat, name)
        return Placed(self._processes.thread(pid, tid), meaning)

    def _on_device(
        self, device: Ident, label: str, event: TraceEvent, marks: Marks
    ) -> Placed | None:
        stream, name = ident(event.tid), text(event.name)
        if old := _TENSORFLOW_1.match(label):
            if old[2] is None:
                return None
            stream, meaning = (
                int(old[2]),
                work(Kind.COPY if "MEMCPY" in name else Kind.KERNEL, name),
            )
        elif new := xla.DEVICE.search(label):
            line = self._processes.thread_names.get((ident(event.pid), stream), text(stream))
            stream = xla.stream_of(new[1], line)
            if stream is None:
                stream, meaning = line, Meaning(Kind.ANNOTATION)
            else:
                meaning = xla.on_stream(self._target, name, marks.stats())
        else:
            self._target.api = "rocm"
            meaning = work(
                {"Copy": Kind.COPY, "Fill": Kind.MEMSET}.get(name[:4], Kind.KERNEL), name
            )
        return Placed(self._processes.stream(ident(event.pid), stream, device), meaning)

    def _ascend(self, pid: Ident, tid: Ident, task_type: str) -> Placed:
        self._target.api = "ascend"
        if _ASCEND_KERNEL.fullmatch(task_type):
            meaning = work(Kind.KERNEL)
        elif task_type == "MEMCPY_ASYNC":
            meaning = work(Kind.COPY)
        else:
            meaning = Meaning(Kind.WAIT if "WAIT" in task_type else Kind.ANNOTATION)
        return Placed(self._processes.stream(pid, tid), meaning)

    def _warp(self, event: TraceEvent, marks: Marks) -> Placed:
        target, labels = self._target, self._labels(event)
        pid, tid = ident(event.pid), ident(event.tid)
        sm = _first(marks.sm, marks.sm_id, labels.sm)
        block = _first(marks.block, marks.block_id, labels.block) or 0
        warp = _first(marks.warp, marks.warp_id, labels.warp, tid if isinstance(tid, int) else 0)
        lane = target.lane(
            target.source(), LaneKind.SM, pid if sm is None else sm, target.device(0)
        )
        meaning = Meaning(Kind.WARP, attrs=target.attributes(unit="ns"), value=-1)
        return Placed(lane, meaning, int64((block << WARP_BITS) + (warp or 0)))

    def _labels(self, event: TraceEvent) -> _WarpLabels:
        key = event.pid, event.tid
        if key not in self._warp_labels:
            pid, tid = map(ident, key)
            process = self._processes.names.get(pid, text(pid))
            thread = self._processes.thread_names.get((pid, tid), text(tid))
            found = _SM.search(process), _BLOCK.search(f"{thread} {process}"), _WARP.search(thread)
            self._warp_labels[key] = _WarpLabels(*(int(x[1]) if x else None for x in found))
        return self._warp_labels[key]


def _first(*values: int | None) -> int | None:
    for value in values:
        if value is not None:
            return value
    return None
