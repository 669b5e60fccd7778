"""Device work by the operator or range that launched it."""

import numpy as np

from janusmon.analysis.common.columns import groups, named, sums
from janusmon.analysis.common.results import OperatorTotal, Stage
from janusmon.analysis.common.totals import NamedTotal
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.host.stacks import PROFILER_STEP
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.events import RANGES, Ints, Kind


def launching_ranges(loaded: LoadedWindow, submitted: Submitted) -> Ints:
    """The name of the innermost operator or range around each launch; 0 if there is none."""
    owners = np.zeros(len(submitted), dtype=np.int64)
    for lane, rows in groups(submitted.lane):
        if lane >= 0:
            tree = loaded.host.tree(lane, *RANGES)
            owners[rows] = np.append(tree.spans.name, 0)[tree.innermost(submitted.start_ns[rows])]
    return owners


def kernels_by_operator(loaded: LoadedWindow) -> tuple[OperatorTotal, ...]:
    kernels = loaded.launches.submitted(loaded.work.only(Kind.KERNEL))
    names, duration_ns = loaded.catalog.names, kernels.work.duration_ns
    found = []
    for owner, rows in groups(launching_ranges(loaded, kernels)):
        each = sums(kernels.work.name[rows], duration_ns[rows])
        found.append(
            OperatorTotal(
                names[owner] or None,
                len(rows),
                int(duration_ns[rows].sum()),
                tuple(NamedTotal(names[name], count, total_ns) for name, count, total_ns in each),
            )
        )
    return tuple(sorted(found, key=lambda row: -row.total_ns))


def stages(loaded: LoadedWindow) -> tuple[Stage, ...]:
    """The program's own ranges that begin in the window. Nested ones count in each."""
    ranges = loaded.events.only(Kind.RANGE)
    is_step = named(loaded.catalog, ranges.name, PROFILER_STEP.match)
    ranges = ranges[loaded.window.holds(ranges.start_ns) & ~is_step]
    device_ns: Ints = np.zeros(len(ranges), dtype=np.int64)
    for lane, rows in groups(ranges.lane if loaded.has_device else ranges.lane[:0]):
        own = loaded.submitted[loaded.submitted.lane == lane]
        order = np.argsort(own.start_ns)
        through_ns = np.append(0, np.cumsum(own.work.duration_ns[order]))
        first, last = np.searchsorted(
            own.start_ns[order], [ranges.start_ns[rows], ranges.end_ns[rows]]
        )
        device_ns[rows] = through_ns[last] - through_ns[first]
    launched_ns = {name: total_ns for name, _, total_ns in sums(ranges.name, device_ns)}
    return tuple(
        Stage(loaded.catalog.names[name], count, host_ns, launched_ns[name])
        for name, count, host_ns in sums(ranges.name, ranges.duration_ns)
    )
