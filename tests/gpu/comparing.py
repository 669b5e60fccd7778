"""Holds what janus recorded against torch.profiler's trace, and against a program run alone."""

import gzip
import json
import statistics
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from janusmon.model.events import WORK, Kind, direction_name
from janusmon.model.text.demangle import demangle

TIME_TOLERANCE = 0.02
ROUNDS = 3


class Tally(NamedTuple):
    counts: Counter  # of kernels and operators by name, and of copies and memsets by size
    kernels_ns: float

    def of(self, *kinds):
        return Counter({key: count for key, count in self.counts.items() if key[0] in kinds})


def tally_of_store(store, window=None):
    events, counts = store.events(window, [*WORK, Kind.OP]), Counter()
    for event in events.rows():
        name = store.catalog.names[event.name]
        if event.kind == Kind.COPY:
            name = f"{direction_name(event.flags)} {event.value}"
        elif event.kind == Kind.MEMSET:
            name = str(event.value)
        if event.kind != Kind.OP or name.startswith("aten::"):
            counts[_key(Kind(event.kind), name)] += 1
    return Tally(counts, int(events.only(Kind.KERNEL).duration_ns.sum()))


def tally_of_trace(path):
    """Read here, so that a fault in janusmon's importer cannot hide one in its agent."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    counts, kernels_ns = Counter(), 0
    for event in json.loads(data, strict=False)["traceEvents"]:
        match event:
            case {"cat": "kernel", "name": name}:
                counts[_key(Kind.KERNEL, name)] += 1
                kernels_ns += event["dur"] * 1000
            case {"cat": "gpu_memcpy", "name": name}:
                counts[_key(Kind.COPY, f"{name.split()[1]} {event['args']['bytes']}")] += 1
            case {"cat": "gpu_memset"}:
                counts[_key(Kind.MEMSET, str(event["args"]["bytes"]))] += 1
            case {"cat": "cpu_op", "name": name} if name.startswith("aten::"):
                counts[_key(Kind.OP, name)] += 1
    return Tally(counts, kernels_ns)


def _key(kind, name):
    """The profiler leaves long names mangled, and demanglers differ in their spaces."""
    return kind, demangle(name).replace(" ", "") if kind == Kind.KERNEL else name


def in_graphs(store, phase):
    """Its kernels, without those that a framework launches beside a graph."""
    kernels = store.events(phase.window, [Kind.KERNEL])
    return kernels[np.array(["graph" in store.catalog.attrs[at] for at in kernels.attrs], bool)]


def check_counts(ours, theirs, *kinds):
    ours, theirs = ours.of(*kinds), theirs.of(*kinds)
    assert theirs, "torch.profiler recorded nothing to compare with"
    wrong = [
        f"{ours[kind, name]} for {theirs[kind, name]} of {kind.noun} {name}"
        for kind, name in sorted(ours | theirs)
        if ours[kind, name] != theirs[kind, name]
    ]
    heading = f"janus has {ours.total()} and torch.profiler {theirs.total()}: "
    assert not wrong, heading + "\n".join(wrong)


def check_times(ours, theirs):
    """The profiler's own runs show how much one run differs from another."""
    least, most = (pick(each.kernels_ns for each in theirs) for pick in (min, max))
    assert least * (1 - TIME_TOLERANCE) <= ours.kernels_ns <= most * (1 + TIME_TOLERANCE), (
        f"kernels took {ours.kernels_ns} ns, and {least:.0f} to {most:.0f} by torch.profiler"
    )


def check_nothing_lost(store):
    quality = store.quality()
    assert quality.complete
    assert (quality.dropped, quality.untimed, quality.skipped, quality.unfinished) == (0, 0, 0, 0)
    assert [notice.text for notice in store.notices if notice.warning] == []


def against_profiler(workload, report, kinds=WORK):
    """Checks one run under janus against two under the profiler. Returns its store and phase."""
    store, [phase] = workload.watched()
    ours, theirs = tally_of_store(store, phase.window), []
    for _ in range(2):
        [profiled] = workload.alone("profiled", "--trace", workload.trace)
        theirs.append(tally_of_trace(workload.trace))
    for tool, tally in zip(("janus", "torch.profiler", "again"), (ours, *theirs), strict=True):
        counts = ", ".join(f"{kind.label} {tally.of(kind).total()}" for kind in kinds)
        report(f"{tool}: {counts}; kernels took {tally.kernels_ns / 1e6:.3f} ms")
    check_counts(ours, theirs[0], *kinds)
    assert phase.result == pytest.approx(profiled.result, rel=0.05)  # sums of floats vary
    check_times(ours, theirs)
    return store, phase


def report_overhead(report, alone, others, rounds=ROUNDS):
    """Each function runs a program and returns its time for a step. They take turns going first."""
    runs = {"alone": alone, **others}
    times_ns, names = {name: [] for name in runs}, list(runs)
    for turn in range(rounds):
        for name in names[turn:] + names[:turn]:
            times_ns[name].append(runs[name]())
    report(f"alone: {spread([each / 1000 for each in times_ns['alone']])} µs")
    for name in others:
        pairs = zip(times_ns[name], times_ns["alone"], strict=True)
        report(f"{name} / alone: {spread([theirs / own for theirs, own in pairs])}")


def report_overhead_on(workload, report, kind, *options, rounds=ROUNDS):
    """Of janus as it comes and with each option, and of torch.profiler."""

    def watched_ns(*options):
        store, [phase] = workload.watched(options=options)
        assert len(store.events(phase.window, [kind])) >= workload.steps
        if dropped := store.quality().dropped:
            report(f"janus dropped {dropped} events")
        return phase.step_ns

    others = {
        "janus": watched_ns,
        **{f"janus {option}": partial(watched_ns, option) for option in options},
        "torch.profiler": lambda: workload.alone("profiled")[0].step_ns,
    }
    report_overhead(report, lambda: workload.alone()[0].step_ns, others, rounds)


def spread(values):
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"
