"""Events as columns. docs/recording-format.md says what each column means for each kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]
Int64: TypeAlias = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
"""A number that is checked, when read from a file, to fit a column."""
Nanoseconds: TypeAlias = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]
"""Likewise a time, which must also leave room for a shift."""


class Kind(IntEnum):
    """What an event is. Recordings hold these numbers, so they never change."""

    KERNEL = 1
    COPY = 2
    MEMSET = 3
    WAIT = 4  # a stream waiting for an event; not work
    ANNOTATION = 5  # a range drawn on a stream; not work
    LAUNCH = 6  # a host call that submits a kernel, copy, memset or graph
    SYNC = 7  # a host call that only waits for the device
    CALL = 8  # any other driver call
    RANGE = 9
    OP = 10  # a framework operator
    FRAME = 11  # a Python stack frame
    MARK = 12
    STEP = 13  # the instant between two steps
    COUNTER = 14  # a value that the program reported
    MEMORY = 15  # an allocation or a free
    WARP = 16  # a section inside a kernel
    OVERHEAD = 17  # the tracing library's own work
    GAUGE = 18  # a value that the collector sampled
    TENSOR = 19  # an instant whose attributes describe an array
    COLLECTIVE = 20  # describes one rank's part in a collective, a send or a receive; not work
    UNTRACED = 21  # time in which --max-overhead had paused its process's tracing
    STACK = 22  # an instant whose attributes hold a thread's whole Python stack

    @property
    def label(self) -> str:
        """As tables and exports name it."""
        return self.name.lower()

    @property
    def noun(self) -> str:
        """As a sentence names it."""
        return _NOUNS.get(self, self.label)


_NOUNS = {
    Kind.OP: "operator",
    Kind.FRAME: "python frame",
    Kind.LAUNCH: "launch call",
    Kind.SYNC: "sync call",
    Kind.WAIT: "stream wait",
}

WORK = (Kind.KERNEL, Kind.COPY, Kind.MEMSET)
CALLS = (Kind.LAUNCH, Kind.SYNC, Kind.CALL)
RANGES = (Kind.RANGE, Kind.OP)
SAMPLES = (Kind.COUNTER, Kind.GAUGE)


class Direction(IntEnum):
    """Which way a copy goes. The names are the ones that reports print."""

    unknown = 0
    HtoD = 1
    DtoH = 2
    DtoD = 3
    HtoH = 4
    PtoP = 5


class Flag(IntEnum):
    """The bits of the `flags` column."""

    DIRECTION = 0x07  # a mask: the Direction of a copy
    PAGEABLE = 0x08  # the host side of a copy is known to be pageable
    PINNED = 0x10  # the host side of a copy is known to be pinned
    BLOCKING = 0x20  # a launch that returns only when its work is done; a collective on the host
    UNFINISHED = 0x40  # open work that is known not to have finished, and not just undelivered
    UNSIZED = 0x80  # only in the keys of totals: copies and memsets of no known size


def direction_name(flags: int) -> str:
    code = flags & Flag.DIRECTION
    return Direction(code if code <= max(Direction) else 0).name


def memory_kind(flags: int) -> str:
    """That of a copy's host side; empty if it is not known."""
    return "pageable" if flags & Flag.PAGEABLE else "pinned" if flags & Flag.PINNED else ""


UNKNOWN_BYTES = -1

COLUMNS: dict[str, type[np.integer[Any]]] = {
    "start_ns": np.int64,
    "end_ns": np.int64,
    "kind": np.uint8,
    "lane": np.uint32,
    "name": np.uint32,
    "flags": np.uint8,
    "attrs": np.uint32,
    "corr": np.int64,
    "value": np.int64,
    "aux": np.int64,
}


