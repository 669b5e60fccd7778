"""The agent in a Python that is asleep, stuck, importing, forking or ending."""

import sys
import textwrap
from pathlib import Path

import pytest

from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.support.attaching import Foreign, attached, collecting, wait_until_left
from tests.support.commands import dependency, wait_for
from tests.support.watched import Recording, torch_python

ANSWERS = """
import gc, os, sys
print("ready", flush=True)
while line := os.read(0, 4096):
    print(eval(line), flush=True)
"""
IS_HOOKED = "len(gc.callbacks)"


def python(source, interpreter=sys.executable):
    return Foreign(interpreter, "-c", textwrap.dedent(source))


def names_seen(session, *kinds):
    session.poll()
    return {session.store.catalog.names[each] for each in session.store.events(kinds=kinds).name}


@pytest.mark.parametrize("release", ["python3.8", "python313", "python314t", "python315"])
def test_every_python_is_hooked_and_unhooked_while_it_waits(tmp_path, release):

    interpreter = dependency(release) / "bin/python3"
    with collecting(tmp_path / "run.janus") as collector, python(ANSWERS, interpreter) as program:
        for _ in range(2):
            with attached(program.pid, collector, JANUS_HOOK="with_stack"):
                wait_for(lambda: program.ask(IS_HOOKED) == "1")
                program.ask("(lambda held: gc.collect())([[] for _ in range(10**5)])")
            wait_for(lambda: program.ask(IS_HOOKED) == "0")
        main = "__import__('threading').main_thread().native_id == os.getpid()"
        assert program.ask(main) == "True"
        program.finish()
    assert Recording(tmp_path / "run.janus").causes("garbage-collection")


def test_a_program_that_ends_as_janus_attaches_keeps_its_status():
    """The lease stays, so that the end meets the agent at each stage of its start."""
    with collecting() as collector:
        for delay_ms in (0, 1, 2, 4, 8, 16, 32, 64):
            source = f"""
                import atexit, os, threading, time
                atexit.register(print, "handlers ran")
                print("ready", flush=True)
                while len(os.listdir("/proc/self/task")) == 1:
                    time.sleep(0.0005)
                time.sleep({delay_ms / 1000})
            """
            with (
                python(source) as program,
                attached(program.pid, collector, JANUS_HOOK="with_stack"),
            ):
                assert program.finish() == "handlers ran"


def test_torch_is_traced_when_it_is_imported_during_or_after_the_attach(tmp_path):
    with (
        collecting(tmp_path / "run.janus") as collector,
        python(ANSWERS, torch_python()) as program,
    ):
        session = LiveSession(collector.view_socket)
        with attached(program.pid, collector, JANUS_HOOK=""):
            wait_for(lambda: program.ask(IS_HOOKED) == "1")
        print("__import__('torch').__name__", file=program.stdin, flush=True)
        wait_for(lambda: b"libtorch_cpu" in Path(f"/proc/{program.pid}/maps").read_bytes())
        with attached(program.pid, collector, JANUS_HOOK="record_shapes"):
            assert program.stdout.readline() == "torch\n"
            wait_for(lambda: program.ask(IS_HOOKED) == "1")
            program.ask("sys.modules['torch'].ones(3).neg().shape")
            wait_for(lambda: "aten::neg" in names_seen(session, Kind.OP))
        program.ask("sys.modules['torch'].ones(3).cos().shape")
        session.close()
    run = Recording(tmp_path / "run.janus")
    assert [row.attrs["shapes"] for row in run.rows(Kind.OP, name="aten::neg")] == ["[[3]]"]
    assert "aten::cos" not in run.counts(Kind.OP)
    assert "not fit" not in run.notices


def test_operators_do_not_wait_for_the_gil(tmp_path):
    """One thread runs operators in C++, and another keeps the GIL until it has input."""
    source = """
        import ctypes, threading, time, torch
        torch.set_num_threads(1)
        spin = torch.jit.CompilationUnit('''
        def spin(x, stop):
            while float(stop + 0 * x.sum()) == 0:
                x = torch.mm(x, x).tanh()
            return x
        ''').spin
        stop = torch.zeros(1)
        thread = threading.Thread(target=spin, args=(torch.ones(200, 200), stop))
        thread.start()
        while time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) < 0.3:
            time.sleep(0.01)
        libc = ctypes.PyDLL(None)
        libc.write(1, b"ready\\n", 6)
        libc.read(0, ctypes.create_string_buffer(1), 1)
        stop += 1
        thread.join()
        print(len(__import__("gc").callbacks))
    """
    with collecting(tmp_path / "run.janus") as collector, python(source, torch_python()) as program:
        session = LiveSession(collector.view_socket)
        with attached(program.pid, collector, JANUS_HOOK=""):
            wait_for(lambda: "aten::mm" in names_seen(session, Kind.OP))
        session.close()
        assert program.finish() == "0"


def test_a_child_that_has_nothing_to_trace_gets_no_thread_and_no_hook():
    child = f"os.fork() or os._exit(len(os.listdir('/proc/self/task')) * 10 + {IS_HOOKED})"
    with collecting() as collector, python(ANSWERS) as program:
        with attached(program.pid, collector, JANUS_HOOK="with_stack"):
            wait_for(lambda: program.ask(IS_HOOKED) == "1")
            assert program.ask(f"os.waitpid({child}, 0)[1] >> 8") == "10"
        wait_until_left(program.pid)


def test_a_profile_that_the_program_begins_meanwhile_is_left_whole(tmp_path):
    source = f"import janusmon\nprofile = janusmon.profile(output={str(tmp_path / 'own.janus')!r})"
    with collecting() as collector, python(source + ANSWERS) as program:
        with attached(program.pid, collector, JANUS_HOOK=""):
            program.ask("profile.start().state")
            wait_until_left(program.pid)
        program.ask("janusmon.mark('after') or profile.stop()")
        program.finish()
    assert Recording(tmp_path / "own.janus").counts(Kind.MARK) == {"after": 1}
