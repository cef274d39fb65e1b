"""What real firmware does, and sushy, gofish or curl put up with."""

import gzip
import json
import ssl
import subprocess

import pytest
import trustme

from faultwright.vertical import Refusal, Remove, Set
from faultwright_bmc.redfish.remote.http import busy
from faultwright_bmc.redfish.source import read
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.resets.verbs import ManagerReset, SystemReset
from faultwright_bmc.verbs.sensor import Rename
from support.bmc import CHASSIS, MANAGER, NAMES, PASSWORD, ROOT, SENSORS, Bmc, collection, link, opener
from support.clocks import SimulatedClock
from support.processes import wait_for
from support.programs import require

THERMAL, POWER = f"{CHASSIS}/Thermal", f"{CHASSIS}/Power"
FAN = f"{SENSORS}/FAN0"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    monkeypatch.setattr(busy, "time", simulated := SimulatedClock())
    return simulated


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture(params=[TESTBED, PROXY], ids=lambda tier: tier.name)
def connect(request, tmp_path):
    with opener(request.param, tmp_path) as open_session:
        yield lambda bmc, **more: open_session(bmc.access() | more)


@pytest.fixture
def proxy(bmc, tmp_path):
    with opener(PROXY, tmp_path) as open_session:
        yield open_session(bmc.access())


@pytest.fixture
def testbed(bmc, tmp_path):
    with opener(TESTBED, tmp_path) as open_session:
        yield open_session(bmc.access())


def readings(session):
    return {each.name: each.value for each in session.entities() if each.presence == "reading"}


@pytest.mark.parametrize("path", [f"{ROOT}/Chassis", CHASSIS, FAN])
@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (503, {"Retry-After": 45}, 45),
        (429, {"Retry-After": 2}, 2),
        (503, {"Retry-After": "Thu, 01 Jan 1970 00:00:20 GMT", "Date": "Thu, 01 Jan 1970 00:00:00 GMT"}, 20),
        (503, {"Retry-After": "soon"}, 0.25),
        (500, {}, 0.25),
    ],
)
def test_a_busy_bmc_is_asked_again_when_it_says(bmc, connect, clock, path, status, headers, seconds):
    bmc.on_request = lambda _, at: (status, {}, headers) if at == path and not clock.elapsed else None
    assert readings(connect(bmc)).keys() == set(NAMES)
    assert clock.elapsed == seconds


def test_the_wait_for_a_bmc_that_stays_busy_ends_with_its_own_words(bmc, connect, clock):
    bmc.replies[f"{ROOT}/Chassis"] = (503, {"error": {"message": "Updating"}}, {"Retry-After": 3600})
    with pytest.raises(Refusal, match=r"503.*Updating"):
        connect(bmc, busy_timeout="20s").entities()
    assert clock.elapsed == 20


def test_sensors_that_stay_broken_hold_up_only_the_first_walk(bmc, testbed, clock):
    bmc.replies = {f"{SENSORS}/{name}": (503, {}, {}) for name in NAMES[1:]}
    for _ in range(3):
        assert readings(testbed).keys() == {"INLET"}
    assert clock.elapsed == 60


def test_the_referee_is_shown_that_the_bmc_is_busy(bmc, proxy, audit, clock):
    replies = iter([(503, {}, {})])
    bmc.on_request = lambda *_: next(replies, None)
    assert "503" in str(json.loads(audit.capture(proxy).read_text())["errors"])
    assert clock.elapsed == 0


def old_tls(folder, ciphers, version):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(ciphers)
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    context.minimum_version = context.maximum_version = version
    return context


