"""A real training loop under --max-overhead."""

import json
from pathlib import Path

import numpy as np
import pytest

from janusmon.model.events import Kind
from tests.support.commands import analyze, janus
from tests.support.watched import torch_python, watch

PROGRAM = Path(__file__).parent / "programs/sampled.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = ["--max-overhead=0.01%", "--with-stack"]
    return watch([torch_python(), PROGRAM], tmp_path_factory.mktemp("sampled"), options)


@pytest.fixture(scope="module")
def rows(run):
    return json.loads(janus("profile", "steps", run.path, "--format=json").stdout)["steps"]


def test_every_step_is_marked_and_only_the_traced_have_operators_and_modules(run, rows):
    traced = np.array([row["traced"] for row in rows])
    assert len(rows) == 300
    assert 6 <= traced.sum() < 60

    def in_each_step(kind, name):
        starts_ns = [each.start_ns for each in run.rows(kind, name=name)]
        ends_ns = [row["start_ns"] + row["duration_ns"] for row in rows]
        return np.bincount(np.searchsorted(ends_ns, starts_ns), minlength=301)[1:300]

    assert in_each_step(Kind.OP, "aten::linear").tolist() == (10 * traced[1:]).tolist()
    assert in_each_step(Kind.RANGE, "3").tolist() == traced[1:].tolist()
    assert set(in_each_step(Kind.RANGE, "Optimizer.step#SGD.step")) == {2}
    # The first holds start-up, which is traced in part if it is slow.
    assert all(row["missing_ns"] == row["duration_ns"] for row in rows[1:] if not row["traced"])


def test_an_untraced_step_does_not_pass_through_the_modules_wrapper(run, rows):
    depths = [(row["traced"], each) for row, each in zip(rows, run.printed["depths"], strict=True)]
    [(_, untraced), (_, traced)] = sorted(set(depths[1:]))
    assert traced - untraced == 2


def test_stalls_in_untraced_steps_are_found_and_named(run, rows):
    planted = run.printed["planted"]
    stalls = {
        (each["cause"], each["name"]): each["steps"]["first"]
        for each in analyze(run.path)["findings"]
        if each["rule"] == "stall"
    }
    assert stalls["host-code", "upload"] == planted["upload"]
    assert stalls["evaluation", "evaluation"] == planted["evaluate"]
    assert not any(rows[step]["traced"] for step in planted.values())


def test_a_child_that_is_forked_in_a_pause_is_traced(run):
    assert len(run.rows(Kind.OP, name="aten::cumsum")) == 1


def test_no_stack_is_sampled_in_a_pause(run, rows):
    assert run.rows(Kind.FRAME)
    assert not any(each.name.endswith(": upload") for each in run.rows(Kind.FRAME))
