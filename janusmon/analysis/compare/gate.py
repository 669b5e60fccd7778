"""Whether a comparison should fail a CI job, and what to name if it does."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from janusmon.analysis.common.labels import brief
from janusmon.analysis.compare.change import Change
from janusmon.analysis.compare.comparison import Comparison, NamedChange
from janusmon.model.errors import JanusError
from janusmon.model.text.names import is_collective, printable
from janusmon.model.units import duration

_MAJOR_SHARE = 0.1  # of all kernel time: a kernel this large is gated by itself
_CAUSE_SHARE = 0.2  # of the step's change: a change this large is named as a cause
_MAX_CAUSES = 3


@dataclass(frozen=True, slots=True)
class Verdict:
    fail_above: float | None  # shares: 0.05 is 5%
    tolerance: float | None
    failures: tuple[str, ...]

    @property
    def gated(self) -> bool:
        return self.fail_above is not None or self.tolerance is not None


def judge(comparison: Comparison, fail_above: float | None, tolerance: float | None) -> Verdict:
    """A gate that has nothing to check is refused, so that it cannot pass by default."""
    failures: list[str] = []
    if fail_above is not None:
        for side, time_ns in (("old", comparison.step.old_ns), ("new", comparison.step.new_ns)):
            if not time_ns:
                raise JanusError(f"--fail-above: the {side} run has no timed work to compare")
        failures += _slowdowns(comparison, fail_above)
    if tolerance is not None:
        if not any(each.mismatch or each.difference is not None for each in comparison.tensors):
            raise JanusError("--tolerance: the runs share no values from janusmon.tensor()")
        failures += _wrong_values(comparison, tolerance)
    return Verdict(fail_above, tolerance, tuple(failures))


def causes(comparison: Comparison) -> list[str]:
    """The changes that account for the step's, in words: the device's first, then the host's."""
    step_ns = comparison.step.delta_ns
    if comparison.step.within_noise or not step_ns:
        return []
    idle = [part for part in comparison.budget if part.name == "idle"]
    found = []
    for pattern, changes in (
        ("kernel {}", comparison.kernels),
        ("{} copies", comparison.transfers),
        ("{} time", idle),
        ("host range {}", comparison.ranges),
    ):
        moved = [each for each in changes if not each.change.within_noise]
        large = [each for each in moved if each.change.delta_ns / step_ns >= _CAUSE_SHARE]
        found += [_described(pattern, each) for each in large[:_MAX_CAUSES]]
    spread = [each for each in comparison.kernels if not each.change.within_noise]
    spread = [each for each in spread if each.change.delta_ns * step_ns > 0]
    if spread and not any(text.startswith("kernel") for text in found):
        total_ns = sum(each.change.delta_ns for each in spread)
        if total_ns / step_ns >= _CAUSE_SHARE:
            found.insert(0, f"{len(spread)} kernels, led by {_described('{}', spread[0])}")
    return found


def new_setbacks(comparison: Comparison) -> str:
    """Sentences on the new run's stalls and slow stretches that account for the change."""
    old, new = comparison.old, comparison.new
    before_ns: defaultdict[object, float] = defaultdict(float)
    for each in old.setbacks:
        before_ns[each.cause, each.name] += (each.saving_ns or 0) / len(old.steps_ns)
    least_ns = _CAUSE_SHARE * max(comparison.whole.delta_ns, 0) / max(len(new.setbacks), 1)
    grown = [
        f"{each.summary}."
        for each in new.setbacks
        if (each.saving_ns or 0) / len(new.steps_ns) - before_ns[each.cause, each.name] > least_ns
    ]
    return " ".join(grown[:_MAX_CAUSES])


def signed(change: Change) -> str:
    """Such as `+32.0 ms, +18%`."""
    amount = ("+" if change.delta_ns >= 0 else "") + duration(change.delta_ns)
    return amount if change.share is None else f"{amount}, {change.share:+.1%}"


def _described(pattern: str, each: NamedChange) -> str:
    return f"{pattern.format(brief(each.name))} ({signed(each.change)})"


def _slowdowns(comparison: Comparison, limit: float) -> Iterator[str]:
    step, whole = comparison.step, comparison.whole
    is_slower, is_set_back = (
        not change.within_noise and change.delta_ns > limit * change.old_ns
        for change in (step, whole)
    )
    # A stall that comes often and regularly is part of the undisturbed step too.
    if is_set_back and (named := new_setbacks(comparison)):
        yield f"With its stalls and slow stretches, a step is slower ({signed(whole)}). {named}"
    if is_slower:
        named = "; ".join(causes(comparison))
        text = f"The {'step' if comparison.per_step else 'run'} is slower ({signed(step)})"
        yield f"{text}: {named}." if named else f"{text}."
    elif step.within_noise or step.delta_ns > 0:
        # Many kernels are many chances for noise, so each must pass the limit by all of its noise.
        # A collective's time is mostly a wait for other ranks, and the step already shows that.
        major_ns = _MAJOR_SHARE * sum(each.change.old_ns for each in comparison.kernels)
        for kernel in comparison.kernels:
            change = kernel.change
            beyond = change.delta_ns - (change.noise_ns or 0) > limit * change.old_ns
            if beyond and change.old_ns >= major_ns > 0 and not is_collective(kernel.name):
                yield f"{_described('Kernel {}', kernel)} is slower."


def _wrong_values(comparison: Comparison, tolerance: float) -> Iterator[str]:
    for tensor in comparison.tensors:
        if tensor.exceeds(tolerance):
            reason = tensor.mismatch or f"its range or mean moved by {tensor.difference:.3g}"
            where = f" at call {tensor.worst + 1:,} of {tensor.pairs:,}" if tensor.pairs > 1 else ""
            yield f"Tensor {printable(tensor.name)} differs{where}: {reason}."
