"""Each rule finds its planted cause, and stays quiet without it."""

import random

import pytest

from janusmon.analysis.baseline import baseline_of
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.kernels.roofline import bound
from janusmon.model.entities import Device, Lane, LaneKind
from janusmon.model.events import Direction, Event, Flag, Kind, sample_bits
from janusmon.model.facts import Progress
from janusmon.store.store import Store
from tests.support.programs import MS, US, Program, S, rules

A100 = {"sm_count": 108, "compute_capability": [8, 0], "memory_bytes": 40 << 30}
COLLECTIVE = "ncclDevKernel_AllReduce_Sum_f32"


def repeated(body, steps=12, **properties):
    run = Program(**properties)
    for number in range(steps):
        body(run, number)
        run.step()
    return run


def diagnosed(body, steps=12, **properties):
    return diagnose(repeated(body, steps, **properties).finish())


def healthy(run, number):
    run.launch("gemm", 5 * MS)
    run.sync()


def test_a_healthy_run_has_no_finding():
    assert rules(diagnosed(healthy)) == []


def test_short_kernels_are_launch_bound_and_their_chain_is_fusable():
    def body(run, number):
        for name in ["add", "mul", "relu"] * 20:
            run.launch(name, 2 * US)
            run.now += 20 * US

    diagnosis = diagnosed(body)
    assert rules(diagnosis) == ["launch-bound", "fusable"]
    assert diagnosis.findings[0].saving_ns == pytest.approx(11 * 60 * (23 + 1) * US, rel=0.01)
    assert set(diagnosis.chains[0].kernels) == {"add", "mul", "relu"}


def test_a_wait_after_each_kernel_is_over_sync():
    def body(run, number):
        for _ in range(10):
            run.launch("gemm", 200 * US)
            run.sync()
            run.now += 90 * US

    (finding,) = diagnosed(body).findings
    assert (finding.rule, finding.instance.stack) == ("over-sync", ("synchronize",))
    assert finding.saving_ns == pytest.approx(11 * 10 * 100 * US, rel=0.01)


def test_a_blocking_read_after_each_kernel_is_over_sync_and_not_launch_bound():
    def body(run, number):
        began, corr = run.now + 5 * US, 1000 + number
        run.launch("reduce", 20 * US, not_before=run.now + 30 * US)
        done = run.free[7] + 10 * US
        run.add(Kind.COPY, run.stream(), "read", done, done + US, corr=corr)
        run.now = done + 15 * US
        run.add(Kind.LAUNCH, run.thread(), "read", began, run.now, corr=corr, flags=Flag.BLOCKING)

    (finding,) = diagnosed(body).findings
    assert finding.rule == "over-sync"
    assert finding.saving_ns == pytest.approx(11 * 54 * US, rel=0.05)


def test_a_wait_is_not_blamed_for_host_work_that_it_could_not_hide():
    def body(run, number):
        run.launch("gemm", 20 * US)
        run.sync()
        run.host("parse", 700 * US)

    assert rules(diagnosed(body)) == ["host-starved"]


def test_work_that_was_queued_in_time_does_not_blame_the_host():
    def body(run, number):
        run.launch("gemm", MS, not_before=run.now + 50 * MS)
        run.sync()

    diagnosis = diagnosed(body)
    assert rules(diagnosis) == ["queued-idle"]
    assert diagnosis.devices[0].budget.queued_ns == 11 * 50 * MS


@pytest.mark.parametrize(
    ("name", "columns", "rule"),
    [
        ("copy", {"kind": Kind.COPY, "flags": Direction.HtoD | Flag.PINNED}, "exposed-copy"),
        ("copy", {"kind": Kind.COPY, "flags": Direction.HtoD | Flag.PAGEABLE}, "pageable-copy"),
        (COLLECTIVE, {}, "exposed-comm"),
        ("void vllm::cross_device_reduce_1stage<half, 8>(RankData*)", {}, "exposed-comm"),
        ("void deep_ep::intranode::dispatch<8>(int4*)", {}, "exposed-comm"),
    ],
)
def test_data_movement_counts_only_while_no_kernel_hides_it(name, columns, rule):
    def on(stream):
        def body(run, number):
            run.launch("gemm", 5 * MS)
            run.launch(name, 2 * MS, stream=stream, **columns)
            run.sync()

        return diagnosed(body).findings

    assert [(each.rule, each.saving_ns) for each in on(7)] == [(rule, 11 * 2 * MS)]
    assert on(8) == ()


