from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from faultwright.records.events import Mismatch
from faultwright.records.run import PhaseRecord, Run
from faultwright.reports import junit
from faultwright.system.clock import now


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
