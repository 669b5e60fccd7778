"""`janus attach PID --trace`, as a user runs it."""

import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from itertools import product

import psutil
import pytest

from janusmon.capture import sockets
from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.support.attaching import (
    PR_SET_PTRACER,
    Foreign,
    agent_threads,
    is_recording,
    wait_until_left,
)
from tests.support.commands import JANUS, ROOT, janus, wait_for
from tests.support.terminal import Terminal
from tests.support.watched import Recording, torch_python

TRAINING = ROOT / "tests/capture/attach/programs/training.py"
WAITS = "print('ready', flush=True); __import__('sys').stdin.read()"
# A launcher that has nothing to trace, and runs each line of its input as Python in a new child.
LAUNCHER = """
import subprocess, sys
print("ready", flush=True)
children = []
for line in sys.stdin:
    children.append(subprocess.Popen([sys.executable, "-c", line], stdin=-1, stdout=-1))
    children[-1].stdout.readline()
    print(children[-1].pid, flush=True)
for child in children:
    child.communicate()
    assert child.returncode == 0
"""
MARKS = (
    f"import ctypes; ctypes.CDLL(None).prctl({PR_SET_PTRACER}, {os.getpid()}, 0, 0, 0); "
    "import janusmon, select; print(flush=True); "
    "[janusmon.mark('{}') for _ in iter(lambda: select.select([0], [], [], 0.01)[0], [0])]"
)


@pytest.fixture(scope="module")
def training():
    with Foreign(torch_python(), TRAINING, "workers") as program:
        yield program
        assert int(program.finish()) > 1


