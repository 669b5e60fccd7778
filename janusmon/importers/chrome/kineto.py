"""The events of PyTorch's profiler, whose categories say what they are."""

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from msgspec import Raw, Struct, field

from janusmon.importers.chrome.collectives import describe_kernels
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import (
    NULL,
    Label,
    TraceEvent,
    arguments,
    ident,
    pick,
    raw_arguments,
    text,
)
from janusmon.importers.json_stream import decode
from janusmon.importers.memo import Memo
from janusmon.importers.naming import call_kind, copy_flags
from janusmon.importers.target import Ident, ImportWriter, int64
from janusmon.model.entities import LaneKind
from janusmon.model.events import CALLS, WORK, Event, Events, Int64, Ints, Kind, Mask, sample_bits
from janusmon.model.totals import pack_key, unpack_key

_Site: TypeAlias = tuple[str | None, Label, Label, Label]

_KINDS = {
    "kernel": Kind.KERNEL,
    "gpu_memcpy": Kind.COPY,
    "memcpy": Kind.COPY,
    "gpu_memset": Kind.MEMSET,
    "memset": Kind.MEMSET,
    "mtia_ccp_events": Kind.KERNEL,
    "cuda_sync": Kind.WAIT,
    "xpu_sync": Kind.WAIT,
    "gpu_user_annotation": Kind.ANNOTATION,
    "runtime": Kind.CALL,
    "cpu_op": Kind.OP,
    "operator": Kind.OP,
    "user_annotation": Kind.RANGE,
    "python_function": Kind.FRAME,
    "overhead": Kind.OVERHEAD,
}
_API = re.compile(r"(cuda|xpu|mtia|privateuse1)_(?:runtime|driver)")
_ON_STREAM = (*WORK, Kind.WAIT)
_WAIT = int(Kind.WAIT)
_EVERY_STREAM = (-1, 0xFFFFFFFF)
# Other operators' scalars, such as an optimizer's step size, may differ at every call.
_SHAPED_BY_VALUES = re.compile(r"conv|attention|_scaled_mm")
_CPU = 0  # c10::DeviceType


class _Call(Struct, gc=False):
    correlation: Int64 = 0


class _Work(Struct, gc=False):
    correlation: Int64 = 0
    device: Label = None
    stream: Label = None
    bytes: Int64 | None = None
    size: Int64 = -1  # MTIA
    direction: str = ""  # MTIA
    grid: tuple[Int64, Int64, Int64] | None = None
    block: tuple[Int64, Int64, Int64] | None = None
    registers: Int64 | None = field(default=None, name="registers per thread")
    shared_bytes: Int64 | None = field(default=None, name="shared memory")
    reported_occupancy: float | None = field(default=None, name="est. achieved occupancy %")
    graph: Int64 | None = field(default=None, name="graph id")
    src_device: Int64 | None = field(default=None, name="fromDevice")
    dst_device: Int64 | None = field(default=None, name="toDevice")
    wait_on_stream: Int64 = -1
    recorded_by: Int64 = field(default=0, name="wait_on_cuda_event_record_corr_id")
    event: Int64 = field(default=0, name="wait_on_cuda_event_id")


_WORK_ATTRS = (
    *("grid", "block", "registers", "shared_bytes", "reported_occupancy"),
    *("graph", "src_device", "dst_device"),
)


class _Operator(Struct, gc=False):
    shapes: Raw = field(default=NULL, name="Input Dims")
    old_shapes: Raw = field(default=NULL, name="Input dims")
    types: Raw = field(default=NULL, name="Input type")
    strides: Raw = field(default=NULL, name="Input Strides")
    values: Raw = field(default=NULL, name="Concrete Inputs")
    stack: str = field(default="", name="Call stack")
    sequence: int = field(default=-1, name="Sequence number")
    forward_thread: int = field(default=0, name="Fwd thread id")


class _Memory(Struct, gc=False):
    size: Int64 = field(default=0, name="Bytes")
    address: int = field(default=0, name="Addr")
    device: int = field(default=-1, name="Device Id")
    device_type: int = field(default=_CPU, name="Device Type")
    allocated: float = field(default=-1, name="Total Allocated")
    reserved: float = field(default=-1, name="Total Reserved")


def _counted(number: int) -> int:
    """0 for PyTorch's ways of saying none: -1, and the same as an unsigned number."""
    return number if 0 < number < 1 << 62 else 0


