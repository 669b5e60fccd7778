"""The start-up hook, in programs that have no real PyTorch."""

import ast
import json
import os
import subprocess
import sys

import pytest

from janusmon.backends.installed import agent_path
from janusmon.capture.launcher.pytorch import hook_environment
from janusmon.model.events import Kind
from tests.support.commands import ROOT, dependency
from tests.support.watched import watch

NOTHING = {"with_stack": False, "record_shapes": False, "profile_memory": False}
WAITS = "import time\ndef load():\n    time.sleep(1.2)\nload()\n"


def _python(folder, source, python=sys.executable, **settings):
    (folder / "train.py").write_text(source)
    return watch([python, "train.py"], folder, **settings)


def test_the_users_path_follows_ours_once():
    first = hook_environment({"PYTHONPATH": "a:b"}, **NOTHING)
    assert first["PYTHONPATH"] == f"{agent_path('hook')}:a:b"
    assert hook_environment(first, **NOTHING) == first
    # An empty entry would put the current folder on the path.
    assert hook_environment({"PYTHONPATH": ""}, **NOTHING)["PYTHONPATH"] == str(agent_path("hook"))


def test_the_programs_own_sitecustomize_runs_and_its_path_is_unchanged(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("MINE = 7")
    source = "import json, sys, sitecustomize; print(json.dumps([sitecustomize.MINE, sys.path]))"
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    run = _python(tmp_path, source, environment=environment)
    plain = subprocess.check_output(
        [sys.executable, "train.py"], cwd=tmp_path, env=os.environ | environment
    )
    assert run.printed == json.loads(plain)


def test_a_broken_sitecustomize_is_reported_as_it_would_be(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import missing_module")
    run = _python(tmp_path, "", environment={"PYTHONPATH": str(tmp_path)})
    assert "No module named 'missing_module'" in run.result.stderr


def test_a_pytorch_that_does_not_fit_is_left_alone_and_named(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '9.0'\nautograd = None")
    run = _python(
        tmp_path,
        "import importlib.util as u; u.find_spec('torch'); import torch; print(torch.__loader__)",
    )
    assert "SourceFileLoader" in run.result.stdout
    assert "Operators are not recorded, as PyTorch 9.0 failed the self-test" in run.notices


@pytest.mark.parametrize("old", [False, True], ids=["this Python", "Python 3.8"])
def test_stacks_name_the_file_and_line_with_no_pytorch(tmp_path, old):
    python = dependency("python3.8") / "bin" / "python" if old else sys.executable
    run = _python(tmp_path, WAITS, python, options=["--with-stack"])
    inner, outer = (
        run.rows(Kind.FRAME, name=f"train.py{at}") for at in ("(3): load", "(4): <module>")
    )
    assert sum(row.end_ns - row.start_ns for row in inner) > 0.6e9
    for frame in inner:
        assert any(x.start_ns < frame.start_ns and frame.end_ns < x.end_ns for x in outer)
    assert "library" not in inner[0].attrs
    assert inner[0].lane.ident == inner[0].pid
    assert "Traceback" not in run.result.stderr


def test_the_sampler_is_unseen_and_follows_threads_and_forks(tmp_path):
    run = _python(
        tmp_path,
        "import multiprocessing, threading\n"
        "def wait(): threading.Event().wait(1.2)\n"
        "child = multiprocessing.get_context('fork').Process(target=wait)\n"
        "both = child, threading.Thread(target=wait)\n"
        "[each.start() for each in both], [each.join() for each in both]\n"
        "print(threading.active_count())",
        options=["--with-stack"],
    )
    assert run.printed == 1
    assert len({row.lane for row in run.rows(Kind.FRAME, name="train.py(2): wait")}) == 2
    library = [row for row in run.rows(Kind.FRAME) if row.name.startswith("threading.py")]
    assert {row.attrs["library"] for row in library} == {True}


def test_the_hook_parses_in_python_3_8():
    for path in (ROOT / "agents" / "python" / "hook").rglob("*.py"):
        assert ast.parse(path.read_text(), feature_version=(3, 8)).body


def test_the_numbers_that_python_repeats_are_the_agents():
    from janusmon.api.tensors import _RANGES_METRIC
    from janusmon.backends.installed import load_hook
    from janusmon.capture.launcher.environment import metric_bits
    from janusmon.capture.shared_memory import layout
    from janusmon.model.entities import LaneKind

    load_hook()
    from _janus_hook import core

    assert (core.MEMORY, core.TENSOR) == (Kind.MEMORY, Kind.TENSOR)
    assert (core._THREAD_LANE, core._SAMPLES_LANE) == (LaneKind.THREAD, LaneKind.SAMPLES)
    assert (core._ATTRS, core._LANE) == (layout.DefinitionKind.ATTRS, layout.DefinitionKind.LANE)
    assert metric_bits(("ranges",)) == _RANGES_METRIC
