"""Whole-run totals and budgets, against plain reference code."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from janusmon.analysis.analyze import analyze
from janusmon.analysis.totals import percentiles, whole_run
from janusmon.model.events import Direction, Events, Kind
from janusmon.model.facts import Loss, Progress
from janusmon.model.intervals import Window
from tests.support.runs import RunBuilder

COLLECTIVE = "ncclDevKernel_AllReduce_Sum_f32"


def random_run(seed):
    """Work on three streams in small blocks, and what each nanosecond of it should count as."""
    chance, run = random.Random(seed), RunBuilder()
    work = []
    for corr, start in enumerate(chance.sample(range(100, 6000), 120), 1):
        end = start + chance.choice([1, 5, 20, 60, 300 * (corr % 40 == 0)])
        name = chance.choice(["gemm", "gemm", COLLECTIVE, "copy"])
        launch = start - chance.randint(-3, 40) if chance.random() < 0.8 else None
        work.append((start, end, name, launch, corr))
    for at, (start, end, name, launch, corr) in enumerate(sorted(work)):
        kind = Kind.COPY if name == "copy" else Kind.KERNEL
        run.add(kind, run.stream(corr % 3), name, start, end, corr=corr)
        if launch is not None:
            run.add(Kind.LAUNCH, run.thread(), "launch", launch, launch + 2, corr=corr)
        if at % 7 == 0:
            run.writer.flush()
    run.writer.lose(Loss("dropped", 9, run.source, 2000, 2400))
    expected = Counter()
    for tick in range(min(work)[0], max(end for _, end, *_ in work)):
        running = {name for start, end, name, *_ in work if start <= tick < end}
        if running:
            expected[
                "compute"
                if "gemm" in running
                else "exposed_comm"
                if COLLECTIVE in running
                else "exposed_copy"
            ] += 1
        elif 2000 <= tick < 2400:
            expected["missing"] += 1
        else:
            launch = min((each for each in work if each[0] > tick), default=[None] * 4)[3]
            expected[
                "unknown" if launch is None else "nothing_queued" if tick < launch else "queued"
            ] += 1
    return run.finish(), expected


@pytest.mark.parametrize("slice_events", [20, 1 << 17])
@pytest.mark.parametrize("seed", range(6))
def test_the_budget_equals_a_count_of_every_nanosecond(seed, slice_events, monkeypatch):
    monkeypatch.setattr(whole_run, "SLICE_EVENTS", slice_events)
    store, expected = random_run(seed)
    analysis = analyze(store)
    budget = analysis.devices[0].budget
    assert {part: getattr(budget, f"{part}_ns") for part in expected} == expected
    assert budget.span_ns == analysis.span_ns == expected.total()
    assert budget.busy_ns == analysis.busy_ns
    assert analysis.diagnosis.devices[0].budget == budget or analysis.diagnosis.steps


def test_percentiles_are_exact_across_blocks(monkeypatch):
    monkeypatch.setattr(percentiles, "_FOLD_ROWS", 100)
    chance, run = np.random.default_rng(1), RunBuilder()
    durations = {
        "wide": chance.lognormal(10, 2, 150_001).astype(np.int64),
        "narrow": chance.integers(5000, 5040, 70_000),
        "tiny": chance.integers(0, 4, 20),
        "once": np.array([123_456_789_012]),
    }
    for name, each in durations.items():
        starts = np.cumsum(each)
        ids = {"lane": run.stream(), "name": run.catalog.name(name)}
        run.writer.add(Events.of(starts, end_ns=starts + each, kind=Kind.KERNEL, value=-1, **ids))
    for row in analyze(run.finish()).tables.kernels:
        ordered = sorted(durations[row.name].tolist())
        expected = [ordered[math.ceil(len(ordered) * share / 100) - 1] for share in (50, 95)]
        assert [row.p50_ns, row.p95_ns] == expected
        assert (row.min_ns, row.max_ns, row.total_ns) == (ordered[0], ordered[-1], sum(ordered))


def test_bytes_are_unknown_when_any_copy_lacks_them():
    run = RunBuilder()
    run.add(Kind.COPY, run.stream(), "copy", 0, 10, flags=Direction.HtoD, value=100)
    run.add(Kind.COPY, run.stream(), "copy", 10, 30, flags=Direction.DtoH, value=100)
    run.add(Kind.COPY, run.stream(), "copy", 30, 40, flags=Direction.DtoH)
    found = [(row.direction, row.bytes) for row in analyze(run.finish()).tables.transfers]
    assert found == [("DtoH", None), ("HtoD", 100)]


def test_undelivered_time_is_missing_and_not_blamed_on_the_host():
    run = RunBuilder()
    for corr, start in enumerate([0, 10_000_000], 1):
        run.add(Kind.LAUNCH, run.thread(), "launch", start, start + 5, corr=corr)
        run.add(Kind.KERNEL, run.stream(), "gemm", start + 10, start + 1000, corr=corr)
    run.writer.progress(run.source, Progress(complete_until_ns=1000))
    analysis = analyze(run.finish())
    budget = analysis.devices[0].budget
    assert (budget.idle_ns, budget.missing_ns) == (0, 9_999_010)
    assert not analysis.diagnosis.findings


def test_a_window_limits_the_totals():
    run = RunBuilder()
    for start in range(0, 1000, 100):
        run.add(Kind.KERNEL, run.stream(), "gemm", start, start + start // 100 + 1)
    analysis = analyze(run.finish(), Window(300, 600))
    (row,) = analysis.tables.kernels
    assert (row.count, row.total_ns, row.p50_ns) == (3, 15, 5)
    assert (analysis.span_ns, analysis.busy_ns) == (206, 15)
    assert analysis.diagnosis.window == Window(300, 600)


def test_memory_peaks_are_kept_apart_by_space():
    run = RunBuilder(memory_bytes=1000)
    changes = [("device", 300), ("pinned", 50), ("device", 400), ("device", -300), ("device", 100)]
    for time_ns, (space, size) in enumerate(changes):
        run.add(Kind.MEMORY, run.stream(), "", time_ns, time_ns, {"space": space}, value=size)
    device, pinned = analyze(run.finish()).memory
    assert (device.peak_bytes, device.peak_at_ns, device.final_bytes) == (700, 2, 500)
    assert (device.allocations, device.frees, device.capacity_bytes) == (3, 1, 1000)
    assert (pinned.space, pinned.peak_bytes, pinned.capacity_bytes) == ("pinned", 50, None)


def test_an_empty_run_has_empty_results():
    analysis = analyze(RunBuilder().finish())
    assert (analysis.span_ns, analysis.devices, analysis.diagnosis.findings) == (0, (), ())


@pytest.mark.parametrize("defined", [(7, 13, 2), (2, 7, 13)])
def test_streams_come_in_the_order_that_they_began_to_work(defined):
    run = RunBuilder()
    lanes = {ident: run.stream(ident) for ident in defined}
    for ident, start_ns in (13, 100), (2, 200), (7, 300), (13, 400):
        run.add(Kind.KERNEL, lanes[ident], "gemm", start_ns, start_ns + 50)
    store = run.finish()
    assert [store.catalog.lanes[each.lane].ident for each in analyze(store).streams] == [13, 2, 7]
