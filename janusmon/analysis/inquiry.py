"""What the rules are given: the ledger's rows for the whole window, and some steps in detail."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from janusmon.analysis.baseline import Baseline
from janusmon.analysis.common.labels import counted, device_label, source_label
from janusmon.analysis.common.results import Finding, HostCause, Steps
from janusmon.analysis.device.tally import ACTIVE_SHARE, Account, cost_column
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.loaded_window import MIN_SHARE, LoadedWindow
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.outliers import MIN_OUTLIER_SHARE, Outlier, Spell, find_outliers
from janusmon.analysis.steps.pace import runs
from janusmon.analysis.steps.sampling import evened
from janusmon.analysis.steps.scope import StepScope, choose_scope
from janusmon.model.catalog import Catalog
from janusmon.model.events import Ints, Mask
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.ledger import HOST, Measure
from janusmon.store.store import Store

_FEW_RANKS = 32
_RECENT_BURSTS = 9
_SPAN = "span_ns"
_REVIEW_SHARE = MIN_OUTLIER_SHARE / 2  # so little cannot hold an outlier that matters
_Answer = TypeVar("_Answer")


class _Sums(NamedTuple):
    rows: int
    steady_rows: int
    columns: dict[str, tuple[int, int]]  # the sum of all the rows, and of those that are not steady


def _longest_steady_ns(inquiry: Inquiry) -> int:
    return int(inquiry.working_ns.max(where=inquiry.steady, initial=0))


@dataclass(frozen=True, eq=False)
class Inquiry:
    scope: StepScope
    newest: LoadedWindow
    baseline: Baseline | None
    max_events: int
    review: Inquiry | None = None  # of nearly the same steps, which is not gone through again

    @classmethod
    def of(
        cls,
        store: Store,
        window: Window | None,
        baseline: Baseline | None,
        sources: Collection[int] | None,
        max_events: int,
        until_ns: int | None = None,
    ) -> Inquiry:
        """`until_ns` leaves out the end of a run that has gone on."""
        before = None if until_ns is None else Window(-FOREVER_NS, until_ns)
        scope = choose_scope(filled_ledger(store), sources, window or before)
        newest = LoadedWindow.of(store, scope, window, sources, max_events, until_ns=until_ns)
        return cls(scope, newest, baseline, max_events)

    def after(self, review: Inquiry) -> Inquiry:
        """Takes what needs every row from an earlier look, if the run has hardly grown since."""
        now, then = self.scope, review.scope
        if not (self._by_ledger and review._by_ledger and now.window and then.window):
            return self
        grown_ns = now.window.end_ns - then.window.end_ns
        alike = list(now.rows) == list(then.rows) and all(
            len(rows) >= len(before) and rows.pages[0].start_ns == before.pages[0].start_ns
            for rows, before in zip(now.rows.values(), then.rows.values(), strict=True)
        )
        if alike and 0 <= grown_ns < _REVIEW_SHARE * then.window.duration_ns:
            return replace(self, review=review)
        return self

    def of_every_row(self, question: Callable[[Inquiry], _Answer]) -> _Answer:
        """Asks once, and of the review if there is one."""
        asked = self.review or self
        if question not in asked._answers:
            asked._answers[question] = question(asked)
        found: _Answer = asked._answers[question]
        return found

    @cached_property
    def _answers(self) -> dict[object, Any]:
        return {}

    @property
    def store(self) -> Store:
        return self.newest.store

    @property
    def catalog(self) -> Catalog:
        return self.store.catalog

    @property
    def on_device(self) -> bool:
        """Whether the work is a device's, which the rows say even where no event is left."""
        return self.newest.has_device or (
            self._by_ledger and self.scope.lead.origin.measure.on_device
        )

    @cached_property
    def _by_ledger(self) -> bool:
        """Where all the events are loaded they say the same, and can be cut at any moment."""
        return bool(self.scope.rows) and not self.newest.complete

    @property
    def window(self) -> Window:
        """What the findings cover."""
        return (self._by_ledger and self.scope.window) or self.newest.window

    @property
    def steps(self) -> Steps | None:
        return self.scope.steps

    @property
    def described(self) -> str:
        """The window, in words."""
        if not self._by_ledger:
            return self.newest.scope
        steps = f"{counted(len(self.steps), 'step')} after the first" if self.steps else None
        found = "the chosen range" if self.newest.chosen else steps or "the whole span"
        return found + ", estimated from what was traced" * self.scope.sampled

    @cached_property
    def working_ns(self) -> Ints:
        """Each step's length, less its wait for input and what tracing added to it alone."""
        lead, column = self.scope.lead, cost_column(HostCause.WAITING_FOR_INPUT)
        waits_ns = [lead.column(column, device) for device in lead.devices]
        return evened(lead, lead.column("duration_ns") - np.max(waits_ns, axis=0, initial=0))

    @cached_property
    def _spells(self) -> list[Outlier]:
        return self.review._spells if self.review else find_outliers(self.scope, self.catalog)

    @property
    def outliers(self) -> list[Outlier]:
        """The stalls, and the stretches from which the run recovered."""
        return [each for each in self._spells if each.spell != Spell.SLOW_END]

    @property
    def slow_end(self) -> Outlier | None:
        return next((each for each in self._spells if each.spell == Spell.SLOW_END), None)

    @cached_property
    def steady(self) -> Mask:
        """Which of the lead's rows no outlier has. Only those are left for the other rules."""
        found = np.ones(len(self.scope.lead) if self.scope.rows else 0, dtype=np.bool_)
        if review := self.review:
            count, longest_ns = len(review.steady), review.of_every_row(_longest_steady_ns)
            return np.append(review.steady, self.working_ns[count:] <= longest_ns)
        for outlier in self.outliers:
            found[outlier.places] = False
            # The other ranks may wait for it in the next step.
            if len(self.scope.rows) > 1 and len(outlier.places) * 3 < len(found):
                found[(outlier.places + 1).clip(max=len(found) - 1)] = False
        return found if found.any() else ~found

    @cached_property
    def usual(self) -> LoadedWindow:
        """Recent steps in a row, with no outlier among them."""
        newest = self.newest
        if (self.steady.all() and not self.scope.sampled) or self.steps is None:
            return newest
        firsts, lasts = runs(self.steady & self.scope.detailed)
        if not len(firsts):
            return LoadedWindow.of_nothing(self.store, self.window.end_ns, newest.sources)
        room = len(newest.steps or ()) or 1
        lengths = np.minimum(lasts - firsts, room)
        fitting = np.flatnonzero(lengths >= lengths.max() * (1 if newest.complete else 0.5))
        at = fitting[-1]
        if self.scope.sampled:  # so few steps must be typical ones
            edges_ns, recent = self.steps.edges_ns, fitting[-_RECENT_BURSTS:]
            ends, counts = lasts[recent], lengths[recent]
            at = recent[np.argsort((edges_ns[ends] - edges_ns[ends - counts]) / counts)][
                (len(recent) - 1) // 2
            ]
        return newest.of_steps(
            self.scope, int(lasts[at] - lengths[at]), int(lasts[at]), self.max_events
        )

    @cached_property
    def measured(self) -> list[Account]:
        """Each device over the window, as it was."""
        return self._accounts[0] if self._by_ledger else self.newest.accounts

    @property
    def estimated(self) -> list[Account]:
        """Each device, as if every step were like the usual ones that were traced."""
        return self._accounts[1]

    @cached_property
    def _usual_span_ns(self) -> float:
        """The window with no outlier. Traced steps are longer, so they give only its shares."""
        if self.review:
            return self.review._usual_span_ns * len(self.steady) / len(self.review.steady)
        durations_ns = self.scope.lead.column("duration_ns")
        return float(durations_ns[self.steady].mean() * len(durations_ns))

    @cached_property
    def accounts(self) -> list[Account]:
        """The devices that the findings are about, as if each outlier had been a usual step."""
        found = self.measured if self.steady.all() and not self.scope.sampled else self.estimated
        most_ns = max((each.budget.busy_ns for each in found), default=0)
        return [each for each in found if each.budget.busy_ns >= ACTIVE_SHARE * most_ns > 0]

    @cached_property
    def _accounts(self) -> tuple[list[Account], list[Account]]:
        """As they were, and as if every row were like the steady ones."""
        measured, steady = [], []
        for (source, device), (count, kept, sums) in self._sums.items():
            label, owner = self._label(source, device), device if device >= 0 else None
            whole = {name: total for name, (total, _) in sums.items()}
            measured.append(Account(source, owner, label, whole.pop(_SPAN), whole))
            rest, scale = {x: total - odd for x, (total, odd) in sums.items()}, count / max(kept, 1)
            if self.scope.sampled:
                rest[_SPAN] -= rest.pop("missing_ns", 0)
                scale = self._usual_span_ns / max(rest[_SPAN], 1)
            if kept and (rest[_SPAN] or not self.scope.sampled):
                scaled = {x: round(total * scale) for x, total in rest.items()}
                steady.append(Account(source, owner, label, scaled.pop(_SPAN), scaled))
        return measured, steady

    @cached_property
    def _sums(self) -> dict[tuple[int, int], _Sums]:
        """By source and device. The rows since a review count as they were, and not as steady."""
        found = dict(self.review._sums) if self.review else {}
        for source, whole in self.scope.rows.items():
            rows = whole.part(len(self.review.scope.rows[source]) if self.review else 0, len(whole))
            if not rows or rows.origin.measure == Measure.NOTHING:
                continue
            apart = np.arange(len(rows))
            if not self.review:
                apart = np.flatnonzero(
                    ~(self.steady[self.scope.places(source)] & self.scope.traced(source))
                )
            durations_ns = rows.column("duration_ns")
            span = {_SPAN: (int(durations_ns.sum()), int(durations_ns[apart].sum()))}
            for device in rows.devices:
                count, kept, sums = found.get((source, device), (0, 0, {}))
                sums = dict(sums)
                for name, (total, odd) in (rows.totals(device, apart) | span).items():
                    before, odd_before = sums.get(name, (0, 0))
                    sums[name] = before + total, odd_before + odd
                found[source, device] = _Sums(
                    count + len(rows), kept + len(rows) - len(apart), sums
                )
        return found

    def _label(self, source: int, device: int) -> str:
        if device == HOST:
            return source_label(self.catalog, source)
        return device_label(self.catalog, device)

    def view_of(self, account: Account, loaded: LoadedWindow | None = None) -> DeviceView | None:
        """The same device in the usual steps, if it is among those read in detail."""
        for view in (loaded or self.usual).views:
            if view.device == account.device and (view.is_device or view.source == account.source):
                return view
        return None

    def saving(self, each_ns: Iterable[float]) -> int:
        """Devices run side by side, so the run gains the mean of what each would."""
        return round(sum(each_ns) / max(len(self.accounts), 1))

    def matters(self, saving_ns: float, share: float = MIN_SHARE) -> bool:
        return saving_ns > 0 and saving_ns >= share * self.window.duration_ns

    def scale(self, loaded: LoadedWindow) -> float:
        """How many times what some loaded steps lose, the whole window does."""
        if loaded.window == self.window or not self.scope.rows:
            return 1
        if self.steps and loaded.steps and self.scope.sampled:
            return self._usual_span_ns / max(loaded.window.duration_ns, 1)
        if self.steps and loaded.steps:
            return len(self.steps) / len(loaded.steps)
        busy_ns = loaded.saving(view.budget.busy_ns for view in loaded.active)
        return self.saving(each.budget.busy_ns for each in self.accounts) / max(busy_ns, 1)

    def few_ranks(self, source: int) -> Collection[int] | None:
        """The processes whose collectives to match with one's: all, unless they are many."""
        if len(self.scope.rows) <= _FEW_RANKS:
            return self.newest.sources
        return {source, *self.scope.telling, *islice(self.scope.rows, _FEW_RANKS)}

    def rank_of(self, source: int) -> int | None:
        return self.catalog.sources[source].rank


Rule: TypeAlias = Callable[[Inquiry], Iterator[Finding]]


def in_usual_steps(find: Callable[[LoadedWindow], Iterator[Finding]]) -> Rule:
    """For a rule that needs events. It is given some usual steps, and its savings are scaled."""

    @wraps(find)
    def scaled(inquiry: Inquiry) -> Iterator[Finding]:
        for finding in find(inquiry.usual):
            if finding.saving_ns is not None:
                saving_ns = round(finding.saving_ns * inquiry.scale(inquiry.usual))
                finding = replace(finding, saving_ns=min(saving_ns, inquiry.window.duration_ns))
            yield finding

    return scaled
