import pytest

from faultwright.vertical import RecordRequest, Target
from faultwright_bmc.recording.mockup import record_mockup
from faultwright_bmc.recording.walk import Limits
from faultwright_bmc.redfish.remote.http import busy
from support.bmc import PASSWORD, USERNAME


@pytest.fixture
def pauses(monkeypatch):
    """The seconds for which the client would have waited for a busy BMC."""
    seconds = []
    monkeypatch.setattr(busy, "time", type("Time", (), {"sleep": seconds.append}))
    return seconds


@pytest.fixture
def record(monkeypatch, pauses):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)

    def run(server, progress=lambda line: None, **limits):
        login = (USERNAME, "SLED_PASSWORD") if getattr(server, "auth", None) else ()
        return record_mockup(RecordRequest(Target(server.url, *login), progress), Limits(**limits))

    return run
