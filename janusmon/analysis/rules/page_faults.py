"""Kernels wait while managed memory migrates to them, a few pages at a time."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import covered, sums
from janusmon.analysis.common.labels import brief, counted
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules.wording import amount
from janusmon.model.events import Events, Kind, looked_up
from janusmon.model.intervals import Intervals
from janusmon.model.units import percent, size


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    moved = {view: own for view in loaded.devices if len(own := _migrations(view))}
    times = {view: Intervals.of(own) & view.cover.compute for view, own in moved.items()}
    if not loaded.matters(saving_ns := loaded.saving(time.total_ns for time in times.values())):
        return
    view = max(times, key=lambda each: times[each].total_ns)
    time, copies, kernels = times[view], moved[view], view.submitted.work.only(Kind.KERNEL)
    kernels = kernels[view.window.touches(kernels.start_ns, kernels.end_ns)]
    inside_ns = covered(time, kernels.start_ns, kernels.end_ns)
    name, _, waited_ns = sums(kernels.name, inside_ns)[0]
    own, text = kernels.name == name, loaded.catalog.names[name]
    moved_bytes = f" of {size(int(copies.value.sum()))} in all" * bool((copies.value >= 0).all())
    yield Finding(
        RuleId.PAGE_FAULTS,
        saving_ns,
        f"Managed memory migrates while {brief(text)} runs",
        f"{view.label.capitalize()} had {counted(len(copies), 'migration')}{moved_bytes} that no "
        f"call asked for. They ran beside kernels for {amount(loaded, time.total_ns)}, and through "
        f"{percent(waited_ns, int(kernels.duration_ns[own].sum()))} of {brief(text)}. They look "
        "hidden, but a kernel waits for each page that it faults on.",
        f"Prefetch the data before the kernel needs it ({view.words.prefetching}), keep the host "
        "from touching it between kernels, or use device memory. If pages are being evicted, use "
        "less.",
        loaded.instance(kernels.row(int(np.where(own, inside_ns, -1).argmax()))),
        name=text,
    )


def _migrations(view: DeviceView) -> Events:
    copies, attrs = view.inside.work.only(Kind.COPY), view.catalog.attrs
    return copies[looked_up(copies.attrs, lambda at: bool(attrs[at].get("on_demand"))) > 0]