def start(pid, path, *options):
    command = [*JANUS, "attach", str(pid), "-o", path, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def until_recorded(condition):
    with closing(LiveSession(*wait_for(sockets.live_runs))) as session:
        wait_for(lambda: session.poll() or condition(session.store))


def is_off(training):
    wait_until_left(training.pid)
    return training.ask("originals() == at_first") == "True"


def test_training_and_its_forked_workers_are_recorded_until_ctrl_c(training, tmp_path):
    def is_enough(store):
        workers = {each.pid for each in store.catalog.sources} - {training.pid}
        return store.totals().where(Kind.STEP).count > 40 and len(workers) > 1

    with start(training.pid, tmp_path / "run.janus", "--record-shapes", "--with-stack") as attach:
        until_recorded(is_enough)
        os.killpg(attach.pid, signal.SIGINT)
        said = attach.communicate()[1]
    assert attach.returncode == -signal.SIGINT
    assert said.count("it does not see") == 1
    assert "going by step marks" in said
    assert "recorded; open it with" in said
    assert is_off(training)
    run = Recording(tmp_path / "run.janus")
    assert run.store.info.attached
    assert (run.store.end.cut, run.store.end.exit_code) == (False, None)
    shapes = {row.attrs.get("shapes") for row in run.rows(Kind.OP, name="aten::linear")}
    assert shapes == {"[[4, 8], [8, 8], [8]]", "[[4, 8], [1, 8], [1]]"}
    assert {row.pid for row in run.rows(Kind.OP, name="aten::stack")} - {training.pid}
    assert run.counts()["Sequential"] >= 40
    assert any("train" in name for name in run.counts(Kind.FRAME))
    assert run.counts(Kind.GAUGE)


def test_the_ui_shows_operators_and_quitting_detaches(training, tmp_path):
    with Terminal("attach", training.pid, "-o", tmp_path / "run.janus") as terminal:
        terminal.wait_for("Sequential")
        terminal.press("q")
        assert terminal.process.wait() == 0
        terminal.wait_for("recorded; open it with")
    assert is_off(training)


@pytest.mark.parametrize(
    ("moment", "number"),
    [
        *product(["collector", "loader", "tracing"], [signal.SIGINT, signal.SIGKILL]),
        ("collector dies", signal.SIGKILL),
    ],
)
def test_a_signal_at_any_stage_leaves_the_program_untraced(training, tmp_path, moment, number):
    def child(mark):
        for each in psutil.Process(attach.pid).children():
            with suppress(psutil.Error):
                if mark in " ".join(each.cmdline()):
                    return each
        return None

    with start(training.pid, tmp_path / "run.janus") as attach:
        collector = wait_for(lambda: child("collector"))
        if moment == "loader":
            while not (child("janus_loader") or is_recording(training.pid)):
                assert attach.poll() is None
        elif moment != "collector":
            wait_for(lambda: training.ask("originals() == at_first") == "False")
        collector.kill() if moment == "collector dies" else os.killpg(attach.pid, number)
        said = attach.communicate()[1]
    assert "Traceback" not in said
    assert ("collector stopped early" in said) == (moment == "collector dies")
    wait_for(lambda: is_off(training))


def test_children_are_traced_whenever_they_start_and_their_launcher_is_left_alone(tmp_path):
    def has_marks(*wanted):
        def check(store):
            names = store.events(kinds=[Kind.MARK]).name
            return {store.catalog.names[each] for each in names} == set(wanted)

        return check

    with Foreign(sys.executable, "-c", LAUNCHER) as launcher:
        children = [launcher.ask(MARKS.format("early"))]
        with start(launcher.pid, tmp_path / "run.janus") as attach:
            until_recorded(has_marks("early"))
            children.append(launcher.ask(MARKS.format("late")))
            until_recorded(has_marks("early", "late"))
            attach.terminate()
            assert "recorded; open it with" in attach.communicate()[1]
        assert not any(map(is_recording, children))
        assert b"libjanus" not in (ROOT / f"/proc/{launcher.pid}/maps").read_bytes()
        launcher.finish()


def test_a_rank_is_told_that_max_overhead_may_not_keep_in_step(tmp_path):
    with Foreign(sys.executable, "-c", WAITS, env=os.environ | {"RANK": "3"}) as program:
        options = "--duration=1ms", "--max-overhead=1%"
        assert "different steps" in janus("attach", program.pid, *options, cwd=tmp_path).stderr


def test_a_duration_detaches_and_so_does_the_programs_end(tmp_path):
    with Foreign(sys.executable, "-c", WAITS) as program:
        janus("attach", program.pid, "--duration=0.2s", cwd=tmp_path)
        assert len(list(tmp_path.glob("janus-python*.janus"))) == 1
        assert not is_recording(program.pid)
        with start(program.pid, tmp_path / "run.janus") as attach:
            wait_for(lambda: is_recording(program.pid))
            program.finish()
            assert "recorded; open it with" in attach.communicate()[1]
    assert attach.returncode == 0
    assert not Recording(tmp_path / "run.janus").store.end.cut


@pytest.mark.parametrize(
    ("prelude", "cause"),
    [
        ("import os; print('ready', flush=True); os.kill(os.getpid(), 19)", "is stopped"),
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))", "ulimit"),
    ],
)
def test_a_refusal_says_why_and_records_gauges(tmp_path, prelude, cause):
    with Foreign(sys.executable, "-c", f"{prelude}; {WAITS}") as program:
        with start(program.pid, tmp_path / "run.janus") as attach:
            assert cause in attach.stderr.readline()
            until_recorded(lambda store: len(store.events(kinds=[Kind.GAUGE])))
            attach.terminate()
            attach.communicate()
        assert not agent_threads(program.pid)
    run = Recording(tmp_path / "run.janus")
    assert cause in run.notices
    assert "ops" not in run.store.info.metrics


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--trace"], "need the PID"),
        ([4194305, "--with-stack"], "need --trace"),
        ([4194305, "--duration=soon"], "try 30s"),
        ([4194305, "--trace"], "no process 4194305"),
    ],
)
def test_bad_usage_gets_one_line(tmp_path, arguments, words):
    command = [sys.executable, "-m", "janusmon", "attach", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_max_overhead_leaves_steps_untraced_and_ends_with_its_attach(training, tmp_path):
    def untraced(store):
        return store.totals().where(Kind.UNTRACED).count

    for name, option, is_enough in (
        ("some", "--max-overhead=0.01%", lambda store: untraced(store) > 5),
        ("all", "--trace", lambda store: store.totals().where(Kind.STEP).count > 40),
    ):
        with start(training.pid, tmp_path / f"{name}.janus", option) as attach:
            until_recorded(is_enough)
            attach.terminate()
            attach.communicate()
    whole = Recording(tmp_path / "all.janus")
    assert not untraced(whole.store)
    assert whole.counts(Kind.OP)["aten::linear"] >= 2 * 39
    assert is_off(training)
