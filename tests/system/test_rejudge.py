"""Stored runs are graded again, on a service whose worker has a state folder of its own."""

import json
import os
import sys
from pathlib import Path

import pytest

from support.bmc import Bmc, board
from support.processes import Faultwright, documents
from support.roll_call import CLEAN, FILES, PLUGIN, expecting, scenario

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group(__name__)]

GONE = expecting({"remove": "b"}, exit=1)
LIVE = {**GONE, "expect": {"substrate": {"b": "absent"}}}
BOTH = {**GONE, "expect": GONE["expect"] | LIVE["expect"]}
BLIND = {"roll.json": json.dumps({"declared": [*"abc"], "blind": ["b"]})}


@pytest.fixture(scope="module")
def grade(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rejudge")
    with Faultwright(folder) as faultwright:
        service = faultwright.up("--no-worker")
        faultwright.worker(service, plugins=[PLUGIN], env={"FAULTWRIGHT_HOME": folder / "lab"})

        def grade(*phases, again=None, files=FILES, **keys):
            options = {"rejudge": again["id"]} if again else {}
            return service.finished(service.submit(scenario(*phases, **keys), files, **options))

        yield grade


@pytest.fixture(scope="module")
def stored(grade):
    run = grade(CLEAN, BOTH)
    assert run["outcome"] == "passed", run["reason"]
    return run


def test_live_assertions_are_not_evaluated_and_nothing_is_injected(grade, stored):
    again = grade(CLEAN, BOTH, again=stored)
    assert (again["outcome"], again["rejudges"], again["injections"]) == ("passed", stored["id"], [])
    assert "1 live expectation not evaluated" in again["reason"]
    assert (again["phases"][1]["not_evaluated"], again["phases"][1]["observed"]) == (["substrate b"], {})
    assert again["phases"][1]["captures"] == stored["phases"][1]["captures"]


@pytest.mark.parametrize(
    ("phases", "exit_code", "words"),
    [
        ([CLEAN, expecting({"remove": "b"}, findings={"names": "a"})], 1, "a finding on a"),
        ([{}, LIVE], 2, "none was evaluated"),
        ([CLEAN, expecting({"remove": "a"}, exit=1)], 2, "there it is remove b"),
        ([CLEAN, {**GONE, "captures": 2}], 2, "there it has 1 capture"),
        ([CLEAN, {**GONE, "wait": "8h"}], 2, "there its wait is 0s"),
        ([CLEAN], 2, "it has 2 phases"),
    ],
)
def test_expectations_may_be_edited_and_actions_may_not(grade, stored, phases, exit_code, words):
    again = grade(*phases, again=stored)
    assert (again["exit_code"], words in again["reason"]) == (exit_code, True), again["reason"]


def test_a_sweep_is_scored_again(grade):
    sweep = {"faults": "remove", "entities": ["a", "b"]}
    first = grade(sweep=sweep)
    again = grade(sweep=sweep, again=first, files=BLIND)
    assert (first["outcome"], again["outcome"], again["injections"]) == ("passed", "failed", [])
    assert [each["result"] for each in again["scorecard"]["results"]] == ["caught", "missed"]
    assert "other cases" in grade(sweep={"faults": "disable"}, again=first)["reason"]


def test_a_broken_referee_turns_a_stored_pass_into_a_failure_with_the_rig_off(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(board())
    head = {"format": "faultwright/1", "substrate": "proxy", "referee": "bmc-sensor-audit", "rig": "sled"}
    keys = {"mode": "coverage", "config": "board.json", "gate": False}
    (tmp_path / "s.yaml").write_text(
        json.dumps({**head, **keys, "phases": [expecting({"remove": "FAN0"}, exit=1)]})
    )
    with Bmc() as bmc:
        [first] = documents(
            faultwright("run", tmp_path / "s.yaml", "--lab", bmc.inventory(tmp_path), "--json").out
        )
    assert first["outcome"] == "passed", first["reason"]
    broken = tmp_path / "bmc-sensor-audit"
    broken.write_text(f'#!/bin/sh\n{Path(sys.executable).with_name(broken.name)} "$@"\nexit 0\n')
    broken.chmod(0o755)
    again = faultwright("rejudge", first["id"], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert again.returncode == 1 and f"grades the captures of run {first['id']} again" in again.out
    assert faultwright("wait", first["id"]).returncode == 0
