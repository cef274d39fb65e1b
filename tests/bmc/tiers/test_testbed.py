import pytest

from faultwright.vertical import Refusal
from faultwright_bmc.tiers.testbed import TESTBED
from support.bmc import CHASSIS, HANG_UP, NAMES, PASSWORD, SENSORS, Bmc, board, collection, link, opener


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture
def testbed(bmc, tmp_path):
    with opener(TESTBED, tmp_path) as open_session:
        yield lambda **more: open_session(bmc.access() | more)


@pytest.mark.parametrize(
    ("setup", "problem"),
    [
        ({"target": None}, "Name a rig"),
        ({"username": "qa", "password_env": "NO_SUCH_VARIABLE"}, "NO_SUCH_VARIABLE.*is not set"),
        ({"username": "qa"}, "go together"),
        ({"target": "https://127.0.0.1", "tls": {"cafile": "missing.pem"}}, "missing.pem cannot be used"),
    ],
)
def test_what_is_missing_is_named(testbed, setup, problem):
    with pytest.raises(Refusal, match=problem):
        testbed(**setup)


def test_it_shows_each_sensor_as_it_is_now(bmc, testbed):
    session = testbed()
    assert session.facts() == {"firmware": "2.14"}
    assert [each.presence for each in session.entities()] == ["reading"] * 3
    bmc.readings = {"INLET": 31.5, "FAN0": None, "NEW": 1}
    seen = [session.observe(name) for name in (*NAMES, f"{bmc.url}{SENSORS}/NEW/")]
    assert [(each.presence, each.value) for each in seen] == [
        ("reading", 31.5),
        ("disabled", None),
        ("absent", None),
        ("reading", 1),
    ]


def test_it_makes_few_requests(bmc, testbed):
    session = testbed()
    assert bmc.requests == []
    session.main_entities()
    assert len(bmc.requests) == len(set(bmc.requests)) == 6
    session.observe("FAN0")
    assert len(bmc.requests) == 8
    bmc.replies[SENSORS] = {"Members": [{**link(f"{SENSORS}/x"), "Name": "EXPANDED", "Reading": 1}]}
    assert [each.name for each in session.main_entities()] == ["EXPANDED"]
    assert len(bmc.requests) == 11


def test_a_sensor_that_is_no_longer_listed_is_absent(bmc, testbed):
    session = testbed()
    session.entities()
    bmc.replies[SENSORS] = collection([f"{SENSORS}/INLET"])
    assert session.observe("FAN0").presence == "absent"


def test_pages_absolute_links_and_repeated_names(bmc, testbed):
    second = {"Members@odata.nextLink": f"{SENSORS}?page=2"}
    bmc.replies = {
        CHASSIS: {"Sensors": link(f"https://bmc.invalid{SENSORS}/"), "Thermal": link(f"{CHASSIS}/Thermal")},
        SENSORS: collection([f"{SENSORS}/INLET/"]) | second,
        f"{SENSORS}?page=2": collection([f"https://bmc.invalid{SENSORS}/FAN0"]) | second,
        f"{CHASSIS}/Thermal": {"Fans": [{"Name": "Twin", "Reading": 1}, {"Name": "Twin", "Reading": 2}]},
    }
    session = testbed()
    assert [each.name for each in session.entities()] == ["INLET", "FAN0", "Twin", "Twin"]
    with pytest.raises(Refusal, match=r"Thermal#/Fans/0, .*Thermal#/Fans/1"):
        session.observe("Twin")
    assert session.observe(f"{CHASSIS}/Thermal#Fans/1").value == 2


@pytest.mark.parametrize("path", ["/redfish/v1/Chassis", CHASSIS, SENSORS, f"{SENSORS}/FAN0"])
@pytest.mark.parametrize("reply", [HANG_UP, (503, {}, {}), (200, b"<html>", {})])
def test_trouble_never_reads_as_absent(bmc, testbed, path, reply):
    session = testbed(busy_timeout=0)
    session.entities()
    bmc.replies[path] = reply
    del bmc.readings["FAN0"]
    bmc.replies.setdefault(SENSORS, collection([f"{SENSORS}/FAN0"]))
    with pytest.raises(Refusal, match=path):
        session.observe("FAN0")


def test_the_referee_reads_a_login_only_bmc_through_our_one_login(bmc, testbed, audit, tmp_path, monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    bmc.auth = "login"
    bmc.replies[CHASSIS] = {"Sensors": link(bmc.url + SENSORS)}
    (config := tmp_path / "board.json").write_text(board())
    session = testbed()
    assert not session.endpoint(1).secrets
    assert audit.judge("coverage", config, [audit.capture(session)])[0] == 0
    bmc.down = True
    assert audit.judge("coverage", config, [audit.capture(session)])[0] == 2
    bmc.down = False
    session.close()
    assert (len(bmc.tokens), bmc.logins) == (1, {})
