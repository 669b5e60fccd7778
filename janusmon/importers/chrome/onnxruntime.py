"""The profile of ONNX Runtime, whose device work has no process and only text for arguments."""

import re

from msgspec import Struct

from janusmon.importers.chrome.placed import Placed, work
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import Label, TraceEvent, ident, lenient, text
from janusmon.importers.target import ImportWriter
from janusmon.model.events import UNKNOWN_BYTES, Int64, Kind

# Under ROCm, work that is no kernel has the name of the call.
_TRANSFER = re.compile(r"(?:hip)?Mem(cpy|set)\w*|<unknown>")


class _Arguments(Struct, gc=False):
    stream: Label = 0
    kind: str = ""
    size: Int64 = UNKNOWN_BYTES
    grid_x: Int64 = 0
    grid_y: Int64 = 0
    grid_z: Int64 = 0
    block_x: Int64 = 0
    block_y: Int64 = 0
    block_z: Int64 = 0


def is_work(category: str | None, pid: Label) -> bool:
    return category == "Kernel" and ident(pid) == -1


def is_operator(event: TraceEvent) -> bool:
    """Despite its name, this is the time that a node takes on the host."""
    return event.cat == "Node" and text(event.name).endswith("_kernel_time")


def place_work(event: TraceEvent, target: ImportWriter, processes: Processes) -> Placed:
    args, name = lenient(bytes(event.args), _Arguments), text(event.name)
    # Under ROCm, a stream is an address.
    is_rocm = name.startswith("hipMem") or text(args.stream).startswith("0x")
    target.api = "rocm" if is_rocm else target.api or "cuda"
    lane = processes.stream(None, ident(args.stream))
    if transfer := _TRANSFER.fullmatch(name):
        kind = Kind.MEMSET if transfer[1] == "set" else Kind.COPY
        meaning = work(kind, args.kind or name.replace("Array", ""))
        return Placed(lane, meaning._replace(value=args.size))
    grid, block = (
        (args.grid_x, args.grid_y, args.grid_z),
        (args.block_x, args.block_y, args.block_z),
    )
    attrs = target.attributes(grid=grid, block=block) if min(*grid, *block) > 0 else 0
    return Placed(lane, work(Kind.KERNEL)._replace(attrs=attrs))
