"""Exact totals. Unknown is None, and names are the run's own text, unescaped."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class KernelTotal:
    """Only the name and total are known in a profile that has no timeline."""

    name: str
    count: int | None
    total_ns: int
    min_ns: int | None = None
    p50_ns: int | None = None
    p95_ns: int | None = None
    max_ns: int | None = None
    bytes_per_s: float | None = None


@dataclass(frozen=True, slots=True)
class TransferTotal:
    direction: str
    count: int
    total_ns: int
    bytes: int | None
    pageable_count: int = 0
    bytes_per_s: float | None = None  # of the copies whose size is known


@dataclass(frozen=True, slots=True)
class NamedTotal:
    name: str
    count: int
    total_ns: int


@dataclass(frozen=True, slots=True)
class Tables:
    """Each has the largest total first."""

    kernels: tuple[KernelTotal, ...]
    transfers: tuple[TransferTotal, ...]
    memsets: NamedTotal
    ranges: tuple[NamedTotal, ...]  # host ranges and operators
    warps: tuple[NamedTotal, ...]


class BudgetPart(StrEnum):
    COMPUTE = "compute"
    EXPOSED_COMM = "exposed comm"
    EXPOSED_COPY = "exposed copy"
    IDLE = "idle"
    MISSING = "missing"

    @property
    def key(self) -> str:
        """In a budget, the ledger and JSON."""
        return f"{self.name.lower()}_ns"


@dataclass(frozen=True, slots=True)
class Budget:
    """Its `parts` add up to the span exactly."""

    span_ns: int
    compute_ns: int
    exposed_comm_ns: int
    exposed_copy_ns: int
    missing_ns: int
    nothing_queued_ns: int  # idle, before the next work's launch call began
    queued_ns: int  # idle, after that
    comm_ns: int  # exposed or not
    copy_ns: int  # exposed or not

    @property
    def parts(self) -> dict[BudgetPart, int]:
        return {part: getattr(self, part.key) for part in BudgetPart}

    @property
    def busy_ns(self) -> int:
        return self.compute_ns + self.exposed_comm_ns + self.exposed_copy_ns

    @property
    def idle_ns(self) -> int:
        return self.span_ns - self.busy_ns - self.missing_ns

    @property
    def unknown_ns(self) -> int:
        """Idle time before work that has no launch record."""
        return self.idle_ns - self.nothing_queued_ns - self.queued_ns

    @property
    def comm_overlap(self) -> float | None:
        """The share of collective time during which a compute kernel ran."""
        return 1 - self.exposed_comm_ns / self.comm_ns if self.comm_ns else None

    @property
    def copy_overlap(self) -> float | None:
        """The share of copy time during which a kernel ran."""
        return 1 - self.exposed_copy_ns / self.copy_ns if self.copy_ns else None


@dataclass(frozen=True, slots=True)
class DeviceTotal:
    device: int | None  # its id in the catalog
    label: str
    budget: Budget


@dataclass(frozen=True, slots=True)
class StreamTotal:
    lane: int
    label: str
    count: int
    busy_ns: int


@dataclass(frozen=True, slots=True)
class MemorySpace:
    """The allocations in one kind of memory, of one device or process."""

    device: int | None
    owner: str
    space: str  # device, pinned, managed or host
    allocations: int
    frees: int
    allocated_bytes: int
    largest_bytes: int
    peak_bytes: int  # above the level at which the run began
    peak_at_ns: int
    final_bytes: int
    capacity_bytes: int | None


@dataclass(frozen=True, slots=True)
class GaugeTotal:
    device: int | None
    source: int | None  # whose processes it describes, if it is of no device
    name: str
    count: int
    min: float
    mean: float
    max: float
