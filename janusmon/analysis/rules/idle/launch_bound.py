"""Kernels are too short for their launch cost."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import percentile
from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Cause, Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules.wording import amount
from janusmon.model.intervals import Intervals
from janusmon.model.units import duration, percent

_EMPTY_KERNEL_NS = 1_000  # about how long a kernel runs that does nothing
_MIN_GAPS = 10
_MIN_SHARE = 0.1  # a device always pauses a little between kernels


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    idle_ns = {
        view: int(view.gap_ns[view.gaps_with(Cause.LAUNCH)].sum()) for view in loaded.devices
    }
    if not loaded.matters(loaded.saving(idle_ns.values()), _MIN_SHARE):
        return
    view = max(idle_ns, key=idle_ns.__getitem__)
    gaps = view.gaps_with(Cause.LAUNCH)
    saving_ns = loaded.saving(map(without_launch_cost_ns, loaded.devices))
    if len(gaps) < _MIN_GAPS or not loaded.matters(saving_ns):
        return
    work_ns = percentile(view.submitted.work.duration_ns[view.idle.after[gaps] - 1], 0.5)
    gap_ns = idle_ns[view] / len(gaps)
    late = percent(int(view.late_ns[gaps].sum()), idle_ns[view])
    yield Finding(
        RuleId.LAUNCH_BOUND,
        saving_ns,
        f"Launches of {duration(work_ns)} with {duration(gap_ns)} idle between them",
        f"{view.label.capitalize()} was idle for {amount(loaded, idle_ns[view])} in "
        f"{counted(len(gaps), 'short gap')}. For {late} of that time the next launch had not "
        "begun, and for the rest it was on its way.",
        "Do more in each launch: fuse kernels, batch their inputs, or replay the sequence as a "
        f"graph ({view.words.graphs}).",
        view.typical_instance(gaps),
    )


def without_launch_cost_ns(view: DeviceView) -> int:
    """The gain if the work after each short gap had been launched with the work before it."""
    gaps = view.gaps_with(Cause.LAUNCH)
    after, launch_ns = view.idle.after[gaps], view.submitted.start_ns
    # Part of the launch cost is timed as the work itself.
    empty_ns = np.minimum(view.submitted.work.duration_ns[after], _EMPTY_KERNEL_NS)
    device = Intervals.merge(view.idle.start_ns[gaps], view.idle.end_ns[gaps] + empty_ns)
    host = Intervals.merge(launch_ns[after - 1], launch_ns[after])
    return min(view.replay.saving_ns(host, device), device.total_ns)
