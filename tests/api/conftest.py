import pytest

from support import desks, toy
from support.processes import Faultwright


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `faultwright up` for the tests of this folder, which are all in one xdist group."""
    with Faultwright(tmp_path_factory.mktemp("api"), PLUGINS=toy.PLUGIN) as faultwright:
        service = faultwright.up()
        service.command = faultwright
        yield service


@pytest.fixture
def desk(tmp_path):
    with desks.open_desk(tmp_path / "home") as opened:
        yield opened


@pytest.fixture
def api(desk):
    with desks.api_of(desk) as client:
        yield client
