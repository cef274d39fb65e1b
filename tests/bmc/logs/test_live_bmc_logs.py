"""`read_log` on the tiers that have a real BMC."""

import json
import subprocess

import pytest

from faultwright.errors import Refusal
from faultwright_bmc.redfish.logs import all_logs
from faultwright_bmc.redfish.remote import moment
from faultwright_bmc.redfish.remote.http import busy
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.resets import attempt
from faultwright_bmc.verbs.resets.verbs import ManagerReset
from support.bmc import SENSORS, opener, sushy
from support.clocks import SimulatedClock
from support.event_logs import EventLog
from support.openbmc import MANAGER
from support.sled import CRITICAL_ID, CRITICAL_TEXT, Sled, install_commands


@pytest.fixture
def clock(monkeypatch):
    simulated = SimulatedClock()
    for module in (attempt, busy, moment, all_logs):
        monkeypatch.setattr(module, "time", simulated)
    return simulated


@pytest.fixture
def sled(tmp_path, clock):
    with Sled(tmp_path, critical_boots={2}, clock=clock.monotonic) as bmc:
        yield bmc


@pytest.fixture
def testbed(tmp_path, sled):
    with opener(TESTBED, tmp_path) as open_session:
        yield lambda notes=None, **setup: open_session(sled.access() | setup, notes)


def reset(session, clock):
    verb = ManagerReset()
    before = verb.remember(session)
    verb.apply(session, before)
    for seconds in (0.1, 1):
        clock.sleep(seconds)
        back = verb.recovered(session, before)
    assert back


@pytest.mark.parametrize("tier", [TESTBED, PROXY, QEMU], ids=lambda tier: tier.name)
def test_each_tier_gives_the_entries_after_a_cursor_of_an_earlier_process(tier, sled, tmp_path):
    setup, notes = sled.access() | ({"qmp": str(tmp_path / "q.sock")} if tier is QEMU else {}), {}
    for number in range(120):
        sled.events.add(f"old {number}")
    with opener(tier, tmp_path) as open_session:
        cursor = json.dumps(open_session(setup, notes).read_log(None).cursor)
        sled.events.add("It is hot.", "Critical", "Acme.1.0.Hot")
        reading = open_session(setup, json.loads(json.dumps(notes))).read_log(json.loads(cursor))

    assert [(each.id, each.severity, each.text) for each in reading.entries] == [
        ("Acme.1.0.Hot", "Critical", "It is hot.")
    ]
    assert reading.entries[0].address == f"{sled.events.path}/Entries/122"
    assert not reading.gaps
    assert len(cursor) < 400


def test_a_pulled_fan_is_logged_and_so_is_its_return(testbed, sled, tmp_path):
    session, relayctl = testbed(), install_commands(tmp_path) / "relayctl"
    cursor = session.read_log(None).cursor
    for word, presence, id in [("off", "absent", "FanRemoved"), ("on", "reading", "FanInserted")]:
        subprocess.run([relayctl, "sled", "2", word], check=True)
        reading = session.read_log(cursor)
        cursor = reading.cursor
        assert [each.id for each in reading.entries] == [f"OpenBMC.0.5.{id}"]
        assert session.observe("FAN2").presence == presence


def test_each_boot_has_its_own_entries_though_the_clock_restarts(testbed, clock):
    session, boots = testbed(), []
    cursor = session.read_log(None).cursor
    for _ in range(2):
        reset(session, clock)
        reading = session.read_log(cursor)
        assert not reading.gaps
        cursor = reading.cursor
        boots.append([(each.id, each.text) for each in reading.entries if each.severity == "Critical"])

    assert boots == [[], [(CRITICAL_ID, CRITICAL_TEXT)]]


def test_a_bmc_that_does_not_answer_is_refused(testbed, sled):
    sled.down = True
    with pytest.raises(Refusal):
        testbed(busy_timeout=0).read_log(None)


@pytest.mark.parametrize("status", [404, 503])
def test_a_log_that_comes_back_later_than_its_bmc_is_awaited(testbed, sled, clock, status):
    session = testbed()
    cursor = session.read_log(None).cursor
    sled.events.add("late")
    sled.on_request = lambda _, path: (status, {}, {}) if "EventLog" in path and clock.elapsed < 20 else None
    reading = session.read_log(cursor)
    assert ([each.text for each in reading.entries], reading.gaps) == (["late"], [])


@pytest.mark.parametrize("status", [404, 503])
def test_a_log_that_stays_away_is_a_gap_after_the_busy_timeout(testbed, sled, clock, status):
    session = testbed(busy_timeout="30s")
    cursor = session.read_log(None).cursor
    sled.on_request = lambda _, path: (status, {}, {}) if "EventLog" in path else None
    (gap,) = session.read_log(cursor).gaps
    assert "Systems/system/LogServices/EventLog cannot be read" in gap
    assert 25 <= clock.elapsed <= 30


