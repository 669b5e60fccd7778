from pathlib import Path

import pytest

from tests.support.building import compile_c
from tests.support.watched import torch_python

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("busy") / "busy", PROGRAMS / "busy.c", "-ldl", "-lm")


@pytest.fixture
def training():
    return [torch_python(), PROGRAMS / "training.py"]
