"""Every step of a run, the first too, as charts draw it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Finding, HostCause, Steps
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.device.tally import STARVED
from janusmon.analysis.steps.budgets import (
    NAMED_CAUSES,
    active_devices,
    budget_parts,
    costliest_causes,
    mean_column,
)
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.ledger import GAP_NAME, name_column
from janusmon.analysis.steps.lookup import LedgerStep, stepping
from janusmon.analysis.steps.pace import MIN_STALL_NS, MIN_STEPS, usual
from janusmon.analysis.steps.sampling import evened, traced
from janusmon.analysis.steps.scope import WAITING_COLUMNS, StepScope, steps_of
from janusmon.analysis.steps.time_lost import time_lost_in
from janusmon.model.catalog import Catalog
from janusmon.model.events import Floats, Ints, Mask
from janusmon.model.ledger import Rows
from janusmon.model.units import duration
from janusmon.store.store import Store

_LONGEST = 100
_LONE = 3
_NOTABLE = 0.2  # of a step, what a cause must take to be named
_ALIKE = 0.05  # of the usual step
_TALLEST = 3  # times the common bars
_ROUND_TOPS = 1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10


@dataclass(frozen=True, slots=True, eq=False)
class MarkedSteps:
    """The steps of a finding that is not about all, or a lone stall too cheap to be a finding."""

    letter: str
    rule: RuleId
    label: str
    summary: str
    advice: str | None
    lost_ns: int | None
    places: Ints  # in order
    worst: int

    def has(self, places: Ints) -> Mask:
        found: Mask = self.places.take(np.searchsorted(self.places, places), mode="clip") == places
        return found


class StepBins(NamedTuple):
    """Equal groups of consecutive steps. The last may hold fewer."""

    edges: Ints  # places; one more than there are groups
    parts_ns: Floats  # a line for each BudgetPart, of each group's mean step
    longest_ns: Ints  # on any rank
    longest: Ints  # its place
    marks: list[MarkedSteps | None]  # of several, that which fewest groups have
    longest_marks: list[MarkedSteps | None]  # the same, of the longest step's own
    top_ns: float  # of a chart. A few far longer steps must not flatten the rest
    peak_ns: int  # the longest of those, but for the run's first step; or 0

    @property
    def parts(self) -> dict[BudgetPart, Floats]:
        """Those that any of these steps has."""
        return {x: each for x, each in zip(BudgetPart, self.parts_ns, strict=True) if each.any()}


class OneStep(NamedTuple):
    """As it was on the process that held the others up."""

    row: LedgerStep
    parts_ns: dict[BudgetPart, int]
    cause: HostCause | None  # what the host did for much of it
    name: str | None
    marks: list[MarkedSteps]
    traced: bool

    @property
    def doing(self) -> str:
        what, name = self.cause.text if self.cause else "", brief(self.name or "")
        return what + f" ({name})" * (name not in what)


@dataclass(frozen=True, eq=False)
class StepHistory:
    """A step's place is its index here. Its length is the lead's, and its parts all ranks' mean."""

    rows: dict[int, Rows]
    steps: Steps
    parts_ns: NDArray[np.float32]  # a line for each BudgetPart
    longest_ns: Ints
    holders: NDArray[np.int32]  # two lines: the source that waited least for others, and its row
    catalog: Catalog
    marks: tuple[MarkedSteps, ...] = ()

    @classmethod
    def of(cls, store: Store, sources: Collection[int] | None = None) -> StepHistory | None:
        everyone = stepping(filled_ledger(store), sources)
        steps = steps_of(next(iter(everyone.values()), Rows()))
        if steps is None:
            return None
        scope, count = StepScope(everyone, steps), len(steps)
        parts_ns = np.zeros((len(BudgetPart), count), dtype=np.float32)
        longest_ns, most_ns = np.zeros(count, dtype=np.int64), np.full(count, -(1 << 62))
        holders = np.zeros((2, count), dtype=np.int32)
        for source, rows in everyone.items():
            own, places = _shared(scope, source)
            devices, duration_ns = active_devices(rows), rows.column("duration_ns")
            own_ns = duration_ns - sum(mean_column(rows, x, devices) for x in WAITING_COLUMNS)
            for total_ns, part_ns in zip(parts_ns, budget_parts(rows, devices), strict=True):
                if part_ns.any():
                    total_ns += np.bincount(places, part_ns[own], count)
            np.maximum.at(longest_ns, places, duration_ns[own])
            np.maximum.at(most_ns, places, own_ns[own])
            holds = own_ns[own] == most_ns[places]
            holders[0, places[holds]], holders[1, places[holds]] = source, own[holds]
        parts_ns *= scope.lead.column("duration_ns") / parts_ns.sum(axis=0).clip(min=1)
        return cls(everyone, steps, parts_ns, longest_ns, holders, store.catalog)

    def marked(self, findings: Iterable[Finding]) -> StepHistory:
        numbers, marks = self.steps.numbers, list[MarkedSteps]()
        order = np.argsort(numbers, kind="stable")  # a second profiler counts from 0 again
        for finding in findings:
            if finding.steps is None or len(marks) == len(ascii_uppercase) - _LONE:
                continue
            at = np.searchsorted(numbers[order], finding.steps.numbers).clip(max=len(self) - 1)
            places = np.sort(order[at][numbers[order[at]] == finding.steps.numbers])
            if len(places):
                rule, letter = finding.rule, ascii_uppercase[len(marks)]
                worst = (
                    self.longest_ns[places].argmax() if rule == RuleId.STALL else len(places) // 2
                )
                said = _label(rule, finding.cause, finding.name), finding.summary, finding.advice
                marks.append(
                    MarkedSteps(letter, rule, *said, finding.saving_ns, places, int(places[worst]))
                )
        found = replace(self, marks=tuple(marks))
        return replace(self, marks=(*marks, *found._lone_stalls(ascii_uppercase[len(marks) :])))

    def _lone_stalls(self, letters: str) -> Iterator[MarkedSteps]:
        """In a run of days, a stall of a minute costs too little for a finding, and stands out."""
        lengths_ns = evened(next(iter(self.rows.values())), self.longest_ns) * self._steady
        places = _largest(lengths_ns, _LONE + 1)
        apart = [
            a
            for a in range(1, len(places))
            if lengths_ns[places[a - 1]] >= 2 * lengths_ns[places[a]]
        ]
        least_ns = max(_TALLEST * self.usual_ns, self.usual_ns + MIN_STALL_NS)
        for place in places[: max(apart, default=0) * (len(self) >= MIN_STEPS)]:
            step = self.at(place)
            if (
                lengths_ns[place] < least_ns
                or step.cause == HostCause.WAITING_FOR_INPUT
                or (step.parts_ns[BudgetPart.MISSING] and step.traced)
            ):
                continue
            lost_ns = int(lengths_ns[place]) - self.usual_ns
            summary = f"Step {step.row.number} loses {duration(lost_ns)}"
            summary += f" to {step.doing}" * bool(step.cause)
            label = _label(RuleId.STALL, step.cause, step.name)
            yield MarkedSteps(
                letters[0], RuleId.STALL, label, summary, None, lost_ns, np.array([place]), place
            )
            letters = letters[1:]

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def _steady(self) -> Mask:
        found = np.arange(len(self)) > 0
        for mark in self.marks:
            found[mark.places] = False
        return found if found.any() else ~found

    @cached_property
    def usual_ns(self) -> int:
        return usual(self.steps.durations_ns[self._steady])

    @cached_property
    def by_length(self) -> list[int]:
        """The places of the longest steps, longest first."""
        return _largest(self.longest_ns, _LONGEST)

    def usual_beside(self, place: int) -> list[int]:
        """Other steps to compare one with: the nearest usual one, and then the newest."""
        off_ns = abs(self.longest_ns - self.usual_ns)
        others = np.flatnonzero(self._steady & (np.arange(len(self)) != place))
        if not len(others):
            return []
        alike = others[off_ns[others] <= max(_ALIKE * self.usual_ns, off_ns[others].min())]
        return [int(alike[abs(alike - place).argmin()]), int(alike[-1])]

    def binned(self, first: int, size: int, count: int) -> StepBins:
        """Up to `count` groups of `size` steps, from the place `first`."""
        last = min(first + size * count, len(self))
        starts = np.arange(0, last - first, size)
        edges = np.append(starts + first, last)
        sums_ns = np.add.reduceat(self.parts_ns[:, first:last], starts, axis=1, dtype=np.float64)
        parts_ns = sums_ns / np.diff(edges)
        longest = np.array([at + self.longest_ns[at : at + size].argmax() for at in edges[:-1]])
        longest_ns = self.longest_ns[longest]
        marks: list[MarkedSteps | None] = [None] * len(starts)
        own = list(marks)
        shown = {x: np.flatnonzero(np.diff(np.searchsorted(x.places, edges))) for x in self.marks}
        for mark in sorted(shown, key=lambda each: (-len(shown[each]), -len(each.places))):
            for at in shown[mark].tolist():
                marks[at] = mark
            for at in np.flatnonzero(mark.has(longest)).tolist():
                own[at] = mark
        common_ns = max(np.percentile(parts_ns.sum(axis=0), 80, method="lower"), self.usual_ns)
        fitting_ns = longest_ns[longest_ns <= _TALLEST * common_ns]
        room_ns = 2 * self.usual_ns * (len(fitting_ns) < len(longest_ns))
        top_ns = _round_up(max(fitting_ns.max(initial=1), common_ns, room_ns))
        peak_ns = int(longest_ns[(longest_ns > top_ns) & (longest > 0)].max(initial=0))
        return StepBins(edges, parts_ns, longest_ns, longest, marks, own, top_ns, peak_ns)

    def at(self, place: int) -> OneStep:
        source, row = self.holders[:, place].tolist()
        rows = self.rows[source].part(row, row + 1)
        devices = active_devices(rows)
        parts_ns = dict(zip(BudgetPart, budget_parts(rows, devices)[:, 0].tolist(), strict=True))
        marks = [mark for mark in self.marks if mark.has(np.array(place))]
        step, why = LedgerStep.of(source, rows), self._cause(rows, devices)
        return OneStep(step, parts_ns, *why, marks, bool(traced(rows)[0]))

    def growth(self, place: int, other: int) -> list[tuple[str, int]]:
        """What took longer in one step than in another, largest first, without the small change."""
        grown = self._spent(place) - self._spent(other)
        return [each for each in grown.most_common() if each[1] >= _NOTABLE / 2 * grown.total()]

    def _spent(self, place: int) -> Counter[str]:
        source, row = self.holders[:, place].tolist()
        lost = time_lost_in(source, self.rows[source].part(row, row + 1)).by_cause
        spent = Counter({cause.text: time_ns for cause, time_ns in lost.items()})
        if HostCause.EVALUATION not in lost:  # or its kernels would count twice
            spent[BudgetPart.COMPUTE] = self.at(place).parts_ns[BudgetPart.COMPUTE]
        return spent

    def _cause(self, row: Rows, devices: list[int]) -> tuple[HostCause | None, str | None]:
        causes, cost_ns = costliest_causes(row, devices)
        cause, starved_ns = NAMED_CAUSES[causes[0]], mean_column(row, STARVED, devices)[0]
        if max(cost_ns[0], starved_ns) < max(_NOTABLE * row.total("duration_ns"), 1):
            return None, None
        cause = cause if 2 * cost_ns[0] >= starved_ns else HostCause.HOST_CODE
        column = GAP_NAME if cause == HostCause.HOST_CODE else name_column(cause)
        return cause, self.catalog.names[max(row.total(column, at) for at in devices)] or None


def _label(rule: RuleId, cause: HostCause | None, name: str | None) -> str:
    what = brief(name) if name and cause in (None, HostCause.HOST_CODE) else cause and cause.text
    if rule == RuleId.STALL:
        return what or rule
    return rule.replace("-", " ") + f" ({what})" * bool(what)


def _largest(values: Ints, count: int) -> list[int]:
    places = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return sorted(places.tolist(), key=lambda at: (-values[at], at))


def _shared(scope: StepScope, source: int) -> tuple[Ints, Ints]:
    """A process's rows that are steps of the lead too, and their places."""
    assert scope.steps is not None
    rows, places = scope.rows[source], scope.places(source)
    shared = scope.steps.numbers[places] == rows.column("step")
    if not shared.all():
        shared |= scope.steps.window.holds(rows.end_ns() - rows.column("duration_ns") // 2)
    return np.flatnonzero(shared), places[shared]


def _round_up(length_ns: float) -> float:
    power = 10.0 ** int(np.log10(length_ns))
    return next(each * power for each in _ROUND_TOPS if each * power >= length_ns)
