"""The report of `janus debug streams`: lanes, who waits for whom, and what never finished."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from janusmon.analysis.common.labels import brief, counted, lane_label
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules import hang
from janusmon.analysis.waiting import standstill_text
from janusmon.analysis.waiting.critical_path import critical_path
from janusmon.analysis.waiting.dependencies import Dependencies, Link, dependencies
from janusmon.analysis.waiting.standstills import Holdup, blame, standstills
from janusmon.analysis.waiting.unfinished import Stuck, Unfinished, unfinished
from janusmon.analysis.waiting.waits import waits
from janusmon.model.catalog import Catalog
from janusmon.model.events import CALLS, WORK
from janusmon.model.group_calls import GroupCalls
from janusmon.model.text.names import printable
from janusmon.model.tracks import Layer
from janusmon.model.units import duration, percent
from janusmon.report.contents.graph import path_table
from janusmon.report.document import Cell, Element, Preformatted, Report, Section, Table, Unit
from janusmon.report.drawing.aligned import fitted
from janusmon.report.drawing.lanes import bars, drawn_extent, drawn_lanes, grid_over
from janusmon.store.store import Store

_SCHEMA = 1
_ROWS = 15
_MAX_STUCK = 40
_REASONS = {Link.LAUNCH: "a launch", Link.EVENT: "an event", Link.SYNC: "a sync"}


class _Answer(NamedTuple):
    """Sections, and the same facts for JSON."""

    sections: list[Section]
    data: dict[str, Any]


def report(store: Store | None, topics: list[_Answer]) -> Report:
    if store is None:
        (topic,) = topics
        return Report("Streams", topic.sections, {"schema": _SCHEMA, "notices": [], **topic.data})
    notices = [notice.text for notice in store.notices]
    streams, threads = (
        counted(len(store.totals().where(*kinds).by_lane()), noun)
        for noun, kinds in (("stream", WORK), ("thread", CALLS))
    )
    sections = [Section("", [f"{streams} finished work, and {threads} called a driver.", *notices])]
    data: dict[str, Any] = {"schema": _SCHEMA, "notices": notices}
    for topic in topics:
        sections += topic.sections
        data |= topic.data
    return Report(f"Streams of {store.title}", sections, data)


def lanes(store: Store, width: int) -> _Answer:
    """The whole run in `width` columns: a row for each stream, and up to three for a thread."""
    extent = drawn_extent(store)
    if extent is None:
        return _Answer(
            [Section("Timeline", ["The run has no work, calls or ranges."])], {"lanes": []}
        )
    label_width = max(width // 3, 12)
    grid = grid_over(extent, max(width - label_width - 8, 10))
    drawn, hidden = drawn_lanes(store, grid)
    rows, lines = [], []
    for lane in drawn:
        unknown = grid.covered(lane.missing) > 0
        threads = {Layer.RANGES: "ranges", Layer.CALLS: "calls", Layer.BLOCKED: "blocked"}
        layers = {Layer.ANY: "work"} if lane.is_stream else threads
        label = printable(lane.label)
        if not lane.is_stream:
            lines.append(fitted(label, width - 2).rstrip())
        for layer, what in layers.items():
            busy_ns = lane.busy_ns[layer]
            if lane.is_stream or busy_ns.any():
                cells = "".join(
                    np.where(unknown & (busy_ns == 0), "╳", bars(busy_ns, grid.cell_ns))
                )
                head = fitted(label if lane.is_stream else f"  {what}", label_width)
                share = percent(int(busy_ns.sum()), extent.duration_ns)
                lines.append(f"{head} {cells} {share:>4}")
                rows.append({"lane": lane.label, "shows": what, "busy_ns": busy_ns.tolist()})
    shown = "newest events" if len(store.expired()) else "whole run"
    key = (
        f"The {shown}, {duration(extent.duration_ns)}. A cell is {duration(grid.cell_ns)}, and "
        "its height is its busy share; ╳ is time that is missing, not idle."
    )
    more = [f"{counted(hidden, 'quieter lane')} left out."] if hidden else []
    data = {"start_ns": grid.start_ns, "cell_ns": grid.cell_ns, "lanes": rows}
    return _Answer([Section("Timeline", [key, Preformatted(lines), *more])], data)


def bottlenecks(loaded: LoadedWindow) -> _Answer:
    if not len(loaded.work):
        text = "The run finished no device work, so no wait can be measured."
        return _Answer([Section("Who waits for whom", [text])], {"waits": [], "critical_path": []})
    graph = dependencies(loaded)
    held, path = _waits(loaded, graph), _path(loaded, graph)
    return _Answer(held.sections + path.sections, held.data | path.data)


def _waits(loaded: LoadedWindow, graph: Dependencies) -> _Answer:
    catalog, window = loaded.catalog, loaded.window
    rows: list[list[Cell]] = []
    listed = []
    for wait in waits(graph, window, catalog):
        waiter, holder = lane_label(catalog, wait.waiter), lane_label(catalog, wait.holder)
        reason = _REASONS[wait.link] + " (inferred)" * wait.inferred
        share = wait.total_ns / window.duration_ns
        rows.append([waiter, holder, reason, wait.count, wait.total_ns, share, wait.longest_for])
        named = {"waiter": waiter, "holder": holder, "link": wait.link.name.lower()}
        listed.append(asdict(wait) | named)
    columns = (
        Unit.TEXT("waiter", "waits for", "through")
        + Unit.COUNT("times")
        + Unit.NS("total")
        + Unit.SHARE("share")
        + Unit.NAME("longest for")
    )
    scope = f"Over {loaded.scope}, {duration(window.duration_ns)}."
    blocks: list[Element] = [scope, Table(columns, rows, _ROWS)] if rows else [scope, "No waits."]
    return _Answer(
        [Section("Who waits for whom", blocks)], {"window": window._asdict(), "waits": listed}
    )


def _path(loaded: LoadedWindow, graph: Dependencies) -> _Answer:
    path = critical_path(graph, loaded.window, loaded.catalog)
    by_lane: Counter[int] = Counter()
    for segment in path.segments:
        if segment.node is not None:
            by_lane[int(graph.nodes.lane[segment.node])] += segment.window.duration_ns
    blocks: list[Element] = [path_table(path)]
    data: dict[str, Any] = {
        "critical_path": [{"spent": each.value, "total_ns": ns} for each, ns in path.totals()]
    }
    for lane, time_ns in by_lane.most_common(1):
        data["bottleneck"] = label = lane_label(loaded.catalog, lane)
        share = percent(time_ns, loaded.window.duration_ns)
        blocks.insert(0, f"The bottleneck is {label}, which holds {share} of the critical path.")
    return _Answer([Section("Critical path", blocks)], data)


def deadlocks(loaded: LoadedWindow) -> _Answer:
    catalog, found = loaded.catalog, unfinished(loaded.store)
    ranks = hang.across_ranks(loaded)
    overdue = {finding.rule: finding for finding in hang.stuck(loaded, ranks)}
    hung, waiting = overdue.get(RuleId.HANG), overdue.get(RuleId.EXPOSED_COMM)
    cycle = [lane_label(catalog, lane) for lane in _sure_cycle(found)] if hung or waiting else []
    if ranks and hung is ranks.finding:
        verdict = _verdict(ranks.blame)
    elif cycle:
        chain = ", which waits for ".join([*cycle[1:], cycle[0]])
        verdict = f"Deadlock: {cycle[0]} waits for {chain}."
    elif hung:
        verdict = f"Hang: {hung.summary}."
    else:
        verdict = _no_deadlock(loaded.store, found, waiting)
    blocks = [verdict, *(" ".join(_sentences(each, catalog)) for each in found.stuck[:_MAX_STUCK])]
    if ranks:
        blocks.insert(1, f"{ranks.finding.evidence} {ranks.finding.advice}")
    if len(found.stuck) > _MAX_STUCK:
        blocks.append(f"{len(found.stuck) - _MAX_STUCK:,} more are in the JSON format.")
    listed = [_stuck_data(each, catalog) for each in found.stuck]
    data = {"hang": bool(hung or cycle), "cycle": cycle, "unfinished": listed}
    data["ranks"] = ranks and _blame_data(ranks.blame)
    return _Answer([Section("What never finished", blocks)], data)


def _sure_cycle(found: Unfinished) -> Sequence[int]:
    # Healthy ranks leave a cycle too, if they are killed one collective apart, or if a finished
    # collective is held back with the one that waits. The first is brief, and the second in doubt.
    own = (each for each in found.stuck if each.lane in found.cycle)
    return () if any(x.in_doubt and x.open_ns < hang.COLLECTIVE_NS for x in own) else found.cycle


def _no_deadlock(store: Store, found: Unfinished, waiting: Finding | None) -> str:
    if waiting:
        return f"No deadlock found. {waiting.summary}."
    if found.stuck:
        return "No deadlock found. These were cut off, and had not been open unusually long."
    if store.info.origin == "live":
        return "No deadlock: all that began also ended."
    return "No deadlock found, but another profiler's trace holds only what ended."


def _stuck_data(stuck: Stuck, catalog: Catalog) -> dict[str, Any]:
    waits_for = [lane_label(catalog, lane) for lane in stuck.waits_for]
    return asdict(stuck) | {"lane": lane_label(catalog, stuck.lane), "waits_for": waits_for}


def flight_recorder(groups: list[GroupCalls], dumps: int, faults: list[str]) -> _Answer:
    blocks = [f"Left out: {fault}." for fault in faults]
    blamed = blame(found) if (found := standstills(groups)) else None
    if blamed:
        blocks += [_verdict(blamed), *standstill_text.sentences(blamed)]
        blocks.append(standstill_text.advice(blamed))
    elif groups:
        blocks.append("No collective is unfinished, and no rank is a call behind another.")
    else:
        blocks.append("The dumps hold no collective.")
    read = dumps - len(faults)
    data = {"dumps": read, "left_out": faults, "ranks": blamed and _blame_data(blamed)}
    title = f"Flight recorder, {counted(read, 'dump')}"
    return _Answer([Section(title, blocks)], {"flight_recorder": data})


def _verdict(blamed: Holdup) -> str:
    return f"{'Deadlock' if blamed.cycle else 'Hang'}: {standstill_text.summary(blamed)}."


def _blame_data(blamed: Holdup) -> dict[str, Any]:
    listed = [
        {
            "group": each.group,
            "sequence": each.call.sequence,
            "operation": each.call.operation,
            "bytes": each.call.size_bytes,
            "waited_ns": each.waited_ns,
            "entered": sorted(call.rank for call in each.inside),
            "absent": each.absent,
            "unknown": each.unknown,
            "mismatched": each.mismatched,
        }
        for each in (*(blamed.cycle or [blamed.root]), *blamed.others)
    ]
    cycle = [each.group for each in blamed.cycle]
    return {"to_blame": blamed.culprits, "cycle": cycle, "collectives": listed}


def _sentences(stuck: Stuck, catalog: Catalog) -> Iterator[str]:
    where, age = lane_label(catalog, stuck.lane), duration(stuck.open_ns)
    outcome = (
        "was never delivered, though it may have finished" if stuck.in_doubt else "never finished"
    )
    yield f"On {where}, {brief(stuck.name)} was open for {age} and {outcome}."
    if stuck.stack:
        yield f"It is inside {' > '.join(map(brief, stuck.stack))}."
    if stuck.behind:
        yield f"Queued behind it: {stuck.behind:,} more."
    if stuck.waits_for:
        yield f"It waits for {' and '.join(lane_label(catalog, x) for x in stuck.waits_for)}."
