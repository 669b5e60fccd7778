"""One step's dependency graph, folded to a size that can be read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from janusmon.analysis.loaded_window import MAX_EVENTS, LoadedWindow
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.sampling import traced
from janusmon.analysis.steps.scope import choose_scope
from janusmon.analysis.waiting.critical_path import CriticalPath, PathLeg, Spent, critical_path
from janusmon.analysis.waiting.dependencies import Dependencies, Link, dependencies
from janusmon.model.errors import JanusError
from janusmon.model.events import WORK, Ints, Kind, Mask
from janusmon.model.intervals import Intervals, Window
from janusmon.store.store import Store


@dataclass(frozen=True, slots=True)
class Box:
    """A piece of work or a call; or several in a row on one lane, named for the largest."""

    lane: int
    name: str
    count: int
    window: Window
    busy_ns: int
    critical_ns: int | None  # None if the critical path does not pass through it


@dataclass(frozen=True, slots=True)
class Arrow:
    before: int  # boxes
    after: int
    link: Link | None  # None where the critical path goes by way of boxes that it has been in
    inferred: bool
    critical_ns: int | None = None  # the time between the two, if it is on the critical path
    host: str | None = None  # what the thread was in during that time


@dataclass(frozen=True, slots=True)
class StepGraph:
    window: Window
    boxes: tuple[Box, ...]  # each after all that it waits for, as far as their times agree
    arrows: tuple[Arrow, ...]
    path: CriticalPath
    line: tuple[int, ...]  # the path's boxes, in the order in which it first comes to each


def choose_step(
    store: Store, sources: Collection[int] | None, number: int | None
) -> tuple[LoadedWindow, Window, str]:
    """A step, by the program's own numbering, or else the median one; and its name."""
    scope = choose_scope(filled_ledger(store), sources)
    loaded, steps = LoadedWindow.of(store, scope, None, sources, MAX_EVENTS), scope.steps
    if not len(loaded.work):
        raise JanusError("the run has no device work, so there are no dependencies to draw")
    if steps is None or loaded.steps is None:
        if number is not None:
            raise JanusError(f"there is no step {number}: no steps were found")
        return loaded, loaded.window, f"{loaded.scope}, as no steps were found"
    if number is None:
        at = int(np.abs(loaded.steps.durations_ns - steps.p50_ns).argmin())
        which = f"step {loaded.steps.numbers[at]}, the median of {len(steps):,}"
        return loaded, loaded.steps.window_of(at), which
    if (found := steps.index(number)) is None:
        first, last = steps.numbers[[0, -1]].tolist()
        raise JanusError(f"cannot draw step {number}: choose from {first} to {last}")
    if not traced(scope.lead)[found]:
        raise JanusError(f"cannot draw step {number}: it was not traced, under --max-overhead")
    if loaded.steps.index(number) is None:
        loaded = loaded.of_steps(scope, found, found + 1, MAX_EVENTS)
    return loaded, steps.window_of(found), f"step {number}"


def step_graph(loaded: LoadedWindow, window: Window, max_boxes: int) -> StepGraph:
    """The graph of the processes that the critical path of a part of the window goes through."""
    graph = dependencies(loaded)
    path = critical_path(graph, window, loaded.catalog)
    nodes = graph.nodes
    on_path = np.zeros(len(nodes), dtype=np.bool_)
    on_path[[each.node for each in path.segments if each.node is not None]] = True
    sources = loaded.catalog.lane_sources()[nodes.lane]
    shown = window.touches(nodes.start_ns, nodes.end_ns) & np.isin(sources, sources[on_path])
    acts = nodes.is_kind(*WORK, Kind.LAUNCH, Kind.SYNC)
    shown = shown & np.isin(nodes.lane, nodes.lane[acts & shown]) | on_path
    gaps_ns = {
        each.edge: each.window.duration_ns for each in path.segments if each.edge is not None
    }
    alone = _worth_a_box(graph, shown, gaps_ns, max_boxes)
    members = _fold(graph, shown, alone)
    box_of = np.full(len(nodes), -1)
    for at, rows in enumerate(members):
        box_of[rows] = at
    critical_ns = np.zeros(len(members), dtype=np.int64)
    entries: dict[int, PathLeg] = {}
    for segment in path.segments:
        if segment.node is not None:
            box = int(box_of[segment.node])
            entries.setdefault(box, segment)
            within = segment.edge is None or box_of[graph.before[segment.edge]] == box
            critical_ns[box] += segment.window.duration_ns * (
                within or segment.spent in (Spent.WAKING, Spent.COMM)
            )
    boxes = [
        _box(loaded, graph, rows, int(critical_ns[at]) if at in entries else None)
        for at, rows in enumerate(members)
    ]
    # Of two arrows between the same boxes, the critical one is kept.
    arrows = [*_arrows(graph, box_of, alone), *_critical_arrows(loaded, graph, box_of, entries)]
    distinct = {(each.before, each.after): each for each in arrows}
    return StepGraph(window, tuple(boxes), tuple(distinct.values()), path, tuple(entries))


