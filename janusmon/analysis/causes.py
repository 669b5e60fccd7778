"""Why a device was idle in each gap. docs/findings.md gives the reasons for the thresholds."""

import numpy as np
from numpy.typing import NDArray

from janusmon.analysis.budget import Idle
from janusmon.analysis.columns import groups
from janusmon.analysis.launches import Submitted
from janusmon.analysis.results import Cause
from janusmon.model.events import Events, Flag, Ints, Kind

Causes = NDArray[np.uint8]

SHORT_NS = 100_000
"""Work shorter than this can be outweighed by its launch."""

STARVED_NS = 1_000_000
"""A host that submits nothing for this long is doing more than launching."""


def blocking_calls(events: Events) -> Events:
    """The calls that return only when the device has caught up."""
    waits = (events.kind == int(Kind.LAUNCH)) & (events.flags & int(Flag.BLOCKING) != 0)
    return events[waits | (events.kind == int(Kind.SYNC))]


def preceding_syncs(submitted: Submitted, idle: Idle, blocking: Events) -> Ints:
    """For each gap, the row of a blocking call that returned in it before the launch, or -1."""
    found = np.full(len(idle), -1, dtype=np.int64)
    for lane, gaps in groups(submitted.lane[idle.after]):
        calls = np.flatnonzero(blocking.lane == lane)
        if len(calls):
            calls = calls[np.argsort(blocking.end_ns[calls], kind="stable")]
            launch_ns = submitted.start_ns[idle.after[gaps]]
            latest = np.searchsorted(blocking.end_ns[calls], launch_ns, side="right") - 1
            # The two clocks agree only roughly, so a call may seem to return before its work ends.
            previous_ns = submitted.start_ns[np.maximum(idle.after[gaps] - 1, 0)]
            since = (latest >= 0) & (blocking.end_ns[calls[latest]] > previous_ns)
            found[gaps] = np.where(since, calls[latest], -1)
    return found


def device_causes(submitted: Submitted, idle: Idle, syncs: Ints, blocking: Events) -> Causes:
    """The first rule that fits a gap gives its cause."""
    late_ns, queued_ns = idle.submitted_ns - idle.start_ns, idle.end_ns - idle.submitted_ns
    # Until a blocking call has returned, the host is waiting and not working.
    free_ns = np.where(syncs >= 0, np.append(blocking.end_ns, 0)[syncs], idle.start_ns)
    working_ns = idle.submitted_ns - np.maximum(free_ns, idle.start_ns)
    before_ns, after_ns = submitted.work.duration_ns[np.array([idle.after - 1, idle.after])]
    follows_short = before_ns < SHORT_NS
    # A runtime may hold short work back while more is being launched, and run it as one batch.
    first, last = np.searchsorted(np.sort(submitted.start_ns), [idle.submitted_ns, idle.end_ns])
    batched = (after_ns < SHORT_NS) & (last - first > 1) & (queued_ns < (last - first) * SHORT_NS)
    # Not waiting could hide only as much of the host's work as the wait and the kernel lasted.
    hidable_ns = np.append(blocking.duration_ns, 0)[syncs] + before_ns
    mostly_host = (syncs >= 0) & (working_ns >= np.maximum(3 * hidable_ns, 3 * SHORT_NS))
    rules = (
        (~submitted.known[idle.after], Cause.UNKNOWN),
        ((working_ns >= STARVED_NS) | mostly_host, Cause.HOST),
        (batched & (late_ns < queued_ns), Cause.LAUNCH),
        (queued_ns >= np.where(late_ns, STARVED_NS, SHORT_NS), Cause.QUEUED),
        ((late_ns > 0) & (syncs >= 0), Cause.SYNC),
        ((late_ns >= SHORT_NS) & ~follows_short, Cause.HOST),
        ((late_ns > 0) | follows_short, Cause.LAUNCH),
    )
    conditions, causes = zip(*rules, strict=True)
    return np.select(conditions, list(map(int, causes)), int(Cause.QUEUED)).astype(np.uint8)


def operator_causes(idle: Idle, collective_ns: Ints, step_ns: Ints) -> Causes:
    """For operators that stand in for a device. The times are sorted."""
    causes = np.full(len(idle), Cause.LAUNCH, dtype=np.uint8)
    long = np.flatnonzero(idle.end_ns - idle.start_ns >= STARVED_NS)
    causes[long] = Cause.HOST
    if len(long) and len(collective_ns):
        # Waiting for a collective leaves no event, so it is the first long gap that follows one.
        end_ns = idle.end_ns[long]
        joined = np.searchsorted(collective_ns, end_ns)
        same_step = np.searchsorted(step_ns, collective_ns[joined - 1]) == np.searchsorted(
            step_ns, idle.start_ns[long] + STARVED_NS
        )
        causes[long[(np.diff(joined, prepend=0) > 0) & same_step]] = Cause.COMM
    return causes
