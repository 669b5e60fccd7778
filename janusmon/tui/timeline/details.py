"""What is said about the thing that the timeline points at, most telling first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from janusmon.analysis.common.labels import brief, counted, lane_label
from janusmon.analysis.common.results import Gap, Occupancy
from janusmon.analysis.diagnose import gap_at
from janusmon.analysis.kernels.occupancy import occupancy
from janusmon.model.entities import Attributes
from janusmon.model.events import CALLS, WORK, Event, Events, Kind, direction_name, memory_kind
from janusmon.model.intervals import Window
from janusmon.model.python_frames import function_of, sampled_ns
from janusmon.model.text.names import short_name
from janusmon.model.units import bandwidth, duration, percent, size
from janusmon.store.busy import Grid
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import seek
from janusmon.tui.timeline.plot import Plot
from janusmon.tui.timeline.rows import Row, Style, device_name
from janusmon.tui.timeline.selection import Selection

Fact = tuple[str, str | tuple[str, ...]]
"""A label, and some text or else a stack, outermost first."""

_STACK = "host"
_SHAPE_KEYS = ("grid", "block", "global_size", "registers", "shared_bytes")


@dataclass(frozen=True, slots=True)
class Details:
    title: str
    facts: list[Fact]
    note: str = ""


def describe(run: Snapshot, selection: Selection) -> Details:
    window, lane = selection.window, selection.lane
    if selection.event is not None:
        details = describe_event(run, selection.event)
    elif selection.idle and lane is not None:
        details = _idle(run, run.catalog.lanes[lane].device, window)
    else:
        span = f"{run.time(window.start_ns)} to {run.time(window.end_ns)}"
        known = selection.beside.facts if selection.beside else ()
        length = duration(window.duration_ns) + " selected" * bool(selection.finding)
        details = Details(length, [*known, ("from", span)])
    heading = selection.finding.rule if selection.finding else selection.title
    title = f"{heading}: {details.title}" if heading else details.title
    if (finding := selection.finding) is None:
        return Details(title, details.facts, details.note)
    facts = details.facts
    if finding.instance and finding.instance.stack:
        facts = [stack_fact(finding.instance.stack), *(x for x in facts if x[0] != _STACK)]
    return Details(
        title, [*facts[:3], ("try", finding.advice), *facts[3:], ("finding", finding.summary)]
    )


def stack_fact(stack: Sequence[str]) -> Fact:
    return _STACK, tuple(map(short_name, stack))


def _idle(run: Snapshot, device: int | None, window: Window) -> Details:
    title = f"idle {duration(window.duration_ns)} on {device_name(run.catalog, device, True)}"
    gap = None if device is None else gap_at(run.store, device, window)
    facts: list[Fact] = [("cause", "Some of this time was lost, not traced or not delivered.")]
    return Details(title, gap_facts(run, gap) if gap else facts, run.time(window.start_ns))


def gap_facts(run: Snapshot, gap: Gap) -> list[Fact]:
    facts: list[Fact] = [("cause", f"{gap.cause.text}: {_submission(gap)}")]
    if gap.host is not None:
        parts = ", ".join(f"{brief(name)} {duration(ns)}" for name, ns in gap.host.parts[:4])
        facts += [stack_fact(gap.host.stack)] * bool(gap.host.stack)
        facts += [("line", gap.host.line or "")] * bool(gap.host.line)
        facts += [("spent in", parts)] * bool(parts)
    facts.append(("next", f"{brief(gap.after)} on {lane_label(run.catalog, gap.lane)}"))
    facts += [("before", brief(gap.before or ""))] * bool(gap.before)
    if gap.host_lane is not None:
        facts.append(("thread", lane_label(run.catalog, gap.host_lane)))
    return facts


def _submission(gap: Gap) -> str:
    """The parts add up to the gap, since a finding may be about only one of them."""
    if gap.nothing_queued_ns is None:
        return "when the next work was submitted is unknown"
    if not gap.nothing_queued_ns:
        return "the next work was submitted before the gap began"
    rest = duration(gap.window.duration_ns - gap.nothing_queued_ns)
    return f"{duration(gap.nothing_queued_ns)} until the next launch, then {rest} to start"


def describe_event(run: Snapshot, event: Event) -> Details:
    catalog = run.catalog
    name, attrs = catalog.names[event.name], catalog.attrs[event.attrs]
    where = f"at {run.time(event.start_ns)} on {lane_label(catalog, event.lane)}"
    facts: list[Fact] = [("when", where)]
    if event in run.open.rows():
        age = duration(event.duration_ns)
        facts = [("open", f"{run.open_state(event)} after {age}; began {where}")]
    elif event.duration_ns or event.kind in WORK:
        facts = [("took", f"{duration(event.duration_ns)} {where}")]
    if event.kind == Kind.TENSOR:
        facts = [*_tensor(attrs), *facts]
    elif event.kind == Kind.COUNTER:
        facts.insert(0, ("value", f"{Events.from_rows([event]).sample[0]:g}"))
    elif period_ns := sampled_ns(attrs):
        facts += [("longest at", name), *_links(run, event)]
        facts.append(("sampled", f"Calls under {duration(period_ns)} apart may show as one."))
        return Details(brief(function_of(name)), facts, Kind.FRAME.noun)
    else:
        facts += [*_bytes(event), *_links(run, event), *_shape(run, event)]
        others = _listed(attrs, (key for key in attrs if key not in _SHAPE_KEYS))
        facts += [("also", others)] * bool(others)
    facts += _siblings(run, event)
    facts += [("full name", name)] * (name != short_name(name) or len(name) > 30)
    kind = Kind(event.kind).noun
    return Details(brief(name) or kind.capitalize(), facts, kind)


def _plain(value: object) -> str:
    if isinstance(value, list | tuple) and all(isinstance(each, int) for each in value):
        return "×".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _listed(attrs: Attributes, keys: Iterable[str]) -> str:
    known = (key for key in keys if attrs.get(key) is not None)
    return ", ".join(f"{key.replace('_', ' ')} {_plain(attrs[key])}" for key in known)


def _tensor(attrs: Attributes) -> Iterator[Fact]:
    statistics = "min", "max", "mean", "nan_count"
    yield "array", _listed(attrs, (key for key in attrs if key not in statistics))
    yield "values", _listed(attrs, statistics) or "n/a"


def _bytes(event: Event) -> Iterator[Fact]:
    if event.kind in WORK and event.value >= 0:
        route = direction_name(event.flags), memory_kind(event.flags)
        words = [size(event.value), *route * (event.kind == Kind.COPY)]
        yield (
            "moved",
            f"{' '.join(filter(None, words))}, {bandwidth(event.value, event.duration_ns)}",
        )


def _links(run: Snapshot, event: Event) -> Iterator[Fact]:
    catalog, other = run.catalog, seek.partner(run.store, event, run.extent)
    on_host = event
    if other is not None:
        call, work = (event, other) if event.kind in CALLS else (other, event)
        named = f"{brief(catalog.names[other.name])} on {lane_label(catalog, other.lane)}"
        wait = duration(max(work.start_ns - call.start_ns, 0))
        yield (
            ("work", f"{wait} later: {named}")
            if call is event
            else ("launch", f"{wait} earlier: {named}")
        )
        on_host = call
    elif event.kind in WORK:
        yield "launch", "not recorded"
    if stack := seek.stack(run.store, on_host):
        yield stack_fact(stack)


def _shape(run: Snapshot, event: Event) -> Iterator[Fact]:
    attrs, device = run.catalog.attrs[event.attrs], run.catalog.lanes[event.lane].device
    if shape := _listed(attrs, _SHAPE_KEYS):
        yield "shape", shape
    if event.kind == Kind.KERNEL and device is not None:
        yield from occupancy_facts(occupancy(attrs, run.catalog.devices[device].properties))


def occupancy_facts(fill: Occupancy | None) -> list[Fact]:
    if fill is None or fill.estimated is None:
        return []
    most = f"at most {percent(fill.theoretical, 1)} by {fill.limiter}"
    return [
        ("occupancy", f"{percent(fill.estimated, 1)} estimated, {most}; {fill.waves:.3g} waves")
    ]


def _siblings(run: Snapshot, event: Event) -> Iterator[Fact]:
    same = run.totals.where(Kind(event.kind), name=event.name)
    if same.count > 1 and same.total_ns:
        mean, longest = duration(same.total_ns / same.count), duration(same.longest_ns)
        yield "like it", f"{same.count:,} in the run, mean {mean}, max {longest}"


def describe_cell(run: Snapshot, row: Row, cell: Window) -> Details:
    """For a cell that holds more than one event, or that is too wide to read them."""
    totals = run.own.totals(cell).where(lanes=row.lanes)
    own = totals[totals.is_kind(*row.style.kinds)]
    parts = [f"{counted(own.count, 'event')} started"]
    if row.style in (Style.DEVICE, Style.STREAM, Style.CALLS):
        [drawn] = Plot(run, Grid(cell.start_ns, cell.duration_ns, 1), 0).draw([row])
        parts.append(f"busy for {drawn.figure} of the cell")
    facts: list[Fact] = [("here", ", ".join(parts))]
    if own:
        name = brief(run.catalog.names[own.name[own.max_ns.argmax()]])
        facts.append(("longest", f"{duration(own.longest_ns)}, {name}"))
    return Details(f"{row.label.strip()} at {run.time(cell.start_ns, cell.duration_ns)}", facts)
