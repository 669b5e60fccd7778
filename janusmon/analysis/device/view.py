"""One device in a window: its work, its gaps and their causes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from janusmon.analysis.common.columns import covered, percentile, sums
from janusmon.analysis.common.results import (
    Cause,
    DeviceDiagnosis,
    Gap,
    HostCause,
    HostCode,
    Instance,
    Steps,
)
from janusmon.analysis.common.totals import Budget
from janusmon.analysis.device import idle_causes
from janusmon.analysis.device.budget import Cover, Idle
from janusmon.analysis.device.idle_causes import Causes
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.device.operators_as_work import host_collectives
from janusmon.analysis.device.replay import DeviceReplay
from janusmon.analysis.host.stacks import Host
from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Ints, Kind, Mask
from janusmon.model.hardware.vendors import Words, vendor_of
from janusmon.model.intervals import Intervals, Window

MAX_STEP_BUDGETS = 500


@dataclass(frozen=True, eq=False)
class DeviceView:
    window: Window
    submitted: Submitted  # the work that touches the window, and what came just before and after
    cover: Cover
    idle: Idle  # clipped to the window, and without the gaps that hold missing time
    causes: Causes
    blocking: Events
    syncs: Ints  # for each gap, the row in `blocking` of the call behind it, or -1
    host: Host
    is_device: bool  # or else a process's operators stand in for one
    device: int | None = None
    label: str = ""

    @classmethod
    def of(
        cls,
        submitted: Submitted,
        window: Window,
        lost: Intervals,
        events: Events,
        kernels: Window | None,
        host: Host,
        is_device: bool,
    ) -> DeviceView:
        """`events` are those around the work; with no device, only the process's own.

        If `kernels` is given, the gaps before and after it are start-up and tear-down.
        """
        idle = Idle.between(submitted, int(submitted.work.start_ns[0]))
        cover = Cover.of(submitted, idle, lost, host.catalog)
        if is_device:
            blocking = idle_causes.with_blocked_copies(events, submitted)
            syncs = idle_causes.syncs_behind(submitted, idle, blocking)
            why = idle_causes.device_causes(submitted, idle, syncs, blocking)
        else:
            blocking = Events.empty()
            syncs = np.full(len(idle), -1, dtype=np.int64)
            joins_ns = host_collectives(events, host.catalog).start_ns
            why = idle_causes.operator_causes(idle, joins_ns, events.only(Kind.STEP).start_ns)
        if kernels is not None:
            outside = (idle.end_ns <= kernels.start_ns) | (idle.start_ns >= kernels.end_ns)
            why[outside] = Cause.START_UP
        edges = [edge.clip(*window) for edge in (idle.start_ns, idle.submitted_ns, idle.end_ns)]
        keep = (edges[2] > edges[0]) & (covered(lost, idle.start_ns, idle.end_ns) == 0)
        clipped = Idle(edges[0][keep], edges[1][keep], edges[2][keep], idle.after[keep])
        why, syncs = why[keep], syncs[keep]
        return cls(window, submitted, cover, clipped, why, blocking, syncs, host, is_device)

    @property
    def catalog(self) -> Catalog:
        return self.host.catalog

    @cached_property
    def source(self) -> int:
        """The process that gives it most work."""
        return int(np.bincount(self.catalog.lane_sources()[self.submitted.work.lane]).argmax())

    @property
    def words(self) -> Words:
        """Those of the device's vendor."""
        if self.device is None:
            return Words()
        return vendor_of(self.catalog.devices[self.device]).words

    def late(self, gaps: Ints) -> Intervals:
        """When nothing was queued, in these gaps."""
        return Intervals.merge(self.idle.start_ns[gaps], self.idle.submitted_ns[gaps])

    def starved(self, causes: Mapping[HostCause, Intervals]) -> Intervals:
        """When nothing was queued by the host's doing. A wait does not excuse a known cause."""
        known = Intervals.union(time for cause, time in causes.items() if not cause.launches_work)
        late = self.late(self.gaps_with(Cause.HOST))
        return late | (self.late(self.gaps_with(Cause.SYNC)) & known) if len(known) else late

    @cached_property
    def replay(self) -> DeviceReplay:
        parts = self.cover, self.idle, self.causes, self.blocking
        return DeviceReplay.of(self.submitted, self.window, *parts)

    @cached_property
    def budget(self) -> Budget:
        return self.cover.budgets(np.array(self.window))[0]

    @cached_property
    def inside(self) -> Submitted:
        """The work that starts in the window."""
        return self.submitted[self.window.holds(self.submitted.work.start_ns)]

    @property
    def gap_ns(self) -> Ints:
        return self.idle.end_ns - self.idle.start_ns

    @property
    def late_ns(self) -> Ints:
        """How long nothing was queued in each gap."""
        return self.idle.submitted_ns - self.idle.start_ns

    def gaps_with(self, cause: Cause) -> Ints:
        return np.flatnonzero(self.causes == int(cause))

    def exposed_ns(self, work: Events, behind: Intervals) -> Ints:
        """For each piece of work, its time in the window during which `behind` is not running."""
        start_ns, end_ns = (edge.clip(*self.window) for edge in (work.start_ns, work.end_ns))
        exposed_ns: Ints = end_ns - start_ns - covered(behind, start_ns, end_ns)
        return exposed_ns

    def host_code(self, gaps: Ints | Mask, during: Intervals | None = None) -> HostCode | None:
        """What the thread that held up these gaps most was doing while nothing was queued."""
        lanes = self.submitted.lane[self.idle.after[gaps]]
        start_ns, end_ns = self.idle.start_ns[gaps], self.idle.submitted_ns[gaps]
        for lane, _, _ in sums(lanes, end_ns - start_ns):
            if lane >= 0:
                own = lanes == lane
                time = Intervals.merge(start_ns[own], end_ns[own])
                return self.host.code(lane, time if during is None else time & during)
        return None

    def gap(self, row: int) -> Gap:
        work, names = self.submitted.work, self.catalog.names
        after = int(self.idle.after[row])
        host_lane = int(self.submitted.lane[after])
        return Gap(
            self.device,
            Window(int(self.idle.start_ns[row]), int(self.idle.end_ns[row])),
            Cause(self.causes[row]),
            int(self.idle.submitted_ns[row] - self.idle.start_ns[row]) if host_lane >= 0 else None,
            names[work.name[work.end_ns[:after].argmax()]] if after else None,
            names[work.name[after]],
            int(work.lane[after]),
            host_lane if host_lane >= 0 else None,
            self.host_code(np.array([row])),
        )

    def typical_instance(self, gaps: Ints) -> Instance:
        """The gap in which the middle of these gaps' time falls, when they are sorted by length."""
        gaps = gaps[np.argsort(self.gap_ns[gaps], kind="stable")]
        through_ns = np.cumsum(self.gap_ns[gaps])
        gap = self.gap(int(gaps[np.searchsorted(through_ns, through_ns[-1] / 2)]))
        if gap.host_lane is None:
            return Instance(gap.window, gap.lane)
        middle_ns = gap.window.start_ns + (gap.nothing_queued_ns or 0) // 2
        stack = self.host.stack_at(gap.host_lane, middle_ns)
        return Instance(gap.window, gap.lane, stack, gap.host_lane)

    def queue_depth(self) -> tuple[Ints, Ints]:
        """The times at which the count of work launched and not started changes, and the count."""
        launched = self.submitted[self.submitted.known]
        start_ns = launched.work.start_ns
        time_ns = np.append(np.minimum(launched.start_ns, start_ns), start_ns)
        order = np.argsort(time_ns, kind="stable")
        return time_ns[order], np.cumsum(np.where(order < len(launched), 1, -1))

    def diagnosis(self, steps: Steps | None) -> DeviceDiagnosis:
        launched = self.inside[self.inside.known & self.is_device]
        delay_ns = np.maximum(launched.work.start_ns - launched.end_ns, 0)
        depth_mean, depth_max = self._depths() if len(launched) else (None, None)
        return DeviceDiagnosis(
            self.device,
            self.label,
            self.budget,
            self.cover.budgets(steps.edges_ns[-MAX_STEP_BUDGETS - 1 :]) if steps else (),
            {Cause(cause): gap_ns for cause, _, gap_ns in sums(self.causes, self.gap_ns)},
            self.host_code(self.late_ns > 0),
            percentile(delay_ns, 0.5) if len(launched) else None,
            percentile(delay_ns, 0.95) if len(launched) else None,
            depth_mean,
            depth_max,
            int((launched.start_ns - launched.work.start_ns).max(initial=0)),
        )

    def _depths(self) -> tuple[float, int]:
        time_ns, depth = self.queue_depth()
        held_ns = np.diff(time_ns.clip(*self.window))
        mean = float((held_ns * depth[:-1].astype(float)).sum()) / max(self.window.duration_ns, 1)
        return mean, int(depth[:-1][held_ns > 0].max(initial=0))
