"""Work, or a call that waits for it, has been open far longer than is usual."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.labels import brief, lane_label
from janusmon.analysis.operators_as_work import HOST_COLLECTIVE
from janusmon.analysis.results import Finding, Instance
from janusmon.analysis.scene import Scene
from janusmon.analysis.selection import lanes_of, on_lanes
from janusmon.model.events import RANGES, WORK, Event, Events, Kind
from janusmon.model.intervals import Window
from janusmon.model.totals import Totals
from janusmon.model.units import duration

_MIN_NS = 2_000_000_000
_FIRST_MIN_NS = 5_000_000_000  # a first launch may have to compile
_BUSY_ELSEWHERE_NS = 10_000_000_000  # it may be waiting its turn behind another stream
_TIMES_LONGEST = 10


class _Stuck(NamedTuple):
    event: Event
    for_ns: int
    longest_ns: int | None


def find(scene: Scene) -> Iterator[Finding]:
    opened = on_lanes(scene.store.open_events(), lanes_of(scene.store, scene.sources))
    if not len(opened):
        return
    totals = scene.store.totals()
    stuck = [found for event in _waiting(scene, opened) if (found := _stuck(scene, totals, event))]
    if not stuck:
        return
    # Device work is the cause, and the calls that wait for it are the symptom.
    stuck.sort(key=lambda each: (each.event.kind not in WORK, each.event.start_ns))
    first = stuck[0]
    event, names = first.event, scene.catalog.names
    thread = next((each.event.lane for each in stuck if each.event.kind not in WORK), None)
    around = opened[opened.is_kind(*RANGES, Kind.SYNC, Kind.LAUNCH) & (opened.lane == thread)]
    usual = (
        "No device work had finished before."
        if first.longest_ns is None
        else f"The longest work before took {duration(first.longest_ns)}."
    )
    more = f" {len(stuck) - 4} more are stuck." if len(stuck) > 4 else ""
    behind = int((opened.is_kind(*WORK) & (opened.lane == event.lane)).sum()) - 1
    if behind > 0:
        more += f" The cause is the first work named, or one of the {behind:,} queued after it."
    yield Finding(
        "hang",
        None,
        f"{brief(names[event.name])} on {lane_label(scene.catalog, event.lane)} has been "
        f"stuck for {duration(first.for_ns)}",
        f"{' '.join(_sentence(scene, each) for each in stuck[:4])}{more} {usual}",
        "Look for an event that is never set, a kernel that never ends, or a rank that skipped "
        "a collective. `janus debug streams FILE --detect-deadlocks` shows who waits for whom.",
        Instance(
            Window(event.start_ns, event.end_ns),
            event.lane,
            tuple(names[name] for name in around.name),
            thread,
        ),
    )


def _waiting(scene: Scene, opened: Events) -> Iterator[Event]:
    """The oldest work of each stream, and the innermost call or collective of each thread."""
    work = opened.only(*WORK)
    yield from work[np.unique(work.lane, return_index=True)[1]].rows()
    calls = {
        event.lane: event
        for event in opened.only(Kind.SYNC, Kind.LAUNCH, Kind.OP).rows()
        if event.kind != Kind.OP or HOST_COLLECTIVE.match(scene.catalog.names[event.name])
    }
    yield from calls.values()


def _stuck(scene: Scene, totals: Totals, event: Event) -> _Stuck | None:
    """A long queue is not a hang, so time counts only from when work last finished."""
    sources = scene.catalog.lane_sources()
    done = totals.is_kind(*WORK) & (sources[totals.lane] == sources[event.lane])
    last_ns, max_ns = totals.rows["last_ns"], totals.rows["max_ns"]
    anywhere_ns = event.end_ns - int(last_ns[done].max(initial=event.start_ns))
    same_name = totals.name == event.name
    alike = done & same_name if (done & same_name).any() else done
    if event.kind == Kind.OP:
        alike = alike | same_name
    longest_ns = int(max_ns[alike].max()) if alike.any() else None
    usual_ns = _TIMES_LONGEST * (longest_ns or 0)
    patience_ns = _FIRST_MIN_NS if longest_ns is None else max(_MIN_NS, usual_ns)
    if anywhere_ns >= patience_ns:
        return _Stuck(event, anywhere_ns, longest_ns)
    if event.kind in WORK:
        own_ns = event.end_ns - int(
            last_ns[done & (totals.lane == event.lane)].max(initial=event.start_ns)
        )
        if own_ns >= max(patience_ns, _BUSY_ELSEWHERE_NS):
            return _Stuck(event, own_ns, longest_ns)
    return None


def _sentence(scene: Scene, stuck: _Stuck) -> str:
    event, catalog = stuck.event, scene.catalog
    name, where = brief(catalog.names[event.name]), lane_label(catalog, event.lane)
    age = duration(event.duration_ns)
    if event.kind in WORK:
        kind = Kind(event.kind).name.lower()
        return f"The {kind} {name} on {where} was submitted {age} ago and has not finished."
    stream = catalog.attrs[event.attrs].get("stream")
    waits = "" if stream is None else f", waiting for stream {stream}"
    return f"{where[0].upper()}{where[1:]} has been in {name} for {age}{waits}."
