"""The step ledger: a row for each process and step, which outlives the step's events.

docs/steps.md says what each column holds. A column that a table lacks is zero, so a new cause
needs no new format.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from janusmon.model.events import Ints, Nanoseconds
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.narrow import MAX_ROWS, NarrowColumn

METHOD = 3
"""Rises whenever the same events would give other rows."""

HOST = -2
"""In place of a device's id, for a process that has no device work. -1 is an unknown device."""

NAME_PREFIX = "name."
"""Columns that begin so hold ids of names."""

PAGE_ROWS = MAX_ROWS
SMALL_ROWS = 1 << 9
"""A stored page of fewer rows is joined to its neighbours. A larger one stays as it was stored."""

_TIME = "duration_ns"
_Count: TypeAlias = Annotated[int, Meta(ge=0, le=1 << 32)]
_Stride: TypeAlias = Annotated[int, Meta(ge=1, le=1 << 32)]

Stored: TypeAlias = Mapping[str, NDArray[np.integer[Any]]]
"""Equal-length columns, each of any integer type."""


class Way(StrEnum):
    """How a process is cut into rows. Recordings hold these words."""

    PROFILER = "profiler"  # ProfilerStep ranges
    MARKS = "marks"
    RANGE = "range"
    CALLS = "calls"
    WORK = "work"
    SECONDS = "seconds"  # it has no steps


class Measure(StrEnum):
    """What a process's work is. Recordings hold these words."""

    KERNELS = "kernels"  # with copies, for which a step does not wait
    COPIES = "copies"
    OPERATORS = "operators"
    NOTHING = "nothing"

    @property
    def on_device(self) -> bool:
        return self in (Measure.KERNELS, Measure.COPIES)


class Origin(Struct, frozen=True, omit_defaults=True):
    """All that it takes to find a process's next step."""

    way: Way
    measure: Measure
    start_ns: Nanoseconds  # when the host began the first step
    lane: int = 0  # on which the marks, ranges, calls or work are
    name: str = ""  # of the range, the call, or the work that anchors a cycle
    stride: _Stride = 1  # uses of the anchor in a cycle
    first_stride: _Stride = 1  # and in the first step
    offset: _Count = 0  # pieces of work between the anchor's last use and the cycle's end
    by_start: bool = False  # many launches were not recorded, so all work goes by its own start
    opened: bool = False  # the first mark begins a step, and ends none
    sampled: bool = False  # only some of its time was traced, so no step waits for its work

    @property
    def marked(self) -> bool:
        return self.way in (Way.PROFILER, Way.MARKS)


@dataclass(frozen=True, slots=True, eq=False)
class LazyTable(Mapping[str, Ints]):
    """Some rows of stored columns, which are widened each time that they are asked for."""

    columns: Mapping[str, NarrowColumn]
    first: int
    last: int
    totals: dict[str, int] = field(default_factory=dict)  # those that have been asked for

    def __getitem__(self, name: str) -> Ints:
        return self.columns[name].read(self.first, self.last)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def total(self, name: str) -> int:
        if name not in self.totals:
            self.totals[name] = int(self[name].sum()) if name in self.columns else 0
        return self.totals[name]


