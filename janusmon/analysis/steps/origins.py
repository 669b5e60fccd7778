"""Chooses how a process is cut into steps: as it marked them, or else by what repeats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups, named, percentile
from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import HostCause
from janusmon.analysis.device.idle_causes import blocking_calls
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.host.causes import OPTIMIZER_MARK, cause_of_name, state_a_cause
from janusmon.model.catalog import Catalog
from janusmon.model.events import RANGES, Direction, Events, Flag, Ids, Ints, Kind
from janusmon.model.intervals import FOREVER_NS
from janusmon.model.ledger import Measure, Origin, Way

_NUMBERED_STEP = re.compile(r"(.*(?:step|iter|batch|frame)[a-z]*)[\W_]*\d*$", re.IGNORECASE)
_MIN_REPEATS = 4
_MIN_COVERAGE = 0.6  # of the work, what the steps must hold
_MIN_TIME_SHARE = 0.05  # of its time; start-up can take most of a short run
_MIN_REGULARITY = 0.8  # of the cycles, those that must have the usual length
_MIN_KNOWN = 0.9  # of the work, that whose launch is known
_MAX_ANCHORS = 12
_MAX_USES_IN_A_CYCLE = 8

_MAX_LAYERS = 512  # of a few passes; more passes than that repeat too, and are found first
_LAYER = re.compile(r"layer|block|attention|attn|mlp", re.IGNORECASE)
_ATTENTION = re.compile(r"attention|attn|fmha|flash_fwd|sdpa", re.IGNORECASE)
_REPORTING = re.compile(r"(?:log(?:ging)?|print|report|save|plot)(?![a-z])", re.IGNORECASE)
_NEW_TURN = re.compile(r"DataLoader|^Optimizer\.")

_MIN_INNER_TURNS, _MIN_INNER_KERNELS = 8, 3
_MIN_INNER_SHARE = 0.9  # of the work, what an inner loop must hold
_ONCE_A_STEP = re.compile(r"optim|adam|sgd|multi_tensor_apply|embed|index_?select", re.IGNORECASE)


class _Guess(NamedTuple):
    origin: Origin
    marks_ns: Ints  # the edges of every step, on the host
    chosen: bool = False  # a range that its name, or the work in it, makes the program's own step


def stem(name: str) -> str:
    """A range's name without the number of its step."""
    return found[1] if (found := _NUMBERED_STEP.match(name)) else name


def described(origin: Origin) -> str:
    """How the steps were found, in words."""
    return {
        Way.PROFILER: "ProfilerStep",
        Way.MARKS: "step marks",
        Way.RANGE: f"the range {brief(origin.name)}",
        Way.CALLS: f"the calls of {brief(origin.name)}",
        Way.WORK: "the repeating sequence of work",
        Way.SECONDS: "seconds",
    }[origin.way]


def marked_origin(
    lane: int, measure: Measure, events: Events, submitted: Submitted, catalog: Catalog
) -> Origin:
    """From a process's first events. Its marks are on `lane`."""
    way, marks = Way.MARKS, events[events.lane == lane].only(Kind.STEP)
    others = events[events.kind != int(Kind.STEP)]
    began_ns = np.sort(submitted.start_ns if len(submitted) else others.start_ns)
    if not len(marks):
        return Origin(way, measure, int(events.start_ns[0]), lane)
    # A mark ends a step, unless the run's first one is seen to come before any real work.
    first_ns, pauses = marks.start_ns[0], events.only(Kind.UNTRACED)
    early = pauses.start_ns < first_ns
    if (pauses.end_ns[early] >= first_ns - np.ptp(marks.start_ns[:2])).any():
        return Origin(way, measure, int(np.append(began_ns, pauses.start_ns).min()), lane)
    before = np.searchsorted(began_ns, marks.start_ns)
    traced = marks.start_ns <= pauses.start_ns[~early].min(initial=FOREVER_NS)
    usual = np.median(np.diff(before[traced])) if traced.sum() > 1 else len(began_ns) - before[0]
    ends = before[0] > 0 and (
        2 * before[0] >= usual or catalog.names[marks.name[0]] == OPTIMIZER_MARK
    )
    return Origin(
        way, measure, int(began_ns[0] if ends else marks.start_ns[0]), lane, opened=not ends
    )


def guessed_origin(
    measure: Measure, events: Events, submitted: Submitted, catalog: Catalog
) -> Origin:
    """From a stretch of one process's events, and its work in them, which is not empty."""
    most = np.inf
    for guess in _guesses(measure, events, submitted, catalog):
        if len(guess.marks_ns) > most:
            continue
        if not _are_layers(guess.origin, guess.marks_ns, events, submitted, catalog):
            return _inner_loop(guess, events, submitted, catalog) or guess.origin
        # Whatever repeats as often is the same layers, or inside them.
        most = len(guess.marks_ns) / 2
    return Origin(Way.SECONDS, measure, int(submitted.work.start_ns[0]))


