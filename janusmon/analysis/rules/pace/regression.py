"""Steps, a kernel or a copy run at under 80% of their baseline's rate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from janusmon.analysis.baseline import (
    EARLIER,
    MIN_SAMPLES,
    Baseline,
    Spread,
    early_and_recent,
    measure,
    subjects,
)
from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Finding, Instance, SomeSteps, Steps
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import MIN_SHARE, LoadedWindow
from janusmon.analysis.rules.pace.slow_steps import explain
from janusmon.analysis.steps.outliers import Outlier
from janusmon.model.events import Ints
from janusmon.model.intervals import Window
from janusmon.model.units import duration, percent

_MIN_RATE = 0.8
_NOISE_MARGIN = 1.1
_MIN_WORK_SHARE = 0.01
_LISTED = 3
_EARLY_STEPS = 200


class _Slowdown(NamedTuple):
    what: str
    before: Spread
    now: Spread
    lost_ns: int
    instance: Instance
    name: str | None = None
    steps: SomeSteps | None = None

    def __str__(self) -> str:
        return f"{self.what} {duration(self.now.median_ns)}, was {duration(self.before.median_ns)}"


def find(inquiry: Inquiry) -> Iterator[Finding]:
    loaded, baseline = inquiry.newest, inquiry.baseline
    early, recent = _early_and_recent(inquiry, loaded.window, loaded.steps)
    if baseline is None:
        if early.end_ns > recent.start_ns and loaded.complete:
            return
        baseline = measure(loaded, early, EARLIER)
    elif baseline.label != EARLIER:
        recent = loaded.window
    work = sorted(_slower_work(loaded, baseline, recent), key=lambda each: -each.lost_ns)
    work = [each for each in work if each.lost_ns >= _MIN_WORK_SHARE * recent.duration_ns]
    slow_end = inquiry.slow_end if baseline.label == EARLIER and loaded.views else None
    steps = _slower_steps(inquiry, baseline) or _slower_end(inquiry, slow_end, baseline)
    lost_ns = steps.lost_ns if steps else sum(each.lost_ns for each in work)
    found = [steps, *work] if steps else work
    # A few traced steps are too short a time to tell a lasting change from a passing one.
    if not lost_ns or (steps is None and inquiry.scope.sampled and baseline.label == EARLIER):
        return
    worst = found[0]
    # A server that is nearly idle can get much slower, and lose little by it.
    since_ns = min(worst.instance.window.start_ns, recent.start_ns)
    if lost_ns < MIN_SHARE * (loaded.window.end_ns - since_ns):
        return
    if steps is None and baseline.label != EARLIER:
        lost_ns = round(lost_ns * inquiry.scale(loaded))
    finding = Finding(
        RuleId.REGRESSION,
        min(lost_ns, inquiry.window.duration_ns),
        f"{worst.what} at {percent(worst.before.median_ns, worst.now.median_ns)} of the rate "
        f"{'' if baseline.label == EARLIER else 'in '}{baseline.label}",
        f"Medians: {'; '.join(map(str, found[:_LISTED]))}.{_other_devices(loaded, baseline)}",
        "Look for what changed at that point: inputs, clocks and temperature, memory growth, or "
        "another job on the machine."
        if baseline.label == EARLIER
        else "See each kernel's change with: janus profile compare BASELINE THIS",
        worst.instance,
        name=work[0].name if work and (not steps or 2 * work[0].lost_ns >= lost_ns) else None,
        steps=worst.steps,
    )
    if steps and slow_end:
        why = explain(inquiry, slow_end)
        finding = replace(
            finding,
            summary=f"{finding.summary}, from {why.what}",
            evidence=finding.evidence + ("" if work and not why.cause else why.evidence),
            advice=why.advice if why.cause else finding.advice,
            cause=why.cause,
            name=why.name,
            rank=why.rank,
        )
    yield finding


def _early_and_recent(
    inquiry: Inquiry, window: Window, steps: Steps | None
) -> tuple[Window, Window]:
    """A stretch that has just ended is not the run's recent pace."""
    early, recent = early_and_recent(window, steps)
    lasts = [int(each.places[-1]) for each in inquiry.outliers if each.is_stretch]
    if inquiry.steps and lasts:
        ended_ns = inquiry.steps.window_of(max(lasts)).end_ns
        if recent.start_ns < ended_ns < recent.end_ns:
            recent = Window(ended_ns, recent.end_ns)
    return early, recent


