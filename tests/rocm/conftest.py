import pytest

from tests.rocm import building
from tests.rocm.machine import RocmMachine
from tests.support.commands import dependency, need


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Where the stand-ins are built, once each."""
    need("c++")
    dependency("compilers")
    return tmp_path_factory.mktemp("rocm")


@pytest.fixture
def machine(built, tmp_path):
    return RocmMachine(building.player(built), tmp_path)
