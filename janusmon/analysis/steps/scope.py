"""The rows of the ledger that the findings cover."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from janusmon.analysis.common.columns import percentile
from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Cause, Steps
from janusmon.analysis.device.tally import STARVED, idle_column
from janusmon.analysis.steps.origins import described
from janusmon.analysis.steps.sampling import speaking, traced
from janusmon.model.events import Ints, Mask
from janusmon.model.intervals import Intervals, Window
from janusmon.model.ledger import Ledger, Measure, Rows, Way

WAITING_COLUMNS = "exposed_comm_ns", idle_column(Cause.COMM)
"""Time that a rank may spend waiting for the others."""

_RANKS_IN_DETAIL = 3


@dataclass(frozen=True, eq=False)
class StepScope:
    """The steps are those of the lead: the first process that does much of the work."""

    rows: dict[int, Rows]  # by source, the lead's first; empty if nothing is sealed
    steps: Steps | None
    left_out: tuple[str, ...] = ()
    expired: Mapping[int, Intervals] = field(default_factory=dict)  # by source
    _in_step: set[int] = field(default_factory=set, init=False)  # row for row with the lead

    @property
    def lead(self) -> Rows:
        return next(iter(self.rows.values()))

    @cached_property
    def window(self) -> Window | None:
        if self.steps or not self.rows:
            return self.steps.window if self.steps else None
        pages = [rows.pages for rows in self.rows.values()]
        return Window(min(x[0].start_ns for x in pages), max(x[-1].end_ns for x in pages))

    @cached_property
    def _lead_ends_ns(self) -> Ints:
        return self.lead.end_ns()

    def places(self, source: int) -> Ints:
        """For each row of a process, the row of the lead that is the same step.

        Counted numbers slip when a history starts late or a mark is lost, so those go by time.
        """
        rows, lead = self.rows[source], self.lead
        if rows is lead or source in self._in_step:
            return np.arange(len(rows))
        if self.steps and _is_numbered(rows) and _is_numbered(lead):
            found = np.searchsorted(self.steps.numbers, rows.column("step"))
        else:
            ends_ns, middles_ns = (
                self._lead_ends_ns,
                rows.end_ns() - rows.column("duration_ns") // 2,
            )
            if len(rows) == len(lead) and (
                (middles_ns <= ends_ns).all() and (middles_ns[1:] > ends_ns[:-1]).all()
            ):
                self._in_step.add(source)
                return np.arange(len(rows))
            found = np.searchsorted(ends_ns, middles_ns)
        return found.clip(max=len(lead) - 1)

    def held(self, source: int) -> Mask:
        """Which of a process's rows still have their events."""
        return _held(self.rows[source], self.expired.get(source, Intervals.empty()))

    @cached_property
    def held_by_all(self) -> Mask:
        """Which of the lead's rows still have the events of every process."""
        return _held(self.lead, Intervals.union({*self.expired.values()}))

    @cached_property
    def sampled(self) -> bool:
        return any(rows.origin.sampled for rows in self.rows.values())

    @cached_property
    def traced_by_all(self) -> Mask:
        """Which of the lead's rows can speak for all, on every process; or else on the lead."""
        found = np.ones(len(self.lead), dtype=np.bool_)
        for source, rows in self.rows.items():
            if rows.origin.sampled:
                found[self.places(source)[~speaking(rows)]] = False
        return found if found.any() else speaking(self.lead)

    def traced(self, source: int) -> Mask:
        """The same, of a process's own rows. One that traces a step alone is late in it."""
        own = speaking(self.rows[source])
        shared = own & self.traced_by_all[self.places(source)] if self.sampled else own
        return shared if shared.any() else own

    @cached_property
    def detailed(self) -> Mask:
        """Which of the lead's rows can be read in detail."""
        return self.held_by_all & self.traced_by_all

    @cached_property
    def row_events(self) -> dict[int, float]:
        """How many events each process has in one of the lead's rows."""
        return {at: rows.total("events") / len(self.lead) for at, rows in self.rows.items()}

    @cached_property
    def telling(self) -> list[int]:
        """The processes to read in detail: that which holds the others up most, and two more."""

        def slack(source: int) -> float:
            rows = self.rows[source]
            each = (
                sum(rows.total(name, at) for name in WAITING_COLUMNS) - rows.total(STARVED, at)
                for at in rows.devices
            )
            return min(each, default=0) / len(rows)

        ordered = sorted(self.rows, key=slack)
        if len(ordered) <= _RANKS_IN_DETAIL:
            return ordered
        return [ordered[0], ordered[len(ordered) // 2], ordered[-1]]


def _held(rows: Rows, expired: Intervals) -> Mask:
    """The first step after expired time is not whole, since it was launched earlier."""
    found = np.ones(len(rows), dtype=np.bool_)
    if len(expired):
        edges_ns = np.append(rows.pages[0].start_ns, rows.end_ns())
        firsts = np.searchsorted(edges_ns, expired.start_ns, side="right") - 1
        lasts = np.searchsorted(edges_ns, expired.end_ns)
        for first, last in zip(firsts.clip(min=0).tolist(), lasts.tolist(), strict=True):
            found[first : last + (last > 0)] = False
    return found


def _is_numbered(rows: Rows) -> bool:
    return rows.origin.way == Way.PROFILER


def steps_of(rows: Rows) -> Steps | None:
    if not rows or rows.origin.way == Way.SECONDS:
        return None
    durations = rows.column("duration_ns")
    return Steps(
        described(rows.origin),
        not rows.origin.marked,
        np.append(rows.pages[0].start_ns, rows.end_ns()),
        rows.column("step"),
        percentile(durations, 0.5),
        percentile(durations, 0.95),
        int(traced(rows).sum()) if rows.origin.sampled else len(rows),
    )


def working(ledger: Ledger, sources: Collection[int] | None) -> dict[int, Rows]:
    """The longest series of each process that works, the lead's first."""
    found = {
        source: max(rows.series(), key=lambda each: each.window.duration_ns)
        for source in ledger.sources
        if (sources is None or source in sources) and (rows := ledger.rows(source))
    }
    for kinds in ((Measure.KERNELS, Measure.COPIES), (Measure.OPERATORS,), (Measure.NOTHING,)):
        if best := {at: rows for at, rows in found.items() if rows.origin.measure in kinds}:
            events = {source: rows.total("events") for source, rows in best.items()}
            most = max(events.values())
            lead = next(source for source in best if 2 * events[source] >= most)
            return {lead: best[lead]} | best
    return {}


def choose_scope(
    ledger: Ledger, sources: Collection[int] | None = None, window: Window | None = None
) -> StepScope:
    """The sealed steps after the first that every running process has, or those in a window."""
    everyone = working(ledger, sources)
    if not everyone:
        return StepScope({}, None)
    first, *others = everyone
    lead = _within(_after_the_first(everyone[first]), window)
    if (steps := steps_of(lead)) is None:
        rows = {source: _within(rows, window) for source, rows in everyone.items()}
        found = {source: own for source, own in rows.items() if own}
        return StepScope(found, None, (), _expired(ledger, found))
    slack_ns = steps.p50_ns // 2
    behind_ns = [
        everyone[source].pages[-1].end_ns + slack_ns
        for source in others
        if source not in ledger.closed and everyone[source].origin.marked
    ]
    if behind_ns and (shared := lead.ending_by(min(behind_ns))):
        lead, steps = shared, steps_of(shared) or steps
    found = {first: lead}
    for source in others:
        own = _after_the_first(everyone[source])
        if own and _is_numbered(own) and _is_numbered(lead):
            numbers = own.column("step")
            low, high = np.searchsorted(numbers, [steps.numbers[0], steps.numbers[-1] + 1]).tolist()
        else:
            low, high = (len(own.ending_by(edge_ns + slack_ns)) for edge_ns in steps.window)
        if low < high:
            found[source] = own.part(low, high)
    left_out = () if window else tuple(_left_out(ledger, everyone, found))
    return StepScope(found, steps, left_out, _expired(ledger, found))


def _expired(ledger: Ledger, sources: Collection[int]) -> dict[int, Intervals]:
    return {at: time for at in sources if (time := ledger.expired.get(at))}


def _after_the_first(rows: Rows) -> Rows:
    """The first step holds start-up."""
    is_first = rows.pages[0].start_ns == rows.origin.start_ns and rows.origin.way != Way.SECONDS
    return rows.part(1, len(rows)) if is_first else rows


def _within(rows: Rows, window: Window | None) -> Rows:
    if window is None or not rows:
        return rows
    first = int(np.searchsorted(rows.start_ns(), window.start_ns))
    return rows.part(first, len(rows.ending_by(window.end_ns)))


def _left_out(ledger: Ledger, everyone: dict[int, Rows], found: dict[int, Rows]) -> Iterator[str]:
    if absent := len(everyone) - len(found):
        yield f"{counted(absent, 'other process', 'other processes')} did no step in this time."
    lead = next(iter(found))
    ended = (at for at in found if at in ledger.closed and lead in ledger.closed)
    # The first step is never judged, and a process may end a step before another.
    if (more := max((len(everyone[at]) - len(found[at]) - 1 for at in ended), default=0)) > 1:
        yield f"Up to {more:,} steps that the first process lacks are not judged on the others."
    series = ledger.rows(lead).series()
    if len({each.origin for each in series}) > 1:
        yield "The program's loop changed during the run, and only the longest part is judged."
    expired = _expired(ledger, everyone)
    if lost := max((steps_lost(ledger.rows(source)) for source in expired), default=0):
        about = "About " * (not series[-1].origin.marked)
        text = f"{about}{counted(lost, 'step')} expired with no row in the ledger"
        yield text + (", and only the longest part is judged." if len(series) > 1 else ".")
    elif series[0].pages[0].start_ns != series[0].origin.start_ns:
        yield "The run's earlier steps expired with no row in the ledger."


def steps_lost(rows: Rows) -> int:
    """How many steps have no row, as far as their numbers tell."""
    count, after = 0, 0 if rows.pages[0].origin.way == Way.MARKS else None
    for series in rows.series():
        first, last = series.pages[0], series.pages[-1]
        if after is not None and first.start_ns != first.origin.start_ns:
            count += max(int(first.column("step", None)[0]) - after, 0)
        after = int(last.column("step", None)[-1]) + 1
    return count
