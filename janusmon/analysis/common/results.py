"""What an analysis finds. Unknown is None, and names are the run's own text, unescaped."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.communication import Communication
from janusmon.analysis.common.model_view import ModelView
from janusmon.analysis.common.rule_ids import RuleId, Topic
from janusmon.analysis.common.totals import (
    Budget,
    DeviceTotal,
    GaugeTotal,
    MemorySpace,
    NamedTotal,
    StreamTotal,
    Tables,
)
from janusmon.model.events import Ints
from janusmon.model.facts import Notice, RunInfo
from janusmon.model.intervals import Window
from janusmon.store.status import Quality
from janusmon.store.store import Store


@dataclass(frozen=True, slots=True)
class Instance:
    """A place on the timeline."""

    window: Window
    lane: int
    stack: tuple[str, ...] = ()  # what the host was in, outermost first
    host_lane: int | None = None


class HostCause(StrEnum):
    """What the host was doing. The words are public. Where two overlap, the first has the time."""

    CHECKPOINT = "checkpoint"
    COMPILATION = "compilation"
    EVALUATION = "evaluation"
    GARBAGE_COLLECTION = "garbage-collection"
    DATA_LOADING = "data-loading"
    WAITING_FOR_INPUT = "waiting-for-input"
    PROFILER = "profiler"
    CPU_CONTENTION = "cpu-contention"  # known from gauges, and from no range
    HOST_CODE = "host-code"  # all the rest

    @property
    def text(self) -> str:
        return {
            HostCause.CHECKPOINT: "saving a checkpoint",
            HostCause.CPU_CONTENTION: "waiting for a CPU",
            HostCause.PROFILER: "a profiler's own work",
        }.get(self, self.replace("-", " "))

    @property
    def launches_work(self) -> bool:
        """Whether the device work that it launches is part of its cost."""
        return self in (HostCause.CHECKPOINT, HostCause.COMPILATION, HostCause.EVALUATION)


class Hindrance(StrEnum):
    """What time is lost to, besides the host's causes. The words are public."""

    LAUNCHES = "launch-cost"
    SYNCS = "synchronization"
    QUEUED = "queued"
    COMMUNICATION = "communication"
    COPIES = "copies"
    UNEXPLAINED = "unexplained"
    STALLS = "stall"  # whose finding has no cause
    SLOW_STRETCHES = "slow-stretch"

    @property
    def text(self) -> str:
        return {
            Hindrance.SYNCS: "catching up after syncs",
            Hindrance.QUEUED: "work queued and not running",
            Hindrance.UNEXPLAINED: "unexplained idle time",
            Hindrance.STALLS: "stalls",
            Hindrance.SLOW_STRETCHES: "slow stretches",
        }.get(self, self.replace("-", " "))


@dataclass(frozen=True, slots=True)
class TimeLost:
    """No time is under two causes. Waiting for input is not lost."""

    span_ns: int
    by_cause: dict[HostCause | Hindrance, int]  # largest first

    @property
    def total_ns(self) -> int:
        return sum(self.by_cause.values())

    @property
    def main_causes(self) -> list[tuple[HostCause | Hindrance, int]]:
        """Those that take at least 1% of the time."""
        return [each for each in self.by_cause.items() if 100 * each[1] >= self.span_ns]


@dataclass(frozen=True, slots=True, eq=False)
class SomeSteps:
    """The steps that a finding is about, when it is not about all."""

    numbers: Ints  # in order
    lost_ns: Ints  # in each
    period: int | None = None  # if they come regularly

    def __len__(self) -> int:
        return len(self.numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SomeSteps) and np.array_equal(
            [self.numbers, self.lost_ns], [other.numbers, other.lost_ns]
        )

    def __hash__(self) -> int:
        return hash((self.first, self.last))

    @property
    def first(self) -> int:
        return int(self.numbers[0])

    @property
    def last(self) -> int:
        return int(self.numbers[-1])


class StackFrame(NamedTuple):
    name: str
    library: bool