@pytest.mark.parametrize(
    ("name", "blocks", "registers", "expected"),
    [
        ("scan", 27, 32, [("small-grid", 11 * 3 * MS)]),
        ("scan", 5000, 255, [("low-occupancy", None)]),
        ("ampere_h16816gemm_128x128", 5000, 255, []),
        ("scan", 5000, 32, []),
    ],
)
def test_launch_shapes(name, blocks, registers, expected):
    shape = {"grid": [blocks, 1, 1], "block": [256, 1, 1], "registers": registers}
    diagnosis = diagnosed(lambda run, _: run.launch(name, 4 * MS, attrs=shape), **A100)
    assert [(each.rule, each.saving_ns) for each in diagnosis.findings] == expected


@pytest.mark.parametrize(
    ("duration_ns", "size_bytes", "flops", "occupancy", "expected"),
    [
        (MS, 8e8, 1e9, 0.9, "memory bandwidth"),
        (MS, 1e8, 8e9, 0.9, "compute"),
        (MS, 1e8, 1e9, 0.1, "memory latency"),
        (10 * US, 1e6, 1e7, 0.9, "launch overhead"),
        (MS, 1e8, 1e9, 0.9, "synchronisation"),
        (MS, None, 1e9, 0.9, None),
    ],
)
def test_a_kernel_is_classed_against_the_peaks(duration_ns, size_bytes, flops, occupancy, expected):
    assert bound(duration_ns, size_bytes, flops, 1e12, 1e13, occupancy) == expected


def test_a_kernel_with_known_bytes_and_flops_gets_its_class():
    diagnosis = diagnosed(
        lambda run, _: run.launch("axpy", MS, attrs={"flops": 10**8}, value=9 * 10**8),
        peak_bytes_per_s=1e12,
        peak_flops_per_s=1e13,
    )
    assert (diagnosis.shapes[0].bound, diagnosis.shapes[0].bytes_per_s) == (
        "memory bandwidth",
        9e11,
    )


@pytest.mark.parametrize(
    ("gauges", "expected"),
    [
        ({"memory_used_bytes": 95, "memory_total_bytes": 100}, ["memory-pressure"]),
        ({"memory_used_bytes": 60, "memory_total_bytes": 100}, []),
        ({"throttle_bits": 0x40, "sm_clock_mhz": 900, "sm_clock_max_mhz": 1800}, ["throttled"]),
        ({"throttle_bits": 0x04, "sm_clock_mhz": 1790, "sm_clock_max_mhz": 1800}, []),
        ({"throttle_bits": 0x01, "sm_clock_mhz": 200, "sm_clock_max_mhz": 1800}, []),
    ],
)
def test_gauges(gauges, expected):
    def body(run, number):
        sampled(run, run.device, **gauges)
        healthy(run, number)

    assert rules(diagnosed(body)) == expected


def sampled(run, device, **gauges):
    lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, device=device))
    for name, value in gauges.items():
        run.add(Kind.GAUGE, lane, name, run.now, run.now, value=int(sample_bits(value)))


@pytest.mark.parametrize(("lent", "expected"), [(300, []), (950, ["memory-pressure"])])
def test_an_apu_is_judged_by_its_larger_pool_of_memory(lent, expected):
    def body(run, number):
        sampled(run, run.device, memory_used_bytes=99, memory_total_bytes=100)
        sampled(run, run.device, gtt_used_bytes=lent, gtt_total_bytes=1000)
        healthy(run, number)

    assert rules(diagnosed(body, integrated=True)) == expected


def test_a_partition_is_throttled_with_its_card():
    def body(run, number):
        host = run.catalog.devices[run.device].host
        card = run.catalog.device(Device(f"{host}/0000:0c:00.0", "card1", api="rocm"))
        sampled(run, card, throttle_bits=0x04, sm_clock_mhz=900, sm_clock_max_mhz=1800)
        healthy(run, number)

    (finding,) = diagnosed(body, pci="0000:0c:00.0", partition=2).findings
    assert finding.rule == "throttled"
    assert "amd-smi" in finding.advice


def test_allocations_alone_can_show_memory_pressure():
    def body(run, number):
        run.add(Kind.MEMORY, run.stream(), "", run.now, run.now, value=13 << 28)
        healthy(run, number)

    assert rules(diagnosed(body, **A100)) == ["memory-growth", "memory-pressure"]


def paced(kernel_ns):
    def body(run, number):
        run.launch("gemm", kernel_ns(number))
        run.sync()

    return repeated(body, steps=100).finish()


@pytest.mark.parametrize("max_events", [100_000, 150])
def test_a_slowdown_during_the_run_is_a_regression(max_events):
    store = paced(lambda number: 10 * MS if number < 70 else 15 * MS)
    (finding,) = diagnose(store, max_events=max_events).findings
    assert (finding.rule, finding.saving_ns) == ("regression", 30 * 5 * MS)
    assert "gemm 15.0 ms, was 10.0 ms" in finding.evidence


