"""Where each device's time goes: in the run, in each step, and in its longest gaps."""

from collections.abc import Sequence
from math import inf

from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Analysis, DeviceDiagnosis, Gap, HostCode
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.common.totals import Budget, BudgetPart, DeviceTotal
from janusmon.analysis.host.stacks import NOT_INSTRUMENTED
from janusmon.analysis.rules.wording import culprit, doing
from janusmon.model.units import duration
from janusmon.report.contents.topics.parts import findings, or_else, share, table
from janusmon.report.document import Cell, Section, Unit

_BUDGET = Unit.NS("span", *BudgetPart) + Unit.SHARE("busy")
_DEVICE = Unit.TEXT("device")
_IDLE = Unit.NS("nothing queued", "queued", "unknown")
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
    mean_step = "the mean step" + ", estimated from those traced" * diagnosis.is_estimated
    scope = mean_step if diagnosis.steps else diagnosis.scope
    kept = "events that are kept" if len(analysis.store.expired()) else "whole run"
    differing = [each for each in diagnosis.devices if each.budget not in whole]
    return [
        _budget(f"the {kept}", analysis.devices, 1),
        _budget(scope, differing, steps),
        table(
            f"Idle time of {scope}",
            _DEVICE + _IDLE + Unit.NAME("host, while nothing was queued"),
            (_idle(each, steps) for each in diagnosis.devices if each.budget.idle_ns),
        ),
    ]


def _budget(scope: str, devices: Sequence[DeviceTotal | DeviceDiagnosis], steps: int) -> Section:
    rows = ([each.label, *_cells(each.budget, steps)] for each in devices)
    return table(f"Time budget of {scope}", _DEVICE + _BUDGET, rows)


def _host(code: HostCode | None) -> str | None:
    return None if code is None else culprit(code) or NOT_INSTRUMENTED


def _idle(device: DeviceDiagnosis, steps: int) -> list[Cell]:
    times_ns = device.budget.nothing_queued_ns, device.budget.queued_ns, device.budget.unknown_ns
    return [device.label, *(round(time_ns / steps) for time_ns in times_ns), _host(device.host)]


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
