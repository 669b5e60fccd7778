"""Explains an outlier by its difference from a usual step, for `stall` and `slow-stretch`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from janusmon.analysis.breakdowns.difference import Difference, Grown, Sample, difference
from janusmon.analysis.common.columns import covered, sums
from janusmon.analysis.common.labels import brief, source_label
from janusmon.analysis.common.results import Finding, HostCause, Instance
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.common.selection import lanes_of
from janusmon.analysis.host.causes import cause_of_name
from janusmon.analysis.host.stacks import family
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.rules.host_advice import host_advice
from janusmon.analysis.steps.origins import stem
from janusmon.analysis.steps.outliers import Grew, Outlier
from janusmon.analysis.steps.sampling import traced
from janusmon.analysis.waiting.slow_calls import overheads
from janusmon.model.events import CALLS, RANGES, WORK, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.hardware.vendors import computes_on_host
from janusmon.model.intervals import Intervals
from janusmon.model.ledger import Measure, Way
from janusmon.model.units import duration

_MAX_EXPLAINED = 12
_USUAL_STEPS = 5
_LISTED = 2
_NOTABLE = 0.15  # of a step's added time
_MIN_WAIT_POINTS = 15
_CLOCK_DROP = 0.95
_HOTTER = 5  # degrees
_MAX_LOOKED_AT = 1 << 19  # events

_BY_NAME = Grew.MORE_WORK, Grew.IDLE, Grew.UNKNOWN, Grew.UNTRACED
_IDLING = Grew.HOST, Grew.QUEUED, Grew.SHORT_GAPS
_WHAT = {
    Grew.SLOWER_WORK: "slower work",
    Grew.MORE_WORK: "extra work",
    Grew.COPIES: "copies",
    Grew.COLLECTIVES: "collectives",
    Grew.QUEUED: "work that was queued and did not run",
    Grew.SHORT_GAPS: "slower launches",
    Grew.IDLE: "an idle device",
    Grew.UNKNOWN: "time that the run does not explain",
    Grew.UNTRACED: "untraced time",
}
_ADVICE = {
    Grew.SLOWER_WORK: (
        "See whether these steps had larger inputs, or the device had lower clocks or another user."
    ),
    Grew.MORE_WORK: (
        "These steps do something that the others do not. Unless it is the job itself, such as "
        "reading a prompt, do it less often or in another job."
    ),
    Grew.COPIES: "Copy less in these steps, or from pinned memory on a second stream.",
    Grew.COLLECTIVES: (
        "No rank that was recorded was late for another reason. Record all the ranks together, "
        "and if none is late, look at the network."
    ),
    Grew.QUEUED: "Look for another program on the device, or for paging of managed memory.",
    Grew.SHORT_GAPS: "Look for what slowed the launching thread: other threads or other programs.",
    Grew.IDLE: "The run has no launch records to show why. Trace the calls on the host too.",
    Grew.UNKNOWN: "Open one of these steps on the timeline, beside a usual one.",
    Grew.UNTRACED: (
        "Put janusmon.scope around what these steps may be doing, since ranges are recorded in "
        "every step. Or raise --max-overhead, so that more of them are traced."
    ),
}


class Explanation(NamedTuple):
    what: str  # the thing to blame, in a few words
    evidence: str  # sentences, each after a space
    advice: str
    instance: Instance
    cause: HostCause | None
    name: str | None
    rank: int | None

    def finding(self, rule: RuleId, outlier: Outlier, summary: str, opening: str) -> Finding:
        """`opening` is what the rule says before this evidence."""
        blamed = self.instance, self.cause, self.name, self.rank, outlier.steps
        return Finding(
            rule, outlier.lost_ns, summary, opening + self.evidence, self.advice, *blamed
        )


def explained(inquiry: Inquiry, stretches: bool) -> Iterator[tuple[Outlier, Explanation]]:
    """The costliest outliers of one kind. Those that turn out to have one explanation are one."""
    return iter(inquiry.of_every_row(_explained)[stretches])


def _explained(inquiry: Inquiry) -> list[list[tuple[Outlier, Explanation]]]:
    return [_of_a_kind(inquiry, stretches) for stretches in (False, True)]


def _of_a_kind(inquiry: Inquiry, stretches: bool) -> list[tuple[Outlier, Explanation]]:
    found: dict[object, tuple[Outlier, Explanation]] = {}
    for outlier in [x for x in inquiry.outliers if x.is_stretch == stretches][:_MAX_EXPLAINED]:
        why = explain(inquiry, outlier)
        key = (why.cause, why.name) if why.cause or why.name else why.what
        if key in found:
            first, why = found[key]
            outlier = first.joined(outlier)
        found[key] = outlier, why
    return list(found.values())


def explain(inquiry: Inquiry, outlier: Outlier) -> Explanation:
    grew, cause, name = outlier.blame
    shown = Sample(outlier.shown, outlier.shown_steps)
    found = difference(inquiry.store, outlier.source, shown, _usual(inquiry, outlier))
    each_ns = outlier.shown.duration_ns / outlier.shown_steps
    added_ns = float((np.median if outlier.is_stretch else np.max)(outlier.steps.lost_ns))
    origin = inquiry.scope.rows[outlier.source].origin
    on_host = origin.measure != Measure.KERNELS
    if origin.way == Way.RANGE:  # the step's own range grows with anything
        found = replace(found, ranges=[x for x in found.ranges if stem(x.name) != origin.name])
    if name is None and grew != Grew.COLLECTIVES:
        name = _changed(grew, found, added_ns, on_host)
    if name and (grew in _BY_NAME or cause == HostCause.HOST_CODE):
        cause = cause_of_name(name) or cause
    if name and (origin.measure == Measure.NOTHING or grew == Grew.UNTRACED):
        cause = cause or HostCause.HOST_CODE
    vague = cause in (None, HostCause.HOST_CODE, HostCause.DATA_LOADING)
    by_host = on_host or grew in (Grew.HOST, Grew.SHORT_GAPS) or _computes_on_cpu(inquiry, outlier)
    if vague and by_host and _was_crowded(found, added_ns / each_ns):
        cause, name = HostCause.CPU_CONTENTION, None
    if grew in _IDLING and (pause := _profilers_pause(inquiry, outlier, added_ns)):
        cause, name = HostCause.PROFILER, pause
    instance, reason = _instance(inquiry, outlier, name)
    several = len(inquiry.scope.rows) > 1
    blamed = outlier.alone and grew != Grew.COLLECTIVES
    where = f" on {source_label(inquiry.catalog, outlier.source)}" * (several and blamed)
    if name and cause == HostCause.HOST_CODE and (other := _beside(name, found, added_ns)):
        where = f" and {brief(other)}{where}"
    advice = _ADVICE[grew] if cause is None else host_advice(cause, name, not outlier.is_stretch)
    return Explanation(
        _what(grew, cause, name) + where,
        "".join(f" {each}" for each in _sentences(inquiry, outlier, found, added_ns, reason)),
        advice,
        instance,
        cause,
        name,
        inquiry.rank_of(outlier.source) if blamed else None,
    )


def _what(grew: Grew, cause: HostCause | None, name: str | None) -> str:
    if cause == HostCause.HOST_CODE:
        return f"the host in {brief(name)}" if name else "host code that is not instrumented"
    what = _WHAT[grew] if cause is None else cause.text
    return f"{what} ({brief(name)})" if name and name not in what else what


def _usual(inquiry: Inquiry, outlier: Outlier) -> Sample:
    """The nearest steps in a row that are no outliers, and the process's own."""
    rows, places = inquiry.scope.rows[outlier.source], inquiry.scope.places(outlier.source)
    steady, ends_ns = inquiry.steady[places] & inquiry.scope.held(outlier.source), rows.end_ns()
    steady &= ~np.isin(places, outlier.places)
    own = traced(rows)
    steady &= own == own[np.searchsorted(ends_ns, outlier.shown.start_ns, side="right")]
    at = np.flatnonzero(steady) if steady.any() else np.arange(len(steady))
    # The step just before may share the outlier's gap, so prefer the one before that.
    apart = at[:-1][np.diff(at) == 1]
    at = apart if len(apart) else at
    last = int(at[abs(ends_ns[at] - outlier.shown.start_ns).argmin()])
    first = last
    while first > max(last - _USUAL_STEPS + 1, 0) and steady[first - 1]:
        first -= 1
    return Sample(rows.part(first, last + 1).window, last + 1 - first)


