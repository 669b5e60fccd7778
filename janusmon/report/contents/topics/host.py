"""Where the host's time goes, as flames, and where each thread was when the program stood still."""

from janusmon.analysis.breakdowns.flames import FlameKey, HostFlames, ThreadFlames, host_flames
from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.host.threads import latest_stacks
from janusmon.model.units import duration
from janusmon.report.contents import stacks
from janusmon.report.contents.topics.parts import findings, or_else
from janusmon.report.document import Element, Flame, Section, Table, Unit

_MAX_EVENTS = 1_000_000
_THREADS = 4
_OWN_ROWS = 10
_NO_PYTHON = "The run has no Python frames. `janus run --with-stack` records them."


def sections(analysis: Analysis) -> list[Section]:
    flames = host_flames(analysis.store, None, None, _MAX_EVENTS)
    found = [findings(analysis, Topic.HOST)]
    if not stacks.of_findings(analysis.diagnosis.findings):
        found += _latest(analysis)
    shown = [*flames.threads[:1], *filter(_moves, flames.threads[1:])][:_THREADS]
    for at, thread in enumerate(shown):
        for starved in (True, False) if at == 0 else (False,):
            found.append(_flame(flames, thread, starved))
    notes: list[Element] = [_NO_PYTHON] * bool(flames.threads)
    notes *= not any(thread.has_python for thread in flames.threads)
    if more := len(flames.threads) - len(shown) + flames.more:
        notes.append(f"The key F in `janus view` shows {counted(more, 'more thread')}.")
    found.append(Section("Not shown", notes))
    return or_else(found, "The run has no ranges, operators, driver calls or Python frames.")


def _moves(thread: ThreadFlames) -> bool:
    """A thread that waits in one place all the time makes a dull flame."""
    return not thread.has_python or any(len(x.own_times()) > 1 for x in thread.roots.values())


def _latest(analysis: Analysis) -> list[Section]:
    found = latest_stacks(analysis.store, None)
    if found is None or (found.threads and found.still_ns is None):
        return []
    return [Section("When the program last stood still", stacks.blocks(found))]


def _flame(flames: HostFlames, thread: ThreadFlames, starved: bool) -> Section:
    keys = (FlameKey(python, starved) for python in (True, False))
    if (key := next((each for each in keys if each in thread.roots), None)) is None:
        return Section("", [])
    root = thread.roots[key]
    what = "Python frames" if key.python else "ranges, operators and driver calls"
    note = f"{duration(root.total_ns)} in {flames.scope}, by {what}."
    own = [(name, own_ns, own_ns / root.total_ns) for name, own_ns in root.own_times()[:_OWN_ROWS]]
    columns = Unit.NAME("name") + Unit.NS("own time") + Unit.SHARE("of this time")
    return Section(
        f"Flame of {thread.label}, {f'while {thread.starved}' if starved else 'all the time'}",
        [
            note + " Times are estimated from samples." * (key.python and thread.sampled),
            Flame(root),
            Table(columns, own),
        ],
    )
