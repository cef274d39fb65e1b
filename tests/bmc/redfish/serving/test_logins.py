"""TLS and logins on each tier, and what of a real BMC stays behind them."""

import json
import socket
import ssl
import threading
from contextlib import closing
from dataclasses import replace

import httpx
import psutil
import pytest

from faultwright.vertical import Context, Endpoint, Fail, Needs, Remove, Set
from faultwright_bmc.redfish.server import Server
from faultwright_bmc.redfish.serving.sessions import MOST_SESSIONS
from faultwright_bmc.redfish.source import Reply
from faultwright_bmc.tiers.mock import MOCK, MockSession
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED
from support.bmc import CHASSIS, PASSWORD, ROOT, SENSORS, SESSIONS, USERNAME, Bmc, collection, link, opener

SECURE, LOGIN = Needs(tls=True, login=True), Needs(login=True)
OPEN = ("/redfish", ROOT, f"{ROOT}/", f"{ROOT}/odata", f"{ROOT}/$metadata")


@pytest.fixture
def connect():
    """Gives a client of an endpoint, which verifies its certificate and, unless told not to, logs in."""
    clients = []

    def client(endpoint, *, basic=True):
        login = endpoint.login
        clients.append(
            httpx.Client(
                base_url=endpoint.address,
                verify=bool(endpoint.cafile) and ssl.create_default_context(cafile=endpoint.cafile),
                auth=(login.username, login.password) if basic and login else None,
                trust_env=False,
            )
        )
        return clients[-1]

    yield client
    for each in clients:
        each.close()


@pytest.fixture
def bmc(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    with Bmc("login") as serving:
        yield serving


@pytest.fixture(params=[PROXY, TESTBED, QEMU], ids=lambda tier: tier.name)
def relaying(request, bmc, tmp_path):
    with opener(request.param, tmp_path) as open_session:
        yield open_session(bmc.access() | ({"qmp": "unused.sock"} if request.param is QEMU else {}))


def log_in(client, login, at=SESSIONS):
    return client.post(at, json={"UserName": login.username, "Password": login.password})


def token(reply):
    return {"X-Auth-Token": reply.headers["X-Auth-Token"]}


def test_only_the_documents_that_lead_to_a_login_are_open(mock, connect):
    endpoint = mock().endpoint_for(1, SECURE)
    anonymous, known = connect(endpoint, basic=False), connect(endpoint)
    assert [anonymous.get(path).status_code for path in OPEN] == [200] * len(OPEN)
    for path in (CHASSIS, SESSIONS, f"{ROOT}/Nothing", f"{ROOT}?%24expand=*", f"{CHASSIS}/%2e%2e/%2e%2e"):
        refused = anonymous.get(path)
        assert (refused.status_code, refused.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert [each.patch(CHASSIS, json={}).status_code for each in (anonymous, known)] == [401, 405]
    assert known.get(CHASSIS).json()["ChassisType"] == "RackMount"


def test_a_write_to_what_is_not_served_is_a_404_and_an_action_is_a_405(mock, connect):
    client = connect(mock().endpoint_for(1, LOGIN))
    paths = (f"{ROOT}/Views/", CHASSIS, f"{CHASSIS}/Actions/Chassis.Reset", f"{ROOT}/SessionService")
    assert [client.post(path, json={}).status_code for path in paths] == [404, 405, 405, 405]


def test_the_protocols_headers_are_sent_and_checked(mock, connect):
    client = connect(mock().endpoint_for(1, LOGIN))
    headers = client.head(CHASSIS).headers
    assert headers["Link"].endswith("/Chassis.v1_14_0.json>; rel=describedby")
    assert (headers["OData-Version"], headers["Allow"], headers["Date"][-3:]) == ("4.0", "GET, HEAD", "GMT")
    assert [client.get(ROOT, headers={"OData-Version": v}).status_code for v in ("4.0", "4.1")] == [200, 412]
    assert client.get(f"{SESSIONS}?$expand=.").status_code == 400


def test_a_refused_request_fetches_nothing(mock, connect):
    session = mock()
    (fault := Set(entity="FAN0", to=1)).apply(session, None)
    endpoint = session.endpoint_for(1, LOGIN)
    client, login = connect(endpoint, basic=False), endpoint.login
    for wrong in ("Basic", "Basic !", "Basic /w==", "Bearer x", b"Basic \xe9"):
        assert client.get(f"{SENSORS}/s1", headers={"Authorization": wrong}).status_code == 401
    for wrong in (replace(login, password="pä"), replace(login, username="root")):
        assert client.get(f"{SENSORS}/s1", auth=(wrong.username, wrong.password)).status_code == 401
        assert log_in(client, wrong).status_code == 401
    assert session.fetched(fault) is False


def test_a_session_is_made_listed_used_and_ended(mock, connect):
    endpoint = mock().endpoint_for(1, LOGIN)
    client = connect(endpoint, basic=False)
    first, second = (log_in(client, endpoint.login, at) for at in (f"{SESSIONS}/", f"{SESSIONS}/Members"))
    one, other = first.headers["Location"], second.headers["Location"]
    assert (first.status_code, first.json()["@odata.id"], first.json()["Password"]) == (201, one, None)
    assert client.get(SESSIONS, headers=token(first)).json()["Members"] == [link(one), link(other)]
    assert client.get(one, headers=token(second)).json() == first.json()
    assert client.delete(one).status_code == 401
    assert client.delete(one, headers=token(first)).status_code == 204
    assert [client.get(CHASSIS, headers=token(each)).status_code for each in (first, second)] == [401, 200]
    assert client.delete(one, headers=token(second)).status_code == 404


def test_a_monitor_that_never_logs_out_is_not_locked_out(mock, connect):
    endpoint = mock().endpoint_for(1, LOGIN)
    client = connect(endpoint, basic=False)
    busy, idle = log_in(client, endpoint.login), log_in(client, endpoint.login)
    for _ in range(MOST_SESSIONS):
        assert log_in(client, endpoint.login).status_code == 201
        listed = client.get(SESSIONS, headers=token(busy)).json()
    assert listed["Members@odata.count"] == MOST_SESSIONS
    assert client.get(CHASSIS, headers=token(idle)).status_code == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"[" * 9000, 400), (b'{"UserName": "monitor", "Password": 1}', 400), (b" " * 70_000, 413)],
    ids=["empty", "nested", "no password", "too large"],
)
def test_a_login_that_is_not_one_is_refused(mock, connect, body, status):
    reply = connect(mock().endpoint_for(1, LOGIN)).post(SESSIONS, content=body)
    assert (reply.status_code, "X-Auth-Token" in reply.headers) == (status, False)


