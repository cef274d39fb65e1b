"""What a report credits the referee with, from the real grader to the real page."""

import io
import json
import re
from itertools import product

import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from faultwright.history.measures import measure
from faultwright_cli.output import summary
from support import reciter
from support.reciter import ENTITIES, walk
from support.report_page import Page
from support.roll_call import CLEAN, driving, expecting
from support.walker import open_host

FAN, OTHER = ENTITIES
ALARMED = expecting(exit=1)
MANY = [f"other {n}/absent" for n in range(60)]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with open_host(tmp_path_factory.mktemp("host"), reciter.PLUGIN) as opened:
        yield opened


def setting(entity=FAN, **referee):
    return expecting({"set": {"entity": entity, "to": 5}}, **referee)


def console(run):
    summary.show(run, lambda run, digest: digest, text := io.StringIO())
    return text.getvalue()


def test_of_two_driven_entities_only_the_one_that_was_named_is_marked(host):
    drive = {"drive": {"entities": {FAN: [1, 2, 3], OTHER: [1, 2, 3]}}}
    driven = expecting(drive, within=3, findings={"names": [FAN], "not_names": [OTHER]})
    run = walk(host, [CLEAN, driven], [[], [], ["FAN_0/high"], ["FAN_0/high"]]).finish()
    assert Page(run).marks() == {FAN: ["detected at capture 3"], OTHER: []}
    assert "detected after 2 captures" in console(run)
    assert [each.to for each in measure(run).times] == ["detect"]


@pytest.mark.parametrize(
    ("said", "exit_code"), [([], 0), (["FAN_0/high"], 1)], ids=["silence", "old finding"]
)
def test_a_within_that_held_with_no_new_finding_is_no_detection(host, said, exit_code):
    run = walk(host, [expecting(exit=exit_code), setting(within=3, exit=exit_code)], [said] * 4).finish()
    assert (run.outcome, Page(run).marks()) == ("passed", {FAN: []})
    assert not re.search("detected|flagged", Page(run).text + console(run), re.IGNORECASE)
    assert [each.title for each in measure(run).times] == ["time to be as expected after set Fan 0 to 5"]


@pytest.mark.parametrize(
    ("entity", "said"), [(FAN, ["FAN_0/absent"]), (OTHER, ["rear/absent"]), (FAN, [*MANY, "Fan 0/absent"])]
)
def test_an_entity_is_marked_under_the_referees_spelling_and_beyond_the_listed_findings(host, entity, said):
    run = walk(host, [CLEAN, expecting({"remove": entity}, exit=1)], [[], said]).finish()
    assert Page(run).marks() == {entity: ["flagged at capture 2"]}


def test_a_finding_that_cannot_be_told_from_an_old_one_gets_words_and_no_mark(host):
    page = Page(walk(host, [setting(exit=1)], [["FAN_0/high"]]).finish())
    assert page.marks() == {FAN: []}
    assert "named at capture 1, but no verdict from before the fault shows that this is new" in page.text


@pytest.mark.parametrize(
    ("healthy", "marks"),
    [([], ["flagged at capture 2"]), (["FAN_0/absent"], []), (["FAN_0/crash"], [])],
    ids=["clean", "the same finding", "no verdict"],
)
def test_a_healthy_phase_that_expects_nothing_still_shows_what_is_new_and_changes_no_outcome(
    host, healthy, marks
):
    run = walk(
        host, [{"captures": 1}, expecting({"remove": FAN}, exit=1)], [healthy, ["FAN_0/absent"]]
    ).finish()
    assert (run.outcome, run.phases[0].judgements, Page(run).marks()) == ("passed", [], {FAN: marks})
    assert "referee-output.json" not in run.evidence


def test_a_finding_that_appears_while_the_first_phase_waits_is_marked(host):
    run = walk(host, [driving(FAN, 1, 2, 3, within=3, exit=1)], [[], ["FAN_0/high"], ["FAN_0/high"]]).finish()
    assert Page(run).marks() == {FAN: ["detected at capture 2"]}


