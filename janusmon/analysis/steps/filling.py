"""Brings a store's ledger up to date, from its stored rows and then from its events.

Live runs, recordings and imports all come this way, so they all give the same rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.selection import SLICE_EVENTS, lanes_of, totals_of
from janusmon.analysis.steps.ledger import KINDS, LEAD_NS, SEAL_NS, Bookmark, account, work_of
from janusmon.analysis.steps.origins import guessed_origin, marked_origin
from janusmon.analysis.steps.outline import Outline, outlines
from janusmon.analysis.steps.stored import StoredRows, expired_until_ns
from janusmon.model.events import WORK, Events, Kind, kind_bits
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.ledger import Ledger, LedgerPage, Origin, Way
from janusmon.store.part import OpenRecording
from janusmon.store.store import Store

PREFIX_EVENTS = 1 << 18
"""How a process is cut into steps is settled from this many of its first events."""

_GROWTH = 1.5  # until it is settled, it is chosen again whenever the events have grown so much
_PREFIXES_AT_ONCE = 8
_BATCH_EVENTS, _LARGE_BATCH_EVENTS = 1 << 15, 1 << 18
_UNSURE_ROWS = 2  # after expired events: a part of a step, and one whose launches may be gone
_FRESH_NS = 4 * SEAL_NS  # a viewer waits for rows that are being stored this promptly,
_WORTH_WAITING_EVENTS = 1 << 16  # if there are so many events to go through


class _ExpiredMeanwhile(Exception):
    """Events went while they were being read, and their time must not be taken for idle."""


@dataclass(slots=True)
class _Filling:
    """What is remembered between two visits to a ledger."""

    version: tuple[int, bool] | None = None
    stored: StoredRows = field(default_factory=StoredRows)
    unsure: dict[int, int] = field(default_factory=dict)  # rows to leave out, by source
    places: dict[int, Bookmark] = field(default_factory=dict)
    chosen_from: dict[int, int] = field(default_factory=dict)  # how many events, by source
    dropped: dict[int, Intervals] = field(default_factory=dict)
    blocks: WeakKeyDictionary[OpenRecording, int] = field(default_factory=WeakKeyDictionary)


_FILLINGS = WeakKeyDictionary[Ledger, _Filling]()


def filled_ledger(store: Store) -> Ledger:
    """Costs what has arrived since the last call."""
    ledger = store.ledger
    with ledger.lock:
        filling = _FILLINGS.setdefault(ledger, _Filling())
        version = store.version, store.live
        if filling.version != version:
            for run in store.runs():
                _Run(run, ledger, filling).fill()
            filling.version = version
    return ledger


def take_over(store: Store) -> Ledger:
    """For the one who stores the rows: reads those that are there, and never any more."""
    filling = _FILLINGS.setdefault(store.ledger, _Filling())
    _Run(store, store.ledger, filling).read_stored()
    filling.stored.following = False
    return store.ledger


def needed_from_ns(ledger: Ledger) -> int:
    """No earlier event will be read again, but for a process that has no rows yet."""
    places = _FILLINGS[ledger].places.items()
    return min((x.read_from_ns for at, x in places if at not in ledger.closed), default=FOREVER_NS)


class _Run:
    """The processes that share a recording, which is read once for them all."""

    def __init__(self, store: Store, ledger: Ledger, filling: _Filling) -> None:
        self._store, self._ledger, self._filling = store, ledger, filling
        self._catalog, self._places = store.catalog, filling.places
        self._gone_ns = expired_until_ns(store)

    def read_stored(self) -> None:
        for source in self._filling.stored.read(self._store, self._ledger, self._filling.blocks):
            self._places.pop(source, None)
            self._filling.unsure.pop(source, None)

    def fill(self) -> None:
        self.read_stored()
        store, ledger, expired = self._store, self._ledger, self._store.expired()
        if not self._filling.stored.is_final(store):
            self._work_out()
        for source in store.sources():
            ledger.expired[source] = expired

    def _work_out(self) -> None:
        # The horizons are taken first, so that all that they vouch for is in the totals.
        store = self._store
        now_ns, progress = (store.now_ns or 0, store.progress) if store.live else (0, None)
        late_ns = self._late_work()
        found = outlines(store)
        for source in store.sources() - found.keys():
            if self._gone_ns > -FOREVER_NS and self._ledger.rows(source):
                self._ledger.closed.setdefault(source, 0)  # until it has events again
            elif source in self._places:
                self._forget(source)
        horizons: dict[int, int | None] = {}
        for source, outline in found.items():
            state = None if progress is None else progress.get(source)
            if progress is None or (state and state.ended_ns is not None):
                horizons[source] = None
            else:
                watermark_ns = state and state.complete_until_ns
                seen_ns = min(store.seen_until_ns().get(source, now_ns), now_ns)
                horizons[source] = min(seen_ns - SEAL_NS, watermark_ns or now_ns)
            self._reopen(source, outline, late_ns.get(source))
        todo = {at: each for at, each in found.items() if at not in self._ledger.closed}
        if store.live and self._is_being_stored(now_ns):
            return
        for source in todo.keys() & self._places.keys():
            if self._places[source].read_from_ns < self._gone_ns:
                # The oldest events of a live run are about to go too.
                spare_ns = max(now_ns - self._gone_ns, 0) // 4 if store.live else 0
                self._resume(source, self._gone_ns + LEAD_NS + spare_ns)
        try:
            self._choose(todo, horizons)
            self._account(todo, horizons)
            if renewed := self._begin_new_series(todo):
                self._account(renewed, horizons)
        except _ExpiredMeanwhile:
            return
        for source, outline in todo.items():
            if horizons[source] is None:
                self._ledger.closed[source] = outline.count

    def _is_being_stored(self, now_ns: int) -> bool:
        """Whether the bookkeeper is about to give the rows, at a rate that makes them costly."""
        until_ns = self._filling.stored.until_ns
        return (
            self._filling.stored.following
            and now_ns - until_ns < _FRESH_NS
            and self._store.estimate(Window(until_ns, FOREVER_NS), KINDS) >= _WORTH_WAITING_EVENTS
        )

    def _resume(self, source: int, time_ns: int) -> None:
        """Goes on from a moment, since the events before it have expired with no rows."""
        place, rows = self._places[source], self._ledger.rows(source)
        origin, step = place.origin, place.step
        if origin.way == Way.MARKS:
            step = max(step, self._store.marks_by(origin.lane, time_ns) - origin.opened)
        elif rows:
            last = rows.pages[-1]
            step += (time_ns - place.mark_ns) * last.count // max(last.end_ns - last.start_ns, 1)
        self._places[source] = Bookmark(origin, step, time_ns, time_ns)
        self._filling.unsure[source] = _UNSURE_ROWS

    def _write(self, source: int, page: LedgerPage) -> None:
        unsure = self._filling.unsure.pop(source, 0)
        if unsure < page.count:
            self._ledger.write(source, page.part(unsure, page.count))
        elif unsure > page.count:
            self._filling.unsure[source] = unsure - page.count

    def _late_work(self) -> dict[int, int]:
        """By source, the earliest work that has been written since the last visit."""
        found: dict[int, int] = {}
        sealed = [x.from_ns + x.open_ns for x in self._places.values()]
        for source in self._store.sources().difference(self._places, self._ledger.closed):
            sealed += [page.end_ns for page in self._ledger.rows(source).pages[-1:]]
        sealed_ns = max(sealed, default=None)
        for part in self._store.parts:
            seen = self._filling.blocks.get(part, 0 if self._filling.version else None)
            index, start_ns = part.index, part.times()[0]
            self._filling.blocks[part] = len(index)
            if seen is None or sealed_ns is None:
                continue
            fresh = (index["kinds"] & kind_bits(WORK) != 0) & (start_ns[: len(index)] < sealed_ns)
            for row in index[seen:][fresh[seen:]]:
                work = self._store.block(part, row).only(*WORK)
                for source, rows in groups(self._catalog.lane_sources()[work.lane]):
                    start = int(work.start_ns[rows].min())
                    found[source] = min(found.get(source, start), start)
        return found

    def _reopen(self, source: int, outline: Outline, late_ns: int | None) -> None:
        """Takes back the rows that late work, a late loss or a returning loop has made wrong."""
        rows = self._ledger.rows(source)
        dropped = self._store.lost([source]).clip(Window(self._gone_ns, FOREVER_NS))
        if rows and source not in self._places:
            self._places[source] = Bookmark.after(rows)
            if rows.origin.marked:
                self._filling.chosen_from[source] = PREFIX_EVENTS
        place, wrong_ns = self._places.get(source), []
        if place and late_ns is not None and late_ns < place.from_ns + place.open_ns:
            # It may end a gap that began in the row before.
            before = rows.ending_by(late_ns)
            wrong_ns.append(before.pages[-1].end_ns - 1 if before else late_ns)
        if (known := self._filling.dropped.get(source, dropped)) is not dropped:
            wrong_ns += (dropped - known).start_ns[:1].tolist()
        self._filling.dropped[source] = dropped
        if self._ledger.closed.get(source, outline.count) < outline.count:
            del self._ledger.closed[source]
            wrong_ns += [rows.pages[-1].end_ns - 1] if rows else []
        for series in rows.series()[:-1]:
            end_ns = series.pages[-1].end_ns
            replaced = not series.origin.marked and end_ns > self._gone_ns
            if replaced and outline.last_mark_ns(series.origin) > end_ns:
                wrong_ns.append(end_ns)
        if place is None or min(wrong_ns, default=place.from_ns) >= place.from_ns:
            return
        kept = rows.ending_by(min(wrong_ns))
        origin = rows.pages[0].origin if rows else place.origin
        again = Bookmark.after(kept) if kept else _first_place(origin, 0)
        if again.mark_ns >= outline.extent.start_ns and again.read_from_ns >= self._gone_ns:
            self._ledger.cut(source, again.from_ns if kept else again.from_ns - 1)
            self._ledger.closed.pop(source, None)
            self._places[source] = again

    def _forget(self, source: int) -> None:
        """A process that has turned out to be another's helper."""
        rows = self._ledger.rows(source)
        if totals_of(self._store, None, [source]).count and not (rows and rows.origin.marked):
            self._ledger.cut(source, -FOREVER_NS)
            del self._places[source]

    def _choose(self, todo: dict[int, Outline], horizons: dict[int, int | None]) -> None:
        due = {}
        for source, outline in todo.items():
            place, origin = self._places.get(source), self._first_origin(source)
            seen, first_ns = self._filling.chosen_from.get(source, 0), outline.extent.start_ns
            wanted = min(seen * _GROWTH, PREFIX_EVENTS) if horizons[source] is not None else 0
            grown = seen < PREFIX_EVENTS and outline.count >= max(wanted, seen + 1)
            if (
                place is None
                or origin is None
                or not outline.allows(place.origin)
                or (grown and first_ns <= origin.start_ns and self._gone_ns == -FOREVER_NS)
            ):
                due[source] = max(first_ns, self._gone_ns + LEAD_NS)
        for source, origin, count in self._origins(todo, due):
            self._filling.chosen_from[source] = count
            if origin != self._first_origin(source):
                self._begin(source, origin, min(due[source], origin.start_ns))
                if self._gone_ns > -FOREVER_NS and not self._ledger.rows(source):
                    self._begin_late(source, origin, todo[source].extent.start_ns)

    def _begin_late(self, source: int, origin: Origin, first_ns: int) -> None:
        """Unless the process began lately, the first step that is left was not its first."""
        since_ns = self._gone_ns + LEAD_NS
        if first_ns < since_ns or self._store.marks_by(origin.lane, since_ns):
            self._places[source] = _first_place(replace(origin, opened=False), 0)
            self._resume(source, max(since_ns, origin.start_ns))

    def _first_origin(self, source: int) -> Origin | None:
        if rows := self._ledger.rows(source):
            return rows.pages[0].origin
        return self._places[source].origin if source in self._places else None

    def _begin_new_series(self, todo: dict[int, Outline]) -> dict[int, Outline]:
        """Where a guess has stopped fitting, and the process has gone on to much else."""
        due = {}
        for source, outline in todo.items():
            place = self._places.get(source)
            if place is None or place.origin.marked or place.origin.way == Way.SECONDS:
                continue
            rest = Window(place.from_ns, outline.extent.end_ns + 1)
            if (
                outline.last_mark_ns(place.origin) <= place.from_ns
                and self._store.estimate(rest, KINDS) >= PREFIX_EVENTS
                and totals_of(self._store, rest, [source]).where(*KINDS).count >= PREFIX_EVENTS
            ):
                due[source] = place.from_ns
        renewed = {}
        for source, origin, _ in self._origins(todo, due):
            self._begin(source, origin, due[source])
            renewed[source] = todo[source]
        return renewed

    def _begin(self, source: int, origin: Origin, from_ns: int) -> None:
        """Rows before `from_ns` stay, and the numbers go on from theirs."""
        self._ledger.cut(source, from_ns)
        rows = self._ledger.rows(source)
        self._places[source] = _first_place(origin, Bookmark.after(rows).step if rows else 0)

    def _origins(
        self, todo: dict[int, Outline], since_ns: dict[int, int]
    ) -> Iterator[tuple[int, Origin, int]]:
        """Each source's origin, and from how many events it was chosen."""
        for source in since_ns:
            if origin := todo[source].profiler_origin:
                yield source, replace(origin, sampled=todo[source].sampled), PREFIX_EVENTS
        sources = [source for source in since_ns if not todo[source].profiler_origin]
        for at in range(0, len(sources), _PREFIXES_AT_ONCE):
            some = {source: since_ns[source] for source in sources[at : at + _PREFIXES_AT_ONCE]}
            for source, events in self._prefixes(some, todo).items():
                outline = todo[source]
                submitted = work_of(events, outline.measure, self._catalog)
                if outline.mark_lane is not None:
                    origin = marked_origin(
                        outline.mark_lane, outline.measure, events, submitted, self._catalog
                    )
                elif len(submitted) and outline.sampled:  # nothing repeats through a pause
                    origin = Origin(Way.SECONDS, outline.measure, int(submitted.work.start_ns[0]))
                elif len(submitted):
                    origin = guessed_origin(outline.measure, events, submitted, self._catalog)
                elif len(events) >= PREFIX_EVENTS and outline.work is not None:
                    origin = Origin(Way.SECONDS, outline.measure, outline.work.start_ns)
                else:
                    continue
                yield source, replace(origin, sampled=outline.sampled), len(events)

    def _prefixes(self, since_ns: dict[int, int], todo: dict[int, Outline]) -> dict[int, Events]:
        parts: dict[int, list[Events]] = {source: [] for source in since_ns}
        room = dict.fromkeys(since_ns, PREFIX_EVENTS)
        end_ns = max(todo[source].extent.end_ns for source in since_ns) + 1
        for _, arrived in self._read(since_ns, end_ns):
            for source, events in arrived.items():
                events = events[events.start_ns >= since_ns[source]][: room[source]]
                parts[source].append(events)
                room[source] -= len(events)
            if not any(room.values()):
                break
        return {source: Events.concat(own) for source, own in parts.items() if any(map(len, own))}

    def _account(self, todo: dict[int, Outline], horizons: dict[int, int | None]) -> None:
        places = self._places
        due = {
            source: places[source].read_from_ns
            for source, outline in todo.items()
            if source in places and _has_more(outline, places[source], horizons[source])
        }
        if not due:
            return
        end_ns = max(todo[source].last_needed_ns(places[source].origin) for source in due) + 1
        held: dict[int, list[Events]] = {source: [] for source in due}
        enough = dict.fromkeys(due, _BATCH_EVENTS)
        processes = {source: todo[source].process(self._store, source) for source in due}
        for until_ns, arrived in self._read(due, end_ns):
            for source, parts in held.items():
                parts += [arrived[source]] if source in arrived else []
                if until_ns < end_ns and sum(map(len, parts)) < enough[source]:
                    continue
                events, horizon_ns = Events.concat(parts), horizons[source]
                parts.clear()
                if until_ns < end_ns:
                    read_ns = _read_horizon_ns(events, places[source].origin, until_ns)
                    horizon_ns = read_ns if horizon_ns is None else min(horizon_ns, read_ns)
                page, places[source] = account(
                    events, places[source], processes[source], horizon_ns, self._catalog
                )
                if page is not None:
                    self._write(source, page)
                parts.append(events := events[events.end_ns >= places[source].read_from_ns])
                # What stays is gone through again, so wait until about as much more has come.
                more = len(events) if len(events) < _LARGE_BATCH_EVENTS else len(events) // 2
                enough[source] = max(_BATCH_EVENTS, len(events) + more)

    def _read(
        self, since_ns: dict[int, int], end_ns: int
    ) -> Iterator[tuple[int, dict[int, Events]]]:
        """Slice by slice, its end and each source's events, from those that touch its start on."""
        whole, lanes = Window(min(since_ns.values()), end_ns), lanes_of(self._store, since_ns)
        for part in self._store.slices(whole, SLICE_EVENTS, KINDS):
            events = self._store.events(part, KINDS, lanes)
            if self._store.live and (
                expired_until_ns(self._store) > max(part.start_ns, self._gone_ns)
                or any(each.unanswered for each in self._store.parts)
            ):
                raise _ExpiredMeanwhile
            if part.start_ns > whole.start_ns:
                events = events[np.searchsorted(events.start_ns, part.start_ns) :]
            found = {}
            for source, rows in groups(self._catalog.lane_sources().take(events.lane)):
                own = events if len(rows) == len(events) else events[rows]
                found[source] = own[own.end_ns >= since_ns[source]]
            yield part.end_ns, found


def _first_place(origin: Origin, step: int) -> Bookmark:
    return Bookmark(origin, step, origin.start_ns, origin.start_ns)


def _has_more(outline: Outline, place: Bookmark, horizon_ns: int | None) -> bool:
    """So that a long step, or a long tear-down, is not read again at every visit."""
    if horizon_ns is not None and horizon_ns <= place.from_ns:
        return False
    return outline.last_mark_ns(place.origin) > place.mark_ns


def _read_horizon_ns(events: Events, origin: Origin, until_ns: int) -> int:
    """A row can be sealed once the work that ends its last gap has been read, or would be late."""
    work = events.start_ns[events.is_kind(*WORK if origin.measure.on_device else (Kind.OP,))]
    return max(until_ns - SEAL_NS, min(int(work.max(initial=-FOREVER_NS)), until_ns - LEAD_NS))
