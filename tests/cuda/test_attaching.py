"""CUPTI started, stopped and started again in a program that janus did not start."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.cuda.machine import kernels, names_of, notices, warnings
from tests.cuda.test_real_driver import environment
from tests.support.attaching import Foreign, agent_threads, attached, collecting, wait_until_left
from tests.support.commands import JANUS, wait_for

PROGRAM = """
import ctypes, os, sys
driver = ctypes.CDLL("libcuda.so.1")
def do(line):
    ctypes.CDLL(os.environ["STANDIN"]).standin_do(ctypes.create_string_buffer(line.encode()))
    ctypes.CDLL(None).fflush(None)
print("ready", flush=True)
for line in sys.stdin:
    if (result := eval(line)) is not None:
        print(result, flush=True)
"""


@contextmanager
def tracing(program, path, variables, *options):
    command = [*JANUS, "attach", str(program.pid), "-o", path, *options]
    with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as attach:
        try:
            wait_for(lambda: "janus-attach" in agent_threads(program.pid) and path.stat().st_size)
            yield
        finally:
            attach.send_signal(signal.SIGTERM)


def do(program, *lines):
    for line in lines:
        assert program.ask(f"do({line!r}) or 'done'") == "done"


def test_kernels_are_recorded_only_while_attached_and_cupti_is_left_free(machine):
    """Only janus knows where CUPTI is. The second time, CUDA has started before it comes."""
    theirs = machine.environment
    theirs["STANDIN"] = theirs.pop("JANUS_CUPTI")
    with Foreign(sys.executable, "-c", PROGRAM, env=theirs) as program:
        for name in ("first", "second"):
            path = machine.folder / f"{name}.janus"
            with tracing(program, path, machine.environment):
                if name == "first":
                    assert "janus-cupti" not in agent_threads(program.pid)
                    assert program.ask("driver.cuInit(0)") == "0"
                wait_for(lambda: "janus-cupti" in agent_threads(program.pid))
                do(program, f"kernel name={name}", "sync")
            do(program, "kernel name=between")
            assert program.ask("do('state')") == "nobody subscribes, 0 recorded"
            wait_until_left(program.pid)
            store = open_files([path]).store
            assert kernels(store) == [name]
            assert names_of(store, store.events().only(Kind.LAUNCH)) == ["cudaLaunchKernel"]
            assert [each.name for each in store.catalog.devices] == ["Stand-in a0"]
            assert "can pause the program" in notices(store)
            assert not store.losses
            assert not [each for each in warnings(store) if "CU" in each]
        program.finish()


def test_no_cupti_leaves_it_alone(machine):
    with Foreign(sys.executable, "-c", PROGRAM, env=machine.environment) as program:
        program.ask("driver.cuInit(0)")
        with tracing(program, machine.recording, machine.environment, "--no-cupti"):
            wait_for(lambda: program.ask("len(__import__('gc').callbacks)") == "1")
        assert program.ask("'cupti' in open('/proc/self/maps').read()") == "False"


@pytest.mark.parametrize("release", ["12.8", "13.0"])
def test_the_real_library_fails_to_start_each_time_and_does_no_harm(built, tmp_path, release):
    """With no GPU the real driver never starts, so the program tells the adapter that it has."""
    adapter = (
        "ctypes.CDLL(next(x for x in open('/proc/self/maps').read().split() if 's_cupti' in x))"
    )
    is_loaded = "'libjanus_cupti' in open('/proc/self/maps').read()"
    variables = environment(release)
    settings = {"JANUS_CUPTI": variables.pop("JANUS_CUPTI"), "CUDA_INJECTION64_PATH": "given"}
    with Foreign(sys.executable, "-c", PROGRAM, env=variables) as program:
        status = program.ask("driver.cuInit(0)")
        for turn in range(2):
            path = tmp_path / f"{turn}.janus"
            with collecting(path) as collector, attached(program.pid, collector, **settings):
                wait_for(lambda: program.ask(is_loaded) == "True")
                program.ask(f"{adapter}.janus_cupti_start() * 0")
            [warning] = [each for each in warnings(open_files([path]).store) if "CUPTI" in each]
            assert "CUPTI could not start (CUPTI_ERROR_" in warning
            assert settings["JANUS_CUPTI"] in warning
        assert program.ask("driver.cuInit(0)") == status
        program.finish()