def test_a_fault_that_is_injected_again_is_marked_again_though_the_worker_restarts(host):
    phases = [
        CLEAN,
        setting(exit=1),
        expecting({"undo": "last"}, exit=0),
        {"action": {"remove": FAN}},
        ALARMED,
    ]
    walked = walk(host, phases, [[], ["FAN_0/high"], [], [], ["FAN_0/high"]])
    run = walked.until("phase-5/judge").restart().finish()
    assert Page(run).marks() == {FAN: ["flagged at capture 2", "flagged at capture 5"]}


@pytest.mark.parametrize(
    ("earlier", "marks"),
    [
        ([], {FAN: []}),
        ([{"captures": 1}], {FAN: []}),
        ([CLEAN, {"action": {"set": {"entity": FAN, "to": 90}}}], {FAN: ["flagged at capture 3"]}),
    ],
    ids=["the first phase", "nothing was judged", "an unjudged fault came between"],
)
def test_a_finding_that_may_have_come_before_the_fault_is_no_detection(host, earlier, marks):
    script = [[] if each is CLEAN else ["FAN_0/high"] for each in earlier] + [["FAN_0/high"]] * 3
    run = walk(host, [*earlier, setting(within=3, exit=1)], script).finish()
    assert (run.outcome, Page(run).marks()) == ("passed", marks)
    assert "detected" not in (Page(run).text + console(run)).lower()


def test_each_pass_of_a_repeated_fault_is_detected_though_its_undo_is_not_judged(host):
    cycle = [expecting({"remove": FAN}, within=1, exit=1), {"action": {"undo": "last"}}]
    run = walk(host, [CLEAN, *cycle * 3], [[], *[["FAN_0/absent"], []] * 3]).finish()
    assert Page(run).marks() == {FAN: [f"detected at capture {number}" for number in (2, 4, 6)]}
    assert [(each.to, each.samples) for each in measure(run).times] == [("detect", 3)]


def test_captures_are_neutral_while_within_waits(host):
    def verdicts(*script):
        run = walk(host, [driving(FAN, 1, 2, 3, within=3, exit=1)], script).finish()
        return re.findall(r'<path class="(waiting|held|unheld)" d=', Page(run).source)

    assert verdicts([], [], ["FAN_0/high"]) == ["waiting", "waiting", "held"]
    assert verdicts([], [], []) == ["waiting", "waiting", "unheld"]


def test_a_rejudged_run_shows_the_faults_of_its_recording(host):
    phases, script = [CLEAN, setting(exit=1), expecting({"undo": "last"}, exit=0)], [[], ["FAN_0/high"], []]
    first = walk(host, phases, script)
    injections = first.finish().injections
    for _ in ("a rejudge", "a rejudge of that"):
        run = (first := walk(host, phases, script, rejudges=first)).finish()
        assert (run.injections, run.recorded_injections) == ([], injections)
        page = Page(run)
        assert {"standing", "injection", "undo"} <= page.classes() and "Fault set Fan 0 to 5" in page.text
        assert page.marks() == {FAN: ["flagged at capture 2"]}


def test_findings_beyond_those_listed_are_evidence_that_every_report_points_to(host):
    run = walk(
        host, [{"captures": 1}, setting(exit=1)], [["old 0/absent"], ["old 0/absent", *MANY]], baseline=True
    ).finish()
    [judgement] = run.phases[1].judgements
    whole = json.loads(host.evidence.get(judgement.all_findings))["findings"]
    assert (len(judgement.findings), [each["subject"] + "/absent" for each in whole]) == (20, MANY)
    command = f"faultwright evidence {run.id} findings_phase_2.json --out DIR"
    assert command in Page(run).text and command in console(run)


def test_a_baseline_that_expects_nothing_still_shows_what_is_new(host):
    both = expecting([{"remove": FAN}, {"remove": OTHER}], exit=1)
    script = [["rear/high"], ["rear/high", "FAN_0/absent"]]
    run = walk(host, [{"captures": 1}, both], script, baseline=True).finish()
    assert Page(run).marks() == {FAN: ["flagged at capture 2"], OTHER: []}


