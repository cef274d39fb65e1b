"""Parts on the tiers that read a real BMC: what is asked of it, and what survives trouble."""

import json

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import inspect
from faultwright.vertical import Refusal, Set
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.part import Health
from faultwright_bmc.verbs.sensor import Rename
from support.bmc import (
    CHASSIS,
    HANG_UP,
    NAMES,
    PASSWORD,
    SENSORS,
    SYSTEM,
    Bmc,
    collection,
    link,
    opener,
)

MEMORY, SUBSYSTEM = f"{SYSTEM}/Memory", f"{CHASSIS}/ThermalSubsystem"
DIMM, FAN, OK = f"{MEMORY}/1", f"{SUBSYSTEM}/Fans/FAN0", {"State": "Enabled", "Health": "OK"}


@pytest.fixture
def bmc(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    with Bmc("login") as serving:
        serving.system |= {"Memory": link(MEMORY), "LogServices": link(f"{SYSTEM}/LogServices")}
        serving.replies = {
            CHASSIS: {
                "Sensors": link(SENSORS),
                "ThermalSubsystem": link(SUBSYSTEM),
                "Power": link(f"{CHASSIS}/Power"),
            },
            f"{CHASSIS}/Power": {"PowerSupplies": [{"Name": "PS1", "Status": OK}]},
            SUBSYSTEM: {"Fans": link(f"{SUBSYSTEM}/Fans")},
            f"{SUBSYSTEM}/Fans": collection([FAN]),
            FAN: {"Name": "FAN0", "Status": OK, "SpeedPercent": {"SpeedRPM": 20}},
            MEMORY: collection([DIMM, f"{MEMORY}/dangling"]),
            DIMM: {"Name": "DIMM 1", "DeviceLocator": "A1", "Status": OK},
        }
        yield serving


@pytest.fixture
def proxy(bmc, tmp_path):
    with opener(PROXY, tmp_path) as open_session:
        yield lambda notes=None: open_session(bmc.access(), notes)


@pytest.fixture
def testbed(bmc, tmp_path):
    with opener(TESTBED, tmp_path) as open_session:
        yield lambda notes=None: open_session(bmc.access(), notes)


def asked(bmc, word):
    return [path for _, path in bmc.requests if word in path]


def test_faults_of_sensors_read_no_system_and_reach_the_subsystem(bmc, proxy, inject):
    session = proxy()
    session.main_entities()
    assert asked(bmc, "Subsystem") == []
    inject(session, Set(entity="FAN0", to=5))
    inject(session, Rename(entity="INLET", to="OUTLET"))
    assert session.observe("INLET").presence == "absent"
    assert (asked(bmc, "/Systems"), len(asked(bmc, "Subsystem"))) == ([], 3)
    assert session.resource(FAN)["SpeedPercent"] == {"SpeedRPM": 5}


@pytest.mark.parametrize("status", [401, 403, 500, 503, None])
def test_an_unreadable_part_stops_no_fault_of_a_sensor(bmc, proxy, inject, status):
    bmc.replies[SUBSYSTEM] = (status, {}, {}) if status else HANG_UP
    inject(session := proxy(), Set(entity="FAN0", to=5))
    session.check_access(False)
    assert len(asked(bmc, "Subsystem")) <= 2


def test_faults_of_parts_are_replayed_while_the_bmc_is_down(bmc, proxy, inject):
    faults, notes = [Health(entity="A1"), Set(entity="FAN0", to=5)], {}
    first = proxy(notes)
    for fault in faults:
        inject(first, fault)
    assert asked(bmc, "LogServices") == []
    bmc.requests.clear()
    session = proxy(notes)
    for fault in reversed(faults):
        fault.apply(session, None)
    assert "DIMM 1" in [each.name for each in session.nameable()]
    assert bmc.requests == []
    assert session.resource(DIMM)["Status"]["Health"] == "Critical"
    assert session.resource(FAN)["SpeedPercent"] == {"SpeedRPM": 5}


def test_a_journal_with_only_the_first_walk_is_still_replayed(bmc, proxy):
    notes = {}
    proxy(notes).main_entities()
    bmc.down = True
    Set(entity="FAN0", to=5).apply(session := proxy(notes), None)
    bmc.down = False
    assert session.observe("FAN0").value == 5


def test_a_bmc_that_falls_silent_ends_the_walk_and_is_asked_again_later(bmc, proxy):
    session = proxy()
    session.main_entities()
    bmc.down = True
    with pytest.raises(Refusal):
        session.require("DIMM 1")
    bmc.down = False
    assert session.require("DIMM 1").kind == "memory"


def test_the_testbed_watches_parts_only_once_one_is_named(bmc, testbed):
    notes = {}
    session = testbed(notes)
    assert [(each.presence, each.part) for each in session.main_entities()[2:]] == [
        ("reading", False),
        ("reading", True),
    ]
    assert session.reading() == ["INLET", "FAN0", "P12V"]
    del bmc.readings["P12V"]
    assert session.observe("P12V").presence == "absent"
    assert asked(bmc, "/Systems") == asked(bmc, "Subsystem") == []
    assert session.observe("A1").name == "DIMM 1"
    bmc.requests.clear()
    bmc.replies[DIMM] = {"Name": "DIMM 1", "Status": {"State": "Disabled"}}
    assert (session.observe("DIMM 1").presence, len(bmc.requests)) == ("disabled", 2)
    assert "DIMM 1" in [each.name for each in testbed(notes).main_entities()]


def test_on_the_testbed_a_part_is_absent_only_if_its_place_could_be_read(bmc, testbed):
    notes = {}
    first = testbed(notes)
    first.main_entities()
    del bmc.readings["P12V"]
    first.require("DIMM 1")
    session = testbed(notes)
    bmc.replies[MEMORY] = (403, {}, {})
    with pytest.raises(Refusal, match=r"not known whether 'DIMM 1' is there.*status 403"):
        session.observe("DIMM 1")
    bmc.replies |= {MEMORY: collection([]), SUBSYSTEM: (403, {}, {})}
    assert session.observe("DIMM 1").presence == "absent"
    bmc.requests.clear()
    assert {"DIMM 1", "P12V"} <= {each.name for each in session.nameable()}
    assert bmc.requests == []


def test_a_lost_sensor_stays_lost_after_a_crash_although_its_fan_has_its_name(bmc, testbed):
    testbed(notes := {}).main_entities()
    del bmc.readings["FAN0"]
    session = testbed(notes)
    session.require("DIMM 1")
    assert "FAN0" not in [each.name for each in session.main_entities()]
    assert [session.observe(name).presence for name in ("FAN0", f"{SENSORS}/FAN0")] == ["absent"] * 2


SCENARIO = """
format: faultwright/1
substrate: proxy
setup: {access}
referee: bmc-sensor-audit
mode: regression
"""
PHASES = "phases:\n- expect: {{referee: {{exit: 0}}}}\n- {}"


@pytest.mark.parametrize(
    ("body", "walks", "watched"),
    [
        (
            PHASES.format("{action: {remove: FAN0}, expect: {substrate: {FAN0: absent, PS1: reading}}}"),
            False,
            [],
        ),
        ("sweep: {faults: [remove], exclude: [INLET]}", False, []),
        ("sweep: {faults: [remove], entities: ['DIMM*']}", True, []),
        (PHASES.format("{action: {remove: FAN0}, expect: {substrate: {A1: reading}}}"), True, []),
        (PHASES.format("action: {absent: A1}"), True, ["DIMM 1"]),
    ],
)
def test_a_run_reads_and_watches_parts_only_if_it_names_them(bmc, proxy, tmp_path, body, walks, watched):
    (path := tmp_path / "scenario.yaml").write_text(SCENARIO.format(access=json.dumps(bmc.access())) + body)
    session = proxy()
    reading = inspect(OnDisk(path).plan(Catalog.load()), session, lambda fault, _: fault.check(session))
    assert list(reading.values()) == [*NAMES, *watched]
    assert bool(asked(bmc, "/Systems")) == walks
    assert {each.name for each in session.main_entities()} >= set(watched)
