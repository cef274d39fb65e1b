"""The simulator's system event log, as `expect.log` reads it."""

import json

import pytest

from faultwright.vertical import Disable, Trip
from faultwright_bmc.ipmi.commands import SEL_CAPACITY
from faultwright_bmc.ipmi.verbs import Silence, Unplug, Warn
from faultwright_bmc.verbs.part import Absent, Health
from support.programs import require
from support.walker import Walk, open_host

FAN_STOPS, UNPLUGGED = Trip(entity="Fan 1"), Unplug(entity="PS1 Status")


def ids(reading):
    return [each.id for each in reading.entries]


def test_its_entries_are_those_that_ipmitool_lists(open_session, inject, ipmitool):
    session = open_session()
    start = session.read_log(None).cursor
    inject(session, Warn(entity="CPU Temp"), FAN_STOPS, UNPLUGGED, Absent(entity="PS2 Status"))
    reading = session.read_log(start)
    assert [(each.id, each.severity, each.text) for each in reading.entries] == [
        (
            "UpperWarningCrossed",
            "Warning",
            "CPU Temp: 90 degrees C has reached its upper warning limit of 85 degrees C",
        ),
        ("LowerWarningCrossed", "Warning", "Fan 1: 0 RPM has reached its lower warning limit of 1600 RPM"),
        ("LowerCriticalCrossed", "Critical", "Fan 1: 0 RPM has reached its lower critical limit of 1000 RPM"),
        ("PowerSupplyInputLost", "Critical", "PS1 Status: the supply has lost its input"),
        ("PowerSupplyRemoved", "Warning", "PS2 Status: the supply was pulled"),
    ]
    listed = ipmitool(session.endpoint(1), "sel", "elist")
    assert [row[3:6] for row in listed] == [
        ["Temperature CPU Temp", "Upper Non-critical going high", "Asserted"],
        ["Fan Fan 1", "Lower Non-critical going low", "Asserted"],
        ["Fan Fan 1", "Lower Critical going low", "Asserted"],
        ["Power Supply PS1 Status", "Power Supply AC lost", "Asserted"],
        ["Power Supply PS2 Status", "Presence detected", "Deasserted"],
    ]
    assert [each.address for each in reading.entries] == [f"SEL record {int(row[0], 16)}" for row in listed]
    assert reading.gaps == []


def test_an_undo_logs_the_end_of_its_own_fault_alone(open_session, inject):
    session = open_session()
    inject(session, FAN_STOPS, Health(entity="PS1 Status", to="Warning"))
    start = session.read_log(None).cursor
    session.restore(())
    inject(session, FAN_STOPS)
    assert ids(session.read_log(start)) == ["PowerSupplyFailurePredictedCleared"]


def test_entries_outlive_a_silence_and_a_crash_and_a_replay_adds_none(open_session, inject, ipmitool):
    session = open_session(notes := {})
    start = session.read_log(None).cursor
    inject(session, UNPLUGGED)
    middle = session.read_log(start).cursor
    inject(session, Silence(entity="BMC"))
    assert ids(session.read_log(start)) == ["PowerSupplyInputLost"]
    session.close()
    session = open_session(json.loads(json.dumps(notes)))
    inject(session, UNPLUGGED)
    assert [(ids(each), each.gaps) for each in map(session.read_log, (start, middle))] == [
        (["PowerSupplyInputLost"], []),
        ([], []),
    ]
    assert len(ipmitool(session.endpoint(1), "sel", "list")) == 1


def test_a_log_that_is_never_read_shows_a_monitor_only_the_standing_faults(session, inject, ipmitool):
    inject(session, FAN_STOPS)
    session.endpoint(1)
    session.restore(())
    inject(session, UNPLUGGED)
    assert [row[4] for row in ipmitool(session.endpoint(2), "sel", "list")] == ["Power Supply AC lost"]


def test_what_another_program_adds_is_an_entry_and_a_clear_is_a_gap(open_session, ipmitool):
    session = open_session()
    start = session.read_log(None).cursor
    ipmitool(session.endpoint(1), "raw", "0x0a", "0x44", "0", "0", "0xe0", *["0xa0"] * 13)
    [entry] = session.read_log(start).entries
    assert (entry.id, entry.severity, entry.text) == (None, None, "a record with the bytes e0" + " a0" * 13)
    ipmitool(session.endpoint(2), "sel", "clear")
    reading = session.read_log(start)
    assert reading.gaps == ["the SEL was cleared or changed by another program"]
    assert session.read_log(reading.cursor).gaps == []


def test_logging_that_was_off_is_a_gap_even_once_it_is_on_again(open_session, inject):
    session = open_session()
    start = session.read_log(None).cursor
    inject(session, Disable(entity="BMC"), UNPLUGGED)
    session.endpoint(1)
    session.restore(())
    inject(session, UNPLUGGED)
    reading = session.read_log(start)
    assert (ids(reading), reading.gaps) == ([], ["the BMC's event logging was switched off"])


def test_a_full_log_is_a_gap(open_session, inject):
    first = open_session(notes := {})
    inject(first, UNPLUGGED)
    first.read_log(None)
    first.close()
    [note] = notes.values()
    note["added"] *= SEL_CAPACITY
    session = open_session(notes)
    inject(session, UNPLUGGED)
    start = session.read_log(None).cursor
    inject(session, FAN_STOPS)
    reading = session.read_log(start)
    assert (ids(reading), reading.gaps) == ([], ["the SEL is full, with 1024 entries"])


@pytest.mark.needs_server
def test_a_scenario_expects_entries_and_a_crash_changes_no_verdict(tmp_path):
    require("ipmi_sim")
    no_critical = {"none": {"severity": "Critical"}}
    phases = [
        {"action": {"trip": "CPU Temp"}, "expect": {"log": no_critical}},
        {
            "action": {"absent": "PS2 Status"},
            "expect": {"log": {"has": {"id": "PowerSupplyRemoved", "text": "PS2*"}, **no_critical}},
        },
        {"action": {"undo": "CPU Temp"}, "expect": {"log": {"has": {"id": "UpperCriticalCleared"}}}},
    ]
    text = json.dumps({"format": "faultwright/1", "substrate": "ipmi", "phases": phases})
    with open_host(tmp_path, installed=True) as host:
        paths = Walk.of(host, text, {}).until().paths
        for path in paths[2::3]:
            run = Walk.of(host, text, {}).until(path).restart().finish()
            wrong = [[each.what for each in found.mismatches] for found in run.phases]
            assert (run.outcome, wrong) == ("failed", [["log.none"], [], []]), path
