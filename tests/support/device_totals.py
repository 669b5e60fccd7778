"""A store's device totals, by plain loops, in the shape of the real traces' expected.json."""

from collections import defaultdict

from janusmon.model.events import WORK, Direction, Flag, Kind


def span_and_busy(events):
    busy, reached = 0, None
    for event in sorted(events):
        reached = event.start_ns if reached is None else max(reached, event.start_ns)
        busy += max(event.end_ns - reached, 0)
        reached = max(reached, event.end_ns)
    return {"span_ns": reached - min(events).start_ns if events else 0, "busy_ns": busy}


def _grouped(events, key):
    groups = defaultdict(list)
    for event in events:
        groups[key(event)].append(event)
    return groups


def _sum(events):
    return {"count": len(events), "total_ns": sum(event.duration_ns for event in events)}


def _bytes(events):
    sizes = [event.value for event in events if event.value >= 0]
    return sum(sizes) if sizes else None


def device_totals(store):
    catalog, work = store.catalog, store.events(kinds=WORK).rows()
    kinds = _grouped(work, lambda event: event.kind)
    names = _grouped(kinds[Kind.KERNEL], lambda event: catalog.names[event.name])
    ways = _grouped(kinds[Kind.COPY], lambda event: Direction(event.flags & Flag.DIRECTION).name)
    devices = _grouped(work, lambda event: catalog.lanes[event.lane].device)
    lanes = [catalog.lanes[lane] for lane in {event.lane for event in work}]
    return {
        "kernels": _sum(kinds[Kind.KERNEL]),
        "by_name": {name: _sum(same) for name, same in names.items()},
        "memcpy": {way: _sum(same) | {"bytes": _bytes(same)} for way, same in ways.items()},
        "memsets": _sum(kinds[Kind.MEMSET]),
        "streams": len({(lane.device, lane.ident) for lane in lanes}),
        **span_and_busy(work),
        "per_device": sorted(tuple(span_and_busy(same).values()) for same in devices.values()),
    }