class Event(NamedTuple):
    """One event, for the places that handle a few at a time."""

    start_ns: Nanoseconds
    end_ns: Nanoseconds
    kind: Int64
    lane: Int64
    name: Int64 = 0
    flags: Int64 = 0
    attrs: Int64 = 0
    corr: Int64 = 0
    value: Int64 = 0
    aux: Int64 = 0

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """Equal-length columns. `lane`, `name` and `attrs` are ids in a Catalog."""

    start_ns: Ints
    end_ns: Ints
    kind: NDArray[np.uint8]
    lane: Ids
    name: Ids
    flags: NDArray[np.uint8]
    attrs: Ids
    corr: Ints
    value: Ints
    aux: Ints

    @classmethod
    def of(cls, start_ns: ArrayLike, **columns: ArrayLike) -> Events:
        """Build from arrays and scalars. A column left out is zero; `end_ns` is the start."""
        given = {"start_ns": start_ns, "end_ns": start_ns, **columns}
        count = np.size(start_ns)
        built: dict[str, Any] = {}
        for name, dtype in COLUMNS.items():
            column = np.asarray(given.pop(name, 0), dtype=dtype)
            built[name] = column if column.ndim else np.full(count, column, dtype=dtype)
        return cls(**built, **given)  # type: ignore[arg-type]  # refuses a misspelt column

    @classmethod
    def empty(cls) -> Events:
        return cls.of([])

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]]) -> Events:
        """Build from Event tuples, or plain tuples with all of their fields."""
        table = np.array(rows, dtype=np.int64).reshape(-1, len(COLUMNS))
        return cls.of(**{name: table[:, at].copy() for at, name in enumerate(COLUMNS)})

    @classmethod
    def concat(cls, parts: Iterable[Events]) -> Events:
        filled = [part for part in parts if len(part)]
        if len(filled) <= 1:
            return filled[0] if filled else cls.empty()
        return cls(*(np.concatenate([getattr(part, name) for part in filled]) for name in COLUMNS))

    @classmethod
    def merged(cls, parts: Iterable[Events]) -> Events:
        """All of their events by start. It goes a column at a time, so few are held twice."""
        pieces = [[getattr(part, name) for name in COLUMNS] for part in parts]
        if not pieces:
            return cls.empty()
        order = np.argsort(np.concatenate([piece[0] for piece in pieces]), kind="stable")
        joined = (np.concatenate([piece.pop(0) for piece in pieces]) for _ in COLUMNS)
        return cls(*(column.take(order) for column in joined))

    def __len__(self) -> int:
        return len(self.start_ns)

    def __getitem__(self, rows: slice | Mask | NDArray[np.integer[Any]]) -> Events:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        if isinstance(rows, slice):
            return Events(*(getattr(self, name)[rows] for name in COLUMNS))
        return Events(*(getattr(self, name).take(rows) for name in COLUMNS))

    def row(self, index: int) -> Event:
        return Event(*(int(getattr(self, name)[index]) for name in COLUMNS))

    def rows(self) -> list[Event]:
        columns = (getattr(self, name).tolist() for name in COLUMNS)
        return list(map(Event._make, zip(*columns, strict=True)))

    @property
    def duration_ns(self) -> Ints:
        return self.end_ns - self.start_ns

    @property
    def sample(self) -> Floats:
        """The values of counters and gauges, whose `value` holds the bits of a double."""
        return self.value.view(np.float64)

    def is_kind(self, *kinds: Kind) -> Mask:
        found = np.zeros(len(self), dtype=np.bool_)
        for kind in kinds:  # comparing bytes is far quicker than looking them up
            found |= self.kind == int(kind)
        return found

    def only(self, *kinds: Kind) -> Events:
        return self[self.is_kind(*kinds)]

    def moved(self, shift_ns: int | Ints) -> Events:
        return replace(self, start_ns=self.start_ns + shift_ns, end_ns=self.end_ns + shift_ns)

    def by_start(self) -> Events:
        return self[np.argsort(self.start_ns, kind="stable")]


def stable_order(keys: NDArray[np.integer[Any]]) -> Ints:
    """The order that sorts non-negative keys. NumPy sorts 16-bit ones several times faster."""
    small = keys.max(initial=0) < 1 << 16
    return np.argsort(keys.astype(np.uint16) if small else keys, kind="stable")


def looked_up(ids: Ids | Ints, value: Callable[[int], int]) -> Ints:
    """The value of each row's id. Each distinct id is asked about once."""
    ids = ids.astype(np.intp, copy=False)  # or each use as an index would convert them
    table = np.zeros(int(ids.max(initial=0)) + 1, dtype=np.int64)
    table[ids] = 1
    used = np.flatnonzero(table)
    table[used] = [value(each) for each in used.tolist()]
    return table.take(ids)


def sample_bits(values: ArrayLike) -> Ints:
    """The `value` column for counters and gauges."""
    return np.asarray(values, dtype=np.float64).view(np.int64)


def kind_bits(kinds: Iterable[int]) -> int:
    """A set of kinds as one integer, as block indexes hold it."""
    return sum(1 << kind for kind in set(map(int, kinds)) if kind < 63)


WARP_BITS = 8
"""A warp event's `aux` is its linear block index shifted left by this, plus its warp."""
