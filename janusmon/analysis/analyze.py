"""Everything that is known about a run."""

from msgspec.structs import replace

from janusmon.analysis.baseline import Baseline
from janusmon.analysis.breakdowns.whole_model import model_view, reported_view
from janusmon.analysis.common.results import Analysis
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.ranks.sums import communication
from janusmon.analysis.totals.gauges import gauge_totals
from janusmon.analysis.totals.memory import memory_spaces
from janusmon.analysis.totals.percentiles import exact_percentiles
from janusmon.analysis.totals.tables import tables
from janusmon.analysis.totals.whole_run import usage
from janusmon.model.events import Kind
from janusmon.model.hardware.peaks import DevicePeaks
from janusmon.model.intervals import Window
from janusmon.store.store import Store


def analyze(
    store: Store,
    window: Window | None = None,
    baseline: Baseline | None = None,
    peaks: DevicePeaks | None = None,
) -> Analysis:
    """Reads the whole run, or the work that starts in a window, in bounded memory."""
    totals, kernels = store.totals(window), store.blocks(window, [Kind.KERNEL])
    if window is not None:
        kernels = (events[window.holds(events.start_ns)] for events in kernels)
    found = tables(totals, store.catalog, store.info.reported, exact_percentiles(totals, kernels))
    used = usage(store, totals, window)
    has_timeline = bool(used.devices) or not store.info.reported
    diagnosis = diagnose(store, window, baseline)
    steady = diagnosis.steps.window if diagnosis.steps else None
    return Analysis(
        replace(store.info, title=store.title),
        used.span_ns if has_timeline else None,
        used.busy_ns if has_timeline else None,
        found,
        used.devices,
        used.streams,
        memory_spaces(store, window),
        model_view(store, window, None, peaks, steady)
        if has_timeline
        else reported_view(found.kernels),
        communication(store, window),
        gauge_totals(store, window),
        diagnosis,
        store.quality(),
        tuple(store.notices),
        store,
    )