def test_a_journal_that_each_reset_clears_is_a_gap_until_it_is_left_out(testbed, sled, clock):
    journal = EventLog(f"{MANAGER}/LogServices/Journal")
    sled.logs.append(journal)
    journal.add("booted", at=5)
    sessions = testbed(), testbed(ignore_logs=["Journal"])
    cursors = [each.read_log(None).cursor for each in sessions]
    reset(sessions[0], clock)  # The journal now looks just as it did.

    (gap,), none = (each.read_log(cursor).gaps for each, cursor in zip(sessions, cursors, strict=True))
    assert "may have been cleared by a restart" in gap
    assert 'ignore_logs = ["Managers/bmc/LogServices/Journal"]' in gap
    assert not none


def test_the_runs_own_reset_counts_as_a_restart_where_nothing_else_shows_one(testbed, sled):
    sled.replies[MANAGER] = {
        key: each for key, each in sled.documents()[MANAGER].items() if "Time" not in key
    }
    sled.events.service["Persistency"] = False
    session, verb = testbed(), ManagerReset()
    cursor = session.read_log(None).cursor
    assert not session.read_log(cursor).gaps
    verb.apply(session, verb.remember(session))
    assert "does not outlive a restart" in session.read_log(cursor).gaps[0]


@pytest.mark.parametrize("tier", [TESTBED, PROXY], ids=lambda tier: tier.name)
def test_an_entity_has_the_health_that_the_bmc_gives_it(tier, sled, tmp_path):
    sled.replies[f"{SENSORS}/FAN1"] = {"Name": "FAN1", "Reading": 9, "Status": {"Health": "Warning"}}
    with opener(tier, tmp_path) as open_session:
        session = open_session(sled.access())
        assert [session.observe(name).health for name in ("FAN1", "FAN2")] == ["Warning", None]


def test_qemu_takes_a_sensors_health_from_the_firmware_while_that_answers(sled, tmp_path, monkeypatch):
    monkeypatch.setattr("faultwright_bmc.tiers.qmp.Monitor.execute", lambda *_, **__: 41)
    devices = {"INLET": {"path": "/machine/peripheral/inlet", "property": "temperature"}}
    with opener(QEMU, tmp_path) as open_session:
        session = open_session(sled.access() | {"qmp": str(tmp_path / "q.sock"), "entity_paths": devices})
        for health in ("OK", "Critical"):
            sled.replies[f"{SENSORS}/INLET"] = {"Name": "INLET", "Reading": 9, "Status": {"Health": health}}
            assert session.observe_with_health("INLET").health == health
        sled.down = True
        assert session.observe("INLET").value == 41
        with pytest.raises(Refusal):
            session.observe_with_health("INLET")


BROKEN = [f"Systems/HGX_Baseboard_0/LogServices/{name}" for name in ("Dump", "FDR", "FaultLog")]


@pytest.mark.needs_server
@pytest.mark.parametrize(
    ("vendor", "log", "broken", "count"),
    [
        ("dell-idrac", "Managers/iDRAC.Embedded.1/LogServices/Sel", [], 3),
        ("nvidia-gb200", "Systems/HGX_Baseboard_0/LogServices/EventLog", BROKEN, 16),
    ],
)
def test_a_recording_on_sushys_server_gives_the_entry_that_it_gains(
    test_data, tmp_path, vendor, log, broken, count
):
    """The Dell lists its newest entry first. The GB200 sorts ids as text, so its newest is in the middle."""
    tree, recorded = tmp_path / "v1", test_data / "vendor-dumps" / vendor / "redfish/v1"
    for file in (each for top in ("Systems", "Managers") for each in (recorded / top).rglob("index.json")):
        if "LogServices" in file.parts or len(file.relative_to(recorded).parts) <= 3:
            (tree / file.relative_to(recorded)).parent.mkdir(parents=True, exist_ok=True)
            (tree / file.relative_to(recorded)).write_bytes(file.read_bytes())
    file = tree / log / "Entries/index.json"
    whole = json.loads(file.read_text())
    newest = max(whole["Members"], key=lambda each: int(each["Id"]))
    older = [each for each in whole["Members"] if each != newest]
    file.write_text(json.dumps({**whole, "Members": older, "Members@odata.count": len(older)}))
    with sushy("sushy-static", tmp_path, "-m", tree) as server, opener(TESTBED, tmp_path) as open_session:
        session = open_session({"target": server.url})
        cursor = session.read_log(None).cursor
        file.write_text(json.dumps(whole))
        reading = session.read_log(cursor)
        without = open_session({"target": server.url, "ignore_logs": broken}, session.context.notes)
        assert not without.read_log(reading.cursor).gaps

    assert [(each.address, each.id, each.severity, each.text) for each in reading.entries] == [
        (newest["@odata.id"], newest["MessageId"], newest["Severity"], newest["Message"])
    ]
    assert [gap.split()[2] for gap in reading.gaps] == broken
    assert len(cursor["logs"]) == count
    assert len(json.dumps(cursor)) < 2500
