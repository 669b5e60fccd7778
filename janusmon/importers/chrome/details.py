"""The arguments of Kineto's events as columns. No id is defined here, so any process can do it."""

import re
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, Literal, Protocol, Self

import numpy as np
from msgspec import Raw, Struct, field
from msgspec.structs import astuple

from janusmon.importers.chrome.records import NULL, Label, text
from janusmon.importers.target import int64
from janusmon.model.events import Int64, Ints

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


class Numbers(bytearray):
    """A column of 64-bit numbers that grows. Packing is quicker than NumPy's ways with a list."""

    def add(self, numbers: Sequence[float], code: Literal["q", "d"] = "q") -> None:
        self.extend(struct.pack(f"{len(numbers)}{code}", *numbers))

    @property
    def ints(self) -> Ints:
        return np.frombuffer(self, np.int64)


class Distinct:
    """A column of any values that grows: the distinct ones, and each row's index among them."""

    def __init__(self) -> None:
        self.index = defaultdict[Any, int](count().__next__)
        self.rows = Numbers()

    def add(self, values: Iterable[Hashable]) -> None:
        self.rows.add(list(map(self.index.__getitem__, values)))

    def repeat(self, value: Hashable, times: int) -> None:
        self.rows.extend(struct.pack("q", self.index[value]) * times)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the values in their order, and cannot add any."""
        return {"index": list(self.index), "rows": self.rows}


class ArgumentColumns:
    """What the arguments of some events of one shape say."""

    def __init__(self) -> None:
        self.count = 0
        self.numbers = defaultdict[str, Numbers](Numbers)  # by their names in Events
        self.lanes, self.attrs = Distinct(), Distinct()
        self.rare: list[tuple[int, Any]] = []  # the rows whose arguments say more, with those

    def add(self, shape: type["Arguments"], events: Sequence[Named], found: Sequence[Any]) -> None:
        """`found` are the events' arguments."""
        shape.gather(self, events, found)
        self.count += len(found)


class Arguments(Struct, gc=False):
    @classmethod
    def gather(cls, into: ArgumentColumns, events: Sequence[Named], found: Sequence[Self]) -> None:
        """These have nothing to add."""


class CallArguments(Arguments):
    correlation: Int64 = 0

    @classmethod
    def gather(cls, into: ArgumentColumns, events: Sequence[Named], found: Sequence[Self]) -> None:
        into.numbers["corr"].add([args.correlation for args in found])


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
    def gather(cls, into: ArgumentColumns, events: Sequence[Named], found: Sequence[Self]) -> None:
        into.numbers["corr"].add([args.correlation for args in found])
        into.numbers["value"].add([a.size if a.bytes is None else a.bytes for a in found])
        pairs = zip(events, found, strict=True)
        into.lanes.add(
            [(e.pid, a.device, e.tid if a.stream is None else a.stream) for e, a in pairs]
        )
        into.attrs.add(map(attrgetter(*WORK_ATTRS), found))
        into.rare += [
            (row, WorkArguments(*astuple(a)[: len(WorkArguments.__struct_fields__)]))  # to pickle
            for row, a in enumerate(found, into.count)
            if a.collective or a.direction or a.recorded_by or a.event or a.wait_on_stream >= 0
        ]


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
    def gather(cls, into: ArgumentColumns, events: Sequence[Named], found: Sequence[Self]) -> None:
        # PyTorch's ways of saying none are -1, and the same as an unsigned number.
        numbers = into.numbers
        numbers["value"].add([a.sequence + 1 if 0 <= a.sequence < 1 << 61 else 0 for a in found])
        numbers["aux"].add([n if 0 < (n := a.forward_thread) < 1 << 62 else 0 for a in found])
        if not [a for a in found if a.stack or not a.types is a.shapes is a.old_shapes is NULL]:
            into.attrs.repeat((*[bytes(NULL)] * 4, ""), len(found))
            return
        into.attrs.add(
            (
                bytes(a.old_shapes if a.shapes is NULL else a.shapes),
                bytes(a.types),
                bytes(a.strides),
                bytes(a.values if _keeps_values(event.name) else NULL),
                a.stack,
            )
            for event, a in zip(events, found, strict=True)
        )


class MemoryArguments(Arguments):
    size: Int64 = field(default=0, name="Bytes")
    address: int = field(default=0, name="Addr")
    device: int = field(default=-1, name="Device Id")
    device_type: int = field(default=_CPU, name="Device Type")
    allocated: float = field(default=-1, name="Total Allocated")
    reserved: float = field(default=-1, name="Total Reserved")

    @classmethod
    def gather(cls, into: ArgumentColumns, events: Sequence[Named], found: Sequence[Self]) -> None:
        """`allocated` and `reserved` are no columns of Events, and hold the bits of doubles."""
        into.numbers["value"].add([args.size for args in found])
        into.numbers["aux"].add([int64(args.address) for args in found])
        into.numbers["allocated"].add([args.allocated for args in found], "d")
        into.numbers["reserved"].add([args.reserved for args in found], "d")
        devices = [None if args.device_type == _CPU else args.device for args in found]
        into.lanes.add(zip(map(attrgetter("pid"), events), devices, strict=True))


@lru_cache(maxsize=1 << 12)
def _keeps_values(name: Label) -> bool:
    return bool(_SHAPED_BY_VALUES.search(text(name)))
