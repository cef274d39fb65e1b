"""A sweep's case and the same steps written as phases, each walked through the lab host's real steps."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support import scripted
from support.walker import Walk, open_host

SWEEP = {"sweep": {"entities": "fan", "faults": "remove"}}
EXPECTED = {"exit": 1, "findings": {"names": ["fan"], "only": True}}
PHASES = {"phases": [{"baseline": True}, {"action": {"remove": "fan"}, "expect": {"referee": EXPECTED}}]}

# The referee takes `FAN` for `fan`. It may also be told to call it `rotor`.
subjects = st.sampled_from(["fan", "FAN", "rotor", "pump", "valve"])
findings = st.lists(st.tuples(subjects, st.sampled_from([False, False, True])), max_size=3)
known_findings = st.lists(st.tuples(st.sampled_from(["pump", "valve"]), st.booleans()), max_size=2)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with open_host(tmp_path_factory.mktemp("host"), scripted.PLUGIN) as opened:
        yield opened


def report(findings, exit_code=None, declines=()):
    """By default it has the exit code that an honest referee would give."""
    honest = int(any(not note for _, note in findings))
    return {"exit": honest if exit_code is None else exit_code, "findings": findings, "declines": declines}


def case_of(host, files, substrate="memory"):
    [case] = Walk.of(host, scripted.scenario(substrate, **SWEEP), files).finish().scorecard.results
    return case


def phase_of(host, files, substrate="memory"):
    return Walk.of(host, scripted.scenario(substrate, **PHASES), files).finish().phases[1]


def outcome_of(case):
    if case.result == "incomplete":
        return "incomplete"
    return "passed" if case.result == "caught" and not case.false_alarms else "failed"


@settings(max_examples=40)
@given(
    new=findings,
    known=known_findings,
    declines=st.lists(subjects, max_size=1),
    exit_code=st.sampled_from([0, 1, 0, 1, 2]),
    paired=st.sampled_from([{}, {"fan": ["rotor"]}]),
    substrate=st.sampled_from(["memory", "memory", "unseen"]),
)
@example(new=[("fan", True)], known=[], declines=[], exit_code=1, paired={}, substrate="memory")
@example(
    new=[("fan", True), ("pump", False)], known=[], declines=[], exit_code=1, paired={}, substrate="unseen"
)
@example(
    new=[("rotor", False)], known=[], declines=[], exit_code=1, paired={"fan": ["rotor"]}, substrate="unseen"
)
def test_a_case_gets_the_grade_of_its_phases_without_the_notes(
    host, new, known, declines, exit_code, paired, substrate
):
    def files(new):
        return scripted.files(report([*known, *new], exit_code, declines), report(known), paired=paired)

    case = case_of(host, files(new), substrate)
    phase = phase_of(host, files([(subject, note) for subject, note in new if not note]), substrate)
    assert (outcome_of(case), case.stimulus) == (phase.outcome, phase.stimulus)
    if phase.outcome != "incomplete":
        assert bool(case.false_alarms) == any(each.what == "findings.only" for each in phase.mismatches)
        assert [each.digest for each in case.captures] == [each.digest for each in phase.captures]


@pytest.mark.parametrize("known", [[], [("pump", False)], [("pump", True)]])
@pytest.mark.parametrize(
    ("exit_code", "outcome", "result"), [(0, "failed", "missed"), (1, "passed", "caught")]
)
def test_a_case_is_caught_only_if_the_exit_says_so_too(host, known, exit_code, outcome, result):
    files = scripted.files(report([*known, ("fan", False)], exit_code), report(known))
    run = Walk.of(host, scripted.scenario(**SWEEP), files).finish()
    assert (run.outcome, run.scorecard.results[0].result) == (outcome, result)
    assert ("the referee exited 0" in run.reason) == (result == "missed")


def test_a_case_is_caught_under_any_subject_that_the_referee_cannot_tell_from_its_entity(host):
    case = case_of(host, scripted.files(report([("twin", False)]), paired={"fan": ["rotor", "twin"]}))
    assert (case.result, case.false_alarms) == ("caught", [])
