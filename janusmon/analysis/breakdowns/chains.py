"""Chains of short kernels that repeat, and so are worth fusing."""

import numpy as np

from janusmon.analysis.common.results import Cause, Chain, Instance
from janusmon.analysis.device.idle_causes import SHORT_NS
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.events import Events, Ints, Kind, Mask
from janusmon.model.intervals import Window

MAX_LENGTH = 8
MIN_REPEATS = 4

_MAX_KERNEL_NS = SHORT_NS // 4
_MULTIPLIER = np.int64(1_000_003)


def find_chains(loaded: LoadedWindow, limit: int) -> list[Chain]:
    """The chains whose launches cost most on the busiest device. No kernel is in two of them."""
    if not loaded.devices:
        return []
    work, gap_ns, linked = _links(max(loaded.devices, key=lambda view: len(view.inside)))
    found: list[Chain] = []
    while len(found) < limit and (best := _best(work, gap_ns, linked)):
        starts, length = best
        rows = starts[:, None] + np.arange(length)
        first, last = work.row(int(starts[0])), work.row(int(starts[0]) + length - 1)
        launch = loaded.instance(first)
        found.append(
            Chain(
                tuple(loaded.catalog.names[name] for name in work.name[rows[0]]),
                len(starts),
                int(work.duration_ns[rows].sum()),
                int(gap_ns[rows[:, 1:]].sum()),
                Instance(
                    Window(first.start_ns, last.end_ns), first.lane, launch.stack, launch.host_lane
                ),
            )
        )
        linked[rows] = False
        linked[np.minimum(starts + length, len(linked) - 1)] = False
    return found


def _links(view: DeviceView) -> tuple[Events, Ints, Mask]:
    """Work stream by stream, the launch gap before each, and whether it could join the last."""
    gap_ns = np.zeros(len(view.submitted), dtype=np.int64)
    apart = np.zeros(len(view.submitted), dtype=np.bool_)
    launch = view.causes == int(Cause.LAUNCH)
    gap_ns[view.idle.after[launch]] = view.gap_ns[launch]
    apart[view.idle.after[np.isin(view.causes, (Cause.HOST, Cause.SYNC))]] = True
    rows = np.flatnonzero(view.window.holds(view.submitted.work.start_ns))
    rows = rows[np.argsort(view.submitted.work.lane[rows], kind="stable")]
    work = view.submitted.work[rows]
    short = (work.kind == int(Kind.KERNEL)) & (work.duration_ns < _MAX_KERNEL_NS)
    short &= ~view.catalog.collectives().take(work.name)
    linked = np.zeros(len(work), dtype=np.bool_)
    linked[1:] = short[1:] & short[:-1] & (work.lane[1:] == work.lane[:-1])
    return work, gap_ns[rows], linked & ~apart[rows]


def _best(work: Events, gap_ns: Ints, linked: Mask) -> tuple[Ints, int] | None:
    """Where the chain with most to save starts, and its length."""
    best, best_score = None, (0, 0)
    through_ns = np.cumsum(gap_ns)
    starts = np.flatnonzero(linked) - 1
    keys = work.name[starts].astype(np.int64)
    for length in range(2, MAX_LENGTH + 1):
        goes_on = np.append(linked, False)[starts + length - 1]
        starts = starts[goes_on]
        keys = keys[goes_on] * _MULTIPLIER + work.name[starts + length - 1]
        inner_ns = through_ns[starts + length - 1] - through_ns[starts]
        _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if not (counts >= MIN_REPEATS).any():
            break
        weights = np.bincount(index, inner_ns + 1) * (counts >= MIN_REPEATS)
        earliest = keys[weights[index].argmax()]  # of equals, whatever their names' ids
        chosen = _without_overlap(starts[keys == earliest], length)
        saved_ns = int((through_ns[chosen + length - 1] - through_ns[chosen]).sum())
        score = saved_ns, len(chosen) * (length - 1)
        if len(chosen) >= MIN_REPEATS and score > best_score:
            best, best_score = (chosen, length), score
    return best


def _without_overlap(starts: Ints, length: int) -> Ints:
    """A chain such as A, A, A is found at every kernel of a run; keep those that do not overlap."""
    steps = np.diff(starts)
    if not (steps < length).any():
        return starts
    stride = -(-length // int(steps.min()))
    first_of_run = np.append(True, steps >= length)
    at = np.arange(len(starts))
    kept: Ints = starts[(at - np.maximum.accumulate(at * first_of_run)) % stride == 0]
    return kept
