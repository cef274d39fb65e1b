"""A night in a lab: docs/guides/nightly.md as written, and a scheduled suite whose processes are killed."""

import json
from collections import Counter
from pathlib import Path

import pytest

from support import lab
from support.pages import blocks_of, follow, put_on_path
from support.processes import wait_for
from support.sled import CRITICAL_ID, CRITICAL_TEXT, Sled, install_commands

pytestmark = [pytest.mark.needs_server, pytest.mark.timeout(600)]


def test_the_nightly_page_leads_from_a_template_to_the_entry_that_failed_a_night(
    faultwright, receiver, tmp_path, monkeypatch
):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    put_on_path(faultwright, install_commands(tmp_path))
    faultwright.env["SLACK_URL"] = receiver.url
    # The trial boots each BMC twice, and each night three times.
    with Sled(tmp_path, "sled-7") as good, Sled(tmp_path, "sled-8", critical_boots={7}) as bad:
        addresses = {"https://bmc-7.lab.example": good.url, "https://bmc-8.lab.example": bad.url}
        trial, _, first, second, morning, history, rerun = follow(
            faultwright, addresses, blocks_of("guides/nightly.md")
        )
    print(trial, first, second, morning, history, rerun, sep="\n\n")
    assert "2 passed" in trial and "sled-8" in Path("summary.md").read_text()
    assert "6 passed" in first and "5 passed, 1 failed" in second
    assert f"Critical {CRITICAL_ID}: {CRITICAL_TEXT}" in second
    assert "newly failing" in morning.lower() and "flaky" in history and "failed before" in rerun
    assert CRITICAL_TEXT in Path("failure/log_phase_3.json").read_text()
    assert "dump of sled-8" in Path("failure/collected/phase-3/dump/stdout").read_text()
    pulls = [[each.switchings(fan).count("off") for fan in (1, 2, 3)] for each in (good, bad)]
    assert (pulls, good.boots, bad.boots) == ([[3, 2, 2], [3, 3, 2]], 8, 9)
    [message] = receiver.received
    assert "sled-8" in message.body.decode() and message.message["blocks"]


def test_scheduled_suite_gives_one_verdict_and_injects_nothing_twice_though_its_processes_are_killed(
    faultwright, receiver
):
    rigs = lab.Lab(faultwright.folder / "lab", ["a", "b", "c"])
    world, parts = lab.World(faultwright, lab=rigs), ["plain", "noisy"]
    both = {
        "action": [{"inject": part} for part in parts],
        "expect": {"referee": {"exit": 1, "findings": {"names": parts}}},
    }
    file = rigs.write(both, matrix={"turn": list(range(10))}, rig={"tags": ["pair"]})
    world.post("webhooks", url=receiver.url, events=["suite.finished"])
    receiver.replies.append((503, {}))
    added = world.command("schedule", "add", "night", file, "--every", "1s", "--each-rig", "pair")
    assert added.returncode == 0, added.err

    def suites():
        return world.service.http.get("/v1/suites").raise_for_status().json()["suites"]

    def kill_at(point, passed, kill):
        wait_for(lambda: suites() and suites()[0]["counts"].get("passed", 0) >= passed, "runs to pass")
        rigs.arm(point)
        held = rigs.caught()
        kill()
        held.release()

    def restart_worker():
        world.worker.sigkill()
        world.start_worker()

    kill_at("end-of-inject", 2, restart_worker)
    kill_at("in-inject", 8, world.restart_service)
    kill_at("in-capture", 14, restart_worker)
    world.service.http.delete("/v1/schedules/night").raise_for_status()
    receiver.first("suite.finished")
    world.restart_service()
    wait_for(lambda: len(receiver.received) > 1, "the refused webhook to be sent again")

    [summary] = suites()
    suite = world.service.http.get(f"/v1/suites/{summary['id']}").json()
    assert (suite["outcome"], suite["exit_code"], suite["counts"]) == ("passed", 0, {"passed": 30})
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.received}) == 1
    assert json.loads(receiver.received[0].body)["data"]["outcome"] == "passed"
    logs = [(rig, *entry) for rig, device in rigs.devices.items() for entry in device.log()]
    injected = Counter((run, rig, part) for rig, _, event, part, run in logs if event == "inject")
    assert injected == {(run["id"], run["rig"], part): 1 for run in suite["runs"] for part in parts}
    assert not any(device.faults() for device in rigs.devices.values())
