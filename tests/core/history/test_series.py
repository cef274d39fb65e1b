"""Which runs are one scenario, what they ran on, and what explains their failures."""

import pytest

from faultwright.history.measures import measure
from support import made_up_runs
from support.nights import Made, Nights, builds, refused, spelt


def series_of(outcomes, **fields):
    return Nights(spelt(outcomes, **fields)).series()


def said(series):
    """Each finding, with the night on which it began."""
    flaky = series.flaky and ("possibly flaky" if series.flaky.unknown else "flaky")
    failing = series.failing and f"failing since {series.failing.run[0]}"
    return {*filter(None, [flaky, failing]), *(f"suspect {each.rig}" for each in series.suspect_rigs)}


def ids(history):
    return [[run.id for run in series.runs] for series in history.series]


@pytest.mark.parametrize(
    ("outcomes", "versions", "expected"),
    [
        ("PPPP", "1122", set()),
        ("PPFF", "1122", {"failing since 2"}),
        ("PPFFPP", "112233", set()),
        ("FFFF", "1122", {"failing since 0"}),
        ("PPIFIFI", "1122222", {"failing since 3"}),
        ("PIPI", "1111", set()),
        ("III", "111", set()),
        ("PFPP", "1111", {"flaky"}),
        ("PFPF", "1111", {"flaky"}),
        ("PFPFFF", "111222", {"flaky", "failing since 3"}),
        ("PPFF", "1111", {"flaky", "failing since 2"}),
    ],
)
def test_a_regression_is_told_from_flakiness_by_the_versions(outcomes, versions, expected):
    assert said(series_of(outcomes, facts=builds(versions))) == expected


def test_the_onset_says_what_changed_since_the_last_pass():
    onset = series_of("PIFF", facts=builds("1223"), referee=[*"aabb"], revision=[*"xxyy"]).failing
    assert (onset.run, onset.last_passed, onset.failures) == ("2.0", "0.0", 2)
    assert [(each.what, each.before, each.after) for each in onset.changes] == [
        ("build", "1", "2"),
        ("referee toy", "a", "b"),
        ("scenario", "x", "y"),
    ]


@pytest.mark.parametrize("what", ["revision", "referee"])
def test_outcomes_that_follow_an_edit_or_a_new_referee_are_not_flaky(what):
    assert said(series_of("PFP", **{what: [*"abc"]})) == set()


@pytest.mark.parametrize(
    ("fields", "unknown"), [({"referee": None}, ["referee toy"]), ({"facts": {}}, ["substrate"])]
)
def test_with_an_unknown_version_it_is_only_possibly_flaky_and_only_if_it_came_back(fields, unknown):
    assert series_of("PFP", **fields).flaky.unknown == unknown
    assert said(series_of("PPF", **fields)) == {"failing since 2"}


def test_a_fact_that_one_run_could_not_read_is_unknown_and_like_no_other():
    series = series_of("PFP", facts=[{"build": "1"}, {}, {"build": "1"}])
    assert ([run.versions["build"] for run in series.runs], said(series)) == (["1", None, "1"], set())


def test_a_throwaway_substrate_needs_no_fact_to_be_the_same():
    assert said(series_of("PFP", facts={}, rig=None)) == {"flaky"}


def test_a_rerun_that_passes_shows_flakiness_and_hides_no_failure():
    series = series_of("FPFPFP", rerun=[False, True] * 3)
    assert said(series) == {"flaky", "failing since 0"}
    assert (series.flaky.failed, series.flaky.passed) == (["0.0", "2.0", "4.0"], ["1.0", "3.0", "5.0"])


def test_a_fact_that_changes_at_each_restart_is_no_version():
    first, later = ([{"build": "1", "boot": f"{when}{n}"} for n in range(3)] for when in "ab")
    history = Nights(spelt("PFP", facts=first, facts_later=later)).history()
    assert (history.ignored_facts, said(*history.series)) == (["boot"], {"flaky"})


def test_a_version_that_the_run_itself_changes_is_still_one():
    series = series_of("PPFF", facts={"build": "old"}, facts_later=builds("1234"))
    assert (said(series), series.runs[2].versions["build"]) == ({"failing since 2"}, "old then 3")


def test_the_other_runs_of_a_suite_tell_a_build_of_each_night_from_a_clock():
    def night(number, outcome):
        def facts(at):
            return {"build": str(number), "clock": f"{number}:{at}"}

        return [Made(outcome=outcome, facts=facts(0)), *(Made("other", facts=facts(at)) for at in (1, 2))]

    history = Nights([night(*each) for each in enumerate(["passed", "failed", "passed"])]).history()
    assert (history.ignored_facts, said(*history.series)) == (["clock"], set())


def test_a_fact_that_no_two_runs_share_leaves_flakiness_possible():
    assert series_of("PFP", facts=builds("123")).flaky.unknown == ["build"]
    assert said(series_of("PPF", facts=builds("123"))) == {"failing since 2"}


