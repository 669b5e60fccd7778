"""What the totals say of each process, before any of its events are read."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from janusmon.analysis.common.columns import groups, named
from janusmon.analysis.common.selection import lanes_of
from janusmon.analysis.device.budget import lost_time
from janusmon.analysis.device.operators_as_work import COMPUTES, MIN_SPAN_SHARE
from janusmon.analysis.host.causes import OPTIMIZER_MARK
from janusmon.analysis.host.stacks import PROFILER_STEP
from janusmon.analysis.steps.ledger import KINDS, SEAL_NS, Process
from janusmon.analysis.steps.origins import stem
from janusmon.model.catalog import Catalog
from janusmon.model.events import RANGES, WORK, Kind
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.ledger import HOST, Measure, Origin, Way
from janusmon.model.totals import Totals
from janusmon.store.store import Store

_LOADER = re.compile("Loader")


@dataclass(frozen=True, eq=False)
class Outline:
    totals: Totals
    catalog: Catalog

    @cached_property
    def count(self) -> int:
        return self.totals.count

    @cached_property
    def extent(self) -> Window:
        return self.totals.extent or Window(0, 0)

    @cached_property
    def _work(self) -> Totals:
        if len(work := self.totals.where(*WORK)):
            return work
        spans = self.totals.where(*RANGES)
        keep = spans.is_kind(Kind.OP) | named(self.catalog, spans.name, COMPUTES.search)
        work, around = spans[keep & ~named(self.catalog, spans.name, PROFILER_STEP.match)], spans
        stray = _span_ns(work) < MIN_SPAN_SHARE * _span_ns(around)
        return work[np.full(len(work), not stray)]

    @property
    def work(self) -> Window | None:
        return self._work.extent

    @cached_property
    def measure(self) -> Measure:
        if self._work.is_kind(*WORK).any():
            return Measure.KERNELS if self._work.is_kind(Kind.KERNEL).any() else Measure.COPIES
        return Measure.OPERATORS if len(self._work) else Measure.NOTHING

    @cached_property
    def _profiler_steps(self) -> Totals:
        """A profile of a few steps does not speak for a run that marks many more."""
        spans = self.totals.where(*RANGES)
        steps = spans[named(self.catalog, spans.name, PROFILER_STEP.match)]
        steps = steps.where(lanes=[_busiest(steps)]) if len(steps) else steps
        return steps[np.full(len(steps), self.totals.where(Kind.STEP).count <= 4 * steps.count)]

    @cached_property
    def profiler_origin(self) -> Origin | None:
        if (extent := self._profiler_steps.extent) is None:
            return None
        return Origin(Way.PROFILER, self.measure, extent.start_ns, _busiest(self._profiler_steps))

    @cached_property
    def mark_lane(self) -> int | None:
        marks = self.totals.where(Kind.STEP)
        lane = _busiest(marks) if len(marks) else None
        return lane if lane is not None and marks.where(lanes=[lane]).count > 1 else None

    @cached_property
    def sampled(self) -> bool:
        return len(self.totals.where(Kind.UNTRACED)) > 0

    def allows(self, origin: Origin) -> bool:
        """Whether an earlier choice still stands. Marks always win, and stand when they expire."""
        if self.sampled and not origin.sampled:
            return False
        if origin.measure != self.measure and self.measure != Measure.NOTHING:
            ranked = list(Measure)
            if ranked.index(self.measure) < ranked.index(origin.measure):
                return False
        if self.profiler_origin:
            return (origin.way, origin.lane) == (Way.PROFILER, self.profiler_origin.lane)
        return self.mark_lane is None or (origin.way, origin.lane) == (Way.MARKS, self.mark_lane)

    def last_mark_ns(self, origin: Origin) -> int:
        """No step of this origin is left later than this, or hardly."""
        own = self.totals.where(lanes=[origin.lane])
        if origin.way == Way.PROFILER:
            marks = self._profiler_steps
        elif origin.way == Way.MARKS:
            marks = own.where(Kind.STEP)
        elif origin.way == Way.SECONDS:
            marks = self._work
        elif origin.way == Way.WORK:
            marks = own[own.name == self.catalog.find_name(origin.name)]
        else:
            marks = own[named(self.catalog, own.name, lambda name: stem(name) == origin.name)]
        return marks.extent.end_ns if marks.extent else -FOREVER_NS

    def last_needed_ns(self, origin: Origin) -> int:
        """Much may follow the last step on the host, which no row needs."""
        last_ns = self.last_mark_ns(origin)
        if origin.measure.on_device and self.work is not None:
            last_ns = max(last_ns, self.work.end_ns)
        return last_ns + SEAL_NS

    def process(self, store: Store, source: int) -> Process:
        work, kernels = self._work, self.totals.where(Kind.KERNEL).extent
        on_device = self.measure.on_device
        owners = self.catalog.lane_devices()[work.lane] if on_device else np.full(len(work), HOST)
        marks = self.totals.where(Kind.STEP)
        return Process(
            {device: each.first_ns for device, each in work.by(owners).items()},
            kernels,
            (self.work or self.extent).end_ns,
            lost_time(store, [source]),
            store.lost([source]),
            bool((marks.name == self.catalog.find_name(OPTIMIZER_MARK)).any()),
        )


def _span_ns(totals: Totals) -> int:
    return totals.extent.duration_ns if totals.extent else 0


def _busiest(totals: Totals) -> int:
    lanes = totals.by_lane()
    return max(lanes, key=lambda lane: lanes[lane].count)


def outlines(store: Store, only: Collection[int] | None = None) -> dict[int, Outline]:
    """Of the processes that get rows. A loader's workers run operators too, and get none."""
    catalog, totals = store.catalog, store.totals().where(*KINDS, lanes=lanes_of(store, only))
    sources, spans = catalog.lane_sources()[totals.lane], totals.is_kind(*RANGES)
    stepping = totals.is_kind(*WORK, Kind.STEP)
    stepping |= spans & named(catalog, totals.name, PROFILER_STEP.match)
    loading = spans & named(catalog, totals.name, _LOADER.search)
    for leading in (stepping, loading, spans):
        if leading.any():
            break
    wanted = np.isin(sources, sources[leading])
    totals, sources = totals[wanted], sources[wanted]
    found = {at: Outline(totals[sources == at], catalog) for at, _ in groups(sources)}
    return {
        source: each
        for source, each in found.items()
        if each.work is not None or each.profiler_origin or each.mark_lane is not None
    }


def operating(store: Store, sources: Collection[int] | None) -> list[int]:
    """The processes whose operators stand in for a device."""
    found = outlines(store.holding(sources), sources)
    return [source for source, each in found.items() if each.measure == Measure.OPERATORS]
