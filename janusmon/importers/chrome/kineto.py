"""The events of PyTorch's profiler, whose categories say what they are."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from janusmon.importers.chrome.collectives import describe_kernel
from janusmon.importers.chrome.details import (
    WORK_ATTRS,
    ArgumentColumns,
    Arguments,
    CallArguments,
    Distinct,
    MemoryArguments,
    OperatorArguments,
    WorkArguments,
)
from janusmon.importers.chrome.plain import Category
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import Label, TraceEvent, arguments, ident, pick, text
from janusmon.importers.json_stream import decode
from janusmon.importers.memo import Memo
from janusmon.importers.naming import call_kind, copy_flags
from janusmon.importers.target import Ident, ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import (
    CALLS,
    COLUMNS,
    RANGES,
    WORK,
    Event,
    Events,
    Floats,
    Ints,
    Kind,
    sample_bits,
)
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
_EVERY_STREAM = (-1, 0xFFFFFFFF)
_DESCRIBED_BY: dict[type[Arguments], tuple[Kind, ...]] = {
    WorkArguments: _ON_STREAM,
    CallArguments: CALLS,
    OperatorArguments: RANGES,
    MemoryArguments: (Kind.MEMORY,),
}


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
        self._pools = Memo[tuple[Label, Ident]](lambda x: processes.samples(ident(x[0]), x[1]))
        self._step_names: set[int] = set()
        self._last_steps: dict[int, int] = {}  # the latest end, by lane
        self._reserved: dict[int, float] = {}

    def add(self, events: Sequence[TraceEvent], sites: Ints, start_ns: Ints, end_ns: Ints) -> None:
        rows = self._rows(sites, start_ns, end_ns)
        found, rest = [], np.ones(len(rows), np.bool_)
        for shape, kinds in _DESCRIBED_BY.items():
            if own := pick(events, chosen := rows.is_kind(*kinds)):
                (details := ArgumentColumns()).add(shape, own, arguments(own, shape))
                found.append(self._described(rows[chosen], shape, details))
                rest &= ~chosen
        self._target.add(Events.concat([*found, rows[rest]]))

    def add_groups(self, groups: Iterable[tuple[Category, Ints]]) -> None:
        """Each comes with the numbers of its distinct sites."""
        found = []
        for group, sites in groups:
            rows = self._rows(sites.take(group.sites.rows.ints), group.start_ns, group.end_ns)
            found.append(self._described(rows, group.arguments, group.details))
        self._target.add(Events.concat(found))

    def _rows(self, sites: Ints, start_ns: Ints, end_ns: Ints) -> Events:
        lane, name, low = unpack_key(sites)
        return Events.of(
            start_ns, end_ns=end_ns, kind=low >> 8, lane=lane, name=name, flags=low & 0xFF
        )

    def _described(self, rows: Events, shape: type[Arguments], details: ArgumentColumns) -> Events:
        """With all that their arguments say."""
        for name in details.numbers.keys() & COLUMNS:
            getattr(rows, name)[:] = details.numbers[name].ints
        if shape is WorkArguments:
            self._fill_work(rows, details)
        elif shape is OperatorArguments:
            self._fill_operators(rows, details)
        elif shape is MemoryArguments:
            self._fill_memory(rows, details)
        return rows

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

    def _fill_work(self, rows: Events, details: ArgumentColumns) -> None:
        rows.lane[:] = _ids(self._streams, details.lanes)
        rows.attrs[:] = _ids(self._work_attrs, details.attrs)
        waits, names = rows.is_kind(Kind.WAIT), self._target.catalog.names
        rows.value[waits] = 0
        for row, args in details.rare:
            if args.direction and rows.kind[row] == Kind.COPY:
                rows.flags[row] = copy_flags(args.direction)
            elif waits[row]:
                rows.value[row], rows.aux[row] = max(args.recorded_by, 0), max(args.event, 0)
                if args.wait_on_stream >= 0:
                    rows.attrs[row] = self._target.attributes(stream=args.wait_on_stream)
            elif args.collective:
                describe_kernel(rows.row(row), args, self._target)
        for name in set(rows.name[waits].tolist()):
            if "wait" not in names[name].lower():  # the host waits, or an event is recorded
                rows.kind[waits & (rows.name == name)] = Kind.ANNOTATION

    def _define_work(self, values: tuple[Any, ...]) -> int:
        known = dict(zip(WORK_ATTRS, values, strict=True))
        return self._target.attributes(**known | {"graph": known["graph"] or None})

    def _fill_operators(self, rows: Events, details: ArgumentColumns) -> None:
        rows.attrs[:] = _ids(self._operator_attrs, details.attrs)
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

    def _fill_memory(self, rows: Events, details: ArgumentColumns) -> None:
        target = self._target
        rows.lane[:] = _ids(self._pools, details.lanes)
        spaces = target.attributes(space="host"), target.attributes(space="device")
        rows.attrs[:] = np.where(target.catalog.lane_devices()[rows.lane] < 0, *spaces)
        allocated, reserved = (np.frombuffer(details.numbers[x]) for x in ("allocated", "reserved"))
        self._add_levels("allocated_bytes", rows, allocated)
        changes = []
        for lane, level in zip(rows.lane.tolist(), reserved.tolist(), strict=True):
            changes.append(-1 if self._reserved.get(lane, 0) == level else level)
            self._reserved[lane] = level
        self._add_levels("reserved_bytes", rows, np.array(changes))

    def _add_levels(self, name: str, rows: Events, levels: Floats) -> None:
        """The allocator's totals, which include what it held before the trace began."""
        if (known := levels >= 0).any():
            counters = Events.of(
                rows.start_ns,
                kind=Kind.COUNTER,
                lane=rows.lane,
                name=self._target.catalog.name(name),
                value=sample_bits(levels),
            )
            self._target.add(counters[known])


def _ids(known: Memo[Any], column: Distinct) -> Ints:
    return known.column(column.index).take(column.rows.ints)