def _changed(grew: Grew, found: Difference, added_ns: float, on_host: bool) -> str | None:
    """The one name that has at least half of the added time, if there is one."""
    ranges = [each for each in found.ranges if 2 * each.added_ns >= added_ns]
    work = [each for each in found.work if 2 * each.added_ns >= added_ns]
    if grew == Grew.MORE_WORK and (fresh := [each for each in ranges if not each.usual_calls]):
        return fresh[0].name
    if grew in (Grew.SLOWER_WORK, Grew.MORE_WORK, Grew.COPIES) and not on_host:
        return work[0].name if work else None
    if grew in (Grew.QUEUED, Grew.SHORT_GAPS):
        return None
    # A range grows with whatever is inside it, so the innermost is the one that is usually least.
    return min(ranges, key=lambda each: each.time_ns).name if ranges else None


def _beside(name: str, found: Difference, added_ns: float) -> str | None:
    """Another range with much of the added time. One around or inside it would count twice."""
    own_ns = sum(each.added_ns for each in found.ranges if each.name == family(name))
    others = (each for each in found.ranges if each.name != family(name))
    fitting = (x for x in others if _NOTABLE * added_ns <= x.added_ns <= 1.05 * added_ns - own_ns)
    return next((each.name for each in fitting if own_ns), None)


