import pytest

from support.lab import Lab, new_world


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory, needs_server):
    """One service and worker for a module. The module needs an `xdist_group`, so that it starts only one."""
    with new_world(tmp_path_factory.mktemp("world")) as world:
        yield world


@pytest.fixture
def world(shared_world):
    """The module's service and worker. Runs, traps and faults are cleared after each test."""
    yield shared_world
    shared_world.tidy()


@pytest.fixture
def lab(tmp_path):
    """Rigs and their inventory, with no process running."""
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.disarm()
