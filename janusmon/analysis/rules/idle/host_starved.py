"""The device waits while the host does other work."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import covered, sums
from janusmon.analysis.common.labels import brief, counted
from janusmon.analysis.common.results import Finding, HostCause
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.tally import Account
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules.host_advice import CROWDED_LOADING_ADVICE, host_advice
from janusmon.analysis.rules.wording import amount, culprit, doing, without_folders
from janusmon.analysis.waiting.slow_calls import held_up
from janusmon.analysis.waiting.unwaited import Unwaited
from janusmon.model.events import Ints, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.hardware.vendors import computes_on_host
from janusmon.model.intervals import Intervals
from janusmon.model.units import duration

_WORKER_THREADS = 8
_CROWDED_PERCENT = 40
_ONE_RANK = 0.8  # of the time, what a rank must have to be blamed


def find(inquiry: Inquiry) -> Iterator[Finding]:
    """One for each cause that matters. Those that do not are added to the largest."""
    starved = {each: Counter(each.starved_by_cause) for each in inquiry.accounts}
    if inquiry.matters(inquiry.saving(each.total() for each in starved.values())):
        left = _left_by_other_rules(inquiry.usual)
        for each in starved.values():
            each[HostCause.HOST_CODE] = round(each[HostCause.HOST_CODE] * left)
    totals = sum(starved.values(), Counter[HostCause]())
    if inquiry.matters(inquiry.saving([totals.pop(HostCause.WAITING_FOR_INPUT, 0)])):
        yield _finding(inquiry, starved, [HostCause.WAITING_FOR_INPUT])
    if not inquiry.on_device and (crowded := _crowded(inquiry)):
        found = _without_a_cpu(inquiry, crowded, totals.pop(HostCause.HOST_CODE, 0))
        if inquiry.matters(found.saving_ns or 0):
            yield found
    if not inquiry.matters(inquiry.saving(totals.values())):
        return
    largest, *others = (cause for cause, _ in totals.most_common())
    alone = [cause for cause in others if inquiry.matters(inquiry.saving([totals[cause]]))]
    yield _finding(inquiry, starved, [largest, *(cause for cause in others if cause not in alone)])
    yield from (_finding(inquiry, starved, [cause]) for cause in alone)


def _without_a_cpu(inquiry: Inquiry, crowded: dict[Gauge, float], between_ns: int) -> Finding:
    """With no device, the operators wait for a CPU as much as the code between them."""
    cause, budgets = HostCause.CPU_CONTENTION, [each.budget for each in inquiry.accounts]
    waited_ns = inquiry.saving(max(crowded.values()) / 100 * each.span_ns for each in budgets)
    working_ns = inquiry.saving([between_ns, *(each.busy_ns for each in budgets)])
    return Finding(
        RuleId.HOST_STARVED,
        min(waited_ns, working_ns),
        "The program is waiting for a CPU",
        f"Its operators, and the code between them, were held up. {_readings(crowded)}",
        host_advice(cause, None),
        None,
        cause,
    )


def _left_by_other_rules(loaded: LoadedWindow) -> float:
    """The share of the time in plain host code that is not put down to waits or slow launches."""
    replays = [Unwaited(loaded, view) for view in loaded.devices]
    hidden_ns = sum(each.hidden_ns for each in replays)
    if hidden_ns and not loaded.matters(loaded.saving(each.saving_ns for each in replays)):
        hidden_ns = 0
    plain = [_starved_by(loaded, view, HostCause.HOST_CODE) for view in loaded.devices]
    for times in zip(*(held_up(loaded, view) for view in loaded.devices), strict=True):
        if loaded.matters(loaded.saving(time.total_ns for time in times)):
            hidden_ns += sum((time & own).total_ns for time, own in zip(times, plain, strict=True))
    return max(1 - hidden_ns / sum(time.total_ns for time in plain), 0) if hidden_ns else 1


def _finding(
    inquiry: Inquiry, starved: dict[Account, Counter[HostCause]], causes: list[HostCause]
) -> Finding:
    late_ns = {each: sum(own[cause] for cause in causes) for each, own in starved.items()}
    worst = max(late_ns, key=late_ns.__getitem__)
    # Of many ranks only a few are read in detail, and the one that is worst of those speaks.
    views = (inquiry.view_of(each) for each in sorted(late_ns, key=lambda each: -late_ns[each]))
    view, loaded, cause = next(filter(None, views), None), inquiry.usual, causes[0]
    time = _starved_by(loaded, view, cause) if view else Intervals.empty()
    on_device = inquiry.on_device
    evidence = (
        f"{worst.label.capitalize()} {'had nothing queued' if on_device else 'ran no operator'}"
    )
    evidence += f" for {amount(inquiry, late_ns[worst])}"
    name = instance = None
    waits = cause == HostCause.WAITING_FOR_INPUT
    if view is not None and len(time):
        inside_ns = covered(time, view.idle.start_ns, view.idle.submitted_ns)
        gaps = np.flatnonzero(inside_ns)
        code = view.host_code(gaps, time)
        assert code is not None
        name, instance = (
            _name(loaded, view, cause, time) or culprit(code),
            view.typical_instance(gaps),
        )
        count = counted(round(len(gaps) * inquiry.scale(loaded)), "gap")
        evidence += f", in {'about ' * (loaded.window != inquiry.window)}{count}"
        evidence += f", for up to {duration(int(inside_ns.max()))} at a time."
        evidence += " No request had come." if waits else f" {doing(code)}"
        evidence += _workers(loaded, view, gaps) if cause == HostCause.DATA_LOADING else ""
    else:
        evidence += ", though not in the newest steps."
    crowded = _crowded(inquiry) if cause in (HostCause.HOST_CODE, HostCause.DATA_LOADING) else {}
    if crowded:
        # Where the CPU is the device, its own threads may be those that wait.
        shared = worst.device is not None and computes_on_host(
            inquiry.catalog.devices[worst.device]
        )
        cause = HostCause.CPU_CONTENTION if cause == HostCause.HOST_CODE and not shared else cause
        evidence += f" {_readings(crowded)}"
    short_of_cpus = crowded and cause == HostCause.DATA_LOADING
    idle = "Idle, nothing queued" if on_device else "No operator running"
    summary = f"{idle}; host in {brief(name)}" if name else f"{idle}; host busy elsewhere"
    if cause == HostCause.CPU_CONTENTION or (name is None and cause != HostCause.HOST_CODE):
        summary = f"{idle}; {cause.text}"
    blamed = late_ns[worst] >= _ONE_RANK * sum(late_ns.values())
    return Finding(
        RuleId.HOST_STARVED,
        None if waits else inquiry.saving(late_ns.values()),
        "Waiting for input, which is no bottleneck" if waits else summary,
        evidence,
        CROWDED_LOADING_ADVICE if short_of_cpus else host_advice(cause, name),
        instance,
        cause,
        name,
        inquiry.rank_of(worst.source) if blamed else None,
    )


def _starved_by(loaded: LoadedWindow, view: DeviceView, cause: HostCause) -> Intervals:
    causes = loaded.host_causes(view)
    if cause == HostCause.HOST_CODE:
        return view.starved(causes) - Intervals.union(causes.values())
    return view.starved(causes) & causes.get(cause, Intervals.empty())


def _name(loaded: LoadedWindow, view: DeviceView, cause: HostCause, time: Intervals) -> str | None:
    """The range that stands for the cause, and not whatever ran inside it."""
    spans = loaded.cause_spans(view).get(cause)
    if spans is None:
        return None
    return loaded.catalog.names[sums(spans.name, covered(time, spans.start_ns, spans.end_ns))[0][0]]


def _crowded(inquiry: Inquiry) -> dict[Gauge, float]:
    """The means of the gauges that show a want of CPUs, in the steps that are no outliers."""
    found = {}
    for gauge in (Gauge.CPU_WAIT, Gauge.CPU_THROTTLED):
        samples = inquiry.newest.gauge(None, gauge)
        if inquiry.steps:
            ends_ns = inquiry.steps.edges_ns[1:-1]
            samples = samples[inquiry.steady[np.searchsorted(ends_ns, samples.start_ns)]]
        if len(samples) >= 3 and (mean := samples.sample.mean()) >= _CROWDED_PERCENT:
            found[gauge] = float(mean)
    return found


def _readings(crowded: dict[Gauge, float]) -> str:
    return " ".join(f"{gauge.label}: {mean:.0f}%." for gauge, mean in crowded.items())


def _workers(loaded: LoadedWindow, view: DeviceView, gaps: Ints) -> str:
    """When a loader waits for other processes, the slow line is in those."""
    frames, sources = loaded.events.only(Kind.FRAME), loaded.catalog.lane_sources()
    others = ~np.isin(sources[frames.lane], sources[loaded.submitted.work.lane])
    waits = view.late(gaps)
    for lane, _, _ in sums(frames.lane[others], frames.duration_ns[others])[:_WORKER_THREADS]:
        found = loaded.host.code(lane, waits)
        if found and found.line and not loaded.host.is_library(lane, found.line):
            return f" A worker was meanwhile at {without_folders(found.line)}."
    return ""
