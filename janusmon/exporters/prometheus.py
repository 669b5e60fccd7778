"""A live run as Prometheus metrics: counters that only grow, with bounded labels."""

import re
from collections import Counter as Tally
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from janusmon.analysis.device.budget import lost_time
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.time_lost import IN_ROWS, time_lost_in
from janusmon.model import gauges
from janusmon.model.events import WORK, Ints, Kind, direction_name
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.ledger import Rows, Way
from janusmon.model.text.names import printable
from janusmon.model.totals import Totals
from janusmon.model.tracks import Layer, Track
from janusmon.store.busy import Grid
from janusmon.store.part import OpenRecording
from janusmon.store.store import Store

OTHER = "(other)"
MAX_DEVICES = 64
MAX_KERNELS = 100
_MAX_LABEL_LENGTH = 120
_NAMESPACE = re.compile(r"(?:\b\w++|\(anonymous namespace\))::")
_MAJOR_SHARE = 0.01  # half of the kernel labels are kept for kernels with this share of the time
_SETTLE_NS = 500_000_000  # work may be reported this long after it ended
_GAUGE_LIFE_NS = 15_000_000_000
_SUMS = ("count", "total_ns", "size_bytes")
_DEVICE = ("rank", "device")
_STEP_BUCKETS_S = [digit * 10**power / 1000 for power in range(6) for digit in (1, 2, 5)]


class _LatestGauges(Collector):
    def __init__(self) -> None:
        self.values: dict[str, dict[tuple[str, str], float]] = {}  # by name and labels

    def collect(self) -> Iterator[GaugeMetricFamily]:
        values = self.values
        for name in filter(values.get, gauges.Gauge):
            # In Prometheus, only a histogram's or a summary's name ends in _count.
            own = name.label.lower() if name.endswith("_count") else name
            family = GaugeMetricFamily(f"janus_{own}", f"{name.label}.", labels=_DEVICE)
            for labels, value in values[name].items():
                family.add_metric(labels, value)
            yield family


