import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from faultwright.vertical import Context
from faultwright_bmc.ipmi.tier import IPMI
from support.programs import require


@pytest.fixture
def open_session(needs_server, tmp_path):
    require("ipmi_sim")
    with ExitStack() as stack:

        def opened(notes=None):
            context = Context(tmp_path, notes={} if notes is None else notes)
            return stack.enter_context(closing(IPMI.session(IPMI.setup(), context)))

        yield opened


@pytest.fixture(scope="module")
def shared_session(needs_server, tmp_path_factory):
    require("ipmi_sim")
    with closing(IPMI.session(IPMI.setup(), Context(tmp_path_factory.mktemp("ipmi")))) as session:
        yield session


@pytest.fixture
def session(shared_session):
    shared_session.restore(())
    return shared_session


@pytest.fixture
def inject():
    def inject(session, *faults):
        for fault in faults:
            fault.check(session)
            fault.apply(session, before := fault.remember(session))
            assert fault.landed(session, before)

    return inject


@pytest.fixture
def ipmitool():
    """Gives the cells of each line that it prints."""

    def run(endpoint, *arguments):
        url, login = urlsplit(endpoint.address), endpoint.login
        command = [require("ipmitool"), "-I", "lanplus", "-C", "3", "-N", "20", "-H", url.hostname]
        command += ["-p", str(url.port), "-U", login.username, "-P", login.password, *arguments]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [[cell.strip() for cell in line.split("|")] for line in printed.splitlines()]

    return run
