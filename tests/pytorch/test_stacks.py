"""`--with-stack` leaves the program's garbage collector alone."""

import json
import os
import sys
from pathlib import Path

import pytest

from janusmon.model.events import Kind
from tests.support.commands import dependency
from tests.support.watched import watch

FINALISERS = Path(__file__).parent / "programs/finalisers.py"
# JANUS_STACK_RUNS=200 makes the first test a soak; give pytest --timeout=0 with it.
RUNS = int(os.environ.get("JANUS_STACK_RUNS", "5"))
AUDITED = """
import gc, sys, time
switches = set()
sys.addaudithook(lambda *_: switches.add(gc.isenabled()))
time.sleep(0.3)
print(int(False in switches))
"""


def _python(name):
    return dependency(name) / "bin/python"


@pytest.mark.parametrize("python", ["python3.8", "python311", "python315"])
def test_a_program_that_runs_finalisers_all_the_time_is_unharmed(tmp_path, python):
    script = f'for _ in $(seq {RUNS}); do "$@" || exit; done'
    command = ["sh", "-c", script, "sh", _python(python), FINALISERS, "0.3"]
    run = watch(command, tmp_path, ["--with-stack"])
    unharmed = {"on another thread": False, "switch changed": False}
    assert list(map(json.loads, run.result.stdout.splitlines())) == [unharmed] * RUNS
    assert len({row.pid for row in run.rows(Kind.FRAME) if row.name.endswith(": descend")}) == RUNS


@pytest.mark.parametrize("python", ["python3.8", "python311", "python315"])
def test_an_audit_hook_never_finds_the_collector_off(tmp_path, python):
    run = watch([_python(python), "-c", AUDITED], tmp_path, ["--with-stack"])
    assert run.printed == 0
    assert ("audit hook" in run.notices) == (python == "python311")
    assert python == "python311" or run.rows(Kind.FRAME, name="<string>(5): <module>")


def test_a_python_without_the_gil_is_not_sampled(tmp_path):
    command = [_python("python314t"), "-c", "import time; time.sleep(0.1)"]
    run = watch(command, tmp_path, ["--with-stack"])
    assert "without the GIL" in run.notices
    assert not run.rows(Kind.FRAME)


def test_a_deep_stack_keeps_its_outermost_frames_and_odd_names_survive(tmp_path):
    source = (
        "import time\n"
        "def down(n): return down(n - 1) if n else time.sleep(0.2)\n"
        "exec(compile('down(300)', '/a/site-packages/b/\\udcff.py', 'exec'))"
    )
    run = watch([sys.executable, "-c", source], tmp_path, ["--with-stack"])
    rows = run.rows(Kind.FRAME)
    first = next(at for at, row in enumerate(rows) if row.name.endswith(": down"))
    assert rows[first - 1].name == "b/\\udcff.py(1): <module>"
    assert [row.attrs.get("library") for row in rows[first - 1 : first + 1]] == [True, None]
    inside = [row for row in rows[first:] if row.start_ns < rows[first].end_ns]
    assert len(inside) == 128 - 2


def test_a_call_that_keeps_the_gil_has_its_own_time(tmp_path):
    source = (
        "import ctypes, time\n"
        "keep_the_gil = ctypes.PyDLL(None).usleep\n"
        "def rest(): time.sleep(0.2)\n"
        "class Parser:\n"
        "    def parse(): keep_the_gil(900_000)\n"
        "rest(); Parser.parse(); rest()"
    )
    run = watch([sys.executable, "-c", source], tmp_path, ["--with-stack"])
    rows = run.rows(Kind.FRAME, name="<string>(5): Parser.parse")
    assert sum(row.end_ns - row.start_ns for row in rows) > 0.6e9
    assert {row.value for row in rows} == {1}
