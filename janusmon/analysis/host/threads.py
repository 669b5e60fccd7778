"""Every Python thread's stack at one moment, from py-spy's dumps or else from frames."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.labels import source_label
from janusmon.analysis.common.results import StackFrame, ThreadStack, ThreadStacks
from janusmon.analysis.common.selection import lanes_of
from janusmon.analysis.host.sampled import is_stack_sample
from janusmon.analysis.host.stacks import SpanTree, is_library
from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Kind
from janusmon.model.intervals import Window
from janusmon.model.python_frames import MAX_FRAME_DEPTH
from janusmon.store.store import Store


class _Thread(NamedTuple):
    lane: int
    name: str
    frames: tuple[StackFrame, ...]
    holds_gil: bool = False


def thread_stacks(
    store: Store, sources: Collection[int], window: Window, frames_ns: int | None
) -> ThreadStacks | None:
    """When each process had stood still longest in the window, or else at `frames_ns`."""
    own, catalog, lanes = store.holding(sources), store.catalog, lanes_of(store, sources)
    dumps = own.events(window, [Kind.STACK], lanes)
    reasons = [catalog.attrs[at].get("reason") for at in dumps.attrs.tolist()]
    dumps = _longest(dumps[np.array([not each for each in reasons], dtype=np.bool_)], catalog)
    if len(dumps):
        threads = _folded(list(_dumped(dumps, catalog)), catalog)
        return ThreadStacks(int(dumps.start_ns.max()), threads, int(dumps.value.max()))
    if frames_ns is not None:
        frames = own.events(Window(frames_ns, frames_ns + 1), [Kind.FRAME], lanes)
        if threads := _folded(list(_framed(frames, frames_ns, catalog)), catalog):
            return ThreadStacks(frames_ns, threads)
    reason = next(filter(None, reversed(reasons)), None)
    return None if reason is None else ThreadStacks(window.start_ns, (), why_not=str(reason))


def latest_stacks(store: Store, sources: Collection[int] | None) -> ThreadStacks | None:
    """When a process last stood still, or else the last that were sampled."""
    totals = store.totals().where(lanes=lanes_of(store, sources))
    dumps, frames = totals.where(Kind.STACK), totals.where(Kind.FRAME)
    owners = store.catalog.lane_sources()[np.append(dumps.lane, frames.lane)]
    # The processes of one moment are read one after another.
    last_ns = dumps.extent.end_ns if dumps.extent else 0
    window = Window(last_ns - 500_000_000, last_ns + 1)
    frames_ns = frames.extent and frames.extent.end_ns - MAX_FRAME_DEPTH - 1
    return thread_stacks(store, set(owners.tolist()), window, frames_ns) if len(owners) else None


def _longest(dumps: Events, catalog: Catalog) -> Events:
    found = []
    for _, rows in groups(catalog.lane_sources()[dumps.lane]):
        own = dumps[rows]
        found.append(own[own.start_ns == own.start_ns[own.value.argmax()]])
    return Events.concat(found)


def _dumped(dumps: Events, catalog: Catalog) -> Iterator[_Thread]:
    for dump in dumps.rows():
        attrs = catalog.attrs[dump.attrs]
        own, names = set(attrs.get("own", ())), attrs.get("frames", ())
        frames = tuple(StackFrame(name, at not in own) for at, name in enumerate(names))
        yield _Thread(dump.lane, catalog.names[dump.name], frames, attrs.get("gil", False))


def _framed(frames: Events, time_ns: int, catalog: Catalog) -> Iterator[_Thread]:
    for lane, rows in groups(frames.lane):
        tree = SpanTree(frames[rows])
        stack = tree.spans[np.array(tree.stack(time_ns), dtype=np.int64)]
        # Sampled frames are recorded innermost first, so their callers may be yet to come.
        if len(stack) and not (is_stack_sample(stack, catalog)[0] and stack.value[0]):
            named = ((catalog.names[x.name], catalog.attrs[x.attrs]) for x in stack.rows())
            found = tuple(StackFrame(name, is_library(name, attrs)) for name, attrs in named)
            yield _Thread(lane, catalog.lanes[lane].name or "", found)


def _folded(threads: list[_Thread], catalog: Catalog) -> tuple[ThreadStack, ...]:
    """Threads that are in the same place are one entry. Main threads come first."""
    lanes = catalog.lanes
    several = len({lanes[each.lane].source for each in threads}) > 1

    def place(thread: _Thread) -> tuple[int, bool, bool, str]:
        lane = lanes[thread.lane]
        is_main = lane.ident == catalog.sources[lane.source].pid
        return lane.source, not is_main, all(frame.library for frame in thread.frames), thread.name

    found: dict[tuple[tuple[StackFrame, ...], bool], list[str]] = {}
    for thread in sorted(threads, key=place):
        label = thread_label(catalog, thread.lane, several, thread.name)
        found.setdefault((thread.frames, thread.holds_gil), []).append(label)
    return tuple(ThreadStack(tuple(names), *key) for key, names in found.items())


def thread_label(catalog: Catalog, lane: int, with_process: bool, name: str = "") -> str:
    known = catalog.lanes[lane]
    process = catalog.sources[known.source]
    name = name or known.name or ""
    label = f"thread {known.ident}" if name in ("", process.name) else name
    label = "main thread" if str(known.ident) == str(process.pid) else label
    if not with_process:
        return label
    ranks = [each.rank for each in catalog.sources if each.pid != process.pid]
    shared = process.rank is not None and process.rank in ranks  # as with a loader's workers
    return f"{label} of {source_label(catalog, known.source)}" + f", pid {process.pid}" * shared
