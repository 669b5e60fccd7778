"""The ledger's one method: a process's events and its place in, and sealed rows out.

A row depends only on events near it in time, and on no span that ends more than SEAL_NS after it.
So it is the same whenever it is worked out, and however the events were batched.
"""

from dataclasses import dataclass, replace

import numpy as np

from janusmon.analysis.common.columns import covered, groups, named
from janusmon.analysis.common.results import Cause, HostCause
from janusmon.analysis.device import idle_causes
from janusmon.analysis.device.launches import Launches, Submitted
from janusmon.analysis.device.operators_as_work import computing_operators, host_collectives
from janusmon.analysis.device.tally import between, cost_column, disjoint, tally
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.host.causes import holding_up
from janusmon.analysis.host.stacks import PROFILER_STEP, Host, SpanTree
from janusmon.analysis.operators.classed import Classed
from janusmon.analysis.operators.forest import Forest
from janusmon.analysis.steps.boundaries import SECOND_NS, edges, host_marks
from janusmon.analysis.steps.class_times import class_times
from janusmon.analysis.steps.origins import stem
from janusmon.analysis.steps.sampling import UNTRACED
from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, RANGES, WORK, Events, Flag, Ints, Kind
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.ledger import HOST, LedgerPage, Measure, Origin, Rows, Way
from janusmon.model.totals import Columns

SEAL_NS = SECOND_NS
LEAD_NS = SECOND_NS // 10
"""How far before a step its events are read, for the cause of its first gap."""

KINDS = (*WORK, *CALLS, *RANGES, Kind.STEP, Kind.COLLECTIVE, Kind.UNTRACED)
GAP_NAME = "name.gap"
LONGEST, LONGEST_NAME = "longest_ns", "name.longest"

_MAX_STEP_EVENTS = 1 << 19  # a larger step is added up in pieces
_NEARLY_ALL = 0.7  # of a stall, which is more than a usual step's ranges can take of it


def name_column(cause: HostCause) -> str:
    """Columns that begin with `name.` hold ids of names."""
    return f"name.{cause}"


@dataclass(frozen=True, slots=True)
class Process:
    """What is known of a process from the whole of it."""

    devices: dict[int, int]  # when the first work of each began
    kernels: Window | None
    work_end_ns: int
    missing: Intervals  # when its work is not known
    dropped: Intervals  # when any of its events may have been lost, marks too
    trains: bool  # an optimizer marks its steps


@dataclass(frozen=True, slots=True)
class Bookmark:
    """Where a process's next row begins."""

    origin: Origin
    step: int
    mark_ns: int
    from_ns: int  # all before this is accounted for
    begun: LedgerPage | None = None  # the part of the next row that lies before `from_ns`
    open_ns: int = 0  # work that starts this soon after `from_ns` would end the last row's gap

    @classmethod
    def after(cls, rows: Rows) -> "Bookmark":
        last = rows.part(len(rows) - 1, len(rows))
        end_ns = last.window.end_ns
        return cls(rows.origin, last.total("step") + 1, end_ns - last.total("lag_ns"), end_ns)

    @property
    def read_from_ns(self) -> int:
        return (self.from_ns if self.begun else self.mark_ns) - LEAD_NS


def work_of(events: Events, measure: Measure, catalog: Catalog) -> Submitted:
    if measure.on_device:
        return Launches(events, catalog).submitted(events.only(*WORK))
    found = computing_operators(events if measure == Measure.OPERATORS else events[:0], catalog)
    # A range that computes, such as an optimizer's, is recorded in untraced steps too.
    return found[covered(_paused(events), found.start_ns, found.start_ns + 1) == 0]


def _paused(events: Events) -> Intervals:
    """Without the time after each pause in which only the device's work is unknown."""
    untraced = events.only(Kind.UNTRACED)
    return Intervals.of(untraced[untraced.flags == 0])


