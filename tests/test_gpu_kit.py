"""The GPU kit, on a machine with no network, no GPU, and only NumPy and PyTorch."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, analyze, dependency, need

GROUPS = runpy.run_path(str(ROOT / "scripts/gpu_kit/run.py"))["GROUPS"]
# Tests that stand for a group's own, to show what the kit makes of each ending.
ENDINGS = """
import os, signal, time
def test_passes(record_property): record_property("figure", "1.5 times")
def test_fails(tmp_path):
    (tmp_path / "run.janus").write_text("evidence")
    raise ValueError("the reason")
def test_passes_later(tmp_path): (tmp_path / "run.janus").write_text("other")
def test_hangs():
    os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(600)
def test_is_never_reached(): pass
"""


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    dependency("gpu-machine")
    folder = tmp_path_factory.mktemp("gpu") / "the kit"
    subprocess.run([sys.executable, ROOT / "scripts/gpu_kit/pack.py", folder], check=True)
    return folder


def run_offline(kit, *arguments):
    """With an empty environment, and in a network namespace that has no interface up."""
    python = dependency("gpu-machine") / "bin/python"
    offline = [need("unshare"), "--map-root-user", "--net"]
    command = [*offline, python, kit / "run.py", *arguments]
    environment = {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_each_file_of_gpu_tests_is_in_one_group():
    grouped = [f"test_{name}.py" for names in GROUPS.values() for name in names]
    assert sorted(grouped) == sorted(path.name for path in ROOT.glob("tests/gpu/test_*.py"))


def test_the_tree_and_the_kit_are_under_25_mib(kit):
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    paths = [*(ROOT / name for name in tracked), *kit.rglob("*")]
    assert sum(path.stat().st_size for path in paths if path.is_file()) < 25 << 20


@pytest.mark.timeout(900)
def test_it_installs_and_every_gpu_test_is_collected_and_skips(kit, tmp_path):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine may have a GPU")
    result = run_offline(kit, *GROUPS, "-o", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    results = "".join((tmp_path / f"{group}.txt").read_text() for group in GROUPS)
    assert result.stdout == results
    assert results.count("janus doctor exited with 0") == len(GROUPS)
    assert re.search(r"Python 3\.12\.\d+, numpy [\d.]+, torch [\d.]+\n", results)
    collect = [sys.executable, "-m", "pytest", "--collect-only", "-q", "tests/gpu"]
    listed = subprocess.check_output(collect, cwd=ROOT, text=True)
    expected = re.findall(r"^tests/gpu/(.*::.*)", listed, re.MULTILINE)
    skipped = re.findall(r"^skipped +\d+ s  (.*): there is no \w+ GPU$", results, re.MULTILINE)
    assert expected
    assert sorted(skipped) == sorted(expected)
    assert analyze(tmp_path / "core.janus")["kernels"]


def test_a_group_cut_short_keeps_its_results_and_the_first_failures_recording(kit, tmp_path):
    copy = shutil.copytree(kit, tmp_path / "kit")
    (copy / "tests/gpu/conftest.py").unlink()
    (copy / "tests/gpu/test_warp.py").write_text(ENDINGS)
    assert run_offline(copy, "warp", "-o", tmp_path).returncode == 128 + 15
    results = re.sub(r" +(\d+ s +)?", " ", (tmp_path / "warp.txt").read_text())
    assert "passed test_warp.py::test_passes\n 1.5 times\n" in results
    assert "failed test_warp.py::test_fails: the reason\n" in results
    assert "unfinished test_warp.py::test_is_never_reached\n" in results
    assert "2 passed, 1 failed, 2 unfinished" in results
    assert (tmp_path / "warp.janus").read_text() == "evidence"


@pytest.mark.parametrize(
    ("python", "said"), [("python3.8", "3.11 or later"), ("python311", "gpu-kit KIT_PYTHON=3.11")]
)
def test_another_python_is_refused_in_one_line(kit, tmp_path, python, said):
    command = [dependency(python) / "bin/python", kit / "run.py", "core", "-o", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert said in line
