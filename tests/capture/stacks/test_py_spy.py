"""Reading real programs with py-spy, and what is said when that cannot be done."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import pairwise
from types import SimpleNamespace

import pytest

from janusmon.analysis.host.sampled import shown_name, whole_calls
from janusmon.analysis.host.threads import latest_stacks
from janusmon.capture.launcher.collector_process import CollectorProcess
from janusmon.capture.settings import Settings
from janusmon.capture.stacks import py_spy, sampling
from janusmon.capture.stacks.py_spy import NoStacks
from janusmon.capture.stacks.stamped_output import StampedOutput
from janusmon.model.events import Kind
from janusmon.session.files import open_files
from janusmon.session.live import LiveSession
from tests.support.attaching import admit_parent
from tests.support.building import compile_c
from tests.support.commands import JANUS, ROOT, analyze, dependency, janus, wait_for
from tests.support.watched import watch

STALLS = """
import ctypes, os, threading, time, janusmon
def listen(): threading.Event().wait()
def parse(password): ctypes.PyDLL(None).sleep(3)
threading.Thread(target=listen, name="<b>[red]\\x1b[2J", daemon=True).start()
for step in range(40):
    with janusmon.scope("work"): time.sleep(0.01)
    if step == 30: parse(os.environ["SECRET"])
    janusmon.step()