def test_each_session_has_its_own_secrets_and_leaves_no_file(mock, connect, tmp_path):
    sessions = mock(), mock()
    one, other = (each.endpoint_for(1, SECURE) for each in sessions)
    assert one.login.password != other.login.password
    assert all(word.isalnum() for word in (one.login.username, one.login.password))
    assert set(tmp_path.iterdir()) == {one.cafile, other.cafile}
    assert "PRIVATE" not in one.cafile.read_text()
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(replace(one, cafile=other.cafile)).get(ROOT)
    for each in sessions:
        each.close()
    assert list(tmp_path.iterdir()) == []


def test_arms_with_different_needs_share_the_noise_and_not_what_was_fetched(mock, connect):
    session = mock(noise=True)
    (fault := Set(entity="INLET_TEMP", to=1)).apply(session, None)
    readings = []
    for capture in (1, 2):
        for needs in (SECURE, None, Needs(tls=True), LOGIN, Needs()):
            endpoint = session.endpoint_for(capture, needs) if needs else session.endpoint(capture)
            has = Needs(tls=endpoint.address.startswith("https:"), login=endpoint.login is not None)
            assert (has, session.fetched(fault)) == (needs or Needs(), False)
            _, fan, _ = connect(endpoint).get(f"{SENSORS}?$expand=.").json()["Members"]
            assert session.fetched(fault) is True
            readings.append(fan["Reading"])
    assert readings[0] != readings[-1]
    assert readings == [readings[0]] * 5 + [readings[-1]] * 5
    assert session.endpoint_for(3, SECURE) == session.endpoint_for(4, SECURE)


def test_a_subclass_still_hears_of_each_capture_in_endpoint(tmp_path, connect):
    class Counting(MockSession):
        def endpoint(self, capture):
            return replace(super().endpoint(capture), options={"seen": capture}, secrets={"KEY": "real"})

    session = Counting(MOCK.setup(), Context(tmp_path))
    endpoint = session.endpoint_for(7, SECURE)
    assert (endpoint.options, endpoint.secrets) == ({"seen": 7}, {})
    assert connect(endpoint).get(CHASSIS).is_success
    session.close()


