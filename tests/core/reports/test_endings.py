"""What every form of report says beside an outcome."""

import io

import pytest

from faultwright.grading.suite import conclude_suite
from faultwright.grading.sweep import allowance
from faultwright.records.run import RunSummary
from faultwright.records.suite import FinishedSuite, NotPassed
from faultwright.records.wire import updated
from faultwright.reports import junit, markdown
from faultwright.reports.chat.notice import notice_of
from faultwright.reports.endings import next_step
from faultwright_cli.output import suite_summary, summary
from support.made_up_runs import capture, case, eventful, injection, judgement, phase, run, swept
from support.made_up_suites import member, reported
from support.report_page import Page

STUCK = {"state": "failed", "detail": "the relay is stuck"}


def chat(kind, subject):
    notice = notice_of({"type": kind, "data": subject.model_dump()}, 10)
    return "\n".join([*notice.lines, *(" ".join(each) for each in notice.items)])


def every_form(document):
    summary.show(document, lambda run, digest: digest, console := io.StringIO())
    files = [form.render([document]).decode() for form in (junit, markdown)]
    texts = [Page(document).text, console.getvalue(), *files, chat("run.finished", document)]
    return [each.lower() for each in texts]


def test_an_incomplete_run_has_nothing_green_and_gives_the_next_step_and_the_phases_that_never_ran():
    held = phase(1, [capture(1)], judgements=[judgement(1)], arms={"old": "passed"})
    rest = [{"first_phase": 2, "last_phase": 9}]
    document = run(outcome="incomplete", reason="the rig went away", phases=[held], not_run=rest)
    page = Page(document)
    assert not page.classes() & {"passed", "held", "steady"} and "✓" not in page.text
    assert page.text.index("Phases 2 to 9 never ran") < page.text.index("Timeline")
    texts = every_form(document)
    assert all("next: remove the cause that the reason names, then run it again" in each for each in texts)
    assert all("phases 2 to 9" in each for each in texts[:-1])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cleanup": STUCK | {"quarantined": True}}, "release it"),
        ({"cleanup": STUCK}, "no fault is left"),
        ({"cancelled_by": "ann", "suite": "s1"}, "run it again: faultwright rerun s1 --failed"),
        ({"rejudges": "r0"}, "faultwright rejudge r0"),
        ({"gate": {"state": "failed"}}, "fails its gate"),
        ({"evidence": {"referee-output.json": "0"}}, "what the referee printed"),
        ({"injections": [injection(1, state="in_doubt")]}, "the fault's commands"),
        ({"scorecard": {"incomplete": 1}}, "each incomplete case"),
        ({"phases": [phase(1, [capture(1, partial=True)], outcome="incomplete")]}, "'outages'"),
        ({"phases": [phase(1, [capture(1)], outcome="incomplete", stimulus={})]}, "reaches the referee"),
    ],
)
def test_the_next_step_follows_from_how_the_run_ended(fields, words):
    assert words in next_step(run(outcome="incomplete", **fields)).in_words()
    assert next_step(run(outcome="failed", **fields)) is None


@pytest.mark.parametrize("outcome", ["passed", "failed", "incomplete"])
def test_the_summary_of_several_runs_says_that_a_restore_failed(outcome):
    """An earlier release stored such a run as passed."""
    runs = [
        *(member(n, "failed") for n in range(12)),
        member(12, "passed"),
        member(13, outcome, cleanup=STUCK),
    ]
    [suite] = reported(runs, "failed")
    suite_summary.show(suite, "report.html", console := io.StringIO(), every_run=False)
    _, reason, others = conclude_suite(suite.suite, runs)
    page = Page(*runs).text.partition("other run that passed")[0]
    for text in (page, console.getvalue(), markdown.render(runs).decode().partition("<details>")[0]):
        assert "restore failed in 1 run" in text and text.count("restore failed") == 2
    assert reason.startswith("the restore failed in 1 run; ")
    assert b"the restore failed: the relay is stuck" in junit.render(runs)
    if outcome != "passed":
        finished = FinishedSuite(**dict(suite.suite), not_passed=[*map(NotPassed.of, others)])
        assert "The restore failed" in chat("suite.finished", finished)


@pytest.mark.parametrize(
    ("minimum", "known", "words"),
    [
        (0.25, False, "passed by its minimum of 25%, with 3 missed"),
        (None, False, "passed by its minimum, with 3 missed"),
        (None, True, "passed by its list of known misses, with 3 missed"),
    ],
)
def test_a_sweep_that_passed_with_misses_says_why(minimum, known, words):
    cases = [
        case(n, f"e{n}", "drop", "missed" if n else "caught", known=known, captures=[capture(n)])
        for n in range(4)
    ]
    document = swept(cases, "passed")
    card = updated(document.scorecard, minimum=minimum)
    document = updated(document, scorecard=card, reason=f"1 of 4; {allowance(card.results, minimum)}")
    assert [each.count(words) for each in every_form(document)] == [1] * 5
    assert not Page(document).classes() & {"unheld", "wrong"}
    [suite] = reported([RunSummary(**dict(document))], "passed")
    suite_summary.show(suite, "report.html", console := io.StringIO(), every_run=True)
    assert words in console.getvalue()
    assert not any("passed by" in each for each in every_form(swept(cases, "failed")))


def test_new_and_fixed_findings_each_have_a_heading_a_sign_and_a_tone():
    page = Page(eventful())
    assert "30 new findings New" in page.text and "+ new pump" in page.text
    assert "1 fixed finding Fixed" in page.text and "\N{MINUS SIGN} fixed pump" in page.text
    assert {"new", "fixed"} <= page.classes("div") & page.classes("span")
