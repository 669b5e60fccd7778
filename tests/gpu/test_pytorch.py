"""A training loop, against torch.profiler in a separate run."""

import json
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.cuda.machine import warnings
from tests.support.commands import analyze, record

pytestmark = pytest.mark.gpu

TRAINING = Path(__file__).parent / "programs/training.py"


def kernels_of(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return [event for event in events if event.get("cat") == "kernel"]


def test_counts_equal_torch_profilers_and_times_are_within_two_percent(
    torch_python, tmp_path, report
):
    subprocess.run([torch_python, TRAINING, "profile", tmp_path / "theirs.json"], check=True)
    theirs = kernels_of(tmp_path / "theirs.json")
    record(tmp_path, torch_python, TRAINING, "time")
    ours = analyze(tmp_path / "run.janus")["kernels"]
    # The two demanglers space names differently, so the counts are compared without them.
    their_counts = Counter(kernel["name"] for kernel in theirs)
    assert sorted(kernel["count"] for kernel in ours) == sorted(their_counts.values())
    ratio = sum(each["total_ns"] for each in ours) / sum(each["dur"] * 1000 for each in theirs)
    report(f"{len(theirs)} kernels, taking {ratio:.4f} of the time that torch.profiler gives")
    assert ratio == pytest.approx(1, abs=0.02)


def test_training_is_slowed_by_two_percent_at_most(torch_python, tmp_path, report):
    ratios = []
    for _ in range(3):
        alone_s = float(subprocess.check_output([torch_python, TRAINING, "time"]))
        ratios.append(float(record(tmp_path, torch_python, TRAINING, "time")[1].stdout) / alone_s)
    overhead = statistics.median(ratios) - 1
    report(f"overhead on a training step of {alone_s * 1000:.1f} ms: {overhead:.2%}")
    assert overhead <= 0.02


def test_torch_profiler_draws_a_warning_and_works_with_the_switch(torch_python, tmp_path):
    command = [torch_python, TRAINING, "profile", tmp_path / "theirs.json"]
    store, _ = record(tmp_path, *command)
    assert any("--no-cupti" in warning for warning in warnings(store))
    record(tmp_path, *command, options=["--no-cupti"])
    assert kernels_of(tmp_path / "theirs.json")