@pytest.mark.parametrize("ciphers", ["AES256-SHA", "AES128-GCM-SHA256", "ECDHE-RSA-AES128-SHA"])
@pytest.mark.parametrize("trust", ["insecure", "cafile"])
def test_we_and_the_referee_read_a_bmc_whose_ciphers_curl_takes(connect, tmp_path, audit, ciphers, trust):
    with Bmc("basic", old_tls(tmp_path, ciphers, ssl.TLSVersion.TLSv1_2)) as bmc:
        subprocess.run(
            [require("curl"), "-kfsS", "--noproxy", "*", bmc.url + ROOT], check=True, capture_output=True
        )
        session = connect(bmc, tls={"cafile": tmp_path / "ca.pem"} if trust == "cafile" else trust)
        walk = json.loads(audit.capture(session).read_text())
        assert ([each["name"] for each in walk["sensors"]], walk["errors"]) == ([*NAMES], [])


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1 is deprecated")
def test_only_insecure_takes_tls_1_0(connect, tmp_path):
    with Bmc("login", old_tls(tmp_path, "AES128-SHA:@SECLEVEL=0", ssl.TLSVersion.TLSv1)) as bmc:
        with pytest.raises(Refusal, match="SSL"):
            connect(bmc, tls={"cafile": tmp_path / "ca.pem"}).entities()
        assert bmc.requests == []
        assert len(connect(bmc, tls="insecure").entities()) == 3


def test_old_ciphers_do_not_weaken_the_check_of_the_certificate(connect, tmp_path):
    with Bmc("basic", old_tls(tmp_path, "AES256-SHA", ssl.TLSVersion.TLSv1_2)) as bmc:
        for tls, problem in [
            (None, "CERTIFICATE_VERIFY_FAILED"),
            ({"pin_sha256": "0" * 64}, "not the pinned"),
        ]:
            with pytest.raises(Refusal, match=problem):
                connect(bmc, tls=tls).entities()
        assert bmc.requests == []


LEGACY = {
    THERMAL: {"Fans": [{"FanName": "Fan 1", "CurrentReading": 23, "Units": "Percent"}]},
    POWER: {
        "PowerControl": {"Name": "Draw", "PowerConsumedWatts": "310"},
        "Voltages": [
            {"Name": "12V", "MemberId": 1, "ReadingVolts": "12.1", "UpperThresholdCritical": "13"},
            {"Name": "5V", "MemberId": 2, "ReadingVolts": "N/A"},
        ],
    },
    CHASSIS: {"Thermal": {"href": THERMAL}, "Power": link(f"//bmc.invalid{POWER}")},
    f"{ROOT}/Chassis": {"Links": {"Members": [link(CHASSIS)]}},
}


def test_older_spellings_of_links_names_and_readings_are_read(bmc, connect):
    bmc.replies = LEGACY
    session = connect(bmc)
    assert readings(session) == {"Fan 1": 23, "Draw": 310, "12V": 12.1}
    assert (session.observe("5V").presence, session.observe("0").name) == ("disabled", "Fan 1")


@pytest.mark.parametrize(
    ("fault", "path", "key", "served"),
    [
        (Set(entity="Fan 1", to=0), THERMAL, "Fans", [{"FanName": "Fan 1", "CurrentReading": 0}]),
        (Rename(entity="Fan 1", to="F"), THERMAL, "Fans", [{"FanName": "F", "CurrentReading": 23}]),
        (Remove(entity="Fan 1"), THERMAL, "Fans", []),
        (Set(entity="Draw", to=9), POWER, "PowerControl", {"Name": "Draw", "PowerConsumedWatts": "9"}),
        (Remove(entity="Draw"), POWER, "PowerControl", None),
    ],
)
def test_a_fault_shows_in_the_bmcs_own_spelling(bmc, proxy, fault, path, key, served):
    bmc.replies = LEGACY | {THERMAL: {"Fans": [{"FanName": "Fan 1", "CurrentReading": 23}]}}
    fault.apply(proxy, before := fault.remember(proxy))
    assert fault.landed(proxy, before)
    with opener(TESTBED, proxy.context.folder) as open_session:
        assert read(open_session({"target": proxy.endpoint(1).address}).bmc, path).get(key) == served


@pytest.mark.parametrize("stray", [b"\xff" * 8, b"Gr\xfc\xdfe", b"\x00\x01", b"\xed\xa0\x80"])
def test_a_stray_byte_spoils_only_its_own_field(bmc, connect, stray):
    body = (
        json.dumps({"SerialNumber": "@", "Sensors": link(SENSORS)}).encode().replace(b'"@"', b'"%s"' % stray)
    )
    bmc.replies[CHASSIS] = (200, body, {})
    assert readings(connect(bmc)).keys() == set(NAMES)


