"""The launches that have warp events, each joined to its kernel's record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from janusmon.model.entities import LaneKind
from janusmon.model.events import Event, Events, Ints, Kind
from janusmon.model.intervals import Window
from janusmon.store.store import Store

RECENT_SECTIONS = 400_000
_SLACK_NS = 20_000_000  # how far the drain's reading of the device's clock may be from CUPTI's


@dataclass(frozen=True, slots=True, eq=False)
class Launch:
    source: int
    device: int | None
    number: int  # counts the launches on the device; 0 if the trace does not say
    kernel: Event | None
    name: str | None  # the kernel's full name
    sections: Events  # moved, if need be, to lie inside the kernel
    window: Window  # of the sections
    sampled: bool  # some of its sections were left out

    @property
    def key(self) -> tuple[int, int | None, int, int | None]:
        """The same for the same launch in a later query."""
        return self.source, self.device, self.number, self.kernel and self.kernel.start_ns


def recent_launches(store: Store, within: Window | None = None) -> list[Launch]:
    """The last launches of the run or of a window, oldest first, at a cost that is bounded."""
    extent = store.extent([Kind.WARP])
    if extent is None:
        return []
    within = within or Window(extent.start_ns, extent.end_ns + 1)
    slices = store.slices(within, RECENT_SECTIONS // 2, [Kind.WARP])
    return launches(store, Window(slices[-2:][0].start_ns, within.end_ns))


def launch_of(store: Store, kernel: Event) -> Launch | None:
    """The launch that a kernel event stands for, if it has sections."""
    window = Window(kernel.start_ns, kernel.end_ns + 1)
    return next((each for each in launches(store, window) if each.kernel == kernel), None)


def launches(store: Store, window: Window) -> list[Launch]:
    """The launches that touch a window, oldest first, each with all of its sections."""
    if not store.estimate(_padded(window), [Kind.WARP]):
        return []
    reach = window
    while True:
        found = [each for each in _read(store, _padded(reach)) if _overlap(_span(each), window)]
        spans = [reach, *map(_span, found)]
        wider = Window(min(start for start, _ in spans), max(end for _, end in spans))
        if max(reach.start_ns - wider.start_ns, wider.end_ns - reach.end_ns) < _SLACK_NS // 2:
            return sorted(found, key=lambda each: each.window)
        reach = wider


def _padded(window: Window) -> Window:
    return Window(window.start_ns - _SLACK_NS, window.end_ns + _SLACK_NS)


def _span(launch: Launch) -> Window:
    kernel = launch.kernel or launch.window
    return Window(kernel.start_ns, max(kernel.end_ns, launch.window.end_ns))


def _overlap(span: Window, window: Window) -> bool:
    return span.start_ns < window.end_ns and span.end_ns >= window.start_ns


def _read(store: Store, window: Window) -> Iterator[Launch]:
    events = Events.concat(store.blocks(window, [Kind.WARP, Kind.KERNEL, Kind.MARK]))
    catalog = store.catalog
    owner = catalog.lane_sources() << 32 | catalog.lane_devices() + 1
    on_sm = np.array([lane.kind == LaneKind.SM for lane in catalog.lanes], dtype=np.bool_)
    sections, marks = events.only(Kind.WARP), events.only(Kind.MARK)
    marks, kernels = marks[on_sm[marks.lane]], events.only(Kind.KERNEL)
    kernels = kernels[np.isin(kernels.aux, sections.corr) & (kernels.aux != 0)].by_start()
    kernels_of = _group(owner[kernels.lane], kernels.aux)
    cut = set(zip(owner[marks.lane].tolist(), marks.corr.tolist(), strict=True))
    dropped = store.lost()
    for key, rows in _group(owner[sections.lane], sections.corr).items():
        candidates = kernels[kernels_of.get(key, rows[:0])]
        for kernel, own in _by_kernel(sections[rows], candidates):
            span = Window(int(own.start_ns.min()), int(own.end_ns.max()))
            sampled = key in cut or len(dropped.clip(span)) > 0
            if shift_ns := _shift_into(kernel, span):
                own = replace(own, start_ns=own.start_ns + shift_ns, end_ns=own.end_ns + shift_ns)
                span = Window(span.start_ns + shift_ns, span.end_ns + shift_ns)
            lane = catalog.lanes[own.lane[0]]
            name = None if kernel is None else catalog.names[kernel.name]
            yield Launch(lane.source, lane.device, key[1], kernel, name, own, span, sampled)


def _group(owner: Ints, number: Ints) -> dict[tuple[int, int], Ints]:
    """The rows of each launch number on each device, in their order."""
    if not len(owner):
        return {}
    order = np.lexsort((number, owner))
    firsts = np.flatnonzero((np.diff(owner[order]) != 0) | (np.diff(number[order]) != 0)) + 1
    return {(int(owner[rows[0]]), int(number[rows[0]])): rows for rows in np.split(order, firsts)}


def _by_kernel(sections: Events, kernels: Events) -> Iterator[tuple[Event | None, Events]]:
    """Kernels may share a number, as those of two contexts do. Then the nearest one is meant."""
    if len(kernels) <= 1:
        yield kernels.row(0) if len(kernels) else None, sections
        return
    borders = kernels.end_ns[:-1] + (kernels.start_ns[1:] - kernels.end_ns[:-1]) // 2
    nearest = np.searchsorted(borders, sections.start_ns)
    for (index, _), rows in _group(nearest, nearest).items():
        yield kernels.row(index), sections[rows]


def _shift_into(kernel: Event | None, span: Window) -> int:
    """The least move that puts the sections inside their kernel."""
    if kernel is None:
        return 0
    return max(min(kernel.end_ns - span.end_ns, 0), kernel.start_ns - span.start_ns)
