"""The stalls and slow stretches that are a program's own doing, and no busy machine's."""

from collections.abc import Sequence

import numpy as np

from janusmon.analysis.common.results import Finding, HostCause
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.compare.change import Level, level
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.rules.pace import regression, slow_stretch, stall
from janusmon.analysis.steps.outliers import OCCASIONAL

_MIN_REPEATS = 4  # fewer stalls can fall into a period by chance
# A busy machine seldom stops a program for this long, or for so many steps and a tenth as long.
_LONG_NS, _MANY_STEPS = 250_000_000, 8
_DRIFT = 0.15  # the same stalls differ by about this much from run to run


def setbacks(inquiry: Inquiry, on_gpu: bool) -> tuple[Finding, ...]:
    """Costliest first. Each has its `steps`."""
    if inquiry.steps is None:
        return ()
    usual_ns, found = inquiry.steps.p50_ns, []
    for finding in (x for rule in (stall, slow_stretch, regression) for x in rule.find(inquiry)):
        steps = finding.steps
        if steps is None or finding.cause == HostCause.CPU_CONTENTION:
            continue
        each_ns = steps.lost_ns.mean()
        is_long = each_ns >= min(_LONG_NS, max(_MANY_STEPS * usual_ns, _LONG_NS / 10))
        is_regular = steps.period is not None and len(steps) >= _MIN_REPEATS
        by_gpu = finding.rule != RuleId.STALL and on_gpu and inquiry.newest.has_device
        if is_long or is_regular or by_gpu or finding.cause in OCCASIONAL:
            found.append(finding)
    return tuple(sorted(found, key=lambda each: -(each.saving_ns or 0)))


def level_with(found: Sequence[Finding], inquiry: Inquiry, added_ns: int) -> Level:
    """An undisturbed step that is longer by `added_ns`, with its share of the setbacks."""
    assert inquiry.steps is not None
    steps_ns = inquiry.working_ns.astype(np.float64) + added_ns
    lost_ns, chance_ns = np.zeros(len(steps_ns)), 0.0
    for steps in filter(None, (finding.steps for finding in found)):
        lost_ns[np.searchsorted(inquiry.steps.numbers, steps.numbers)] += steps.lost_ns
        # Another run could have had one more, or of irregular ones several.
        more = 1 if steps.period else 2 * np.sqrt(len(steps) - 1)
        chance_ns += more * float(steps.lost_ns.mean()) / len(steps_ns)
    rest, share_ns = level((steps_ns - lost_ns).clip(min=0)), float(lost_ns.mean())
    value_ns, mean_ns = rest.value_ns + share_ns, float(steps_ns.mean())
    if rest.low_ns is None or rest.high_ns is None:
        return Level(value_ns, mean_ns)
    # What is not counted here may be in the other run, so the range reaches the plain mean.
    high_ns = max(rest.high_ns + (1 + _DRIFT) * share_ns + chance_ns, mean_ns)
    return Level(value_ns, mean_ns, rest.low_ns + (1 - _DRIFT) * share_ns, high_ns)