def test_a_collection_is_found_by_the_service_roots_link(bmc, connect):
    bmc.replies = {
        f"{ROOT}/Chassis": (404, {}, {}),
        ROOT: {"Chassis": link(f"{ROOT}/Enclosures")},
        f"{ROOT}/Enclosures": collection([CHASSIS]),
    }
    assert readings(connect(bmc)).keys() == set(NAMES)


class Strict(Bmc):
    """Like an iLO behind a port forward: it wants a final slash, and redirects to its own address for it."""

    protocol_version = "HTTP/1.1"

    def answer(self, method, target, headers, body):
        if headers["OData-Version"] != "4.0":
            return 412, {}, {}
        if not target.endswith("/"):
            return 308, b"", {"Location": f"https://bmc.invalid{target}/"}
        if target == f"{FAN}/" and headers["Accept-Encoding"] == "identity":
            return 406, {}, {}
        status, content, more = super().answer(method, target, headers, body)
        if target == f"{FAN}/":
            return status, gzip.compress(json.dumps(content).encode()), {"Content-Encoding": "gzip"}
        return status, content, more


def test_a_bmc_that_is_strict_about_slashes_and_headers_is_read_reset_and_left(tmp_path):
    with Strict("login") as bmc, opener(TESTBED, tmp_path) as open_session:
        session, reset = open_session(bmc.access()), ManagerReset()
        assert readings(session).keys() == set(NAMES)
        wait_for(lambda: not bmc.connections, "the walk's connections to be closed")
        reset.apply(session, reset.remember(session))
        session.close()
        assert (bmc.resets, len(bmc.tokens), bmc.logins) == (["ForceRestart"], 1, {})


def refusal(message_id):
    """As iDRAC has it: one message, and no array."""
    return 400, {"error": {"@Message.ExtendedInfo": {"MessageID": f"Base.0.10.{message_id}"}}}, {}


@pytest.mark.parametrize("reset", [ManagerReset(), ManagerReset(type="GracefulRestart")])
@pytest.mark.parametrize(
    "reply", [refusal("ActionParameterUnknown"), refusal("PropertyUnknown"), (400, b"", {})]
)
def test_a_manager_whose_reset_has_no_parameter_is_reset_without_it(bmc, testbed, reset, reply):
    bmc.manager["Actions"]["#Manager.Reset"] = {"target": f"{MANAGER}/Reset"}
    bmc.on_reset = lambda kind: kind and reply
    for _ in range(2):
        reset.apply(testbed, reset.remember(testbed))
    assert bmc.resets == ["GracefulRestart", None, None]


def test_no_type_is_sent_to_a_manager_that_says_that_it_takes_none(bmc, testbed):
    bmc.manager["Actions"]["#Manager.Reset"] = {"target": f"{MANAGER}/Reset", "@Redfish.ActionInfo": "/info"}
    bmc.replies["/info"] = {"Parameters": []}
    ManagerReset().apply(testbed, ManagerReset().remember(testbed))
    assert bmc.resets == [None]


@pytest.mark.parametrize(
    ("reset", "listed", "reply"),
    [
        (ManagerReset(), True, refusal("ActionParameterUnknown")),
        (ManagerReset(), False, refusal("ActionParameterValueNotInList")),
        (ManagerReset(), False, refusal("InvalidOperationForSystemState")),
        (
            ManagerReset(),
            False,
            (400, {"error": {"code": "Base.1.0.GeneralError", "message": "Base hung"}}, {}),
        ),
        (ManagerReset(), False, (409, b"", {})),
        (ManagerReset(type="PowerCycle"), False, refusal("ActionParameterUnknown")),
        (SystemReset(), False, refusal("ActionParameterUnknown")),
    ],
)
def test_any_other_refusal_of_a_reset_is_final(bmc, testbed, reset, listed, reply):
    for action in [] if listed else [*bmc.manager["Actions"].values(), *bmc.system["Actions"].values()]:
        del action["ResetType@Redfish.AllowableValues"]
    bmc.on_reset = lambda _: reply
    with pytest.raises(Refusal, match=r"HTTP 409|HTTP 400 \('Base"):
        reset.apply(testbed, reset.remember(testbed))
    assert len(bmc.resets) == 1
