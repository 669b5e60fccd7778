"""The stacks of programs that janus did not start."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

from janusmon.analysis.host.threads import latest_stacks
from janusmon.capture import sockets
from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.support.attaching import PR_SET_PTRACER, Foreign
from tests.support.commands import JANUS, janus, wait_for

KEEPS_THE_GIL = """
import ctypes, threading
def listen(): threading.Event().wait()
def parse(): ctypes.PyDLL(None).getchar()
threading.Thread(target=listen, name="listener", daemon=True).start()
print("ready", flush=True)
parse()
"""


@contextmanager
def attaching(pid, path):
    """Gives the live run, and then ends it as Ctrl-C does."""
    command = [*JANUS, "attach", str(pid), "-o", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as attach:
        try:
            attach.stderr.readline()
            with closing(LiveSession(*wait_for(sockets.live_runs))) as live:
                yield live
        finally:
            attach.send_signal(signal.SIGINT)
            attach.communicate()


def innermost_frames(live):
    live.poll()
    found = latest_stacks(live.store, None)
    return {each.frames[-1].name for each in found.threads} if found else set()


def test_a_program_that_is_stuck_with_the_gil_has_every_threads_stack(tmp_path):
    with Foreign(sys.executable, "-c", KEEPS_THE_GIL) as program:
        with attaching(program.pid, path := tmp_path / "run.janus") as live:
            wait_for(lambda: "<string>(4): parse" in innermost_frames(live))
        assert program.finish() == ""
    report = janus("profile", "analyze", path, "--focus=host").stdout
    assert all(each in report for each in ("<string>(3): listen", "<string>(4): parse", "listener"))


HAS_A_WORKER = """
import os, sys, time
def work():
    while os.getppid() == parent: time.sleep(0.003); rest()
def rest(): time.sleep(0.003)
parent = os.getpid()
os.fork() or (work(), os._exit(0))
print("ready", flush=True)
sys.stdin.read()
"""


def test_a_program_that_cannot_be_traced_has_its_stacks_and_comes_before_its_worker(tmp_path):
    admits = "import ctypes, os\nos.register_at_fork(after_in_child=lambda: "
    admits += f"ctypes.CDLL(None).prctl({PR_SET_PTRACER}, ctypes.c_long({os.getpid()}), 0, 0, 0))"
    with Foreign(sys.executable, "-c", admits + HAS_A_WORKER) as program:
        program.send_signal(signal.SIGSTOP)
        with attaching(program.pid, path := tmp_path / "run.janus") as live:
            wait_for(lambda: live.poll() or len(sampled_lanes(live)) == 2)
        program.send_signal(signal.SIGCONT)
        assert program.finish() == ""
    report = janus("profile", "analyze", path, "--focus=host").stdout
    assert f"Flame of main thread of process {program.pid}" in report
    assert "Kernels were not traced" in report and "is stopped" in report


def sampled_lanes(live):
    return set(live.store.totals().where(Kind.FRAME).lane.tolist())


def test_a_shell_that_becomes_python_later_is_sampled(tmp_path):
    script = 'echo ready; read line; exec "$0" -c "$1"'
    with Foreign("sh", "-c", script, sys.executable, KEEPS_THE_GIL) as program:
        with attaching(program.pid, tmp_path / "run.janus") as live:
            wait_for(lambda: live.poll() or live.store.totals().count)
            assert program.ask("go") == "ready"
            wait_for(lambda: "<string>(4): parse" in innermost_frames(live))
        assert program.finish() == ""
