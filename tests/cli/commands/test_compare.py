import csv
import gzip
import json
import sys
from pathlib import Path

import pytest

from tests.support.commands import janus
from tests.support.programs import MS, Program

PIPELINE = Path(__file__).parent / "programs/pipeline.py"
DESCRIBES = """
import sys, numpy, janusmon
values = numpy.linspace(-1, 1, 101, dtype="float32") + float(sys.argv[1])
with janusmon.stream("cpu").kernel("cast"):
    janusmon.tensor("values", values.astype(sys.argv[2]))
"""


def compared(*arguments, status=0):
    result = janus("profile", "compare", *arguments, "--format=json", status=status)
    return json.loads(result.stdout)


def test_two_real_runs_are_compared_step_by_step(opencl, tmp_path):
    """Load changes real times, so the `gate` benchmark judges the verdicts on them."""
    old, new = tmp_path / "old", tmp_path / "new"
    for path in (old, new):
        janus("run", "-o", path, sys.executable, PIPELINE, "--steps=30")
    found = compared(old, new)
    assert found["per_step"]
    calls = {each["name"]: (each["old_count"], each["new_count"]) for each in found["kernels"]}
    assert calls == {"blur": (1, 1), "sharpen": (1, 1)}
    assert compared(old, old, "--fail-above=5%")["passed"]


def test_the_gate_passes_the_same_program_and_names_a_planted_slowdown(tmp_path):
    for name, blur_ns in ("old", 5 * MS), ("same", 5 * MS), ("slow", 7 * MS):
        run = Program(tmp_path / name)
        for _ in range(30):
            run.step()
            run.launch("blur", blur_ns)
            run.launch("sharpen", 5 * MS)
            run.sync()
        run.finish()
    assert compared(tmp_path / "old", tmp_path / "same", "--fail-above=5%")["passed"]
    found = compared(tmp_path / "old", tmp_path / "slow", "--fail-above=5%", status=1)
    assert found["passed"] is False
    assert "blur" in found["failures"][0]


def test_a_real_trace_that_is_stretched_by_a_fifth_fails(traces, tmp_path):
    old = traces / "kineto/v100-resnet50-2021.json.gz"
    trace = json.loads(gzip.decompress(old.read_bytes()))
    origin = min(event["ts"] for event in trace["traceEvents"] if event.get("ph") == "X")
    for event in trace["traceEvents"]:
        event["ts"] = origin + round((event.get("ts", origin) - origin) * 1.2)
        event["dur"] = round(event.get("dur", 0) * 1.2)
    (tmp_path / "new.json").write_text(json.dumps(trace))
    found = compared(old, tmp_path / "new.json", "--fail-above=5%", status=1)
    assert found["step"]["new_ns"] / found["step"]["old_ns"] == pytest.approx(1.2, abs=0.001)
    assert "kernels, led by" in found["failures"][0]
    assert compared(old, tmp_path / "new.json", "--fail-above=25%")["passed"]
    assert compared(old, tmp_path / "new.json")["passed"] is None


def test_real_arrays_are_held_to_the_tolerance(tmp_path):
    for name, *arguments in ("old", 0, "float32"), ("half", 0, "float16"), ("off", 0.05, "float32"):
        janus("run", "-o", tmp_path / name, sys.executable, "-c", DESCRIBES, *arguments)
    text = janus(
        "profile", "compare", tmp_path / "old", tmp_path / "half", "--tolerance=0.01"
    ).stdout
    assert "float32 → float16" in text
    [values] = compared(tmp_path / "old", tmp_path / "off", "--tolerance=1%", status=1)["tensors"]
    assert values["difference"] == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("format", ["text", "markdown", "csv", "json"])
def test_the_warning_that_runs_are_not_comparable_comes_first(traces, format):
    runs = "a100-triton.json.gz", "mi250-toy.json.gz"
    text = janus("profile", "compare", *runs, f"--format={format}", cwd=traces / "kineto").stdout
    _title, *lines = [line for line in text.splitlines() if line and line != '  "warnings": [']
    assert "The runs are not comparable: the old one ran on" in lines[0]


def test_names_stay_text(traces):
    path = traces / "awkward/names-are-text.json"
    text = janus("profile", "compare", path, path).stdout
    assert "[bold]gemm[/x" in text
    assert "\x1b" not in text
    lines = janus("profile", "compare", path, path, "--format=csv").stdout.splitlines()
    assert "'=1+2 \\x1b[2J<b>scale</b>" in [row["kernel"] for row in csv.DictReader(lines)]


@pytest.mark.parametrize("limit", ["5", "0.05", "-5%", "nan%", "five"])
def test_a_limit_that_is_not_a_percentage_is_refused(limit):
    result = janus("profile", "compare", "old", "new", f"--fail-above={limit}", status=2)
    assert "such as 5%" in result.stderr


def test_profiles_that_have_only_totals_are_compared(tmp_path):
    for name, time_us in ("old", 100), ("new", 120):
        profile = {"kernels": {"gemm": {"execution_time_us": time_us}}, "transfers": {}}
        (tmp_path / f"{name}.json").write_text(json.dumps(profile))
    found = compared(tmp_path / "old.json", tmp_path / "new.json", "--fail-above=5%", status=1)
    assert "kernel gemm (+20.0 µs, +20.0%)" in found["failures"][0]
