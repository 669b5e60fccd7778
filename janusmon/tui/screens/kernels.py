"""Every kernel, and every range and operator, with the selected one in full."""

from collections.abc import Iterator

from janusmon.analysis.common.labels import brief, counted
from janusmon.analysis.common.results import Diagnosis, KernelShape
from janusmon.model.events import RANGES, Kind
from janusmon.model.units import duration, size
from janusmon.tui.draw.charts import histogram
from janusmon.tui.draw.layout import beside, explanation, rule, share_rows, sized, split
from janusmon.tui.draw.text import Line
from janusmon.tui.keys import Action
from janusmon.tui.panels import facts
from janusmon.tui.panels.kernels import KernelRow, TotalsTable
from janusmon.tui.panels.notices import no_device_work
from janusmon.tui.screens.base import LIST_KEYS, Hints, Panels, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.state import Listing
from janusmon.tui.timeline.details import Details, Fact, occupancy_facts

_DETAIL_ROWS = 5
_ESCAPE = "Esc clears the filter, and then the mark."


class Kernels(Screen):
    name = "Kernels"

    def __post_init__(self) -> None:
        self._kernels, self._ranges = TotalsTable(), TotalsTable()
        self._panels = Panels()
        self._grouped = False

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if (listing := state.listing()) is None:
            return explanation("Adding up…", [], width)
        if not (listing.kernel_ns or state.run.span(Kind.KERNEL, *RANGES)):
            return explanation("No kernels.", [no_device_work(state)], width)
        if self._grouped:
            self._kernels.fill_operators(state)
        else:
            self._kernels.fill_kernels(state, listing)
        self._ranges.fill_ranges(listing.tables, state.comparison())
        self._panels.offer([self._kernels, self._ranges])
        if (focus := self._panels.focus) is None or (entry := focus.selected) is None:
            return explanation("Nothing here.", [_ESCAPE], width)
        main, side = split(width)
        room = height - (0 if side else _DETAIL_ROWS)
        wanted = [len(x.rows) and len(x.rows) + 1 for x in (self._kernels, self._ranges)]
        least = [room * 3 // 4 if x is focus else 2 for x in (self._kernels, self._ranges)]
        kernel_rows, range_rows = share_rows(room, wanted, least)
        title = "Kernels by operator" if self._grouped else "Kernels"
        lines = self._kernels.draw(title, main, kernel_rows, focus is self._kernels)
        lines += self._ranges.draw("Ranges and operators", main, range_rows, focus is self._ranges)
        details = self._details(entry)
        if not side:
            return sized(lines, room) + facts.brief(details, width, _DETAIL_ROWS)
        panel = self._spread(listing, entry, side) + facts.full(details, side, 14)
        return beside(lines, panel, main, height)

    def _details(self, entry: KernelRow) -> Details:
        total, diagnosis = entry.total, self.state.diagnosis()
        times = {"min": total.min_ns, "p50": total.p50_ns, "p95": total.p95_ns, "max": total.max_ns}
        known = ", ".join(f"{what} {duration(ns)}" for what, ns in times.items() if ns is not None)
        found: list[Fact] = [("time", known or f"{duration(total.total_ns)} in all")]
        if entry.kinds == RANGES and diagnosis is not None:
            found += _launch_facts(diagnosis, entry.name)
        elif diagnosis is not None:
            shapes = [shape for shape in diagnosis.shapes if shape.name == entry.name]
            found += _shape_facts(shapes) if shapes else []
            found += [("operator", entry.beside)] * bool(entry.beside)
        found += [("full name", entry.name)] * (len(entry.name) > 20)
        calls = counted(total.count, "call") if total.count else ""
        return Details(brief(entry.name), found, calls)

    def _spread(self, listing: Listing, entry: KernelRow, width: int) -> list[Line]:
        name = self.state.run.catalog.find_name(entry.name)
        if name is None or entry.kinds == RANGES:
            return []
        durations_ns, counts = listing.totals.kernel_histogram(name)
        if not len(counts):
            return []
        return [rule("Durations", width), *histogram(durations_ns, counts, width, 6, "compute"), []]

    def hints(self) -> Hints:
        group = ("t", "by kernel" if self._grouped else "by operator")
        keys = [("Enter", "show longest"), *LIST_KEYS, group]
        return [*keys, ("Tab", "panel"), ("/", "search"), ("y", "copy")]

    def act(self, action: Action) -> bool:
        focus = self._panels.focus
        if action is Action.GROUP:
            self._grouped, self._kernels.index = not self._grouped, 0
        elif action is Action.ENTER and focus is not None and focus.selected is not None:
            self.go.show_longest(focus.selected.match)
        else:
            return self._panels.act(action)
        return True

    def find(self, pattern: Pattern, step: int) -> bool:
        focus = self._panels.focus
        return focus is not None and focus.find(lambda entry: pattern.matches(entry.name), step)


def _launch_facts(diagnosis: Diagnosis, name: str) -> Iterator[Fact]:
    """What a range or an operator launches."""
    for stage in diagnosis.stages:
        if stage.name == name and stage.device_ns:
            yield "launches", f"{duration(stage.device_ns)} of device work"
    for group in diagnosis.operators:
        for kernel in group.kernels[:8] if group.operator == name else ():
            yield "kernel", f"{duration(kernel.total_ns)} in {brief(kernel.name)}"


def _shape_facts(shapes: list[KernelShape]) -> list[Fact]:
    """Of the launch shape that has most of the kernel's time."""
    shape = max(shapes, key=lambda each: each.total_ns)
    found: list[Fact] = []
    sizes = {"grid": shape.grid, "block": shape.block}
    if text := ", ".join(f"{label} {'×'.join(map(str, x))}" for label, x in sizes.items() if x):
        others = f", and {counted(len(shapes) - 1, 'other')}" * (len(shapes) > 1)
        found.append(("shape", text + others))
    found += occupancy_facts(shape.occupancy)
    rates = [
        shape.bytes_per_s and f"{size(shape.bytes_per_s)}/s",
        shape.flops_per_s and f"{shape.flops_per_s / 1e9:,.1f} GFLOP/s",
        shape.bound and f"bound by {shape.bound}",
    ]
    return found + [("rate", ", ".join(str(rate) for rate in rates if rate))] * any(rates)
