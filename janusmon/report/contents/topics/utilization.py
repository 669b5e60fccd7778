"""Where each device's time goes: in the run, in each step, and in its longest gaps."""

from math import inf

from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Analysis, Gap, HostCode
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.common.totals import Budget, BudgetPart
from janusmon.analysis.host.stacks import NOT_INSTRUMENTED
from janusmon.analysis.rules.wording import culprit, doing
from janusmon.model.units import duration
from janusmon.report.contents.topics.parts import findings, or_else, share, table
from janusmon.report.document import Cell, Section, Unit

_BUDGET = Unit.NS("span", *BudgetPart) + Unit.SHARE("busy")
_DEVICE = Unit.TEXT("device")
_GAPS = 10


def sections(analysis: Analysis) -> list[Section]:
    found = [
        *budgets(analysis),
        _reported(analysis),
        _gaps(analysis),
        _steps(analysis),
        _stages(analysis),
        findings(analysis, Topic.UTILIZATION),
    ]
    return or_else(found, "The run has no timeline of device work or operators.")


def _reported(analysis: Analysis) -> Section:
    kernels = (analysis.info.reported or {}).get("kernels", {})
    return table(
        "Utilization, as the profile reports it",
        Unit.NAME("kernel", "device") + Unit.SHARE("used"),
        (
            (name, None if row.get("device") is None else str(row["device"]), used / 100)
            for name, row in kernels.items()
            if isinstance(used := row.get("utilization_percent"), int | float) and 0 <= used < inf
        ),
    )


def budgets(analysis: Analysis) -> list[Section]:
    diagnosis = analysis.diagnosis
    steps = len(diagnosis.steps) if diagnosis.steps else 1
    whole = {each.budget for each in analysis.devices}
    estimated = ", estimated from those traced" * diagnosis.is_estimated
    kept = "events that are kept" if len(analysis.store.expired()) else "whole run"
    return [
        table(
            f"Time budget of the {kept}",
            _DEVICE + _BUDGET,
            ([each.label, *_cells(each.budget)] for each in analysis.devices),
        ),
        table(
            f"Time budget of the mean step{estimated}"
            if diagnosis.steps
            else f"Time budget of {diagnosis.scope}",
            _DEVICE + _BUDGET,
            (
                [each.label, *_cells(each.budget, steps)]
                for each in diagnosis.devices
                if each.budget not in whole
            ),
        ),
        table(
            f"Idle time of the mean step{estimated}"
            if diagnosis.steps
            else f"Idle time of {diagnosis.scope}",
            _DEVICE
            + Unit.NS("nothing queued", "queued", "unknown")
            + Unit.NAME("host, while nothing was queued"),
            (
                [
                    each.label,
                    *(round(time_ns / steps) for time_ns in _idle(each.budget)),
                    _host(each.host),
                ]
                for each in diagnosis.devices
                if each.budget.idle_ns
            ),
        ),
    ]


def _host(code: HostCode | None) -> str | None:
    return None if code is None else culprit(code) or NOT_INSTRUMENTED


def _idle(budget: Budget) -> tuple[int, int, int]:
    return budget.nothing_queued_ns, budget.queued_ns, budget.unknown_ns


def _cells(budget: Budget, steps: int = 1) -> list[Cell]:
    times_ns = budget.span_ns, *budget.parts.values()
    return [
        *(round(time_ns / steps) for time_ns in times_ns),
        share(budget.busy_ns, budget.span_ns - budget.missing_ns),
    ]


def _gaps(analysis: Analysis) -> Section:
    diagnosis = analysis.diagnosis
    return table(
        f"Longest gaps, in {diagnosis.detail_scope}",
        Unit.NS("at", "idle", "nothing queued")
        + Unit.TEXT("cause")
        + Unit.NAME("host", "next work"),
        (_gap(gap, diagnosis.window.start_ns) for gap in diagnosis.gaps[:_GAPS]),
        *(
            f"{each.label.capitalize()} had nothing queued for "
            f"{duration(each.budget.nothing_queued_ns)}. "
            f"{doing(each.host)}"
            for each in diagnosis.devices
            if each.host
        ),
    )


def _gap(gap: Gap, origin_ns: int) -> list[Cell]:
    times = gap.window.start_ns - origin_ns, gap.window.duration_ns, gap.nothing_queued_ns
    return [*times, gap.cause.text, _host(gap.host), brief(gap.after)]


def _steps(analysis: Analysis) -> Section:
    steps = analysis.diagnosis.steps
    return table(
        "Time budget of each step",
        Unit.TEXT("step") + _DEVICE + _BUDGET,
        (
            [number, device.label, *_cells(budget)]
            for device in analysis.diagnosis.devices
            if steps and device.step_budgets
            for number, budget in zip(
                steps.numbers[-len(device.step_budgets) :].tolist(),
                device.step_budgets,
                strict=True,
            )
        ),
    )


def _stages(analysis: Analysis) -> Section:
    return table(
        f"Stages, in {analysis.diagnosis.detail_scope}",
        Unit.NAME("range") + Unit.COUNT("calls") + Unit.NS("on the host", "device work launched"),
        ((s.name, s.count, s.host_ns, s.device_ns) for s in analysis.diagnosis.stages),
    )
