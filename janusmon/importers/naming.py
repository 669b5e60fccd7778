"""What the names of driver calls and copies tell, in every vendor's spelling."""

import re
from collections.abc import Sequence
from functools import lru_cache

from janusmon.model.events import Direction, Flag, Kind

_CALL = re.compile(r"(?:cuda|cu|hip|cl|ze|ur)[A-Z]|(?:AscendCL|Runtime)@|Node@launch")
_SYNC = re.compile(r"[sS]ynchronize|^(?:clFinish|clWaitForEvents|urQueueFinish|urEventWait)$")
_LAUNCH = re.compile(
    r"Launch(?!HostFunc)|[mM]em(?:cpy|set)|MemPrefetch|@launch|^runFunction"
    r"|^(?:cl|ur|piext|pi)\w*Enqueue(?!Marker|Barrier|EventsWait)|AppendMemory(?:Copy|Fill)"
)
_WAY = re.compile(r"([HDPA])(?:TO|2)([HDPA])")


def is_call(name: str) -> bool:
    """Whether a slice with no category is a call of a device's API."""
    return _CALL.match(name) is not None


@lru_cache(maxsize=4096)
def call_kind(name: str) -> tuple[Kind, int]:
    """The kind and flags of a driver call."""
    if _SYNC.search(name):
        return Kind.SYNC, 0
    # cudaGraphAddMemcpyNode and its kin only describe work.
    if not _LAUNCH.search(name) or re.search(r"Graph\w*Node", name):
        return Kind.CALL, 0
    blocks = "Memcpy" in name and "Async" not in name and not re.search("DtoD|Peer|Enqueue", name)
    return Kind.LAUNCH, Flag.BLOCKING if blocks else 0


def rocm_span_kind(domain: str, name: str, duration_ns: int) -> tuple[Kind, int]:
    """The kind and flags of what rocprofv3 traced on the host."""
    if domain.upper().startswith(("MARKER", "RCCL")):
        return Kind.RANGE if duration_ns else Kind.MARK, 0
    return call_kind(name) if name.startswith("hip") else (Kind.CALL, 0)


@lru_cache(maxsize=4096)
def copy_flags(text: str) -> int:
    """The flags of "Memcpy HtoD (Pinned -> Device)", "MemcpyH2D" or "HOST_TO_DEVICE"."""
    upper = text.upper()
    # Intel writes M for memory that came from malloc.
    upper = upper.replace(" M2D", " PAGEABLE H2D").replace(" D2M", " PAGEABLE D2H")
    way = _WAY.search(upper.replace("_", "").replace("HOST", "H").replace("DEVICE", "D"))
    name = f"{way[1]}to{way[2]}".replace("A", "D") if way else ""  # an array is on the device
    memory = Flag.PAGEABLE if "PAGEABLE" in upper else Flag.PINNED if "PINNED" in upper else 0
    return Direction.__members__.get(name, Direction.unknown) | memory


def grid_in_blocks(items: Sequence[int], block: Sequence[int]) -> list[int] | None:
    """HSA and OpenCL count a grid in work-items, not in blocks."""
    if min(*items, *block) <= 0:
        return None
    return [-(-count // size) for count, size in zip(items, block, strict=True)]
