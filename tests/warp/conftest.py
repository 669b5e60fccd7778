"""What the tests of the warp header share."""

import pytest

from tests.warp.programs import stand_in_driver


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return stand_in_driver(tmp_path_factory.mktemp("driver"))
