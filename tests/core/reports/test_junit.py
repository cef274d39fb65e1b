from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from faultwright.grading.outcome import conclude
from faultwright.protocol.step_outcome import Complete, Incomplete
from faultwright.protocol.workflow import RunWorkflowInput
from faultwright.records.events import Cleanup, Mismatch
from faultwright.records.run import PhaseRecord, Run
from faultwright.records.wire import updated
from faultwright.reports import junit
from faultwright.system.clock import now
from support.made_up_runs import graded, swept


def run(outcome, *phases, name="fans"):
    mismatch = Mismatch(what="exit", expected="0", observed=name)
    records = [
        PhaseRecord(
            number=n, title=name, started_at=now(), outcome=each, mismatches=[mismatch] * (each == "failed")
        )
        for n, each in enumerate(phases, 1)
    ]
    state = "finished" if outcome else "running"
    return Run(id="1", name=name, state=state, outcome=outcome, created_at=now(), phases=records)


def parsed(*runs):
    return ElementTree.fromstring(junit.render(runs))


@pytest.mark.parametrize(
    ("outcome", "phases", "tests_failures_errors"),
    [
        ("passed", ["passed", None, "passed"], (2, 0, 0)),
        ("failed", ["failed", "passed"], (2, 1, 0)),
        ("incomplete", ["failed", "incomplete"], (2, 1, 1)),
        ("incomplete", [], (1, 0, 1)),
        ("incomplete", ["passed"], (2, 0, 1)),
        (None, ["passed"], (2, 0, 1)),
    ],
)
def test_only_a_run_that_passed_reads_as_green(outcome, phases, tests_failures_errors):
    root = parsed(run(outcome, *phases))
    assert tuple(int(root.get(key)) for key in ("tests", "failures", "errors")) == tests_failures_errors
    assert tuple(len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")) == (
        tests_failures_errors
    )


def test_runs_of_one_name_get_different_suites():
    assert [suite.get("name") for suite in parsed(*[run("passed", "passed")] * 2)] == ["fans", "fans (2)"]


@given(st.text())
@example('"]]></failure>\0\x1b\uffff')
def test_any_text_stays_text(name):
    [failure] = parsed(run("failed", "failed", name=name)).iter("failure")
    assert not list(failure)
    if name.isprintable():
        assert failure.text.endswith(name)


@pytest.mark.parametrize(
    ("last", "mismatch", "problems"),
    [
        (Complete(), None, {"the restore": "error"}),
        (Complete(), "wrong", {"the run": "failure", "the restore": "error"}),
        (Incomplete("no verdict"), None, {"the run": "error", "the restore": "error"}),
    ],
)
def test_a_failed_restore_is_an_error_whatever_the_outcome(last, mismatch, problems):
    progress = RunWorkflowInput(run="1", mismatch=mismatch, mismatches=1)
    ending = conclude(progress, last, Cleanup(state="failed", detail="the relay is stuck"))
    ended = updated(run(ending.outcome, "passed"), reason=ending.reason, cleanup=ending.cleanup)
    cases = {case.get("name"): case[0] for case in parsed(ended).iter("testcase") if len(case)}
    assert {name: each.tag for name, each in cases.items()} == problems
    assert "the relay is stuck" in cases["the restore"].get("message")


def marks(document):
    cases = parsed(document).iter("testcase")
    return {case.get("name"): (case[0].tag, case[0].get("message")) for case in cases if len(case)}


def test_a_noticed_case_is_neither_a_pass_nor_a_failure_and_a_miss_says_why():
    table = {("fan", "trip"): "caught", ("fan", "health"): "noticed", ("fan", "set"): "silent"}
    assert marks(swept(graded(table, each=1))) == {
        "health fan 1": ("skipped", "noticed: health fan 1 to 51.7: noticed"),
        "set fan 1": ("failure", "missed: set fan 1 to 51.7: silent"),
    }


@pytest.mark.parametrize(
    ("outcome", "unknown", "tags"),
    [
        ("incomplete", True, ["error"]),
        ("incomplete", False, ["skipped", "error"]),
        ("failed", False, ["skipped", "failure"]),
        ("passed", False, ["skipped"]),
    ],
)
def test_a_monitor_that_is_never_quiet_is_shown_even_if_it_caught_everything(outcome, unknown, tags):
    noise = {"referee": "eye", "unknown": unknown}
    found = marks(swept(graded({("fan", "trip"): "caught"}), outcome, [noise]))
    assert [tag for tag, _ in found.values()] == tags
    assert "eye is never quiet" in found["quiet with no fault"][1]
