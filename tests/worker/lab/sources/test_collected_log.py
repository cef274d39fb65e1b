"""On a rig that collects evidence, the new log entries are kept even if the scenario expects none."""

import json
import threading

import pytest

from faultwright_worker.lab.sources import collected_log
from support.logbook import Machine, entry
from support.walker import open_host

FAILS = {"expect": {"substrate": {"b": "absent"}}}
HOLDS = {"expect": {"substrate": {"b": "reading"}}}


@pytest.fixture
def machine():
    return Machine(entries=[entry("Old")], writes={name: [(0, entry(name))] for name in "xyz"})


@pytest.fixture
def walk(tmp_path, machine):
    with open_host(tmp_path) as host:

        def walk(*phases, collect='collect = {dump = ["true"]}'):
            (tmp_path / "lab.toml").write_text(f'[rigs.a]\ntiers = ["logbook"]\n{collect}\n')
            return machine.walk(host, *phases, inventory=tmp_path / "lab.toml")

        yield walk


def cause(name, expect):
    return {"action": {"cause": name}, **expect}


def kept(walk):
    files = {
        name: digest for name, digest in walk.finish().evidence.items() if name.endswith("event_log.json")
    }
    return {name.split("/")[1]: json.loads(walk.host.evidence.get(digest)) for name, digest in files.items()}


def test_each_collection_has_the_entries_since_the_one_before(walk, machine):
    walking = walk(cause("x", HOLDS), cause("y", FAILS), cause("z", HOLDS)).until("phase-3/judge")
    machine.faults.remove("z")
    found = kept(walking.until().restart())
    assert walking.document().outcome == "incomplete"
    assert {place: [each["id"] for each in log["entries"]] for place, log in found.items()} == {
        "phase-2": ["x", "y"],
        "ending": ["z"],
    }


def test_a_rig_that_collects_nothing_is_not_asked_for_its_log(walk, machine):
    assert (kept(walk(cause("x", FAILS), collect="")), machine.readings) == ({}, 0)


@pytest.mark.parametrize("from_step", ["open", "phase-1/judge"])
def test_a_log_that_does_not_answer_changes_no_outcome(walk, machine, from_step):
    walking = walk(cause("x", FAILS), HOLDS).until(from_step)
    machine.silent_until = 1000
    gaps = [log["gaps"] for log in kept(walking).values()]
    assert walking.document().outcome == "failed"
    assert gaps == ([] if from_step == "open" else [["it could not be read: no route to host"]])


def test_a_reading_that_hangs_does_not_hold_up_the_restore(walk, machine, monkeypatch):
    monkeypatch.setattr(collected_log, "_AFTER_STOP", 0.01)
    walking, answer = walk(cause("x", FAILS)).until(), threading.Event()
    machine.on_read = answer.wait
    try:
        assert "could not wait" in kept(walking)["phase-1"]["gaps"][0]
    finally:
        answer.set()
    assert (walking.cleanup.state, machine.faults) == ("restored", set())
