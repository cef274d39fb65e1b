import pytest

from support import toy
from support.processes import Faultwright


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `faultwright up` for the tests of this folder, which are all in one xdist group."""
    with Faultwright(tmp_path_factory.mktemp("api"), PLUGINS=toy.PLUGIN) as faultwright:
        yield faultwright.up()