def _profilers_pause(inquiry: Inquiry, outlier: Outlier, added_ns: float) -> str | None:
    """The profiler's own work, if that has most of the added time and held up a call."""
    store, window = inquiry.store.holding([outlier.source]), outlier.shown
    spans = overheads(store, window, outlier.source)[0]
    least_ns = added_ns * outlier.shown_steps / 2
    if spans.duration_ns.sum() < least_ns or store.totals(window).count > _MAX_LOOKED_AT:
        return None
    calls = store.events(window, [Kind.LAUNCH, Kind.CALL], lanes_of(store, [outlier.source]))
    held_ns = covered(Intervals.of(calls).clip(window), spans.start_ns, spans.end_ns)
    return next(
        (inquiry.catalog.names[x] for x, _, ns in sums(spans.name, held_ns) if ns >= least_ns), None
    )


def _computes_on_cpu(inquiry: Inquiry, outlier: Outlier) -> bool:
    devices = inquiry.scope.rows[outlier.source].devices
    return any(computes_on_host(inquiry.catalog.devices[at]) for at in devices if at >= 0)


def _was_crowded(found: Difference, added_share: float) -> bool:
    """Whether waiting for a CPU rose by enough to be half of the added time."""
    pairs = (found.gauges.get(each, (0, 0)) for each in (Gauge.CPU_WAIT, Gauge.CPU_THROTTLED))
    return any(then - usually >= max(_MIN_WAIT_POINTS, 50 * added_share) for then, usually in pairs)


def _sentences(
    inquiry: Inquiry, outlier: Outlier, found: Difference, added_ns: float, reason: str | None
) -> Iterator[str]:
    changed = [*found.work, *found.ranges] if outlier.blame.cause is None else found.ranges
    changed = [each for each in changed if each.added_ns >= _NOTABLE * added_ns]
    changed.sort(key=lambda each: each.name != outlier.blame.name)
    if changed:
        which = (
            "In such a step"
            if outlier.is_stretch
            else "In the worst of them"
            if len(outlier.steps) > 1
            else "In it"
        )
        yield f"{which}, {'; '.join(map(_change, changed[:_LISTED]))}."
    if outlier.blame.grew == Grew.UNTRACED:
        yield "That step was not traced, so what its operators and device did is not known."
    if reason:
        yield f"The reason given: {reason[:300].rstrip('.')}."
    for gauge, (then, usually) in found.gauges.items():
        if gauge == Gauge.SM_CLOCK and then < _CLOCK_DROP * usually:
            yield f"The device's clock was {then:.0f} MHz, against {usually:.0f}."
        elif gauge == Gauge.TEMPERATURE and then >= usually + _HOTTER:
            yield f"The device was at {then:.0f} °C, against {usually:.0f}."
        elif gauge.endswith("percent") and then >= usually + _MIN_WAIT_POINTS:
            yield f"{gauge.label}: {then:.0f}%, against {usually:.0f}%."
    if len(inquiry.scope.rows) > 1 and not outlier.alone:
        worst = source_label(inquiry.catalog, outlier.source)
        yield f"Several processes show it, and {worst} most."


def _change(grown: Grown) -> str:
    took = f"{brief(grown.name)} took {duration(grown.time_ns)}"
    if not grown.usual_calls:
        return f"{took}, and a usual step has none"
    if grown.calls > 1.1 * grown.usual_calls:
        took += f" in {grown.calls:,.0f} calls"
        return f"{took}, against {duration(grown.usual_ns)} in {grown.usual_calls:,.0f}"
    return f"{took}, against {duration(grown.usual_ns)}"


def _instance(inquiry: Inquiry, outlier: Outlier, name: str | None) -> tuple[Instance, str | None]:
    """The step, on the lane of the longest event to blame; and the reason that this gives."""
    store, catalog, window = inquiry.store.holding([outlier.source]), inquiry.catalog, outlier.shown
    lanes = lanes_of(store, [outlier.source]) or [0]
    totals = store.totals(window).where(*WORK, *RANGES, *CALLS, lanes=lanes)
    blamed = totals[totals.name == (catalog.find_name(name) if name else None)]
    if not len(blamed) or totals.count > _MAX_LOOKED_AT:
        working = totals.where(*WORK, Kind.OP).by_lane()
        return Instance(
            window, max(working, key=lambda x: working[x].total_ns, default=lanes[0])
        ), None
    events = store.events(window, [*WORK, *RANGES, *CALLS], blamed.lane.tolist())
    own = events[events.name == blamed.name[0]]
    longest = own.row(int(own.duration_ns.argmax()))
    if longest.kind in WORK:
        return Instance(window, longest.lane), None
    around = (events.start_ns <= longest.start_ns) & (events.end_ns >= longest.end_ns)
    spans = events[around & (events.lane == longest.lane)]
    stack = tuple(catalog.names[at] for at in spans.name[np.argsort(-spans.duration_ns)].tolist())
    reason = catalog.attrs[longest.attrs].get("reason")
    return Instance(window, longest.lane, stack, longest.lane), reason and " ".join(
        str(reason).split()
    )
