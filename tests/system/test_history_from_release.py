"""Real runs have the versions and times that `history` shows, whichever release stored them."""

from contextlib import ExitStack
from itertools import count

import pytest

from support.bmc import HANG_UP, SENSORS, Bmc, board, collection
from support.postgres import Postgres
from support.processes import documents
from support.releases import CHECKOUT, RELEASES, install

pytestmark = [pytest.mark.needs_server, pytest.mark.timeout(600)]

SCENARIO = """\
format: faultwright/1
name: reset and pull
substrate: testbed
rig: sled
referee: bmc-sensor-audit
mode: coverage
config: board.json
gate: false
phases:
  - action: {Manager.Reset: ForceRestart}
    expect: {ready_within: 2m}
  - action: {inject: pull-fan}
    expect: {referee: {within: 2, exit: 1, findings: {names: [FAN0]}}}
    captures: 2
"""
RELAY = """\
[rigs.sled.faults.pull-fan]
inject = ["touch", "pulled"]
probe = ["test", "-e", "pulled"]
undo = ["rm", "pulled"]
"""


def act_like_a_server(bmc, folder):
    """A reset drops two requests. Build 2.15 goes on listing a fan that was pulled."""
    resets, drops = count(1), []

    def reset(_):
        bmc.manager["LastResetTime"] = f"2025-03-0{next(resets) + 1}T00:00:00Z"
        drops.extend([HANG_UP] * 2)

    def request(*_):
        gone = (folder / "pulled").exists() and bmc.manager["FirmwareVersion"] != "2.15"
        names = ["INLET", "P12V"] + ([] if gone else ["FAN0"])
        bmc.replies[SENSORS] = collection([f"{SENSORS}/{name}" for name in names])
        return drops.pop() if drops else None

    bmc.manager["LastResetTime"], bmc.on_reset, bmc.on_request = "2025-03-01T00:00:00Z", reset, request


def times_in(run):
    detections = [found["seconds"] for phase in run["phases"] for found in phase["detections"]]
    return [*detections, run["injections"][0]["ready_after"]]


@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_history_has_runs_from_before_and_after_the_migration(commit, database, faultwright, pytestconfig):
    release, folder = install(commit, pytestconfig.cache.mkdir("releases")), faultwright.folder
    (folder / "board.json").write_text(board())
    # As another checkout has it: under another name, with a comment and other line ends.
    (folder / "copy.yaml").write_text(f"# For the nightly suite\n{SCENARIO}", newline="\r\n")

    def history():
        ended = faultwright.forked("history", folder / "copy.yaml", "--json")
        assert ended.returncode == 0, ended.err
        [series] = documents(ended.out)[0]["series"]
        return series

    with ExitStack() as stack:
        bmc = stack.enter_context(Bmc())
        act_like_a_server(bmc, folder)
        lab = bmc.inventory(folder, RELAY)
        if database == "postgresql":
            faultwright.env["FAULTWRIGHT_DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
        faultwright.program = release.program
        old = faultwright.up("--lab", lab)
        release.check_runs_in(old.process)

        runs = [old.finished(old.submit(SCENARIO, {"board.json": board()}))]
        assert [run["id"] for run in history()["runs"]] == [runs[0]["id"]]  # This migrates the database.
        bmc.manager["FirmwareVersion"] = "2.15"
        runs.append(old.finished(old.submit(SCENARIO, {"board.json": board()})))
        faultwright.sigkill_all()
        if database == "sqlite":
            faultwright.program = CHECKOUT.program
            runs += documents(faultwright("run", folder / "copy.yaml", "--lab", lab, "--json").out)
        series = history()

    assert [run["outcome"] for run in runs[:2]] == ["passed", "failed"], [run["reason"] for run in runs]
    for shown, run in zip(series["runs"], runs, strict=True):
        assert (shown["id"], shown["outcome"]) == (run["id"], run["outcome"])
        assert shown["versions"]["firmware"] == run["facts"][0]["values"]["firmware"]
        assert shown["versions"]["referee bmc-sensor-audit"] == run["provenance"]["referee_version"]
        assert [each["seconds"] for each in shown["times"]] == times_in(run)
    assert [each["to"] for each in series["runs"][0]["times"]] == ["detect", "be ready"]
    assert runs[0]["provenance"]["referee_version"]
    assert len({run["revision"] for run in series["runs"]}) == 1
    assert (series["failing"]["run"], series["failing"]["failures"]) == (runs[1]["id"], len(runs) - 1)
    assert series["failing"]["changes"] == [{"what": "firmware", "before": "2.14", "after": "2.15"}]
