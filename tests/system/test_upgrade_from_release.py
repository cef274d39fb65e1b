"""A release is killed with runs live, and the checkout's code takes over its state folders."""

import json
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from support.lab import HEALTHY, MANUAL, OURS, UNDO, Lab, World, fault
from support.processes import Faultwright, documents
from support.releases import CHECKOUT, RELEASES, install, without_new_keys
from support.webhooks import Receiver

pytestmark = [pytest.mark.xdist_group(__name__), pytest.mark.timeout(600)]

SWEEP, CASES = {"faults": "remove"}, ["plain", "blind", "late"]
MOMENTS = {"end-of-inject": ["landed"], "in-capture": [], "in-judge": [], "in-undo": ["not_landed"]}
"""Where in its second case a sweep is killed, and the true answers to what it must then ask.

The fault `blind` has no probe, so an interrupted command is in doubt. Each sweep's rig has its moment's name.
"""
STORED = {"passed": "passed", "failed": "failed", "sweep": "passed"}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, pytestconfig, needs_server):
    return install(request.param, pytestconfig.cache.mkdir("releases"))


@dataclass
class Upgrade:
    """`runs` has each run's id by name, and `before` what the release's API showed of it at the end."""

    world: World
    receiver: Receiver
    runs: dict
    before: dict


@pytest.fixture(scope="module")
def upgrade(release, tmp_path_factory):
    with (
        Faultwright(tmp_path_factory.mktemp("upgrade"), release.program) as faultwright,
        Receiver() as receiver,
    ):
        lab = Lab(faultwright.folder / "lab", ["a", "injecting", "waiting", *MOMENTS], removable=CASES[1:])
        world = World(faultwright, lab=lab)
        release.check_runs_in(world.service.process, world.worker)
        stored = store_runs(world)
        before = {name: shown(world, run) for name, run in stored.items()}
        live = start_live_runs(world, receiver)
        before |= {name: world.service.get(run) for name, run in live.items()}

        faultwright.sigkill_all()
        lab.disarm()
        check_where_the_runs_stood(world, live)

        faultwright.program = CHECKOUT.program
        world.service.start()
        world.start_worker()
        CHECKOUT.check_runs_in(world.service.process, world.worker)
        yield Upgrade(world, receiver, stored | live, before)


def store_runs(world):
    def finished(*phases, **keys):
        return world.service.finished(world.submit(*phases, **keys))["id"]

    runs = {"passed": finished(HEALTHY, fault("plain"), UNDO), "sweep": finished(sweep=SWEEP)}
    world.lab.devices["a"].note("inject", "noisy")
    runs["failed"] = finished(HEALTHY)
    world.post(f"runs/{runs['failed']}/rulings", ruling="real", reason="the part is broken")
    return runs


def start_live_runs(world, receiver):
    """One run waits for a person. Each of the others stands still at a trap."""
    phases = fault("plain"), {"action": MANUAL["action"]}, fault("blind")
    runs = {"waiting": world.submit(*phases, rig="waiting", options={"callback_url": receiver.url})}
    world.question(runs["waiting"])
    held = []
    for moment in MOMENTS:
        world.lab.arm("end-of-undo")
        runs[moment] = world.submit(sweep=SWEEP, rig=moment)
        held.append(catch_in_the_second_case(world.lab, moment, held))
    world.lab.arm("end-of-inject")
    runs["injecting"] = world.submit(fault("plain"), fault("blind"), rig="injecting")
    world.lab.caught(besides=held)
    return runs


def catch_in_the_second_case(lab, moment, held=()):
    """`end-of-undo` must be armed before the sweep starts."""
    after_the_first = lab.caught(besides=held)
    lab.arm(moment)
    after_the_first.release()
    return lab.caught(besides=held)


def check_where_the_runs_stood(world, runs):
    """The tests would prove nothing about a run that was killed at another point."""
    devices = world.lab.devices
    assert (injected(devices["waiting"]), devices["waiting"].faults()) == (["plain"], {"plain"})
    assert injected(devices["injecting"]) == ["plain"]
    for moment in MOMENTS:
        assert (injected(devices[moment]), devices[moment].faults()) == (CASES[:2], {"blind"})
    for name, path in (("injecting", "phase-1/inject"), ("end-of-inject", "case-2/inject")):
        last = json.loads(world.journal(runs[name]).read_text().splitlines()[-1].partition(" ")[2])
        assert (last["kind"], last["path"]) == ("intent", path)


def shown(world, run):
    """All that the API has of a finished run."""

    def get(path):
        return world.service.http.get(f"/v1/runs/{run}/{path}").raise_for_status()

    document, stream = world.service.get(run), get("events").text.splitlines()
    return {
        "document": document,
        "events": [json.loads(line.removeprefix("data:")) for line in stream if line.startswith("data:")],
        "evidence": {
            name: get(f"evidence/{digest}").content for name, digest in document["evidence"].items()
        },
        "junit": {
            case.get("name"): [mark.tag for mark in case]
            for case in ElementTree.fromstring(get("report.xml").content).iter("testcase")
        },
        "html": get("report.html").text,
    }


def injected(device):
    """The parts, by the device's own log."""
    return [part for _, event, part, _ in device.log() if event == "inject"]


