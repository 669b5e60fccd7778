"""Streams: how busy each is, how far ahead the host runs, and what overlaps."""

from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.report.contents.topics.parts import findings, or_else, share, table
from janusmon.report.document import Section, Unit


def sections(analysis: Analysis) -> list[Section]:
    found = [
        _streams(analysis),
        _overlap(analysis),
        _queues(analysis),
        findings(analysis, Topic.STREAMS),
    ]
    return or_else(found, "The run has no streams that did work.")


def _streams(analysis: Analysis) -> Section:
    return table(
        "Streams",
        Unit.NAME("stream") + Unit.COUNT("events") + Unit.NS("busy") + Unit.SHARE("occupancy"),
        (
            (each.label, each.count, each.busy_ns, share(each.busy_ns, analysis.traced_ns))
            for each in sorted(analysis.streams, key=lambda each: -each.busy_ns)
        ),
    )


def _overlap(analysis: Analysis) -> Section:
    budgets = ((each.label, each.budget) for each in analysis.devices)
    return table(
        "Overlap",
        Unit.TEXT("device")
        + Unit.NS("collectives")
        + Unit.SHARE("behind compute")
        + Unit.NS("copies")
        + Unit.SHARE("behind kernels"),
        ((label, b.comm_ns, b.comm_overlap, b.copy_ns, b.copy_overlap) for label, b in budgets),
    )


def _queues(analysis: Analysis) -> Section:
    return table(
        f"Queues, in {analysis.diagnosis.detail_scope}",
        Unit.TEXT("device")
        + Unit.NS("launch delay p50", "delay p95")
        + Unit.NUMBER("mean depth")
        + Unit.COUNT("max depth"),
        (
            (
                d.label,
                d.launch_delay_p50_ns,
                d.launch_delay_p95_ns,
                d.queue_depth_mean,
                d.queue_depth_max,
            )
            for d in analysis.diagnosis.devices
            if d.queue_depth_max is not None
        ),
        "Launch delay runs from the end of a launch call to the start of its work. A short delay "
        "and a shallow queue mean that the device is waiting for the host.",
    )
