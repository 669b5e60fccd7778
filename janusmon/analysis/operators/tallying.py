"""Adds up time and FLOPs by phase, module, operator, kernel and shape, a slice at a time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import distinct, groups
from janusmon.analysis.common.model_view import WITH_FLOPS, KernelClass, ModelPhase
from janusmon.analysis.operators.arithmetic import Arithmetic
from janusmon.analysis.operators.classed import Classed
from janusmon.analysis.operators.forest import MODULE_FRAME, Forest, Role
from janusmon.analysis.operators.matrix_kernels import matrix_kernel
from janusmon.analysis.operators.placing import Placer
from janusmon.model.catalog import Catalog
from janusmon.model.events import Floats, Ints, Kind, Mask, looked_up
from janusmon.model.hardware.peaks import DevicePeaks, Precision, peaks_of
from janusmon.model.intervals import Window

_REMEMBERED = 1 << 18  # spans that have been counted, and whose other kernels may yet run


class Sum(IntEnum):
    """The entries of a vector of sums."""

    COUNT = 0
    TIME_NS = 1
    BY_NAME_NS = 2
    FLOPS = 3
    NEEDED_FLOPS = 4
    AT_PEAK_NS = 5  # what the FLOPs would take at the device's peak
    NEEDED_AT_PEAK_NS = 6
    FLOPS_WITH_NO_PEAK = 7
    COUNTED_NS = 8  # of the kernels that the FLOPs belong to
    UNCOUNTED_NS = 9  # of those that have FLOPs, which are not known


def no_sums() -> Floats:
    return np.zeros(len(Sum))


class Leaf(NamedTuple):
    phase: int
    module: int
    operators: int
    kernel: int  # its name, or 0 for an operator's own time
    kernel_class: int


class ShapeKey(NamedTuple):
    name: int
    attrs: int
    precision: Precision | None
    peak_flops_per_s: float | None
    peak_bytes_per_s: float | None


@dataclass(slots=True)
class Worker:
    """A device or, with none, a process, from the first work whose launch was recorded."""

    start_ns: int
    end_ns: int
    sources: set[int] = field(default_factory=set)
    whole: Floats = field(default_factory=no_sums)
    in_window: Floats = field(default_factory=no_sums)


class ModelTally:
    def __init__(
        self,
        catalog: Catalog,
        on_device: bool,
        given: DevicePeaks,
        window: Window | None,
        edges_ns: Ints | None,
    ) -> None:
        has_modules = any(name.startswith(MODULE_FRAME) for name in catalog.names)
        self.placer = Placer(catalog, has_modules or any("module" in x for x in catalog.attrs))
        self.catalog, self.on_device = catalog, on_device
        self.window, self.edges_ns = window, edges_ns
        self.steps: dict[Leaf, Floats] = {}  # the time of each between those edges
        self.leaves: defaultdict[Leaf, Floats] = defaultdict(no_sums)
        self.calls = Counter[tuple[int, int, int]]()  # by phase, module and operators
        self.shapes: defaultdict[ShapeKey, Ints] = defaultdict(lambda: np.zeros(2, np.int64))
        self.workers: dict[int, Worker] = {}
        self.arithmetic: dict[tuple[int, int], Arithmetic] = {}
        # The last is for work with no device.
        self._peaks = [*(given.otherwise(peaks_of(each)) for each in catalog.devices), given]
        self._counted: list[Ints] = []  # by slice, a key and the end of each span

    def forget(self) -> None:
        """Before the work of other recordings."""
        self.placer.forget()
        self._counted.clear()

    def add(self, classed: Classed, part: Window, whole: Window) -> None:
        """`classed` is the work of a part of the whole. Its forest may reach further back."""
        forest, work, span = classed.forest, classed.work, classed.span
        placed = self.placer.place(forest)
        modules = forest.has(Role.MODULE) & whole.holds(forest.spans.start_ns)
        fresh = self._fresh(forest, forest.above(span) | modules, part)
        counted = np.flatnonzero(fresh & placed.begins)
        operators = placed.operators[forest.nearest(placed.begins)]
        sites = [placed.phase[counted], placed.module[counted], operators[counted]]
        firsts, index = distinct(*sites)
        keys = zip(*(column[firsts].tolist() for column in sites), strict=True)
        self.calls.update(dict(zip(keys, np.bincount(index).tolist(), strict=True)))
        if not len(classed):
            return
        is_kernel = work.is_kind(Kind.KERNEL)
        sums = self._sums(classed, fresh, placed.phase[span])
        # An operator counts in its class where that begins.
        opens = forest.classes[forest.parent[span]] != classed.classes
        sums[Sum.COUNT] = is_kernel | (
            fresh[span] & (opens | ~forest.computes[forest.parent[span]])
        )
        leaves = [placed.phase[span], placed.module[span], operators[span]]
        leaves += [np.where(is_kernel, work.name, 0), classed.classes]
        firsts, index = distinct(*leaves)
        totals = np.array([np.bincount(index, row) for row in sums]).T
        found = list(map(Leaf._make, np.array(leaves)[:, firsts].T.tolist()))
        for leaf, total in zip(found, totals, strict=True):
            self.leaves[leaf] += total
        if self.edges_ns is not None:
            count = len(self.edges_ns) - 1
            step = (np.searchsorted(self.edges_ns, work.start_ns, "right") - 1).clip(0, count - 1)
            times_ns = np.bincount(index * count + step, classed.duration_ns, len(found) * count)
            for leaf, own_ns in zip(found, times_ns.reshape(-1, count), strict=True):
                self.steps[leaf] = self.steps.get(leaf, np.zeros(count)) + own_ns
        self._add_to_workers(classed, sums)

    def _fresh(self, forest: Forest, wanted: Mask, part: Window) -> Mask:
        """Which of the wanted spans have not been counted in an earlier slice."""
        spans, known = forest.spans, self._counted
        keys = (spans.start_ns * 1_000_003 + spans.lane) * 1_000_003 + spans.name
        earlier = np.flatnonzero(wanted & (spans.start_ns < part.start_ns))
        if len(earlier) and known:
            since_ns = spans.end_ns[earlier].min()
            near = np.concatenate([own[end_ns >= since_ns] for own, end_ns in known])
            wanted[earlier] = ~np.isin(keys[earlier], near)
        # Of the oldest slices, only the spans that are still open are kept.
        while sum(len(own) for own, _ in known[2:]) >= _REMEMBERED:
            oldest = np.append(known[0], known[1], axis=1)
            known[:2] = [oldest[:, oldest[1] >= part.start_ns]]
        if wanted.any():
            known.append(np.array([keys.compress(wanted), spans.end_ns.compress(wanted)]))
        return wanted

    def _sums(self, classed: Classed, fresh: Mask, phase: Ints) -> Floats:
        """A vector for each piece of work. A call's kernels share its FLOPs by their time."""
        call, duration_ns, names = classed.call, classed.duration_ns, self.catalog.names
        each, index = classed.arithmetic(self.arithmetic)
        flops, repeated = np.array([[x.flops or 0, x.repeated_flops] for x in each], float)[index].T
        known = np.array([x.flops is not None for x in each])[index]
        computes = classed.classes != KernelClass.LAYOUT.code
        computes |= np.bincount(call + 1, computes)[call + 1] == 0
        is_own = classed.work.is_kind(Kind.KERNEL) | (classed.span == call) | (call < 0)
        weight = (duration_ns + 1e-3) * computes * is_own
        share = weight / np.bincount(call + 1, weight)[call + 1].clip(min=1e-3) * fresh[call]
        named = looked_up(classed.work.name, lambda x: bool(matrix_kernel(names[x]).tensor_cores))
        cores = np.bincount(call + 1, named)[call + 1] > 0
        device = self.catalog.lane_devices()[classed.work.lane]
        firsts, shape = distinct(index, device, cores)
        call_counts = np.bincount(shape, share).round().astype(np.int64)
        peaks = np.zeros(len(firsts))
        for at, (row, time_ns) in enumerate(
            zip(firsts.tolist(), np.bincount(shape, duration_ns).tolist(), strict=True)
        ):
            found = each[index[row]]
            if found.flops or found.bytes:
                key = self._shape_key(classed.forest, call[row], found, device[row], cores[row])
                self.shapes[key] += call_counts[at], round(time_ns)
                peaks[at] = key.peak_flops_per_s or 0
        per_flop_ns = np.divide(1e9, peaks, out=np.zeros_like(peaks), where=peaks > 0)[shape]
        needed = ~np.isin(phase, [ModelPhase.RECOMPUTATION.code, ModelPhase.OPTIMIZER.code])
        sums = np.zeros((len(Sum), len(classed)))
        sums[Sum.TIME_NS], sums[Sum.BY_NAME_NS] = duration_ns, duration_ns * classed.by_name
        sums[Sum.FLOPS], sums[Sum.NEEDED_FLOPS] = flops * share, (flops - repeated) * share * needed
        sums[Sum.AT_PEAK_NS] = sums[Sum.FLOPS] * per_flop_ns
        sums[Sum.NEEDED_AT_PEAK_NS] = sums[Sum.NEEDED_FLOPS] * per_flop_ns
        sums[Sum.FLOPS_WITH_NO_PEAK] = sums[Sum.FLOPS] * (per_flop_ns == 0)
        sums[Sum.COUNTED_NS] = duration_ns * (known & computes)
        has_flops = np.isin(classed.classes, [each.code for each in WITH_FLOPS])
        sums[Sum.UNCOUNTED_NS] = duration_ns * (~known & has_flops)
        return sums

    def _shape_key(
        self, forest: Forest, call: int, found: Arithmetic, device: int, tensor_cores: bool
    ) -> ShapeKey:
        peaks, precision = self._peaks[device], found.precision
        if precision == Precision.FP32 and tensor_cores and found.flops:
            precision = Precision.TF32
        peak = peaks.flops_per_s.get(precision) if precision else None
        if peak is None and len(set(peaks.flops_per_s.values())) == 1:  # one figure for them all
            peak = peaks.flops_per_s.get(Precision.FP32)
        spans = forest.spans
        return ShapeKey(
            int(spans.name[call]), int(spans.attrs[call]), precision, peak, peaks.bytes_per_s
        )

    def _add_to_workers(self, classed: Classed, sums: Floats) -> None:
        work, sources = classed.work, self.catalog.lane_sources()[classed.work.lane]
        on_device = work.is_kind(Kind.KERNEL)
        owners = np.where(on_device, self.catalog.lane_devices()[work.lane], sources)
        for owner, rows in groups(owners):
            if owner not in self.workers:
                if not len(launched := rows[classed.span[rows] >= 0]):
                    continue
                start_ns = int(work.start_ns[launched].min())
                self.workers[owner] = Worker(start_ns, start_ns)
            worker = self.workers[owner]
            rows = rows[work.start_ns[rows] >= worker.start_ns]
            worker.end_ns = int(work.end_ns[rows].max(initial=worker.end_ns))
            worker.sources.update(np.unique(sources[rows]).tolist())
            worker.whole += sums[:, rows].sum(axis=1)
            if self.window is not None:
                worker.in_window += sums[:, rows[self.window.holds(work.start_ns[rows])]].sum(
                    axis=1
                )
