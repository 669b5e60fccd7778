"""What changed between two runs, for each step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from janusmon.analysis.compare.change import NO_WAITS, NOTHING, Change, CpuWaits, Level
from janusmon.analysis.compare.named_costs import Cost
from janusmon.analysis.compare.step_costs import StepCosts, step_costs, used_devices
from janusmon.analysis.compare.tensors import TensorChange, tensor_changes
from janusmon.analysis.loaded_window import MAX_EVENTS
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.scope import choose_scope
from janusmon.model.errors import JanusError
from janusmon.model.intervals import Window
from janusmon.model.text.names import printable
from janusmon.model.units import duration, percent
from janusmon.store.store import Store

_FEW_STEPS = 10
_MIN_SHARED = 0.5  # of the work's time, in names that both runs have
_MIN_REST = 0.2  # of kernel time, what the other kernels need to be a yardstick
_CROWDED = 0.2  # of the time spent waiting for a CPU
_UNEVEN = 0.1  # the mean step's change, beyond the undisturbed step's


@dataclass(frozen=True, slots=True)
class NamedChange:
    name: str
    change: Change
    old_count: float | None = None  # calls in a step
    new_count: float | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Times are those of an undisturbed step, or of the whole run unless `per_step`.

    The tables of names have the largest change first, and noise last.
    """

    old: StepCosts
    new: StepCosts
    step: Change
    whole: Change  # a step with its share of the stalls and slow stretches
    budget: tuple[NamedChange, ...]  # the parts of a step, as the mean of the devices
    kernels: tuple[NamedChange, ...]  # by full name, summed over the devices
    transfers: tuple[NamedChange, ...]  # by direction
    ranges: tuple[NamedChange, ...]  # and operators
    operators: tuple[NamedChange, ...]  # these three by the time of their kernels
    classes: tuple[NamedChange, ...]
    modules: tuple[NamedChange, ...]
    tensors: tuple[TensorChange, ...]
    warnings: tuple[str, ...]  # the gravest first

    @property
    def per_step(self) -> bool:
        return self.old.origin is not None

    @property
    def came(self) -> tuple[NamedChange, ...]:
        return tuple(kernel for kernel in self.kernels if not kernel.old_count)

    @property
    def went(self) -> tuple[NamedChange, ...]:
        return tuple(kernel for kernel in self.kernels if not kernel.new_count)


def compare(
    old: Store,
    new: Store,
    old_window: Window | None = None,
    new_window: Window | None = None,
    max_events: int = MAX_EVENTS,
) -> Comparison:
    """Compare two runs, or parts of them. Costs by name come from the last `max_events` of each."""
    by_step = _has_steps(old, old_window, new) and _has_steps(new, new_window, old)
    if not by_step and (old.is_sampled or new.is_sampled):
        raise JanusError(
            "a run with --max-overhead can only be compared by its steps, and they were not found "
            "in both runs; mark them with janusmon.step()"
        )
    _make_room(old, new)
    before = step_costs(old, old_window, by_step, max_events, not new.is_sampled)
    _make_room(new, old)
    after = step_costs(new, new_window, by_step, max_events, not old.is_sampled)
    host = before.cpu_wait or 0, after.cpu_wait or 0
    device = NO_WAITS if before.on_gpu and after.on_gpu else host
    computing = device if before.kernels else host  # operators stand in for kernels
    step = Change.between(before.step, after.step, host)
    whole = Change.between(_whole(before, after), _whole(after, before), host)
    # What only one run records has not come or gone.
    operators, classes, modules = (
        _changes(first, second, computing) if first and second else ()
        for first, second in zip(before.model, after.model, strict=True)
    )
    return Comparison(
        before,
        after,
        step,
        whole,
        _budget(before.budget, after.budget, host, device),
        _changes(before.kernels, after.kernels, device, side_by_side=True),
        _changes(before.transfers, after.transfers, device),
        _changes(before.ranges, after.ranges, host),
        operators,
        classes,
        modules,
        tensor_changes(old, new, old_window, new_window),
        (
            *_unlike_devices(old, new),
            *_unlike_work(before, after),
            *_unlike_recordings(old, new),
            *_doubts(before, after, whole),
        ),
    )


def _whole(own: StepCosts, other: StepCosts) -> Level:
    """A stall that happens once weighs more on each step of a shorter run."""
    once_ns = sum(each.saving_ns or 0 for each in own.setbacks if len(each.steps or ()) == 1)
    more_ns = once_ns * max(1 / len(other.steps_ns) - 1 / len(own.steps_ns), 0)
    return own.whole._replace(high_ns=own.whole.high_ns and own.whole.high_ns + more_ns)


def _make_room(wanted: Store, other: Store) -> None:
    """Only one run's events are in memory at a time, unless the other is being watched."""
    if other is not wanted and not other.live:
        other.release()


def _has_steps(store: Store, window: Window | None, other: Store) -> bool:
    _make_room(store, other)
    return choose_scope(filled_ledger(store), None, window).steps is not None


