"""What is said of work that was never delivered: a hang, a wait for other ranks, or an error."""

import pytest
from msgspec.structs import replace

from janusmon.analysis.analyze import analyze
from janusmon.analysis.diagnose import diagnose
from janusmon.model.entities import Device
from janusmon.model.events import Event, Flag, Kind
from janusmon.model.facts import Progress
from tests.support.programs import MS, Program, S, rules

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32"
RUNNING = Flag.UNFINISHED


def left_open(work, waited_ns, api="cuda", error=None):
    """A healthy run, and then `work`, as (name, stream, flags), behind an open sync."""
    run = Program()
    run.device = run.catalog.device(Device("other", 0, api=api))
    for _ in range(12):
        run.launch("gemm", 50 * MS)
        run.launch(ALL_REDUCE, MS)
        run.sync()
        run.step()
    name, now = run.catalog.name, run.now
    opened = [
        Event(now + at, now + at, Kind.KERNEL, run.stream(stream), name(text), flags, corr=100 + at)
        for at, (text, stream, flags) in enumerate(work)
    ]
    if error:
        run.add(Kind.RANGE, run.thread(), "validate", now, now + 2 * MS)
        run.add(Kind.MARK, run.thread(), error["device_error"], now + MS, now + MS, error)
    else:
        opened.append(Event(now + 9, now + 9, Kind.SYNC, run.thread(), name("synchronize")))
    run.writer.progress(run.source, Progress(open=tuple(opened)))
    run.writer.reach(now + waited_ns)
    return diagnose(run.finish())


@pytest.mark.parametrize("streams", [(7, 13, 13), (7, 7, 7)])
def test_withheld_work_is_not_blamed_one_by_one(streams):
    work = [(name, stream, 0) for name, stream in zip(("a", "b", "spin"), streams, strict=True)]
    (hang,) = left_open(work, 6 * S).findings
    assert (hang.rule, hang.summary) == ("hang", "One of 3 launches has been stuck for 6.00 s")
    assert "spin on stream" in hang.evidence
    assert "has not finished" not in hang.evidence


@pytest.mark.parametrize(
    ("work", "api"),
    [
        ([("withheld", 7, 0), ("spin", 13, RUNNING), ("later", 13, RUNNING)], "cuda"),
        ([("spin", 13, 0)], "cuda"),
        ([("spin", 13, 0), ("later", 13, 0)], "opencl"),
        ([("spin", 13, RUNNING), (ALL_REDUCE, 20, RUNNING)], "cuda"),
    ],
    ids=["told apart", "alone", "nothing is withheld", "ahead of a collective"],
)
def test_work_that_is_known_not_to_have_finished_is_named(work, api):
    (hang,) = left_open(work, 6 * S, api).findings
    assert hang.rule == "hang"
    assert hang.summary.startswith("spin on stream 13")
    assert "withheld" not in hang.evidence


@pytest.mark.parametrize(
    "work",
    [
        [(ALL_REDUCE, 20, 0)],
        [("gemm", 7, 0), (ALL_REDUCE, 20, 0), ("adam", 7, 0)],
        [(ALL_REDUCE, 20, RUNNING), ("adam", 7, RUNNING)],
    ],
    ids=["alone", "withheld", "queued behind"],
)
def test_a_collective_waits_for_minutes_before_it_is_a_hang(work):
    for waited_ns in (3500 * MS, 120 * S):
        (wait,) = left_open(work, waited_ns).findings
        assert (wait.rule, wait.saving_ns) == ("exposed-comm", None)
        assert wait.summary.startswith(f"{ALL_REDUCE} on stream 20")
        assert "waiting for other ranks" in wait.summary
    (hang,) = left_open(work, 400 * S).findings
    assert hang.rule == "hang"
    assert ALL_REDUCE in hang.evidence


@pytest.mark.parametrize(("waited_ns", "rule"), [(30 * S, "exposed-comm"), (400 * S, "hang")])
def test_so_does_a_collective_on_the_host(waited_ns, rule):
    run = Program()
    for _ in range(12):
        run.host("aten::mm", 50 * MS, Kind.OP)
        run.step()
    barrier = Event(run.now, run.now, Kind.OP, run.thread(), run.catalog.name("c10d::barrier"))
    run.writer.progress(run.source, Progress(open=(barrier,)))
    run.writer.reach(run.now + waited_ns)
    assert rules(diagnose(run.finish())) == [rule]


def test_a_fatal_error_is_named_and_its_work_is_no_hang():
    error = {
        "device_error": "cudaErrorIllegalAddress",
        "error": 700,
        "call": "cudaDeviceSynchronize",
        "pending": "gemm\n_Z6gatherPi",
        "pending_count": 9,
    }
    (found,) = left_open([("gather", 7, 0)], 20 * S, error=error).findings
    assert (found.rule, found.saving_ns) == ("device-error", None)
    assert found.summary.startswith("cudaDeviceSynchronize returned cudaErrorIllegalAddress")
    assert "(error 700)" in found.evidence
    assert "among the 9 launches" in found.evidence
    assert "The last 2 are gemm, gather." in found.evidence
    assert found.instance.stack == ("validate",)


def test_an_early_error_comes_first_however_much_follows():
    run = Program()
    run.add(Kind.MARK, run.thread(), "cudaErrorAssert", S, S, {"device_error": "cudaErrorAssert"})
    for _ in range(200):
        run.host("load", 9 * MS)
        run.launch("gemm", MS)
        run.sync()
        run.step()
    assert rules(diagnose(run.finish(), max_events=100)) == ["device-error", "host-starved"]


def test_a_programs_own_mark_is_no_error():
    run = Program()
    run.add(Kind.MARK, run.thread(), "cudaErrorIllegalAddress", S, S)
    run.launch("gemm", MS)
    assert rules(diagnose(run.finish())) == []


def test_with_copies_alone_no_time_is_idle():
    run = Program()
    run.writer.describe(replace(run.writer.info, metrics=("transfer_bw",)))
    for _ in range(12):
        run.launch("upload", MS, Kind.COPY)
        run.now += 50 * MS  # in which kernels run, unseen
        run.step()
    found = analyze(run.finish())
    budget = found.devices[0].budget
    assert (budget.idle_ns, budget.missing_ns) == (0, budget.span_ns - 12 * MS)
    assert rules(found.diagnosis) == []
