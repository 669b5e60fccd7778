"""The launch calls themselves, or a profiler's own work inside calls, keep the device waiting."""

from collections.abc import Iterator

from janusmon.analysis.common.columns import covered, percentile, sums
from janusmon.analysis.common.labels import brief, counted
from janusmon.analysis.common.results import Finding, HostCause
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules.host_advice import host_advice
from janusmon.analysis.rules.wording import amount
from janusmon.analysis.waiting.slow_calls import held_up, overheads
from janusmon.model.events import Events, Kind
from janusmon.model.intervals import Intervals
from janusmon.model.units import duration

_ADVICE = (
    "A kernel's first launch may load or compile it, so warm it up before the loop. Otherwise look "
    "for another thread that holds the driver's lock while it allocates, frees or pins memory, and "
    "for a launching thread that is short of CPU."
)
_GRAPH_ADVICE = (
    "A graph's launch takes longer the more nodes it has, and far longer while each is traced. "
    "Time a step without the profiler first. If the wait stays, launch each graph before the last "
    "has ended, or fuse its kernels."
)


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    held = {view: held_up(loaded, view) for view in loaded.devices}
    for finding, times in (
        (_of_launches, {view: each.by_launches for view, each in held.items()}),
        (_of_profiler, {view: each.by_profiler for view, each in held.items()}),
    ):
        if loaded.matters(saving_ns := loaded.saving(x.total_ns for x in times.values())):
            view = max(times, key=lambda each: times[each].total_ns)
            yield finding(loaded, view, times[view], saving_ns)


def _of_launches(
    loaded: LoadedWindow, view: DeviceView, time: Intervals, saving_ns: int
) -> Finding:
    work, names = view.submitted.work.only(Kind.KERNEL), loaded.catalog.names
    rows = loaded.launches.find(work)
    work, calls = work[rows >= 0], loaded.launches.calls[rows[rows >= 0]]
    slow = _most_of(time, calls)
    name, typical = names[slow.name[0]], slow.row(len(slow) // 2)
    count = len(set(slow.corr.tolist()))
    evidence = (
        f"{view.label.capitalize()} had nothing to run for {amount(loaded, time.total_ns)} while "
        f"the host was inside a launch call. That was mostly in {counted(count, 'call')} of "
        f"{brief(name)}, such as that which launched "
        f"{brief(names[work.name[calls.corr == typical.corr][0]])} and took "
        f"{duration(typical.duration_ns)}. The median launch takes "
        f"{duration(percentile(calls.duration_ns, 0.5))}."
    )
    drivers = overheads(loaded.store, view.window, view.source)[1]
    if 2 * (time & Intervals.of(drivers)).total_ns >= time.total_ns:
        evidence += f" The driver was meanwhile in {brief(names[_most_of(time, drivers).name[0]])}."
    return Finding(
        RuleId.SLOW_LAUNCH,
        saving_ns,
        f"Idle while {brief(name)} takes {duration(typical.duration_ns)}",
        evidence,
        _GRAPH_ADVICE if "Graph" in name else _ADVICE,
        loaded.instance(typical),
        name=name,
    )


def _of_profiler(
    loaded: LoadedWindow, view: DeviceView, time: Intervals, saving_ns: int
) -> Finding:
    spans = _most_of(time, overheads(loaded.store, view.window, view.source)[0])
    call = _most_of(time, loaded.launches.calls)
    name = loaded.catalog.names[spans.name[0]]
    return Finding(
        RuleId.SLOW_LAUNCH,
        saving_ns,
        f"Idle during the profiler's own {brief(name)}",
        f"{view.label.capitalize()} had nothing to run for {amount(loaded, time.total_ns)} while "
        f"the profiler held up {brief(loaded.catalog.names[call.name[0]])}, in "
        f"{counted(len(spans), 'pause')} of up to {duration(int(spans.duration_ns.max()))}. "
        "The program is not at fault.",
        host_advice(HostCause.PROFILER, name),
        loaded.instance(call.row(len(call) // 2)),
        HostCause.PROFILER,
        name,
    )


def _most_of(time: Intervals, spans: Events) -> Events:
    """The spans of the one name that has most of the time, shortest first."""
    inside_ns = covered(time, spans.start_ns, spans.end_ns)
    spans = spans[(spans.name == sums(spans.name, inside_ns)[0][0]) & (inside_ns > 0)]
    return spans[spans.duration_ns.argsort(kind="stable")]
