"""Finding steps, and choosing the window."""

import numpy as np
import pytest

from janusmon.analysis.diagnose import diagnose
from janusmon.model.events import Direction, Kind
from tests.support.programs import MS, US, Program, rules


def training(mark, count=10):
    """Steps of 3 ms of loading and three kernels, after a slow start."""
    run = Program()
    run.launch("upload", MS, Kind.COPY)
    run.host("compile", 900 * MS)
    for number in range(count):
        began = run.now
        if mark == "start":
            run.step()
        run.host("load", 3 * MS, Kind.OP)
        for name in ("a", "b", "a"):
            run.launch(name, MS)
        run.sync()
        if mark == "end":
            run.step()
        elif mark not in (None, "start"):
            run.add(Kind.RANGE, run.thread(), mark.format(number + 40), began, run.now)
    run.host("save", 700 * MS)
    run.launch("download", MS, Kind.COPY)
    return run.finish()


@pytest.mark.parametrize(
    ("mark", "origin", "count"),
    [
        ("ProfilerStep#{}", "ProfilerStep", 9),
        ("end", "step marks", 9),
        ("start", "step marks", 8),
        ("iteration {}", "the range iteration", 9),
        ("solve", "the range solve", 9),
        (None, "the repeating sequence of work", 9),
    ],
)
def test_the_window_is_the_complete_steps_after_the_first(mark, origin, count):
    diagnosis = diagnose(training(mark))
    assert (diagnosis.steps.origin, len(diagnosis.steps)) == (origin, count)
    assert set(np.diff(diagnosis.steps.edges_ns)) == {6 * MS + 10 * US}
    (device,) = diagnosis.devices
    assert [budget.compute_ns for budget in device.step_budgets] == [3 * MS] * count
    assert sum(budget.idle_ns for budget in device.step_budgets) == device.budget.idle_ns
    assert rules(diagnosis) == ["host-starved"]
    assert "load" in diagnosis.findings[0].summary


def test_steps_keep_the_profilers_numbers():
    assert diagnose(training("ProfilerStep#{}")).steps.numbers[0] == 41


def test_a_step_lasts_until_its_work_is_done_when_the_host_runs_ahead():
    run = Program()
    for _ in range(20):
        run.launch("gemm", 10 * MS)
        run.step()
    diagnosis = diagnose(run.finish())
    assert (len(diagnosis.steps), diagnosis.steps.p50_ns) == (19, 10 * MS)
    assert diagnosis.devices[0].queue_depth_max == 18
    assert not diagnosis.findings


def test_one_kernel_launched_many_times_takes_its_steps_from_the_waits():
    run = Program()
    for _ in range(8):
        for _ in range(20):
            run.launch("relax", MS)
        run.sync()
    steps = diagnose(run.finish()).steps
    assert (steps.origin, len(steps)) == ("the calls of synchronize", 7)


def with_a_period(extra, turn=("embed", "gemm", "loss")):
    """Sixty unmarked turns, with something extra after every twelfth."""
    run = Program()
    for number in range(60):
        run.launch("Memcpy HtoD", 10 * US, Kind.COPY, flags=Direction.HtoD)
        for name in turn:
            run.launch(name, MS)
        if number % 12 == 11:
            extra(run)
    return diagnose(run.finish())


@pytest.mark.parametrize(
    "extra",
    [
        lambda run: run.host("upload", 90 * MS),
        lambda run: run.launch("svd", 50 * MS),
        lambda run: (run.sync(), run.host("aten::item", 50 * MS, Kind.OP)),
    ],
    ids=["a range", "a kernel", "a wait"],
)
def test_what_a_loop_does_now_and_then_is_a_stall_and_no_step(extra):
    diagnosis = with_a_period(extra)
    assert len(diagnosis.steps) == 59
    assert (diagnosis.findings[0].rule, diagnosis.findings[0].steps.period) == ("stall", 12)


def test_accumulated_gradients_and_layers_that_are_fetched_stay_one_step():
    assert len(with_a_period(lambda run: run.launch("fused_adam", MS)).steps) == 4
    layer = "norm", "softmax", "gemm"
    assert len(with_a_period(lambda run: run.launch("embedding", MS), layer).steps) == 4
    layer = "norm", "flash_fwd", "gemm"
    assert len(with_a_period(lambda run: run.launch("head", MS), layer).steps) == 4


def test_phases_that_differ_are_not_steps():
    run = Program()
    for name in "abcde":
        for _ in range(10):
            run.launch(name, MS)
    diagnosis = diagnose(run.finish())
    assert (diagnosis.steps, diagnosis.scope) == (None, "the whole span")


def test_start_up_does_not_decide_the_findings_of_a_run_without_steps():
    run = Program()
    run.launch("upload", 10 * US, Kind.COPY)
    run.host("compile", 900 * MS)
    run.launch("solve", 50 * MS)
    assert not diagnose(run.finish()).findings


def test_a_long_run_is_judged_whole_and_says_which_steps_were_read_in_detail():
    store = training("end", count=200)
    diagnosis = diagnose(store, max_events=300)
    assert diagnosis.scope == "199 steps after the first"
    assert diagnosis.steps.numbers.tolist() == list(range(1, 200))
    assert 12 < diagnosis.detail_steps < 18  # half of what would fit
    assert diagnosis.detail_scope == f"steps {200 - diagnosis.detail_steps} to 199"
    assert diagnosis.findings[0].saving_ns == diagnose(store).findings[0].saving_ns
    assert rules(diagnosis) == ["host-starved"]
