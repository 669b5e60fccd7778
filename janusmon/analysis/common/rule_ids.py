"""Each rule's id, the topics under which its findings are shown, and how loudly."""

from __future__ import annotations

from enum import IntEnum, StrEnum


class Topic(StrEnum):
    """What `--focus` and the screens select by."""

    KERNELS = "kernels"
    TRANSFERS = "transfers"
    UTILIZATION = "utilization"
    STREAMS = "streams"
    FUSION = "fusion"
    MEMORY_PLAN = "memory-plan"
    WARPS = "warps"
    STEPS = "steps"
    HOST = "host"
    MODEL = "model"
    COMMUNICATION = "communication"


class Urgency(IntEnum):
    """Each level is also all of those below it."""

    ADVICE = 0
    ALARM = 1  # drawn in red
    NEWS = 2  # announced as soon as it appears
    STOPPED = 3  # listed before any saving


class RuleId(StrEnum):
    """The ids are public. Findings that would save the same time are listed in this order."""

    urgency: Urgency
    topics: tuple[Topic, ...]

    def __new__(cls, text: str, urgency: Urgency, *topics: Topic) -> RuleId:
        member = str.__new__(cls, text)
        member._value_, member.urgency, member.topics = text, urgency, topics
        return member

    DEVICE_ERROR = "device-error", Urgency.STOPPED, Topic.STREAMS
    HANG = "hang", Urgency.STOPPED, Topic.STREAMS, Topic.HOST
    STALL = "stall", Urgency.NEWS, Topic.UTILIZATION, Topic.STEPS, Topic.HOST
    SLOW_STRETCH = "slow-stretch", Urgency.NEWS, Topic.UTILIZATION, Topic.STEPS
    STRAGGLER = "straggler", Urgency.ADVICE, Topic.UTILIZATION, Topic.COMMUNICATION
    HOST_STARVED = "host-starved", Urgency.ADVICE, Topic.UTILIZATION, Topic.HOST
    LAUNCH_BOUND = "launch-bound", Urgency.ADVICE, Topic.UTILIZATION, Topic.KERNELS, Topic.FUSION
    SLOW_LAUNCH = "slow-launch", Urgency.ADVICE, Topic.UTILIZATION, Topic.STREAMS
    OVER_SYNC = "over-sync", Urgency.ADVICE, Topic.UTILIZATION, Topic.STREAMS
    QUEUED_IDLE = "queued-idle", Urgency.ADVICE, Topic.UTILIZATION, Topic.STREAMS
    PAGEABLE_COPY = "pageable-copy", Urgency.ADVICE, Topic.TRANSFERS, Topic.MEMORY_PLAN
    EXPOSED_COPY = "exposed-copy", Urgency.ADVICE, Topic.TRANSFERS, Topic.MEMORY_PLAN, Topic.STREAMS
    PAGE_FAULTS = "page-faults", Urgency.ADVICE, Topic.TRANSFERS, Topic.MEMORY_PLAN
    EXPOSED_COMM = (
        "exposed-comm",
        Urgency.ADVICE,
        Topic.UTILIZATION,
        Topic.STREAMS,
        Topic.COMMUNICATION,
    )
    REGRESSION = "regression", Urgency.NEWS, Topic.STEPS
    THROTTLED = "throttled", Urgency.ALARM
    UNFUSED_ATTENTION = "unfused-attention", Urgency.ADVICE, Topic.MODEL, Topic.FUSION
    NO_TENSOR_CORES = "no-tensor-cores", Urgency.ADVICE, Topic.MODEL, Topic.KERNELS
    MISALIGNED_MATMUL = "misaligned-matmul", Urgency.ADVICE, Topic.MODEL, Topic.KERNELS
    LAYOUT_CONVERSION = "layout-conversion", Urgency.ADVICE, Topic.MODEL, Topic.KERNELS
    MEMORY_BOUND = "memory-bound", Urgency.ADVICE, Topic.MODEL, Topic.FUSION
    UNFUSED_OPTIMIZER = "unfused-optimizer", Urgency.ADVICE, Topic.MODEL, Topic.FUSION
    WARP_IMBALANCE = "warp-imbalance", Urgency.ADVICE, Topic.WARPS
    TAIL_WAVE = "tail-wave", Urgency.ADVICE, Topic.WARPS
    SMALL_GRID = "small-grid", Urgency.ADVICE, Topic.KERNELS
    FUSABLE = "fusable", Urgency.ADVICE, Topic.FUSION
    MEMORY_GROWTH = "memory-growth", Urgency.NEWS, Topic.MEMORY_PLAN
    MEMORY_PRESSURE = "memory-pressure", Urgency.ALARM, Topic.MEMORY_PLAN
    LOW_OCCUPANCY = "low-occupancy", Urgency.ADVICE, Topic.KERNELS

    @property
    def is_alarm(self) -> bool:
        return self.urgency >= Urgency.ALARM