def _budget(
    old: dict[str, Level], new: dict[str, Level], host: CpuWaits, device: CpuWaits
) -> tuple[NamedChange, ...]:
    return tuple(
        NamedChange(part, Change.between(old[part], new[part], host if part == "idle" else device))
        for part in old
        if part in new and (old[part].value_ns or new[part].value_ns)
    )


def _changes(
    old: dict[str, Cost], new: dict[str, Cost], waits: CpuWaits, side_by_side: bool = False
) -> tuple[NamedChange, ...]:
    """A crowded CPU slows all kernels alike, so `side_by_side` judges each against the rest."""
    old_ns, new_ns = (sum(run[x].level.value_ns for x in old.keys() & new) for run in (old, new))
    absent = Cost(NOTHING, 0)
    changes = []
    for name in old | new:
        before, after = old.get(name, absent), new.get(name, absent)
        rest_ns = old_ns - before.level.value_ns
        telling = side_by_side and rest_ns > _MIN_REST * old_ns
        others = (new_ns - after.level.value_ns) / rest_ns if telling else None
        change = Change.between(before.level, after.level, waits, others)
        changes.append(NamedChange(name, change, before.calls, after.calls))

    def importance(each: NamedChange) -> tuple[bool, int]:
        quiet = each.change.within_noise
        return quiet, -(each.change.new_ns if quiet else abs(each.change.delta_ns))

    return tuple(sorted(changes, key=importance))


def _unlike_devices(old: Store, new: Store) -> Iterator[str]:
    before, after = _devices(old), _devices(new)
    if before != after:
        yield f"The runs are not comparable: the old one ran on {before}, the new one on {after}."


def _unlike_recordings(old: Store, new: Store) -> Iterator[str]:
    if old.info.origin != new.info.origin:
        yield (
            f"Different tools recorded the runs ({old.info.origin} and {new.info.origin}), "
            "and each slows a program in its own way."
        )
    elif set(old.info.metrics) != set(new.info.metrics):
        differing = ", ".join(sorted(set(old.info.metrics) ^ set(new.info.metrics)))
        yield f"Only one of the runs collected {differing}."
    if old.is_sampled != new.is_sampled:
        yield "Only one run had --max-overhead, so its few traced steps stand for all of its steps."
    elif old.is_sampled:
        yield "Both runs had --max-overhead, so all but the step's length is of the traced steps."
    for side, store in (("old", old), ("new", new)):
        quality = store.quality()
        if quality.dropped or quality.skipped:
            yield f"The {side} run lacks {quality.dropped + quality.skipped:,} events."
        if not quality.complete and not store.live:
            yield f"The {side} run was cut short or killed."
        elif store.end and store.end.exit_code:
            yield f"The {side} run failed, with exit status {store.end.exit_code}."


def _devices(store: Store) -> str:
    names = [printable(device.name or "an unnamed device") for device in used_devices(store)]
    counted = [
        name if names.count(name) == 1 else f"{names.count(name)} × {name}"
        for name in sorted(set(names))
    ]
    return " and ".join(counted) or "no device"


def _unlike_work(old: StepCosts, new: StepCosts) -> Iterator[str]:
    before, after = (old.kernels, new.kernels) if old.kernels else (old.ranges, new.ranges)
    both = [*before.items(), *after.items()]
    total_ns = sum(cost.level.value_ns for _, cost in both)
    shared_ns = sum(cost.level.value_ns for name, cost in both if name in before and name in after)
    if shared_ns < _MIN_SHARED * total_ns:
        yield (
            f"The runs may not be comparable: only {percent(shared_ns, total_ns)} of their time "
            f"is in {'kernels' if old.kernels else 'ranges'} that both have."
        )
    if old.origin != new.origin:
        yield (
            f"The steps may not be comparable: the old run's are from {old.origin}, "
            f"the new run's from {new.origin}."
        )


def _doubts(old: StepCosts, new: StepCosts, step: Change) -> Iterator[str]:
    if max(old.cpu_wait or 0, new.cpu_wait or 0) >= _CROWDED:
        yield (
            f"The program waited for a CPU for {percent(old.cpu_wait, 1)} of the old run and "
            f"{percent(new.cpu_wait, 1)} of the new one. What that could explain counts as noise."
        )
    fewest = min(len(old.steps_ns), len(new.steps_ns))
    if old.origin is None:
        yield (
            "Steps were not found in both runs, so whole runs are compared and the noise is "
            "unknown. Mark steps with janusmon.step() or a repeating range."
        )
    elif fewest < _FEW_STEPS:
        yield f"One run has only {fewest} complete step(s); judging noise takes {_FEW_STEPS}."
    elif step.old_ns:
        before_ns, after_ns = float(np.mean(old.steps_ns)), float(np.mean(new.steps_ns))
        if after_ns / before_ns - step.new_ns / step.old_ns > _UNEVEN:
            yield (
                f"The mean step rose from {duration(before_ns)} to {duration(after_ns)}, which is "
                "more than the run explains: the machine was busier, or only some steps got slower."
            )
