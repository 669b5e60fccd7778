"""What `janus profile analyze` says about a run, and the summary that ends a headless one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Analysis, Diagnosis, Finding
from janusmon.backends import traced_interfaces
from janusmon.model.metrics import Metric
from janusmon.model.units import duration, percent
from janusmon.report.contents import profile_data, stacks
from janusmon.report.contents.topics import (
    TOPICS,
    communication,
    kernels,
    model,
    steps,
    transfers,
    utilization,
)
from janusmon.report.document import Element, Item, Report, Section, Table

_SUMMARY_FINDINGS = 3
_SUMMARY_ROWS = 5
_OVERVIEW_ROWS = 12
_TOLD_BY_WARPS = "kernels", "utilization"  # the topics that a trace of warps alone can answer

_NO_DEVICE_WORK = (
    "No device work was recorded: the program ran no kernel or copy through {} or "
    "janusmon.stream. If it should have, `janus doctor` says what can be captured here."
)


def report(analysis: Analysis, focus: str | None = None) -> Report:
    if focus is None:
        body = [
            _findings(analysis, analysis.diagnosis.bottlenecks),
            communication.totals(analysis, _OVERVIEW_ROWS),
            *utilization.budgets(analysis),
            *_tables(analysis, _OVERVIEW_ROWS),
        ]
    else:
        only_warps = analysis.tables.warps and not analysis.devices
        body = TOPICS["warps" if only_warps and focus in _TOLD_BY_WARPS else focus](analysis)
    sections = [_head(analysis), *(section for section in body if section.blocks)]
    return Report(_title(analysis), sections, profile_data.data(analysis))


def summary(analysis: Analysis) -> Report:
    body = _tables(analysis, _SUMMARY_ROWS)
    if analysis.diagnosis.devices or analysis.diagnosis.findings:
        body.append(_findings(analysis, analysis.diagnosis.bottlenecks[:_SUMMARY_FINDINGS]))
    return Report(_title(analysis), [_head(analysis), *(each for each in body if each.blocks)])


def _title(analysis: Analysis) -> str:
    ranks = {source.rank for source in analysis.store.catalog.sources} - {None}
    title = f"janus: {analysis.info.title}" if analysis.info.title else "janus"
    return f"{title} ({len(ranks)} ranks in all)" if len(ranks) > 1 else title


def _tables(analysis: Analysis, rows: int) -> list[Section]:
    whole = [
        kernels.totals(analysis),
        transfers.totals(analysis),
        kernels.ranges(analysis),
        kernels.named("Sections inside kernels", analysis.tables.warps),
    ]

    return [
        Section(title, [replace(x, limit=rows) if isinstance(x, Table) else x for x in blocks])
        for title, blocks in whole
    ]


def _head(analysis: Analysis) -> Section:
    lines = [*_overall(analysis), *_caveats(analysis), *(n.text for n in analysis.notices)]
    return Section("", lines)


def _overall(analysis: Analysis) -> Iterator[str]:
    tables, diagnosis = analysis.tables, analysis.diagnosis
    if analysis.span_ns is None:
        yield "This profile holds only totals, so it has no timeline, budget or findings."
    elif analysis.devices:
        work = counted(sum(row.count or 0 for row in tables.kernels), "kernel")
        copies = counted(sum(row.count for row in tables.transfers), "copy", "copies")
        yield (
            f"{work} and {copies} on {counted(len(analysis.devices), 'device')}, busy for "
            f"{duration(analysis.busy_ns)} of {duration(analysis.traced_ns)} "
            f"{'traced ' * analysis.store.is_sampled}"
            f"({percent(analysis.busy_ns, analysis.traced_ns)})."
        )
    elif diagnosis.devices:
        yield "No device work was recorded, so the host's operators stand in for it."
    elif analysis.quality.unfinished and diagnosis.findings:
        yield "No device work finished."
    elif not tables.warps and Metric.KERNEL_TIME not in analysis.info.metrics:
        yield "Kernels were not traced, so nothing is known of the device's work."
    elif not tables.warps:
        unseen = _NO_DEVICE_WORK.format(", ".join(traced_interfaces()))
        yield unseen if analysis.info.origin == "live" else "No device work is in the trace."
    yield from steps.pace(diagnosis.steps)
    yield from steps.loss(diagnosis)
    yield from model.utilisation(analysis.model)


def _caveats(analysis: Analysis) -> Iterator[str]:
    quality = analysis.quality
    counts = {
        "dropped from a full buffer": quality.dropped,
        "without usable times": quality.untimed,
        "unreadable": quality.skipped,
        "begun and not ended": quality.unfinished,
        "of warps left out by the budget": quality.sampled,
    }
    if not quality.complete:
        yield "The run is incomplete: the program was killed, or the file stops early."
    if lost := [f"{count:,} {why}" for why, count in counts.items() if count]:
        yield f"Events missing from the totals: {', '.join(lost)}."
    yield from analysis.diagnosis.left_out
    if skew_ns := analysis.diagnosis.clock_skew_ns:
        yield (
            f"The host and device clocks are skewed: work seems to start up to {duration(skew_ns)} "
            "before its launch call. Such a launch delay counts as 0."
        )


def _findings(analysis: Analysis, findings: Sequence[Finding]) -> Section:
    diagnosis = analysis.diagnosis
    if not findings and not diagnosis.devices:
        return Section("Findings", [])
    where = f"{diagnosis.scope} ({duration(diagnosis.window.duration_ns)})"
    blocks: list[Element] = [f"In {where}:" if findings else f"In {where}: no bottleneck found."]
    for each in findings:
        details = [each.evidence, f"Try: {each.advice}{_saves(each, diagnosis)}"]
        blocks.append(Item(f"{each.rule}: {each.summary}", details))
        blocks += stacks.blocks(each.stacks, stacks.FEW)
    waits = [each for each in diagnosis.findings if not each.is_bottleneck]
    blocks += [f"{each.summary}. {each.evidence}" for each in waits]
    if more := len(diagnosis.bottlenecks) - len(findings):
        blocks.append(f"`janus profile analyze` shows {more} more.")
    if not diagnosis.findings:
        blocks += _unblamed(diagnosis)
    return Section("Findings", blocks)


def _saves(finding: Finding, diagnosis: Diagnosis) -> str:
    if finding.saving_ns is None:
        return ""
    share = percent(finding.saving_ns, diagnosis.window.duration_ns)
    if diagnosis.steps and finding.steps is None:
        each = duration(finding.saving_ns / len(diagnosis.steps))
        return f" Estimated saving: up to {each} a step ({share})."
    return f" Estimated saving: up to {duration(finding.saving_ns)} ({share})."


def _unblamed(diagnosis: Diagnosis) -> list[str]:
    """A device can be mostly idle with nothing to blame, and that must not read as healthy."""
    device = max(diagnosis.devices, key=lambda each: each.budget.busy_ns)
    budget = device.budget
    if 4 * budget.idle_ns <= budget.span_ns:
        return []
    causes = (
        f"{why.text} {percent(ns, budget.span_ns)}" for why, ns in device.idle_by_cause.items()
    )
    idle = percent(budget.idle_ns, budget.span_ns)
    return [f"But {device.label} was idle for {idle} of the time. By cause: {'; '.join(causes)}."]
