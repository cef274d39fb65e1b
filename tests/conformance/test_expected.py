"""Each row of scenarios/expected.tsv gives its exit code, and for the reason in its row."""

import csv
import json
import re
from pathlib import Path

import pytest

from support.processes import Faultwright, documents

pytestmark = pytest.mark.xdist_group("conformance")

FOLDER = Path(__file__).with_name("scenarios")
with (FOLDER / "expected.tsv").open(encoding="utf-8") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
RUNS = {row["file"]: int(row["right_exit"]) for row in ROWS if row["command"] == "run"}
CHECKS = {row["file"]: int(row["right_exit"]) for row in ROWS if row["command"] == "check"}
NAMES = {"pass-remove.yaml": "aft probe unplugged"}

REASONS = {
    "wrong-exit": r"exit: expected 0 \(clean\); observed 1 \(findings\): AFT_TEMP",
    "wrong-name": r"phase 1: findings.names: expected a finding on BOW_TEMP; observed AFT_TEMP",
    "wrong-text": r"expected a finding saying 'bearing seized'; observed ROTOR_A",
    "wrong-substrate-state": r"substrate AFT_TEMP: expected absent; observed disabled",
    "stop-unknown-entity": r":14:22: phase 1: no entity named 'KEEL_TEMP'",
    "stop-unexpected-partial": r"phase 2: the referee could not complete \(exit 2\): a capture is partial",
    "stop-broken-config": r"truncated.json:2:1: not valid JSON",
    "stop-setup-field": r":9:24: unknown key 'raeding'. Did you mean 'reading'",
    "refuse-format": r"'format' cannot be 'qa-scenario/0'",
    "refuse-no-referee": r"'referee' is missing",
    "refuse-both-spellings": r"'captures' and 'walks' mean the same",
    "refuse-unknown-verb": r"no verb named 'scramble'",
    "refuse-two-verbs": r"an action has one verb",
    "refuse-short-drive": r"2 values for 3 captures",
    "refuse-zero-captures": r"'captures' should be greater than or equal to 1",
    "refuse-empty-expect": r"expects nothing of the referee",
    "refuse-declines-in-coverage": r"no 'declines' in coverage mode",
    "trap-no-assertion": r"asserts nothing",
    "trap-duplicate-key": r":17:5: phase 1: duplicate key 'expect', first on line 15",
    "trap-not-names-typo": r"no entity named 'AFT_TMEP' on the substrate or in the referee's config",
    "trap-fail-unserved": r"nothing is served at '/redfish/v1/Chassis/1/Thermal'",
    "trap-shape-typo": r"'shape' cannot be 'legasy'",
    "trap-missing-config": r"'no-such-board.json' does not exist",
    "trap-unjudged-not-names": r"truncated.json:2:1: not valid JSON",
    "trap-prefix-name-green": r"expected a finding on Rotor1; observed Rotor10",
    "trap-yaml-no": r"expected no finding on NO; observed NO:",
    "trap-warmup-green": r"observed no findings; BOW_TEMP was not checked",
    "trap-latin1": r":7:17: the byte 0xb0 is not valid UTF-8",
    "broken": r"broken.yml:13:1: 'phases' cannot be empty",
    "suffixes": r"broken.yml:13:1: 'phases' cannot be empty",
}

# Every sensor of this board is switched off, so the audit finds nothing and judges nothing.
IDLE_BOARD = {
    "Name": "Idle",
    "Type": "Board",
    "Exposes": [{"Name": "SPARE", "Type": "TMP421", "Status": "disabled"}],
}
UNJUDGED = """
format: qa-scenario/2
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: idle.json
setup: {entities: [{name: BOW_TEMP, reading: 31}, {name: AFT_TEMP, reading: 44}]}
phases:
  - action: {remove: AFT_TEMP}
    expect: {referee: {findings: {not_names: [AFT_TEMP]}}}
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory, needs_server):
    folder = tmp_path_factory.mktemp("conformance")
    (folder / "idle.json").write_text(json.dumps(IDLE_BOARD))
    (folder / "unjudged.yaml").write_text(UNJUDGED)
    with Faultwright(folder) as faultwright:
        done = faultwright("run", "--json", "--jobs=2", *RUNS, folder / "unjudged.yaml", cwd=FOLDER)
    assert done.returncode == 2
    return {run["name"]: run for run in documents(done.out)}


@pytest.mark.parametrize("file", RUNS)
def test_run_gives_the_right_exit_for_the_right_reason(runs, file):
    run = runs[NAMES.get(file, Path(file).stem)]
    assert run["exit_code"] == RUNS[file], run["reason"]
    if RUNS[file]:
        assert re.search(REASONS[Path(file).stem], run["reason"])
    else:
        assert {phase["outcome"] for phase in run["phases"]} - {None} == {"passed"}
        assert any(phase["judgements"] for phase in run["phases"])


def test_what_can_be_known_beforehand_injects_nothing(runs):
    early = [file for file, status in RUNS.items() if status == 2 and file != "stop-unexpected-partial.yaml"]
    assert [runs[Path(file).stem]["injections"] for file in early] == [[]] * len(early)


def test_an_unexpected_partial_capture_outranks_an_earlier_mismatch(runs):
    assert [phase["outcome"] for phase in runs["stop-unexpected-partial"]["phases"]] == [
        "failed",
        "incomplete",
    ]


def test_silence_of_a_referee_that_judged_nothing_is_not_a_pass(runs):
    run = runs["unjudged"]
    assert run["exit_code"] == 2
    assert "the referee judged nothing" in run["reason"]
    assert run["phases"][0]["judgements"][0]["exit_code"] == 0


@pytest.mark.parametrize("file", CHECKS)
def test_check_gives_the_right_exit_for_the_right_reason(faultwright, file):
    done = faultwright.forked("check", file, cwd=FOLDER)
    assert done.returncode == CHECKS[file], done.err
    if CHECKS[file]:
        assert re.search(REASONS[Path(file).stem], done.err)
    else:
        assert done.out.startswith(f"{file}: ok")


@pytest.mark.parametrize(
    "file",
    [
        pytest.param("pass-bom-crlf.yml", marks=pytest.mark.needs_server),
        pytest.param("wrong-exit.yaml", marks=pytest.mark.needs_server),
        "trap-latin1.yaml",
    ],
)
def test_the_process_exits_with_the_runs_code(faultwright, file):
    assert faultwright("run", FOLDER / file).returncode == RUNS[file]
