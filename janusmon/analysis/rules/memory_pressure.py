"""A device's memory is nearly full."""

from collections.abc import Iterator

from janusmon.analysis.common.results import Finding, Instance
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.common.totals import MemorySpace
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.totals.memory import memory_spaces
from janusmon.model.gauges import Gauge
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.units import percent, size

_FULL = 0.9


def find(inquiry: Inquiry) -> Iterator[Finding]:
    loaded = inquiry.newest
    # Allocations give a level only when they are added up from the start.
    from_the_start = Window(-FOREVER_NS, loaded.span.end_ns)
    spaces = memory_spaces(loaded.store, from_the_start, loaded.sources) if loaded.whole else ()
    full = [(*peak, view) for view in loaded.devices if (peak := _peak(loaded, view, spaces))]
    full = [each for each in full if each[0] >= _FULL * each[1]]
    if not full:
        return
    used_bytes, total_bytes, time_ns, view = max(full, key=lambda each: each[0] / each[1])
    others = f" {len(full)} devices are over {percent(_FULL, 1)}." if len(full) > 1 else ""
    yield Finding(
        RuleId.MEMORY_PRESSURE,
        None,
        f"The memory of {view.label} is {percent(used_bytes, total_bytes)} full",
        f"At its peak, {size(used_bytes)} of {size(total_bytes)} was in use, counting what "
        f"allocators hold in reserve.{others}",
        "A slightly larger input may fail or make the allocator stall. Use a smaller batch, lower "
        "precision or activation checkpointing, unless the program fills memory on purpose.",
        Instance(Window(time_ns, time_ns), int(view.submitted.work.lane[0])),
    )


def _peak(
    loaded: LoadedWindow, view: DeviceView, spaces: tuple[MemorySpace, ...]
) -> tuple[int, int, int] | None:
    """The bytes used, the bytes in all, and when: by the gauges, or else by the allocations."""
    pools = [(Gauge.MEMORY_USED, Gauge.MEMORY_TOTAL)]
    known = {} if view.device is None else loaded.catalog.devices[view.device].properties
    if known.get("integrated"):
        pools.append((Gauge.GTT_USED, Gauge.GTT_TOTAL))  # A small carve-out is full without harm.
    used, total = max(
        ([loaded.gauge(view.device, name) for name in pool] for pool in pools),
        key=lambda pool: pool[1].sample.max(initial=0),
    )
    if len(used) and len(total) and total.sample.max() > 0:
        top = int(used.sample.argmax())
        return int(used.sample[top]), int(total.sample.max()), int(used.start_ns[top])
    for space in spaces:
        if space.device == view.device and space.capacity_bytes:
            return space.peak_bytes, space.capacity_bytes, space.peak_at_ns
    return None