ARMS = ("a", "b")
SUBJECTS = {"Fan 0": FAN, "FAN_0": FAN, "rear": OTHER, "Fan 10": None}
EXPECTATIONS = [
    None,
    {"exit": 0},
    {"exit": 1},
    {"exit": 0, "within": 2},
    {"exit": 1, "throughout": True},
    {"findings": {"names": [FAN], "not_names": [OTHER]}, "within": 2},
]
FINDINGS = list(product(SUBJECTS, ["high", "stuck", "note"]))


def story(chance):
    """Phases; by capture, where each faulted entity's latest fault began; and by capture, the actions."""
    phases, faulted, standing, began, actions = [], [], [], {}, {}
    for number in range(4):
        choices = [(FAN,), (OTHER,), (FAN, OTHER), (), *["undo"] * (3 * bool(standing))]
        targets = chance.choice(choices if number else [(), (), (), (FAN,)])
        expected = chance.choice(EXPECTATIONS if number < 3 else EXPECTATIONS[1:])
        phase = {"captures": 2 if expected and len(expected) > 1 else 1}
        if targets == "undo":
            phase["action"] = {"undo": "last"}
            standing.pop()
        elif targets:
            phase["action"] = {"drive": {"entities": {name: [number + 2] * 2 for name in targets}}}
            standing.append(targets)
            began |= dict.fromkeys(targets, len(faulted) + 1)
        if targets:
            actions[len(faulted) + 1] = targets
        faulted += [{name: began[name] for each in standing for name in each}] * phase["captures"]
        phases.append(phase | ({"expect": {"referee": expected}} if expected else {}))
    return phases, faulted, actions


def newly_named(entity, faulted, actions, said, judged):
    """The captures with an alarm on the entity that the last one before its fault lacked, and that fault.

    A capture whose next action is an undo is passed over. If none is left, an alarm has the
    capture before its fault judged. Failing that, the first one since counts.
    """

    def alarms(number):
        return {each for each in said[number - 1] if SUBJECTS[each[0]] == entity and each[1] != "note"}

    faults = {number: faulted[number - 1].get(entity, 0) for number in judged}
    kept = [n for n in judged if next((actions[at] for at in actions if at > n), None) != "undo"]

    def before(fault):
        first = min(n for n in judged if n >= fault)
        alarmed = any(kind != "note" for _, kind in said[first - 1])
        return max((n for n in kept if n < fault), default=fault - 1 if alarmed and fault > 1 else first)

    return {n: faults[n] for n in judged if faults[n] and alarms(n) - alarms(before(faults[n]))}


# Each example starts a few dozen processes, so shrinking a failure would take minutes.
@settings(max_examples=25, phases=[Phase.generate])
@given(st.randoms(use_true_random=True))
def test_a_plot_marks_an_entity_only_if_a_new_finding_named_it(host, chance):
    phases, faulted, actions = story(chance)
    chronic = {arm: chance.sample(FINDINGS, 3) for arm in ARMS}
    said = {arm: [sorted({*chronic[arm], *chance.sample(FINDINGS, 2)}) for _ in faulted] for arm in ARMS}
    script = {arm: [["/".join(each) for each in one] for one in own] for arm, own in said.items()}
    note((phases, script))
    run = walk(host, phases, script).finish()
    assert len(run.phases) == len(phases), run.reason
    for entity, titles in Page(run).marks().items():
        due = set()
        for arm in ARMS:
            own = {e.last_capture: e.named or () for p in run.phases for e in p.judgements if e.arm == arm}
            named = newly_named(entity, faulted, actions, said[arm], list(own))
            assert [n for n in own if any(e.new and e.entity == entity for e in own[n])] == list(named)
            due |= {(arm, min(n for n in named if named[n] == fault)) for fault in named.values()}
        # Marks that would overlap are drawn as one, which counts the others.
        marks = [re.fullmatch(r"\w+ by (.) at capture (\d+)(?:, and (\d+) more)?", each) for each in titles]
        assert {(each[1], int(each[2])) for each in marks} <= due
        assert sum(1 + int(each[3] or 0) for each in marks) == len(due)
