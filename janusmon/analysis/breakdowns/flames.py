"""The host's time as trees of calls: for each thread, in all the time and with nothing queued."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import covered, groups, sums
from janusmon.analysis.common.selection import TIMELINE, totals_of
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.host.stacks import Host, SpanTree, is_library
from janusmon.analysis.host.threads import thread_label
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.scope import choose_scope
from janusmon.model.events import CALLS, RANGES, Ints, Kind, looked_up
from janusmon.model.intervals import Intervals, Window
from janusmon.model.python_frames import function_of
from janusmon.model.units import duration
from janusmon.store.store import Store

_MAX_THREADS = 32
_MAX_DEPTH = 200
_MANY_PERIODS = 10
_LEAST_SHARE = 1 / 2000  # a smaller branch counts as its caller's own time
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>$)")  # PyTorch names a method with its object


@dataclass(slots=True, eq=False)
class FlameNode:
    """All the calls of one name that have the same callers."""

    name: str
    total_ns: int
    library: bool = False
    names: dict[str, int] = field(default_factory=dict)  # as recorded, such as each line; by time
    children: list["FlameNode"] = field(default_factory=list)  # longest first

    @property
    def own_ns(self) -> int:
        return max(self.total_ns - sum(child.total_ns for child in self.children), 0)

    def own_times(self) -> list[tuple[str, int]]:
        """Each name below, with its time in nothing deeper; longest first."""
        found: defaultdict[str, int] = defaultdict(int)
        nodes = list(self.children)
        for node in nodes:
            found[node.name] += node.own_ns
            nodes += node.children
        notable = (each for each in found.items() if each[1] > _LEAST_SHARE * self.total_ns)
        return sorted(notable, key=lambda each: -each[1])


class FlameKey(NamedTuple):
    python: bool  # of Python frames, or else of ranges, operators and driver calls
    starved: bool  # of only the time when nothing was queued


@dataclass(frozen=True, slots=True, eq=False)
class ThreadFlames:
    lane: int
    label: str
    sampled: bool  # its frames are
    starved: str | None  # that time, in words; None if the run has no work for it to wait for
    roots: dict[FlameKey, FlameNode]  # without those that would be empty

    @property
    def has_python(self) -> bool:
        return FlameKey(python=True, starved=False) in self.roots


@dataclass(frozen=True, slots=True, eq=False)
class HostFlames:
    scope: str  # what they cover, in words
    threads: tuple[ThreadFlames, ...]  # those that launch work first
    more: int  # threads that are left out


def host_flames(
    store: Store, window: Window | None, sources: Collection[int] | None, max_events: int
) -> HostFlames:
    """Of a window, or the steps after the first, or the run; past `max_events`, of its end."""
    steps, wanted = choose_scope(filled_ledger(store), sources, window), window
    if window is None and not steps.steps:
        run = totals_of(store, None, sources).where(*TIMELINE).extent or Window(0, 0)
        wanted = Window(run.start_ns, run.end_ns + 1)
    loaded = LoadedWindow.of(store, steps, wanted, sources, max_events)
    scope = loaded.scope
    if wanted is not window:
        cut = f"the last {duration(loaded.window.duration_ns)}"
        scope = "the whole run" if loaded.window == wanted else cut
    lanes = _threads(loaded)
    several = len({store.catalog.lanes[lane].source for lane in lanes}) > 1
    found = (_thread(loaded, lane, several) for lane in lanes[:_MAX_THREADS])
    threads = tuple(each for each in found if each.roots)
    return HostFlames(scope, threads, max(len(lanes) - _MAX_THREADS, 0))


def _threads(loaded: LoadedWindow) -> list[int]:
    catalog, spans = loaded.catalog, loaded.events.only(*RANGES, *CALLS, Kind.FRAME)
    spans = spans[loaded.window.touches(spans.start_ns, spans.end_ns)]
    counts, launching = np.bincount(spans.lane), set(loaded.submitted.threads.tolist())
    marked = np.bincount(spans.lane[spans.kind != Kind.FRAME], minlength=len(counts))

    def place(lane: int) -> tuple[int, ...]:
        """Where there are only frames, a parent comes before its workers, going by its pid."""
        known = catalog.lanes[lane]
        process = catalog.sources[known.source]
        is_main = str(known.ident) == str(process.pid)
        role = lane not in launching, process.rank or 0, not is_main
        return *role, -int(marked[lane]), process.pid or 0, -int(counts[lane])

    return sorted(np.flatnonzero(counts).tolist(), key=place)


def _view_of(loaded: LoadedWindow, lane: int) -> DeviceView | None:
    """The busiest device of a thread's process, or else of its rank."""
    sources, source = loaded.catalog.sources, loaded.catalog.lanes[lane].source
    views = [x for x in loaded.active if sources[x.source].rank == sources[source].rank]
    return max(views, key=lambda x: (x.source == source, x.budget.busy_ns), default=None)


