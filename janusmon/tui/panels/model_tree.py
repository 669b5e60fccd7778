"""Phases, modules, operators and kernels as a tree that folds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from janusmon.analysis.common.model_view import Branch, ModelView, Tier
from janusmon.model import units
from janusmon.report.contents.topics.model import whole
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, share
from janusmon.tui.draw.text import dim
from janusmon.tui.search import Pattern
from janusmon.tui.state import MAX_ROWS

Trail: TypeAlias = tuple[str, ...]

_INKS = {Tier.PHASE: "bold", Tier.MODULE: "accent", Tier.OPERATOR: "", Tier.KERNEL: "compute"}
_OPENED = 0.2  # of all the time. A branch with more begins unfolded


class TreeRow(NamedTuple):
    trail: Trail  # the names from its phase down to its own
    branch: Branch
    unfolded: bool


class ModelTree(TableView[TreeRow]):
    def __init__(self) -> None:
        super().__init__(lambda row: row.trail)
        self._chosen: dict[Trail, bool] = {}  # whether the user has unfolded it
        self._total_ns = 0
        self._filled: object = None

    def show(self, view: ModelView, wanted: Pattern | None, width: int) -> None:
        """With a filter, the branches that match, and those that hold them."""
        phases = view.tree
        if self._filled == (shown := (phases, wanted, width, dict(self._chosen))):
            return
        self._filled = shown
        self._total_ns = total_ns = sum(each.total_ns for each in phases)
        rows = [
            row for row, _ in zip(self._rows(phases, (), wanted), range(MAX_ROWS), strict=False)
        ]
        step = 1 if width < 90 else 2  # cells for each level

        def name(row: TreeRow) -> NameCell:
            mark = "▾ " if row.unfolded else "▸ " if row.branch.children else "  "
            indent = " " * min((len(row.trail) - 1) * step, width // 4)
            return NameCell(row.branch.name, _INKS[row.branch.tier], dim(indent + mark))

        def rate(row: TreeRow) -> str:
            return units.flops_rate(row.branch.flops_per_s) * bool(row.branch.flops_per_s)

        known = any(each.flops for each in phases)
        columns: list[ViewColumn[TreeRow]] = [
            ViewColumn("name", name, least=34),
            ViewColumn(
                "calls", lambda x: f"{x.branch.count:,}" if x.branch.count else "", 7, drop=4
            ),
            ViewColumn("time", lambda x: units.duration(x.branch.total_ns), 7),
            share(whole(view), lambda x: x.branch.total_ns, total_ns, drop=1),
            ViewColumn("", lambda x: meter(x.branch.total_ns, total_ns, 8, "compute"), 8, drop=5),
            ViewColumn(
                "self",
                lambda x: units.duration(x.branch.self_ns) * bool(x.branch.self_ns),
                7,
                drop=3,
            ),
            ViewColumn("rate", rate, 12, drop=2, present=known),
            share("peak", lambda x: x.branch.peak_share, known),
        ]
        self.fill(columns, rows)

    def _rows(
        self, branches: Sequence[Branch], above: Trail, wanted: Pattern | None
    ) -> Iterator[TreeRow]:
        for branch in branches:
            trail = *above, branch.name
            if wanted and not wanted.matches(branch.name):
                if inside := list(self._rows(branch.children, trail, wanted)):
                    yield from (TreeRow(trail, branch, True), *inside)
                continue
            large = branch.total_ns > _OPENED * self._total_ns and not wanted
            unfolded = bool(branch.children) and self._chosen.get(trail, large)
            yield TreeRow(trail, branch, unfolded)
            if unfolded:
                yield from self._rows(branch.children, trail, None)

    def unfold(self) -> None:
        """Goes on through branches that have only one of their own, as operators' often do."""
        if (row := self.selected) is None:
            return
        if row.unfolded:
            self.index += 1
            return
        trail, branch = row.trail, row.branch
        self._chosen[trail] = True
        while len(branch.children) == 1:
            branch = branch.children[0]
            self._chosen[trail := (*trail, branch.name)] = True

    def fold(self) -> None:
        """On one that is folded already, goes to the branch that holds it."""
        if (row := self.selected) is None:
            return
        if row.unfolded and self._chosen.get(row.trail, True):
            self._chosen[row.trail] = False
        elif len(row.trail) > 1:
            self.index = [each.trail for each in self.rows].index(row.trail[:-1])
