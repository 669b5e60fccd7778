"""What a step of a run costs: in all, by part of the budget, and by kernel, copy and range."""

from dataclasses import dataclass

import numpy as np

from janusmon.analysis.common.columns import gauge_mean, groups
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.compare.change import Level, level
from janusmon.analysis.compare.model_costs import ModelCosts, model_costs
from janusmon.analysis.compare.named_costs import Cost, in_a_step, in_all
from janusmon.analysis.compare.setbacks import level_with, setbacks
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import MAX_EVENTS
from janusmon.analysis.steps.budgets import budget_parts
from janusmon.analysis.steps.pace import usual
from janusmon.analysis.steps.sampling import evened
from janusmon.analysis.steps.scope import StepScope
from janusmon.model.entities import Device
from janusmon.model.events import RANGES, WORK, Ints, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.hardware.vendors import vendor_of
from janusmon.model.intervals import Window
from janusmon.model.ledger import Measure
from janusmon.store.store import Store

_MIN_STEPS, _MAX_STEPS = 10, 2000  # the last ones, from which kernels are costed
_DETAIL_EVENTS = 20_000  # the ledger has all that the rules need of a run with steps
_MAX_SAMPLE_NS = 10**10
_MAX_WAIT = 0.99


@dataclass(frozen=True, slots=True, eq=False)
class StepCosts:
    """With no `origin` there are no steps, and the whole run counts as one."""

    title: str
    origin: str | None
    steps_ns: Ints
    step: Level  # undisturbed
    whole: Level  # with its share of the setbacks
    setbacks: tuple[Finding, ...]
    cpu_wait: float | None  # the share of the time spent waiting for a CPU
    on_gpu: bool  # so that device work is known not to have waited for one
    budget: dict[str, Level]
    kernels: dict[str, Cost]
    transfers: dict[str, Cost]
    ranges: dict[str, Cost]
    model: ModelCosts


def step_costs(
    store: Store, window: Window | None, by_step: bool, max_events: int, as_traced: bool
) -> StepCosts:
    """Of every step in a window, or in a run. The last `max_events` give the costs by name.

    Where only some were traced, each is taken to have paid for it if `as_traced`, and else none.
    """
    inquiry = Inquiry.of(store, window, None, None, _DETAIL_EVENTS if by_step else MAX_EVENTS)
    scope, steps = inquiry.scope, inquiry.steps if by_step else None
    on_gpu = all(vendor_of(device).apart_from_host for device in used_devices(store))
    tracing_ns = 0
    if steps is not None:
        span, steps_ns = steps.window, evened(scope.lead, steps.durations_ns)
        traced = scope.traced_by_all
        if as_traced and scope.sampled and traced.any():
            tracing_ns = max(usual(steps.durations_ns[traced]) - usual(steps_ns), 0)
            steps_ns = steps_ns + tracing_ns
        count = np.clip(
            max_events // max(sum(scope.row_events.values()), 1), _MIN_STEPS, _MAX_STEPS
        )
        first = min([max(len(steps) - int(count), 0), *np.flatnonzero(traced)[-_MIN_STEPS:][:1]])
        edges_ns = steps.edges_ns[first:]
        named, budget = in_a_step(store, edges_ns, traced[first:]), _budget(scope)
        model = model_costs(store, Window(*edges_ns[[0, -1]].tolist()), edges_ns, traced[first:])
    else:
        span = window or store.extent(WORK) or store.extent([*RANGES, Kind.WARP]) or Window(0, 0)
        named, model = in_all(store, window), model_costs(store, window)
        # A profile that has no timeline has only the sum of its work.
        work = *named.kernels.values(), *named.transfers.values()
        steps_ns = np.array([span.duration_ns or round(sum(x.level.value_ns for x in work))])
        parts = [[*x.budget.parts.values()] for x in inquiry.measured if inquiry.window == span]
        means_ns = np.mean(parts, axis=0, keepdims=True).T if parts else ()
        budget = dict(zip(BudgetPart, map(level, means_ns), strict=False))
    step = level(steps_ns.astype(np.float64))
    found = setbacks(inquiry, on_gpu) if steps else ()
    return StepCosts(
        store.title,
        steps.origin if steps else None,
        steps_ns,
        step,
        level_with(found, inquiry, tracing_ns) if steps else step,
        found,
        _cpu_wait(store, span),
        on_gpu,
        budget,
        *named,
        model,
    )


def used_devices(store: Store) -> list[Device]:
    used = np.unique(store.catalog.lane_devices()[store.totals().where(*WORK).lane])
    return [store.catalog.devices[device] for device in used[used >= 0]]


def _cpu_wait(store: Store, window: Window) -> float | None:
    """On the most crowded host."""
    gauges = store.events(Window(window.start_ns, window.end_ns + _MAX_SAMPLE_NS), [Kind.GAUGE])
    gauges = gauges[gauges.name == store.catalog.find_name(Gauge.CPU_WAIT)]
    means = (gauge_mean(gauges[rows], window) for _, rows in groups(gauges.lane))
    shares = [mean / 100 for mean in means if mean is not None]
    return min(max(shares), _MAX_WAIT) if shares else None


def _budget(scope: StepScope) -> dict[str, Level]:
    """Each part of a step, as the mean of the devices."""
    times_ns = {part: np.zeros(len(scope.lead)) for part in BudgetPart}
    devices = np.zeros(len(scope.lead))
    for source, rows in scope.rows.items():
        places = scope.places(source)
        for device in rows.devices if rows.origin.measure != Measure.NOTHING else ():
            np.add.at(devices, places, 1)
            for part, time_ns in zip(BudgetPart, budget_parts(rows, [device]), strict=True):
                np.add.at(times_ns[part], places, time_ns)
    some = (devices > 0) & scope.traced_by_all
    return {
        part: level(each[some] / devices[some]) for part, each in times_ns.items() if some.any()
    }
