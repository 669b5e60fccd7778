"""Converting, merging and opening several files, as a user does."""

import json
import os
import re
import shlex
import stat
import sys

import pytest

from janusmon.model.errors import JanusError
from janusmon.model.events import Kind
from janusmon.model.facts import Clock
from tests.support.commands import ROOT, analyze, janus, wait_for
from tests.support.runs import RunBuilder
from tests.support.terminal import Terminal
from tests.support.traces import kernel, label, read, span, timeline

WALL_NS = 1_700_000_000_000_000_000
SUMMARY = {
    "kernels": {
        "gemm": {"device": "cuda:0", "execution_time_us": 245.5, "utilization_percent": 87}
    },
    "transfers": {"host_to_device": {"bytes": 4096, "time_us": 2, "bandwidth_gbps": 2.048}},
}


def write(path, events, **header):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"traceEvents": events, **header}))
    return path


def record(path):
    run = RunBuilder(path)
    run.writer.pair_clocks(Clock(500_000, WALL_NS))
    run.add(Kind.KERNEL, run.stream(), "live", 500_000, 600_000)
    run.finish()
    return path


def test_merging_lines_a_trace_up_with_a_recording_by_wall_time(tmp_path):
    trace = write(tmp_path / "t.json", [kernel("imported", 30, 10)], baseTimeNanoseconds=WALL_NS)
    run = record(tmp_path / "run.janus")
    janus("profile", "import", trace, "--merge-with", run, "-o", both := tmp_path / "both.janus")
    assert timeline(read(both)) == [("live", 500_000, 600_000), ("imported", 530_000, 540_000)]
    assert stat.S_IMODE(both.stat().st_mode) == 0o600


def test_a_trace_with_no_wall_time_is_placed_at_the_start_of_the_run(tmp_path):
    trace = write(tmp_path / "t.json", [span("load", 2.5, 1, 0, 0), label("SM 0", 0)])
    run, merged = record(tmp_path / "run.janus"), tmp_path / "merged.janus"
    result = janus("profile", "import", trace, "--merge-with", run, "-o", merged)
    assert timeline(read(merged), Kind.WARP) == [("load", 500_000, 501_000)]
    assert "has no wall time" in result.stderr
    assert "assumed to be microseconds" in result.stderr


@pytest.mark.parametrize("command", ["import", "export"])
def test_an_existing_output_needs_force(tmp_path, command):
    trace, output = write(tmp_path / "t.json", [kernel("k", 1, 1)]), tmp_path / "out.json"
    output.write_text("mine")
    assert "--force" in janus("profile", command, trace, "-o", output, status=2).stderr
    assert output.read_text() == "mine"
    janus("profile", command, trace, "-o", output, "--force")
    assert timeline(read(output)) == [("k", 1000, 2000)]


def test_pipes_work_at_both_ends(tmp_path):
    text = json.dumps([kernel("k", 1, 1)])
    result = janus("profile", "export", "/dev/stdin", "--format=csv", "-o", "-", input=text)
    assert result.stdout.splitlines()[1].startswith("kernel,k,1000,2000,1000,")


def test_a_full_disk_and_a_missing_folder_get_one_line(tmp_path):
    trace = write(tmp_path / "t.json", [kernel("k", 1, 1)])
    for output, reason in (("/dev/full", "No space left"), (tmp_path / "no/x", "No such file")):
        result = janus("profile", "export", trace, "--format=csv", "-o", output, status=2)
        (line,) = result.stderr.splitlines()
        assert reason in line


def test_the_environment_in_a_trace_goes_nowhere(tmp_path):
    secret = {"HF_TOKEN": "hunter2"}
    events = [kernel("k", 1, 1, env=secret), span("main", 0, 5, environ=secret)]
    trace = write(tmp_path / "t.json", events, env=secret, metadata={"environment": secret})
    janus("profile", "import", trace, "-o", tmp_path / "t.janus")
    shown = janus("profile", "export", tmp_path / "t.janus", "--format=chrome-trace", "-o", "-")
    assert '"name":"k"' in shown.stdout
    assert "hunter2" not in shown.stdout + repr(read(trace).catalog.everything())


