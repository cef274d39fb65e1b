"""Which earlier run is a baseline, and what is said of its differences."""

import json
from dataclasses import replace

import pytest

from faultwright.errors import FaultwrightError
from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.definition import Vertical
from faultwright.protocol.hosts import Offer, RigOffer
from faultwright.protocol.workflow import StepRecord
from faultwright.records.events import Event, Provenance
from faultwright.records.requests import RunOptions, Submission
from faultwright.scenario.bundle import Bundle
from faultwright.service.submitting import earlier_runs
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs, transitions
from faultwright.store.evidence import DatabaseEvidence
from faultwright.telemetry.base import Telemetry
from support import roll_call
from support.queues import place
from support.roll_call import CLEAN, FILES, expecting, scenario
from support.services import InProcess, finish

BENCH = Vertical(name="bench", version="1", tiers=[replace(MEMORY, name="bench", self_contained=False)])
WIDER = {"roll.json": json.dumps({"declared": [*"abcd"]})}
OTHER_FILES = "its config or other files differed: roll.json"


@pytest.fixture
def service(database):
    catalog = Catalog.of(roll_call.vertical, BENCH)
    return InProcess(UnitOfWork(database, Telemetry()), DatabaseEvidence(database), catalog)


def submit(service, *phases, files=FILES, folder="", on=None, baseline=None, name="nightly", **keys):
    texts = {**files, "s.yaml": scenario(*phases or [CLEAN], name=name, **keys)}
    bundle = Bundle(f"{folder}s.yaml", {folder + name: text.encode() for name, text in texts.items()}, "s")
    return service.runs.submit(bundle, RunOptions(rig=on, baseline=baseline)).id


def passed(service, run):
    with service.uow.write() as connection:
        tier = runs.find(connection, run).needs["tier"]
        made = Provenance(tier=tier, referee="roll-call", mode="health", referee_path="python")
        prepared = Event(key="prepare", type="prepared", message="", provenance=made)
        transitions.record(connection, StepRecord(run=run, events=[prepared]))
    return finish(service, run, b"healthy")


def baseline_of(service, run, rig=None):
    with service.uow.read() as connection:
        return earlier_runs.resolve(connection, runs.find(connection, run), rig)


@pytest.mark.parametrize("saved", ["Lu\u0308fter e\u0301", "L\u00fcfter e\u0301"])
def test_last_passed_is_found_however_the_accents_of_the_name_are_stored(service, saved):
    first = passed(service, submit(service, name="L\u00fcfter \u00e9"))
    assert baseline_of(service, submit(service, name=saved, baseline="last-passed")).run == first


def test_last_passed_survives_edits_that_leave_the_scenario_the_same(service):
    first = passed(service, submit(service))
    passed(service, submit(service, present="a"))
    reworded = submit(service, {**CLEAN, "note": "calm"}, timeout="1h", folder="ci/", baseline="last-passed")
    widened = submit(service, files=WIDER, baseline="last-passed")
    found = [baseline_of(service, each) for each in (reworded, widened)]
    assert [(each.run, each.differences) for each in found] == [(first, []), (first, [OTHER_FILES])]


def test_last_passed_does_not_take_another_scenario_of_the_same_name(service):
    namesake = passed(service, submit(service))
    for phases, keys in (
        ([], {"present": "ab"}),
        ([], {"mode": "presence"}),
        ([], {"substrate": "bench"}),
        ([], {"config": "other.json", "files": {"other.json": FILES["roll.json"]}}),
        ([CLEAN, expecting({"remove": "a"}, exit=1)], {}),
    ):
        found = baseline_of(service, submit(service, *phases, baseline="last-passed", **keys))
        assert found.healthy is None and f"--baseline {namesake}" in found.missing


def test_last_passed_sees_variables_and_includes(service):
    def fans(fan, common="mode: health", **keys):
        files = {**FILES, "common.yaml": common}
        phase = expecting({"remove": "${fan}"}, exit=1)
        return submit(service, phase, files=files, include="common.yaml", vars={"fan": fan}, **keys)

    first, second = passed(service, fans("a")), passed(service, fans("b"))
    passed(service, fans("a", "mode: presence"))
    again = [fans(fan, "mode: health  # reworded", baseline="last-passed") for fan in "abc"]
    found = [baseline_of(service, each) for each in again]
    assert [(each.run, each.differences) for each in found] == [(first, []), (second, []), (None, [])]
    assert baseline_of(service, fans("b", baseline=first)).differences == ["its variables differed: fan"]


def test_last_passed_gives_each_combination_its_own_baseline(service):
    text = scenario(expecting({"remove": "${fan}"}, exit=1), matrix={"fan": [*"ab"]})

    def night(files, **options):
        sent = Submission(scenario=text, files=files).bundle()
        return [service.runs.submit(each, RunOptions(**options)).id for each in sent.combinations()]

    earlier = [passed(service, run) for run in night(FILES)]
    assert [baseline_of(service, run).run for run in night(WIDER, baseline="last-passed")] == earlier


def test_runs_on_other_rigs_do_not_crowd_out_the_last_pass(service, monkeypatch):
    monkeypatch.setattr(earlier_runs, "_VERSIONS_SEARCHED", 2)
    first, *_ = (passed(service, submit(service, on=rig)) for rig in "abc")
    run = submit(service, files=WIDER, on="a", baseline="last-passed")
    assert baseline_of(service, run, "a").run == first


def test_last_passed_takes_a_run_that_passed_while_this_one_was_queued(service):
    ahead, behind = submit(service), submit(service, files=WIDER, baseline="last-passed")
    passed(service, ahead)
    assert baseline_of(service, behind).run == ahead


def test_a_named_baseline_is_taken_with_every_difference_stated(service):
    earlier = passed(service, submit(service, substrate="bench"))
    run = submit(service, files=WIDER, mode="presence", baseline=earlier)
    assert baseline_of(service, run, "sled").differences == [
        "it had no rig",
        "it ran another scenario",
        "its tier was bench",
        "it had another referee, mode or options",
        OTHER_FILES,
    ]


def test_a_rig_that_has_kept_its_name_but_not_its_equipment_is_a_difference(service):
    differences = []
    for address in ("bmc-1", "bmc-1", "bmc-2"):
        rig = RigOffer(name="sled", tiers=["bench"], equipment=[address])
        abilities = {"tiers": ["bench"], "external_tiers": [], "verbs": [], "referees": ["roll-call"]}
        service.hosts.register("h", Offer(version="1", folder="f", slots=1, rigs=[rig], **abilities))
        run = submit(service, substrate="bench", on="sled", baseline="last-passed")
        assert run in place(service)
        with service.uow.read() as connection:
            differences.append(runs.find(connection, run).job["baseline"]["differences"])
        passed(service, run)
    assert differences == [[], [], ["rig sled had another target then"]]


def test_a_simulated_run_is_refused_as_the_baseline_of_equipment(service):
    simulated = passed(service, submit(service))
    with pytest.raises(FaultwrightError, match="no baseline for equipment: its tier, memory, is simulated"):
        submit(service, substrate="bench", baseline=simulated)


def test_an_arm_that_only_an_earlier_run_could_judge_needs_one(service):
    with pytest.raises(FaultwrightError, match="the arm 'changes' only compares the baseline with itself"):
        submit(service, arms=["health", "changes"])
    assert submit(service, arms=["health", "changes"], baseline="last-passed")
    with pytest.raises(FaultwrightError, match="no expectation covers the arm 'changes'"):
        only_health = {"expect": {"arms": {"health": {"exit": 0}}}}
        submit(service, only_health, arms=["health", "changes"], baseline="last-passed")