@dataclass(frozen=True, slots=True, eq=False)
class LedgerPage:
    """Consecutive rows of one process. It is never empty."""

    origin: Origin
    count: int
    start_ns: int
    end_ns: int
    steps: Stored
    devices: Mapping[int, Stored]

    @classmethod
    def of(
        cls, origin: Origin, start_ns: int, steps: Stored, devices: Mapping[int, Stored]
    ) -> LedgerPage:
        durations = steps["duration_ns"]
        end_ns = start_ns + int(durations.sum(dtype=np.int64))
        tables = {device: _narrowed(table) for device, table in devices.items()}
        return cls(origin, len(durations), start_ns, end_ns, _narrowed(steps), tables)

    def column(self, name: str, device: int | None) -> NDArray[np.integer[Any]]:
        table = self.steps if device is None else self.devices.get(device, {})
        return table[name] if name in table else np.zeros(self.count, dtype=np.uint8)

    def total(self, name: str, device: int | None) -> int:
        table = self.steps if device is None else self.devices.get(device, {})
        if isinstance(table, LazyTable):
            return table.total(name)
        return int(table[name].sum(dtype=np.int64)) if name in table else 0

    def continues(self, before: LedgerPage) -> bool:
        return before.end_ns == self.start_ns and before.origin == self.origin

    def part(self, first: int, last: int) -> LedgerPage:
        if (first, last) == (0, self.count):
            return self

        def cut(table: Stored) -> Stored:
            if isinstance(table, LazyTable):
                return LazyTable(table.columns, table.first + first, table.first + last)
            return {name: column[first:last] for name, column in table.items()}

        def time_ns(low: int, high: int) -> int:
            steps = self.steps
            if isinstance(steps, LazyTable):
                return LazyTable(steps.columns, steps.first + low, steps.first + high).total(_TIME)
            return int(steps[_TIME][low:high].sum(dtype=np.int64)) if _TIME in steps else 0

        start_ns, end_ns = (
            self.start_ns + time_ns(0, at)
            if 2 * at < self.count
            else self.end_ns - time_ns(at, self.count)
            for at in (first, last)
        )
        tables = {device: cut(table) for device, table in self.devices.items()}
        return LedgerPage(self.origin, last - first, start_ns, end_ns, cut(self.steps), tables)


def _narrowed(table: Stored) -> Stored:
    """A week of steps has to fit in memory."""
    found = {}
    for name, column in table.items():
        least, most = int(column.min()), int(column.max())
        if least != most:
            fits = least >= 0 and most < 1 << 32
            found[name] = column.astype(np.min_scalar_type(most) if fits else np.int64)
        elif least:
            found[name] = np.broadcast_to(np.int64(least), len(column))
    return found


class Rows:
    """Some of one process's rows, in order. Each column is put together when it is asked for."""

    def __init__(self, pages: Iterable[LedgerPage] = ()) -> None:
        self.pages = tuple(pages)
        self._count = sum(page.count for page in self.pages)

    def __len__(self) -> int:
        return self._count

    @property
    def origin(self) -> Origin:
        """Of the last row."""
        return self.pages[-1].origin

    @property
    def window(self) -> Window:
        return Window(self.pages[0].start_ns, self.pages[-1].end_ns)

    @property
    def devices(self) -> list[int]:
        return sorted({device for page in self.pages for device in page.devices})

    def names(self, device: int | None = None) -> list[str]:
        """The columns that are not all zero: the process's own, or a device's."""
        tables = (p.steps if device is None else p.devices.get(device, {}) for p in self.pages)
        return sorted({name for table in tables for name in table})

    def column(self, name: str, device: int | None = None) -> Ints:
        parts = [page.column(name, device) for page in self.pages]
        return np.concatenate(parts, dtype=np.int64) if parts else np.zeros(0, dtype=np.int64)

    def totals(self, device: int | None, apart: Ints) -> dict[str, tuple[int, int]]:
        """Of each column that holds no names: its sum, and that of the rows `apart`, in order."""
        found = {name: [0, 0] for name in self.names(device) if not name.startswith(NAME_PREFIX)}
        first = 0
        for page in self.pages:
            own = apart[slice(*np.searchsorted(apart, [first, first + page.count]))] - first
            table = page.steps if device is None else page.devices.get(device, {})
            for name in found.keys() & table.keys():
                column = table[name]
                found[name][0] += int(np.add.reduce(column, dtype=np.int64))
                found[name][1] += sum(column[own].tolist())
            first += page.count
        return {name: (whole, part) for name, (whole, part) in found.items()}

    def total(self, name: str, device: int | None = None) -> int:
        return sum(page.total(name, device) for page in self.pages)

    def end_ns(self) -> Ints:
        found = np.cumsum(self.column("duration_ns"))
        at, behind_ns = 0, 0
        for page in self.pages:
            found[at : at + page.count] += page.start_ns - behind_ns
            at, behind_ns = at + page.count, behind_ns + page.end_ns - page.start_ns
        return found

    def start_ns(self) -> Ints:
        return self.end_ns() - self.column("duration_ns")

    def part(self, first: int, last: int) -> Rows:
        found, at = [], 0
        for page in self.pages:
            low, high = max(first - at, 0), min(last - at, page.count)
            if low < high:
                found.append(page.part(low, high))
            at += page.count
        return Rows(found)

    def ending_by(self, time_ns: int) -> Rows:
        """The rows that end no later than a moment."""
        found = [page for page in self.pages if page.end_ns <= time_ns]
        for page in self.pages[len(found) :][:1]:
            count = int(np.searchsorted(Rows([page]).end_ns(), time_ns, side="right"))
            found += [page.part(0, count)] if count else []
        return Rows(found)

    def series(self) -> list[Rows]:
        """A new series begins where the steps are found in another way, or some have expired."""
        found: list[list[LedgerPage]] = []
        for page in self.pages:
            if not found or not page.continues(found[-1][-1]):
                found.append([])
            found[-1].append(page)
        return [Rows(pages) for pages in found]


