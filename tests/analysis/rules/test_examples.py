"""The slow-and-fixed examples, on a real OpenCL device.

A busy machine really does starve a program, so these check only what load cannot change. The
`findings` benchmark checks that the planted cause ranks first.
"""

import sys

import pytest

from janusmon.model.events import Direction, Flag, Kind
from tests.support.commands import ROOT, analyze
from tests.support.watched import watch

STEPS = 5


def launches(run):
    return len(run.rows(Kind.KERNEL))


def copies(direction):
    return lambda run: sum(x.flags & Flag.DIRECTION == direction for x in run.rows(Kind.COPY))


def loads_that_hold_up_launches(run):
    [launcher] = {call.lane.ident for call in run.rows(Kind.LAUNCH)}
    return sum(load.lane.ident == launcher for load in run.rows(Kind.RANGE, name="load batch"))


# Each example first uploads its values and runs one kernel, and then warms up for a step.
@pytest.mark.parametrize(
    ("example", "count", "slow", "fixed"),
    [
        ("host_starved", loads_that_hold_up_launches, STEPS + 1, 0),
        ("launch_bound", launches, 1 + 1024 * (STEPS + 1), 1 + (STEPS + 1)),
        ("over_sync", copies(Direction.DtoH), 40 * 6 * (STEPS + 1), 0),
        ("exposed_copy", copies(Direction.HtoD), 1 + (STEPS + 1), 2),
    ],
)
def test_the_planted_cause_is_recorded_until_it_is_fixed(
    opencl, tmp_path, example, count, slow, fixed
):
    pytest.importorskip("pyopencl")
    program = [sys.executable, ROOT / "examples" / f"{example}.py", f"--steps={STEPS}"]
    run = watch(program, tmp_path)
    assert count(run) == slow
    assert "step" in analyze(run.path)["in_window"]["steps"]["origin"]
    assert count(watch([*program, "--fixed"], tmp_path)) == fixed


def test_only_the_traced_steps_of_an_example_have_its_launches(opencl, tmp_path):
    pytest.importorskip("pyopencl")
    program = [sys.executable, ROOT / "examples/launch_bound.py", "--steps=40"]
    run = watch(program, tmp_path, ["--max-overhead=0.1%"])
    steps = analyze(run.path)["steps"]
    assert 5 <= steps["traced"] < steps["count"] == 40
    assert launches(run) == len(run.rows(Kind.LAUNCH)) - 1 == 1 + 1024 * (steps["traced"] + 1)
    assert f"{steps['traced']} of them were traced" in run.result.stderr
