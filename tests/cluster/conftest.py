import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from janusmon.capture.sockets import live_runs
from tests.support.commands import JANUS, wait_for


@pytest.fixture(scope="session")
def programs():
    return Path(__file__).parent / "programs"


@pytest.fixture
def paced_run(programs, tmp_path):
    """Starts `janus run` on a program that does ten steps for each call of what it yields."""

    @contextmanager
    def start(*options):
        program = [sys.executable, programs / "paced.py", "--on-input"]
        command = [*JANUS, "run", "-o", tmp_path / "run.janus", *options, *program]
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as run:
            wait_for(live_runs)
            yield lambda: run.stdin.write(b"\n")
        assert run.returncode == 0

    return start
