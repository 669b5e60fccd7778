"""What is alive in memory, by the phase, module and operator that allocated it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from janusmon.analysis.common.columns import distinct, groups
from janusmon.analysis.common.model_view import ModelPhase
from janusmon.analysis.common.results import Instance
from janusmon.analysis.common.selection import SLICE_EVENTS, lanes_of
from janusmon.analysis.common.totals import MemorySpace
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.host.stacks import Host
from janusmon.analysis.operators.forest import Forest
from janusmon.analysis.operators.placing import Placer
from janusmon.analysis.totals.memory import in_slices
from janusmon.model.events import RANGES, Events, Ints, Kind, looked_up
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.store.store import Store

_SPANS = (*RANGES, Kind.FRAME)


@dataclass(frozen=True, slots=True)
class MemoryOrigin:
    """Allocations that were made in one place. What a backward node makes is its module's."""

    phase: ModelPhase
    module: str | None
    operator: str | None  # the outermost in the module or, outside all, the innermost range
    count: int
    bytes: int
    example: Instance | None


def unfreed(changes: Events) -> Events:
    """Of one space's allocations and frees, in order, the allocations that no free follows.

    One with no address cannot be followed, and is left out.
    """
    order = np.lexsort((changes.aux, changes.lane))
    lanes, addresses = changes.lane[order].astype(np.int64), changes.aux[order]
    last = np.sort(order[(np.diff(lanes, append=-1) != 0) | (np.diff(addresses, append=0) != 0)])
    return changes[last[(changes.value[last] > 0) & (changes.aux[last] != 0)]]


def alive_at_peak(store: Store, space: MemorySpace) -> Events:
    alive, level_bytes = Events.empty(), 0
    for _, found in in_slices(store, Window(-FOREVER_NS, space.peak_at_ns + 1)):
        own = found.get((space.device, space.owner, space.space), Events.empty())
        levels = level_bytes + np.cumsum(own.value)
        if (levels >= space.peak_bytes).any():  # A free may have the very time of the peak.
            return unfreed(Events.concat([alive, own[: int(levels.argmax()) + 1]]))
        alive, level_bytes = unfreed(Events.concat([alive, own])), level_bytes + own.value.sum()
    return alive


def origins(store: Store, allocations: Events) -> list[MemoryOrigin]:
    """Most bytes first."""
    found: dict[tuple[ModelPhase, str | None, str | None], MemoryOrigin] = {}
    for source, rows in groups(store.catalog.lane_sources()[allocations.lane]):
        for each in _of_source(store.holding([source]), source, allocations[rows]):
            key = each.phase, each.module, each.operator
            if known := found.get(key):
                each = replace(each, count=each.count + known.count, bytes=each.bytes + known.bytes)
            found[key] = each
    return sorted(found.values(), key=lambda each: -each.bytes)


def _of_source(store: Store, source: int, allocations: Events) -> Iterator[MemoryOrigin]:
    first_ns, last_ns = int(allocations.start_ns.min()), int(allocations.start_ns.max())
    start_ns = min(first_ns, (store.extent(_SPANS) or Window(first_ns, first_ns)).start_ns)
    parts = store.slices(Window(start_ns, last_ns + 1), SLICE_EVENTS, _SPANS)
    made = [allocations[part.holds(allocations.start_ns)] for part in parts]
    placer = Placer(store.catalog)
    # A slice with none of them is read only for the forward pass of the next one's backward nodes.
    for at, part in enumerate(parts):
        if any(map(len, made[at : at + 2])):
            spans = store.events(part, _SPANS, lanes_of(store, [source]))
            yield from _placed(placer, Host(spans, store.catalog), spans, made[at])


def _placed(placer: Placer, host: Host, spans: Events, made: Events) -> Iterator[MemoryOrigin]:
    forest, time_ns = Forest(spans, host.catalog), made.start_ns
    placement, threads = placer.place(forest), _threads(host, spans, made)
    inside = forest.launching(Submitted(made, time_ns, time_ns, threads))
    ranges = np.zeros(len(made), dtype=np.int64)
    for lane, rows in groups(np.where(inside < 0, threads, -1)):
        tree = host.tree(lane, Kind.RANGE)
        ranges[rows] = np.append(tree.spans.name, 0)[tree.innermost(time_ns[rows])]
    columns = placement.phase[inside], placement.module[inside], placement.operators[inside], ranges
    for _, rows in groups(distinct(*columns)[1]):
        largest = rows[made.value[rows].argmax()]
        phase, module, operators, name = (int(column[largest]) for column in columns)
        lane, at_ns = int(threads[largest]), int(time_ns[largest])
        stack = host.stack_at(lane, at_ns)
        yield MemoryOrigin(
            list(ModelPhase)[phase],
            (None, *placer.modules.names[module])[-1],
            (*placer.operators.names[operators], host.catalog.names[name] or None)[0],
            len(rows),
            int(made.value[rows].sum()),
            Instance(Window(at_ns, at_ns), lane, stack, lane) if stack else None,
        )


def _threads(host: Host, spans: Events, made: Events) -> Ints:
    """The lane that each allocation names, or else the one that began something last; or -1."""
    catalog, found = host.catalog, np.full(len(made), -1, dtype=np.int64)
    named = looked_up(made.attrs, lambda attrs: catalog.attrs[attrs].get("thread", -1))
    latest_ns = np.full(len(made), -FOREVER_NS)
    for lane in np.unique(spans.lane).tolist():
        tree = host.tree(lane, *RANGES)
        began_ns = np.append(tree.spans.start_ns, -FOREVER_NS)[tree.innermost(made.start_ns)]
        chosen = np.where(named < 0, began_ns > latest_ns, named == catalog.lanes[lane].ident)
        found[chosen], latest_ns[chosen] = lane, began_ns[chosen]
    return found
