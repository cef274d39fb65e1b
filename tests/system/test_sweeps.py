import json
import os
import sys
from xml.etree import ElementTree

import pytest

from support import lab
from support.processes import Faultwright, documents, wait_for
from support.roll_call import OURS, run_all, scenario, write

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group(__name__)]

BLIND = {"blind": ["b"]}
COUNTS = ("cases", "caught", "missed", "declined", "incomplete", "false_alarms")


def case(exit_code, counts, words, sweep=None, **keys):
    return exit_code, counts, words, {"sweep": {"faults": "remove", **(sweep or {})}, **keys}


CASES = {
    "plain": case(0, (3, 3, 0, 0, 0, 0), "3 of 3 cases caught"),
    "miss": case(1, (3, 2, 1, 0, 0, 0), "missed: remove b", flaws=BLIND),
    "known": case(0, (3, 2, 1, 0, 0, 0), "2 of 3", {"known_misses": ["b"]}, flaws=BLIND),
    "alarm": case(1, (3, 3, 0, 0, 0, 1), "false alarm, on c", {"minimum": 0.1}, flaws={"blames": {"a": "c"}}),
    "skips": case(
        0,
        (1, 1, 0, 0, 0, 0),
        "1 of 1",
        {"faults": ["remove", "set"]},
        setup={"entities": ["a", {"name": "b", "value": "bad"}, "link"]},
    ),
    "partial": case(
        2,
        (1, 0, 0, 0, 1, 0),
        "capture is partial",
        {"faults": {"set": {"to": "down"}}, "entities": "link"},
        flaws={"declared": ["link"]},
    ),
}


def restless(folder):
    """A sweep whose referee becomes another file at its first finding."""
    build = folder / "restless"
    build.write_text(f'#!/bin/sh\n{sys.executable} "$@" && exit\necho >> "$0"\nexit 1\n')
    build.chmod(0o755)
    # More cases than cores, or all of them could be judged before the first has ended.
    names = [f"e{number}" for number in range(os.cpu_count() + 1)]
    keys = {"present": names, "flaws": {"declared": names}, "arms": [{"executable": "./restless"}]}
    return write(folder, "restless", sweep={"faults": "remove"}, **keys)


def results(run):
    return [(each["entity"], each["fault"], each["result"]) for each in run["scorecard"]["results"]]


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    with Faultwright(tmp_path_factory.mktemp("sweeps")) as faultwright:
        files = [write(faultwright.folder / "in", name, **keys) for name, (*_, keys) in CASES.items()]
        files.append(restless(faultwright.folder / "in"))
        yield faultwright, run_all(faultwright, files, "--junit", faultwright.folder / "junit.xml")


@pytest.mark.parametrize("name", CASES)
def test_the_scorecard_and_outcome(batch, name):
    run, (exit_code, counts, words, _) = batch[1][name], CASES[name]
    assert (run["exit_code"], words in run["reason"]) == (exit_code, True), run["reason"]
    assert tuple(run["scorecard"][key] for key in COUNTS) == counts


def test_a_referee_that_changes_between_cases_proves_nothing(batch):
    run = batch[1]["restless"]
    assert (run["exit_code"], "is now" in run["reason"]) == (2, True), run["reason"]


def test_what_is_no_case_is_listed_with_its_reason(batch):
    run = batch[1]["skips"]
    assert {(each["entity"], each["fault"]): each["reason"] for each in run["scorecard"]["skipped"]} == {
        ("a", "set"): "it has no threshold to derive a value from",
        ("b", None): "already flagged at baseline: bad",
        ("c", None): "declared, and absent at baseline",
        ("link", None): "undeclared: the referee's config does not name it",
    }
    [judged] = run["phases"][0]["judgements"]
    assert (judged["matched"], judged["declared"], judged["hidden"]) == (2, 3, 2)


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("miss", {"remove a": [], "remove b": ["failure"], "remove c": []}),
        ("known", {"remove a": [], "remove b": ["skipped"], "remove c": []}),
        ("alarm", {"remove a": ["failure"], "remove b": [], "remove c": []}),
        ("partial", {"set(to=down) link": ["error"]}),
    ],
)
def test_junit_has_each_case(batch, name, marks):
    cases = ElementTree.parse(batch[0].folder / "junit.xml").findall(f"testsuite[@name='{name}']/testcase")
    assert {each.get("name"): [mark.tag for mark in each] for each in cases} == marks


def test_a_missed_case_shows_on_the_console_and_can_be_ruled_on(batch):
    faultwright, runs = batch
    shown = faultwright(*OURS, "adjudicate", runs["miss"]["id"], "real", "--reason", "it is blind").out
    assert "remove  1 of 3 (b)" in shown and "ruled remove b real" in shown


