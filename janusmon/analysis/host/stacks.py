"""What host threads were doing: the stack at a moment, and the code behind a set of time."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import covered, named, sums
from janusmon.analysis.common.results import HostCode
from janusmon.model.catalog import Catalog
from janusmon.model.entities import Attributes
from janusmon.model.events import CALLS, RANGES, Events, Ids, Ints, Kind, Mask
from janusmon.model.intervals import Intervals
from janusmon.model.python_frames import MAX_FRAME_DEPTH, sampled_ns

NOT_INSTRUMENTED = "not instrumented"
PROFILER_STEP = re.compile(r"ProfilerStep ?#?(\d{0,18})$")

_LIBRARY_FRAME = re.compile(
    r"(?:site|dist)-packages/|/lib/python3|^<|<frozen |^nn\.Module: |(?:^|[ (])torch/"
)
_NUMBER = re.compile(r"(?<=[ #_-])\d+$")
_MOST = 0.5
_NEARLY_ALL = 0.9
_TRIFLE = 0.02
_PARTS = 4


def is_library(frame: str, attrs: Attributes) -> bool:
    """Whether a frame's code is Python's or an installed package's."""
    # A sampler knows. Of a traced frame there is only the name to go by.
    return bool(attrs.get("library") or (not sampled_ns(attrs) and _LIBRARY_FRAME.search(frame)))


def family(name: str) -> str:
    """`batch 1` and `batch 2` are both `batch N`."""
    return _NUMBER.sub("N", name)


