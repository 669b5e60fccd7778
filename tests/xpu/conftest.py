import os
import sys

import pytest

from tests.support.commands import dependency, record
from tests.xpu import building


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """The variables of a machine with an Intel GPU, whose driver is the stand-in."""
    dependency("xpu/headers")
    return building.machine(tmp_path_factory.mktemp("xpu"))


@pytest.fixture
def play(machine, tmp_path):
    """Records one of programs/scenes.py, with these variables changed."""

    def run(scene, *options, python=sys.executable, **variables):
        command = python, building.PROGRAMS / "scenes.py", scene
        environment = os.environ | machine | variables
        return record(tmp_path, *command, options=options, env=environment, timeout=120)

    return run
