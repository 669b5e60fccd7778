"""The steps that took longer than is usual, grouped by what the ledger says that they did."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups, sums
from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.results import Cause, HostCause, SomeSteps
from janusmon.analysis.device.tally import STARVED, cost_column, idle_column, starved_column
from janusmon.analysis.host.stacks import family
from janusmon.analysis.steps.class_times import class_column
from janusmon.analysis.steps.ledger import GAP_NAME, LONGEST, LONGEST_NAME, name_column
from janusmon.analysis.steps.pace import MIN_STALL_NS, MIN_STEPS, pace, runs, usual
from janusmon.analysis.steps.sampling import evened, traced
from janusmon.analysis.steps.scope import WAITING_COLUMNS, StepScope
from janusmon.model.catalog import Catalog
from janusmon.model.events import Ints, Mask
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.ledger import Rows

MIN_OUTLIER_SHARE = 0.01
"""Of the window, what a kind of stall or stretch must cost."""

# These are timed directly, and are absent from a usual step, so noise does not hide them.
OCCASIONAL = (
    HostCause.CHECKPOINT,
    HostCause.COMPILATION,
    HostCause.EVALUATION,
    HostCause.GARBAGE_COLLECTION,
)
_OCCASIONAL_SHARE = 0.25  # of a usual step
_OCCASIONAL_NS = 1_000_000_000  # enough, however long a step is
_SECOND_SHARE = 0.2  # of a stall, what makes a second one in the same step
_ORDINARY = 0.15  # of the steps; if more of them compute for longer, they are no stalls
_MORE_EVENTS = 1.1
_ONE_RANK = 0.8  # of the time, what a rank must cause to be blamed
_REGULAR = 0.7  # of the intervals, those that must be the period
_WAITS_FOR_RANKS = re.compile(r"c10d|barrier|all_?reduce|all_?gather|gloo|nccl", re.IGNORECASE)


class Spell(Enum):
    STALL = auto()
    STRETCH = auto()
    SLOW_END = auto()  # a stretch that has not ended, and so is the run's pace now


class Grew(Enum):
    """The part of a step that was longer."""

    HOST = auto()  # nothing was queued
    SLOWER_WORK = auto()
    MORE_WORK = auto()
    COPIES = auto()
    COLLECTIVES = auto()
    QUEUED = auto()
    SHORT_GAPS = auto()
    IDLE = auto()  # before work that has no launch record
    UNKNOWN = auto()
    UNTRACED = auto()  # only the host's ranges are known


_BY_WORK = Grew.SLOWER_WORK, Grew.MORE_WORK


class Blame(NamedTuple):
    grew: Grew
    cause: HostCause | None = None
    name: str | None = None

    @property
    def may_be_work(self) -> bool:
        return self.grew in _BY_WORK or self == Blame(Grew.UNTRACED)

    @property
    def weight(self) -> int:
        """When one rank stalls, the others wait, and have less to say about why."""
        if self.grew == Grew.COLLECTIVES:
            return 0
        vague = self.grew in (Grew.QUEUED, Grew.SHORT_GAPS, Grew.IDLE, Grew.UNKNOWN)
        nameless = self in (Blame(Grew.HOST, HostCause.HOST_CODE), Blame(Grew.UNTRACED))
        return 1 if vague or nameless else 2


class _Piece(NamedTuple):
    """Some rows of one process that have the same blame."""

    blame: Blame
    source: int
    places: Ints  # the lead's rows
    lost_ns: Ints
    shown: Window  # the costliest step, or the middle of a stretch
    shown_steps: int
    held: bool  # the events of those steps have not expired


@dataclass(frozen=True, slots=True, eq=False)
class Outlier:
    spell: Spell
    blame: Blame
    steps: SomeSteps
    places: Ints  # in the scope's steps
    source: int  # the process that lost most
    alone: bool  # it lost nearly all
    shown: Window  # some of its steps to look at
    shown_steps: int

    @property
    def is_stretch(self) -> bool:
        return self.spell != Spell.STALL

    @property
    def lost_ns(self) -> int:
        return int(self.steps.lost_ns.sum())

    def joined(self, other: "Outlier") -> "Outlier":
        """With the steps of a lesser one. Processes that lose the same step lose it once."""
        places = np.union1d(self.places, other.places)
        numbers, lost_ns = np.zeros((2, len(places)), dtype=np.int64)
        add = np.add if self.source == other.source else np.maximum
        for each in (self, other):
            at = np.searchsorted(places, each.places)
            numbers[at], lost_ns[at] = each.steps.numbers, add(lost_ns[at], each.steps.lost_ns)
        steps = SomeSteps(numbers, lost_ns, None if self.is_stretch else _period(numbers))
        return replace(self, steps=steps, places=places)


def find_outliers(scope: StepScope, catalog: Catalog) -> list[Outlier]:
    """Those that matter, costliest first."""
    if scope.steps is None or len(scope.steps) < MIN_STEPS:
        return []
    pieces: dict[Spell, list[_Piece]] = {spell: [] for spell in Spell}
    for source, rows in scope.rows.items():
        if len(rows) >= MIN_STEPS and rows.origin.way == scope.lead.origin.way:
            for spell, piece in _Process(scope, source, catalog).pieces():
                pieces[spell].append(piece)
    found = [each for spell, own in pieces.items() for each in _grouped(scope, own, spell)]
    return sorted(found, key=lambda each: -each.lost_ns)


class _Process:
    def __init__(self, scope: StepScope, source: int, catalog: Catalog) -> None:
        self._scope, self._source, self._catalog = scope, source, catalog
        self._rows: Rows = scope.rows[source]
        self._present = {name for at in self._rows.devices for name in self._rows.names(at)}
        self._traced = traced(self._rows)
        self._kept: dict[tuple[str, ...], Ints] = {}

    def _column(self, *names: str) -> Ints:
        """Their sum, on the device that has most."""
        if names not in self._kept:
            rows, none = self._rows, np.zeros(len(self._rows), dtype=np.int64)
            present = [name for name in names if name in self._present]
            columns = ([rows.column(x, at) for x in present] or [none] for at in rows.devices)
            each = [sum(own[1:], own[0]) for own in columns]
            self._kept[names] = np.max(each, axis=0) if len(each) > 1 else [*each, none][0]
        return self._kept[names]

    def pieces(self) -> Iterator[tuple[Spell, _Piece]]:
        rows = self._rows
        rest_ns = rows.column("duration_ns") - self._column(
            cost_column(HostCause.WAITING_FOR_INPUT)
        )
        # Where events were lost, two steps may seem to be one, and the edge after them slips.
        known = rows.column("dropped_ns") == 0
        if not known.all():
            known &= np.append(True, known[:-1]) & (rows.column("duration_ns") > 0)
        if known.sum() < MIN_STEPS:
            return
        self._leave_out_updates(rest_ns)
        if not known.all():
            rest_ns[~known] = usual(rest_ns[known])
        added_ns = {
            cause: (cost_ns - usual(cost_ns, 0.4)).clip(min=0) * known
            for cause in OCCASIONAL
            if cost_column(cause) in self._present
            for cost_ns in [self._column(cost_column(cause))]
        }
        timed_ns = sum(added_ns.values())
        rest_ns = evened(rows, rest_ns - timed_ns) + timed_ns
        usual_ns = usual(rest_ns - timed_ns)
        least_ns = np.clip(_OCCASIONAL_SHARE * usual_ns, MIN_STALL_NS, _OCCASIONAL_NS)
        above_ns, stalled = rest_ns - usual_ns, np.zeros(len(rows), dtype=np.bool_)
        for cause, cost_ns in added_ns.items():
            at = np.flatnonzero((cost_ns >= least_ns) & (2 * above_ns >= cost_ns))
            rest_ns[at], stalled[at] = np.maximum(rest_ns[at] - cost_ns[at], 0), True
            for name, own in groups(self._column(name_column(cause))[at]):
                blame = Blame(Grew.HOST, cause, self._name(name))
                yield Spell.STALL, self._stall(blame, at[own], cost_ns[at[own]])
        found = pace(rest_ns)
        stalled[found.stalls] = True
        blames = list(self._blames(found.stalls, found.stalled_ns))
        cold = self._cold_rows(rest_ns, stalled)
        # Inputs of several sizes, or two models that take turns, are the program's ordinary work.
        heavy = sum(len(at) for blame, at, _ in blames if blame.may_be_work)
        ordinary = len(rows) if heavy > max(_ORDINARY * len(rows), 2) else cold
        for blame, at, lost_ns in blames:
            if (keep := at >= ordinary * blame.may_be_work).any():
                yield Spell.STALL, self._stall(blame, at[keep], lost_ns[keep])
        for stretch, lost_ns in zip(found.stretches, found.slowed_ns, strict=True):
            spell = Spell.STRETCH if stretch.stop <= found.recovered_by else Spell.SLOW_END
            piece, third = self._stretch(stretch, lost_ns, stalled), len(stretch) // 3
            fades = 2 * usual(lost_ns[-third:]) < usual(lost_ns[:third])
            if not (stretch.start < cold and fades and piece.blame.grew in _BY_WORK):
                yield spell, piece

    def _leave_out_updates(self, rest_ns: Ints) -> None:
        """Where gradients accumulate, only some steps exchange and apply them."""
        updates = self._column(class_column(KernelClass.OPTIMIZER)) > 0
        if 0 < 2 * updates.sum() < len(updates) and self._traced.all():
            work_ns = self._column("compute_ns", *WAITING_COLUMNS)
            rest_ns[updates] -= max(usual(work_ns[updates]) - usual(work_ns), 0)

    def _cold_rows(self, rest_ns: Ints, stalled: Mask) -> int:
        """How many may be warm-up: the run's second step, if the first was slower, and its like."""
        rows = self._rows
        first_ns = rows.pages[0].start_ns - rows.origin.start_ns
        if rows.pages[0].column("step", None)[0] != 1 or first_ns < rest_ns[0]:
            return 0
        return 1 + int(stalled[1:].argmin())

    def _name(self, name: int) -> str | None:
        return self._catalog.names[name] or None

    def _added(self, column: Ints, at: Ints) -> Ints:
        """How far these rows are above the usual one of their own sort, traced or not."""
        if self._traced.all() or not self._traced.any():
            return column[at] - (usual(column) if column.any() else 0)
        usuals = usual(column[self._traced]), usual(column[~self._traced])
        return column[at] - np.where(self._traced[at], *usuals)

    def _growth(self, at: Ints) -> dict[Blame, Ints]:
        """How much longer than usual each part of these steps was."""
        others = (starved_column(cause) for cause in HostCause)
        short = (idle_column(cause) for cause in (Cause.LAUNCH, Cause.SYNC))
        parts = {
            Blame(Grew.SLOWER_WORK): self._column("compute_ns"),
            Blame(Grew.COPIES): self._column("exposed_copy_ns"),
            Blame(Grew.COLLECTIVES): self._column(*WAITING_COLUMNS),
            Blame(Grew.HOST, HostCause.HOST_CODE): self._column(STARVED) - self._column(*others),
            Blame(Grew.QUEUED): self._column(idle_column(Cause.QUEUED)),
            Blame(Grew.SHORT_GAPS): self._column(*short),
            Blame(Grew.IDLE): self._column(idle_column(Cause.UNKNOWN)),
            Blame(Grew.UNKNOWN): self._column("missing_ns") * self._traced,
            Blame(Grew.UNTRACED): self._column("missing_ns") * ~self._traced,
        }
        loading = self._column(cost_column(HostCause.DATA_LOADING))
        found = {Blame(Grew.HOST, HostCause.DATA_LOADING): self._added(loading, at) * 3 // 2}
        found |= {blame: self._added(part, at) for blame, part in parts.items()}
        if not self._traced.all():
            waited_ns = self._added(self._rows.column("host_collective_ns"), at) * 3 // 2
            found[Blame(Grew.COLLECTIVES)] += waited_ns * ~self._traced[at]
        return found

    def _blames(self, at: Ints, lost_ns: Ints) -> Iterator[tuple[Blame, Ints, Ints]]:
        """Each blame of these rows, with those that have it and what they lost to it."""
        if not len(at):
            return
        growth = self._growth(at)
        # One long kernel and a pause of the host, in the same step, are two stalls.
        longest_ns, work = self._column(LONGEST), Blame(Grew.SLOWER_WORK)
        kernel_ns = np.minimum(self._added(longest_ns, at), growth[work])
        host_ns = np.minimum(growth[Blame(Grew.HOST, HostCause.HOST_CODE)], lost_ns - kernel_ns)
        both = np.minimum(kernel_ns, host_ns) >= _SECOND_SHARE * lost_ns
        for name, own in groups(self._column(LONGEST_NAME)[at[both]]):
            yield self._named(work, name), at[both][own], kernel_ns[both][own]
        lost_ns, growth[work] = lost_ns - both * kernel_ns, growth[work] - both * kernel_ns
        for index, own in groups(np.argmax(list(growth.values()), axis=0)):
            blame = list(growth)[index]
            for key, some in groups(self._keys(blame, at[own], lost_ns[own])):
                yield self._named(blame, key), at[own[some]], lost_ns[own[some]]

    def _keys(self, blame: Blame, at: Ints, lost_ns: Ints) -> Ints:
        """For each row the name to blame, or 0; or -1 if it did more work."""
        if blame.cause == HostCause.DATA_LOADING:
            return self._column(name_column(blame.cause))[at]
        if blame.grew == Grew.HOST:
            return self._column(GAP_NAME)[at]
        if blame.grew == Grew.UNTRACED:  # a range that fills the usual step too says nothing
            names = self._column(GAP_NAME)
            return np.where(self._added(names, at) == 0, 0, names[at])
        if blame.grew not in (Grew.SLOWER_WORK, Grew.COPIES):
            return np.zeros(len(at), dtype=np.int64)
        longest_ns, events = self._column(LONGEST), self._rows.column("events")
        by_one = 2 * self._added(longest_ns, at) >= lost_ns
        more = events[at] > _MORE_EVENTS * (events[at] - self._added(events, at))
        more &= blame.grew == Grew.SLOWER_WORK
        return np.where(by_one, self._column(LONGEST_NAME)[at], -more.astype(np.int64))

    def _named(self, blame: Blame, key: int) -> Blame:
        if key < 0:
            return Blame(Grew.MORE_WORK)
        name = self._name(key)
        if name and len(self._scope.rows) > 1 and _WAITS_FOR_RANKS.search(name):
            return Blame(Grew.COLLECTIVES)
        return blame._replace(name=name)

    @cached_property
    def _held(self) -> Mask:
        return self._scope.held(self._source)

    @cached_property
    def _places(self) -> Ints:
        return self._scope.places(self._source)

    def _stall(self, blame: Blame, at: Ints, lost_ns: Ints) -> _Piece:
        held = self._held[at]
        worst = int(at[np.where(held, lost_ns, -1).argmax() if held.any() else lost_ns.argmax()])
        shown = self._rows.part(worst, worst + 1).window
        return _Piece(blame, self._source, self._places[at], lost_ns, shown, 1, bool(held.any()))

    def _stretch(self, rows: range, lost_ns: Ints, stalled: Mask) -> _Piece:
        at = np.arange(rows.start, rows.stop)
        told = self._scope.traced(self._source)[at]
        told = told if told.any() else ~self._traced[at] | self._traced[at].all()
        growth = self._growth(at[told])
        blame = max(growth, key=lambda each: np.median(growth[each]))
        keys = self._keys(blame, at[told], lost_ns[told])
        blame = self._named(blame, sums(keys, np.ones_like(keys))[0][0])
        # The steps to show are plain ones, with no stall of their own, whose events remain.
        held = self._held[rows.start : rows.stop]
        plain = ~stalled[rows.start : rows.stop] & (held | ~held.any())
        plain &= told | ~(plain & told).any()
        firsts, lasts = runs(plain if plain.any() else held | ~held.any())
        longest = (lasts - firsts).argmax()
        low, high = rows.start + int(firsts[longest]), rows.start + int(lasts[longest])
        first = max((low + high - MIN_STEPS) // 2, low)
        last = min(first + MIN_STEPS, high)
        shown, places = self._rows.part(first, last).window, self._places[at]
        return _Piece(blame, self._source, places, lost_ns, shown, last - first, bool(held.any()))


def _grouped(scope: StepScope, pieces: list[_Piece], spell: Spell) -> Iterator[Outlier]:
    """Names that differ by a number are one, and so are those of a cause that matter only so."""
    assert scope.steps is not None
    least_ns = MIN_OUTLIER_SHARE * scope.steps.window.duration_ns
    linked = len(scope.rows) > 1 and "collectives" in scope.lead.names()
    named: defaultdict[Blame, list[_Piece]] = defaultdict(list)
    for piece in _without_bystanders(pieces, len(scope.steps)):
        name = piece.blame.name
        named[piece.blame._replace(name=name and family(name))].append(piece)
    rest: defaultdict[Blame, list[_Piece]] = defaultdict(list)
    for blame, own in named.items():
        outlier = _outlier(scope, own, spell, linked)
        if outlier.lost_ns >= least_ns and blame.name is not None:
            yield outlier
        else:
            rest[blame._replace(name=None)] += own
    for own in rest.values():
        if (outlier := _outlier(scope, own, spell, linked)).lost_ns >= least_ns:
            yield outlier


def _without_bystanders(pieces: list[_Piece], count: int) -> Iterator[_Piece]:
    """Leaves out the steps in which a rank only shared the stall of another that can say why."""

    @cache
    def explained_ns(weight: int) -> tuple[Ints, Ints]:
        most_ns, by = np.zeros(count, dtype=np.int64), np.full(count, -1)
        for piece in pieces:
            if piece.blame.weight > weight:
                more = piece.lost_ns > most_ns[piece.places]
                most_ns[piece.places[more]] = piece.lost_ns[more]
                by[piece.places[more]] = piece.source
        # The others may meet the stall only at the next step's collective.
        later = np.roll(most_ns, 1) > most_ns
        return np.where(later, np.roll(most_ns, 1), most_ns), np.where(later, np.roll(by, 1), by)

    for piece in pieces:
        most_ns, by = (column[piece.places] for column in explained_ns(piece.blame.weight))
        keep = (by < 0) | (by == piece.source) | (2 * most_ns < piece.lost_ns)
        if keep.any():
            yield piece._replace(places=piece.places[keep], lost_ns=piece.lost_ns[keep])


def _outlier(scope: StepScope, pieces: list[_Piece], spell: Spell, linked: bool) -> Outlier:
    """Ranks that meet at collectives each stall all. Of others, the last to finish counts."""
    assert scope.steps is not None
    is_stretch, sources = spell != Spell.STALL, np.array([piece.source for piece in pieces])
    by_source = sums(sources, np.array([piece.lost_ns.sum() for piece in pieces]))
    source, _, most_ns = by_source[0]
    own = [piece for piece in pieces if piece.source == source]
    counted = pieces if linked else own
    places, index = np.unique(np.concatenate([x.places for x in counted]), return_inverse=True)
    lost_ns = np.full(len(places), -FOREVER_NS) if linked else np.zeros(len(places), dtype=np.int64)
    (np.maximum if linked else np.add).at(
        lost_ns, index, np.concatenate([piece.lost_ns for piece in counted])
    )
    worst = max(own, key=lambda x: (x.held, x.lost_ns.sum() if is_stretch else x.lost_ns.max()))
    names = {piece.blame.name for piece in pieces}
    families = {name and family(name) for name in names}
    name = worst.blame.name if len(names) == 1 else families.pop() if len(families) == 1 else None
    numbers = scope.steps.numbers[places]
    return Outlier(
        spell,
        worst.blame._replace(name=name),
        SomeSteps(numbers, lost_ns, None if is_stretch else _period(numbers)),
        places,
        source,
        most_ns >= _ONE_RANK * sum(each_ns for _, _, each_ns in by_source),
        worst.shown,
        worst.shown_steps,
    )


def _period(numbers: Ints) -> int | None:
    """A stall that crosses an edge is in two steps, which is no period of one."""
    intervals = np.diff(numbers[np.diff(numbers, prepend=numbers[0] - 2) > 1])
    if len(intervals) < 2:
        return None
    period, count, _ = sums(intervals, np.ones_like(intervals))[0]
    in_step = (intervals % period == 0).mean() >= _REGULAR
    return period if in_step and count >= max(2, len(intervals) / 2) else None