def _thread(loaded: LoadedWindow, lane: int, several: bool) -> ThreadFlames:
    host, view, starved = loaded.host, _view_of(loaded, lane), None
    label = thread_label(loaded.catalog, lane, several)
    store, source = loaded.store, [loaded.catalog.lanes[lane].source]
    missing = store.lost(source) | store.holding(source).untraced(loaded.window, source)
    times = {False: missing.gaps(loaded.window)}
    if view is not None:
        times[True] = view.cover.nothing_queued.clip(view.window)
        starved = f"{view.label} had nothing queued" if view.is_device else "no operator ran"
    roots = {
        FlameKey(python, is_starved): root
        for is_starved, time in times.items()
        for python in (True, False)
        if (root := _flame(host, lane, python, time, label)).children
    }
    return ThreadFlames(lane, label, host.period_ns(lane) > 0, starved, roots)


def _flame(host: Host, lane: int, python: bool, time: Intervals, label: str) -> FlameNode:
    tree = host.tree(lane, Kind.FRAME) if python else host.tree(lane, *RANGES, *CALLS)
    spans, root, catalog = tree.spans, FlameNode(label, time.total_ns), host.catalog
    depths, sampled = _depths(tree), python and host.period_ns(lane) > 0
    if sampled:
        inside_ns = _estimated(host, lane, depths, time)
    else:
        inside_ns = covered(time, spans.start_ns, spans.end_ns)
    families, texts = host.families(tree)
    ids: dict[str, int] = {}

    def name_id(family: int) -> int:
        text = function_of(texts[family]) if sampled else _ADDRESS.sub("", texts[family])
        return ids.setdefault(text, len(ids))

    named, names = looked_up(families, name_id), list(ids)
    nodes, node_of = [root], np.append(np.full(len(spans), -1), 0)  # the last is for no parent
    for _, rows in islice(groups(depths), _MAX_DEPTH):
        rows = rows[(inside_ns[rows] > 0) & (node_of[tree.parent[rows]] >= 0)]
        keys = node_of[tree.parent[rows]] * len(names) + named[rows]
        kept = {
            key for key, _, ns in sums(keys, inside_ns[rows]) if ns >= _LEAST_SHARE * root.total_ns
        }
        wanted = np.isin(keys, list(kept))
        for key, own in groups(keys[wanted]):
            own = rows[wanted][own]
            recorded = sums(spans.name[own], inside_ns[own])
            node = FlameNode(names[key % len(names)], sum(ns for _, _, ns in recorded))
            node.names = {catalog.names[name]: ns for name, _, ns in recorded[:8]}
            node.library = python and is_library(node.name, catalog.attrs[spans.attrs[own[0]]])
            nodes[key // len(names)].children.append(node)
            node_of[own] = len(nodes)
            nodes.append(node)
    for node in nodes:
        node.children.sort(key=lambda child: -child.total_ns)
    return root


def _estimated(host: Host, lane: int, depths: Ints, time: Intervals) -> Ints:
    """Each sampled frame's part of a set of time, going by the samples that were taken in it."""
    spans = host.tree(lane, Kind.FRAME).spans
    edges_ns = spans.start_ns - spans.value, spans.end_ns + spans.value
    whole = depths == spans.value  # or its callers are not recorded yet
    is_long = time.end_ns - time.start_ns > _MANY_PERIODS * host.period_ns(lane)
    found_ns = np.zeros(len(spans))
    # Most short stretches have no sample, so the few that do stand for them, and for no others.
    for rows in (is_long, ~is_long):
        part = Intervals(time.start_ns[rows], time.end_ns[rows])
        true_ns, seen_ns = (
            covered(x, *edges_ns) * whole for x in (part, host.witnessed(lane, part))
        )
        found_ns += seen_ns * (true_ns[depths == 0].sum() / max(seen_ns[depths == 0].sum(), 1))
    return found_ns.round().astype(np.int64)


def _depths(tree: SpanTree) -> Ints:
    """How many spans hold each. Every round doubles how far up the count reaches."""
    above = tree.parent.copy()
    depths: Ints = (above >= 0).astype(np.int64)
    while len(rows := np.flatnonzero(above >= 0)):
        depths[rows] += depths[above[rows]]
        above[rows] = above[above[rows]]
    return depths
