"""Work that a profiler lost makes time missing, and never a finding."""

import pytest

from janusmon.analysis.analyze import analyze
from janusmon.importers.audit import held
from janusmon.model.events import Kind
from janusmon.model.intervals import Intervals
from tests.support.damageable import HealthyRun, Record
from tests.support.programs import MS, US
from tests.support.stores import notices
from tests.support.traces import kernel, read, span

SEEDS = [
    0,
    *(
        pytest.param(seed, marks=pytest.mark.slow)
        for seed in (*range(1, 20), 25, 26, 33, 61, 64, 71, 96, 108, 167)
    ),
]


@pytest.fixture(autouse=True)
def pieces(monkeypatch, request):
    """With odd seeds, the trace is too large to be checked at once."""
    if getattr(request.node, "callspec", None) and request.node.callspec.params.get("seed", 0) % 2:
        monkeypatch.setattr(held, "PIECE_EVENTS", 64)
        monkeypatch.setattr(held, "_STRIDES", 8)
        monkeypatch.setattr("janusmon.importers.sqlite.database._BATCH_ROWS", 40)


def rules(store):
    return [(each.rule, each.summary) for each in analyze(store).diagnosis.findings]


def is_missing(store, records):
    """Whether none of the time in which these ran counts as idle."""
    ran = Intervals.merge([x.start_ns for x in records], [x.end_ns for x in records])
    return not len(ran - store.lost() - Intervals.of(store.events(kinds=[Kind.KERNEL])))


