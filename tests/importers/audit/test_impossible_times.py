"""Times that cannot be true are set aside or cut, and those that only look odd are kept."""

import pytest

from janusmon.model.events import WORK, Kind
from tests.importers.audit.test_lost_records import SEEDS, call, pieces, rules  # noqa: F401
from tests.support.damageable import HealthyRun
from tests.support.programs import MS, S
from tests.support.stores import notices
from tests.support.traces import kernel, read, span

DAY = 86_400 * S


def extent(records):
    return min(x.start_ns for x in records), max(x.end_ns for x in records)


@pytest.mark.parametrize("seed", SEEDS)
def test_work_at_an_impossible_time_is_set_aside(tmp_path, seed):
    run = HealthyRun(seed)
    rng, work = run.random, run.of("kernel") + run.of("gpu_memcpy")
    first_ns, last_ns = extent(work)
    wrong = rng.sample(work, rng.randint(1, 5))
    for each in wrong:
        far_ns = rng.choice([rng.randint(200 * MS, 400 * MS), rng.randint(DAY, 900 * DAY)])
        moved_ns = rng.choice([0, last_ns + far_ns, max(first_ns - far_ns, 0)])
        each.end_ns += moved_ns - each.start_ns if moved_ns or rng.random() < 0.5 else 0
        each.start_ns = moved_ns
    store, rest = run.read(tmp_path), [each for each in work if each not in wrong]
    assert (store.quality().untimed, store.quality().dropped) == (len(wrong), 0)
    assert store.extent(WORK) == extent(rest)
    assert store.totals().where(*WORK).total_ns == sum(each.duration_ns for each in rest)
    assert rules(store) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_call_at_an_impossible_time_costs_no_work(tmp_path, seed):
    run = HealthyRun(seed)
    for each in run.random.sample(run.of("cuda_runtime")[20:], 2):
        each.start_ns, each.end_ns = each.start_ns + 3 * DAY, each.end_ns + 3 * DAY
    store = run.read(tmp_path)
    assert (store.quality().untimed, store.quality().dropped) == (2, 0)
    assert store.totals().where(Kind.KERNEL).count == len(run.of("kernel"))
    assert rules(store) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_an_inflated_kernel_is_cut_where_the_next_begins(tmp_path, seed):
    run = HealthyRun(seed)
    kernels, span_ns = run.of("kernel"), extent(run.of("kernel"))
    expected_ns = {each: each.duration_ns for each in kernels}
    for each in run.random.sample([x for x in kernels if x.step < run.steps - 3], 2):
        own = (x for x in kernels if (x.device, x.stream) == (each.device, each.stream))
        next_ns = min(x.start_ns for x in own if x.start_ns > each.start_ns)
        expected_ns[each] = next_ns - each.start_ns
        each.end_ns += run.random.choice([50 * MS, 1400 * MS, DAY])
    store = run.read(tmp_path)
    assert store.totals().where(Kind.KERNEL).total_ns == sum(expected_ns.values())
    assert store.extent([Kind.KERNEL]) == span_ns
    assert "on their own stream: 2." in notices(store)
    assert rules(store) == []


def test_the_last_kernel_cannot_outlast_the_wait_for_it(tmp_path):
    run = HealthyRun(0, devices=1)
    run.of("kernel")[-1].end_ns += 1400 * MS
    store = run.read(tmp_path)
    assert store.quality().untimed == 1
    assert store.extent([Kind.KERNEL]) == extent(run.of("kernel")[:-1])


@pytest.mark.parametrize("shift_ns", [-300 * MS, -20 * MS, 20 * MS, 3 * S, DAY])
def test_a_device_clock_that_is_off_costs_no_work(tmp_path, shift_ns):
    run = HealthyRun(0)
    for each in run.of("kernel") + run.of("gpu_memcpy"):
        each.start_ns, each.end_ns = each.start_ns + shift_ns, each.end_ns + shift_ns
    assert run.read(tmp_path).losses == []


def launched(name, ts, dur, corr, launch_ts=None, by="cudaLaunchKernel"):
    return [call(by, launch_ts or ts - 5, corr), kernel(name, ts, dur, correlation=corr)]


def loop(count=40):
    return [x for at in range(count) for x in launched("k", 10**11 + 1000 * at, 900, 10 + at)]


KEPT = {
    "a kernel at start-up, hours before": launched("init", 10**9, 50, 1) + loop(),
    "a queue that drains for minutes after the last call": [
        x for at in range(9) for x in launched("k", 100 + at * 10**8, 10**8, 1 + at, 10 + at * 5)
    ],
    "a second trace whose ids begin again": [
        *loop(),
        *(x for at in range(3) for x in launched("k", 10**11 + 10**7 + 1000 * at, 900, 10 + at)),
    ],
    "the branches of a graph": [
        *loop(),
        *launched("long", 10**11 + 50_000, 30_000, 99, by="hipGraphLaunch"),
        *(kernel("k", 10**11 + 51_000 + 1000 * at, 900, correlation=99) for at in range(20)),
    ],
    "a kernel that always runs beside others": [
        *loop(200),
        *(
            x
            for at in range(8)
            for x in launched("wide", 10**11 + 50 + at * 20_000, 15_000, 900 + at)
        ),
    ],
    "work with no launches that starts at zero": [
        kernel("k", 2 * 10**6 * at, 900) for at in range(5)
    ],
}


@pytest.mark.parametrize("name", KEPT)
def test_what_only_looks_odd_is_kept(tmp_path, name):
    store = read(tmp_path / "t", KEPT[name])
    written_us = sum(each["dur"] for each in KEPT[name] if each["cat"] == "kernel")
    assert (store.totals().where(Kind.KERNEL).total_ns, store.losses) == (1000 * written_us, [])


@pytest.mark.parametrize("ts", [0, 10**13])
def test_a_stray_is_known_with_no_launch_records(tmp_path, ts):
    events = [each for each in loop() if each["cat"] == "kernel"]
    events[20]["ts"] = ts
    store = read(tmp_path / "t", [*events, span("load", 10**11, 5)])
    assert (store.quality().untimed, store.extent(WORK).duration_ns) == (1, 39_900_000)
    assert store.lost().clip(store.extent(WORK)).total_ns == 2 * MS
