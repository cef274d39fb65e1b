import pytest

from support import roll_call
from support.walker import open_host


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A lab host with the `roll-call` referee, and no rig."""
    with open_host(tmp_path_factory.mktemp("host"), roll_call.PLUGIN) as opened:
        yield opened