@pytest.mark.parametrize(
    ("outcomes", "rigs", "versions", "expected"),
    [
        ("PPFPPF", "abcabc", "111111", {"suspect c"}),
        ("PPFPPF", "abcabc", "112233", {"suspect c"}),
        ("PPPPPF", "abcabc", "111111", {"suspect c"}),
        ("PPPFPFP", "abccacb", "1111111", {"suspect c"}),
        ("PPF", "abc", "112", {"suspect c"}),
        ("PFPFPP", "acacca", "111111", {"suspect c"}),
        ("PPPFFF", "abcabc", "111222", {"failing since 3"}),
        ("PPPF", "abca", "1112", {"failing since 3"}),
        ("PPFFPP", "abcabb", "112233", set()),
        ("PFPFFF", "acbcab", "111222", {"suspect c", "failing since 4"}),
        ("FPPFPP", "ababab", "111111", {"flaky"}),
    ],
)
def test_a_sick_rig_among_several_is_neither_a_regression_nor_flakiness(outcomes, rigs, versions, expected):
    assert said(series_of(outcomes, rig=[*rigs], tags=("sled",), facts=builds(versions))) == expected


def test_variables_and_the_rig_that_was_asked_for_make_the_identity():
    night = [
        Made(variables={"fan": "1"}),
        Made(variables={"fan": "2"}),
        Made(variables={"fan": "2"}, rig="sled-2"),
        Made(variables={"fan": "2"}, tags=("sled",)),
    ]
    assert ids(Nights([night, night[::-1]]).history()) == [[f"0.{n}", f"1.{3 - n}"] for n in range(4)]


def test_an_edit_that_adds_variables_keeps_the_series_unless_it_makes_several():
    growing = [[Made()], [Made(variables={"n": "5"})], [Made(variables={"n": "5", "m": "1"})]]
    assert Nights(growing).series().variables == {"n": "5", "m": "1"}
    matrix = [[Made()], [Made(variables={"n": n}) for n in "12"]]
    assert ids(Nights(matrix).history()) == [["0.0"], ["1.0"], ["1.1"]]


@pytest.mark.parametrize(
    ("second_night", "expected"),
    [
        pytest.param([("x.yaml", "b"), ("x.yaml", "a")], ["1.1", "1.0"], id="by contents"),
        pytest.param([("x.yaml", "b"), ("x.yaml", "a2")], ["1.1", "1.0"], id="one edited"),
        pytest.param([("/ci/psu/x.yaml", "b2"), ("/ci/fan/x.yaml", "a2")], ["1.1", "1.0"], id="by path"),
        pytest.param([("x.yaml", "a2"), ("x.yaml", "b2")], ["1.0", "1.1"], id="by order"),
        pytest.param([("psu/x.yaml", "b2")], ["0.0", "1.0"], id="one gone"),
    ],
)
def test_two_files_with_one_name_stay_apart(second_night, expected):
    first_night = [("fan/x.yaml", "a"), ("psu/x.yaml", "b")]
    nights = [[Made(file=file, revision=text) for file, text in own] for own in (first_night, second_night)]
    history = Nights(nights).history()
    assert [own[-1] for own in ids(history)] == expected
    assert all(series.file for series in history.series)


def test_a_refused_run_is_an_incomplete_night_of_each_combination():
    night = [Made(variables={"fan": fan}) for fan in "12"]
    history = Nights([night, [refused()], [night[0], refused(variables={"fan": "2"})]]).history()
    assert ids(history) == [["0.0", "1.0", "2.0"], ["0.1", "1.0", "2.1"]]
    assert ids(Nights([[refused()], [refused()]]).history()) == [["0.0", "1.0"]]


def provenance(**fields):
    return {"tier": "t", "referee": "eye", "mode": "look", "referee_path": "", **fields}


def test_each_arm_has_its_own_version_and_a_run_with_no_referee_has_none():
    arms = {"old": "eye 1.2 in look mode", "new": "eye in look mode"}
    assert measure(made_up_runs.run(provenance=provenance(arms=arms)), ["eye"]).tools == {
        "arm old": "eye 1.2 in look mode",
        "arm new": None,
    }
    alone = provenance(referee="", verticals={"pumps": "3"})
    assert measure(made_up_runs.run(provenance=alone)).tools == {"vertical pumps": "3"}


def test_times_are_kept_apart_by_action_and_arm_and_a_repeated_one_has_its_median():
    def phase(number, **seconds):
        found = [{"captures": 2, "capture": 2, "seconds": each, "arm": arm} for arm, each in seconds.items()]
        captures = [made_up_runs.capture(number * 10 + n) for n in (0, 2)]
        return made_up_runs.phase(number, captures, detections=found)

    run = made_up_runs.run(
        phases=[phase(1, old=5, new=7), phase(2, old=3)],
        injections=[
            made_up_runs.injection(10, phase=1, undone_at=made_up_runs.at(20)),
            *(made_up_runs.injection(n, "valve", ready_after=n) for n in (40, 41, 900)),
        ],
    )
    assert [(each.title, each.seconds, each.samples, each.step) for each in measure(run).times] == [
        ("time to detect set pump [old]", 5, 1, 120),
        ("time to detect set pump [new]", 7, 1, 120),
        ("time to detect the undo of set pump [old]", 3, 1, 120),
        ("time to be ready after set valve", 41, 3, 0),
    ]
