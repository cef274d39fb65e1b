"""What a comparison of two suites lists, and its exit code."""

import pytest

from support.made_up_runs import case
from support.nights import REGRESSION, SLOWDOWN, Made, Nights, builds, refused, spelt, ten_nights


def listed(found):
    return {name: value for name, value in found if isinstance(value, list) and value}


@pytest.mark.parametrize(
    ("outcomes", "section", "exit_code"),
    [
        ("PP", None, 0),
        ("IP", None, 0),
        ("FP", "fixed", 0),
        ("FF", "still_failing", 0),
        ("PF", "newly_failing", 1),
        ("IF", "newly_failing", 1),
        ("PI", "newly_incomplete", 2),
        ("FI", "newly_incomplete", 2),
        ("II", "still_incomplete", 2),
    ],
)
def test_every_pair_of_outcomes_has_its_place(outcomes, section, exit_code):
    found = Nights(spelt(outcomes, facts=builds("12"))).compare()
    assert ([*listed(found)], found.passing) == (([section], 0) if section else ([], 1))
    assert found.exit_code == exit_code


@pytest.mark.parametrize(("outcome", "exit_code"), [("passed", 0), ("failed", 1), ("incomplete", 2)])
def test_an_added_scenario_counts_by_its_outcome_and_one_that_is_gone_proves_nothing(outcome, exit_code):
    nights = Nights([[Made()], [Made(), Made("new", outcome)]])
    assert ([*listed(nights.compare())], nights.compare().exit_code) == (["added"], exit_code)
    assert ([*listed(nights.compare(1, 0))], nights.compare(1, 0).exit_code) == (["gone"], 2)


def test_a_rerun_need_not_repeat_what_passed():
    first = [Made("a"), Made("b", "failed"), Made("c", "failed")]
    found = Nights([first, [Made("b", rerun=True)]]).compare(reruns="s0")
    assert [run.name for run in found.gone] == ["c"]
    assert [(pair.after.name, pair.caveat) for pair in found.fixed] == [("b", "flaky")]


def test_a_suite_is_no_worse_than_itself_unless_it_was_cancelled():
    nights = Nights([[Made(ready=(60,)), Made("b", "failed")]])
    assert ([*listed(nights.compare(0, 0))], nights.compare(0, 0).exit_code) == (["still_failing"], 0)
    assert nights.compare(0, 0, outcome="incomplete").exit_code == 2


def test_a_file_that_could_not_be_read_makes_each_of_its_runs_incomplete():
    matrix = [Made("pull a fan", variables={"fan": fan}, file="lab/fans.yaml") for fan in "12"]
    nights = Nights([matrix, [refused("fans")]])
    assert {name: len(own) for name, own in listed(nights.compare()).items()} == {"newly_incomplete": 2}
    assert (listed(nights.compare(1, 0)), nights.compare(1, 0).passing) == ({}, 2)


@pytest.mark.parametrize(
    ("outcomes", "rigs", "versions", "caveat"),
    [("PF", "ab", "11", "rig"), ("PPF", "aba", "112", None), ("PFF", "abc", "122", None)],
)
def test_a_scenario_that_lands_on_another_rig_is_still_paired(outcomes, rigs, versions, caveat):
    found = Nights(spelt(outcomes, rig=[*rigs], tags=("sled",), facts=builds(versions))).compare()
    assert ([*listed(found)], found.newly_failing[0].caveat) == (["newly_failing"], caveat)


@pytest.mark.parametrize(("outcomes", "caveat"), [("PPF", None), ("PPFFF", None), ("PPFP", "flaky")])
def test_a_failure_on_the_same_versions_is_put_down_to_flakiness_only_after_a_recovery(outcomes, caveat):
    found = Nights(spelt(outcomes, facts=builds("1" * len(outcomes)))).compare(1, 2)
    assert [pair.caveat for pair in found.newly_failing] == [caveat]


def test_flakiness_on_earlier_versions_does_not_excuse_a_failure_that_has_lasted():
    found = Nights(spelt("PFPFFF", facts=builds("111222"))).compare(2, 3)
    assert [pair.caveat for pair in found.newly_failing] == [None]


def sweep(outcome, results, **fields):
    cases = [case(n, *title.split(), result, **fields) for n, (title, result) in enumerate(results.items())]
    return [Made(outcome=outcome, cases=tuple(cases))]


def cases(pairs):
    return [(each.case, each.before) for pair in pairs for each in pair.cases]


@pytest.mark.parametrize("outcome", ["passed", "failed"])
def test_cases_are_compared_whatever_the_outcomes_of_the_sweeps(outcome):
    before = {"a cut": "caught", "b cut": "missed", "c cut": "missed", "d cut": "caught", "e cut": "caught"}
    after = {
        "new cut": "missed",
        "a cut": "missed",
        "b cut": "missed",
        "c cut": "caught",
        "d cut": "declined",
    }
    found = Nights([sweep(outcome, before), sweep(outcome, after)]).compare()
    assert cases(found.newly_missed) == [("cut new", None), ("cut a", "caught")]
    assert cases(found.newly_caught) == [("cut c", "missed")]
    assert cases(found.no_longer_judged) == [("cut d", "caught"), ("cut e", "caught")]
    assert found.exit_code == 1


def test_a_case_that_an_incomplete_sweep_never_reached_has_not_changed():
    nights = Nights(
        [
            sweep("incomplete", {"a cut": "caught"}),
            sweep("passed", {"a cut": "caught", "b cut": "missed", "c cut": "caught"}),
        ]
    )
    assert (listed(nights.compare()), [*listed(nights.compare(1, 0))]) == ({}, ["newly_incomplete"])


def test_a_known_miss_is_new_only_if_it_was_caught():
    found = Nights(
        [
            sweep("passed", {"a cut": "caught"}),
            sweep("passed", {"a cut": "missed", "b cut": "missed"}, known=True),
        ]
    ).compare()
    assert cases(found.newly_missed) == [("cut a", "caught")]


def test_arms_and_entities_with_one_name_have_cases_of_their_own():
    def night(*results):
        own = [case(1, "a", "cut", result, arm=arm) for arm, result in zip("xyy", results, strict=True)]
        return [Made(cases=tuple(own))]

    found = Nights([night("missed", "missed", "caught"), night("missed", "missed", "missed")]).compare()
    assert cases(found.newly_missed) == [("cut a [y] (2)", "caught")]


@pytest.mark.parametrize("seed", range(25))
def test_ten_nights_show_what_was_planted_and_nothing_else(seed):
    made = ten_nights(seed)
    nights = Nights(made)
    every = [each for name in {run.name for run in made[0]} for each in nights.history(name).series]
    failing = [(each.name, each.variables, each.failing.run) for each in every if each.failing]
    assert failing == [("fans", {"fan": "2"}, f"{REGRESSION}.1")]
    assert [(each.name, each.flaky.unknown) for each in every if each.flaky] == [("power cycle", [])]
    slower = [(each.name, trend.slowdown.run) for each in every for trend in each.trends if trend.slowdown]
    assert slower == [("soak", f"{SLOWDOWN}.3")]
    assert not any(each.suspect_rigs for each in every)

    news = []
    for night in range(1, 10):
        found = nights.compare(night - 1, night)
        assert not (found.added or found.gone)
        for pair in (*found.newly_failing, *found.fixed, *found.slower):
            assert (pair.caveat == "flaky") == (pair.after.name == "power cycle")
            news += [] if pair.caveat else [(night, pair.after.title)]
    assert news == [(REGRESSION, "fans [fan=2]"), (SLOWDOWN, "soak")]
