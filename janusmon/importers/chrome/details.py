"""The arguments of Kineto's events as columns. No id is defined here, so any process can do it."""

import re
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Raw, Struct, field

from janusmon.importers.chrome.records import NULL, Label, text
from janusmon.importers.target import int64
from janusmon.model.events import Int64, Ints, sample_bits

WORK_ATTRS = (
    *("grid", "block", "registers", "shared_bytes", "reported_occupancy"),
    *("graph", "src_device", "dst_device"),
)
_CPU = 0  # c10::DeviceType
# Other operators' scalars, such as an optimizer's step size, may differ at every call.
_SHAPED_BY_VALUES = re.compile(r"conv|attention|_scaled_mm")


class Named(Protocol):
    name: Label
    pid: Label
    tid: Label


class Distinct(NamedTuple):
    """A column of any values: the distinct ones, and each row's index among them."""

    values: list[Any]
    rows: Ints

    @classmethod
    def of(cls, column: Iterable[Hashable]) -> "Distinct":
        found = defaultdict[Hashable, int](count().__next__)
        rows = _column(list(map(found.__getitem__, column)))
        return cls(list(found), rows)


class ArgumentColumns(NamedTuple):
    columns: dict[str, Ints]  # by their names in Events
    lanes: Distinct | None = None
    attrs: Distinct | None = None
    rare: Sequence[tuple[int, Any]] = ()  # the rows whose arguments say more, with those


class Arguments(Struct, gc=False):
    @classmethod
    def details(cls, events: Sequence[Named], found: Sequence[Any]) -> ArgumentColumns:
        """`found` are the events' arguments."""
        return ArgumentColumns({})


class CallArguments(Arguments):
    correlation: Int64 = 0

    @classmethod
    def details(cls, events: Sequence[Named], found: Sequence["CallArguments"]) -> ArgumentColumns:
        return ArgumentColumns({"corr": _column([args.correlation for args in found])})


class WorkArguments(Arguments):
    device: Label = None
    stream: Label = None
    correlation: Int64 = 0
    registers: Int64 | None = field(default=None, name="registers per thread")
    shared_bytes: Int64 | None = field(default=None, name="shared memory")
    grid: tuple[Int64, Int64, Int64] | None = None
    block: tuple[Int64, Int64, Int64] | None = None
    reported_occupancy: float | None = field(default=None, name="est. achieved occupancy %")
    bytes: Int64 | None = None
    size: Int64 = -1  # MTIA
    direction: str = ""  # MTIA
    graph: Int64 | None = field(default=None, name="graph id")
    src_device: Int64 | None = field(default=None, name="fromDevice")
    dst_device: Int64 | None = field(default=None, name="toDevice")
    wait_on_stream: Int64 = -1
    recorded_by: Int64 = field(default=0, name="wait_on_cuda_event_record_corr_id")
    event: Int64 = field(default=0, name="wait_on_cuda_event_id")
    collective: str = field(default="", name="Collective name")
    inputs: Int64 = field(default=-1, name="In msg nelems")
    outputs: Int64 = field(default=-1, name="Out msg nelems")
    dtype: str = ""
    group: Label = field(default=None, name="Process Group Name")
    group_size: Int64 = field(default=0, name="Group size")
    members: str = field(default="", name="Process Group Ranks")
    sequence: Int64 = field(default=-1, name="Seq")
    peer: Int64 = field(default=-1, name="Rank")  # of a send or receive, in the group
    source: Int64 = field(default=-1, name="Src Rank")  # these two count in the job
    destination: Int64 = field(default=-1, name="Dst Rank")

    @classmethod
    def details(cls, events: Sequence[Named], found: Sequence["WorkArguments"]) -> ArgumentColumns:
        pairs = zip(events, found, strict=True)
        return ArgumentColumns(
            {
                "corr": _column([args.correlation for args in found]),
                "value": _column([a.size if a.bytes is None else a.bytes for a in found]),
            },
            Distinct.of(
                [(e.pid, a.device, e.tid if a.stream is None else a.stream) for e, a in pairs]
            ),
            Distinct.of(map(attrgetter(*WORK_ATTRS), found)),
            [
                (row, a)
                for row, a in enumerate(found)
                if a.collective or a.direction or a.recorded_by or a.event or a.wait_on_stream >= 0
            ],
        )


class OperatorArguments(Arguments):
    sequence: int = field(default=-1, name="Sequence number")
    forward_thread: int = field(default=0, name="Fwd thread id")
    values: Raw = field(default=NULL, name="Concrete Inputs")
    types: Raw = field(default=NULL, name="Input type")
    strides: Raw = field(default=NULL, name="Input Strides")
    shapes: Raw = field(default=NULL, name="Input Dims")
    old_shapes: Raw = field(default=NULL, name="Input dims")
    stack: str = field(default="", name="Call stack")

    @classmethod
    def details(
        cls, events: Sequence[Named], found: Sequence["OperatorArguments"]
    ) -> ArgumentColumns:
        # PyTorch's ways of saying none are -1, and the same as an unsigned number.
        columns = {
            "value": _column([a.sequence + 1 if 0 <= a.sequence < 1 << 61 else 0 for a in found]),
            "aux": _column([n if 0 < (n := a.forward_thread) < 1 << 62 else 0 for a in found]),
        }
        if not [a for a in found if a.stack or not a.types is a.shapes is a.old_shapes is NULL]:
            return ArgumentColumns(columns)
        keys = (
            (
                bytes(a.old_shapes if a.shapes is NULL else a.shapes),
                bytes(a.types),
                bytes(a.strides),
                bytes(a.values if _keeps_values(event.name) else NULL),
                a.stack,
            )
            for event, a in zip(events, found, strict=True)
        )
        return ArgumentColumns(columns, attrs=Distinct.of(keys))


class MemoryArguments(Arguments):
    size: Int64 = field(default=0, name="Bytes")
    address: int = field(default=0, name="Addr")
    device: int = field(default=-1, name="Device Id")
    device_type: int = field(default=_CPU, name="Device Type")
    allocated: float = field(default=-1, name="Total Allocated")
    reserved: float = field(default=-1, name="Total Reserved")

    @classmethod
    def details(
        cls, events: Sequence[Named], found: Sequence["MemoryArguments"]
    ) -> ArgumentColumns:
        """`allocated` and `reserved` are no columns of Events, and hold the bits of doubles."""
        devices = [None if args.device_type == _CPU else args.device for args in found]
        return ArgumentColumns(
            {
                "value": _column([args.size for args in found]),
                "aux": _column([int64(args.address) for args in found]),
                "allocated": sample_bits([args.allocated for args in found]),
                "reserved": sample_bits([args.reserved for args in found]),
            },
            Distinct.of(zip(map(attrgetter("pid"), events), devices, strict=True)),
        )


def _column(numbers: list[int]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(numbers)}q", *numbers), np.int64)


@lru_cache(maxsize=1 << 12)
def _keeps_values(name: Label) -> bool:
    return bool(_SHAPED_BY_VALUES.search(text(name)))