def kind_of(category: str | None, name: Label) -> Kind | None:
    """What an event is, if Kineto wrote it. All driver calls are CALL here."""
    if name == "[memory]":
        return Kind.MEMORY
    category = (category or "").lower()
    if category == "mtia_ccp_events" and name == "dma_request":
        return Kind.COPY
    if category == "mtia_ccp_events" and text(name).startswith("event_"):
        return Kind.WAIT
    return Kind.CALL if _API.fullmatch(category) else _KINDS.get(category)


def is_bookkeeping(phase: str, category: str | None, name: Label) -> bool:
    """The profiler's own span and marks, and flows that repeat what correlation ids say."""
    if phase in ("s", "t", "f"):
        # The last is rocprof's, whose flows do not begin at their launches.
        return category in ("fwdbwd", "async_cpu_to_gpu", "DataFlow") or (
            (category, name) == ("async", "launch")
        )
    return text(name).startswith(
        ("PyTorch Profiler (", "Iteration Start: PyTorch Profiler", "Record Window End")
    )


class Kineto:
    def __init__(self, target: ImportWriter, processes: Processes) -> None:
        self.sites = Memo(self._site)
        """Packs all that a category, name, pid and tid decide into one number."""
        self._target = target
        self._processes = processes
        self._streams = Memo(self._stream)
        self._work_attrs = Memo(self._define_work)
        self._operator_attrs = Memo(self._define_operator)
        self._keeps_values = Memo[int](
            lambda name: bool(_SHAPED_BY_VALUES.search(target.catalog.names[name]))
        )
        self._pools = Memo[tuple[Label, Ident]](lambda x: processes.samples(ident(x[0]), x[1]))
        self._step_names: set[int] = set()
        self._last_steps: dict[int, int] = {}  # the latest end, by lane
        self._reserved: dict[int, float] = {}

    def add(self, events: Sequence[TraceEvent], sites: Ints, start_ns: Ints, end_ns: Ints) -> None:
        lane, name, low = unpack_key(sites)
        rows = Events.of(
            start_ns, end_ns=end_ns, kind=low >> 8, lane=lane, name=name, flags=low & 0xFF
        )
        for kinds, fill in (
            (_ON_STREAM, self._fill_work),
            (CALLS, self._fill_calls),
            ((Kind.OP, Kind.RANGE), self._fill_operators),
            ((Kind.MEMORY,), self._fill_memory),
        ):
            chosen = rows.is_kind(*kinds)
            if chosen.any():
                fill(pick(events, chosen), rows, chosen)
        self._target.add(rows)

    def finish(self) -> None:
        for lane, end_ns in self._last_steps.items():
            self._add_step(lane, end_ns)

    def _site(self, site: _Site) -> int:
        category, label, pid, tid = site
        name, kind, flags, lane = text(label), kind_of(category, label), 0, 0
        assert kind is not None
        target = self._target
        self._processes.one_program = True
        if kind == Kind.CALL:
            kind, flags = call_kind(name)
            api = _API.fullmatch(category or "")
            target.api = target.api or ("rocm" if "hip" in name[:5] else api[1] if api else "cuda")
            if kind == Kind.LAUNCH:
                self._processes.launchers[ident(pid)] = True
        elif kind == Kind.COPY:
            flags = copy_flags(name)
        elif kind == Kind.OP and name.startswith("ProfilerStep#"):
            kind = Kind.RANGE
        if kind == Kind.RANGE and name.startswith("ProfilerStep#"):
            self._step_names.add(target.catalog.name(name))
        if kind == Kind.ANNOTATION:
            lane = self._processes.stream(ident(pid), ident(tid))
        elif kind == Kind.OVERHEAD:
            lane = target.lane(self._processes.program(ident(pid)), LaneKind.THREAD, "profiler")
        elif kind not in (*_ON_STREAM, Kind.MEMORY):
            lane = self._processes.thread(ident(pid), ident(tid))
        numbers = np.array([lane, target.catalog.name(name), kind << 8 | flags])
        return int(pack_key(*numbers))

    def _stream(self, key: tuple[Label, Label, Label]) -> int:
        pid, device, stream = map(ident, key)
        return self._processes.stream(pid, "all" if stream in _EVERY_STREAM else stream, device)

    def _fill_work(self, events: list[TraceEvent], rows: Events, chosen: Mask) -> None:
        found = arguments(events, _Work)
        rows.lane[chosen] = self._streams.column(
            (event.pid, args.device, event.tid if args.stream is None else args.stream)
            for event, args in zip(events, found, strict=True)
        )
        rows.corr[chosen] = [args.correlation for args in found]
        rows.attrs[chosen] = self._work_attrs.column(map(attrgetter(*_WORK_ATTRS), found))
        rows.value[chosen] = [args.size if args.bytes is None else args.bytes for args in found]
        places, kinds = np.flatnonzero(chosen).tolist(), rows.kind[chosen].tolist()
        for event, args, row, kind in zip(events, found, places, kinds, strict=True):
            if args.direction and kind == Kind.COPY:
                rows.flags[row] = copy_flags(args.direction)
            elif kind == _WAIT:
                rows.value[row], rows.aux[row] = max(args.recorded_by, 0), max(args.event, 0)
                if args.wait_on_stream >= 0:
                    rows.attrs[row] = self._target.attributes(stream=args.wait_on_stream)
                # The rest show the host waiting, or an event being recorded.
                if "wait" not in text(event.name).lower():
                    rows.kind[row] = Kind.ANNOTATION
        describe_kernels(events, rows[chosen], self._target)

    def _define_work(self, values: tuple[Any, ...]) -> int:
        known = dict(zip(_WORK_ATTRS, values, strict=True))
        return self._target.attributes(**known | {"graph": known["graph"] or None})

    def _fill_calls(self, events: list[TraceEvent], rows: Events, chosen: Mask) -> None:
        rows.corr[chosen] = [args.correlation for args in arguments(events, _Call)]

    def _fill_operators(self, events: list[TraceEvent], rows: Events, chosen: Mask) -> None:
        written = raw_arguments(events)
        if any(key in written for key in (b'"Input ', b'"Call stack"', b'"Sequence number"')):
            found = arguments(events, _Operator)
            wanted = self._keeps_values.column(rows.name[chosen].tolist()).tolist()
            rows.attrs[chosen] = self._operator_attrs.column(
                (
                    bytes(a.old_shapes if a.shapes is NULL else a.shapes),
                    bytes(a.types),
                    bytes(a.strides),
                    bytes(a.values if keeps else NULL),
                    a.stack,
                )
                for a, keeps in zip(found, wanted, strict=True)
            )
            rows.value[chosen] = [_counted(args.sequence + 1) for args in found]
            rows.aux[chosen] = [_counted(args.forward_thread) for args in found]
        for at in np.flatnonzero(rows.kind == int(Kind.RANGE)).tolist():
            if int(rows.name[at]) not in self._step_names:
                continue
            step = rows.row(at)
            self._add_step(step.lane, step.start_ns)
            end_ns = self._last_steps.get(step.lane, step.end_ns)
            self._last_steps[step.lane] = max(end_ns, step.end_ns)

    def _define_operator(self, key: tuple[bytes, bytes, bytes, bytes, str]) -> int:
        try:
            shapes, types, strides, values = (decode(raw, object) or None for raw in key[:4])
            return self._target.attributes(
                shapes=shapes, types=types, strides=strides, values=values, stack=key[4] or None
            )
        except (ValueError, OverflowError):
            return 0

    def _add_step(self, lane: int, time_ns: int) -> None:
        name = self._target.catalog.name("step")
        self._target.add_one(Event(time_ns, time_ns, Kind.STEP, lane, name))

    def _fill_memory(self, events: list[TraceEvent], rows: Events, chosen: Mask) -> None:
        found, target = arguments(events, _Memory), self._target
        devices: list[Ident] = [None if a.device_type == _CPU else a.device for a in found]
        on_host = np.array([device is None for device in devices])
        lanes = rows.lane[chosen] = self._pools.column(
            zip(map(attrgetter("pid"), events), devices, strict=True)
        )
        spaces = target.attributes(space="host"), target.attributes(space="device")
        rows.attrs[chosen] = np.where(on_host, *spaces)
        rows.value[chosen] = [args.size for args in found]
        rows.aux[chosen] = [int64(args.address) for args in found]
        times = rows.start_ns[chosen]
        self._add_levels("allocated_bytes", times, lanes, [args.allocated for args in found])
        changes = []
        for lane, args in zip(lanes.tolist(), found, strict=True):
            changes.append(-1 if self._reserved.get(lane, 0) == args.reserved else args.reserved)
            self._reserved[lane] = args.reserved
        self._add_levels("reserved_bytes", times, lanes, changes)

    def _add_levels(self, name: str, times: Ints, lanes: Ints, levels: list[float]) -> None:
        """The allocator's totals, which include what it held before the trace began."""
        known = np.array(levels) >= 0
        if known.any():
            counters = Events.of(
                times,
                kind=Kind.COUNTER,
                lane=lanes,
                name=self._target.catalog.name(name),
                value=sample_bits(levels),
            )
            self._target.add(counters[known])