@pytest.mark.parametrize(
    "kernel_ns",
    [
        lambda number: 10 * MS if number < 70 else 12 * MS,
        lambda number: random.Random(number).randint(5 * MS, 15 * MS),
    ],
    ids=["a small change", "noise"],
)
def test_what_is_not_a_regression(kernel_ns):
    assert rules(diagnose(paced(kernel_ns))) == []


def test_one_long_step_near_the_end_is_a_stall_and_no_regression():
    store = paced(lambda number: 90 * MS if number in (0, 98) else 10 * MS)
    (finding,) = diagnose(store).findings
    assert (finding.rule, finding.saving_ns, finding.name) == ("stall", 80 * MS, "gemm")


def test_a_run_can_regress_against_another():
    baseline = baseline_of(paced(lambda _: 10 * MS), "old.janus")
    (finding,) = diagnose(paced(lambda _: 14 * MS), baseline=baseline).findings
    assert (finding.rule, finding.saving_ns) == ("regression", 99 * 4 * MS)
    assert "old.janus" in finding.summary
    assert rules(diagnose(paced(lambda _: 11 * MS), baseline=baseline)) == []


def stuck(kernel_ns, waited_ns, queued_for_ns=0):
    run = repeated(lambda run, _: (run.launch("gemm", kernel_ns), run.sync()))
    name, began = run.catalog.name, run.now - queued_for_ns
    opened = (
        Event(began, began, Kind.KERNEL, run.stream(), name("gemm")),
        Event(began, began, Kind.SYNC, run.thread(), name("synchronize")),
    )
    run.writer.progress(run.source, Progress(open=opened))
    run.writer.reach(run.now + waited_ns)
    return diagnose(run.finish())


def test_a_hang_names_the_work_its_stream_and_the_waiting_thread():
    (finding,) = stuck(MS, 3 * S).findings
    assert finding.rule == "hang"
    assert "gemm on stream 7" in finding.summary
    assert "Thread 100 (main) has been in synchronize" in finding.evidence


def test_long_kernels_and_long_queues_are_not_hangs():
    assert rules(stuck(2 * S, 3 * S)) == []
    assert rules(stuck(50 * MS, 20 * MS, queued_for_ns=60 * S)) == []


def job(extra_ns, on_device=True, ranks=4):
    """Ranks that compute for 10 ms and a little noise, plus `extra_ns(rank, step)`, then meet."""
    chance = random.Random(5)
    runs = [Program(rank=rank) for rank in range(ranks)]
    for number in range(40):
        for rank, run in enumerate(runs):
            run.host("prepare", extra_ns(rank, number) + 1)
            compute_ns = 10 * MS + chance.randint(0, MS)
            if on_device:
                run.launch("gemm", compute_ns)
            else:
                run.host("aten::mm", compute_ns, Kind.OP)
                run.host("c10d::allreduce_", 50 * US, Kind.OP)
        done_ns = max(run.free[7] if on_device else run.now for run in runs) + 200 * US
        for run in runs:
            if on_device:
                run.launch(COLLECTIVE, done_ns - run.free[7])
                run.sync()
            else:
                run.now = done_ns
                run.host("aten::add_", 100 * US, Kind.OP)
            run.step()
    store = Store()
    for run in runs:
        store.add(run.finish().parts[0].reader.medium)
    return store


@pytest.mark.parametrize("max_events", [100_000, 400])
@pytest.mark.parametrize("on_device", [True, False])
def test_a_slow_rank_is_named(on_device, max_events):
    store = job(lambda rank, _: 20 * MS * (rank == 2), on_device)
    diagnosis = diagnose(store, max_events=max_events)
    finding = diagnosis.findings[0]
    assert (finding.rule, finding.rank) == ("straggler", 2)
    assert finding.saving_ns / len(diagnosis.steps) == pytest.approx(20 * MS, rel=0.1)


@pytest.mark.parametrize("on_device", [True, False])
@pytest.mark.parametrize(
    "extra_ns",
    [
        lambda rank, step: 0,
        lambda rank, step: 20 * MS * (rank == step % 4),
        lambda rank, step: 500 * MS * (rank == 1 and step == 9),
    ],
    ids=["even", "each in turn", "one pause"],
)
def test_nobody_is_blamed_for_noise(extra_ns, on_device):
    assert "straggler" not in rules(diagnose(job(extra_ns, on_device)))


def test_with_no_device_a_slow_loader_starves_the_operators():
    def body(run, number):
        began = run.now
        run.now += 20 * MS
        run.host("aten::stack", 2 * MS, Kind.OP)
        run.add(Kind.RANGE, run.thread(), "enumerate(DataLoader)#__next__", began, run.now)
        run.host("aten::mm", 5 * MS, Kind.OP)

    (finding,) = diagnosed(body).findings
    assert (finding.rule, finding.saving_ns) == ("host-starved", 11 * 22 * MS)
    assert "DataLoader" in finding.summary
    assert "num_workers" in finding.advice