def test_a_sweep_outlasts_a_lost_host_and_a_crash_of_its_own(faultwright, receiver, tmp_path):
    def start(host):
        env = {"FAULTWRIGHT_HOME": tmp_path / host, "ROLL_CALL_HOST": host, "ROLL_CALL_TRAPS": traps[host]}
        (tmp_path / f"{host}.toml").write_text(f'host = "{host}"')
        arguments = ("worker", "--server", service.url, "--lab", tmp_path / f"{host}.toml")
        worker = faultwright.start(*OURS, *arguments, env=env)
        worker.until_it_says("is ready")
        return worker

    names, traps = "abcdefghijkl", {host: tmp_path / f"traps-{host}" for host in ("one", "two")}
    for folder in traps.values():
        folder.mkdir()
        for name in names:
            (folder / f"hold-{name}").touch()
    service = faultwright.up("--no-worker")
    workers = {host: start(host) for host in traps}
    files = {"roll.json": json.dumps({"declared": [*names], **BLIND})}
    run = service.submit(
        scenario(present=names, sweep={"faults": "remove"}), files, callback_url=receiver.url
    )
    wait_for(lambda: all((traps[host] / f"held-{host}").exists() for host in traps), "a batch on each host")
    own = service.get(run)["host"]
    [other] = set(traps) - {own}
    workers[other].sigkill()
    for name in names[:-1]:
        (traps[own] / f"hold-{name}").unlink()
    wait_for(lambda: service.get(run)["scorecard"]["cases"], "the first results")
    workers[own].sigkill()
    (traps[own] / "hold-l").unlink()
    start(own)

    ended = service.finished(run)
    assert results(ended) == [(name, "remove", "missed" if name == "b" else "caught") for name in names]
    for digest in ended["evidence"].values():
        assert service.http.get(f"/v1/runs/{run}/evidence/{digest}").status_code == 200
    told = receiver.first("run.finished", run).message["data"]
    assert (told["outcome"], told["scorecard"]["missed"]) == ("failed", 1)
    assert set(told["scorecard"]) == {*COUNTS, "noticed"}


def test_a_killed_sweep_on_a_rig_injects_no_case_twice(faultwright, tmp_path):
    rigs = lab.Lab(tmp_path / "lab")
    performs = '[rigs.a.faults.blind]\nperforms = {remove = "blind"}'
    rigs.inventory.write_text(rigs.inventory.read_text().replace("[rigs.a.faults.blind]", performs))
    file, device = rigs.folder / "sweep.yaml", rigs.devices["a"]
    keys = json.loads(lab.scenario(sweep={"faults": "remove"}))
    file.write_text(json.dumps({key: value for key, value in keys.items() if key != "phases"}))

    rigs.arm("end-of-undo")
    first = faultwright.start(*lab.OURS, "run", file, "--lab", rigs.inventory)
    between = rigs.caught()
    rigs.arm("in-judge")
    between.release()
    wait_for(lambda: (held := rigs.held()) and held.point == "in-judge", "the second case")
    assert device.faults() == {"blind"}
    first.sigkill()
    rigs.disarm()

    [ended] = documents(faultwright(*lab.OURS, "resume", "--json").out)
    assert ended["outcome"] == "passed", ended["reason"]
    assert results(ended) == [("plain", "remove", "caught"), ("blind", "remove", "caught")]
    assert [part for _, event, part, _ in device.log() if event == "inject"] == ["plain", "blind"]
    assert not device.faults() and ended["gate"]["state"] == "no_anchors"
    assert "no fault in the rig's inventory" in ended["scorecard"]["skipped"][0]["reason"]


def test_detect_catches_a_frozen_sensor_only_if_it_declares_a_threshold(faultwright, test_data, tmp_path):
    keys = {"substrate": "mock", "referee": "bmc-sensor-audit", "mode": "detect", "gate": False}
    board = {"config": str(test_data / "boards/mtjade.json"), "setup": {"from_config": True, "noise": True}}
    (tmp_path / "s.yaml").write_text(
        scenario(**keys, **board, sweep={"faults": "freeze", "sample": 2, "seed": "2"})
    )
    [run] = documents(faultwright("run", tmp_path / "s.yaml", "--json", timeout=600).out)
    assert sorted(results(run)) == [
        ("S0_DIMM_DDR_Volt", "freeze", "missed"),
        ("S1_SOC_VRD_Temp", "freeze", "caught"),
    ]
    assert (run["exit_code"], run["scorecard"]["false_alarms"]) == (1, 0)