class SpanTree:
    """The nested spans of one thread, each after those that hold it."""

    def __init__(self, spans: Events) -> None:
        later_ns = np.diff(spans.start_ns)
        if ((later_ns < 0) | ((later_ns == 0) & (np.diff(spans.end_ns) > 0))).any():
            spans = spans[np.lexsort((-spans.end_ns, spans.start_ns))]
        self.spans = spans
        # A parent is the nearest earlier span that ends no sooner; jump until each has found it.
        self.parent = np.arange(-1, len(spans) - 1)
        end_ns = np.append(spans.end_ns, np.iinfo(np.int64).max)
        rows = np.flatnonzero(end_ns[:-2] < end_ns[1:-1]) + 1
        above = rows - 1
        while len(rows):
            self.parent[rows] = above = self.parent.take(above)
            going = np.flatnonzero(end_ns.take(above) < end_ns.take(rows))
            rows, above = rows.take(going), above.take(going)

    def innermost(self, time_ns: Ints) -> Ints:
        """The row of the innermost span that holds each time, or -1."""
        found = np.searchsorted(self.spans.start_ns, time_ns, side="right") - 1
        rows = np.flatnonzero(found >= 0)
        while len(rows := rows[self.spans.end_ns[found[rows]] <= time_ns[rows]]):
            found[rows] = self.parent[found[rows]]
            rows = rows[found[rows] >= 0]
        return found

    def over_most_of(self, start_ns: Ints, end_ns: Ints) -> Ints:
        """The row of the innermost span that holds half of each stretch of time, or -1."""
        found = self.innermost((start_ns + end_ns) // 2)
        rows = np.flatnonzero(found >= 0)
        while len(rows):
            first_ns = np.maximum(self.spans.start_ns[found[rows]], start_ns[rows])
            last_ns = np.minimum(self.spans.end_ns[found[rows]], end_ns[rows])
            rows = rows[2 * (last_ns - first_ns) < (end_ns - start_ns)[rows]]
            found[rows] = self.parent[found[rows]]
            rows = rows[found[rows] >= 0]
        return found

    def stack(self, time_ns: int) -> list[int]:
        """The rows of the spans that hold a time, outermost first."""
        rows, row = [], int(self.innermost(np.array([time_ns]))[0])
        while row >= 0:
            rows.append(row)
            row = int(self.parent[row])
        return rows[::-1]

    def descend(
        self, time: Intervals, names: Ids
    ) -> Iterator[tuple[list[tuple[int, int, int]], Ints]]:
        """Level by level, the time of each name inside the name with most at the level above.

        `names` has what to count each span as. Each level comes with the rows of its first name.
        """
        first, last = np.searchsorted(self.spans.start_ns, [time.start_ns[0], time.end_ns[-1]])
        earlier = [row for row in self.stack(int(time.start_ns[0])) if row < first]
        rows = np.append(np.array(earlier, dtype=np.int64), np.arange(first, last))
        inside_ns = covered(time, self.spans.start_ns.take(rows), self.spans.end_ns.take(rows))
        some = np.flatnonzero(inside_ns)
        rows, inside_ns = rows.take(some), inside_ns.take(some)
        names, parents = names[rows], self.parent[rows]
        level: Mask = parents < 0
        while level.any():
            found = sums(names[level], inside_ns[level])
            yield found, (heaviest := rows[level & (names == found[0][0])])
            level = np.isin(parents, heaviest)


class Host:
    """The threads of a window. A range that only marks a step says nothing, and is left out."""

    def __init__(self, events: Events, catalog: Catalog) -> None:
        self.catalog = catalog
        self._events = events
        self._trees: dict[tuple[int, tuple[Kind, ...]], SpanTree] = {}
        self._named: dict[SpanTree, tuple[Ids, list[str]]] = {}
        self._samples: dict[int, tuple[Ints, int]] = {}

    def tree(self, lane: int, *kinds: Kind) -> SpanTree:
        if (lane, kinds) not in self._trees:
            events = self._events
            own = (events.lane == lane) & events.is_kind(*kinds) & (events.end_ns > events.start_ns)
            rows = np.flatnonzero(own)
            is_step = named(self.catalog, events.name.take(rows), PROFILER_STEP.match)
            self._trees[lane, kinds] = SpanTree(events[rows[~is_step]])
        return self._trees[lane, kinds]

    def stack_at(self, lane: int, time_ns: int) -> tuple[str, ...]:
        """The frames, then the ranges, operators and calls, that a thread was in."""
        frames, ranges = self.tree(lane, Kind.FRAME), self.tree(lane, *RANGES, *CALLS)
        inner = ranges.spans[np.array(ranges.stack(time_ns), dtype=np.int64)]
        seen_ns: int | None = time_ns
        if len(inner) and self.period_ns(lane):
            seen_ns = _nearest(self.witnessed(lane, Intervals.of(inner[-1:])), time_ns)
        outer = frames.spans.name[[] if seen_ns is None else frames.stack(seen_ns)]
        return tuple(self.catalog.names[name] for name in (*outer, *inner.name))

    def period_ns(self, lane: int) -> int:
        """How far apart the samples of a thread's frames are; 0 if its frames were traced."""
        if lane not in self._samples:
            frames = self.tree(lane, Kind.FRAME).spans
            kinds = (self.catalog.attrs[at] for at in np.unique(frames.attrs).tolist())
            period_ns = max(map(sampled_ns, kinds), default=0)
            frames = frames if period_ns else frames[:0]
            taken_ns = np.union1d(frames.start_ns - frames.value, frames.end_ns + frames.value)
            self._samples[lane] = taken_ns, period_ns
        return self._samples[lane][1]

    def witnessed(self, lane: int, time: Intervals) -> Intervals:
        """The time of the frames that a thread was seen in during a set of time.

        A sampled frame lasts until the next sample, so it outstays its code. It speaks for a
        stretch only if the sample was taken in it: it began there, or stayed for a whole period.
        """
        if not (period_ns := self.period_ns(lane)) or not len(time):
            return time
        taken_ns = self._samples[lane][0]
        first, last = np.searchsorted(taken_ns, [time.start_ns[0], time.end_ns[-1]])
        taken_ns = taken_ns[first : last + 1]
        start_ns, end_ns = taken_ns[:-1], np.minimum(taken_ns[1:], taken_ns[:-1] + period_ns)
        inside = covered(time, start_ns, start_ns + 1) > 0
        stayed = Intervals.merge(time.start_ns + period_ns, time.end_ns)
        return Intervals.merge(start_ns[inside], end_ns[inside]) | stayed

    def code(self, lane: int, time: Intervals) -> HostCode | None:
        """What a thread was doing during a set of time."""
        if not len(time):
            return None
        stack, parts, innermost = self._heaviest(self.tree(lane, *RANGES, *CALLS), time)
        frames: list[str] = []
        if len((tree := self.tree(lane, Kind.FRAME)).spans):
            seen = self.witnessed(lane, time & Intervals.of(innermost) if stack else time)
            frames = self._heaviest(tree, seen)[0] if len(seen) else []
        own = [frame for frame in frames if not self.is_library(lane, frame)] or frames
        return HostCode(time.total_ns, tuple(stack), own[-1] if own else None, tuple(parts))

    def is_library(self, lane: int, frame: str) -> bool:
        spans = self.tree(lane, Kind.FRAME).spans
        attrs = spans.attrs[(spans.name == self.catalog.find_name(frame)).argmax()]
        return is_library(frame, self.catalog.attrs[attrs])

    def families(self, tree: SpanTree) -> tuple[Ids, list[str]]:
        """Each span's name as an index into texts, with `batch 1` and `batch 2` as `batch N`."""
        if tree not in self._named:
            names = np.flatnonzero(np.bincount(tree.spans.name))
            full = [self.catalog.names[name] for name in names.tolist()]
            stems = list(map(family, full))
            sizes = Counter(stems)
            texts = [s if sizes[s] > 1 else text for s, text in zip(stems, full, strict=True)]
            last = {text: at for at, text in enumerate(texts)}
            table = np.zeros(names.max(initial=0) + 1, np.uint32)
            table[names] = [last[text] for text in texts]
            self._named[tree] = table.take(tree.spans.name), texts
        return self._named[tree]

    def _heaviest(
        self, tree: SpanTree, time: Intervals
    ) -> tuple[list[str], list[tuple[str, int]], Events]:
        """The names with half of it, the split where none has nearly all, and the last's spans."""
        stack: list[str] = []
        parts: list[tuple[str, int]] = []
        above_ns, innermost = time.total_ns, np.zeros(0, dtype=np.int64)
        names, texts = self.families(tree)
        for level, rows in tree.descend(time, names):
            found = [(texts[name], inside_ns) for name, _, inside_ns in level]
            name, most_ns = found[0]
            if not parts and most_ns < _NEARLY_ALL * above_ns:
                own_ns = above_ns - sum(inside_ns for _, inside_ns in found)
                found.append((stack[-1] if stack else NOT_INSTRUMENTED, own_ns))
                parts = sorted(
                    (part for part in found if part[1] > _TRIFLE * above_ns),
                    key=lambda part: -part[1],
                )
            if most_ns < _MOST * time.total_ns:
                break
            stack.append(name)
            above_ns, innermost = most_ns, rows
        parts = parts[:_PARTS] or [(stack[-1] if stack else NOT_INSTRUMENTED, above_ns)]
        return stack, parts, tree.spans[innermost]


def _nearest(time: Intervals, time_ns: int) -> int | None:
    """The moment in a set of time that is nearest, and clear of where frames begin and end."""
    if not len(time):
        return None
    margin_ns = np.minimum((time.end_ns - time.start_ns) // 2, MAX_FRAME_DEPTH + 1)
    found_ns = np.clip(time_ns, time.start_ns + margin_ns, time.end_ns - margin_ns)
    return int(found_ns[abs(found_ns - time_ns).argmin()])
