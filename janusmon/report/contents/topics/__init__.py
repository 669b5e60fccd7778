"""What `--focus` can show. Each topic is a module whose `sections` make up the report."""

from collections.abc import Callable

from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.report.contents.topics import (
    communication,
    fusion,
    host,
    kernels,
    memory_plan,
    model,
    steps,
    streams,
    transfers,
    utilization,
    warps,
)
from janusmon.report.document import Section

TOPICS: dict[str, Callable[[Analysis], list[Section]]] = {
    Topic.KERNELS: kernels.sections,
    Topic.TRANSFERS: transfers.sections,
    Topic.UTILIZATION: utilization.sections,
    Topic.STREAMS: streams.sections,
    Topic.FUSION: fusion.sections,
    Topic.MEMORY_PLAN: memory_plan.sections,
    Topic.WARPS: warps.sections,
    Topic.STEPS: steps.sections,
    Topic.HOST: host.sections,
    Topic.MODEL: model.sections,
    Topic.COMMUNICATION: communication.sections,
}
