"""The headline figures and plots of a run's page."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from janusmon.analysis.common.labels import device_label
from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.totals import Budget, BudgetPart
from janusmon.model.events import Events, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.units import duration, percent
from janusmon.report.document import Unit
from janusmon.report.drawing import charts
from janusmon.report.drawing.charts import Chart, Series
from janusmon.report.drawing.roofline_figure import roofline_figure
from janusmon.report.drawing.templating import fill, for_each_width
from janusmon.store.store import Store

_MAX_DEVICES = 32
_MAX_GAUGE_LANES = 8
_MAX_GAUGE_SLICES = 50
_GAUGES_IN_A_SLICE = 20_000
_BUDGET = (
    (BudgetPart.COMPUTE, "compute", "compute_ns"),
    (BudgetPart.EXPOSED_COMM, "comm", "exposed_comm_ns"),
    (BudgetPart.EXPOSED_COPY, "copy", "exposed_copy_ns"),
    ("idle, nothing queued", "wait", "nothing_queued_ns"),
    ("idle, work queued", "queued", "queued_ns"),
    ("idle, cause unknown", "idle", "unknown_ns"),
    (BudgetPart.MISSING, "missing", "missing_ns"),
)
_GAUGES = {
    Gauge.UTILIZATION: ("Device utilisation (%)", Unit.NUMBER),
    Gauge.MEMORY_USED: ("Device memory in use", Unit.BYTES),
    Gauge.PROCESS_MEMORY: ("Device memory that the program holds", Unit.BYTES),
    Gauge.POWER: ("Power (W)", Unit.NUMBER),
    Gauge.CPU: ("The program's CPU use (% of a core)", Unit.NUMBER),
    Gauge.CPU_WAIT: ("Time waiting for a CPU (%)", Unit.NUMBER),
    Gauge.CPU_THROTTLED: ("Time throttled by a CPU quota (%)", Unit.NUMBER),
    Gauge.RSS: ("The program's resident memory", Unit.BYTES),
}


class PageSection(NamedTuple):
    """A section of a page, as markup."""

    title: str
    blocks: Sequence[Markup]
    script: Markup = Markup()


class BudgetShare(NamedTuple):
    label: str
    colour: str  # a variable of palette.css
    time_ns: int


def split_bars(splits: Sequence[tuple[str, Sequence[BudgetShare]]]) -> Markup:
    """A labelled bar for each whole, divided into its parts."""
    used = {part.label: part.colour for _, parts in splits for part in parts if part.time_ns}
    return fill("splits.html", splits=splits, key=used.items())


def figure(drawn: Sequence[Chart]) -> Markup:
    return for_each_width(lambda width: charts.svg(drawn, width=width))


def tiles(analysis: Analysis) -> list[tuple[str, str]]:
    diagnosis = analysis.diagnosis
    found = []
    if diagnosis.steps:
        label = f"Median {'guessed ' * diagnosis.steps.guessed}step, of {len(diagnosis.steps):,}"
        found.append((label, duration(diagnosis.steps.p50_ns)))
    if analysis.span_ns:
        found.append(("Span of device work", duration(analysis.span_ns)))
        found.append(("Any device busy", percent(analysis.busy_ns, analysis.traced_ns)))
    if kernels := sum(kernel.count or 0 for kernel in analysis.tables.kernels):
        found.append(("Kernels run", f"{kernels:,}"))
    if (mfu := analysis.model.use.mfu) is not None:
        found.append(("MFU", f"{mfu:.1%}"))
    if (lost := diagnosis.time_lost).by_cause:
        found.append(("Time lost", percent(lost.total_ns, lost.span_ns)))
    return [*found, ("Top finding", next((each.rule for each in diagnosis.bottlenecks), "none"))]


def sections(analysis: Analysis) -> Iterator[PageSection]:
    diagnosis = analysis.diagnosis
    if devices := diagnosis.devices[:_MAX_DEVICES]:
        bars = split_bars([(device.label, _parts(device.budget)) for device in devices])
        yield PageSection(
            "Where the time goes", [fill("block.html", text=f"Over {diagnosis.scope}."), bars]
        )
    if roofline := roofline_figure(analysis.model.rates):
        yield PageSection("Roofline", [roofline])
    if gauges := list(gauge_charts(analysis.store, _GAUGES)):
        yield PageSection("Gauges", [figure(gauges)])


def _parts(budget: Budget) -> list[BudgetShare]:
    return [BudgetShare(label, colour, getattr(budget, field)) for label, colour, field in _BUDGET]


def gauge_charts(store: Store, wanted: Collection[Gauge]) -> Iterator[Chart]:
    """A chart for each of these gauges that the run has."""
    extent, catalog = store.extent(), store.catalog
    if extent is None:
        return
    ids = [found for name in wanted if (found := catalog.find_name(name)) is not None]
    slices = store.slices(extent, _GAUGES_IN_A_SLICE, [Kind.GAUGE])
    stride = -(-len(slices) // _MAX_GAUGE_SLICES)
    read = (store.events(window, [Kind.GAUGE]) for window in slices[::stride])
    samples = Events.concat(events[np.isin(events.name, ids)] for events in read)
    for name in wanted:
        title, unit = _GAUGES[name]
        own = samples[samples.name == catalog.find_name(name)]
        series = []
        for lane in np.unique(own.lane)[:_MAX_GAUGE_LANES].tolist():
            of_lane, device = own[own.lane == lane], catalog.lanes[lane].device
            host = catalog.sources[catalog.lanes[lane].source].host
            label = (host or "host") if device is None else device_label(catalog, device)
            if len(of_lane) > 1:
                series.append(Series(label, of_lane.start_ns - extent.start_ns, of_lane.sample))
        if series:
            sampled = f", in one stretch out of {stride}" if stride > 1 else ""
            yield Chart(title + sampled, "line", series, Unit.NS, unit)
