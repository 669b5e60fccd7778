"""Busy time and budgets over a run of any length, a slice at a time."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.labels import device_label, lane_label
from janusmon.analysis.common.selection import SLICE_EVENTS
from janusmon.analysis.common.totals import Budget, DeviceTotal, StreamTotal
from janusmon.analysis.device.budget import Cover, Idle, lost_time
from janusmon.analysis.device.launches import RecentLaunches, Submitted
from janusmon.model.events import CALLS, WORK
from janusmon.model.intervals import Intervals, Window
from janusmon.model.totals import Totals
from janusmon.store.store import Store


@dataclass(frozen=True, slots=True)
class Usage:
    span_ns: int = 0
    busy_ns: int = 0
    devices: tuple[DeviceTotal, ...] = ()
    streams: tuple[StreamTotal, ...] = ()


class _DeviceTally:
    def __init__(self, store: Store, span: Window, lanes: list[int]) -> None:
        self._catalog = store.catalog
        self._span = span
        self._lost = lost_time(store, {store.catalog.lanes[lane].source for lane in lanes}, span)
        self._until_ns = self._busy_until_ns = span.start_ns
        self._sums = np.zeros(len(Budget.__slots__), dtype=np.int64)

    def add(self, submitted: Submitted, until_ns: int) -> Intervals:
        """Account for the time up to the end of this work, or of the slice if that is sooner."""
        idle = Idle.between(submitted, self._busy_until_ns)
        cover = Cover.of(submitted, idle, self._lost, self._catalog)
        self._busy_until_ns = max(self._busy_until_ns, int(submitted.work.end_ns.max()))
        until_ns = max(min(until_ns, self._busy_until_ns, self._span.end_ns), self._until_ns)
        self._sums += cover.between(np.array([self._until_ns, until_ns]))[0]
        self._until_ns = until_ns
        return cover.busy

    @property
    def budget(self) -> Budget:
        return replace(Budget(*self._sums.tolist()), span_ns=self._span.duration_ns)


def usage(store: Store, totals: Totals, window: Window | None) -> Usage:
    """`totals` are those of the window."""
    span = _span(totals, window)
    if span is None:
        return Usage()
    catalog = store.catalog
    devices = catalog.lane_devices()
    streams = totals.where(*WORK).by_lane()
    working = np.array(list(streams))
    tallies = {}
    for device, rows in groups(devices[working]):
        lanes = working[rows].tolist()
        own = Window(
            min(streams[x].first_ns for x in lanes), max(streams[x].last_ns for x in lanes)
        )
        tallies[device] = _DeviceTally(store, Window(own[0], min(own[1], span.end_ns)), lanes)
    busy_ns, stream_busy_ns = 0, Counter[int]()
    launches = RecentLaunches(catalog)
    first_call = totals.where(*CALLS).extent or span
    whole = Window(min(span.start_ns, first_call.start_ns), span.end_ns + 1)
    for part in store.slices(whole, SLICE_EVENTS, WORK + CALLS):
        events = store.events(part, WORK + CALLS)
        work = events[events.is_kind(*WORK) & np.isin(events.lane, working)]
        submitted = launches.submitted(events, work)
        busy = [
            tallies[device].add(submitted[rows], part.end_ns)
            for device, rows in groups(devices[work.lane])
        ]
        inside = Window(max(part.start_ns, span.start_ns), min(part.end_ns, span.end_ns))
        busy_ns += Intervals.union(busy).clip(inside).total_ns
        for lane, rows in groups(work.lane):
            spans = Intervals.merge(work.start_ns[rows], work.end_ns[rows])
            stream_busy_ns[lane] += spans.clip(inside).total_ns
    return Usage(
        span.duration_ns,
        busy_ns,
        tuple(
            DeviceTotal(None if device < 0 else device, device_label(catalog, device), tally.budget)
            for device, tally in tallies.items()
        ),
        tuple(
            StreamTotal(lane, lane_label(catalog, lane), streams[lane].count, stream_busy_ns[lane])
            for lane in sorted(streams, key=lambda each: (devices[each], streams[each].first_ns))
        ),
    )


def _span(totals: Totals, window: Window | None) -> Window | None:
    span = totals.where(*WORK).extent
    if span is None or window is None:
        return span
    return Window(span.start_ns, min(span.end_ns, window.end_ns))