@dataclass(frozen=True, slots=True)
class ThreadStack:
    threads: tuple[str, ...]  # all that are in this place
    frames: tuple[StackFrame, ...]  # outermost first
    holds_gil: bool


@dataclass(frozen=True, slots=True)
class ThreadStacks:
    """Where every Python thread was at one moment, or why that is not known."""

    time_ns: int
    threads: tuple[ThreadStack, ...]
    still_ns: int | None = None  # how long the process had stood still, if that is why it was read
    why_not: str | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    rule: RuleId
    saving_ns: int | None  # an estimate, over the diagnosis's window
    summary: str
    evidence: str
    advice: str
    instance: Instance | None = None
    cause: HostCause | None = None
    name: str | None = None  # of the range, kernel or module to blame
    rank: int | None = None  # the one to blame
    steps: SomeSteps | None = None
    stacks: ThreadStacks | None = None

    @property
    def is_bottleneck(self) -> bool:
        return self.cause != HostCause.WAITING_FOR_INPUT


@dataclass(frozen=True, slots=True)
class HostCode:
    """What a thread was doing during some time."""

    total_ns: int
    stack: tuple[str, ...]  # the ranges, operators and calls with most of it, outermost first
    line: str | None  # the user's Python frame with most of it
    parts: tuple[tuple[str, int], ...]  # the time by name, where it divides; largest first


class Cause(IntEnum):
    """Why a device was idle."""

    UNKNOWN = 0  # the next work has no launch record
    QUEUED = 1  # the next work was submitted, and not running
    HOST = 2  # the host was doing something else
    SYNC = 3  # the host had waited for the device, and so fell behind
    LAUNCH = 4  # the work was too short to cover its launch
    START_UP = 5  # before the first kernel or after the last
    COMM = 6  # a process with no device, waiting for a collective

    @property
    def text(self) -> str:
        return (
            "no launch record",
            "queued, not running",
            "host busy",
            "after a sync",
            "launch cost",
            "start-up or tear-down",
            "waiting for a collective",
        )[self]


@dataclass(frozen=True, slots=True)
class Gap:
    """A time when a device ran nothing on any stream."""

    device: int | None
    window: Window
    cause: Cause
    nothing_queued_ns: int | None
    before: str | None  # the work that ended last
    after: str  # the work that ended the gap
    lane: int  # of that work
    host_lane: int | None  # the thread that launched it
    host: HostCode | None  # while nothing was queued


