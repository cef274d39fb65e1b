"""Each expectation holds where it should, and exits 1 or 2 in a scenario that is wrong on purpose.

tests/core/grading has the full tables. The rows here check what a run hands to that logic.
"""

import pytest

from support.processes import Faultwright
from support.roll_call import CLEAN, OURS, driving, expecting, run_all, write

pytestmark = pytest.mark.xdist_group(__name__)

GONE, ONLY_B = {"remove": "b"}, {"names": "b", "only": True}
BAD_B = {"findings": {"names": "b"}}
DIRTY = {"present": "ab"}
MARKED = {"baseline": True}
STEADY = {"exit": 0, "throughout": True}
MODES = {"arms": ["health", "presence"]}
BOTH = {"health": {"exit": 1}, "presence": {"exit": 0}}


def case(exit_code, words, *phases, **keys):
    return exit_code, words, phases, keys


CASES = {
    "kind": case(0, "held", expecting(GONE, findings={"kind": "absent", **ONLY_B})),
    "wrong kind": case(1, "of kind bad", expecting(GONE, findings={"kind": "bad", "names": "b"})),
    "wrong only": case(1, "c is absent", expecting(GONE, findings=ONLY_B), **DIRTY),
    "within": case(0, "held", driving("b", 1, "bad", "bad", within=2, **BAD_B)),
    "within and gone": case(1, "at capture 2", driving("b", "bad", 1, within=2, **BAD_B)),
    "wrong throughout": case(1, "at capture 2", driving("b", 1, "bad", 1, **STEADY)),
    "stated outage": case(0, "held", driving("link", 1, "down", "down", 1, outages=2, **STEADY)),
    "unstated outage": case(2, "state 'outages'", driving("link", "down", 1, **STEADY)),
    "long outage": case(1, "none longer", driving("link", "down", 1, outages={"longest": "1ms"}, **STEADY)),
    "scenario baseline": case(0, "held", CLEAN, expecting(GONE, findings=ONLY_B), **MARKED, **DIRTY),
    "phase baseline": case(0, "held", MARKED, expecting(GONE, findings=ONLY_B), **DIRTY),
    "referee baseline": case(0, "held", {}, expecting(GONE, findings=ONLY_B, **MARKED), **DIRTY),
    "baseline off": case(1, "c is absent", MARKED, expecting(exit=0, baseline=False), **DIRTY),
    "none matched": case(2, "wrong config", MARKED, expecting({"remove": "x"}, exit=0), present="x"),
    "own baseline": case(2, "its own baseline", CLEAN, **MARKED, **DIRTY),
    "last healthy capture": case(1, "at capture 2", driving("b", 1, "bad", phase=MARKED, **STEADY)),
    "baseline before an outage": case(
        0,
        "held",
        driving("link", 1, 1, "down", phase=MARKED, outages=1, **STEADY),
        expecting({"undo": "all"}, exit=0),
        **DIRTY,
    ),
    "comparing": case(0, "held", CLEAN, expecting(GONE, findings=ONLY_B), mode="changes", **DIRTY),
    "comparing with itself": case(2, "its own baseline", CLEAN, mode="changes"),
    "arms": case(0, "held", {"action": {"disable": "b"}, "expect": {"arms": BOTH}}, **MODES),
    "wrong arm": case(1, "[presence] exit", expecting({"disable": "b"}, exit=1), **MODES),
    "stop": case(1, "phase 1", expecting(exit=1), expecting(GONE, exit=1), on_mismatch="stop"),
    "go on": case(1, "and 1 more", expecting(exit=1), expecting(GONE, exit=0)),
    "spoils its config": case(2, "changed its config", CLEAN, flaws={"spoils": "config"}),
    "spoils a capture": case(2, "changed capture 1", {}, CLEAN, flaws={"spoils": "capture"}),
}


@pytest.fixture(scope="module")
def faultwright(tmp_path_factory):
    with Faultwright(tmp_path_factory.mktemp("expectations")) as command:
        yield command


@pytest.fixture(scope="module")
def runs(faultwright, needs_server):
    folder = faultwright.folder / "scenarios"
    files = [write(folder, name, *phases, **keys) for name, (_, _, phases, keys) in CASES.items()]
    (folder / "kept").mkdir()
    files.append(write(folder, "guard", CLEAN, guard="kept", flaws={"spoils": str(folder / "kept/new")}))
    return run_all(faultwright, files)


@pytest.mark.parametrize("name", CASES)
def test_the_exit_code_and_reason(runs, name):
    exit_code, words, *_ = CASES[name]
    assert (runs[name]["exit_code"], words in runs[name]["reason"]) == (exit_code, True), runs[name]["reason"]


def test_within_reports_the_time_to_detect(runs):
    [found] = runs["within"]["phases"][0]["detections"]
    assert found["captures"] == 2 and found["seconds"] > 0


def test_an_outage_is_recorded_and_is_no_gap(runs):
    run = runs["stated outage"]
    assert [(each["first_capture"], each["last_capture"]) for each in run["outages"]] == [(2, 3)]
    assert not run["incidents"]


@pytest.mark.parametrize("name", ["scenario baseline", "phase baseline", "referee baseline"])
def test_each_result_says_what_matched_and_what_the_baseline_hid(runs, name):
    said = [(j["matched"], j["declared"], j["hidden"]) for p in runs[name]["phases"] for j in p["judgements"]]
    assert said == [(2, 3, 1), (1, 3, 1)]


@pytest.mark.parametrize("name", ["none matched", "stop"])
def test_nothing_is_injected_after_the_run_is_decided(runs, name):
    assert runs[name]["injections"] == []


def test_arms_judge_the_same_capture_of_one_injection(runs):
    [phase], [_] = runs["wrong arm"]["phases"], runs["wrong arm"]["injections"]
    assert (len(phase["captures"]), phase["arms"]) == (1, {"health": "passed", "presence": "failed"})


def test_a_changed_guard_path_is_named(runs):
    assert runs["guard"]["exit_code"] == 2 and "kept/new was changed" in runs["guard"]["reason"]


def test_a_ruling_stands_beside_the_outcome(faultwright, runs):
    def rule(name, *arguments):
        return faultwright(*OURS, "adjudicate", runs[name]["id"], *arguments, "--reason", "[b]a loose cable")

    for name, words in (("kind", "no mismatch"), ("go on", "Name one: phase 1, phase 2")):
        refused = rule(name, "real")
        assert (refused.returncode, words in refused.err) == (2, True), refused.err
    ruled = rule("go on", "false_positive", "--phase=2")
    assert ruled.returncode == 0 and "ruled phase 2 a false positive at" in ruled.out
    after = faultwright("wait", runs["go on"]["id"])
    assert after.returncode == 1 and "[b]a loose cable" in after.out
