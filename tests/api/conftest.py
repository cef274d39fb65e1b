import pytest

from support import services, toy
from support.processes import Faultwright


@pytest.fixture(scope="package")
def service(tmp_path_factory, needs_server):
    """One `faultwright up` for the tests of this folder, which are all in one xdist group."""
    with Faultwright(tmp_path_factory.mktemp("api"), PLUGINS=toy.PLUGIN) as faultwright:
        service = faultwright.up()
        service.command = faultwright
        yield service


@pytest.fixture
def parts(tmp_path):
    """The parts of a service in this process, with no Temporal."""
    with services.open_in(tmp_path / "home") as opened:
        yield opened


@pytest.fixture
def api(parts):
    with services.api_of(parts) as client:
        yield client