def _guesses(
    measure: Measure, events: Events, submitted: Submitted, catalog: Catalog
) -> Iterator[_Guess]:
    """Best first."""
    launch_ns = np.sort(submitted.start_ns)
    ranges = events.only(Kind.RANGE)
    ranges = ranges[
        ~(named(catalog, ranges.name, _is_occasional) | state_a_cause(ranges.attrs, catalog))
    ]
    if found := _repeating_span(Way.RANGE, measure, ranges, launch_ns, catalog):
        yield found
    if found := _repeating_work(measure, submitted, catalog):
        # A step that launches one kernel many times shows only in the wait at its end.
        waits = _repeating_span(Way.CALLS, measure, events.only(Kind.SYNC), launch_ns, catalog)
        if waits and 2 * len(waits.marks_ns) <= len(found.marks_ns):
            yield waits
        yield found


def _inner_loop(
    outer: _Guess, events: Events, submitted: Submitted, catalog: Catalog
) -> Origin | None:
    """What a loop does every so many steps repeats too, and must not make one step of them all."""
    least = _MIN_INNER_TURNS * (len(outer.marks_ns) - 1)
    if outer.chosen or not (
        inner := _repeating_work(outer.origin.measure, submitted, catalog, least)
    ):
        return None
    names, cycle = _cycles(inner.marks_ns, submitted)
    sizes = np.bincount(cycle[cycle >= 0], minlength=1)
    size = percentile(sizes, 0.5)
    usual = np.flatnonzero(sizes == size)
    turn = names[cycle == usual[len(usual) // 2]]
    is_loop = (
        len(np.unique(turn)) >= _MIN_INNER_KERNELS
        and len(sizes) * size >= _MIN_INNER_SHARE * len(names)
        and not _is_one_layer(turn, catalog)
        and _turning(inner.marks_ns, events, submitted, catalog) >= _MIN_REGULARITY
        # An update after accumulated gradients, or a look-up before layers, marks the real step.
        and not named(catalog, np.setdiff1d(names, turn), _ONCE_A_STEP.search).any()
    )
    return inner.origin if is_loop else None


def _is_occasional(name: str) -> bool:
    """Whether the name alone says that a loop does this only every so many steps."""
    cause = cause_of_name(name)
    if cause == HostCause.EVALUATION and _NUMBERED_STEP.match(name):
        return False
    return cause not in (None, HostCause.DATA_LOADING) or bool(_REPORTING.match(name))


def _are_layers(
    origin: Origin, marks_ns: Ints, events: Events, submitted: Submitted, catalog: Catalog
) -> bool:
    """Whether what repeats is the layers of a pass through a model, and not a loop's turns."""
    if origin.way == Way.RANGE and _NUMBERED_STEP.match(origin.name):
        return False
    if origin.way == Way.RANGE and _LAYER.search(origin.name):
        return True
    if len(marks_ns) > _MAX_LAYERS:
        return False
    names, cycle = _cycles(marks_ns, submitted)
    middle = names[cycle == len(marks_ns) // 2 - 1]
    if origin.way == Way.WORK and _is_one_layer(middle, catalog):
        return True
    # A loop takes input or gives a result at each turn. Layers run straight on, into a head.
    straight = _turning(marks_ns, events, submitted, catalog) < 0.5
    return straight and not np.isin(names[cycle > 0], middle).all()


def _cycles(marks_ns: Ints, submitted: Submitted) -> tuple[Ids, Ints]:
    """The name of each piece of computing, and the cycle that launched it."""
    computing = submitted[~submitted.work.is_kind(Kind.COPY, Kind.MEMSET)]
    return computing.work.name, np.searchsorted(marks_ns, computing.start_ns, "right") - 1


def _is_one_layer(names: Ids, catalog: Catalog) -> bool:
    attention = names[named(catalog, names, _ATTENTION.search)]
    return 0 < len(attention) == len(np.unique(attention)) < len(names)


def _turning(marks_ns: Ints, events: Events, submitted: Submitted, catalog: Catalog) -> float:
    """The share of the cycles that take input or give a result."""
    copies = submitted[submitted.work.is_kind(Kind.COPY)]
    crossing = copies.work.flags & int(Flag.DIRECTION) != int(Direction.DtoD)
    ranges = events.only(*RANGES)
    turning = ranges[named(catalog, ranges.name, _NEW_TURN.search)]
    times = blocking_calls(events).start_ns, copies.start_ns[crossing], turning.start_ns
    return float((np.diff(np.searchsorted(np.sort(np.concatenate(times)), marks_ns)) > 0).mean())


def _repeating_span(
    way: Way, measure: Measure, spans: Events, launch_ns: Ints, catalog: Catalog
) -> _Guess | None:
    """Prefers a range that is named like a step, then the rarest, then the last in its cycle."""
    names, index = np.unique(spans.name, return_inverse=True)
    stems = [stem(catalog.names[name]) for name in names.tolist()]
    numbers = {text: number for number, text in enumerate(stems)}
    stem_of_row = np.array([numbers[text] for text in stems], dtype=np.int64)[index]
    options = []
    for key, rows in groups(spans.lane.astype(np.int64) << 32 | stem_of_row):
        if len(rows) < _MIN_REPEATS:
            continue
        start_ns, end_ns = spans.start_ns[rows], spans.end_ns[rows]
        marks_ns = np.append(start_ns[0], end_ns)
        launched = np.searchsorted(launch_ns, marks_ns)
        each = np.diff(launched)[1:]
        usual = np.median(each)
        regular = usual > 0 and (abs(each - usual) <= usual / 2).mean() >= _MIN_REGULARITY
        covers = launched[-1] - launched[0] >= _MIN_COVERAGE * len(launch_ns)
        if regular and covers and (start_ns[1:] >= end_ns[:-1]).all():
            name = stems[key & 0xFFFFFFFF]
            origin = Origin(way, measure, int(start_ns[0]), key >> 32, name)
            preference = not _NUMBERED_STEP.match(name), len(rows), -int(end_ns[-1])
            inside = (launched[1:] - np.searchsorted(launch_ns, start_ns)).sum()
            known = _NUMBERED_STEP.match(name) or _ONCE_A_STEP.search(name) or cause_of_name(name)
            chosen = way == Way.RANGE and bool(known or 2 * inside >= len(launch_ns))
            options.append((preference, _Guess(origin, marks_ns, chosen)))
    return min(options, key=lambda option: option[0])[1] if options else None


def _repeating_work(
    measure: Measure, submitted: Submitted, catalog: Catalog, least: int = _MIN_REPEATS
) -> _Guess | None:
    """On the busiest stream. Each edge falls just after the launch of a cycle's last work."""
    lane = int(np.bincount(submitted.work.lane).argmax())
    own = submitted[submitted.work.lane == lane]
    # The launches of a deep queue can precede the trace, and the rest would then seem to overtake.
    if by_start := bool(0 < own.known.mean() < _MIN_KNOWN):
        own = own.unlaunched
    found = _cycle_ends(own.work.name, least)
    if found is None:
        return None
    anchor, stride, ends = found
    through_ns = np.append(0, np.cumsum(own.work.duration_ns))
    # Many repeats of something trivial, such as mapping a buffer, are not the program's steps.
    if np.ptp(through_ns[ends]) < _MIN_TIME_SHARE * through_ns[-1]:
        return None
    launch_ns = np.maximum.accumulate(own.start_ns)
    uses = np.flatnonzero(own.work.name == anchor)
    used = np.searchsorted(uses, ends)
    offset = int(ends[-1] - 1 - uses[used[-1] - 1])
    first_stride = (int(used[-1]) - 1) % stride + 1
    name = catalog.names[anchor]
    cycle = name, stride, first_stride, offset, by_start
    origin = Origin(Way.WORK, measure, int(launch_ns[0]), lane, *cycle)
    return _Guess(origin, np.append(launch_ns[0], launch_ns[ends - 1] + 1))


def _cycle_ends(names: Ids, least: int) -> tuple[int, int, Ints] | None:
    """A name that anchors the cycle, its uses in each, and one past the end of each repeat."""
    distinct, counts = np.unique(names, return_counts=True)
    rarest = distinct[np.argsort(counts, kind="stable")][np.sort(counts) >= least]
    for anchor in rarest[:_MAX_ANCHORS]:
        uses = np.flatnonzero(names == anchor)
        for stride in range(1, min(_MAX_USES_IN_A_CYCLE, len(uses) // least) + 1):
            starts = uses[(len(uses) - 1) % stride :: stride]
            lengths = np.diff(starts)
            period = percentile(lengths, 0.5)
            usual = lengths == period
            enough = (usual.sum() + 1) * period >= _MIN_COVERAGE * len(names)
            if usual.mean() >= _MIN_REGULARITY and enough:
                return int(anchor), stride, _ending_with_the_run(names, starts, period)
    return None


def _ending_with_the_run(names: Ids, starts: Ints, period: int) -> Ints:
    """Turn the cycle so that its last repeat ends where the sequence stops repeating."""
    tail = names[starts[-1] : starts[-1] + period]
    repeats = tail == names[starts[-2] : starts[-2] + len(tail)]
    ends: Ints = starts + (len(tail) if repeats.all() else int(repeats.argmin()))
    return ends