def account(
    events: Events, place: Bookmark, process: Process, horizon_ns: int | None, catalog: Catalog
) -> tuple[LedgerPage | None, Bookmark]:
    """The rows that end by the horizon, which is None when the process has no more events.

    `events` are the process's, by start, from `place.read_from_ns` to well past the horizon.
    """
    origin, is_last = place.origin, horizon_ns is None
    submitted = work_of(events, origin.measure, catalog)
    counted = submitted.unlaunched if origin.by_start else submitted
    marks = host_marks(origin, events, counted, catalog, place.mark_ns, is_last)
    marks_ns, until_ns = marks.time_ns, FOREVER_NS - 1 if horizon_ns is None else horizon_ns
    if origin.way == Way.SECONDS and is_last:
        marks_ns = np.unique(marks_ns.clip(max=process.work_end_ns))
        marks_ns = marks_ns[marks_ns > place.mark_ns]
    elif origin.way == Way.SECONDS:  # what follows the last kernel may be tear-down
        until_ns = min(until_ns, process.kernels.end_ns if process.kernels else process.work_end_ns)
    ends_ns = edges(origin, marks_ns, counted, place.mark_ns, until_ns).clip(min=place.from_ns)
    count = int(np.searchsorted(ends_ns, until_ns, side="right"))
    is_piece = not count and not is_last and len(events) > _MAX_STEP_EVENTS
    if is_piece:
        marks_ns = ends_ns = np.array([marks_ns.min(initial=until_ns + 1) - 1])
        count = int(ends_ns[0] > place.from_ns)
    if not count:
        return None, place
    marks_ns, edges_ns = np.append(place.mark_ns, marks_ns[:count]), ends_ns[:count]
    edges_ns = np.append(place.from_ns, edges_ns)
    missing = process.missing | marks.untraced | Intervals.of(events.only(Kind.UNTRACED))
    process = replace(process, missing=missing, dropped=process.dropped | marks.untraced)
    stretch = _Stretch(origin, events, submitted, marks_ns, edges_ns, is_piece, process, catalog)
    steps, devices = stretch.steps(), stretch.devices()
    numbers = None if is_piece else marks.numbers
    steps["step"] = place.step + np.arange(count) if numbers is None else numbers[:count]
    page = _after(place.begun, origin, place.from_ns, steps, devices)
    if is_piece:
        return None, replace(place, from_ns=page.end_ns, begun=page)
    later = submitted.work[submitted.work.start_ns >= page.end_ns]
    devices_of = catalog.lane_devices()[later.lane]
    open_ns = max(
        int((later.start_ns[devices_of == device] - page.end_ns).min(initial=SEAL_NS))
        for device in process.devices or [HOST]
    )
    return page, replace(Bookmark.after(Rows([page])), open_ns=open_ns * origin.measure.on_device)


def _after(
    begun: LedgerPage | None,
    origin: Origin,
    start_ns: int,
    steps: Columns,
    devices: dict[int, Columns],
) -> LedgerPage:
    """Adds the earlier pieces of a large step to the first row."""
    if begun is None:
        return LedgerPage.of(origin, start_ns, steps, devices)
    count = len(steps["step"])
    for name in ("first_collective_ns", "last_collective_ns"):
        steps[name][0] += (start_ns - begun.start_ns) * (steps["collectives"][0] > 0)
    for device, earlier in ((None, begun.steps), *begun.devices.items()):
        table = steps if device is None else devices.setdefault(device, {})
        for name, column in earlier.items():
            later = table.setdefault(name, np.zeros(count, dtype=np.int64))
            if name.startswith("name.") or name == "last_collective_ns":
                later[0] = later[0] or column[0]
            elif name == LONGEST:
                later[0] = max(later[0], column[0])
            elif name == "first_collective_ns":
                later[0] = column[0]
            elif name not in ("step", "lag_ns"):
                later[0] += int(column[0])
    return LedgerPage.of(origin, begun.start_ns, steps, devices)