class RunMetrics:
    """Call `update` each time that the store has been polled, and serve `registry`."""

    def __init__(self, store: Store) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._store = store
        self._kernels = self._counter("kernels", "Kernels that have ended.", *_DEVICE, "kernel")
        self._kernel_time = self._counter(
            "kernel_seconds", "The sum of their durations.", *_DEVICE, "kernel"
        )
        by_direction = (*_DEVICE, "direction")
        self._copies = self._counter("transfers", "Copies that have ended.", *by_direction)
        self._copy_time = self._counter("transfer_seconds", "Time in copies.", *by_direction)
        self._copy_bytes = self._counter("transfer_bytes", "Bytes copied.", *by_direction)
        self._device_time = self._counter(
            "device_seconds", "Time since the first work: busy, idle or missing.", *_DEVICE, "state"
        )
        self._steps = self._counter("steps", "Steps that the program has marked.", "rank")
        self._lost = self._counter("lost_events", "Events that the run lacks.", "reason")
        self._step_time = Histogram(
            "janus_step_duration_seconds",
            "The length of each step, marked or guessed.",
            ("rank", "steps"),
            registry=self.registry,
            buckets=_STEP_BUCKETS_S,
        )
        self._time_lost = self._counter("lost_seconds", "Time lost, by cause.", "rank", "cause")
        self.lag = Gauge(
            "janus_lag_seconds", "The age of the newest complete data.", registry=self.registry
        )
        self._gauges = _LatestGauges()
        self.registry.register(self._gauges)
        self._parts = list(store.parts)
        self._deleted = Totals.sum([])  # what was in the segments that --keep has deleted
        self._deleted_losses: Tally[str] = Tally()
        self._deleted_until_ns: int | None = None
        self._counted = Totals.sum([]).rows
        self._counted_losses: Tally[str] = Tally()
        self._timed_until_ns: dict[int, int] = {}  # by device
        self._rows_until_ns: dict[int, int] = {}  # by source
        self._kernel_labels: set[str] = set()
        self._rank_labels: set[str] = set()

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"janus_{name}", text, labels, registry=self.registry)

    def update(self) -> None:
        for part in self._parts:
            if part not in self._store.parts:
                self._remember(part)
        self._parts = list(self._store.parts)
        totals = Totals.sum([self._deleted, self._store.totals()])
        self._count_events(totals)
        self._count_losses()
        self._take_gauges()
        ledger = filled_ledger(self._store)
        for source in ledger.sources:
            self._count_rows(source, ledger.rows(source))
        devices = self._store.catalog.lane_devices()[totals.lane]
        work = totals.is_kind(*WORK) & (devices >= 0)
        for device in np.unique(devices[work]).tolist():
            first_ns = int(totals.rows["first_ns"][work & (devices == device)].min())
            self._count_time(device, self._timed_until_ns.get(device, first_ns))

    def _remember(self, part: OpenRecording) -> None:
        self._deleted = Totals.sum([self._deleted, part.totals()])
        for loss in part.facts.losses.values():
            self._deleted_losses[loss.reason] += loss.count
        self._deleted_until_ns = part.facts.now_ns

    def _count_events(self, totals: Totals) -> None:
        fresh = self._growth(totals)
        catalog = self._store.catalog
        major_ns = _MAJOR_SHARE * totals.rows["total_ns"][totals.is_kind(Kind.KERNEL)].sum()
        rows = np.flatnonzero(totals.is_kind(Kind.KERNEL, Kind.COPY, Kind.STEP) & (fresh[0] > 0))
        rows = rows[np.argsort(-totals.rows["total_ns"][rows])]
        columns = totals.kind, totals.lane, totals.name, totals.flags, totals.rows["total_ns"]
        table = np.vstack([*columns, fresh])[:, rows].T.tolist()
        for kind, lane, name, flags, so_far_ns, count, time_ns, size_bytes in table:
            if kind == Kind.STEP:
                rank = catalog.sources[catalog.lanes[lane].source].rank
                self._steps.labels(self._rank_label(rank)).inc(count)
                continue
            device = self._device_labels(catalog.lanes[lane].device)
            if kind == Kind.KERNEL:
                kernel = self._kernel_label(catalog.names[name], so_far_ns >= major_ns)
                self._kernels.labels(*device, kernel).inc(count)
                self._kernel_time.labels(*device, kernel).inc(time_ns / 1e9)
            else:
                direction = direction_name(flags)
                self._copies.labels(*device, direction).inc(count)
                self._copy_time.labels(*device, direction).inc(time_ns / 1e9)
                self._copy_bytes.labels(*device, direction).inc(size_bytes)

    def _growth(self, totals: Totals) -> Ints:
        """A row for each of _SUMS: how far each row of `totals` is past what has been counted."""
        keys = np.union1d(self._counted["key"], totals.rows["key"])
        highest = np.zeros((len(_SUMS), len(keys)), dtype=np.int64)
        highest[:, np.searchsorted(keys, self._counted["key"])] = [self._counted[n] for n in _SUMS]
        at = np.searchsorted(keys, totals.rows["key"])
        growth: Ints = np.maximum(np.array([totals.rows[n] for n in _SUMS]) - highest[:, at], 0)
        highest[:, at] += growth
        self._counted = {"key": keys, **dict(zip(_SUMS, highest, strict=True))}
        return growth

    def _count_losses(self) -> None:
        quality = self._store.quality()
        for reason in ("dropped", "untimed", "skipped"):
            total = getattr(quality, reason) + self._deleted_losses[reason]
            growth = max(total - self._counted_losses[reason], 0)
            self._counted_losses[reason] += growth
            self._lost.labels(reason).inc(growth)

    def _take_gauges(self) -> None:
        """A gauge that is no longer sampled goes, and does not keep its last value."""
        store, catalog = self._store, self._store.catalog
        recent = Window((store.now_ns or 0) - _GAUGE_LIFE_NS, FOREVER_NS)
        events = store.events(recent, [Kind.GAUGE])
        keys = zip(events.lane.tolist(), events.name.tolist(), strict=True)
        latest: dict[str, dict[tuple[str, str], float]] = {}
        for (at, name), value in dict(zip(keys, events.sample.tolist(), strict=True)).items():
            lane = catalog.lanes[at]
            if lane.device is None:
                labels = self._rank_label(catalog.sources[lane.source].rank), ""
            else:
                labels = self._device_labels(lane.device)
            if labels[1] != OTHER:
                latest.setdefault(catalog.names[name], {})[labels] = value
        self._gauges.values = latest

    def _count_rows(self, source: int, rows: Rows) -> None:
        """A row counts as it was when first sealed, since a counter can take nothing back."""
        until_ns = self._rows_until_ns.get(source)
        if until_ns is not None:
            rows = rows.part(len(rows.ending_by(until_ns)), len(rows))
        if rows and until_ns is not None and rows.pages[0].start_ns < until_ns:
            rows = rows.part(1, len(rows))  # the steps were found anew, and this is partly counted
        if not rows:
            return
        self._rows_until_ns[source] = rows.pages[-1].end_ns
        rank = self._rank_label(self._store.catalog.sources[source].rank)
        for series in rows.series():
            if series.origin.way != Way.SECONDS:
                steps = "marked" if series.origin.marked else "guessed"
                observe = self._step_time.labels(rank, steps).observe
                for duration_s in (series.column("duration_ns") / 1e9).tolist():
                    observe(duration_s)
            lost_ns = time_lost_in(source, series).by_cause
            for cause in IN_ROWS:  # a series that began above zero would hide its first rise
                self._time_lost.labels(rank, cause).inc(lost_ns.get(cause, 0) / 1e9)

    def _count_time(self, device: int, start_ns: int) -> None:
        """Class the device's time as far as it is settled: no further than unfinished work."""
        store = self._store
        sources = {lane.source for lane in store.catalog.lanes if lane.device == device}
        now_ns = store.now_ns or start_ns
        undelivered, begun = store.undelivered(sources), store.open_events().only(*WORK)
        running = (store.catalog.lane_devices()[begun.lane] == device) & (begun.end_ns >= now_ns)
        pending_ns = [*undelivered.start_ns[undelivered.end_ns > now_ns], *begun.start_ns[running]]
        window = Window(start_ns, max(start_ns, int(min([now_ns - _SETTLE_NS, *pending_ns]))))
        self._timed_until_ns[device] = window.end_ns
        deleted = Intervals.merge([start_ns], [self._deleted_until_ns or start_ns])
        known = (lost_time(store, sources, window) | deleted).gaps(window)
        known_spans = map(Window, known.start_ns.tolist(), known.end_ns.tolist())
        busy_ns = sum(self._busy_ns(device, span) for span in known_spans)
        for state, time_ns in (
            ("busy", busy_ns),
            ("idle", known.total_ns - busy_ns),
            ("missing", window.duration_ns - known.total_ns),
        ):
            self._device_time.labels(*self._device_labels(device), state).inc(time_ns / 1e9)

    def _busy_ns(self, device: int, window: Window) -> int:
        track = Track(device, Layer.DEVICE)
        grid = Grid(window.start_ns, window.duration_ns, 1)
        return int(self._store.busy([track], grid)[track][0])

    def _device_labels(self, device: int | None) -> tuple[str, str]:
        if device is None or device >= MAX_DEVICES:
            return "", OTHER
        found = self._store.catalog.devices[device]
        index = device if found.index is None else found.index
        return self._rank_label(found.rank), str(index)[:_MAX_LABEL_LENGTH]

    def _rank_label(self, rank: int | None) -> str:
        return "" if rank is None else _admit(self._rank_labels, str(rank), MAX_DEVICES)

    def _kernel_label(self, name: str, major: bool) -> str:
        limit = MAX_KERNELS if major else MAX_KERNELS // 2
        return _admit(self._kernel_labels, _lasting_name(name)[:_MAX_LABEL_LENGTH], limit)


def _lasting_name(name: str) -> str:
    """Users' queries hold these labels, so they must not follow changes to the screens' names."""
    if not name.startswith("void ") and not ("::" in name and name.endswith(")")):
        return printable(name)
    depth = 0
    for at in range(len(name) - 1, 0, -1) if name.endswith(")") else ():
        depth += (name[at] == ")") - (name[at] == "(")
        if depth == 0:
            name = name[:at]
            break
    name = name.removeprefix("void ")
    if name.startswith(("std::enable_if", "typename ")):  # a computed return type
        name = name.partition(">::type ")[2] or name
    return printable(_NAMESPACE.sub("", name))


def _admit(labels: set[str], label: str, limit: int) -> str:
    if len(labels) < limit:
        labels.add(label)
    return label if label in labels else OTHER
