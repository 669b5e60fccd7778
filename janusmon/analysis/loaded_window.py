"""The events of one bounded window, with all that the rules share worked out once."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.labels import counted, device_label, source_label
from janusmon.analysis.common.results import HostCause, Instance, Steps
from janusmon.analysis.common.selection import TIMELINE, bounded, lanes_of, totals_of
from janusmon.analysis.device.budget import lost_time
from janusmon.analysis.device.launches import Launches, Submitted
from janusmon.analysis.device.operators_as_work import computing_operators, through_last_collectives
from janusmon.analysis.device.tally import ACTIVE_SHARE, Account, disjoint, tally
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.host.causes import OPTIMIZER_MARK, holding_up
from janusmon.analysis.host.stacks import Host
from janusmon.analysis.operators.classed import Classed
from janusmon.analysis.operators.forest import Forest
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.ledger import LEAD_NS
from janusmon.analysis.steps.outline import operating
from janusmon.analysis.steps.pace import runs
from janusmon.analysis.steps.sampling import UNTRACED
from janusmon.analysis.steps.scope import StepScope, choose_scope, steps_of
from janusmon.model.events import CALLS, RANGES, WORK, Event, Events, Ints, Kind
from janusmon.model.gauges import Gauge
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.store.store import Store

MAX_EVENTS = 250_000
MIN_SHARE = 0.05
"""Of the window, what a finding must be worth."""

_LEAD_IN_EVENTS = 20_000  # read before a chosen window, for the launches of its first work
_FEW_STEPS = 4  # if fewer steps of all ranks fit, only some ranks are read
_AMPLE_STEPS = 12
_MAX_STEP_EVENTS = 4 * MAX_EVENTS
_STRETCH_NS = 250_000_000


class LoadedWindow:
    """`events` are those that touch `span`, by start. All else is about `window`."""

    def __init__(
        self,
        store: Store,
        span: Window,
        sources: Collection[int] | None,
        read: Collection[int] | None = None,
    ) -> None:
        """Of the `sources` that were asked about, `read` may name the few whose events to load."""
        self.store = store
        self.catalog = store.catalog
        self.sources = sources
        self.read = sources if read is None else read
        self.span = span
        self.events = store.holding(self.read).events(span, TIMELINE, lanes_of(store, self.read))
        self.launches = Launches(self.events, self.catalog)
        self.host = Host(self.events, self.catalog)
        work = self.events.only(*WORK)
        self.has_device = len(work) > 0
        self.submitted = self.launches.submitted(work) if len(work) else self._operators()
        self._cause_spans: dict[DeviceView, dict[HostCause, Events]] = {}
        self.window = self._working_part()
        self.steps: Steps | None = None
        self.scope = "the end of the run"  # the window, in words
        self.chosen = False  # the user chose the window
        self.whole = False  # no earlier events of the run were left out
        self.complete = False  # none were of all that was asked for

    @classmethod
    def load(
        cls,
        store: Store,
        window: Window | None = None,
        sources: Collection[int] | None = None,
        max_events: int = MAX_EVENTS,
        latest: bool = True,
    ) -> LoadedWindow:
        """The given window or the run's steady part; past `max_events`, its latest or earliest."""
        scope = choose_scope(filled_ledger(store), sources, window)
        return cls.of(store, scope, window, sources, max_events, latest)

    @classmethod
    def of(
        cls,
        store: Store,
        scope: StepScope,
        window: Window | None,
        sources: Collection[int] | None,
        max_events: int,
        latest: bool = True,
        until_ns: int | None = None,
    ) -> LoadedWindow:
        """As `load`, with the scope at hand. Where there are steps it loads whole ones."""
        totals, lanes = totals_of(store, None, sources), lanes_of(store, sources)
        run = totals.where(*WORK, *CALLS, *RANGES, Kind.STEP, Kind.WARP).extent or Window(0, 0)
        fits = window is None and totals.where(*TIMELINE).count <= max_events
        if window is not None and scope.steps:
            steps_wide = window.duration_ns / max(scope.steps.window.duration_ns, 1)
            fits = sum(scope.row_events.values()) * len(scope.steps) * steps_wide <= max_events
        expired = store.expired(sources).clip(window or Window(-FOREVER_NS, FOREVER_NS))
        fits = fits and not len(expired) and not scope.sampled
        if scope.steps and not fits:
            firsts, lasts = runs(scope.detailed)
            if not len(firsts):  # the newest events would speak for steps that they are no part of
                none = cls.of_nothing(store, scope.steps.window.end_ns, sources, window is not None)
                none.scope = "no step, since none was traced" if scope.sampled else none.scope
                return none
            at = -1
            if scope.sampled:  # the newest may have only just begun
                at = np.flatnonzero(lasts - firsts >= min((lasts - firsts).max(), _FEW_STEPS))[
                    -latest
                ]
            first, last = int(firsts[at]), int(lasts[at])
            found = cls._of_steps(store, scope, sources, first, last, max_events, latest)
            if found is not None:
                found.chosen = window is not None
                return found
        last_ns = _last_needed_ns(store, sources, run) if until_ns is None else until_ns
        wanted = window or Window(run.start_ns, last_ns + 1)
        stretch = _traced_stretch(store, scope) if scope.sampled and not scope.steps else None
        if stretch:
            loaded = cls(store, bounded(store, stretch, max_events, lanes), sources)
            loaded.scope, loaded.chosen = "a stretch that was traced", window is not None
            return loaded
        left = Window(min(int(expired.end_ns.max(initial=wanted.start_ns)), wanted[1]), wanted[1])
        span = wanted if fits else bounded(store, left, max_events, lanes, latest)
        earlier = Window(min(run.start_ns, span.start_ns), span.start_ns)
        lead_in = bounded(store, earlier, _LEAD_IN_EVENTS, lanes) if window else Window(span[0], 0)
        loaded = cls(store, Window(lead_in.start_ns, span.end_ns), sources)
        loaded.whole = loaded.span.start_ns <= run.start_ns and not len(store.expired(sources))
        loaded.complete = span == wanted and not len(expired) and not scope.sampled
        loaded.steps = scope.steps if loaded.complete else None
        if window is not None:
            loaded.window, loaded.chosen = span, True
            loaded.scope = "the chosen range" if span == window else "the end of the chosen range"
        elif loaded.steps:
            loaded.window = loaded.steps.window
            loaded.scope = f"{counted(len(loaded.steps), 'step')} after the first"
        elif loaded.complete:
            loaded.scope = "the whole span" if len(loaded.submitted) else "the whole run"
        return loaded

    @classmethod
    def of_nothing(
        cls, store: Store, time_ns: int, sources: Collection[int] | None, chosen: bool = False
    ) -> LoadedWindow:
        loaded = cls(store, Window(time_ns, time_ns), sources, read=())
        loaded.scope, loaded.chosen = "no step, since their events have expired", chosen
        return loaded

    @classmethod
    def _of_steps(
        cls,
        store: Store,
        scope: StepScope,
        sources: Collection[int] | None,
        first: int,
        last: int,
        max_events: int,
        latest: bool = True,
    ) -> LoadedWindow | None:
        """As many of some steps as fit, and at least one, unless even that is far too much."""
        each, read = scope.row_events, None
        if _FEW_STEPS * sum(each.values()) > max_events and len(scope.telling) < len(each):
            read = scope.telling
        weight = sum(each[source] for source in read or each) / max(next(iter(each.values())), 1)
        events = scope.lead.column("events") * weight
        through = np.cumsum(events[first:last][:: -1 if latest else 1])
        count, half = np.searchsorted(through, [max_events, max_events // 2], "right").tolist()
        if count < len(through):  # they are a sample anyway
            count = max(half, min(count, _AMPLE_STEPS), 1)
        if through[count - 1] > max(_MAX_STEP_EVENTS, max_events):
            return None
        first, last = (last - count, last) if latest else (first, first + count)
        # The steps on each side hold the launches of the first work, and the end of the last gap.
        before = first - (first > 0 and events[first - 1] <= max_events / _FEW_STEPS)
        after = last + (last < len(events) and events[last] <= max_events / _FEW_STEPS)
        pages = scope.lead.part(before, after).pages
        lag_ns = int(scope.lead.part(max(before - 1, 0), before + 1).column("lag_ns").max())
        span = Window(pages[0].start_ns - lag_ns - LEAD_NS // 10, pages[-1].end_ns + LEAD_NS // 10)
        loaded = cls(store, span, sources, read)
        loaded._narrow(scope, first, last)
        return loaded

    def of_steps(self, scope: StepScope, first: int, last: int, max_events: int) -> LoadedWindow:
        """Some of the scope's steps: from these events, if they are among them."""
        assert scope.steps is not None
        start_ns, end_ns = scope.steps.edges_ns[[first, last]].tolist()
        if not self.window.start_ns <= start_ns <= end_ns <= self.window.end_ns:
            found = self._of_steps(self.store, scope, self.sources, first, last, max_events)
            return found or self
        found = copy.copy(self)
        for name in ("work", "views", "active", "accounts", "classed", "_gauges"):
            found.__dict__.pop(name, None)
        found._narrow(scope, first, last)
        return found

    def _narrow(self, scope: StepScope, first: int, last: int) -> None:
        steps = steps_of(scope.lead.part(first, last))
        assert steps is not None
        self.steps, self.window, self.complete = steps, steps.window, False
        low, high = steps.numbers[[0, -1]].tolist()
        self.scope = f"step {low:,}" if len(steps) == 1 else f"steps {low:,} to {high:,}"
        if self.read is not self.sources and self.read is not None:
            self.scope += f" of {len(self.read)} of the {len(scope.rows):,} processes"

    def _operators(self) -> Submitted:
        own = np.isin(self.catalog.lane_sources(), operating(self.store, self.read))
        events = self.events[own[self.events.lane]]
        operators = computing_operators(events, self.catalog)
        return through_last_collectives(operators, events, self.catalog)

    def _working_part(self) -> Window:
        work, span = self.submitted.work, self.span
        if not len(work):
            return Window(span.start_ns, max(span.end_ns - 1, span.start_ns))
        start_ns = max(int(work.start_ns[0]), span.start_ns)
        return Window(start_ns, min(int(work.end_ns.max()), span.end_ns))

    @cached_property
    def work(self) -> Events:
        """The device work that starts in the window."""
        work = self.submitted.work
        return work[self.window.holds(work.start_ns) & self.has_device]

    @cached_property
    def views(self) -> list[DeviceView]:
        """Each device; with none, each process whose operators stand in for one."""
        owners = self.catalog.lane_devices() if self.has_device else self.catalog.lane_sources()
        return [
            self._view(owner, self.submitted[rows])
            for owner, rows in groups(owners[self.submitted.work.lane])
        ]

    @cached_property
    def active(self) -> list[DeviceView]:
        """The views that the findings are about."""
        most_ns = max((view.budget.busy_ns for view in self.views), default=0)
        return [view for view in self.views if view.budget.busy_ns >= ACTIVE_SHARE * most_ns > 0]

    @property
    def devices(self) -> list[DeviceView]:
        """The active views that are real devices."""
        return self.active if self.has_device else []

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.events, self.catalog)

    @cached_property
    def classed(self) -> list[tuple[DeviceView, Classed]]:
        """Each of `devices` with its kernels in the window, in order on each stream."""
        return [
            (
                view,
                Classed.kernels(
                    self._forest, view.inside[np.argsort(view.inside.work.lane, kind="stable")]
                ),
            )
            for view in self.devices
        ]

    def _view(self, owner: int, submitted: Submitted) -> DeviceView:
        work, of_lane = submitted.work, self.catalog.lane_sources()
        kernels = None if self.steps else self.store.totals().where(Kind.KERNEL).extent
        view = DeviceView.of(
            submitted,
            self.window,
            lost_time(self.store, set(of_lane[np.unique(work.lane)].tolist()), self.span),
            self.events if self.has_device else self.events[of_lane[self.events.lane] == owner],
            kernels,
            self.host,
            self.has_device,
        )
        window = self.window if self.steps or self.chosen else _overlap(self.window, work)
        if not self.has_device:
            return replace(view, window=window, label=source_label(self.catalog, owner))
        device = None if owner < 0 else owner
        return replace(view, window=window, device=device, label=device_label(self.catalog, owner))

    def lost(self, view: DeviceView) -> Intervals:
        """When kernels that the run lacks may have hidden the device's copies and collectives."""
        return lost_time(self.store, [view.source]).clip(view.window)

    def cause_spans(self, view: DeviceView) -> dict[HostCause, Events]:
        if view not in self._cause_spans:
            self._cause_spans[view] = self._find_causes(view)
        return self._cause_spans[view]

    @cached_property
    def _ranges(self) -> dict[int, Ints]:
        """Each source's rows among the events."""
        rows = np.flatnonzero(self.events.is_kind(*RANGES, Kind.STEP))
        sources = self.catalog.lane_sources().take(self.events.lane.take(rows))
        return {source: rows.take(own) for source, own in groups(sources)}

    def _find_causes(self, view: DeviceView) -> dict[HostCause, Events]:
        own = self.events[self._ranges.get(view.source, slice(0))]
        marks = own.only(Kind.STEP)
        trains = bool((marks.name == self.catalog.find_name(OPTIMIZER_MARK)).any())
        threads = np.union1d(view.submitted.threads, marks.lane.astype(np.int64))
        return holding_up(own, threads, trains, self.catalog)

    def host_causes(self, view: DeviceView) -> dict[HostCause, Intervals]:
        return disjoint(self.cause_spans(view))

    @cached_property
    def accounts(self) -> list[Account]:
        """Each view as the ledger would have it, if its window were one row."""
        found = []
        for view in self.views:
            columns = tally(view, np.array(view.window), self.host_causes(view))
            sums = {name: int(column[0]) for name, column in columns.items()}
            found.append(
                Account(view.source, view.device, view.label, view.window.duration_ns, sums)
            )
        return found

    def saving(self, each_ns: Iterable[float]) -> int:
        """Devices run side by side, so the run gains the mean of what each would."""
        return round(sum(each_ns) / max(len(self.active), 1))

    def matters(self, saving_ns: float, share: float = MIN_SHARE) -> bool:
        return saving_ns > 0 and saving_ns >= share * self.window.duration_ns

    def instance(self, event: Event) -> Instance:
        """An event, with the host's stack when it was launched or began."""
        window = Window(event.start_ns, event.end_ns)
        lane, time_ns = event.lane, event.start_ns
        if event.kind in WORK:
            launch = self.launches.submitted(Events.from_rows([event]))
            lane, time_ns = int(launch.lane[0]), int(launch.start_ns[0])
        if lane < 0:
            return Instance(window, event.lane)
        return Instance(window, event.lane, self.host.stack_at(lane, time_ns), lane)

    @cached_property
    def _gauges(self) -> Events:
        return self.store.holding(self.read).events(self.window, [Kind.GAUGE])

    def gauge(self, device: int | None, name: Gauge) -> Events:
        """A device's samples of one gauge in the window, or with None the host's."""
        gauges = self._gauges[self._gauges.name == self.catalog.find_name(name)]
        return gauges[
            self.catalog.lane_devices()[gauges.lane] == (-1 if device is None else device)
        ]


def _traced_stretch(store: Store, scope: StepScope) -> Window | None:
    """For a run with no steps: the longest around the newest second that was mostly traced."""
    lead = scope.lead
    known_ns = (lead.column("duration_ns") - lead.column(UNTRACED)) * scope.detailed
    if not known_ns.any():
        return None
    at = int(np.flatnonzero(known_ns >= min(known_ns.max(), _STRETCH_NS))[-1])
    window = lead.part(max(at - 1, 0), at + 2).window
    gaps = store.untraced(window, list(scope.rows)[:1]).gaps(window)
    at = int((gaps.end_ns - gaps.start_ns).argmax()) if len(gaps) else -1
    return Window(int(gaps.start_ns[at]), int(gaps.end_ns[at])) if at >= 0 else None


def _overlap(window: Window, work: Events) -> Window:
    """With no steps to share, each device is judged over its own span."""
    span = np.array([work.start_ns[0], work.end_ns.max()])
    return Window(*span.clip(*window).tolist())


def _last_needed_ns(store: Store, sources: Collection[int] | None, run: Window) -> int:
    """A long stretch of host events after the last device work must not crowd that work out."""
    span = totals_of(store, None, sources).where(*WORK).extent
    if span is None or span.end_ns >= run.end_ns:
        return run.end_ns
    after = Window(span.end_ns, run.end_ns + 1)
    kept = bounded(store, after, _LEAD_IN_EVENTS, lanes_of(store, sources), latest=False)
    return min(kept.end_ns, run.end_ns)
