import pytest

from tests.cuda.machine import Machine
from tests.support.commands import dependency, need


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Where the stand-ins are built, once each."""
    need("cc")
    dependency("cuda/driver")
    return tmp_path_factory.mktemp("standins")


@pytest.fixture
def machine(built, tmp_path):
    return Machine(built, tmp_path)
