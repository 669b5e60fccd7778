"""Runs a piece of Python that uses janusmon, under `janus run` or by itself."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.watched import watch


@pytest.fixture
def script(tmp_path):
    def write(source):
        path = tmp_path / "program.py"
        path.write_text("import json, os, sys, time\nimport janusmon\n" + textwrap.dedent(source))
        return [sys.executable, path]

    return write


@pytest.fixture
def watched(script, tmp_path):
    return lambda source, **settings: watch(script(source), tmp_path, **settings)


@pytest.fixture
def alone(script, tmp_path):
    def run(source, environment=None, status=0):
        result = subprocess.run(
            script(source),
            cwd=tmp_path,
            env=os.environ | (environment or {}),
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        return result

    return run