def test_a_trimmed_recording_gains_what_a_login_needs(mock, connect, tmp_path):
    (tmp_path / "Chassis").mkdir()
    (tmp_path / "Chassis" / "index.json").write_text(json.dumps(collection([])))
    client = connect(mock(None, mockup=tmp_path).endpoint_for(1, LOGIN))
    root = client.get(ROOT).json()
    assert (root["Chassis"], "Systems" in root) == (link(f"{ROOT}/Chassis"), False)
    service = client.get(root["SessionService"]["@odata.id"]).json()
    assert service["Sessions"] == root["Links"]["Sessions"] == link(SESSIONS)


def test_a_failed_root_is_not_replaced_and_a_login_does_not_fetch_it(mock, connect):
    session = mock()
    (fault := Fail(region=ROOT, status=404)).apply(session, None)
    endpoint = session.endpoint_for(1, LOGIN)
    assert log_in(connect(endpoint), endpoint.login).status_code == 201
    assert session.fetched(fault) is False
    assert (connect(endpoint).get(ROOT).status_code, session.fetched(fault)) == (404, True)


@pytest.mark.parametrize("auth", ["basic", "login"])
def test_a_real_bmc_keeps_its_secrets_and_gets_only_our_own_login(bmc, relaying, connect, auth):
    bmc.auth = auth
    endpoint = relaying.endpoint_for(1, SECURE)
    assert (endpoint.secrets, set(endpoint.options)) == ({}, {"timeout"})
    client = connect(endpoint, basic=False)
    assert client.get(CHASSIS, auth=(USERNAME, PASSWORD)).status_code == 401
    made = log_in(client, endpoint.login)
    assert client.get(f"{SENSORS}/FAN0", headers=token(made)).json()["Reading"] == 20
    assert client.delete(f"{SESSIONS}/0", headers=token(made)).status_code == 404
    assert client.delete(made.headers["Location"], headers=token(made)).status_code == 204
    assert made.headers["X-Auth-Token"] not in bmc.tokens
    assert [each for each in bmc.requests if each[0] != "GET"] == [("POST", SESSIONS)] * (auth == "login")
    relaying.check_access(False)


def test_a_login_is_not_undone_by_an_open_port_beside_it(relaying):
    def ports():
        every = psutil.Process().net_connections()
        return {each.laddr.port for each in every if each.status == psutil.CONN_LISTEN}

    others, endpoint = ports(), relaying.endpoint_for(1, SECURE)
    assert ports() - others == {httpx.URL(endpoint.address).port}


def test_a_real_bmcs_sessions_are_never_shown(bmc, relaying, connect):
    named, unnamed, real = f"{ROOT}/Logins", f"{ROOT}/Managers/bmc/Logins", {"UserName": "operator"}
    session = {**link(f"{unnamed}/9"), "@odata.type": "#Session.v1_0_0.Session", **real}
    listing = {**link(unnamed), "@odata.type": "#SessionCollection.SessionCollection", "Members": [session]}
    bmc.auth = "basic"
    bmc.replies = {
        ROOT: {"Links": {"Sessions": link(f"https://bmc.invalid{named}/")}},
        **dict.fromkeys([named, SESSIONS, f"{named}/9"], real),
        unnamed: listing,
        f"{unnamed}/9": session,
        f"{ROOT}?$expand=*": {"Links": {"Sessions": listing}},
    }
    endpoint = relaying.endpoint_for(1, LOGIN)
    client = connect(endpoint)
    for path in [*bmc.replies, SESSIONS.lower()]:
        assert "operator" not in client.get(path).text
    made = log_in(client, endpoint.login, named)
    assert client.get(named).json()["Members"] == [link(made.headers["Location"])]
    assert [path for _, path in bmc.requests if "ession" in path or path.startswith(named)] == []


@pytest.fixture
def testbed(bmc, tmp_path):
    bmc.auth = "basic"
    with opener(TESTBED, tmp_path) as open_session:
        yield open_session(bmc.access())