"""
WAITS = "import sys\ndef wait(): print(flush=True); sys.stdin.read()\nwait()"


@contextmanager
def started(source, python=sys.executable):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-c", source], preexec_fn=admit_parent, **pipes) as process:
        process.stdout.readline()
        yield process


def standing_in(tmp_path, monkeypatch, script):
    (path := tmp_path / "py-spy").write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    monkeypatch.setattr(py_spy, "find_py_spy", lambda: str(path))


def test_a_stall_that_keeps_the_gil_has_every_threads_stack_and_no_variable(tmp_path):
    run = watch([sys.executable, "-c", STALLS], tmp_path, environment={"SECRET": "hunter2"})
    (stall,) = (x for x in analyze(run.path)["findings"] if x["rule"] == "stall" and x["stacks"])
    main, other = stall["stacks"]["threads"]
    frames = ["<string>(8): <module>", "<string>(4): parse"]
    assert main == {"name": "main thread", "holds_gil": True, "frames": frames}
    assert (other["name"], other["holds_gil"]) == ("<b>[red]\x1b[2J", False)
    assert "<string>(3): listen" in other["frames"]
    assert "main thread (holds the GIL)\n    <string>(8): <module>\n" in run.result.stderr
    assert "\x1b" not in run.result.stderr
    assert "hunter2" not in repr([run.store.catalog.attrs, run.store.catalog.names])


def test_a_hang_is_announced_with_its_stacks_while_the_program_is_stuck(opencl, tmp_path):
    program = ROOT / "tests/cli/commands/programs/stuck.py"
    command = [*JANUS, "run", "--real-time-profile", "-o", tmp_path / "run.janus"]
    with subprocess.Popen([*command, sys.executable, program], stderr=subprocess.PIPE) as run:
        try:
            next(line for line in run.stderr if b"hang:" in line)
            told = [run.stderr.readline().decode() for _ in range(3)]
        finally:
            run.terminate()
            run.stderr.read()
    assert told[1:] == ["janus:   main thread\n", "janus:     stuck.py(15): <module>\n"]
    assert "stuck.py(15)" in janus("profile", "analyze", tmp_path / "run.janus").stdout


def test_sampling_goes_on_from_one_py_spy_to_the_next_and_never_stops_the_program(tmp_path):
    path = tmp_path / "run.janus"
    path.touch()
    settings = Settings("test", os.fsencode(path), owns_program=False, samples_stacks=True)

    def switches(pid):
        with open(f"/proc/{pid}/status") as status:
            return [line for line in status if "ctxt_switches" in line]

    with started(WAITS) as program, closing(CollectorProcess(settings)) as collector:
        collector.wait_until_ready()
        before = switches(program.pid)
        collector.started(program.pid)
        with closing(LiveSession(collector.view_socket)) as live:
            wait_for(lambda: live.poll() or live.store.totals().where(Kind.FRAME).count >= 4)
        assert switches(program.pid) == before
        program.stdin.close()
        collector.exited(program.wait())
        assert collector.wait_until_done()
    store = open_files([path]).store
    pieces = store.events(kinds=[Kind.FRAME])
    first, second = pieces[pieces.value == 0].rows()[:2]
    assert first.end_ns == second.start_ns
    assert all(a.end_ns <= b.start_ns for a, b in pairwise(pieces[pieces.value == 0].rows()))
    calls = whole_calls(pieces, store.catalog).rows()
    assert [shown_name(call, store.catalog) for call in calls].count("<string>: wait") == 1
    assert latest_stacks(store, None).threads[0].threads == ("main thread",)


SLOW_SPY = """
import json, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
time.sleep(0.5)
origin = time.monotonic_ns()
print("Sampling process", flush=True)
signal.sigwait([signal.SIGINT])
time.sleep(0.5)
last = time.monotonic_ns() - origin
print("Stopped sampling because Control-C pressed", flush=True)
name = f"{origin} {time.monotonic_ns() - last}"
changes = [("B", "thread (1)", 0), ("B", name, 0), ("E", name, last // 1000)]
with open(next(x[9:] for x in sys.argv if x.startswith("--output=")), "w") as file:
    place = {"tid": 1, "args": {"filename": "a.py"}}
    json.dump([{"ph": ph, "name": name, "ts": ts} | place for ph, name, ts in changes], file)
time.sleep(0.5)
"""


def test_samples_keep_their_times_though_py_spy_is_slow_to_start_stop_and_exit(
    tmp_path, monkeypatch
):
    (tmp_path / "spy.py").write_text(SLOW_SPY)
    standing_in(tmp_path, monkeypatch, f'exec {sys.executable} {tmp_path}/spy.py "$@"')
    run = py_spy.SpyRun(os.getpid(), 100, 60)
    run.wait_until_sampling()
    ((piece,),) = run.finish().values()
    earliest_ns, latest_ns = map(int, piece.name.split()[-2:])
    assert earliest_ns - 2e8 < piece.start_ns < latest_ns + 2e8


def test_the_real_py_spy_says_when_it_stops(monkeypatch):
    said, take = [], StampedOutput.take
    monkeypatch.setattr(StampedOutput, "take", lambda self: said.extend(take(self)) or said)
    with started(WAITS) as program:
        began_ns, run = time.monotonic_ns(), py_spy.SpyRun(program.pid, 100, 60)
        run.wait_until_sampling()
    wait_for(lambda: run._process.poll() is not None)
    run.finish()
    stops_ns = {at_ns for at_ns, text in said if py_spy._STOPPED in text}
    assert stops_ns and all(began_ns < each < time.monotonic_ns() for each in stops_ns)


@pytest.mark.parametrize(
    ("script", "said", "warning"),
    [
        (None, "py-spy is not installed", False),
        ("echo 'Permission Denied' >&2; exit 1", "cannot read Python stacks either", False),
        ("echo 'Error: Unsupported' >&2; exit 1", f"process {os.getpid()}: py-spy failed", True),
    ],
    ids=["missing", "denied", "failing"],
)
def test_sampling_says_why_it_has_nothing(tmp_path, monkeypatch, script, said, warning):
    standing_in(tmp_path, monkeypatch, script)
    if script is None:
        monkeypatch.setattr(sampling, "find_py_spy", lambda: None)
    notices = []
    stacks = sampling.StackSampling(SimpleNamespace(notify=notices.append), None)
    wait_for(lambda: stacks.tick([os.getpid()]) or notices)
    stacks.finish()
    (notice,) = set(notices)
    assert (said in notice.text, notice.warning) == (True, warning)


def test_an_old_pythons_main_thread_is_known_by_its_name():
    with started("import threading\n" + WAITS, dependency("python3.8") / "bin/python") as program:
        (found,) = py_spy.dump(program.pid)
    assert (found.thread.ident, found.frames[-1]) == (program.pid, ("<string>(3): wait", False))


def test_a_program_without_python_is_left_alone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert (py_spy.runs_python(other.pid), py_spy.runs_python(os.getpid())) == (False, True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "py-spy is not installed. `pip install 'janusmon.stacks.'`"),
        ("echo 'Permission Denied: Try sudo' >&2; exit 1", "--with-stack` needs no permission"),
        ("printf 'Error: Unsupported version\\n\\ntrace' >&2; exit 1", "failed: Unsupported vers"),
        ("echo '[{}]'", "janus cannot read"),
    ],
)
def test_each_refusal_is_one_line_with_what_to_do(tmp_path, monkeypatch, script, said):
    standing_in(tmp_path, monkeypatch, script)
    if script is None:
        monkeypatch.setattr(py_spy, "find_py_spy", lambda: None)
    with pytest.raises(NoStacks, match=said) as refusal:
        py_spy.dump(os.getpid())
    assert "\n" not in str(refusal.value)


def test_only_where_yama_would_refuse_does_a_program_admit_the_collector(tmp_path, monkeypatch):
    monkeypatch.setattr(py_spy, "_YAMA", level := tmp_path / "ptrace_scope")
    level.write_text("0\n")
    assert py_spy.reader_environment(1) == {}
    level.write_text("1\n")
    (source := tmp_path / "prctl.c").write_text(
        "#include <stdio.h>\n"
        "#include <linux/prctl.h>\n"
        "int prctl(int what, unsigned long pid) {\n"
        '    return what == PR_SET_PTRACER ? dprintf(1, "%lu\\n", pid) < 0 : 0; }\n'
    )
    spy = compile_c(tmp_path / "prctl.so", source, "-shared", "-fPIC")
    with closing(CollectorProcess(Settings("test"))) as collector:
        collector.wait_until_ready()
        for pid, calls in ((collector.pid, 2), (os.getpid(), 0)):
            variables = py_spy.reader_environment(pid) | {"LD_PRELOAD": str(spy)}
            forks = "import os; os.fork() and os.wait()"
            run = watch(
                ["env", *map("=".join, variables.items()), sys.executable, "-c", forks], tmp_path
            )
            assert list(map(json.loads, run.result.stdout.split())) == [pid] * calls