@dataclass(frozen=True, slots=True, eq=False)
class _Stretch:
    """Some consecutive rows, and the events around them."""

    origin: Origin
    events: Events
    submitted: Submitted
    marks_ns: Ints  # like the edges, one more than there are rows
    edges_ns: Ints
    is_piece: bool
    process: Process
    catalog: Catalog

    def _row(self, time_ns: Ints) -> Ints:
        return np.searchsorted(self.edges_ns, time_ns, side="right") - 1

    def _in_time(self, rows: Ints, end_ns: Ints) -> Ints:
        """Which spans, each in a row, had ended when the row was sealed."""
        inside = np.flatnonzero((rows >= 0) & (rows < len(self.edges_ns) - 1))
        in_time = end_ns[inside] <= self.edges_ns[rows[inside] + 1] + SEAL_NS
        found: Ints = inside[in_time | self.is_piece]
        return found

    def steps(self) -> Columns:
        events, edges_ns, count = self.events, self.edges_ns, len(self.edges_ns) - 1
        rows = self._row(events.start_ns)
        if self.origin.measure.on_device:
            work = self.submitted.work
            joins = work.is_kind(Kind.KERNEL) & self.catalog.collectives().take(work.name)
            at_ns, launch_ns = work.start_ns[joins], self.submitted.start_ns[joins]
        else:
            at_ns = launch_ns = host_collectives(events, self.catalog).start_ns
        before = np.searchsorted(at_ns, edges_ns)
        some, launch_ns = np.diff(before) > 0, np.append(launch_ns, 0)
        return {
            "duration_ns": np.diff(edges_ns),
            "lag_ns": edges_ns[1:] - self.marks_ns[1:],
            "events": np.bincount(rows[self._in_time(rows, events.end_ns)], minlength=count),
            "dropped_ns": between(self.process.dropped, edges_ns),
            UNTRACED: between(_paused(events), edges_ns),
            "collectives": np.diff(before),
            "first_collective_ns": np.where(some, launch_ns[before[:-1]] - edges_ns[:-1], 0),
            "last_collective_ns": np.where(some, launch_ns[before[1:] - 1] - edges_ns[:-1], 0),
            **self._host_collectives(),
        }

    def _host_collectives(self) -> Columns:
        """Each counts in the row in which it ends, since only then is it recorded."""
        calls = self.events.only(Kind.COLLECTIVE)
        rows, count = self._row(calls.end_ns - 1), len(self.edges_ns) - 1
        own = (calls.flags & int(Flag.BLOCKING) != 0) & (rows >= 0) & (rows < count)
        start_ns = np.maximum(calls.start_ns[own], self.edges_ns[rows[own]])
        time = Intervals.merge(start_ns, calls.end_ns[own])
        return {
            "host_collectives": np.bincount(rows[own], minlength=count),
            "host_collective_ns": between(time, self.edges_ns),
        }

    def devices(self) -> dict[int, Columns]:
        spans, edges_ns = self._cause_spans(), self.edges_ns
        causes = disjoint(spans)
        names = {name_column(cause): self._longest(own) for cause, own in spans.items()}
        if self.origin.measure == Measure.NOTHING:
            costs = {cost_column(cause): between(time, edges_ns) for cause, time in causes.items()}
            return {HOST: {"missing_ns": np.diff(edges_ns), **costs, **names}}
        on_device, found = self.origin.measure.on_device, {}
        owners = self.catalog.lane_devices()[self.submitted.work.lane]
        host, classed = Host(self.events, self.catalog), self._classed()
        paused = _paused(self.events)
        paused_names = self._paused_names(paused)
        for device, first_ns in self.process.devices.items():
            view = DeviceView.of(
                self._padded(self.submitted[owners == device] if on_device else self.submitted),
                Window(int(edges_ns[0]), int(edges_ns[-1])),
                self.process.missing,
                self.events,
                self.process.kernels if self.origin.way == Way.SECONDS else None,
                host,
                is_device=on_device,
            )
            columns = tally(view, edges_ns, causes) | names | self._longest_work(view)
            columns[GAP_NAME] = np.where(paused_names, paused_names, self._gap_names(view))
            for cause, time in causes.items() if on_device and len(paused) else ():
                # Whether the device waited for it is not known.
                columns[cost_column(cause)] += between(time & paused & view.cover.missing, edges_ns)
            own = (self.catalog.lane_devices()[classed.work.lane] == device) | (not on_device)
            columns |= class_times(classed[own], edges_ns)
            begun = edges_ns[1:] > first_ns
            found[device] = {name: column * begun for name, column in columns.items()}
        return found

    def _classed(self) -> Classed:
        """With only the launches and operators that any batch of a kernel's row would hold."""
        if not self.origin.measure.on_device:
            longest_ns = SEAL_NS if self.origin.way == Way.SECONDS else None
            return Classed.operators(Forest(self.events, self.catalog, longest_ns))
        submitted = self.submitted
        rows = self._row(submitted.work.start_ns).clip(min=0)
        lane = np.where(submitted.start_ns < self.marks_ns[rows] - LEAD_NS, -1, submitted.lane)
        forest = Forest(self.events, self.catalog, SEAL_NS)
        return Classed.kernels(forest, replace(submitted, lane=lane))

    def _padded(self, submitted: Submitted) -> Submitted:
        """With empty work at both ends, so that the time before and after all work is a gap."""
        work = submitted.work
        first_ns = work.start_ns.min(initial=self.marks_ns[0] - LEAD_NS) - 1
        last_ns = work.end_ns.max(initial=self.edges_ns[-1]) + SEAL_NS
        ends = Events.of([first_ns, last_ns], kind=Kind.KERNEL)
        lane = (submitted.lane if len(submitted) else self.submitted.lane)[-1:].tolist() or [0]

        def around(column: Ints, first: int, last: int) -> Ints:
            return np.concatenate([[first], column, [last]])

        return Submitted(
            Events.concat([ends[:1], work, ends[1:]]),
            around(submitted.start_ns, first_ns, last_ns),
            around(submitted.end_ns, first_ns, last_ns),
            around(submitted.lane, lane[0], lane[0]),
        )

    def _cause_spans(self) -> dict[HostCause, Events]:
        """Each counts only in the rows that were not yet sealed when it ended."""
        threads = self.submitted.threads
        if self.origin.marked:
            threads = np.append(threads, self.origin.lane)
        found = holding_up(self.events, threads, self.process.trains, self.catalog)
        if self.origin.way == Way.SECONDS or self.is_piece:
            return found
        for cause, spans in found.items():
            first = np.searchsorted(self.edges_ns[1:], spans.end_ns - SEAL_NS)
            earliest_ns = np.where(first > 0, self.edges_ns[first], spans.start_ns)
            found[cause] = replace(spans, start_ns=np.maximum(spans.start_ns, earliest_ns))
        return found

    def _longest(self, spans: Events) -> Ints:
        """In each row, the name of the span that takes most of it."""
        count = len(self.edges_ns) - 1
        # A span is in every row from its first to its last.
        first, last = self._row(spans.start_ns).clip(min=0), self._row(spans.end_ns - 1)
        each = (last.clip(max=count - 1) - first + 1).clip(min=0)
        span = np.repeat(np.arange(len(spans)), each)
        rows = first[span] + np.arange(len(span)) - np.repeat(np.cumsum(each) - each, each)
        start_ns = np.maximum(spans.start_ns[span], self.edges_ns[rows])
        inside_ns = np.minimum(spans.end_ns[span], self.edges_ns[rows + 1]) - start_ns
        found, best = np.zeros(count, dtype=np.int64), _largest(rows, inside_ns)
        found[rows[best]] = spans.name[span[best]]
        return found

    def _longest_work(self, view: DeviceView) -> Columns:
        work, count = view.submitted.work, len(self.edges_ns) - 1
        work = work[slice(*np.searchsorted(work.start_ns, self.edges_ns[[0, -1]]))]
        rows, duration_ns = self._row(work.start_ns), work.duration_ns
        longest_ns, names = np.zeros((2, count), dtype=np.int64)
        np.maximum.at(longest_ns, rows, duration_ns)
        best = np.flatnonzero(duration_ns == longest_ns[rows])
        np.maximum.at(names, rows[best], work.name[best])
        return {LONGEST: longest_ns, LONGEST_NAME: names}

    def _gap_names(self, view: DeviceView) -> Ints:
        """In each row, the innermost span that takes most of the host's longest gap."""
        found = np.zeros(len(self.edges_ns) - 1, dtype=np.int64)
        gaps = view.gaps_with(Cause.HOST)
        gaps = gaps[view.late_ns[gaps] >= idle_causes.STARVED_NS]
        # A gap that crosses an edge is one in each of its first and last rows.
        start_ns, end_ns = view.idle.start_ns[gaps], view.idle.submitted_ns[gaps]
        rows = np.append(self._row(start_ns), self._row(end_ns - 1))
        start_ns = np.maximum(np.tile(start_ns, 2), self.edges_ns[rows])
        end_ns = np.minimum(np.tile(end_ns, 2), self.edges_ns[rows + 1])
        lanes = np.tile(view.submitted.lane[view.idle.after[gaps]], 2)
        best = _largest(rows, end_ns - start_ns)
        best = best[(end_ns - start_ns)[best] >= idle_causes.STARVED_NS]
        long = self.events[2 * self.events.duration_ns >= idle_causes.STARVED_NS]
        long = long.only(*RANGES, *CALLS)
        long = long[~named(self.catalog, long.name, self._is_the_step)]
        for lane, own in groups(lanes[best]):
            at, tree = best[own], SpanTree(long[long.lane == lane])
            span = tree.over_most_of(start_ns[at], end_ns[at])
            row, spans = rows[at][span >= 0], tree.spans[span[span >= 0]]
            # One that began in an earlier step is around the loop, and says nothing of this gap.
            keep = self._in_time(row, spans.end_ns)
            keep = keep[spans.start_ns[keep] >= self.marks_ns[row[keep]] - idle_causes.STARVED_NS]
            found[row[keep]] = spans.name[keep]
        return found

    def _paused_names(self, paused: Intervals) -> Ints:
        """In each untraced step, the innermost range that takes nearly all of it."""
        edges_ns, found = self.edges_ns, np.zeros(len(self.edges_ns) - 1, dtype=np.int64)
        rows = np.flatnonzero(between(paused, edges_ns) >= idle_causes.STARVED_NS)
        if not len(rows) or not self.origin.marked:
            return found
        spans = self.events.only(Kind.RANGE)
        spans = spans[(spans.lane == self.origin.lane) & (spans.duration_ns > 0)]
        row = self._row(spans.start_ns).clip(0, len(found) - 1)
        keep = (spans.start_ns >= edges_ns[row]) & (spans.end_ns <= edges_ns[row + 1])
        keep &= np.isin(row, rows) & (spans.duration_ns >= _NEARLY_ALL * np.diff(edges_ns)[row])
        spans, row = spans[keep], row[keep]
        best = _largest(row, FOREVER_NS - spans.duration_ns)
        found[row[best]] = spans.name[best]
        return found

    def _is_the_step(self, name: str) -> bool:
        return bool(PROFILER_STEP.match(name)) or (
            self.origin.way == Way.RANGE and stem(name) == self.origin.name
        )


def _largest(rows: Ints, weights: Ints) -> Ints:
    """For each row that occurs, the index of its largest weight that is above zero."""
    order = np.lexsort((weights, rows))
    best: Ints = order[np.diff(rows[order], append=-1) != 0] if len(order) else order
    return best[weights[best] > 0]