def results(run):
    return [(case["entity"], case["result"]) for case in run["scorecard"]["results"]]


def check_passed_and_restored(run, device):
    assert run["outcome"] == "passed", run["reason"]
    assert (run["cleanup"]["state"], run["cleanup"]["quarantined"]) == ("restored", False)
    assert device.log()[-1][1] == "restore" and not device.faults(ahead=1)


def test_a_run_killed_in_mid_injection_finishes_with_each_fault_injected_once(upgrade):
    world, device = upgrade.world, upgrade.world.lab.devices["injecting"]
    ended = world.service.finished(upgrade.runs["injecting"])
    assert injected(device) == ["plain", "blind"]
    assert [(each["how"], each["intents"]) for each in ended["injections"]] == [("probe", 1), ("applied", 1)]
    check_passed_and_restored(ended, device)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_sweep_killed_in_mid_case_finishes_with_each_fault_injected_once(upgrade, moment):
    world, device = upgrade.world, upgrade.world.lab.devices[moment]
    run = upgrade.runs[moment]
    for answer in MOMENTS[moment]:
        if world.until(run, lambda found: found["state"] in ("waiting", "finished"))["question"]:
            world.post(f"runs/{run}/decision", decision=answer)
    ended = world.service.finished(run)
    assert injected(device) == CASES
    assert [each["decision"] for each in ended["decisions"]] == MOMENTS[moment]
    assert [device.count("undo", part=part) for part in CASES] == [1, 1, 1]
    assert results(ended) == [(part, "caught") for part in CASES]
    first = upgrade.before[moment]["scorecard"]["results"][0]
    assert without_new_keys(ended["scorecard"]["results"][0], first) == first
    check_passed_and_restored(ended, device)


def test_a_run_that_waited_for_a_person_takes_the_answer_and_finishes(upgrade):
    world, run, device = upgrade.world, upgrade.runs["waiting"], upgrade.world.lab.devices["waiting"]
    asked = upgrade.before["waiting"]["question"]
    assert without_new_keys(world.question(run), asked) == asked
    world.post(f"runs/{run}/decision", decision="continue", question=asked["key"])
    ended = world.service.finished(run)
    assert injected(device) == ["plain", "blind"]
    assert [each["how"] for each in ended["injections"]] == ["applied", "person", "applied"]
    check_passed_and_restored(ended, device)
    assert upgrade.receiver.first("run.finished", run).message["data"]["outcome"] == "passed"


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_opens_whole(upgrade, name):
    before, now = upgrade.before[name], shown(upgrade.world, upgrade.runs[name])
    assert before["document"]["outcome"] == STORED[name] and all(before.values())
    for part in ("document", "events"):
        assert without_new_keys(now[part], before[part]) == before[part]
    assert (now["evidence"], now["junit"]) == (before["evidence"], before["junit"])
    assert upgrade.runs[name] in now["html"] and STORED[name] in now["html"]


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_is_rejudged_to_the_same_outcome(upgrade, name):
    world, first = upgrade.world, upgrade.before[name]["document"]
    again = world.service.finished(world.post(f"runs/{first['id']}/rejudge")["id"])
    assert (again["outcome"], again["rejudges"]) == (STORED[name], first["id"]), again["reason"]
    assert [each["outcome"] for each in again["phases"]] == [each["outcome"] for each in first["phases"]]
    assert (again["scorecard"] and results(again)) == (first["scorecard"] and results(first))
    assert not world.lab.devices["a"].count("inject", again["id"])


def test_a_stored_run_as_the_baseline_hides_the_finding_that_it_had(upgrade):
    world, stored = upgrade.world, upgrade.runs["failed"]
    world.lab.devices["a"].note("inject", "noisy")
    ended = world.service.finished(world.submit(HEALTHY, options={"baseline": stored}))
    assert (ended["outcome"], ended["baseline"]["run"]) == ("passed", stored), ended["reason"]
    assert [(each["exit_code"], each["hidden"]) for each in ended["phases"][0]["judgements"]] == [(1, 1)]


def test_a_killed_local_sweep_is_finished_by_resume(release, faultwright, tmp_path):
    lab = Lab(tmp_path / "lab", ["a"], removable=CASES[1:])
    faultwright.program = release.program
    lab.arm("end-of-undo")
    first = faultwright.start(*OURS, "run", lab.write(sweep=SWEEP), "--lab", lab.inventory)
    catch_in_the_second_case(lab, "in-judge")
    faultwright.sigkill_all()
    lab.disarm()
    release.check_runs_in(first)
    assert injected(lab.devices["a"]) == CASES[:2]

    faultwright.program = CHECKOUT.program
    resumed = faultwright("resume", "--json")
    CHECKOUT.check_runs_in(resumed)
    [ended] = documents(resumed.out)
    assert injected(lab.devices["a"]) == CASES
    assert results(ended) == [(part, "caught") for part in CASES]
    check_passed_and_restored(ended, lab.devices["a"])


def test_a_commit_that_is_not_in_the_history_skips_with_a_reason(tmp_path):
    with pytest.raises(pytest.skip.Exception, match=r"git history|git is not installed"):
        install("0" * 40, tmp_path)
