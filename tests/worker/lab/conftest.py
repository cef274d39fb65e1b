import pytest

from support import lab, roll_call
from support.walker import open_host


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A lab host with the `roll-call` referee, and no rig."""
    with open_host(tmp_path_factory.mktemp("host"), roll_call.PLUGIN) as opened:
        yield opened


@pytest.fixture
def rigs(tmp_path):
    return lab.Lab(tmp_path / "rigs", ["a"], removable=["blind"])


@pytest.fixture
def rig_host(tmp_path, rigs):
    with open_host(tmp_path, lab.BREADBOARD, inventory=rigs.inventory) as host:
        yield host
