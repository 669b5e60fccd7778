"""Where the keys that jump lead. Each refuses in a line if there is nowhere to go."""

import numpy as np

from janusmon.analysis.common.results import Diagnosis, Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.model.errors import JanusError
from janusmon.model.events import CALLS, RANGES, WORK, Event, Events, Kind
from janusmon.model.intervals import Window
from janusmon.model.python_frames import sampled_ns
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline import calls, seek
from janusmon.tui.timeline.rows import Row, Style
from janusmon.tui.timeline.selection import Selection

_SEARCHED = (*WORK, *CALLS, *RANGES, Kind.FRAME, Kind.ANNOTATION, Kind.MARK, Kind.TENSOR)


def instance_of(run: Snapshot, finding: Finding) -> Selection:
    """A finding's instance, as the event or the gap that it is, if it is one."""
    if finding.instance is None:
        raise JanusError("This finding has no single place on the timeline.")
    window, lane = finding.instance.window, finding.instance.lane
    instant = Window(window.start_ns, window.start_ns + 1)
    events = Events.concat([run.own.events(instant, _SEARCHED, [lane]), run.open])
    events = events[(events.lane == lane) & (events.start_ns == window.start_ns)]
    same = (events.end_ns == window.end_ns) | (events.end_ns >= run.extent.end_ns - 1)
    if same.any() or (len(events) and finding.rule == RuleId.HANG):
        return Selection(window, lane, events.row(int(np.argmax(same))), finding=finding)
    idle = False
    if (device := run.catalog.lanes[lane].device) is not None:
        streams = np.flatnonzero(run.catalog.lane_devices() == device).tolist()
        gap = seek.idle_around(run.own, streams, window.start_ns + window.duration_ns // 2)
        if gap is not None and gap.start_ns <= window.start_ns and window.end_ns <= gap.end_ns:
            window, idle = gap, True
    return Selection(window, lane, idle=idle, finding=finding)


def neighbour(run: Snapshot, row: Row, origin: Event | int, forward: bool) -> Selection:
    pattern = Pattern(row.name, exact=True) if row.style is Style.COUNTER else None
    event = seek.seek(run.own, seek.Match(row.style.kinds, row.lanes, pattern), origin, forward)
    if event is not None and sampled_ns(run.catalog.attrs[event.attrs]):
        event = calls.beside(run.own, event, origin, forward)
    if event is None or event.start_ns >= run.extent.end_ns:
        raise JanusError(f"No {'later' if forward else 'earlier'} event in this lane.")
    return Selection.of(event)


def hit(run: Snapshot, pattern: Pattern, origin: Event | int, forward: bool) -> Selection | None:
    """The search goes round at the end of the run."""
    match = seek.Match(_SEARCHED, run.lanes, pattern)
    if forward and isinstance(origin, Event) and sampled_ns(run.catalog.attrs[origin.attrs]):
        origin = origin.end_ns  # or the next hit would be the same call's next piece
    for start in (origin, run.extent.start_ns if forward else run.extent.end_ns):
        event = seek.seek(run.own, match, start, forward)
        if event is not None and event.start_ns < run.extent.end_ns:
            return Selection.of(calls.whole(run.own, event))
    return None


def gap_beside(diagnosis: Diagnosis | None, current: Selection | None, step: int) -> Selection:
    """The next shorter gap, or the next longer; from anywhere else, the longest."""
    if diagnosis is None or not (gaps := diagnosis.gaps):
        raise JanusError("No gap was found in the part of the run that was analysed.")
    windows = [gap.window for gap in gaps]
    at = (
        (windows.index(current.window) + step) % len(gaps)
        if current and current.window in windows
        else 0
    )
    return Selection(windows[at], gaps[at].lane, idle=True, title=f"Gap {at + 1} of {len(gaps)}")


def cause(run: Snapshot, selection: Selection | None) -> Selection:
    """From work to its launch and back; from a gap to the launch that ended it."""
    event = selection.event if selection else None
    if selection is not None and selection.idle and selection.lane is not None:
        event = seek.seek(run.own, seek.Match(WORK, [selection.lane]), selection.window.end_ns)
    if event is None:
        raise JanusError("Put the cursor on a kernel, a copy, a launch call or a gap first.")
    if (other := seek.partner(run.own, event, run.extent)) is None:
        raise JanusError("Nothing recorded launched this, or was launched by it.")
    return Selection.of(other)
