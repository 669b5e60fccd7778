"""The model view of a run of any length, a slice at a time."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from janusmon.analysis.breakdowns import model_tables
from janusmon.analysis.common.model_view import (
    ClassTotal,
    ModelPhase,
    ModelUse,
    ModelView,
    ShapeRate,
)
from janusmon.analysis.common.selection import SLICE_EVENTS, bounded, lanes_of, totals_of
from janusmon.analysis.common.totals import KernelTotal
from janusmon.analysis.device.budget import lost_time
from janusmon.analysis.device.launches import RecentLaunches
from janusmon.analysis.operators.classed import Classed
from janusmon.analysis.operators.classes import kernel_class
from janusmon.analysis.operators.forest import Forest
from janusmon.analysis.operators.tallying import Leaf, ModelTally, Sum, no_sums
from janusmon.analysis.steps.outline import operating
from janusmon.model.events import CALLS, RANGES, WORK, Events, Floats, Ints, Kind
from janusmon.model.hardware.peaks import DevicePeaks
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.totals import Totals
from janusmon.model.units import percent
from janusmon.store.store import Store

_LOOK_BACK_EVENTS = SLICE_EVENTS
_SPANS = (*RANGES, Kind.FRAME)
_KINDS = (Kind.KERNEL, *CALLS, *_SPANS)


def model_view(
    store: Store,
    window: Window | None = None,
    sources: Collection[int] | None = None,
    peaks: DevicePeaks | None = None,
    steady: Window | None = None,
) -> ModelView:
    """Of the kernels that start in the window or, with none, of the operators.

    `peaks` are the user's. The `steady` part of the run gets an MFU of its own.
    """
    tally = tally_of(store, window, sources, peaks, steady)
    tree, rates = model_tables.tree(tally), model_tables.rates(tally)
    return ModelView(
        tally.on_device,
        model_tables.classes(tally),
        model_tables.phases(tree),
        model_tables.modules(tree),
        model_tables.operators(tree),
        rates,
        tree,
        _use(store, tally, rates, window or Window(-FOREVER_NS, FOREVER_NS)),
    )


def tally_of(
    store: Store,
    window: Window | None,
    sources: Collection[int] | None = None,
    peaks: DevicePeaks | None = None,
    steady: Window | None = None,
    edges_ns: Ints | None = None,
) -> ModelTally:
    """With `edges_ns`, times are also kept for each of the steps between them."""
    on_device = bool(totals_of(store, None, sources).where(Kind.KERNEL).count)
    tally = ModelTally(store.catalog, on_device, peaks or DevicePeaks(), steady, edges_ns)
    for run in store.runs(SLICE_EVENTS // 2):
        tally.forget()
        if on_device:
            _add_kernels(tally, run, window, sources)
        else:
            _add_operators(tally, run, window, operating(run, sources))
    if on_device:
        _widen_to_copies(tally, totals_of(store, window, sources).where(*WORK))
    return tally


def reported_view(kernels: Sequence[KernelTotal]) -> ModelView:
    """Of a profile that holds only the names and totals of its kernels."""
    found = []
    for each in {kernel_class(row.name) for row in kernels}:
        own = [row for row in kernels if kernel_class(row.name) == each]
        count = sum(row.count or 0 for row in own) if all(row.count for row in own) else None
        total_ns = sum(row.total_ns for row in own)
        found.append(ClassTotal(each, count, total_ns, None, None, None, total_ns))
    found.sort(key=lambda row: (-row.total_ns, row.kernel_class))
    return ModelView(True, tuple(found), (), (), (), (), (), ModelUse(unknown=_NO_SHAPES))


def _add_kernels(
    tally: ModelTally, run: Store, window: Window | None, sources: Collection[int] | None
) -> None:
    kernels, lanes = totals_of(run, window, sources).where(Kind.KERNEL), lanes_of(run, sources)
    if kernels.extent is None:
        return
    everything = totals_of(run, None, sources)
    if tally.edges_ns is None and not everything.where(Kind.OP).count:  # only names say anything
        for name, total in kernels.by_name().items():
            code = kernel_class(run.catalog.names[name]).code
            sums = tally.leaves[Leaf(ModelPhase.OTHER.code, 0, 0, name, code)]
            sums[[Sum.COUNT, Sum.TIME_NS, Sum.BY_NAME_NS]] += total.count, *[total.total_ns] * 2
        return
    whole = Window((everything.extent or kernels.extent).start_ns, kernels.extent.end_ns + 1)
    if window is not None:  # with enough before it for the launches and the forward pass
        before = bounded(run, Window(whole.start_ns, window.start_ns), _LOOK_BACK_EVENTS, lanes)
        whole = Window(before.start_ns, min(whole.end_ns, window.end_ns))
    launches = RecentLaunches(run.catalog)
    for part in run.slices(whole, SLICE_EVENTS, _KINDS):
        events = run.events(part, _KINDS, lanes)
        own = events.is_kind(Kind.KERNEL) & part.holds(events.start_ns)
        work = events[own & (window or part).holds(events.start_ns)]
        submitted = launches.submitted(events, work)
        queued = Window(int(submitted.start_ns.min(initial=part.start_ns)), part.start_ns)
        if queued.duration_ns:
            earlier = run.events(bounded(run, queued, _LOOK_BACK_EVENTS, lanes), _SPANS, lanes)
            events = Events.concat([earlier[earlier.end_ns <= part.start_ns], events])
        tally.add(Classed.kernels(Forest(events, run.catalog), submitted), part, window or whole)


def _widen_to_copies(tally: ModelTally, work: Totals) -> None:
    """A device's time is its span, unless that begins with kernels of unrecorded launches."""
    devices = tally.catalog.lane_devices()[work.lane]
    is_kernel = work.is_kind(Kind.KERNEL)
    spans, kernels = work.by(devices), work[is_kernel].by(devices[is_kernel])
    for device, worker in tally.workers.items():
        if worker.start_ns == kernels[device].first_ns:
            worker.start_ns = spans[device].first_ns
        worker.end_ns = spans[device].last_ns