class LedgerUpdate(NamedTuple):
    """Pages that take the place of a process's rows that end after a moment."""

    source: int
    from_ns: int
    pages: Sequence[LedgerPage]
    closed: bool  # the process has ended, and these are its last rows


class Ledger:
    """Every process's rows. What `rows` returns never changes, so any thread may keep it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # for whoever writes
        self.closed: dict[int, int] = {}  # sources that are accounted for, with their event count
        self.expired: dict[int, Intervals] = {}  # by source, when its events are gone
        self.changed: dict[int, int] = {}  # by source, from when; whoever stores rows clears it
        self._rows: dict[int, Rows] = {}

    @property
    def sources(self) -> list[int]:
        return sorted(self._rows)

    def rows(self, source: int) -> Rows:
        return self._rows.get(source) or Rows()

    def cut(self, source: int, time_ns: int) -> None:
        """Forget the rows that end after a moment."""
        self.changed[source] = min(self.changed.get(source, time_ns), time_ns)
        self.replace(source, self.rows(source).ending_by(time_ns).pages)

    def write(self, source: int, page: LedgerPage) -> None:
        """A page takes the place of all rows from its start on."""
        self.cut(source, page.start_ns)
        pages = [*self.rows(source).pages, page]
        # Joining only pages of like size copies each row a few times, however long the run.
        while len(pages) > 1 and _should_join(*pages[-2:]):
            pages[-2:] = [joined(pages[-2:])]
        self._rows[source] = Rows(pages)

    def replace(self, source: int, pages: Sequence[LedgerPage]) -> None:
        """All of a process's rows."""
        if pages:
            self._rows[source] = Rows(pages)
        else:
            self._rows.pop(source, None)

    def update(self, source: int, from_ns: int = -FOREVER_NS) -> LedgerUpdate:
        """What brings a copy up to date that is right until a moment."""
        rows = self.rows(source)
        pages = rows.part(len(rows.ending_by(from_ns)), len(rows)).pages
        return LedgerUpdate(source, from_ns, pages, source in self.closed)


def _should_join(first: LedgerPage, second: LedgerPage) -> bool:
    alike = first.count <= 2 * second.count and first.count + second.count <= PAGE_ROWS
    return alike and second.continues(first) and not (_stays(first) or _stays(second))


def _stays(page: LedgerPage) -> bool:
    return page.count >= SMALL_ROWS and isinstance(page.steps, LazyTable)


def gathered(pages: Iterable[LedgerPage], below: int) -> Iterator[LedgerPage]:
    """The same rows, with neighbours of fewer rows than `below` joined, and no page too large."""
    run: list[LedgerPage] = []
    count = 0
    for whole in pages:
        for first in range(0, whole.count, PAGE_ROWS):
            page = whole.part(first, min(first + PAGE_ROWS, whole.count))
            small = bool(run) and max(page.count, run[-1].count) < below
            if run and not (small and page.continues(run[-1]) and count + page.count <= PAGE_ROWS):
                yield run[0] if len(run) == 1 else joined(run)
                run, count = [], 0
            run.append(page)
            count += page.count
    if run:
        yield run[0] if len(run) == 1 else joined(run)


def joined(pages: Sequence[LedgerPage]) -> LedgerPage:
    """Pages that follow one another, as one."""
    rows = Rows(pages)

    def table(device: int | None, *needed: str) -> Stored:
        return {name: rows.column(name, device) for name in {*needed, *rows.names(device)}}

    devices = {device: table(device) for device in rows.devices}
    return LedgerPage.of(rows.origin, pages[0].start_ns, table(None, "duration_ns"), devices)
