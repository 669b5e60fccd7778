"""What `monitor` and `run` accept, and what they refuse before anything starts."""

import json
import os
import resource
import socket
import subprocess
import sys
from functools import partial

import pytest

from janusmon.capture.launcher.program import resolve, with_interpreter
from janusmon.cli.options.quantities import parse_interval, parse_keep
from janusmon.session.files import open_files
from tests.support.commands import JANUS, analyze, janus, wait_for
from tests.support.terminal import Terminal

KERNEL = """
import janusmon
with janusmon.stream("s").kernel("work"):
    pass
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("no-such-program", 127, "no such program"),
        ("data.txt", 126, "not executable"),
        ("./garbage", 126, "Exec format error"),
        ("./orphan", 127, "interpreter"),
        ("model.jan", 2, "build it first"),
        ("touch ran --metrics=kernel_time,speed", 2, "janus monitor -- PROGRAM"),
        ("--metrics= touch ran", 2, "unknown metric"),
        ("--profile-interval=100 touch ran", 2, "try 100ms"),
        ("--profile-interval=0ms touch ran", 2, "1ms"),
        ("--keep=lots touch ran", 2, "try 500MB"),
        ("--max-overhead=1 touch ran", 2, "try 1%"),
        ("--max-overhead=0% touch ran", 2, "from 0.01% to 100%"),
        ("-o missing/run.janus touch ran", 2, "No such file or directory"),
        ("-o data.txt touch ran", 2, "--force"),
        ("-o . --force touch ran", 2, "folder"),
        ("-o /dev/null --force touch ran", 2, "not a regular file"),
        ("--frobnicate touch ran", 2, "--frobnicate"),
        ("", 2, "PROGRAM"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(tmp_path, arguments, status, cause):
    files = {"data.txt": "kept", "garbage": "\0", "orphan": "#!/no/such\n", "model.jan": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o644 if "." in name else 0o755)
    result = janus("monitor", *arguments.split(), status=status)
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_program_that_cannot_be_executed_is_refused_before_the_ui_opens(tmp_path):
    (tmp_path / "garbage").write_text("\0")
    (tmp_path / "garbage").chmod(0o755)
    with Terminal("monitor", "garbage") as terminal:
        assert terminal.process.wait(60) == 126
        terminal.wait_for("janus: cannot run ./garbage: Exec format error")
    assert [path.name for path in tmp_path.iterdir()] == ["garbage"]


@pytest.mark.parametrize(
    ("arguments", "theirs", "metrics"),
    [
        ("echo a --metrics=kernel_time,transfer_bw", "a", 2),
        ("echo a --metrics host --profile-interval 1s --real-time-profile", "a", 1),
        ("echo --metrics=host a", "--metrics=host a", 8),
        ("echo a -o b --force --metric=host", "a -o b --force --metric=host", 8),
        ("--metrics=host -- echo a --metrics=x", "a --metrics=x", 1),
        ("echo -- a --help", "-- a --help", 8),
    ],
)
def test_only_four_options_at_the_very_end_are_ours(tmp_path, arguments, theirs, metrics):
    assert janus("monitor", *arguments.split()).stdout == theirs + "\n"
    (recording,) = tmp_path.glob("janus-echo-*.janus")
    assert len(open_files([recording]).store.info.metrics) == metrics


def test_a_script_runs_under_the_first_python_on_path(tmp_path):
    (tmp_path / "train.py").write_text(KERNEL + "import sys; print(sys.prefix, sys.argv[1])")
    assert janus("run", "train.py", "--lr").stdout == f"{sys.prefix} --lr\n"
    (recording,) = tmp_path.glob("janus-train-*.janus")
    assert [kernel["name"] for kernel in analyze(recording)["kernels"]] == ["work"]


@pytest.mark.parametrize(
    ("line", "python"),
    [("/venv/bin/python -u", "/venv/bin/python"), ("/usr/bin/env -S A=1 python3 -u", "python3")],
)
def test_a_scripts_own_python_is_where_its_libraries_are_looked_for(tmp_path, line, python):
    (tmp_path / "train.py").write_text(f"#!{line}\n")
    (tmp_path / "train.py").chmod(0o755)
    assert with_interpreter(resolve(["train.py", "-v"])) == [python, "./train.py", "-v"]


@pytest.mark.parametrize(("given", "rank"), [("9" * 23, 5), (2**31, 5), (2**31 - 1, 2**31 - 1)])
def test_a_rank_that_is_out_of_range_is_no_rank(tmp_path, given, rank):
    variables = os.environ | {"RANK": str(given), "SLURM_PROCID": "5"}
    janus("run", "-o", "%r.janus", "true", env=variables)
    assert [path.name for path in tmp_path.iterdir()] == [f"{rank}.janus"]


@pytest.mark.parametrize("most_files", [7, 9, 11, 12, 13, 14])
def test_with_too_few_descriptors_it_runs_or_says_why_not(tmp_path, most_files):
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (most_files, most_files))
    result = janus("run", "echo", "ran", status=None, preexec_fn=limit)
    assert "Traceback" not in result.stderr
    if (result.returncode, result.stdout) != (0, "ran\n"):
        (line,) = result.stderr.splitlines()
        assert (result.returncode, list(tmp_path.iterdir())) == (125, [])
        assert "Too many open files" in line


def test_a_recording_that_was_deleted_is_not_offered():
    said = janus("run", "-o", "r.janus", "rm", "r.janus").stderr
    assert said.endswith("there is no recording to open: r.janus was moved or deleted\n")


def test_a_recording_that_is_empty_is_not_offered():
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    said = janus("run", "-o", "r.janus", "true", preexec_fn=limit).stderr
    assert said.endswith("there is no recording to open: r.janus is empty\n")


def test_arguments_and_paths_need_not_be_utf8(tmp_path):
    command = [*JANUS, "run", "-o", b"r\xff.janus", "printf", b"\xfe"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"\xfe"
    assert analyze(next(tmp_path.iterdir()))["quality"]["complete"]


@pytest.mark.parametrize(
    ("options", "seen"),
    [([], "unset"), (["--cuda-graphs=nodes"], "unset"), (["--cuda-graphs=whole"], "whole")],
)
def test_the_agent_is_told_how_to_trace_cuda_graphs(options, seen):
    script = "echo ${JANUS_CUDA_GRAPHS-unset}"
    inherited = os.environ | {"JANUS_CUDA_GRAPHS": "left over"}
    assert janus("run", *options, "sh", "-c", script, env=inherited).stdout == seen + "\n"


def test_a_program_with_no_device_work_gets_an_explanation():
    assert "No device work was recorded" in janus("run", "true").stderr


def test_the_output_name_can_hold_the_host_and_rank(tmp_path):
    janus("run", "-o", "run/%h-%r-%%.janus", "true", env=os.environ | {"SLURM_PROCID": "3"})
    assert [path.name for path in tmp_path.glob("run/*")] == [f"{socket.gethostname()}-3-%.janus"]


def test_a_json_output_is_a_trace_with_a_recording_beside_it(tmp_path):
    janus("run", sys.executable, "-c", KERNEL, "--profile-output=profile.json")
    assert list(json.loads((tmp_path / "profile.json").read_text())["kernels"]) == ["work"]
    assert analyze("profile.json")["kernels"] == analyze("profile.janus")["kernels"]


def test_status_lines_show_kernels_while_the_program_runs():
    command = [*JANUS, "monitor", "--real-time-profile", sys.executable, "-c", KERNEL + "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        assert any(b"1 kernels" in line and b"lost 0" in line for line in running.stderr)
        running.communicate(b"\n")
    assert running.returncode == 0


def test_quitting_can_stop_the_program_or_leave_it(tmp_path):
    with Terminal("monitor", "-o", "run.janus", "sleep", "200") as terminal:
        terminal.wait_for("LIVE")
        terminal.press("q")
        terminal.wait_for("leave")
        terminal.press("l")
        terminal.wait_for(f"janus attach {terminal.process.pid}")
        assert terminal.process.wait(60) == 0
    with Terminal("attach", terminal.process.pid) as again:
        again.wait_for("LIVE")
        again.press("q")
        again.wait_for("leave")
        again.press("s")
        assert again.process.wait(60) == 0
    assert wait_for(lambda: open_files([tmp_path / "run.janus"]).store.end).signal == 2


def test_quantities_are_read_as_users_type_them():
    assert [parse_interval(text) for text in ("100ms", "1.5s", "2 S")] == [
        10**8,
        15 * 10**8,
        2 * 10**9,
    ]
    assert [parse_keep(text) for text in ("2GB", "1.5g", "64MiB")] == [
        2 * 10**9,
        15 * 10**8,
        64 << 20,
    ]
