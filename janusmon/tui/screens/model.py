"""What the kernels were computing: by phase, module and operator, with their FLOP/s."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from janusmon.analysis.breakdowns.whole_model import model_view
from janusmon.analysis.common.labels import brief, counted
from janusmon.analysis.common.model_view import KernelClass, ModelView, ShapeRate, Tier
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.common.selection import bounded
from janusmon.analysis.operators.forest import MODULE_FRAME
from janusmon.model import units
from janusmon.model.events import RANGES, Kind
from janusmon.model.intervals import Window
from janusmon.model.text.names import printable, short_name
from janusmon.report.contents.topics import model as report
from janusmon.report.document import Section
from janusmon.tui.background import Later
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.layout import beside, explanation, rule, share_rows, sized, split
from janusmon.tui.draw.text import (
    Line,
    StyledText,
    dim,
    fit,
    indented,
    joined,
    labelled,
    right,
    wrap,
)
from janusmon.tui.keys import Action
from janusmon.tui.panels import facts
from janusmon.tui.panels.model_tree import ModelTree, TreeRow
from janusmon.tui.panels.notices import no_device_work
from janusmon.tui.panels.report_table import ReportTable
from janusmon.tui.screens.base import Hints, Panels, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline.details import Details, Fact
from janusmon.tui.timeline.seek import Match

_MAX_EVENTS, _MAX_LIVE_EVENTS = 2_000_000, 250_000
_DETAIL_ROWS = 4
_FINDINGS = 2
_SHAPES = 4
_TALL = 30  # rows
_TABLES = "Costliest modules", "Operators", "FLOP/s", "Bandwidth"
_NO_SHAPES = "  No shapes are known."
_NO_MODULES = " No module was recorded. PyTorch's own profiler needs with_stack=True for them."


class _Read(NamedTuple):
    view: ModelView
    covers: str
    tables: list[Section]  # one for each of _TABLES


def _read(run: Snapshot, marked: Window | None) -> _Read:
    wanted = marked or run.extent
    part = bounded(run.store, wanted, _MAX_LIVE_EVENTS if run.live else _MAX_EVENTS, run.lanes)
    covers = "the marked range" if marked else "the run"
    if part != wanted:
        covers = f"the last {units.duration(part.duration_ns)} of {covers}"
    view = model_view(run.store, None if part == run.extent else part, run.sources)
    return _Read(view, covers, [report.modules(view), report.operators(view), *report.rates(view)])


class ModelScreen(Screen):
    name = "Model"

    def __post_init__(self) -> None:
        self._read: Later[_Read] = Later(self.state.background)
        self._tree, self._panels = ModelTree(), Panels()
        self._tables = [*map(ReportTable, _TABLES)]
        self._modules, self._operators, *self._shapes = self._tables
        self._by_shape = False

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        run, marked, wanted = state.run, state.marked, state.filter
        read = self._read.get((state.scope, marked), lambda: _read(run, marked), run.version)
        if read is None:
            return explanation("Adding up…", [], width)
        view, (main, side) = read.view, split(width)
        if not view.classes:
            return explanation("No kernels and no operators.", [no_device_work(state)], width)
        self._tree.show(view, wanted, main)
        for table, section in zip(self._tables, read.tables, strict=True):
            table.show(section, wanted)
        self._panels.offer(self._shapes if self._by_shape else [self._tree, self._modules])
        lines = [*_use(view, main), *([] if side else [_class_line(view, main)])]
        lines = [*lines, *self._findings()][: max(height - _DETAIL_ROWS - 4, 1)]
        details = self._details(view)
        room = height - _DETAIL_ROWS * bool(details and not side)
        body = self._shape_tables if self._by_shape else partial(self._tree_tables, read)
        lines += body(main, room - len(lines))
        if self._panels.focus is None:
            lines.append(dim("  Nothing matches the filter." if wanted else _NO_SHAPES))
        if not side:
            return sized(lines, room) + facts.brief(details, width, height - room)
        panel = [*_classes(view, side), [], *([*facts.full(details, side), []] if details else [])]
        panel += self._operators.panel(side, height - len(panel), focused=False)
        return beside(lines, panel, main, height)

    def _tree_tables(self, read: _Read, width: int, height: int) -> list[Line]:
        """Modules get a third of the rows. On a tall screen they go last, and fill it."""
        focus, what = self._panels.focus, "The model" if read.view.on_device else "Host time"
        rows = max(height // 3, (height - len(self._tree.rows) - 1) * (height > _TALL))
        modules = self._modules.panel(width, rows, focus is self._modules)
        if read.view.operators and not read.view.modules:
            modules = [fit(dim(_NO_MODULES), width)]
        title = f"{what} in {read.covers}"
        tree = self._tree.draw(title, width, height - len(modules), focus is self._tree)
        return tree + modules if height > _TALL else modules + tree

    def _shape_tables(self, width: int, height: int) -> list[Line]:
        wanted = [len(table.rows) and len(table.rows) + 1 for table in self._shapes]
        tables = zip(self._shapes, share_rows(height, wanted, [2, 2]), strict=True)
        return [
            x for each, rows in tables for x in each.panel(width, rows, each is self._panels.focus)
        ]

    def _findings(self) -> Iterator[Line]:
        diagnosis = self.state.diagnosis()
        for each in diagnosis.findings_on(Topic.MODEL)[:_FINDINGS] if diagnosis else ():
            yield [StyledText(f" {each.rule}: ", "warning"), StyledText(printable(each.summary))]

    @property
    def _branch(self) -> TreeRow | None:
        return self._tree.selected if self._panels.focus is self._tree else None

    def _details(self, view: ModelView) -> Details | None:
        if self._by_shape or (chosen := self._tree.selected) is None:
            return None
        branch = chosen.branch
        calls = counted(branch.count, "call") if branch.count else ""
        return Details(brief(branch.name), list(_branch_facts(view, chosen)), calls)

    def hints(self) -> Hints:
        row = self._branch
        return [
            ("Enter", "unfold" if row and _unfolds(row) else "show longest"),
            ("hl", "fold") if row else ("<>", "sort"),
            ("Tab", "panel"),
            ("t", "as a tree" if self._by_shape else "by shape"),
            *(("\\", "filter"), ("/", "search"), ("y", "copy")),
        ]

    def act(self, action: Action) -> bool:
        row, focus = self._branch, self._panels.focus
        if action is Action.GROUP:
            self._by_shape = not self._by_shape
        elif row and (action is Action.RIGHT or (action is Action.ENTER and _unfolds(row))):
            self._tree.unfold()
        elif row and action is Action.LEFT:
            self._tree.fold()
        elif row and action is Action.ENTER:
            self._show(row.branch.name, row.branch.tier)
        elif action is Action.ENTER and isinstance(focus, ReportTable):
            self._show(focus.name, Tier.MODULE if focus is self._modules else Tier.OPERATOR)
        else:
            return self._panels.act(action)
        return True

    def _show(self, name: str, tier: Tier) -> None:
        prefix = {Tier.MODULE: MODULE_FRAME, Tier.OPERATOR: "aten::"}.get(tier, "")
        name = prefix + name if self.state.run.catalog.find_name(prefix + name) else name
        kinds = (Kind.KERNEL,) if tier == Tier.KERNEL else (*RANGES, Kind.FRAME)
        self.go.show_longest(Match(kinds, pattern=Pattern(name, exact=True)))

    def find(self, pattern: Pattern, step: int) -> bool:
        if isinstance(focus := self._panels.focus, ReportTable):
            return focus.find(lambda row: pattern.matches(str(row[0])), step)
        return self._tree.find(lambda row: pattern.matches(row.branch.name), step)


def _unfolds(row: TreeRow) -> bool:
    return row.branch.tier == Tier.PHASE or (bool(row.branch.children) and not row.unfolded)


def _use(view: ModelView, width: int) -> list[Line]:
    use = view.use
    if use.mfu is None or use.hfu is None:
        known = f"{units.flops(use.flops)} counted. " if use.flops else ""
        return indented(wrap(f"{known}{use.unknown}", width - 1, "dim", 2))
    peak = units.flops_rate(use.peak_flops_per_s) + f" ({use.precision})" * bool(use.precision)
    parts = [
        labelled("MFU", f"{use.mfu:.1%}", "bold"),
        labelled("HFU", f"{use.hfu:.1%}"),
        labelled("peak", peak),
        labelled("work", units.flops(use.flops)),
    ]
    return indented([joined(parts, "   ", width - 1)])


def _class_line(view: ModelView, width: int) -> Line:
    parts = (
        labelled(row.kernel_class, units.percent(row.total_ns, view.total_ns))
        for row in view.classes
    )
    return joined([dim(f" Of {report.whole(view)}:"), *parts], "  ", width)


def _classes(view: ModelView, width: int) -> list[Line]:
    label, of_peak = max(map(len, KernelClass)) + 2, ", of peak" * bool(view.use.peak_flops_per_s)
    lines = [rule("Classes", width, f"of {report.whole(view)}{of_peak}")]
    for row in view.classes:
        ink = "comm" if row.kernel_class == KernelClass.COMMUNICATION else "compute"
        lines.append(
            fit([StyledText(f" {row.kernel_class}")], label)
            + meter(row.total_ns, view.total_ns, max(width - label - 11, 1), ink)
            + right([StyledText(units.percent(row.total_ns, view.total_ns))], 5)
            + right(dim(units.percent(row.peak_share, 1) * bool(row.peak_share)), 5)
        )
    return lines


def _against_peak(speed: str, share: float | None) -> str:
    return f"{speed}, {units.percent(share, 1)} of peak" if share else speed


def _speed(row: ShapeRate) -> str:
    if row.flops_per_s:
        return _against_peak(units.flops_rate(row.flops_per_s), row.peak_share)
    return _against_peak(units.bandwidth(row.bytes, row.total_ns), row.bandwidth_share)


def _branch_facts(view: ModelView, row: TreeRow) -> Iterator[Fact]:
    branch = row.branch
    if len(row.trail) > 1:
        yield "in", tuple(map(short_name, row.trail[:-1]))
    if branch.flops:
        rate = _against_peak(units.flops_rate(branch.flops_per_s), branch.peak_share)
        yield "work", units.flops(branch.flops) + f" at {rate}" * bool(branch.flops_per_s)
    if branch.tier == Tier.KERNEL:
        yield "full name", branch.name
    elif branch.tier == Tier.MODULE:
        for each in view.modules:
            if (*each.parents, each.name) == row.trail[1:]:
                times_ns = {
                    "forward": each.total_ns - each.backward_ns,
                    "recomputed": each.recomputed_ns,
                    "backward": each.backward_ns - each.recomputed_ns,
                }
                phases = (f"{x} {units.duration(ns)}" for x, ns in times_ns.items() if ns)
                yield "phases", ", ".join(phases)
    elif branch.tier == Tier.OPERATOR:  # its shapes are known for the run, and not for one branch
        shapes = [each for each in view.rates if each.operator == branch.name][:_SHAPES]
        for at, shape in enumerate(shapes):
            yield "anywhere" * (not at), f"{shape.shapes}: {_speed(shape)}"
