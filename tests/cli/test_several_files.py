"""Folders and outputs as users really have them: conversions, copies, and other runs."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from janusmon.model.events import Kind
from tests.support.commands import analyze, janus
from tests.support.runs import RunBuilder
from tests.support.traces import kernel, label, read, span, timeline

WALL_NS = 1_700_000_000_000_000_000


def write(path, events, **header):
    path.write_text(json.dumps({"traceEvents": events, **header}))
    return path


def summary(path, **times_us):
    kernels = {
        name: {"execution_time_us": time, "device": "gpu0", "utilization_percent": 87}
        for name, time in times_us.items()
    }
    path.write_text(json.dumps({"kernels": kernels, "transfers": {"h2d": {"time_us": 1}}}))
    return path


def kernel_times(path):
    return {row["name"]: row["total_ns"] for row in analyze(path)["kernels"]}


def test_ranks_count_once_beside_their_import_and_exports(tmp_path):
    for rank in range(2):
        write(tmp_path / f"{rank}.json", [kernel("k", 5, 2)], distributedInfo={"rank": rank})
    janus("profile", "import", tmp_path, "-o", tmp_path / "job.janus")
    janus("profile", "export", tmp_path, "-o", tmp_path / "perfetto.json.gz")
    janus("profile", "export", tmp_path, "--format=pytorch-profiler", "-o", tmp_path / "hta")
    shutil.copy(tmp_path / "job.janus", tmp_path / "backup.janus")
    store = read(tmp_path)
    assert timeline(store) == [("k", 5000, 7000)] * 2
    assert len(store.catalog.devices) == 2
    assert sum("was read in place of" in notice.text for notice in store.notices) == 6


def test_a_recording_counts_once_beside_its_export_and_another_run_still_counts(tmp_path):
    for name, end_ns in (("a", 600), ("b", 601)):
        run = RunBuilder(tmp_path / f"{name}.janus")
        run.add(Kind.KERNEL, run.stream(), "k", 500, end_ns)
        run.finish()
    janus("profile", "export", tmp_path / "a.janus", "-o", tmp_path / "trace.json")
    assert kernel_times(tmp_path) == {"k": 201}


def test_other_profilers_files_all_count_however_alike(tmp_path):
    for name in ("a.json", "b.json"):
        write(tmp_path / name, [kernel("k", 5, 2)])
    assert kernel_times(tmp_path) == {"k": 4000}


def test_summaries_add_up_and_their_conversions_do_not(tmp_path):
    first = summary(tmp_path / "a.json", gemm=2, relu=1)
    summary(tmp_path / "b.json", gemm=3)
    janus("profile", "import", first, "-o", tmp_path / "copy.janus")
    assert kernel_times(tmp_path) == {"gemm": 5000, "relu": 1000}
    janus("profile", "import", tmp_path, "-o", tmp_path / ".all.janus")
    assert kernel_times(tmp_path / ".all.janus") == {"gemm": 5000, "relu": 1000}


def test_a_summary_beside_a_timeline_is_said_to_be_left_out(tmp_path):
    summary(tmp_path / "totals.json", gemm=2)
    write(tmp_path / "trace.json", [kernel("k", 5, 2)])
    assert any("leave out totals.json" in text for text in analyze(tmp_path)["notices"])


@pytest.mark.parametrize(("hours", "warned"), [(0, False), (49, True)])
def test_files_from_different_days_get_a_warning(tmp_path, hours, warned):
    for name, base_ns in (("a", WALL_NS), ("b", WALL_NS + hours * 3600 * 10**9)):
        write(tmp_path / f"{name}.json", [kernel(name, 5, 2)], baseTimeNanoseconds=base_ns)
    assert any("lie 2 days" in notice.text for notice in read(tmp_path).notices) == warned


def test_the_format_and_unit_of_an_import_leave_what_it_is_merged_with_alone(tmp_path):
    run = write(tmp_path / "profile.json", [kernel("k", 0, 2)])
    warps = write(tmp_path / "warps.json", [span("load", 0, 700)])
    options = "--format=warp-trace", "--time-unit=ns", f"--merge-with={run}"
    janus("profile", "import", warps, *options, "-o", tmp_path / "both.json")
    assert "traceEvents" in json.loads((tmp_path / "both.json").read_text())
    store = read(tmp_path / "both.json")
    assert timeline(store, Kind.KERNEL) == [("k", 0, 2000)]
    assert timeline(store, Kind.WARP) == [("load", 0, 700)]


def test_a_report_is_what_its_name_says(tmp_path):
    trace = write(tmp_path / "t.json", [kernel("gemm", 5, 2)])
    for stdout in ("-", "/dev/stdout"):
        assert "gemm" in janus("profile", "analyze", trace, "-o", stdout, cwd=tmp_path).stdout
    janus("profile", "analyze", trace, "-o", tmp_path / "r.json.gz")
    assert json.loads(gzip.decompress((tmp_path / "r.json.gz").read_bytes()))["busy_ns"] == 2000
    for topic, name in (("streams", "x.svg"), ("memory", "x.png"), ("graph", "x.csv")):
        result = janus("debug", topic, trace, "-o", name, status=2, cwd=tmp_path)
        assert "this command writes" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.json.gz", "t.json"]


def test_a_summary_shows_its_utilization_and_claims_nothing_of_a_timeline(tmp_path):
    path = summary(tmp_path / "p.json", gemm=2)
    shown = janus("profile", "analyze", path, "--focus=utilization").stdout
    assert shown.split()[-3:] == ["gemm", "gpu0", "87%"]
    assert "takes a timeline" in janus("profile", "analyze", path, "--focus=fusion").stdout
    assert "None is on a timeline" in janus("debug", "memory", path, "--track-transfers").stdout
    result = janus("profile", "export", path, "-o", tmp_path / "p.csv", status=2)
    assert "holds only totals" in result.stderr


@pytest.mark.parametrize("focus", ["kernels", "utilization"])
def test_a_trace_of_warps_answers_with_its_sections(tmp_path, focus):
    trace = write(tmp_path / "t.json", [span("load_A", 2.5, 1, 0, 0), label("SM 0", 0)])
    assert "load_A" in janus("profile", "analyze", trace, f"--focus={focus}").stdout


@pytest.mark.parametrize("step_us", [50, 900_000])
def test_stray_operators_outside_the_profilers_steps_are_not_steps(tmp_path, step_us):
    stray = [span("aten::empty", step_us + 3 * n, 1, cat="cpu_op") for n in range(1, 7)]
    step = span("ProfilerStep#5", 0, step_us, cat="user_annotation")
    found = analyze(write(tmp_path / "t.json", [step, *stray]))["in_window"]
    assert found["steps"] is None
    assert bool(found["devices"]) == (step_us == 50)


def test_a_replay_says_how_long_it_lasts_and_leaves_no_socket_when_terminated(tmp_path):
    trace = write(tmp_path / "t.json", [kernel("k", 0, 1_000_000_000)])
    command = [Path(sys.executable).with_name("janus"), "replay", trace, "--speed=2"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as replay:
        line = replay.stderr.readline()
        replay.terminate()
    assert "for 500 s" in line
    assert replay.returncode == 143
    assert not Path(line.split()[-1]).exists()
