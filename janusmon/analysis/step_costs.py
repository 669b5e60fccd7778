"""What one undisturbed step of a run costs, in all and for each kernel, copy and range."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from janusmon.analysis.change import Level, level
from janusmon.analysis.columns import groups
from janusmon.analysis.host import PROFILER_STEP
from janusmon.analysis.results import Budget
from janusmon.analysis.scene import Scene
from janusmon.model.entities import Device
from janusmon.model.events import RANGES, WORK, Direction, Events, Flag, Ints, Kind, Mask
from janusmon.model.intervals import Window
from janusmon.store.store import Store

_MAX_STEPS = 2000  # the last ones
_MAX_NAMES = 5000  # of each class, those with most time
_GPU_APIS = "cuda", "rocm"
_MAX_SAMPLE_NS = 10**10
_MAX_WAIT = 0.99
_PARTS = {
    "compute": "compute_ns",
    "exposed comm": "exposed_comm_ns",
    "exposed copy": "exposed_copy_ns",
    "idle": "idle_ns",
    "missing": "missing_ns",
}


class Cost(NamedTuple):
    level: Level
    calls: float  # in a step


@dataclass(frozen=True, slots=True, eq=False)
class StepCosts:
    """With no `origin` there are no steps, and the whole run counts as one."""

    title: str
    origin: str | None
    steps_ns: Ints
    step: Level
    cpu_wait: float | None  # the share of the time spent waiting for a CPU
    on_gpu: bool  # so that device work is known not to have waited for one
    budget: dict[str, Level]
    kernels: dict[str, Cost]
    transfers: dict[str, Cost]
    ranges: dict[str, Cost]


class _Rows(NamedTuple):
    """Events, or totals of them, each in a step."""

    kind: Ints
    name: Ints
    flags: Ints
    step: Ints
    calls: Ints
    total_ns: Ints


def step_costs(scene: Scene, window: Window | None, by_step: bool) -> StepCosts:
    """The costs in the scene that was loaded for a window, or for a whole run."""
    store, steps = scene.store, scene.steps if by_step else None
    if steps is not None:
        edges_ns = steps.edges_ns[-_MAX_STEPS - 1 :]
        rows = _by_step(scene.events, edges_ns)
        budgets = [view.diagnosis(steps, scene.has_device).step_budgets for view in scene.views]
    else:
        span = window or store.extent(WORK) or store.extent(RANGES) or Window(0, 0)
        edges_ns, rows = np.array(span), _whole(store, window)
        budgets = [(view.budget,) for view in scene.views if scene.window == span]
    steps_ns = np.diff(edges_ns)

    def costs(chosen: Mask, keys: Ints, label: Callable[[int], str]) -> dict[str, Cost]:
        return _costs(_Rows(*(column[chosen] for column in rows)), keys[chosen], label, steps_ns)

    name = store.catalog.names.__getitem__
    ranges = costs(np.isin(rows.kind, RANGES), rows.name, name)
    return StepCosts(
        store.info.title,
        steps.origin if steps else None,
        steps_ns,
        level(steps_ns.astype(np.float64)),
        _cpu_wait(store, Window(int(edges_ns[0]), int(edges_ns[-1]))),
        all(device.api in _GPU_APIS for device in used_devices(store)),
        _budget(budgets),
        costs(rows.kind == Kind.KERNEL, rows.name, name),
        costs(rows.kind == Kind.COPY, rows.flags & Flag.DIRECTION, lambda x: Direction(x).name),
        {name: cost for name, cost in ranges.items() if not PROFILER_STEP.match(name)},
    )


def used_devices(store: Store) -> list[Device]:
    totals = store.totals()
    used = np.unique(store.catalog.lane_devices()[totals.lane[totals.is_kind(*WORK)]])
    return [store.catalog.devices[device] for device in used[used >= 0]]


def _cpu_wait(store: Store, window: Window) -> float | None:
    """On the most crowded host. Each sample covers the time since the one before."""
    gauges = store.events(Window(window.start_ns, window.end_ns + _MAX_SAMPLE_NS), [Kind.GAUGE])
    gauges = gauges[gauges.name == store.catalog.find_name("cpu_wait_percent")]
    shares = [
        float(np.average(gauges.sample[rows], weights=covers_ns)) / 100
        for _, rows in groups(gauges.lane)
        if (
            covers_ns := np.diff(gauges.start_ns[rows].clip(*window), prepend=window.start_ns)
        ).any()
    ]
    return min(max(shares), _MAX_WAIT) if shares else None


def _by_step(events: Events, edges_ns: Ints) -> _Rows:
    window = Window(int(edges_ns[0]), int(edges_ns[-1]))
    events = events[events.is_kind(*WORK, *RANGES) & window.holds(events.start_ns)]
    step = np.searchsorted(edges_ns, events.start_ns, side="right") - 1
    kind, name, flags = np.array([events.kind, events.name, events.flags], dtype=np.int64)
    return _Rows(kind, name, flags, step, np.ones_like(step), events.duration_ns)


def _whole(store: Store, window: Window | None) -> _Rows:
    totals = store.totals(window)
    calls, total_ns = totals.rows["count"], totals.rows["total_ns"]
    return _Rows(totals.kind, totals.name, totals.flags, np.zeros_like(calls), calls, total_ns)


def _costs(rows: _Rows, keys: Ints, label: Callable[[int], str], steps_ns: Ints) -> dict[str, Cost]:
    """The undisturbed time of a call, by the calls in a step: so rare kernels count too."""
    steps = len(steps_ns)
    costs = {}
    for key, own in nlargest(_MAX_NAMES, groups(keys), lambda each: rows.total_ns[each[1]].sum()):
        calls = np.bincount(rows.step[own], rows.calls[own], steps)
        total_ns = np.bincount(rows.step[own], rows.total_ns[own], steps)
        count = float(calls.mean())
        per_call = level(total_ns[calls > 0] / calls[calls > 0])
        costs[label(key)] = Cost(per_call.times(count), count)
    return costs


def _budget(by_device: Sequence[Sequence[Budget]]) -> dict[str, Level]:
    steps = min(map(len, by_device), default=0)
    if not steps:
        return {}
    return {
        part: level(
            np.mean([[getattr(each, field) for each in own[-steps:]] for own in by_device], axis=0)
        )
        for part, field in _PARTS.items()
    }