def _worth_a_box(graph: Dependencies, shown: Mask, gaps_ns: dict[int, int], limit: int) -> Mask:
    """The path's changes of lane, the longest nodes and gaps, and waits between streams."""
    if np.count_nonzero(shown) <= limit:
        return shown
    nodes = graph.nodes
    ends = np.array([graph.before, graph.after]).T
    critical = np.array(sorted(gaps_ns, key=lambda edge: -gaps_ns[edge]), dtype=np.int64)
    longest = np.argsort(-nodes.duration_ns * shown)
    launch_of, launched = np.arange(len(nodes)), ends[graph.link == Link.LAUNCH]
    launched = launched[shown[launched[:, 0]]]
    launch_of[launched[:, 1]] = launched[:, 0]
    wishes = [
        ends[critical[graph.link[critical] != Link.ORDER]],
        np.array([longest, launch_of[longest]]).T,
        ends[critical],
        ends[np.isin(graph.link, (Link.EVENT, Link.SYNC))],
    ]
    wishes = [pairs[shown[pairs].all(axis=1)][:limit] for pairs in wishes]
    turns = np.concatenate([np.arange(len(pairs)) for pairs in wishes])
    wanted = np.concatenate(wishes)[np.argsort(turns, kind="stable")].ravel()
    # Each node that is taken out can split a group in two.
    room = max(limit - len(np.unique(nodes.lane[shown])), 0) // 2
    alone = np.zeros(len(nodes), dtype=np.bool_)
    alone[list(dict.fromkeys(wanted.tolist()))[:room]] = True
    return alone


def _fold(graph: Dependencies, shown: Mask, alone: Mask) -> list[Ints]:
    nodes = graph.nodes
    rows = np.flatnonzero(shown)
    if not len(rows):
        return []
    rows = rows[np.argsort(nodes.lane[rows], kind="stable")]
    cuts = alone[rows[1:]] | alone[rows[:-1]] | (nodes.lane[rows[1:]] != nodes.lane[rows[:-1]])
    released_ns = np.maximum(nodes.start_ns, graph.ready_by(Link.SYNC, Link.RANK))
    return sorted(np.split(rows, np.flatnonzero(cuts) + 1), key=lambda own: released_ns[own[0]])


def _box(loaded: LoadedWindow, graph: Dependencies, rows: Ints, critical_ns: int | None) -> Box:
    own = graph.nodes[rows]
    names, index = np.unique(own.name, return_inverse=True)
    name = loaded.catalog.names[names[np.bincount(index, own.duration_ns).argmax()]]
    window = Window(int(own.start_ns[0]), int(own.end_ns.max()))
    return Box(int(own.lane[0]), name, len(own), window, int(own.duration_ns.sum()), critical_ns)


def _arrows(graph: Dependencies, box_of: Ints, alone: Mask) -> Iterator[Arrow]:
    """The order on each lane, and the edges whose two ends have a box to themselves."""
    before, after = box_of[graph.before], box_of[graph.after]
    exact = (graph.link == Link.ORDER) | (alone[graph.before] & alone[graph.after])
    for edge in np.flatnonzero(exact & (before != after) & (before >= 0) & (after >= 0)).tolist():
        ends = int(before[edge]), int(after[edge])
        yield Arrow(*ends, Link(graph.link[edge]), bool(graph.inferred[edge]))


def _critical_arrows(
    loaded: LoadedWindow, graph: Dependencies, box_of: Ints, entries: dict[int, PathLeg]
) -> Iterator[Arrow]:
    """One line through the path's boxes, given the leg by which it first comes to each."""
    nodes = graph.nodes
    for before, after in pairwise(entries):
        _, gap, node, edge = entries[after]
        assert node is not None and edge is not None
        link, code = Link(graph.link[edge]), None
        if gap.duration_ns and link != Link.SYNC and nodes.kind[node] not in WORK:
            code = loaded.host.code(int(nodes.lane[node]), Intervals.merge(*zip(gap)))
        yield Arrow(
            before,
            after,
            link if box_of[graph.before[edge]] == before else None,
            bool(graph.inferred[edge]),
            gap.duration_ns,
            code.stack[-1] if code and code.stack else None,
        )
