"""Runs against a BMC that wants credentials, which must show nowhere."""

import json
import sys
import threading

import pytest

from support.bmc import HANG_UP, PASSWORD, SENSORS, Bmc, board, collection
from support.processes import documents, wait_for

pytestmark = pytest.mark.needs_server

ENV = {"SLED_PASSWORD": PASSWORD}
HEAD = "substrate: testbed\nreferee: bmc-sensor-audit\nmode: coverage\nconfig: board.json\n"


def holders(folder, secret):
    """The names of the files that hold it: output, logs, databases, history and evidence."""
    forms = {secret.encode(), json.dumps(secret)[1:-1].encode()}
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each.name for each in files if any(form in each.read_bytes() for form in forms)}


def run(faultwright, bmc, folder, scenario, rig=""):
    (folder / "board.json").write_text(board())
    (folder / "scenario.yaml").write_text(scenario)
    lab = bmc.inventory(folder, rig)
    done = faultwright("run", folder / "scenario.yaml", "--lab", lab, "--rig=sled", "--json", env=ENV)
    assert holders(faultwright.folder, PASSWORD) == set()
    assert done.out, done.err
    return done.returncode, documents(done.out)[0]


def test_twenty_kills_do_not_lock_out_a_bmc_that_allows_four_logins(faultwright, tmp_path):
    scenario = (
        f"format: faultwright/1\nrig: sled\n{HEAD}phases: [{{captures: 8, expect: {{referee: {{exit: 0}}}}}}]"
    )
    allowed, stalled, killed = [], threading.Event(), threading.Event()

    def stall(*_):
        if allowed and next(allowed[0], None) is None:
            stalled.set()
            killed.wait(60)
            return HANG_UP
        return None

    with Bmc("login") as bmc:
        bmc.on_request, lab = stall, bmc.inventory(tmp_path)
        service, run_id = faultwright.up("--no-worker"), None
        for kill in range(20):
            # Some workers get through a capture or two, and others die at their first request.
            allowed[:] = [iter(range((0, 3, 1, 9, 4)[kill % 5]))]
            stalled.clear()
            killed.clear()
            worker = faultwright.worker(service, "--lab", lab, env=ENV)
            run_id = run_id or service.submit(scenario, {"board.json": board()})
            wait_for(lambda run=run_id: stalled.is_set() or service.get(run)["state"] == "finished")
            assert stalled.is_set(), service.get(run_id)["reason"]
            worker.sigkill()
            killed.set()
            if kill == 10:
                bmc.logins.clear()  # As when a login expires.
        allowed.clear()
        faultwright.worker(service, "--lab", lab, env=ENV)
        document = service.finished(run_id)
        assert document["outcome"] == "passed", document["reason"]
        assert (bmc.lockouts, len(bmc.tokens), bmc.logins) == (0, 2, {})
    assert holders(faultwright.folder, PASSWORD) == set()
    assert holders(faultwright.folder, bmc.tokens[-1]) <= {"journal"}


@pytest.mark.parametrize(("within", "exit_code"), [("2m", 0), ("100ms", 1)])
def test_ready_within_judges_how_long_a_reset_took(faultwright, tmp_path, within, exit_code):
    """The BMC answers two more requests as if nothing had happened, and is then down for four."""
    life = iter([None] * 2 + [HANG_UP] * 4)

    def reboot(*_):
        if bmc.resets and (state := next(life, "up")) != "up":
            return state
        if bmc.resets and bmc.manager["FirmwareVersion"] == "2.14":
            bmc.manager |= {"LastResetTime": "2025-03-02T00:00:00Z", "FirmwareVersion": "2.15"}
            bmc.logins.clear()
        return None

    scenario = (
        f"format: faultwright/1\n{HEAD}phases:\n  - action: {{Manager.Reset: ForceRestart}}\n"
        f"    expect: {{ready_within: {within}, referee: {{exit: 0}}}}\n"
    )
    with Bmc("login") as bmc:
        bmc.manager["LastResetTime"], bmc.on_request = "2025-03-01T00:00:00Z", reboot
        code, document = run(faultwright, bmc, tmp_path, scenario)
        assert code == exit_code, document["reason"]
        assert (bmc.resets, len(bmc.tokens), bmc.logins) == (["ForceRestart"], 2, {})
    assert [each["what"] for each in document["phases"][0]["mismatches"]] == ["ready_within"] * exit_code
    assert document["injections"][0]["ready_after"] > 0.1
    assert [each["values"]["firmware"] for each in document["facts"]] == ["2.14", "2.15"]


def test_a_qa_scenario_runs_unchanged_on_a_rig_that_performs_its_fault(faultwright, tmp_path):
    def follow_the_relay(*_):
        names = ["INLET", "P12V"] + ([] if (tmp_path / "pulled").exists() else ["FAN0"])
        bmc.replies[SENSORS] = collection([f"{SENSORS}/{name}" for name in names])

    noisy = "import os, pathlib; pathlib.Path('pulled').touch(); print(os.environ['SLED_PASSWORD'])"
    rig = (
        f"[rigs.sled.faults.pull-fan]\ninject = {json.dumps([sys.executable, '-c', noisy])}\n"
        'probe = ["test", "-e", "pulled"]\nundo = ["rm", "pulled"]\nperforms = {remove = "FAN0"}\n'
    )
    scenario = (
        f"format: qa-scenario/2\n{HEAD}phases:\n  - expect: {{referee: {{exit: 0}}}}\n"
        "  - action: {remove: FAN0}\n"
        "    expect: {referee: {exit: 1, findings: {names: [FAN0]}}, substrate: {FAN0: absent}}\n"
    )
    with Bmc("basic") as bmc:
        bmc.on_request = follow_the_relay
        code, document = run(faultwright, bmc, tmp_path, scenario, rig)
        assert (code, document["cleanup"]["state"]) == (0, "restored"), document["reason"]
        assert {method for method, _ in bmc.requests} == {"GET"}
    assert not (tmp_path / "pulled").exists()
