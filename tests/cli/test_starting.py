"""Every way of starting janus works, and keeps the program's Python settings out of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import INSTALLED, JANUS, analyze

ENTRY_POINT = [sys.executable, "-c", "from janusmon.cli.main import main; main()"]


def run(*command, **settings):
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


def copy_installed(folder, first_line):
    """The command as an installer that wrote `first_line` would leave it."""
    script = INSTALLED.with_name("_janus_start.py")
    (folder / script.name).write_text(f"{first_line}\n" + script.read_text().partition("\n")[2])
    return shutil.copy(INSTALLED, folder)


@pytest.mark.parametrize("start", [[INSTALLED], JANUS, ENTRY_POINT], ids=["janus", "-m", "main"])
def test_each_way_in_records_and_gives_the_programs_status(tmp_path, start):
    assert run(*start, "run", "-o", tmp_path / "r.janus", "sh", "-c", "exit 3").returncode == 3
    assert analyze(tmp_path / "r.janus")["quality"]["complete"]


@pytest.mark.parametrize("start", [[INSTALLED], JANUS], ids=["janus", "-m"])
def test_no_process_of_janus_imports_the_programs_modules(tmp_path, start):
    for name in ("queue", "numpy", "click", "msgspec", "socket", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(99)")
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = run(*start, "run", "-o", "r.json", "true", cwd=tmp_path, env=variables)
    assert result.returncode == 0, result.stderr
    assert analyze(tmp_path / "r.json")["quality"]["complete"]


def test_an_installer_may_add_a_flag_to_the_first_line(tmp_path):
    janus = copy_installed(tmp_path, f"#!{sys.executable} -E")
    assert run(janus, "--version").stdout.startswith("janus, version")


def test_the_environment_may_be_in_the_middle_of_a_chain_of_links(tmp_path):
    for name in ("cache", "venv", "bin"):
        (tmp_path / name).mkdir()
    os.remove(copy_installed(tmp_path / "venv", f"#!{sys.executable}"))
    (tmp_path / "venv/janus").symlink_to(copy_installed(tmp_path / "cache", "#!python"))
    (tmp_path / "bin/janus").symlink_to("../venv/janus")
    assert run("bin/janus", "--version", cwd=tmp_path).stdout.startswith("janus, version")


def test_where_the_first_line_names_a_shell_the_python_beside_it_is_used(tmp_path):
    janus = copy_installed(tmp_path, "#!/bin/sh")
    result = run(janus, "--version")
    assert result.returncode == 125
    assert result.stderr == f"janus: cannot start: {tmp_path}/python3: No such file or directory\n"
    (tmp_path / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    assert run(janus, "--version").stdout.startswith("janus, version")


@pytest.mark.parametrize("threads", [None, "3"])
def test_the_program_gets_the_users_count_of_blas_threads(tmp_path, threads):
    variables = {name: value for name, value in os.environ.items() if "BLAS" not in name}
    variables |= {"OPENBLAS_NUM_THREADS": threads} if threads else {}
    command = "run", "-o", tmp_path / "r.janus", "printenv", "OPENBLAS_NUM_THREADS"
    assert run(*JANUS, *command, env=variables).stdout.split() == [threads] * bool(threads)