@pytest.mark.parametrize(
    ("path", "pulled", "fetched"),
    [
        (f"{SENSORS}/FAN0/", False, True),
        (f"{SENSORS}/FAN0", True, True),
        (f"{SENSORS}/INLET", False, False),
        (CHASSIS, True, False),
        (SENSORS, False, False),
        (SENSORS, True, True),
        (f"{SENSORS}?$expand=.", False, True),
        (f"{CHASSIS}/Metrics", False, True),
        (f"{SENSORS}/FAN0?busy", False, False),
    ],
)
def test_the_testbed_knows_whether_the_relay_showed_a_part(bmc, testbed, connect, path, pulled, fetched):
    testbed.require("FAN0")
    bmc.replies = {
        f"{SENSORS}?$expand=.": {"Members": [{**link(f"{SENSORS}/FAN0"), "Reading": 1}]},
        f"{CHASSIS}/Metrics": {"Fans": [{"DataSourceUri": f"{SENSORS}/FAN0", "Reading": 1}]},
        f"{SENSORS}/FAN0?busy": (503, {}, {}),
    }
    if pulled:
        del bmc.readings["FAN0"]
        assert testbed.observe("FAN0").presence == "absent"
    connect(testbed.endpoint_for(1, LOGIN)).get(path)
    assert testbed.fetched(Remove(entity="FAN0")) is fetched


def test_the_testbed_does_not_guess_what_was_fetched(testbed, connect):
    fault = Remove(entity="FAN0")
    assert testbed.fetched(fault) is None
    connect(testbed.endpoint_for(1, LOGIN)).get(f"{SENSORS}/FAN0")
    faults = (fault, Remove(entity="NEVER_SEEN"), Fail(region=SENSORS, status=500))
    assert list(map(testbed.fetched, faults)) == [True, None, None]
    assert testbed.endpoint(1).secrets
    assert testbed.fetched(fault) is None


def test_a_silent_bmc_holds_up_no_other_request(bmc, relaying, connect):
    asked, release = threading.Event(), threading.Event()
    bmc.auth, bmc.on_request = None, lambda _, path: path == SENSORS and (asked.set() or release.wait(60))
    endpoint = relaying.endpoint_for(1, LOGIN)
    assert connect(endpoint).get(ROOT).is_success
    (stuck := threading.Thread(target=connect(endpoint).get, args=(SENSORS,), kwargs={"timeout": 60})).start()
    assert asked.wait(60)
    assert log_in(connect(endpoint), endpoint.login).status_code == 201
    assert stuck.is_alive()
    release.set()
    stuck.join()


@pytest.mark.parametrize(
    ("given", "status", "body"), [(999, 502, b"odd"), (204, 204, b""), (304, 304, b""), (599, 599, b"odd")]
)
def test_a_reply_that_breaks_the_rules_of_http_is_still_served(connect, caplog, given, status, body):
    headers = {"etag": "a\r\nX-Made-Up: \0b€", "content-length": "9", "transfer-encoding": "chunked"}
    with closing(Server(lambda _: Reply(given, raw=b"odd", headers=headers))) as server:
        reply = connect(Endpoint(server.url)).get(ROOT)
    assert (reply.status_code, reply.content, reply.headers["ETag"]) == (status, body, "a X-Made-Up: b?")
    assert caplog.records == []


def test_bad_clients_and_cut_replies_log_nothing_and_do_not_hold_up_the_close(mock, connect, caplog, capfd):
    session = mock()
    session.damage(CHASSIS, "truncate")
    session.delay(SENSORS, 3600)
    others, waiting = set(threading.enumerate()), []
    for endpoint in (session.endpoint(1), session.endpoint_for(1, SECURE)):
        client, url = connect(endpoint), httpx.URL(endpoint.address)
        with pytest.raises(httpx.RemoteProtocolError, match="complete message body"):
            client.get(CHASSIS)
        with pytest.raises(httpx.ReadTimeout):
            client.get(SENSORS, timeout=httpx.Timeout(30, read=0.05))
        for sent in (b"\x16\x03\x01 no HTTP\r\n\r\n", b"", f"GET {SENSORS} HTTP/1.0\r\n\r\n".encode()):
            waiting.append(socket.create_connection((url.host, url.port)))
            waiting[-1].sendall(sent)
        assert connect(endpoint).get(ROOT).is_success
    session.close()
    for each in waiting:
        each.close()
    assert [each for each in set(threading.enumerate()) - others if each.name == "redfish"] == []
    assert ([each.message for each in caplog.records], capfd.readouterr().err) == ([], "")