@dataclass(frozen=True, slots=True, eq=False)
class Steps:
    """Consecutive steps. Each ends when the host has left it and its device work is done."""

    origin: str  # how they were found, in words
    guessed: bool  # neither the program nor its framework marked them
    edges_ns: Ints  # one more than there are steps
    numbers: Ints  # the program's own, or else counted from 0
    p50_ns: int
    p95_ns: int
    traced: int  # how many of them

    @property
    def durations_ns(self) -> Ints:
        return np.diff(self.edges_ns)

    @property
    def window(self) -> Window:
        return Window(int(self.edges_ns[0]), int(self.edges_ns[-1]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Steps) and (
            self.origin == other.origin
            and np.array_equal(self.edges_ns, other.edges_ns)
            and np.array_equal(self.numbers, other.numbers)
        )

    def __hash__(self) -> int:
        return hash(self.window)

    def window_of(self, at: int) -> Window:
        return Window(*self.edges_ns[at : at + 2].tolist())

    def index(self, number: int) -> int | None:
        found = np.flatnonzero(self.numbers == number)
        return int(found[0]) if len(found) else None

    def __len__(self) -> int:
        return len(self.edges_ns) - 1


@dataclass(frozen=True, slots=True)
class DeviceDiagnosis:
    """A device in the window. With no device work, a process's operators stand in for one."""

    device: int | None
    label: str
    budget: Budget
    step_budgets: tuple[Budget, ...]  # of the last steps, up to a limit
    idle_by_cause: dict[Cause, int]
    # The rest is of the steps that were read in detail, and unknown for a rank that was not.
    host: HostCode | None = None  # while nothing was queued
    launch_delay_p50_ns: int | None = None  # from the end of a launch call to the start of its work
    launch_delay_p95_ns: int | None = None
    queue_depth_mean: float | None = None
    queue_depth_max: int | None = None
    clock_skew_ns: int = 0  # the most by which work seems to start before its launch call
    measured: Budget | None = None  # if `budget` and the causes are estimates from traced steps


@dataclass(frozen=True, slots=True)
class OperatorTotal:
    """The kernels that one range or operator launched."""

    operator: str | None
    count: int
    total_ns: int
    kernels: tuple[NamedTotal, ...]


@dataclass(frozen=True, slots=True)
class Stage:
    """A host range, and the device work launched inside it."""

    name: str
    count: int
    host_ns: int
    device_ns: int


@dataclass(frozen=True, slots=True)
class Occupancy:
    """Worked out from a launch's shape, with no hardware counter. Shares run from 0 to 1."""

    blocks: int
    sm_fill: float  # of the SMs, those that get a block
    theoretical: float | None = None
    estimated: float | None = None
    waves: float | None = None
    limiter: str | None = None  # threads, blocks, registers or shared memory


@dataclass(frozen=True, slots=True)
class KernelShape:
    """The launches of one kernel that have the same attributes."""

    name: str
    count: int
    total_ns: int
    alone_ns: int  # while no other kernel ran on the device
    grid: tuple[int, ...] | None
    block: tuple[int, ...] | None
    occupancy: Occupancy | None
    bytes_per_s: float | None
    flops_per_s: float | None
    bound: str | None
    instance: Instance  # the longest


@dataclass(frozen=True, slots=True)
class Chain:
    """Short kernels that keep running one after another on a stream."""

    kernels: tuple[str, ...]
    count: int
    kernel_ns: int
    gap_ns: int  # idle time between them
    instance: Instance


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The findings on a run or a part of it, and the detail from some of its events."""

    window: Window
    scope: str  # what the window is, in words
    steps: Steps | None
    devices: tuple[DeviceDiagnosis, ...]
    findings: tuple[Finding, ...]  # most important first
    left_out: tuple[str, ...]  # sentences on what the findings do not cover
    time_lost: TimeLost
    detail_window: Window  # all that follows is of this part of the window
    detail_scope: str  # what that is, in words
    detail_steps: int  # how many steps it has
    gaps: tuple[Gap, ...]  # the longest, up to a limit; this and the rest only in detail
    operators: tuple[OperatorTotal, ...]
    stages: tuple[Stage, ...]
    shapes: tuple[KernelShape, ...]
    chains: tuple[Chain, ...]

    @property
    def is_estimated(self) -> bool:
        return any(device.measured for device in self.devices)

    @property
    def bottlenecks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_bottleneck]

    def findings_on(self, topic: Topic) -> list[Finding]:
        return [finding for finding in self.findings if topic in finding.rule.topics]

    @property
    def clock_skew_ns(self) -> int:
        return max((device.clock_skew_ns for device in self.devices), default=0)


@dataclass(frozen=True, slots=True)
class Analysis:
    """Exact totals of a whole run, and the diagnosis of its steady part."""

    info: RunInfo
    span_ns: int | None  # None in a profile that has no timeline
    busy_ns: int | None
    tables: Tables
    devices: tuple[DeviceTotal, ...]
    streams: tuple[StreamTotal, ...]
    memory: tuple[MemorySpace, ...]
    model: ModelView
    communication: Communication
    gauges: tuple[GaugeTotal, ...]
    diagnosis: Diagnosis
    quality: Quality
    notices: tuple[Notice, ...]
    store: Store  # what was analysed, for the reports that draw more of it

    @property
    def traced_ns(self) -> int | None:
        """The span, less what --max-overhead left out. Busy shares are of this."""
        if not self.store.is_sampled or not self.devices:
            return self.span_ns
        known_ns = max(each.budget.span_ns - each.budget.missing_ns for each in self.devices)
        return max(known_ns, self.busy_ns or 0)
