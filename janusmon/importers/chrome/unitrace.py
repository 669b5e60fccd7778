"""The timeline of Intel's unitrace, which writes sizes and shapes into names."""

import re

from msgspec import Struct

from janusmon.importers.chrome.placed import Placed, work
from janusmon.importers.chrome.processes import Processes
from janusmon.importers.chrome.records import Label, TraceEvent, ident, lenient, text
from janusmon.importers.naming import grid_in_blocks
from janusmon.importers.target import Ident, ImportWriter
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.model.events import UNKNOWN_BYTES, Direction, Flag, Int64, Kind

WORK_CATEGORY = "gpu_op"

_CALL = re.compile(r"(?:zex?|cl|ur)[A-Z]")
_DEVICE = re.compile(r"DEVICE<([^>]*)>(?:\[(.*)\])? ?([0-9a-f:]*)(?: #(\d{1,9}(?:\.\d+)?))?")
_TILE = re.compile(r"Tile #\d+: ")
_THREE = r"\{(\d{1,18}); (\d{1,18}); (\d{1,18})\}"
_SHAPE = re.compile(rf"(?:\[SIMD\w+)? {_THREE} {_THREE}\]$")
_COMMAND = re.compile(
    r"((?:zex?CommandList\w*?Append|clEnqueue)(\w+)(?:\((?:(\w)2)?(\w)\))?)(?:\[(\d{1,18})\D*\])?"
)
_BUFFER_WAYS = {"Write": Direction.HtoD, "Read": Direction.DtoH, "Copy": Direction.DtoD}
_PIDS_OF_A_RANK = 1 << 13  # they count down from the largest of 32 bits


class _Arguments(Struct, gc=False):
    id: Int64 = -1


def is_call(category: str | None, name: Label) -> bool:
    """PyTorch gives its operators the same category."""
    return category == "cpu_op" and _CALL.match(text(name)) is not None


class Unitrace:
    def __init__(self, target: ImportWriter, processes: Processes) -> None:
        self._target = target
        self._processes = processes
        self._lanes: dict[tuple[Ident, Ident, str], int] = {}

    def place_work(self, event: TraceEvent) -> Placed:
        pid, tid, name = ident(event.pid), ident(event.tid), text(event.name)
        tile = found[0] if (found := _TILE.match(name)) else ""
        name, engine = name.removeprefix(tile), self._processes.thread_names.get((pid, tid), "")
        if (pid, tid, tile) not in self._lanes:
            self._lanes[pid, tid, tile] = self._stream(pid, f"{tile}{engine or tid}")
        meaning = work(Kind.KERNEL)
        if shape := _SHAPE.search(name):
            name, sizes = name[: shape.start()], [int(size) for size in shape.groups()]
            grid = grid_in_blocks(sizes[:3], sizes[3:]) if "CL" in engine.split() else sizes[:3]
            attrs = self._target.attributes(grid=grid, block=grid and sizes[3:])
            meaning = meaning._replace(attrs=attrs)
        elif command := _COMMAND.fullmatch(name):
            name, meaning = command[1], _command(*command.groups()[1:])
        # The flow that begins at the launch has this id, and flows are numbered from 1.
        number = lenient(bytes(event.args), _Arguments).id
        meaning = meaning._replace(corr=number + 1 if 0 <= number < 10**17 else 0)
        return Placed(self._lanes[pid, tid, tile], meaning, name=name)

    def _stream(self, pid: Ident, stream: str) -> int:
        target = self._target
        target.api = "xpu"
        label = _DEVICE.search(self._processes.names.get(pid, ""))
        if label is None:  # older versions write labels last, so a cut file has none
            index = ~pid % _PIDS_OF_A_RANK if isinstance(pid, int) else pid
            return self._processes.stream(pid, stream, index)
        target.host = label[1] or None
        lane = self._processes.stream(pid, stream, ident(label[4] or label[3]))
        target.describe_device(target.catalog.lanes[lane].device or 0, label[2], {})
        return lane


def _command(verb: str, sender: str | None, receiver: str | None, size: str | None) -> Meaning:
    """Memory is M from malloc, H from the driver on the host, D on the device, or S shared."""
    size_bytes = int(size) if size else UNKNOWN_BYTES
    if re.search("Fill|Memset", verb):
        return Meaning(Kind.MEMSET, value=size_bytes)
    if not re.search("Copy|Memcpy|^(?:Read|Write)(?:Buffer|Image)", verb):
        return Meaning(Kind.ANNOTATION)  # barriers, event resets and the like
    sides = f"{sender}to{receiver}"
    direction = Direction.__members__.get(sides.replace("M", "H"), Direction.unknown)
    if sender is None:
        direction = next((way for x, way in _BUFFER_WAYS.items() if verb.startswith(x)), direction)
    memory = Flag.PAGEABLE if "M" in sides else Flag.PINNED if "H" in sides else 0
    return Meaning(Kind.COPY, direction | memory, value=size_bytes)