def _is_slower(before: Spread | None, now: Spread, baseline: Baseline) -> bool:
    """Slower at the median, and so clearly that the middle halves of the two do not meet."""
    needed = MIN_SAMPLES if baseline.label == EARLIER else 1
    return (
        before is not None
        and min(before.size, now.size) >= needed
        and 0 < before.median_ns < _MIN_RATE * now.median_ns
        and now.low_ns > _NOISE_MARGIN * before.high_ns
    )


def _lost(durations: Ints, before: Spread, now: Spread) -> tuple[int, int]:
    """Where the slow stretch that ends the run begins, and the time that it has cost."""
    above_ns = np.minimum(durations, now.high_ns) - (before.median_ns + now.median_ns) // 2
    first = len(durations) - 1 - int(np.cumsum(above_ns[::-1]).argmax())
    return first, (len(durations) - first) * (now.median_ns - before.median_ns)


def _slower_steps(inquiry: Inquiry, baseline: Baseline) -> _Slowdown | None:
    """From the ledger, so the start of a run of any length is still there to compare with."""
    steps, before = inquiry.steps, baseline.steps
    if steps is None or not inquiry.newest.views:
        return None
    durations = latest = inquiry.working_ns
    if baseline.label == EARLIER:
        early, recent = _early_and_recent(inquiry, steps.window, steps)
        count = min(int(np.searchsorted(steps.edges_ns, early.end_ns)), _EARLY_STEPS)
        if early.end_ns > recent.start_ns:
            return None
        before = Spread.of(durations[:count])
        latest = durations[np.searchsorted(steps.edges_ns, recent.start_ns) :]
    elif steps.origin != baseline.step_origin:
        return None
    if before is None or not _is_slower(before, now := Spread.of(latest), baseline):
        return None
    first, lost_ns = _lost(durations, before, now)
    slow = SomeSteps(
        steps.numbers[first:], np.full(len(steps) - first, now.median_ns - before.median_ns)
    )
    instance = Instance(steps.window_of(first), int(inquiry.newest.submitted.work.lane[-1]))
    return _Slowdown("Steps", before, now, lost_ns, instance, steps=slow)


def _slower_end(inquiry: Inquiry, slow_end: Outlier | None, baseline: Baseline) -> _Slowdown | None:
    """One too short to move the recent median, which has cost much all the same."""
    if slow_end is None or inquiry.steps is None or not inquiry.matters(slow_end.lost_ns):
        return None
    durations, first = inquiry.working_ns, int(slow_end.places[0])
    if not first:
        return None
    before, now = Spread.of(durations[:first]), Spread.of(durations[slow_end.places])
    if not _is_slower(before, now, baseline):
        return None
    instance = Instance(inquiry.steps.window_of(first), int(inquiry.newest.submitted.work.lane[-1]))
    return _Slowdown("Steps", before, now, slow_end.lost_ns, instance, steps=slow_end.steps)


def _slower_work(loaded: LoadedWindow, baseline: Baseline, recent: Window) -> Iterator[_Slowdown]:
    for subject, events in subjects(loaded, loaded.work).items() if baseline.work else ():
        before, latest = baseline.work.get(subject), events.start_ns >= recent.start_ns
        if before is None or not latest.any():
            continue
        if _is_slower(before, now := Spread.of(events.duration_ns[latest]), baseline):
            events = events.by_start()
            first, lost_ns = _lost(events.duration_ns, before, now)
            what = brief(subject.name) + (f" ({subject.variant})" if subject.variant else "")
            instance = loaded.instance(events.row(first))
            yield _Slowdown(what, before, now, loaded.saving([lost_ns]), instance, subject.name)


def _other_devices(loaded: LoadedWindow, baseline: Baseline) -> str:
    here = {device.name for device in loaded.catalog.devices}
    if here.issuperset(baseline.devices):
        return ""
    return f" The baseline ran on a different device: {', '.join(baseline.devices)}."
