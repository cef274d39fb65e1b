"""Redfish clients that others wrote read the mock and the proxy, and DMTF's validator accepts the mock."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from faultwright.vertical import Needs
from faultwright_bmc.tiers.mock import MOCK, mock_tree
from faultwright_bmc.tiers.proxy import PROXY
from support.bmc import PASSWORD, ROOT, SESSIONS, Bmc, opener

SECURE = Needs(tls=True, login=True)
BOARD = [
    {"name": "Inlet Temp", "reading": 24.5, "upper_warning": 40, "upper_critical": 55, "upper_fatal": 60},
    {"name": "Fan 1", "reading": 6400.0, "units": "RPM", "lower_critical": 1200.0},
    {"name": "P12V", "reading": 12, "units": "V", "lower_critical": 11},
    {"name": "DRAW", "reading": None, "units": "W", "state": "Disabled"},
]
_SHARED_SCHEMAS = ("Redundancy", "PhysicalContext", "Protocol", "ComputerSystem", "Event")
"""The schemas of properties. `$metadata` names those of resources."""


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    """`requests` prefers these variables to the certificate that a client was given."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def open_mock(tmp_path):
    with opener(MOCK, tmp_path) as open_session:
        yield open_session


@pytest.fixture(params=["board", "server", "proxy"])
def session(request, open_mock, tmp_path, monkeypatch):
    """Each has a fan that was set to 900. The proxy's BMC holds the whole server, behind its own login."""
    if request.param != "proxy":
        session = open_mock({"entities": BOARD, "shape": "both"} if request.param == "board" else {})
        session.set_value("Fan 1", 900)
        yield session
        return
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    with Bmc("login") as bmc, opener(PROXY, tmp_path) as open_proxy:
        bmc.replies = dict(mock_tree(MOCK.setup()).documents)
        session = open_proxy(bmc.access())
        session.set_value("Fan 1", 900)
        yield session
        assert len(bmc.tokens) == 1


def run(program, endpoint, *arguments, cwd):
    login = ("-u", endpoint.login.username, "-p", endpoint.login.password)
    command = [Path(sys.executable).with_name(program), "-r", endpoint.address, *login, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def log_a_pulled_fan(session):
    session.read_log(None)
    session.pull("Fan 1")
    session.read_log(None)
    session.restore(())


def test_dmtfs_log_client_reads_what_a_fault_wrote(open_mock):
    import redfish
    import redfish_utilities

    log_a_pulled_fan(session := open_mock({"entities": BOARD}))
    client = redfish.redfish_client(session.endpoint(1).address)
    entries = redfish_utilities.get_log_entries(client)
    assert [each.get("MessageId") for each in entries[1:]] == [
        "OpenBMC.0.5.FanRemoved",
        "OpenBMC.0.5.FanInserted",
    ]


@pytest.mark.parametrize("how", ["SessionAuth", "BasicAuth"])
def test_sushy_reads_it(session, how):
    import sushy.auth

    endpoint = session.endpoint_for(1, SECURE)
    auth = getattr(sushy.auth, how)(endpoint.login.username, endpoint.login.password)
    root = sushy.Sushy(endpoint.address + ROOT, auth=auth, verify=str(endpoint.cafile))
    (chassis,) = root.get_chassis_collection().get_members()
    assert {fan.name: fan.reading for fan in chassis.thermal.fans}["Fan 1"] == 900
    assert chassis.thermal.temperatures[0].reading_celsius > 20
    assert len(root.get_session_service().sessions.get_members()) == (how == "SessionAuth")
    auth.close()


@pytest.mark.parametrize("secure", [True, False], ids=["as it needs", "with no needs"])
def test_python_redfish_reads_it_with_its_default_login(session, secure):
    import redfish

    endpoint = session.endpoint_for(1, SECURE) if secure else session.endpoint(1)
    login = (endpoint.login.username, endpoint.login.password) if secure else ("any", "thing")
    client = redfish.redfish_client(endpoint.address, *login, cafile=secure and str(endpoint.cafile))
    client.login()
    fan = client.get(f"{ROOT}/Chassis/1/Thermal").dict["Fans"][0]
    assert (fan["Name"], fan["Reading"]) == ("Fan 1", 900)
    assert client.get(SESSIONS).dict["Members"] == [{"@odata.id": client.get_session_location()}]
    client.logout()
    assert httpx.get(endpoint.address + SESSIONS, auth=login, verify=False).json()["Members"] == []


def test_rf_sensor_list_reads_it(session, tmp_path):
    done = run("rf_sensor_list.py", session.endpoint_for(1, SECURE), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert re.search(r"Fan 1 +\| 900(\.0+)? ?RPM", done.stdout), done.stdout
    assert "Inlet Temp" in done.stdout


@pytest.mark.parametrize(("vendor", "chassis"), [("dell-idrac", 2), ("nvidia-gb200", 42)])
def test_a_recording_takes_logins_although_it_has_no_sessions(open_mock, test_data, vendor, chassis):
    import sushy

    endpoint = open_mock({"mockup": test_data / "vendor-dumps" / vendor}).endpoint_for(1, SECURE)
    auth = sushy.auth.SessionAuth(endpoint.login.username, endpoint.login.password)
    root = sushy.Sushy(endpoint.address + ROOT, auth=auth, verify=str(endpoint.cafile))
    assert len(root.get_chassis_collection().members_identities) == chassis
    auth.close()


@pytest.mark.parametrize(
    "setup",
    [
        {"server": True},
        *({"entities": BOARD, "shape": shape, "firmware": "2.1"} for shape in ("sensors", "legacy", "both")),
    ],
    ids=lambda setup: setup.get("shape", "server"),
)
def test_the_service_validator_reports_no_failure(open_mock, test_data, tmp_path, setup):
    """It gets only the schemas in use, since reading all takes it 6 s. One that it lacks is a failure."""
    session = open_mock(setup | {"noise": True})
    if setup.get("shape", "both") == "both":
        log_a_pulled_fan(session)
    endpoint = session.endpoint_for(1, SECURE)
    metadata = httpx.get(f"{endpoint.address}{ROOT}/$metadata", verify=False).text
    (schemas := tmp_path / "csdl").mkdir()
    for name in {*re.findall(r"/(\w+)_v1\.xml", metadata), *_SHARED_SCHEMAS}:
        (schemas / f"{name}_v1.xml").symlink_to(test_data / "redfish-schemas" / "csdl" / f"{name}_v1.xml")
    options = ("--skipschema", "--schema_directory", schemas, "--nooemcheck", "--logdir", "out")
    done = run("rf_service_validator", endpoint, *options, cwd=tmp_path)
    log = "".join(each.read_text() for each in tmp_path.glob("out/*/*.log"))
    assert re.findall("FAIL - .*", log) == []
    assert done.returncode == 0, done.stdout + done.stderr
    assert log.count("PASS - ") > (1000 if "server" in setup else 100)
