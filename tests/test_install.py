"""janusmon installed as users install it, away from the checkout."""

import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import ROOT, dependency

pytestmark = pytest.mark.timeout(900)


def run(*command, **settings):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def install_and_run_the_demo(python, requirement, folder):
    run(python, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--no-compile", requirement)
    janus = folder / "venv/bin/janus"
    summary = run(janus, "demo", "--seconds=2", "-o", "demo.janus", cwd=folder).stderr
    assert "The demo runs on CPU (NumPy)" in summary
    assert "box_blur" in summary
    run(
        janus,
        "profile",
        "analyze",
        "demo.janus",
        "--output=report.html",
        "--format=html",
        cwd=folder,
    )
    assert "box_blur" in (folder / "report.html").read_text()
    assert "kernels" in run(janus, "replay", "demo.janus", "--speed=2", cwd=folder).stderr
    assert os.listdir(run(janus, "doctor", "--include-dir").stdout.strip())


@pytest.fixture
def oldest_python():
    """Also marks these tests as deep ones: they fetch packages, and take minutes."""
    return dependency("python311") / "bin/python"


def test_one_wheel_serves_the_oldest_and_a_newer_python(oldest_python, tmp_path):
    run(oldest_python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*-cp311-abi3-*.whl")
    files = [Path(name) for name in zipfile.ZipFile(wheel).namelist()]
    assert {file.parts[0].partition("-")[0] for file in files} == {"janusmon"}
    assert Path("janusmon/_themes/dark.toml") in files
    install_and_run_the_demo(dependency("python313") / "bin/python", wheel, tmp_path)


def test_a_git_url_installs(oldest_python, tmp_path):
    install_and_run_the_demo(oldest_python, f"git+file://{ROOT}", tmp_path)
