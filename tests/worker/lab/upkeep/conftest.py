from dataclasses import replace

import pytest

from support import services


@pytest.fixture
def service(tmp_path, rig_host):
    with services.open_in(tmp_path / "service") as opened:
        yield replace(opened, lock_dir=rig_host.lock_dir)


@pytest.fixture
def served_host(rig_host, service):
    """A lab host of the service, with the rig `a`."""
    return replace(rig_host, service=service.hosts, local=False)