def some_launches(run):
    """The kernels of whole steps, of a burst or of scattered launches, away from both ends."""
    rng, inner = run.random, [x for x in run.of("kernel") if 0 < x.step < run.steps - 2]
    first = rng.randrange(len(inner))
    steps = rng.sample(range(1, run.steps - 2), rng.randint(1, run.steps // 2))
    chosen = rng.choice(
        [
            [each for each in inner if each.step in steps],
            inner[first : first + rng.randint(1, 60)],
            rng.sample(inner, rng.randint(1, len(inner) // 3)),
        ]
    )
    launches = {each.corr for each in chosen}
    return [each for each in inner if each.corr in launches], len(launches)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_healthy_run_lacks_nothing(tmp_path, seed):
    store = (run := HealthyRun(seed)).read(tmp_path)
    assert (store.losses, store.notices, rules(store)) == ([], [], [])
    kernels = store.totals().where(Kind.KERNEL)
    assert kernels.total_ns == sum(each.duration_ns for each in run.of("kernel"))


@pytest.mark.parametrize("seed", SEEDS)
def test_lost_kernels_are_counted_and_their_time_is_missing(tmp_path, seed):
    lost, launches = some_launches(run := HealthyRun(seed))
    run.records = [each for each in run.records if each not in lost]
    store = run.read(tmp_path)
    assert (store.quality().dropped, store.quality().untimed) == (launches, 0)
    assert is_missing(store, lost)
    assert rules(store) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_kernels_with_no_time_are_not_also_dropped(tmp_path, seed):
    untimed, _ = some_launches(run := HealthyRun(seed))
    truth = [Record("", "", each.start_ns, each.end_ns) for each in untimed]
    for each in untimed:
        each.start_ns, each.end_ns = run.random.choice([(0, 0), (each.start_ns, 0)])
    store = run.read(tmp_path)
    assert (store.quality().dropped, store.quality().untimed) == (0, len(untimed))
    assert is_missing(store, truth)
    assert rules(store) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_records_that_start_late_or_stop_early_are_no_loss(tmp_path, seed):
    run = HealthyRun(seed, devices=1)
    first, last = run.random.randint(0, 4), run.steps - run.random.randint(2, 8)
    lost = [each for each in run.of("kernel") if not first <= each.step <= last]
    run.records = [each for each in run.records if each not in lost]
    store = run.read(tmp_path)
    assert store.quality().dropped == 0
    assert "before the first or after the last" in notices(store)
    assert is_missing(store, lost)
    assert rules(store) == []


def test_a_loss_hides_no_fault_of_the_other_steps(tmp_path):
    run = HealthyRun(3, queue=None, marked=True, devices=1)
    for each in run.records:
        step = int(each.name.partition("#")[2] or each.step)
        each.start_ns += 10 * MS * max(step, 0)
        each.end_ns += 10 * MS * max(step, 0)
    run.records = [x for x in run.records if x.category != "kernel" or x.step not in (4, 5)]
    assert [rule for rule, _ in rules(run.read(tmp_path))] == ["host-starved"]


def test_with_no_kernel_at_all_every_launch_is_lost(tmp_path):
    run = HealthyRun(0, graphs=False, side=False, format="kineto")
    kernels = run.of("kernel")
    run.records = [each for each in run.records if each not in kernels]
    for call in run.of("cuda_runtime"):
        if call.name == "cudaLaunchKernel":
            run.records.append(Record("cpu_op", "aten::mm", call.start_ns, call.end_ns))
    store = run.read(tmp_path)
    assert (store.quality().dropped, rules(store)) == (len(kernels), [])


def call(name, ts, corr, dur=4, tid=1):
    return span(name, ts, dur, tid=tid, cat="cuda_runtime", correlation=corr)


@pytest.mark.parametrize(
    ("between", "dropped"),
    [
        ([call("cudaLaunchKernel", 50, 5)], 1),
        ([call("cudaGraphLaunch", 50, 5)], 1),
        ([call("cudaLaunchKernel", 50, 5), call("cuLaunchKernel", 51, 5, 2)], 1),
        ([call("cuLaunchKernel", 11, 5, 2)], 0),
        ([call("cudaLaunchHostFunc", 50, 5), call("cudaMemcpyAsync", 60, 6)], 0),
        ([call("hipGraphLaunch", 50, 5), kernel("unlinked", 60, 5)], 0),
        (
            [
                call("cudaStreamBeginCapture", 30, 4),
                call("cudaLaunchKernel", 50, 5, tid=2),
                call("cudaStreamEndCapture", 60, 6),
                call("cudaLaunchKernel", 70, 7),
            ],
            1,
        ),
        ([call("cudaLaunchKernel", 50, 5), call("cudaStreamEndCapture", 60, 6)], 0),
    ],
)
def test_only_a_launch_that_must_have_run_a_kernel_is_lost(tmp_path, between, dropped):
    first = [call("cudaLaunchKernel", 10, 1), kernel("a", 20, 5, correlation=1)]
    last = [call("cudaLaunchKernel", 100, 9), kernel("a", 110, 5, correlation=9)]
    assert read(tmp_path / "t", first + between + last).quality().dropped == dropped


@pytest.mark.parametrize(
    ("form", "report", "said"),
    [
        ("kineto", {"INFO": ["Out-of-range = 0, GPU stopped early? = 1"]}, "stopped early"),
        ("kineto", {"WARNING": ["x.cpp:1] Dropped 12 activity records"]}, "Dropped 12"),
        ("kineto", {"INFO": ["Out-of-range = 4181, CUPTI stopped early? = 0"]}, None),
        ("kineto", {"INFO": 7, "WARNING": [None]}, None),
        ("nsys", (2, "Not all CUDA events might have been collected."), "Not all CUDA"),
        ("nsys", (2, "No CUDA events collected. Does the process use CUDA?"), None),
    ],
)
def test_a_files_report_of_loss_is_a_notice_and_no_count(tmp_path, form, report, said):
    run = HealthyRun(0, format=form, marked=True, queue=None)
    if form == "nsys":
        report = {"DIAGNOSTIC_EVENT": [{"severity": report[0], "text": report[1]}]}
    late = [each for each in run.of("kernel") if each.step > 9]
    run.records = [each for each in run.records if each.step <= 9]
    store = run.read(tmp_path, **report)
    assert (said in notices(store)) if said else not store.notices
    assert store.quality().dropped == 0
    late = [each for each in late if each.device == 0]
    shown = [Record("", "", each.start_ns + 200 * US, each.end_ns) for each in late]
    assert is_missing(store, shown) == bool(said)
