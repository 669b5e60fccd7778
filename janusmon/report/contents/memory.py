"""The report of `janus debug memory`: use over time, what fills the peak, and the copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from janusmon.analysis.breakdowns.memory_history import History, Transfer, histories, transfers
from janusmon.analysis.breakdowns.memory_origins import MemoryOrigin, alive_at_peak, origins
from janusmon.analysis.common.labels import lane_label
from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.totals import MemorySpace
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.gauges import Gauge
from janusmon.model.intervals import Window
from janusmon.model.totals import rate_of_sized
from janusmon.model.units import duration, size
from janusmon.report.contents import profile_data
from janusmon.report.contents.topics import memory_plan
from janusmon.report.contents.topics.transfers import MOVED
from janusmon.report.document import Cell, Preformatted, Report, Section, Table, Unit
from janusmon.report.drawing import plots
from janusmon.report.drawing.charts import Chart, Series
from janusmon.report.drawing.lanes import bars, grid_over

_MAX_SERIES = 12
_MAX_PEAKS = 4  # each takes a pass over the run
_MAX_LISTED = 20_000
_ROWS = 15
_TEXT_CELLS = 64
_GAUGES = (Gauge.MEMORY_USED, Gauge.PROCESS_MEMORY, Gauge.RSS)


class MemoryReport:
    """Times count from the start of the run."""

    def __init__(self, analysis: Analysis, track_transfers: bool) -> None:
        self._store = store = analysis.store
        self._analysis = analysis
        self._run = store.extent() or Window(0, 0)
        self._histories = histories(store)
        self._peaks = [
            (space, origins(store, alive_at_peak(store, space)))
            for space in analysis.memory[:_MAX_PEAKS]
            if space.peak_bytes
        ]
        self._loaded = LoadedWindow.load(store) if track_transfers else None
        self._transfers = transfers(self._loaded) if self._loaded else []

    def report(self, with_bars: bool) -> Report:
        sections = memory_plan.sections(self._analysis)
        sections[1:1] = [self._at_peak(*each) for each in self._peaks]
        if with_bars and self._histories:
            sections.insert(1, Section("In use over time", [Preformatted(list(self._bars()))]))
        if self._loaded:
            where = "" if self._loaded.whole else ", at the end of the run"
            none = (
                "None is on a timeline." if self._analysis.tables.transfers else "There were none."
            )
            tracked = _by_origin(self._transfers) if self._transfers else none
            sections.append(Section(f"Copies by the code that asked for them{where}", [tracked]))
        title = f"Memory of {self._store.title}"
        return Report(title, [each for each in sections if each.blocks], self._data())

    def charts(self) -> list[Chart]:
        levels = [
            Series(_label(each), each.time_ns - self._run.start_ns, each.level_bytes)
            for each in self._histories[:_MAX_SERIES]
        ]
        drawn = [
            Chart("Memory allocated and not freed", "level", levels, Unit.NS, Unit.BYTES),
            *plots.gauge_charts(self._store, _GAUGES),
            Chart("Bytes copied so far", "level", list(self._copied()), Unit.NS, Unit.BYTES),
        ]
        return [chart for chart in drawn if chart.series]

    def _at_peak(self, space: MemorySpace, found: Sequence[MemoryOrigin]) -> Section:
        when = duration(space.peak_at_ns - self._run.start_ns)
        title = f"Alive at the peak of {_label(space)}, {when} into the run"
        if not any(each.module or each.operator for each in found):
            return Section(title, [])
        total, by_phase = sum(each.bytes for each in found), Counter[str]()
        for each in found:
            by_phase[each.phase] += each.bytes
        columns = Unit.TEXT("phase") + Unit.NAME("module", "allocated in")
        columns += Unit.COUNT("blocks") + Unit.BYTES("size") + Unit.SHARE("share")
        rows: list[list[Cell]] = [
            [x.phase, x.module or "", x.operator or "", x.count, x.bytes, x.bytes / total]
            for x in found
        ]
        phases = ", ".join(f"{phase} {size(held)}" for phase, held in by_phase.most_common())
        notes = [f"By phase: {phases}."]
        if self._analysis.quality.dropped:
            notes.append("Events were dropped, so some of these may have been freed.")
        return Section(title, [Table(columns, rows, _ROWS), *notes])

    def _copied(self) -> Iterator[Series]:
        for direction in dict.fromkeys(each.direction for each in self._transfers):
            own = [each for each in self._transfers if each.direction == direction and each.bytes]
            if own:
                time_ns = np.array([each.start_ns for each in own]) - self._run.start_ns
                yield Series(direction, time_ns, np.cumsum([each.bytes or 0 for each in own]))

    def _bars(self) -> Iterator[str]:
        grid = grid_over(Window(self._run.start_ns, self._run.end_ns + 1), _TEXT_CELLS)
        for each in self._histories[:_MAX_SERIES]:
            highest = grid.highest(each.time_ns, each.level_bytes)
            peak = max(int(highest.max()), 0)
            yield f"{_label(each)}: the most in each {duration(grid.cell_ns)}, up to {size(peak)}"
            yield "".join(bars(highest, peak))

    def _data(self) -> dict[str, Any]:
        whole = profile_data.data(self._analysis)
        data = {key: whole[key] for key in ("schema", "memory", "transfers", "quality")}
        data["history"] = [
            {"owner": each.owner, "space": each.space}
            | {"time_ns": each.time_ns.tolist(), "bytes": each.level_bytes.tolist()}
            for each in self._histories
        ]
        data["at_peak"] = [
            {"owner": space.owner, "space": space.space, "phase": x.phase, "module": x.module}
            | {"operator": x.operator, "count": x.count, "bytes": x.bytes}
            for space, found in self._peaks
            for x in found
        ]
        if self._loaded:
            catalog, listed = self._store.catalog, self._transfers[-_MAX_LISTED:]
            data["copies"] = [asdict(x) | {"lane": lane_label(catalog, x.lane)} for x in listed]
            data["copies_left_out"] = sum(row["count"] for row in whole["transfers"]) - len(listed)
        return data


def _label(memory: History | MemorySpace) -> str:
    return f"{memory.owner}, {memory.space} memory"


def _by_origin(listed: Sequence[Transfer]) -> Table:
    alike: defaultdict[tuple[str | None, ...], list[Transfer]] = defaultdict(list)
    for each in listed:
        alike[each.launched_in, each.direction, each.host_memory].append(each)
    rows: list[list[Cell]] = []
    for key, own in sorted(alike.items(), key=lambda item: -sum(x.duration_ns for x in item[1])):
        times_ns, sizes = [each.duration_ns for each in own], [each.bytes for each in own]
        size_bytes = None if None in sizes else sum(filter(None, sizes))
        rows.append([*key, len(own), sum(times_ns), size_bytes, rate_of_sized(sizes, times_ns)])
    columns = Unit.NAME("launched in") + Unit.TEXT("direction", "host memory") + MOVED
    return Table(columns, rows, _ROWS)
