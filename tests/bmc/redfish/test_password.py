"""A BMC locks an account after a few refusals, so a run may cause only two."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.remote.accounts import authenticator, password
from faultwright_bmc.redfish.remote.errors import PasswordRefused
from faultwright_bmc.redfish.remote.http import busy
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.testbed import TESTBED
from support.bmc import CHASSIS, HANG_UP, MANAGER, PASSWORD, ROOT, SENSORS, SESSIONS, Bmc, link, opener
from support.clocks import SimulatedClock

NAMED = r"refused the password of 'qa' twice .* SLED_PASSWORD"
AUTHS = pytest.mark.parametrize("auth", ["basic", "login"])


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    simulated = SimulatedClock()
    for module in (authenticator, busy, password):
        monkeypatch.setattr(module, "time", simulated)
    return simulated


@pytest.fixture
def testbed(tmp_path):
    with opener(TESTBED, tmp_path) as open_session:
        yield open_session


def change_password(bmc, to="changed"):
    bmc.password, bmc.refusals = to, 0
    bmc.logins.clear()


@AUTHS
@pytest.mark.parametrize("from_the_start", [True, False])
def test_no_worker_tries_a_refused_password_a_third_time(testbed, auth, from_the_start):
    notes = {}
    with Bmc(auth) as bmc:
        session = testbed(bmc.access(), notes)
        assert from_the_start or session.entities()
        change_password(bmc)
        for each in (session, session, None, None):
            with pytest.raises(PasswordRefused, match=NAMED):
                (each or testbed(bmc.access(), dict(notes))).entities()
        assert bmc.refusals == 2


@AUTHS
def test_a_crash_between_the_two_tries_adds_none(testbed, auth):
    notes = {}
    with Bmc(auth) as bmc:
        session = testbed(bmc.access(), notes)
        session.entities()
        change_password(bmc)
        with session.bmc.for_referee(), pytest.raises(Refusal, match="once more after `login_pause`"):
            session.entities()
        with pytest.raises(PasswordRefused):
            testbed(bmc.access(), dict(notes)).entities()
        assert bmc.refusals == 2


@AUTHS
def test_a_bmc_that_refuses_everybody_while_it_starts_is_given_time(testbed, clock, auth, monkeypatch):
    with Bmc(auth) as bmc:
        session = testbed(bmc.access() | {"login_pause": "40s"})
        session.entities()
        monkeypatch.setattr(
            clock, "sleep", lambda seconds: seconds >= 40 and setattr(bmc, "password", PASSWORD)
        )
        for _ in range(3):
            change_password(bmc)
            assert len(session.entities()) == 3
            assert bmc.refusals == 1
        session.close()
        assert bmc.logins == {}


@AUTHS
def test_parallel_requests_through_the_proxy_share_the_two_tries(tmp_path, auth):
    with Bmc(auth) as bmc, opener(PROXY, tmp_path) as proxy, ThreadPoolExecutor(12) as pool:
        session = proxy(bmc.access())
        url = session.endpoint(1).address + SENSORS

        def statuses():
            return set(
                pool.map(lambda _: httpx.get(url, trust_env=False, verify=False).status_code, range(24))
            )

        assert statuses() == {200}
        change_password(bmc)
        assert statuses() <= {401, 502}
        with pytest.raises(PasswordRefused, match=NAMED):
            session.check_access(True)
        assert statuses() == {502}
        assert bmc.refusals == 2


@pytest.mark.parametrize("away", [False, True])
def test_the_referee_is_not_given_a_password_that_may_be_refused(testbed, audit, away):
    with Bmc("basic") as bmc:
        session = testbed(bmc.access())
        assert session.endpoint(1).secrets
        change_password(bmc)
        bmc.down = away
        for _ in range(4):
            endpoint, bmc.down = session.endpoint(2), False
            assert (endpoint.address, endpoint.secrets, endpoint.options.get("username")) == (
                bmc.url,
                {},
                None,
            )
            with suppress(PasswordRefused):
                session.check_access(True)
        assert bmc.refusals == 2


@AUTHS
@pytest.mark.parametrize("status", [401, 403])
def test_a_resource_that_is_closed_to_the_account_is_no_refusal_of_its_password(testbed, clock, auth, status):
    with Bmc(auth) as bmc:
        session, bmc.replies[MANAGER] = testbed(bmc.access()), (status, {}, {})
        for _ in range(3):
            assert session.entities() and session.bmc.reply(MANAGER).status == status
            session.check_access(True)
        assert (clock.elapsed, len(bmc.tokens)) == (0, auth == "login")


def test_an_account_that_must_change_its_password_is_not_logged_in_again_and_again(testbed):
    must = {"MessageId": "Base.1.5.PasswordChangeRequired", "Message": "The password must be changed."}
    with Bmc("login") as bmc:
        bmc.replies[f"{ROOT}/Chassis"] = (403, {"error": {"@Message.ExtendedInfo": [must]}}, {})
        session = testbed(bmc.access())
        for _ in range(5):
            with pytest.raises(Refusal, match="must be changed"):
                session.entities()
        session.close()
        assert (len(bmc.tokens), bmc.logins) == (1, {})


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": {"@Message.ExtendedInfo": [{"MessageID": "iLO.0.10.UnauthorizedLoginAttempt"}]}}, {}),
        (403, b"<html>", {}),
        (500, {"error": {"message": "Invalid username or password"}}, {}),
        (401, {"error": {"message": "Bad credentials, or the maximum number of sessions is reached"}}, {}),
        (201, {}, {}),
    ],
)
def test_any_answer_to_a_login_that_gives_no_token_is_a_try(testbed, reply):
    with Bmc("login") as bmc:
        session, bmc.on_login = testbed(bmc.access()), lambda *_: reply
        for _ in range(3):
            with pytest.raises(PasswordRefused, match=f"HTTP {reply[0]}.* to a login"):
                session.entities()
        assert bmc.requests.count(("POST", SESSIONS)) == 1


@pytest.mark.parametrize("status", [400, 503])
def test_a_bmc_with_no_login_to_spare_is_waited_for(testbed, status):
    full = (status, {"error": {"code": "Base.1.0.SessionLimitExceeded"}}, {})
    with Bmc("login") as bmc:
        replies = iter([full] * 4)
        bmc.on_login = lambda: next(replies, None)
        assert len(testbed(bmc.access()).entities()) == 3


@pytest.mark.parametrize(
    "refusal",
    [
        (302, b"", {"Location": "/login.html"}),
        (400, {"error": {"code": "iLO.2.8.UnauthorizedLoginAttempt"}}, {}),
    ],
)
def test_other_ways_to_refuse_basic_authentication_count_too(testbed, refusal):
    with Bmc("basic") as bmc:
        session = testbed(bmc.access())
        session.entities()
        bmc.on_request, bmc.requests = lambda *_: refusal, []
        for _ in range(3):
            with pytest.raises(PasswordRefused, match=NAMED):
                session.entities()
        assert len(bmc.requests) == 2


def test_a_bmc_with_no_logins_is_asked_with_basic_authentication_again(testbed):
    with Bmc("basic") as bmc:
        bmc.replies[MANAGER], bmc.on_login = (403, {}, {}), lambda: (404, b"", {})
        session = testbed(bmc.access())
        assert session.bmc.reply(MANAGER).status == 403 and session.entities()


def test_logins_that_are_not_served_yet_after_a_restart_are_waited_for(testbed):
    with Bmc("login") as bmc:
        session, replies = testbed(bmc.access()), iter([(404, b"", {})] * 5)
        session.entities()
        bmc.logins.clear()
        bmc.on_login = lambda: next(replies, None)
        assert len(session.entities()) == 3


def test_parallel_requests_for_closed_resources_do_not_use_the_tries_up(tmp_path):
    with Bmc("basic") as bmc, opener(PROXY, tmp_path) as proxy, ThreadPoolExecutor(8) as pool:
        session, closed = proxy(bmc.access()), [f"{ROOT}/Closed/{number}" for number in range(16)]
        bmc.replies = dict.fromkeys(closed, (403, {}, {}))
        url = session.entities() and session.endpoint(1).address
        with httpx.Client(base_url=url, trust_env=False) as referee:
            assert {each.status_code for each in pool.map(referee.get, closed)} == {403}
        session.check_access(True)


def test_a_busy_bmc_does_not_vouch_for_the_password(testbed):
    with Bmc("basic") as bmc:
        session, bmc.replies[f"{ROOT}/Chassis"] = testbed(bmc.access()), (503, {}, {})
        assert (endpoint := session.endpoint(1)).address != bmc.url and not endpoint.secrets


def test_a_password_that_changes_during_a_capture_is_named(testbed):
    with Bmc("basic") as bmc:
        session = testbed(bmc.access())
        assert session.endpoint(1).secrets
        change_password(bmc)
        with pytest.raises(PasswordRefused, match=NAMED):
            session.check_access(True)


def test_a_login_that_lapses_with_403_is_renewed(testbed):
    with Bmc("login") as bmc:
        session, bmc.denial = testbed(bmc.access()), 403
        for _ in range(2):
            bmc.logins.clear()
            assert session.bmc.get(CHASSIS)
        assert len(bmc.tokens) == 2


OWN = f"{SESSIONS}/0"


@pytest.mark.parametrize(
    ("location", "body"),
    [
        (OWN, {}),
        (f"//bmc.invalid{OWN}", {}),
        ("SessionService/Sessions/0", {}),
        ("Sessions/0", {}),
        ("0", {}),
        (OWN.lstrip("/"), {}),
        (None, link(OWN)),
        (None, {"Id": "0"}),
        (None, {"Id": 0, **link(SESSIONS)}),
        (SESSIONS, link(OWN)),
        (f"{ROOT}/Sessions/0", link(OWN)),
        ("../Managers/bmc", link(OWN)),
        (f"{ROOT}/AccountService/Accounts/3", link(OWN)),
    ],
)
def test_a_login_is_closed_however_the_bmc_says_where_it_is(testbed, location, body):
    with Bmc("login") as bmc:
        bmc.describe_login = lambda _: (body, {"Location": location} if location else {})
        session = testbed(bmc.access())
        session.entities()
        session.close()
        assert (len(bmc.tokens), bmc.logins) == (1, {})
        assert all(path.endswith("/Sessions/0") for method, path in bmc.requests if method == "DELETE")


@pytest.mark.parametrize("trouble", [[(503, b"", {})] * 3, [HANG_UP]])
def test_a_login_is_closed_on_a_bmc_that_has_trouble_just_then(testbed, trouble):
    with Bmc("login") as bmc:
        session = testbed(bmc.access())
        session.entities()
        replies = iter(trouble)
        bmc.on_request = lambda *_: next(replies, None)
        session.close()
        assert bmc.logins == {}
