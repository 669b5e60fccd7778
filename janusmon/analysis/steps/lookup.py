"""Finds steps in the ledger, whatever has become of their events."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.results import Steps
from janusmon.analysis.common.selection import totals_of
from janusmon.analysis.steps.filling import PREFIX_EVENTS, filled_ledger
from janusmon.analysis.steps.ledger import KINDS
from janusmon.analysis.steps.pace import runs
from janusmon.analysis.steps.sampling import traced
from janusmon.analysis.steps.scope import choose_scope, working
from janusmon.model.events import Kind
from janusmon.model.intervals import Intervals, Window
from janusmon.model.ledger import Ledger, Rows, Way
from janusmon.store.store import Store

_MAX_READ_EVENTS = 1 << 20


class LedgerStep(NamedTuple):
    source: int
    number: int
    window: Window
    events: int

    @classmethod
    def of(cls, source: int, row: Rows) -> LedgerStep:
        return cls(source, row.total("step"), row.window, row.total("events"))

    def has_expired(self, store: Store) -> bool:
        """Whether `--keep` has deleted most of its events."""
        return 2 * totals_of(store, self.window, [self.source]).where(*KINDS).count < self.events


def stepping(ledger: Ledger, sources: Collection[int] | None) -> dict[int, Rows]:
    """All the steps of each process that works and has any, the lead's first."""
    found = {
        source: Rows(page for page in ledger.rows(source).pages if page.origin.way != Way.SECONDS)
        for source in working(ledger, sources)
    }
    return {source: rows for source, rows in found.items() if rows}


def step_numbered(store: Store, sources: Collection[int] | None, number: int) -> LedgerStep | None:
    """The lead's, or else that of the first process that has it."""
    for source, rows in stepping(filled_ledger(store), sources).items():
        for at in np.flatnonzero(rows.column("step") == number)[:1].tolist():
            return LedgerStep.of(source, rows.part(at, at + 1))
    return None


def step_holding(store: Store, sources: Collection[int] | None, time_ns: int) -> LedgerStep | None:
    """The lead's first step that ends after a moment."""
    for source, rows in stepping(filled_ledger(store), sources).items():
        if (at := len(rows.ending_by(time_ns))) < len(rows):
            return LedgerStep.of(source, rows.part(at, at + 1))
    return None


def untraced_time(store: Store, sources: Collection[int], window: Window) -> Intervals:
    """For drawing, at any zoom: where the events are too many to read, the rows that had any."""
    if not store.is_sampled or store.estimate(window, [Kind.UNTRACED]) <= _MAX_READ_EVENTS:
        return store.untraced(window, sources)
    found = []
    for rows in map(store.ledger.rows, sources):
        rows = rows.part(
            len(rows.ending_by(window.start_ns)), len(rows.ending_by(window.end_ns)) + 1
        )
        edges_ns = np.append(rows.pages[0].start_ns if rows else 0, rows.end_ns())
        found.append(Intervals.merge(*(edges_ns[at] for at in runs(~traced(rows)))))
    return Intervals.union(found).clip(window)


def unsealed_steps(store: Store, sources: Collection[int] | None) -> Steps | None:
    """The steps that a young live run would have if it ended now. No rule may read them."""
    if store.totals().where(*KINDS).count > PREFIX_EVENTS:
        return None
    ended = copy.copy(store)
    ended.live, ended.ledger = False, Ledger()
    return choose_scope(filled_ledger(ended), sources).steps
