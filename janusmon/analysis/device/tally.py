"""A device's time between edges as the ledger's columns, and those columns added up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from janusmon.analysis.common.results import Cause, HostCause
from janusmon.analysis.common.totals import Budget
from janusmon.analysis.device.view import DeviceView
from janusmon.model.events import Events, Ints
from janusmon.model.intervals import Intervals
from janusmon.model.totals import Columns

ACTIVE_SHARE = 0.1
"""Of the busiest device's time. One that does less is not held to account."""

BUDGET_COLUMNS = Budget.__slots__[1:]
"""The span is the row's own duration."""

STARVED = "starved_ns"
"""The time with nothing queued in the gaps that are the host's doing."""


def idle_column(cause: Cause) -> str:
    return f"idle.{cause.name.lower()}_ns"


def starved_column(cause: HostCause) -> str:
    """The part of STARVED during which the host was at this."""
    return f"starved.{cause}_ns"


def cost_column(cause: HostCause) -> str:
    """All that this added to the step: the time that the device waited, and work that it caused."""
    return f"cost.{cause}_ns"


def between(time: Intervals, edges_ns: Ints) -> Ints:
    return np.diff(time.covered_before(edges_ns))


def disjoint(spans: Mapping[HostCause, Events]) -> dict[HostCause, Intervals]:
    found, taken = {}, Intervals.empty()
    for cause, events in spans.items():
        found[cause] = Intervals.of(events) - taken
        taken |= found[cause]
    return found


def tally(view: DeviceView, edges_ns: Ints, causes: Mapping[HostCause, Intervals]) -> Columns:
    """A row for each pair of neighbouring edges."""
    columns = dict(zip(BUDGET_COLUMNS, view.cover.between(edges_ns).T[1:], strict=True))
    idle, work = view.idle, view.submitted.work
    for why in np.unique(view.causes).tolist():
        gaps = view.causes == why
        time = Intervals.merge(idle.start_ns[gaps], idle.end_ns[gaps])
        columns[idle_column(Cause(why))] = between(time, edges_ns)
    starved = view.starved(causes)
    columns[STARVED] = between(starved, edges_ns)
    for cause, time in causes.items():
        columns[starved_column(cause)] = between(starved & time, edges_ns)
        cost = time
        if view.is_device or cause == HostCause.WAITING_FOR_INPUT:
            cost = view.cover.nothing_queued & time
        if view.is_device and cause.launches_work:
            launch_ns = view.submitted.start_ns
            inside = time.covered_before(launch_ns + 1) > time.covered_before(launch_ns)
            cost |= Intervals.of(work[inside & view.submitted.known])
        columns[cost_column(cause)] = between(cost, edges_ns)
    return columns


@dataclass(frozen=True, slots=True, eq=False)
class Account:
    """One device over the window of the findings. With no device, a process's operators."""

    source: int
    device: int | None
    label: str
    span_ns: int
    sums: Mapping[str, int]

    def __getitem__(self, column: str) -> int:
        return self.sums.get(column, 0)

    @property
    def budget(self) -> Budget:
        return Budget(self.span_ns, *(self[column] for column in BUDGET_COLUMNS))

    @property
    def idle_by_cause(self) -> dict[Cause, int]:
        """Largest first."""
        found = [(cause, self[idle_column(cause)]) for cause in Cause]
        return dict(sorted((each for each in found if each[1]), key=lambda each: -each[1]))

    @property
    def starved_by_cause(self) -> dict[HostCause, int]:
        found = {cause: self[starved_column(cause)] for cause in HostCause}
        found[HostCause.HOST_CODE] += self[STARVED] - sum(found.values())
        return {cause: time_ns for cause, time_ns in found.items() if time_ns > 0}
