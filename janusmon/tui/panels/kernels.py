"""The table of kernels; or of ranges and operators, where there is no device."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import is_

from janusmon.analysis.common.results import Diagnosis
from janusmon.analysis.common.totals import KernelTotal, NamedTotal, Tables
from janusmon.analysis.compare.change import Change
from janusmon.analysis.compare.comparison import Comparison
from janusmon.model.events import RANGES, Kind
from janusmon.model.text.names import is_collective, short_name
from janusmon.model.units import count, duration
from janusmon.tui.draw.cells import unqualified
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, figure, share
from janusmon.tui.draw.text import Line, StyledText, dim
from janusmon.tui.search import Pattern
from janusmon.tui.state import Listing, ViewState
from janusmon.tui.timeline.seek import Match

_KERNEL = (Kind.KERNEL,)
_NO_OPERATOR = "(outside any range)"


def change_cell(change: Change | None) -> Line:
    if change is None or change.within_noise:
        return dim("" if change is None else "~")
    slower = change.delta_ns > 0
    return [StyledText("+" * slower + duration(change.delta_ns), "bad" if slower else "good")]


def operators(diagnosis: Diagnosis | None) -> dict[str, str]:
    """By kernel, the range or operator that launched most of its time."""
    shares = [
        (kernel.total_ns, kernel.name, group.operator)
        for group in (diagnosis.operators if diagnosis else ())
        for kernel in group.kernels
        if group.operator
    ]
    return {kernel: operator for _, kernel, operator in sorted(shares)}


@dataclass(frozen=True, slots=True)
class KernelRow:
    total: KernelTotal
    kinds: tuple[Kind, ...]
    beside: str = ""  # a kernel's operator, or an operator's largest kernel
    step_ns: float | None = None
    change: Change | None = None

    @property
    def name(self) -> str:
        return self.total.name

    @property
    def match(self) -> Match:
        return Match(self.kinds, pattern=Pattern(self.name, exact=True))


def _plain(total: NamedTotal) -> KernelTotal:
    return KernelTotal(total.name, total.count, total.total_ns)


class TotalsTable(TableView[KernelRow]):
    def __init__(self) -> None:
        super().__init__(lambda entry: entry.name)
        self._sources: tuple[object, ...] = ()

    def _is_current(self, *sources: object) -> bool:
        """Whether the rows were made from these very results, which are noted if not."""
        same = len(sources) == len(self._sources) and all(map(is_, sources, self._sources))
        self._sources = sources
        return same

    def fill_kernels(self, state: ViewState, listing: Listing) -> None:
        diagnosis, comparison = state.diagnosis(), state.comparison()
        if self._is_current(listing, diagnosis, comparison):
            return
        beside, step_ns = operators(diagnosis), _per_step(diagnosis)
        changes = {each.name: each.change for each in comparison.kernels} if comparison else {}
        entries = [
            KernelRow(x, _KERNEL, beside.get(x.name, ""), step_ns.get(x.name), changes.get(x.name))
            for x in listing.tables.kernels
        ]
        self._fill(entries, listing.kernel_ns, "operator")

    def fill_plain(self, listing: Listing) -> None:
        if not self._is_current(listing):
            entries = [KernelRow(each, _KERNEL) for each in listing.tables.kernels]
            self._fill(entries, listing.kernel_ns, "")

    def fill_ranges(self, tables: Tables, comparison: Comparison | None) -> None:
        if self._is_current(tables, comparison):
            return
        changes = {each.name: each.change for each in comparison.ranges} if comparison else {}
        entries = [KernelRow(_plain(x), RANGES, change=changes.get(x.name)) for x in tables.ranges]
        self._fill(entries, None, "")

    def fill_operators(self, state: ViewState) -> None:
        """Kernel time by what launched it, over the diagnosis's window."""
        diagnosis, wanted = state.diagnosis(), state.filter
        if self._is_current(diagnosis, wanted):
            return
        groups = diagnosis.operators if diagnosis else ()
        steps = diagnosis.detail_steps if diagnosis else 0
        entries = [
            KernelRow(
                KernelTotal(group.operator or _NO_OPERATOR, group.count, group.total_ns),
                RANGES,
                group.kernels[0].name if group.kernels else "",
                group.total_ns / steps if steps else None,
            )
            for group in groups
            if not wanted or wanted.matches(group.operator or "")
        ]
        self._fill(entries, sum(group.total_ns for group in groups), "largest kernel")

    def _fill(self, entries: Sequence[KernelRow], whole_ns: int | None, beside: str) -> None:
        """A column is there only if some row has it."""

        def name(entry: KernelRow) -> NameCell:
            return NameCell(entry.name, "comm" * is_collective(entry.name))

        def bar(entry: KernelRow) -> Line:
            ink = "comm" if is_collective(entry.name) else "compute"
            return meter(entry.total.total_ns, entries[0].total.total_ns, 8, ink)

        def beside_cell(entry: KernelRow) -> NameCell:
            return NameCell(unqualified(short_name(entry.beside)), "dim")

        def change(entry: KernelRow) -> Line:
            return change_cell(entry.change)

        timed = any(entry.total.p50_ns is not None for entry in entries)
        stepped = any(entry.step_ns for entry in entries)
        call_cells = max((len(count(entry.total.count)) for entry in entries), default=0)
        columns: list[ViewColumn[KernelRow]] = [
            ViewColumn("name", name, order=lambda x: short_name(x.name).casefold(), least=32),
            ViewColumn(
                beside, beside_cell, drop=3, least=16, present=any(x.beside for x in entries)
            ),
            ViewColumn("", bar, 8, drop=6),
            figure("total", lambda x: x.total.total_ns),
            share("kernels", lambda x: x.total.total_ns, whole_ns, drop=2),
            figure("a step", lambda x: x.step_ns or 0, drop=5, present=stepped),
            figure("calls", lambda x: x.total.count, count, max(call_cells, 6), drop=1),
            figure("p50", lambda x: x.total.p50_ns, drop=4, present=timed),
            figure("p95", lambda x: x.total.p95_ns, drop=7, present=timed),
            figure("max", lambda x: x.total.max_ns, drop=8, present=timed),
            figure("mean", _mean_ns, drop=4, present=not timed),
            ViewColumn("change", change, 9, _by_change, present=any(x.change for x in entries)),
        ]
        self.fill(columns, entries)


def _mean_ns(entry: KernelRow) -> float | None:
    return entry.total.total_ns / entry.total.count if entry.total.count else None


def _by_change(entry: KernelRow) -> int:
    return 0 if entry.change is None or entry.change.within_noise else -entry.change.delta_ns


def _per_step(diagnosis: Diagnosis | None) -> dict[str, float]:
    if diagnosis is None or not diagnosis.detail_steps:
        return {}
    total_ns = Counter[str]()
    for group in diagnosis.operators:
        total_ns.update({kernel.name: kernel.total_ns for kernel in group.kernels})
    return {name: time_ns / diagnosis.detail_steps for name, time_ns in total_ns.items()}
