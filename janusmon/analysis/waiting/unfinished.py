"""What began and never ended, and the chains and cycles of waiting among it."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.entities import LaneKind
from janusmon.model.events import CALLS, RANGES, WORK, Event, Events, Flag, Kind
from janusmon.model.hardware.vendors import vendor_of
from janusmon.model.text.names import is_collective
from janusmon.store.store import Store


@dataclass(frozen=True, slots=True)
class Stuck:
    """A stream's oldest unfinished work, or the call or range that a thread never left."""

    lane: int
    name: str
    open_ns: int
    behind: int  # more work, queued after it on the stream
    stack: tuple[str, ...]  # the thread's open ranges, outermost first
    waits_for: tuple[int, ...]  # lanes
    in_doubt: bool  # it was never delivered, but may have finished


@dataclass(frozen=True, slots=True)
class Unfinished:
    stuck: tuple[Stuck, ...]  # the longest open first
    cycle: tuple[int, ...]  # lanes, each waiting for the next and the last for the first


def in_doubt(opened: Events, catalog: Catalog) -> Events:
    """The open work that may have finished, and be held back with other work that has not."""
    work = opened.only(*WORK)
    withholds = np.array([*(vendor_of(each).withholds_work for each in catalog.devices), False])
    sources = catalog.lane_sources()[work.lane]
    unproven = work.flags & int(Flag.UNFINISHED) == 0
    alone = np.bincount(sources)[sources] == 1
    return work[unproven & ~alone & withholds[catalog.lane_devices()[work.lane]]]


def unfinished(store: Store) -> Unfinished:
    catalog, opened = store.catalog, store.open_events()
    doubtful = set(in_doubt(opened, catalog).rows())
    by_lane: defaultdict[int, list[Event]] = defaultdict(list)
    for event in opened.only(*WORK, *CALLS, *RANGES, Kind.WAIT).rows():
        by_lane[event.lane].append(event)
    streams = {
        lane: events
        for lane, events in by_lane.items()
        if catalog.lanes[lane].kind == LaneKind.STREAM
    }
    stuck = []
    for lane, events in by_lane.items():
        head = events[0] if lane in streams else events[-1]
        stack = () if lane in streams else tuple(catalog.names[each.name] for each in events[:-1])
        behind = len(events) - 1 if lane in streams else 0
        holders = _holders(head, streams, catalog)
        name = catalog.names[head.name]
        stuck.append(Stuck(lane, name, head.duration_ns, behind, stack, holders, head in doubtful))
    return Unfinished(tuple(sorted(stuck, key=lambda each: -each.open_ns)), _cycle(stuck))


def _holders(head: Event, streams: dict[int, list[Event]], catalog: Catalog) -> tuple[int, ...]:
    """The streams with unfinished work that `head` cannot end without."""
    lanes, names = catalog.lanes, catalog.names
    source = lanes[head.lane].source
    if head.kind == Kind.KERNEL and is_collective(names[head.name]):
        # Another rank holds it up if that rank has the same collective queued behind other work.
        return tuple(
            lane
            for lane, events in streams.items()
            if lanes[lane].source != source
            and events[0].name != head.name
            and any(event.name == head.name for event in events)
        )
    if head.kind not in (*CALLS, Kind.WAIT):
        return ()
    own = [lane for lane in streams if lanes[lane].source == source and lane != head.lane]
    ident = catalog.attrs[head.attrs].get("stream")
    if ident is not None:
        return tuple(lane for lane in own if lanes[lane].ident == ident)
    launched = [lane for lane in own if any(each.corr == head.corr != 0 for each in streams[lane])]
    return tuple(launched or own) if head.kind != Kind.WAIT else ()


def _cycle(stuck: list[Stuck]) -> tuple[int, ...]:
    try:
        TopologicalSorter({each.lane: each.waits_for for each in stuck}).prepare()
    except CycleError as error:
        return tuple(reversed(error.args[1][1:]))
    return ()
