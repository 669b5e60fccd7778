"""Launch calls that keep a device waiting, on runs whose shape the seed chooses."""

import pytest

from janusmon.analysis.diagnose import diagnose
from tests.support.damageable import HealthyRun, Record
from tests.support.programs import MS, US

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 13))]


def slowed(seed, steps=None, **chosen):
    """The second launch of a step takes 12 ms."""

    def pause(step, place):
        return 12 * MS * (place == 1 and (steps is None or step in steps))

    return HealthyRun(seed, pause=pause, **{"queue": None, "side": False} | chosen)


def cover(run, name):
    for call in run.of("cuda_runtime"):
        if call.duration_ns > 12 * MS and "Launch" in call.name:
            run.records.append(Record("overhead", name, call.start_ns + US, call.end_ns - US))
    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_a_slow_launch_is_named_with_the_time_that_the_device_waited(tmp_path, seed):
    diagnosis = diagnose((run := slowed(seed, marked=True)).read(tmp_path))
    (finding,) = diagnosis.findings
    name = "cudaGraphLaunch" if run.graphs else "cudaLaunchKernel"
    assert (finding.rule, finding.name, finding.cause) == ("slow-launch", name, None)
    waited_ns = (12 * MS - run.kernel_ns[0]) * len(diagnosis.steps)
    assert finding.saving_ns == pytest.approx(waited_ns, rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_profilers_own_work_is_not_blamed_on_the_program(tmp_path, seed):
    run = cover(slowed(seed), "Activity Buffer Request")
    (finding,) = diagnose(run.read(tmp_path)).findings
    assert (finding.rule, finding.cause) == ("slow-launch", "profiler")
    assert finding.name == "Activity Buffer Request"


def test_the_drivers_overhead_is_the_programs(tmp_path):
    (finding,) = diagnose(cover(slowed(0), "Lazy Function Loading").read(tmp_path)).findings
    assert (finding.rule, finding.cause) == ("slow-launch", None)
    assert "Lazy Function Loading" in finding.evidence


def test_a_launch_that_returns_long_after_its_kernel_ran_is_blamed_once(tmp_path):
    run = slowed(0, graphs=False, devices=1)
    for first, second in zip(
        *[run.of("kernel")[at :: len(run.kernel_ns)] for at in (0, 1)], strict=True
    ):
        second.start_ns, second.end_ns = first.end_ns, first.end_ns + second.duration_ns
    found = [each.rule for each in diagnose(run.read(tmp_path)).findings]
    assert found[0] == "slow-launch"
    assert "host-starved" not in found


def test_a_single_pause_of_the_profiler_is_a_stall_with_that_cause(tmp_path):
    run = cover(slowed(0, steps=[9], marked=True, devices=1), "Activity Buffer Request")
    (finding,) = diagnose(run.read(tmp_path)).findings
    assert (finding.rule, finding.cause) == ("stall", "profiler")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_launch_behind_a_full_queue_is_not_slow(tmp_path, seed):
    run = HealthyRun(seed, queue=6, graphs=False, side=False)
    # The stream waits before every kernel, as it might for another device.
    for kernel in run.of("kernel"):
        kernel.end_ns -= 300 * US
    assert max(call.duration_ns for call in run.of("cuda_runtime")[:-2]) > 400 * US
    assert "slow-launch" not in [each.rule for each in diagnose(run.read(tmp_path)).findings]


def test_a_slow_launch_that_the_queue_hides_costs_nothing(tmp_path):
    run = HealthyRun(0, queue=8, graphs=False, pause=lambda _, place: MS * (place == 3))
    assert diagnose(run.read(tmp_path)).findings == ()