def test_a_summary_profile_fills_the_tables_before_and_after_conversion(tmp_path):
    (tmp_path / "profile.json").write_text(json.dumps(SUMMARY))
    janus("profile", "import", "profile.json", "-o", "p.janus", cwd=tmp_path)
    janus("profile", "export", "p.janus", "-o", "again.json", cwd=tmp_path)
    for name in ("profile.json", "p.janus", "again.json"):
        report = analyze(tmp_path / name)
        assert [(x["name"], x["total_ns"]) for x in report["kernels"]] == [("gemm", 245_500)]
        assert [(x["direction"], x["bytes"]) for x in report["transfers"]] == [("HtoD", 4096)]


def test_a_folder_keeps_files_apart_and_says_what_it_left_out(tmp_path):
    for name, duration in (("a.json", 1), (os.fsdecode(b"b\xff.json"), 2)):
        write(tmp_path / name, [kernel("k", 1, duration)])
    (tmp_path / "notes.txt").write_text("not a trace")
    (tmp_path / "empty.json").write_text("")
    janus("profile", "import", tmp_path / "a.json", "-o", tmp_path / "a.janus")
    store = read(tmp_path)
    assert (len(timeline(store)), len(store.catalog.devices)) == (2, 2)
    (warning,) = (notice.text for notice in store.notices if notice.warning)
    assert "empty.json is empty" in warning
    janus("profile", "export", tmp_path, "--format=chrome-trace", "-o", "-")


def test_a_folder_with_only_an_nsys_report_gets_the_export_command(tmp_path):
    (tmp_path / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report")
    with pytest.raises(JanusError, match=r"nsys export --type=sqlite '.*/my run\.nsys-rep'"):
        read(tmp_path)


def test_a_format_that_the_file_is_not_in_is_refused(tmp_path):
    trace = write(tmp_path / "t.json", [kernel("k", 1, 1)])
    result = janus("profile", "import", trace, "--format=nsys", "-o", tmp_path / "x", status=2)
    assert "is not in the format nsys" in result.stderr


def test_a_live_run_written_as_json_analyses_as_its_recording_does(tmp_path):
    program = (
        "import janusmon\nfor _ in range(3):\n    with janusmon.scope('load'): janusmon.step()"
    )
    (tmp_path / "train.py").write_text(program)
    janus("run", "--profile-output=profile.json", "--", sys.executable, "train.py", cwd=tmp_path)
    assert {"kernels", "transfers"} <= json.loads((tmp_path / "profile.json").read_text()).keys()
    report = analyze(tmp_path / "profile.json")
    own = [each for each in report["ranges"] if not each["name"].startswith("gc.collect")]
    assert [(each["name"], each["count"]) for each in own] == [("load", 3)]
    assert report == analyze(tmp_path / "profile.janus")


def test_the_commands_in_the_manual_run(tmp_path):
    for rank in range(2):
        header = {"distributedInfo": {"rank": rank}}
        write(tmp_path / f"traces/rank-{rank}.json", [kernel("k", 1, 1)], **header)
    write(tmp_path / "trace.json", [kernel("k", 1, 1)])
    write(tmp_path / "warps.json", [span("load", 0, 64)])
    manual = (ROOT / "docs/formats.md").read_text()
    # The CSV files would have to come from the vendors' own profilers.
    lines = "".join(re.findall(r"```sh\n(.*?)```", manual, re.S)).splitlines()
    commands = [each for each in lines if each.startswith("janus ") and ".csv" not in each]
    assert commands
    for command in commands:
        janus(*shlex.split(command, comments=True)[1:], cwd=tmp_path)


def test_a_slow_read_shows_a_progress_bar_on_a_terminal(tmp_path):
    pipe = tmp_path / "[red]trace.json"
    os.mkfifo(pipe)
    event = json.dumps(kernel("k", 1, 1)).encode() + b","
    with Terminal("profile", "import", pipe, "-o", tmp_path / "t.janus") as terminal:
        with pipe.open("wb") as file:
            file.write(b"[")
            wait_for(lambda: file.write(event * 2000) and b"Reading [red]" in terminal.written)
        assert terminal.process.wait(60) == 0