def _add_operators(
    tally: ModelTally, run: Store, window: Window | None, sources: Collection[int]
) -> None:
    extent, lanes = totals_of(run, None, sources).where(*_SPANS).extent, lanes_of(run, sources)
    if extent is not None:
        whole = window or Window(extent.start_ns, extent.end_ns + 1)
        for part in run.slices(whole, SLICE_EVENTS, _SPANS):
            forest = Forest(run.events(part, _SPANS, lanes), run.catalog)
            tally.add(Classed.operators(forest, part), part, whole)


_NO_SHAPES = (
    "FLOPs need the shapes of the operators' inputs: record with --record-shapes, or with "
    "record_shapes=True in torch.profiler."
)


def _use(store: Store, tally: ModelTally, rates: Sequence[ShapeRate], window: Window) -> ModelUse:
    sums = sum(tally.leaves.values(), no_sums())
    weights = Counter[tuple[float | None, float | None, str | None]]()
    for row in rates:
        weights[row.peak_flops_per_s, row.peak_bytes_per_s, row.precision] += row.flops or 0
    if not sums[Sum.FLOPS]:
        nothing = rates and not sums[Sum.UNCOUNTED_NS]
        return ModelUse(
            unknown="No matmul, convolution or attention ran." if nothing else _NO_SHAPES
        )
    workers = [each for each in tally.workers.values() if each.whole[Sum.FLOPS]]

    def shares(parts: list[Floats], within: Window) -> tuple[float | None, float | None]:
        """MFU and HFU. Time in which events were lost is no part of them."""
        total, wall_ns = sum(parts, no_sums()), 0
        for each in workers:
            span = Window(*np.clip([each.start_ns, each.end_ns], *within).tolist())
            wall_ns += span.duration_ns - lost_time(store, each.sources, span).clip(span).total_ns
        unpeaked = total[Sum.FLOPS_WITH_NO_PEAK] > 0.01 * total[Sum.FLOPS]
        if unpeaked or not wall_ns or not model_tables.is_counted(total):
            return None, None
        return float(total[Sum.NEEDED_AT_PEAK_NS] / wall_ns), float(total[Sum.AT_PEAK_NS] / wall_ns)

    mfu, hfu = shares([each.whole for each in workers], window)
    steady = tally.window and shares([each.in_window for each in workers], tally.window)[0]
    why = None
    if not model_tables.is_counted(total := sum((each.whole for each in workers), no_sums())):
        share = percent(total[Sum.UNCOUNTED_NS], total[Sum.UNCOUNTED_NS] + total[Sum.COUNTED_NS])
        why = (
            f"The FLOPs of {share} of the time in matmul, convolution and attention are not known, "
            "as in a graph replay, a generated kernel or an operator with unrecorded arguments."
        )
    elif mfu is None:
        why = "The device's peak is not known. `janus profile analyze --peak-flops` takes it."
    return ModelUse(
        round(sums[Sum.FLOPS]),
        round(sums[Sum.NEEDED_FLOPS]),
        mfu,
        hfu,
        steady or None,
        *weights.most_common(1)[0][0],
        why,
    )
