import pytest

from faultwright.vertical import Context, NoOptions
from faultwright_bmc.redfish.session import RedfishSession
from faultwright_bmc.redfish.source import Tree


@pytest.fixture
def serve(tmp_path):
    """Opens sessions on documents, by path."""
    sessions = []

    def open_session(documents):
        sessions.append(RedfishSession(NoOptions(), Context(tmp_path), Tree(documents)))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


@pytest.fixture
def inject():
    def checked(session, fault):
        fault.check(session)
        before = fault.remember(session)
        assert not fault.landed(session, before)
        fault.apply(session, before)
        assert fault.landed(session, before)
        return fault

    return checked
