import hashlib
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from pydantic import ValidationError

from faultwright.vertical import Refusal
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.tiers.testbed import TESTBED
from support.bmc import CHASSIS, HANG_UP, MANAGER, PASSWORD, SENSORS, Bmc, opener


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)


def client(bmc, notes=None, **more):
    return closing(Client(Access.model_validate(bmc.access() | more), {} if notes is None else notes))


@pytest.mark.parametrize(
    ("target", "equipment"),
    [
        ("HTTPS://BMC-7.example.:443/redfish/v1/", "bmc-7.example"),
        ("http://bmc-7.example", "bmc-7.example"),
        ("http://localhost:8000/", "127.0.0.1:8000"),
        ("https://[::1]:8443", "[::1]:8443"),
    ],
)
def test_one_bmc_has_one_name(target, equipment):
    assert Access(target=target).equipment() == equipment


@pytest.mark.parametrize(
    ("setup", "problem"),
    [
        ({"target": "bmc-7.example"}, "http or https URL"),
        ({"target": "https://bmc.example:port"}, "host or port"),
        ({"target": "https://qa:secret@bmc.example"}, "keep credentials out"),
        ({"target": "https://bmc.example/login"}, "without a path"),
        ({"password_env": "hunter 2!"}, "name of an environment variable"),
        ({"tls": "off"}, "exactly one of"),
        ({"tls": {}}, "exactly one of"),
        ({"tls": {"cafile": ""}}, "exactly one of"),
        ({"tls": {"pin_sha256": "abc"}}, "64 hex digits"),
        ({"target": "http://bmc.example", "tls": {"cafile": "ca.pem"}}, "not https"),
        ({"timeout": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_explained(setup, problem):
    with pytest.raises(ValidationError, match=problem):
        Access.model_validate(setup)


@pytest.mark.parametrize("key", Access.model_fields)
def test_a_submitted_scenario_may_set_no_key(key):
    with pytest.raises(ValidationError, match="local run only"):
        Access.model_validate({key: "1"}, context={"untrusted": True})


def test_basic_is_used_where_it_is_accepted_and_the_environments_proxy_is_not(monkeypatch):
    with Bmc("basic") as bmc, Bmc() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with client(bmc) as redfish:
            assert redfish.get(MANAGER)["FirmwareVersion"] == "2.14"
            assert not redfish.needs_relay
        assert bmc.tokens == proxy.requests == []


def test_a_login_is_shared_renewed_after_a_reset_and_closed():
    notes = {}
    with Bmc("login") as bmc:
        with client(bmc, notes) as redfish, ThreadPoolExecutor(8) as pool:
            for logins in (1, 2):
                bmc.logins.clear()
                assert all(pool.map(redfish.get, [SENSORS] * 16))
                assert len(bmc.tokens) == logins
                assert notes["login"]["token"] == bmc.tokens[-1]
        assert (bmc.logins, notes) == ({}, {"takes logins": True})


def test_a_forbidden_resource_causes_no_new_login():
    with Bmc("login") as bmc, client(bmc) as redfish:
        bmc.replies[MANAGER] = (401, {}, {})
        assert [redfish.reply(MANAGER).status for _ in range(5)] == [401] * 5
        assert len(bmc.tokens) == 1


@pytest.mark.parametrize("auth", ["basic", "login"])
def test_a_wrong_password_is_refused_without_being_shown(auth, monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", "mistyped")
    with Bmc(auth) as bmc, client(bmc) as redfish, pytest.raises(Refusal, match="password_env") as refusal:
        redfish.get(CHASSIS)
    assert "mistyped" not in str(refusal.value)


def test_neither_a_link_nor_a_redirect_leads_to_another_host():
    with Bmc("basic") as bmc, Bmc() as other, client(bmc) as redfish:
        bmc.replies = {
            "/near": (308, b"", {"Location": MANAGER}),
            "/far": (302, b"", {"Location": other.url + MANAGER}),
            "/loop": (302, b"", {"Location": "/loop"}),
        }
        assert redfish.get(other.url + MANAGER) == redfish.get("/near") is not None
        assert redfish.get(f"@127.0.0.1:{other.server_port}{MANAGER}") is None
        with pytest.raises(Refusal, match="not the target"):
            redfish.get("/far")
        with pytest.raises(Refusal, match="without end"):
            redfish.get("/loop")
        assert other.requests == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (HANG_UP, "disconnected"),
        ((200, b"<html>", {}), "no JSON object"),
        ((200, b"{", {"Content-Length": 9}), "complete message"),
        ((200, bytes(17 * 2**20), {}), "over 16 MiB"),
        ((503, {"error": {"message": "Starting"}}, {}), "503.*Starting"),
    ],
)
def test_a_failed_read_is_refused_with_its_cause(reply, cause):
    with Bmc() as bmc, client(bmc, busy_timeout=0) as redfish, pytest.raises(Refusal, match=cause):
        bmc.replies[CHASSIS] = reply
        redfish.get(CHASSIS)


@pytest.mark.parametrize(
    ("trust", "problem"),
    [
        ("cafile", None),
        ("pin", None),
        ("insecure", None),
        ("default", "CERTIFICATE_VERIFY_FAILED.*Set `tls`"),
        ("other cafile", "CERTIFICATE_VERIFY_FAILED"),
        ("other pin", "not the pinned one"),
    ],
)
def test_we_and_the_referee_trust_the_same_certificates(trust, problem, tmp_path, audit):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.configure_cert(context)
    (authority if trust == "cafile" else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    der = ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())
    tls = {
        "cafile": {"cafile": tmp_path / "ca.pem"},
        "other cafile": {"cafile": tmp_path / "ca.pem"},
        "pin": {"pin_sha256": hashlib.sha256(der).digest().hex(":").upper()},
        "other pin": {"pin_sha256": "0" * 64},
        "insecure": "insecure",
    }.get(trust)
    with Bmc("basic", context) as bmc, opener(TESTBED, tmp_path) as testbed:
        session = testbed(bmc.access() | {"tls": tls})
        endpoint = session.setup.endpoint() if problem else session.endpoint(1)
        audit.environment |= endpoint.secrets
        capture = SENSOR_AUDIT.capture(endpoint, tmp_path / "walk.json")
        assert audit.run(capture).exit_code == (2 if problem else 0)
        if problem:
            with pytest.raises(Refusal, match=problem):
                session.entities()
            assert bmc.requests == []
        else:
            assert len(session.entities()) == 3
