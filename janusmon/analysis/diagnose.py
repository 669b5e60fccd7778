"""The diagnosis of a run or a part of it: budgets, findings and the detail behind them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from janusmon.analysis.baseline import Baseline, early_baseline
from janusmon.analysis.breakdowns.attribution import kernels_by_operator, stages
from janusmon.analysis.breakdowns.chains import find_chains
from janusmon.analysis.breakdowns.shapes import kernel_shapes
from janusmon.analysis.common.results import DeviceDiagnosis, Diagnosis, Gap
from janusmon.analysis.common.selection import totals_of
from janusmon.analysis.common.totals import Budget
from janusmon.analysis.device.tally import BUDGET_COLUMNS, Account
from janusmon.analysis.device.view import MAX_STEP_BUDGETS, DeviceView
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import MAX_EVENTS, LoadedWindow
from janusmon.analysis.rules import findings
from janusmon.analysis.steps.scope import StepScope
from janusmon.analysis.steps.time_lost import time_lost
from janusmon.model.events import WORK, Kind
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.ledger import HOST
from janusmon.model.units import duration
from janusmon.store.store import Store

MAX_GAPS = 100
MAX_SHAPES = 100
MAX_CHAINS = 10

_MAX_BUDGETS = 32 * MAX_STEP_BUDGETS  # of all devices together
_STOPPED_NS, _STOPPED_STEPS = 30_000_000_000, 10


def diagnose(
    store: Store,
    window: Window | None = None,
    baseline: Baseline | None = None,
    sources: Collection[int] | None = None,
    max_events: int = MAX_EVENTS,
    detail: bool = True,
    until_ns: int | None = None,
) -> Diagnosis:
    """Of every step, and `max_events` in detail. Without a baseline, the run is its own."""
    inquiry = Inquiry.of(store, window, baseline, sources, max_events, until_ns)
    if baseline is None and window is None and not inquiry.newest.complete:
        inquiry = replace(inquiry, baseline=early_baseline(store, sources, max_events // 3))
    return conclude(inquiry, detail)


def conclude(inquiry: Inquiry, detail: bool) -> Diagnosis:
    loaded, found = inquiry.newest, findings(inquiry)
    return Diagnosis(
        inquiry.window,
        inquiry.described,
        inquiry.steps,
        tuple(_device(inquiry, account) for account in inquiry.measured),
        found,
        tuple(_left_out(inquiry)),
        time_lost(inquiry.window.duration_ns, inquiry.accounts, found),
        loaded.window,
        loaded.scope,
        len(loaded.steps or ()),
        _longest_gaps(loaded) if detail else (),
        kernels_by_operator(loaded) if detail else (),
        stages(loaded) if detail else (),
        tuple(kernel_shapes(loaded, MAX_SHAPES)) if detail else (),
        tuple(find_chains(loaded, MAX_CHAINS)) if detail else (),
    )


def _device(inquiry: Inquiry, account: Account) -> DeviceDiagnosis:
    view = inquiry.view_of(account, inquiry.newest)
    if view is not None and inquiry.newest.complete:
        return view.diagnosis(inquiry.steps)
    seen = view.diagnosis(None) if view else None
    estimates = inquiry.estimated if inquiry.scope.sampled else []
    key = account.source, account.device
    shown = next((each for each in estimates if (each.source, each.device) == key), account)
    return replace(
        seen or DeviceDiagnosis(account.device, account.label, account.budget, (), {}),
        budget=shown.budget,
        step_budgets=_step_budgets(inquiry, account),
        idle_by_cause=shown.idle_by_cause,
        measured=None if shown is account else account.budget,
    )


def _step_budgets(inquiry: Inquiry, account: Account) -> tuple[Budget, ...]:
    if inquiry.steps is None:
        return ()
    rows = inquiry.scope.rows[account.source]
    count = min(MAX_STEP_BUDGETS, len(inquiry.steps), max(_MAX_BUDGETS // len(inquiry.measured), 1))
    rows = rows.part(max(len(rows) - count, 0), len(rows))
    unnamed = -1 if rows.origin.measure.on_device else HOST
    device = unnamed if account.device is None else account.device
    columns = [rows.column("duration_ns"), *(rows.column(x, device) for x in BUDGET_COLUMNS)]
    return tuple(Budget(*row) for row in np.array(columns).T.tolist())


def _left_out(inquiry: Inquiry) -> Iterator[str]:
    """A verdict covers the run, or says what it does not. Start-up and tear-down go unsaid."""
    yield from inquiry.scope.left_out
    loaded, window = inquiry.newest, inquiry.window
    if not loaded.chosen and _stopped_untraced(inquiry):
        yield (
            "Steps stopped in one that was not traced. If the program hangs there, janus has not "
            "seen the work that is stuck; run it without --max-overhead."
        )
    if loaded.chosen or inquiry.steps is None or inquiry.store.live:
        return
    after = Window(window.end_ns, FOREVER_NS)
    run = totals_of(inquiry.store, None, loaded.sources).where(*WORK).extent
    if run is not None and run.end_ns - window.end_ns > window.duration_ns:
        busy_ns = totals_of(inquiry.store, after, loaded.sources).where(*WORK).total_ns
        if busy_ns > sum(account.budget.busy_ns for account in inquiry.measured):
            rest = duration(run.end_ns - window.end_ns)
            yield f"Most of the work came in the {rest} after the last step, which is not judged."


def _stopped_untraced(inquiry: Inquiry) -> bool:
    store, end = inquiry.store, inquiry.store.end
    if not (inquiry.scope.sampled and inquiry.steps) or (end and end.exit_code == 0):
        return False
    marks = totals_of(store, None, inquiry.newest.sources).where(Kind.STEP).extent
    patience_ns = max(_STOPPED_NS, _STOPPED_STEPS * inquiry.steps.p95_ns)
    if marks is None or (store.now_ns or 0) - marks.end_ns < patience_ns:
        return False
    return len(store.untraced(Window(marks.end_ns, marks.end_ns + 1), inquiry.scope.rows)) > 0


def gap_at(store: Store, device: int, gap: Window) -> Gap | None:
    """Explain the idle gap of a device that spans a window, as found on the timeline."""
    window, catalog = Window(gap.start_ns, gap.end_ns + 1), store.catalog
    sources = set(catalog.lane_sources()[catalog.lane_devices() == device].tolist())
    own = store.holding(sources)
    for view in LoadedWindow.of(own, StepScope({}, None), window, sources, MAX_EVENTS).views:
        if view.device == device and len(view.idle):
            return view.gap(int(view.gap_ns.argmax()))
    return None


def _longest_gaps(loaded: LoadedWindow) -> tuple[Gap, ...]:
    found = [
        (int(view.gap_ns[row]), view, row)
        for view in loaded.active
        for row in np.argsort(-view.gap_ns, kind="stable")[:MAX_GAPS].tolist()
    ]
    found.sort(key=lambda each: -each[0])
    gaps = (_whole_gap(loaded.store, view, row) for _, view, row in found[:MAX_GAPS])
    return tuple(sorted(gaps, key=lambda gap: -gap.window.duration_ns))


def _whole_gap(store: Store, view: DeviceView, row: int) -> Gap:
    """One that the edge of the window cuts has the length that the timeline shows."""
    gap, work, after = view.gap(row), view.submitted.work, int(view.idle.after[row])
    if view.device is None or not after:
        return gap
    whole = Window(int(work.end_ns[:after].max()), int(work.start_ns[after]))
    return gap if whole == gap.window else gap_at(store, view.device, whole) or gap
