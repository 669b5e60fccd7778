"""The time in which a device had nothing to run, because a call of the driver had not returned."""

import re
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups, named
from janusmon.analysis.common.results import Cause
from janusmon.analysis.common.selection import lanes_of
from janusmon.analysis.device.idle_causes import SHORT_NS
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.events import Events, Kind
from janusmon.model.hardware.vendors import computes_on_host
from janusmon.model.intervals import Intervals, Window
from janusmon.store.store import Store

# Traces file the driver's own delays under overhead too, and those stay when the profiler goes.
_DRIVERS = re.compile(r"load|compil|jit|command buffer", re.IGNORECASE)
_LEAST_NS = SHORT_NS // 2


class HeldUp(NamedTuple):
    by_launches: Intervals
    by_profiler: Intervals


def overheads(store: Store, window: Window, source: int) -> tuple[Events, Events]:
    """A process's records of a profiler's own work, and those of the driver's."""
    found = store.holding([source]).events(window, [Kind.OVERHEAD], lanes_of(store, [source]))
    drivers = named(store.catalog, found.name, _DRIVERS.search)
    return found[~drivers], found[drivers]


def held_up(loaded: LoadedWindow, view: DeviceView) -> HeldUp:
    """A launch behind a full queue holds nothing up: the next work was launched before it."""
    calls, none = loaded.launches.calls, Intervals.empty()
    # Where the device is the host's own cores, its work keeps the launching thread from them.
    if not view.is_device or (
        view.device is not None and computes_on_host(loaded.catalog.devices[view.device])
    ):
        return HeldUp(none, none)
    calls = calls[(calls.duration_ns >= SHORT_NS) & ~calls.is_kind(Kind.SYNC)]
    if not len(calls) or not len(in_calls := _waiting_in(view, calls)):
        return HeldUp(none, none)
    profiler = in_calls & Intervals.of(overheads(loaded.store, view.window, view.source)[0])
    launch_ns = view.submitted.start_ns[view.submitted.work.is_kind(Kind.KERNEL)]
    return HeldUp(_waiting_in(view, calls[np.isin(calls.start_ns, launch_ns)]) - profiler, profiler)


def _waiting_in(view: DeviceView, calls: Events) -> Intervals:
    """The idle time inside these calls, of the thread that had yet to submit the next work."""
    idle, found = view.idle, []
    gaps = np.flatnonzero((view.gap_ns >= _LEAST_NS) & (view.causes != int(Cause.START_UP)))
    launches = view.submitted[idle.after[gaps]]
    until_ns = np.minimum(idle.end_ns[gaps], launches.end_ns)
    for lane, rows in groups(launches.lane):
        waiting = Intervals.merge(idle.start_ns[gaps[rows]], until_ns[rows])
        time = waiting & Intervals.of(calls[calls.lane == lane])
        long = time.end_ns - time.start_ns >= _LEAST_NS
        found.append(Intervals(time.start_ns[long], time.end_ns[long]))
    return Intervals.union(found)
