"""The report of `janus profile compare`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from janusmon.analysis.compare.change import Change
from janusmon.analysis.compare.comparison import Comparison, NamedChange
from janusmon.analysis.compare.gate import Verdict, causes, signed
from janusmon.analysis.compare.step_costs import StepCosts
from janusmon.analysis.compare.tensors import TensorChange
from janusmon.model.entities import Attributes
from janusmon.model.units import duration, percent
from janusmon.report.document import Cell, Element, Report, Section, Table, Unit
from janusmon.report.drawing.charts import Chart, Series
from janusmon.report.drawing.plots import PageSection, figure

_SCHEMA = 1
_ROWS = 12
_TIMES = Unit.NS("old", "new", "delta", "noise") + Unit.TEXT("change")


def report(comparison: Comparison, verdict: Verdict, old: str, new: str) -> Report:
    sections = [Section("Result", list(_result(comparison, verdict))), *_tables(comparison)]
    return Report(f"{old} → {new}", sections, _data(comparison, verdict), comparison.warnings)


def drawn(comparison: Comparison) -> list[PageSection]:
    sides = {"old": comparison.old.steps_ns, "new": comparison.new.steps_ns}
    series = [Series(side, np.arange(len(ns)) + 1, ns) for side, ns in sides.items()]
    chart = Chart("The time of each step", "line", series, Unit.COUNT, Unit.NS)
    return [PageSection("Steps", [figure([chart])])] if len(comparison.new.steps_ns) > 1 else []


def tiles(comparison: Comparison, verdict: Verdict) -> list[tuple[str, str]]:
    step, unit = comparison.step, "step" if comparison.per_step else "run"
    found = [(f"Old {unit}", duration(step.old_ns)), (f"New {unit}", duration(step.new_ns))]
    found.append(("Change", _outcome(step, "within noise")))
    if comparison.old.setbacks or comparison.new.setbacks:
        found.append(("With stalls", _outcome(comparison.whole, "within noise")))
    return found + [("Gate", "failed" if verdict.failures else "passed")] * verdict.gated


def _result(comparison: Comparison, verdict: Verdict) -> Iterator[Element]:
    step = comparison.step
    noise = "unknown" if step.noise_ns is None else duration(step.noise_ns)
    subject = "An undisturbed step" if comparison.per_step else "The run"
    yield f"{subject} {_went(step)}. The noise is {noise}."
    if comparison.old.setbacks or comparison.new.setbacks:
        yield f"With its share of the stalls and slow stretches, it {_went(comparison.whole)}."
    named = "; ".join(causes(comparison))
    if named and not any(named in failure for failure in verdict.failures):
        yield f"What changed: {named}."
    for failure in verdict.failures:
        yield f"FAILED: {failure}"
    if verdict.gated and not verdict.failures:
        yield from _passed(step, verdict)


def _passed(step: Change, verdict: Verdict) -> Iterator[str]:
    checks = []
    if verdict.fail_above is not None:
        checks.append(f"no slowdown beyond noise is above {100 * verdict.fail_above:g}%")
    if verdict.tolerance is not None:
        checks.append(f"no tensor differs by more than {verdict.tolerance:g}")
    yield f"Passed: {', and '.join(checks)}."
    if (step.noise_ns or 0) > (verdict.fail_above or math.inf) * step.old_ns:
        hidden = percent(step.noise_ns, step.old_ns)
        yield f"But the noise is larger than that: it could hide a slowdown of {hidden}."


def _went(change: Change) -> str:
    direction = "slower" if change.delta_ns > 0 else "faster"
    verdict = "no change beyond noise" if change.within_noise else direction
    old, new = duration(change.old_ns), duration(change.new_ns)
    return f"went from {old} to {new} ({signed(change)}): {verdict}"


def _outcome(change: Change, within_noise: str = "~") -> str:
    if change.within_noise:
        return within_noise
    return "new" if change.share is None else f"{change.share:+.1%}"


def _times(change: Change) -> list[Cell]:
    return [change.old_ns, change.new_ns, change.delta_ns, change.noise_ns, _outcome(change)]


def _tables(comparison: Comparison) -> Iterator[Section]:
    per = "a step" if comparison.per_step else "the run"
    rows = [["total", *_times(comparison.step)]]
    rows += [[part.name, *_times(part.change)] for part in comparison.budget]
    blocks: list[Element] = [Table(Unit.TEXT("part") + _TIMES, rows)]
    if comparison.per_step:
        blocks.append(
            "Each time is its own 10th percentile over the steps, so the parts need not add up. "
            "~ is a change within noise."
        )
    yield Section(f"Time in {per}", blocks)
    if comparison.per_step:
        yield Section("All steps", [_spread(comparison)])
    if comparison.old.setbacks or comparison.new.setbacks:
        yield Section("Stalls and slow stretches", [_setbacks(comparison)])
    yield from _by_name(comparison, per)
    if comparison.tensors:
        yield Section("Tensors", [_tensors(comparison.tensors)])


def _by_name(comparison: Comparison, per: str) -> Iterator[Section]:
    operators = comparison.operators * bool(comparison.kernels)
    kept = [each for each in comparison.kernels if each.old_count and each.new_count]
    for title, noun, changes in (
        ("Classes of kernel", "class", comparison.classes * (len(comparison.classes) > 1)),
        ("Modules", "module", comparison.modules),
        ("Operators, by their kernels' time", "operator", operators),
        ("Kernels", "kernel", kept),
        ("Copies", "direction", comparison.transfers),
        ("Ranges and operators", "range", comparison.ranges),
    ):
        if changes:
            yield Section(f"{title}, in {per}", [_named(noun, changes)])
    for verb, changes in (("came", comparison.came), ("went", comparison.went)):
        if changes:
            yield Section(f"Kernels that {verb}", [_one_sided(changes)])


def _named(noun: str, changes: Sequence[NamedChange]) -> Table:
    rows = [[each.name, *_times(each.change), each.old_count, each.new_count] for each in changes]
    return Table(Unit.NAME(noun) + _TIMES + Unit.NUMBER("old calls", "new calls"), rows, _ROWS)


def _one_sided(changes: Sequence[NamedChange]) -> Table:
    columns = Unit.NAME("kernel") + Unit.NS("time") + Unit.NUMBER("calls")
    rows: list[list[Cell]] = [
        [each.name, abs(each.change.delta_ns), each.old_count or each.new_count] for each in changes
    ]
    return Table(columns, rows, _ROWS)


def _statistics(run: StepCosts) -> dict[str, int]:
    p50_ns, p95_ns = np.quantile(run.steps_ns, [0.5, 0.95], method="inverted_cdf").tolist()
    mean_ns = round(float(run.steps_ns.mean()))
    return {"steps": len(run.steps_ns), "p50_ns": p50_ns, "mean_ns": mean_ns, "p95_ns": p95_ns}


def _spread(comparison: Comparison) -> Table:
    times = Unit.NS("median", "mean", "p95")
    rows: list[list[Cell]] = [
        [side, *_statistics(run).values(), run.origin]
        for side, run in (("old", comparison.old), ("new", comparison.new))
    ]
    return Table(Unit.TEXT("run") + Unit.COUNT("steps") + times + Unit.TEXT("found from"), rows)


def _setbacks(comparison: Comparison) -> Table:
    rows: list[list[Cell]] = [
        [side, each.saving_ns, (each.saving_ns or 0) // len(run.steps_ns), each.summary]
        for side, run in (("old", comparison.old), ("new", comparison.new))
        for each in run.setbacks
    ]
    return Table(Unit.TEXT("run") + Unit.NS("lost", "a step") + Unit.TEXT("finding"), rows)


def _tensors(changes: Sequence[TensorChange]) -> Table:
    def both(change: TensorChange, key: str) -> list[Cell]:
        sides: tuple[Attributes, ...] = change.old or {}, change.new or {}
        return [side.get(key) for side in sides]

    numbers = Unit.NUMBER("old mean", "new mean", "difference")
    rows = [
        [
            each.name,
            " → ".join(dict.fromkeys(str(dtype or "absent") for dtype in both(each, "dtype"))),
            *both(each, "mean"),
            each.difference,
            each.mismatch or "",
        ]
        for each in changes
    ]
    return Table(Unit.TEXT("tensor", "type") + numbers + Unit.TEXT("note"), rows, 2 * _ROWS)


def _change_data(change: Change) -> dict[str, Any]:
    keys = "old_ns", "new_ns", "delta_ns", "noise_ns", "within_noise"
    return {key: getattr(change, key) for key in keys}


def _data(comparison: Comparison, verdict: Verdict) -> dict[str, Any]:
    def listed(changes: Sequence[NamedChange]) -> list[dict[str, Any]]:
        return [
            {"name": each.name, **_change_data(each.change)}
            | {"old_count": each.old_count, "new_count": each.new_count}
            for each in changes
        ]

    def described(run: StepCosts) -> dict[str, Any]:
        keys = "rule", "saving_ns", "summary", "cause", "name"
        found = [{key: getattr(each, key) for key in keys} for each in run.setbacks]
        return {"title": run.title, **_statistics(run), "setbacks": found}

    tensor_keys = "name", "old", "new", "difference", "mismatch"
    tensors = [{key: getattr(each, key) for key in tensor_keys} for each in comparison.tensors]
    return {
        "warnings": comparison.warnings,
        "schema": _SCHEMA,
        "per_step": comparison.per_step,
        "old": described(comparison.old),
        "new": described(comparison.new),
        "step": _change_data(comparison.step),
        "step_with_setbacks": _change_data(comparison.whole),
        "causes": causes(comparison),
        "budget": [{"name": each.name, **_change_data(each.change)} for each in comparison.budget],
        "kernels": listed(comparison.kernels),
        "came": [each.name for each in comparison.came],
        "went": [each.name for each in comparison.went],
        "transfers": listed(comparison.transfers),
        "ranges": listed(comparison.ranges),
        "operators": listed(comparison.operators),
        "classes": listed(comparison.classes),
        "modules": listed(comparison.modules),
        "tensors": msgspec.json.decode(msgspec.json.encode(tensors)),  # NaN and infinity to null
        "passed": not verdict.failures if verdict.gated else None,
        "failures": verdict.failures,
    }
