"""The queries that analyses and screens ask of a run."""

import copy
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Ints, Kind, kind_bits
from janusmon.model.facts import Facts
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.ledger import Ledger
from janusmon.model.totals import Totals
from janusmon.model.tracks import Layer, Track
from janusmon.recording.frames import DamagedFrame
from janusmon.recording.reader import Medium, Unanswered
from janusmon.store.busy import Grid, busy_cells
from janusmon.store.cache import Cache
from janusmon.store.part import LOOSE, OpenRecording
from janusmon.store.status import RunStatus

_CACHE_BYTES, _PASSING_CACHE_BYTES = 48 << 20, 16 << 20


class Store(RunStatus):
    """Any number of recordings as one run, in one catalog and on one clock. Thread-safe.

    Events that have begun but not ended are in `open_events` and in no other result. Those of
    the older steps that --keep has spared are only in answers about a window with a start.
    """

    def __init__(self) -> None:
        super().__init__()
        self.catalog = Catalog()
        self.ledger = Ledger()  # analysis fills it
        self._cache = Cache(_CACHE_BYTES)
        self._tail = Events.empty()
        self._whole: tuple[int, Totals] | None = None

    def add(self, medium: Medium, extra: bool = False) -> OpenRecording:
        """Add a recording, lined up with the first by their wall clocks."""
        with self._lock:
            part = OpenRecording(medium, self.catalog, self._cache)
            part.advance()
            shift_ns = self._wall_shift_ns(part.facts) if self.parts else 0
            (self.extras if extra else self.parts).append(part)
            part.renumbering.shift_ns = shift_ns
            self.version += 1
            return part

    def set_extras_aside(self) -> None:
        """For files, which say what they are. One whose run has no segment here stays a part."""
        with self._lock:
            extras = {part for part in self.parts if part.facts.held and part.facts.held.extra}
            runs = {part.run for part in self.parts if part not in extras}
            extras = {part for part in extras if part.run in runs}
            self.extras += [part for part in self.parts if part in extras]
            self.parts = [part for part in self.parts if part not in extras]
            self.version += 1

    def _wall_shift_ns(self, facts: Facts) -> int:
        for other in self.parts:
            ours, theirs = facts.info, other.facts.info
            if ours and theirs and (ours.boot or ours.key) == (theirs.boot or theirs.key):
                return other.renumbering.shift_ns
        ours_ns, first_ns = (
            each.clock.wall_ns - each.clock.time_ns if each.clock else 0
            for each in (facts, self.parts[0].facts)
        )
        return ours_ns - first_ns

    def shift(self, part: OpenRecording, shift_ns: int) -> None:
        """Set what is added to a recording's own times."""
        with self._lock:
            if shift_ns != part.renumbering.shift_ns:
                self.ledger = Ledger()
            for each in (part, *(extra for extra in self.extras if extra.run == part.run)):
                each.renumbering.shift_ns = shift_ns
            self.version += 1

    def move(self, part: OpenRecording, medium: Medium) -> None:
        """Read a recording from another place that has the same bytes, and maybe more."""
        with self._lock:
            part.reader.medium = medium
            part.unanswered.clear()
            self.version += 1

    def remove(self, part: OpenRecording) -> None:
        with self._lock:
            (self.parts if part in self.parts else self.extras).remove(part)
            self.version += 1

    def advance(self, facts: Facts | None = None, tail: Events | None = None) -> None:
        """Read what was appended, and take what the last part's writer has not written yet."""
        with self._lock:
            for part in self.parts + self.extras:
                part.advance()
            last = self.parts[-1]
            if last.behind:  # these use ids that the unread frames define
                facts = tail = None
            last.learn(facts or Facts())
            self._tail = Events.empty() if tail is None else last.renumbering.events(tail)
            self.version += 1

    def expect_passes(self) -> None:
        """Keep less of what has been decoded, since it will be read from end to end."""
        self._cache.capacity_bytes = _PASSING_CACHE_BYTES

    def release(self) -> None:
        """Give back the memory of what has been decoded. It is decoded again when asked for."""
        with self._lock:
            self._cache.clear()

    def sources(self) -> set[int]:
        with self._lock:
            return set().union(*(x.renumbering.known_sources for x in self.parts + self.extras))

    def holding(self, sources: Collection[int] | None) -> "Store":
        """To ask about a few of many ranks: just the recordings that have these sources."""
        if sources is None:
            return self
        files = self.parts + self.extras
        runs = {x.run for x in files if not x.renumbering.known_sources.isdisjoint(sources)}
        return self._of(*([x for x in each if x.run in runs] for each in (self.parts, self.extras)))

    def runs(self, min_events: int = 0) -> list["Store"]:
        """Each recording or trace as a store of its own, or a few that have so many events.

        Segments stay together.
        """
        found: dict[object, tuple[list[OpenRecording], list[OpenRecording]]] = {}
        for side, files in enumerate((self.parts, self.extras)):
            for part in files:
                found.setdefault(part.run, ([], []))[side].append(part)
        joined: list[tuple[list[OpenRecording], list[OpenRecording]]] = []
        count = min_events
        for parts, extras in found.values():
            if count >= min_events:
                joined.append(([], []))
                count = 0
            joined[-1][0].extend(parts)
            joined[-1][1].extend(extras)
            count += sum(int(part.index["events"].sum()) for part in parts)
        return [self] if self.live else [self._of(*files) for files in joined]

    def _of(self, parts: list[OpenRecording], extras: list[OpenRecording]) -> "Store":
        if self.live or len(parts) == len(self.parts):
            return self
        some = copy.copy(self)
        some.parts, some._whole, some._lost, some._lost_from = parts, None, {}, []
        some.extras, some._kept = extras, {}
        some._tail = self._tail if self.parts[-1] in parts else Events.empty()
        return some

    def _reaching(self, window: Window | None) -> list[OpenRecording]:
        bounded = window is not None and window.start_ns > -FOREVER_NS
        return self.parts + self.extras if bounded else self.parts

    def marks_by(self, lane: int, time_ns: int) -> int:
        """How many steps a lane had marked by a moment that has not expired."""
        with self._lock:
            count = self.expired_marks().get(self.catalog.lanes[lane].source, 0)
            count += self.totals().where(Kind.STEP, lanes=[lane]).count
            later = self.totals(Window(time_ns + 1, FOREVER_NS))
            return count - later.where(Kind.STEP, lanes=[lane]).count

    def block(self, part: OpenRecording, row: np.void) -> Events:
        with self._lock:
            return part.events(row)

    def blocks(
        self, window: Window | None = None, kinds: Collection[Kind] | None = None
    ) -> Iterator[Events]:
        """The events that touch the window, a block at a time and in no order."""
        bits = -1 if kinds is None else kind_bits(kinds)
        with self._lock:
            chosen = [(x, x.index[x.select(window, bits)]) for x in self._reaching(window)]
            tail = self._tail
        for part, rows in chosen:
            for row in rows:
                if len(events := _pick(self.block(part, row), window, kinds)):
                    yield events
        if len(tail := _pick(tail, window, kinds)):
            yield tail

    def events(
        self,
        window: Window | None = None,
        kinds: Collection[Kind] | None = None,
        lanes: Collection[int] | None = None,
    ) -> Events:
        """The events that touch the window, by start and unclipped. See `estimate` first."""
        blocks = self.blocks(window, kinds)
        if lanes is not None:
            blocks = (events[np.isin(events.lane, list(lanes))] for events in blocks)
        return Events.merged(blocks)

    def untraced(self, window: Window, sources: Collection[int] | None = None) -> Intervals:
        """When --max-overhead had paused any of these sources. That time is missing, not idle."""
        found = []
        for events in self.blocks(window, [Kind.UNTRACED]) if self.is_sampled else ():
            if sources is not None:
                events = events[np.isin(self.catalog.lane_sources()[events.lane], list(sources))]
            found.append(Intervals.of(events))
        return Intervals.union(found).clip(window)

    @property
    def is_sampled(self) -> bool:
        """Whether any time was left untraced."""
        ever = Window(1 - FOREVER_NS, FOREVER_NS)  # which reaches the steps that --keep has spared
        return self._once("sampled", lambda: self.estimate(ever, [Kind.UNTRACED]) > 0)

    def estimate(self, window: Window | None = None, kinds: Collection[Kind] | None = None) -> int:
        """How many events a query would decode, from the index alone."""
        return int(self._spans(window, kinds)[2].sum())

    def slices(
        self, window: Window, max_events: int, kinds: Collection[Kind] | None = None
    ) -> list[Window]:
        """Cut a window into consecutive ones of roughly `max_events` each, or fewer."""
        _, end_ns, counts = self._spans(window, kinds)
        order = np.argsort(end_ns)
        crossed = np.diff(np.cumsum(counts[order]) // max_events, prepend=0) > 0
        cuts = np.unique(end_ns[order][crossed])
        inner = cuts[(cuts > window.start_ns) & (cuts < window.end_ns)].tolist()
        return [Window(*pair) for pair in pairwise([window.start_ns, *inner, window.end_ns])]

    def _spans(self, window: Window | None, kinds: Collection[Kind] | None) -> Ints:
        """Three rows: the start, end and size of each block that a query would read."""
        bits = -1 if kinds is None else kind_bits(kinds)
        spans = [np.zeros((3, 0), dtype=np.int64)]
        with self._lock:
            for part in self._reaching(window):
                rows = np.array([*part.times(), part.index["events"]])
                spans.append(rows[:, part.select(window, bits)])
            if len(tail := _pick(self._tail, window, kinds)):
                spans.append(np.array([[tail.start_ns.min()], [tail.end_ns.max()], [len(tail)]]))
        return np.concatenate(spans, axis=1)

    def busy(self, tracks: Sequence[Track], grid: Grid) -> dict[Track, Ints]:
        """Each track's busy nanoseconds in each cell, at any zoom."""
        with self._lock:
            parts = self._drawing(tracks)._reaching(grid.window)
            return busy_cells(parts, self._tail, self.catalog, tracks, grid)

    def _drawing(self, tracks: Sequence[Track]) -> "Store":
        """Of many ranks a screen has room for few, and only their recordings need be read."""
        lanes = np.isin(
            self.catalog.lane_devices(), [x.owner for x in tracks if x.layer == Layer.DEVICE]
        )
        lanes |= np.isin(
            np.arange(len(lanes)), [x.owner for x in tracks if x.layer != Layer.DEVICE]
        )
        return self.holding(set(self.catalog.lane_sources()[: len(lanes)][lanes].tolist()))

    def totals(self, window: Window | None = None) -> Totals:
        """The totals of the events that start in the window, quick for a run of any size."""
        with self._lock:
            if window is not None:
                return Totals.sum(self._window_totals(window))
            if self._whole is None or self._whole[0] != self.version:
                found = [Totals.of(self._tail), *(part.totals() for part in self.parts)]
                self._whole = self.version, Totals.sum(found)
            return self._whole[1]

    def _window_totals(self, window: Window) -> Iterator[Totals]:
        yield Totals.of(self._tail[window.holds(self._tail.start_ns)])
        for part in self._reaching(window):
            start_ns, end_ns = part.times()
            inside = window.holds(start_ns) & window.holds(end_ns)
            todo, groups = part.select(window), part.index["group"]
            for number in np.setdiff1d(groups[inside], np.append(groups[~inside], LOOSE)):
                try:
                    yield part.group_totals(part.groups[number].group)
                except (DamagedFrame, Unanswered):
                    continue
                todo &= groups != number
            yield from map(part.block_totals, part.index[todo & inside])
            for events in map(part.events, part.index[todo & ~inside]):
                yield Totals.of(events[window.holds(events.start_ns)])

    def extent(self, kinds: Collection[Kind] | None = None) -> Window | None:
        """From the first start to the last end. Add 1 ns to query an instant at the very end."""
        return self.totals().where(*kinds or ()).extent

    def reach(self) -> Window | None:
        """The extent, with the older steps that --keep has spared."""
        with self._lock:
            starts_ns = [int(x.times()[0].min()) for x in self.extras if len(x.index)]
            extent = self.extent()
        return extent and Window(min([extent.start_ns, *starts_ns]), extent.end_ns)


def _pick(events: Events, window: Window | None, kinds: Collection[Kind] | None) -> Events:
    keep = np.ones(len(events), np.bool_) if kinds is None else events.is_kind(*kinds)
    if window is not None:
        keep &= window.touches(events.start_ns, events.end_ns)
    return events[keep]
