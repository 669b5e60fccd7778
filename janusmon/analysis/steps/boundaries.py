"""Where a process's steps end: on the host, and then once their work is done."""

from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import named
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.host.stacks import PROFILER_STEP
from janusmon.analysis.steps.origins import stem
from janusmon.model.catalog import Catalog
from janusmon.model.events import RANGES, Events, Ints, Kind
from janusmon.model.intervals import FOREVER_NS, Intervals
from janusmon.model.ledger import Measure, Origin, Way

SECOND_NS = 1_000_000_000


class HostMarks(NamedTuple):
    """When the host left each step."""

    time_ns: Ints
    numbers: Ints | None = None  # if the program gives them
    untraced: Intervals = Intervals.empty()  # between a profiler's cycles


def host_marks(
    origin: Origin,
    events: Events,
    submitted: Submitted,
    catalog: Catalog,
    after_ns: int,
    is_last: bool,
) -> HostMarks:
    """Those that follow the mark at `after_ns`. `is_last` says that no events follow these."""
    if origin.way == Way.SECONDS:
        return HostMarks(_seconds(origin, submitted.work, after_ns))
    if origin.way == Way.WORK:
        return HostMarks(_cycle_marks(origin, submitted, catalog, after_ns))
    own = events.lane == origin.lane
    if origin.way == Way.PROFILER:
        rows = np.flatnonzero(own & events.is_kind(*RANGES) & (events.start_ns >= after_ns))
        spans = events[rows[named(catalog, events.name.take(rows), PROFILER_STEP.match)]]
        return _profiler_marks(spans, submitted, catalog, after_ns, is_last)
    if origin.way == Way.MARKS:
        time_ns = events.start_ns[own & events.is_kind(Kind.STEP)]
    else:
        spans = events[own & events.is_kind(Kind.RANGE if origin.way == Way.RANGE else Kind.SYNC)]
        time_ns = spans.end_ns[named(catalog, spans.name, lambda name: stem(name) == origin.name)]
    return HostMarks(np.unique(time_ns[time_ns > after_ns]))


def _seconds(origin: Origin, work: Events, after_ns: int) -> Ints:
    """Seconds in which no work starts or ends share a row, so a pause of days costs one."""
    seconds = np.unique((np.append(work.start_ns, work.end_ns) - origin.start_ns) // SECOND_NS)
    time_ns: Ints = origin.start_ns + np.union1d(seconds, seconds + 1) * SECOND_NS
    return time_ns[time_ns > after_ns]


def _cycle_marks(origin: Origin, submitted: Submitted, catalog: Catalog, after_ns: int) -> Ints:
    own = submitted[(submitted.work.lane == origin.lane) & (submitted.start_ns >= after_ns)]
    uses = np.flatnonzero(own.work.name == catalog.find_name(origin.name))
    first = origin.first_stride if after_ns == origin.start_ns else origin.stride
    lasts = np.minimum(uses + origin.offset, np.append(uses[1:] - 1, FOREVER_NS)[: len(uses)])
    lasts = lasts[first - 1 :: origin.stride]
    return np.unique(np.maximum.accumulate(own.start_ns)[lasts[lasts < len(own)]] + 1)


def _profiler_marks(
    spans: Events, submitted: Submitted, catalog: Catalog, after_ns: int, is_last: bool
) -> HostMarks:
    """A step lasts until the next one's range begins."""
    spans = spans[np.unique(spans.start_ns, return_index=True)[1]]
    if not len(spans):
        return HostMarks(spans.start_ns)
    time_ns = spans.start_ns[spans.start_ns > after_ns]
    digits = [PROFILER_STEP.sub(r"\1", catalog.names[name]) for name in spans.name.tolist()]
    numbers, untraced = None, Intervals.empty()
    if all(digits):
        numbers = np.array(list(map(int, digits)), dtype=np.int64)
        skips = np.flatnonzero(np.diff(numbers) != 1)
        untraced = Intervals.merge(spans.end_ns[skips], spans.start_ns[skips + 1])
        if spans.start_ns[0] > after_ns:
            numbers = np.append(numbers[0] - 1, numbers)
    if is_last:
        time_ns = np.append(time_ns, spans.end_ns[-1])
        if len(submitted):  # a profiler that stops leaves the stub of one more step
            time_ns = time_ns[: np.searchsorted(time_ns, submitted.start_ns.max(), "right") + 1]
    return HostMarks(time_ns, None if numbers is None else numbers[: len(time_ns)], untraced)


def edges(
    origin: Origin, marks_ns: Ints, submitted: Submitted, after_ns: int, horizon_ns: int
) -> Ints:
    """The host can run far ahead of the device, so each mark waits for the work launched before.

    It does not wait for what runs beside the loop: copies, or work that outlasts the next step.
    `after_ns` is the mark before these, and the work is known in full until `horizon_ns`.
    """
    if origin.way == Way.SECONDS or origin.sampled:
        return marks_ns
    holds = submitted.start_ns >= after_ns
    if origin.measure == Measure.KERNELS:
        holds &= submitted.work.is_kind(Kind.KERNEL)
    step = np.searchsorted(marks_ns, submitted.start_ns[holds], side="right")
    end_ns = submitted.work.end_ns[holds]

    def done_ns(steps: Ints, ends_ns: Ints) -> Ints:
        found = np.append(marks_ns, [FOREVER_NS, FOREVER_NS])
        np.maximum.at(found, steps, ends_ns)
        return found

    next_ns = done_ns(step, end_ns)
    next_ns[(np.bincount(step, minlength=len(next_ns)) == 0) | (next_ns > horizon_ns)] = FOREVER_NS
    waited = end_ns <= next_ns[step + 1]
    return np.maximum.accumulate(done_ns(step[waited], end_ns[waited])[:-2])
