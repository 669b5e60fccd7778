"""The loader's refusals, and its death, on real processes."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from janusmon.backends.installed import agent_path
from janusmon.capture.attach.lease import Lease
from janusmon.capture.attach.loading import Refusal, load
from janusmon.capture.launcher.witness import is_stopped
from tests.capture.attach.conftest import PROGRAMS
from tests.support.attaching import Foreign, agent_threads, attached, collecting
from tests.support.building import compile_c
from tests.support.commands import wait_for

WAITS = "print('ready', flush=True); __import__('sys').stdin.read(); print('done')"


def refusal_of(program):
    with closing(Lease({"JANUS_SOCKET": "/nowhere"})) as lease, pytest.raises(Refusal) as raised:
        load(program.pid, lease)
    return str(raised.value)


def run_loader(pid, library, **settings):
    command = [agent_path("janus_loader"), str(pid), library, "janus_attach_begin", "/nowhere"]
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


@pytest.mark.parametrize("kind", ["vectors", "epoll"])
def test_the_loader_may_be_killed_after_any_of_its_steps(busy, tmp_path, kind):
    dying = compile_c(tmp_path / "dying.so", "-shared", "-fPIC", PROGRAMS / "dying.c", "-ldl")
    with Foreign(busy, kind) as program:
        for step in itertools.count():
            environment = {"LD_PRELOAD": str(dying), "DIE_AT": str(step)}
            result = run_loader(program.pid, agent_path("libjanus_attach.so"), env=environment)
            if result.returncode != -signal.SIGKILL:
                break
        assert step >= 9
        assert "janus's settings" in result.stdout
        assert int(program.finish()) > 0


def test_a_library_that_does_not_load_is_explained_by_dlerror(busy):
    with Foreign(busy, "epoll") as program:
        assert "absent.so: cannot open shared object" in run_loader(program.pid, "absent.so").stdout
        program.finish()


@pytest.mark.parametrize("place", ["handler", "coroutine"])
def test_a_thread_is_not_taken_where_it_may_hold_anything(busy, place):
    with Foreign(busy, place) as program:
        assert "left as it was" in refusal_of(program)
        program.finish()


def test_a_static_program_is_refused(tmp_path):
    (source := tmp_path / "static.c").write_text(
        '#include <unistd.h>\nint main(void) { return write(1, "ready\\n", 6) - 6 + '
        "read(0, &(char){0}, 1); }"
    )
    with Foreign(compile_c(tmp_path / "static", "-static", source)) as program:
        assert "linked dynamically" in refusal_of(program)
        program.finish()


def test_a_stopped_program_is_refused_and_stays_stopped(busy):
    with Foreign(busy, "vectors") as program:
        program.send_signal(signal.SIGSTOP)
        wait_for(lambda: is_stopped(program.pid))
        assert f"kill -CONT {program.pid}" in refusal_of(program)
        assert is_stopped(program.pid)


def test_a_program_that_a_debugger_has_is_refused():
    trace_me = "__import__('ctypes').CDLL(None).ptrace(0, 0, 0, 0)"
    with Foreign(sys.executable, "-c", f"{trace_me}; {WAITS}") as program:
        assert f"({os.getpid()})" in refusal_of(program)


def test_a_denial_by_the_kernel_is_explained():
    """Root may look into anything, so both give up that right first."""
    no_right = "import ctypes; prctl = ctypes.CDLL(None).prctl"
    drop = (
        f"{no_right}; import os, sys; prctl(24, 19, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"
    )
    plain = [sys.executable, "-c", drop, sys.executable]
    with Foreign(*plain, "-c", f"{no_right}; prctl(4, 0, 0, 0, 0); {WAITS}") as program:
        result = subprocess.run(
            [*plain[:3], agent_path("janus_loader"), str(program.pid), "a", "b", "c"],
            capture_output=True,
            check=False,
        )
        assert result.stdout.strip() == b"denied"
        assert program.finish() == "done"


def test_a_collector_that_cannot_be_reached_leaves_no_thread(busy):
    with Foreign(busy, "epoll") as program:
        assert "could not reach the collector" in refusal_of(program)
        assert not agent_threads(program.pid)


def test_a_second_janus_is_refused_and_the_first_goes_on(busy):
    with collecting() as first, Foreign(busy, "epoll") as program, attached(program.pid, first):
        assert "Another janus" in refusal_of(program)
        assert agent_threads(program.pid) == ["janus-attach"]
