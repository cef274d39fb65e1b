from hypothesis import given
from hypothesis import strategies as st

from faultwright.records.case_groups import group_cases
from faultwright.records.events import Case
from support.made_up_runs import case, graded, swept

ARMS = ("old", "new")


def brief(groups):
    return [(each.kind, each.faults, each.why, each.cases, each.of) for each in groups]


def test_a_kind_that_is_never_fetched_is_one_blind_spot_whatever_the_fault_and_comes_first():
    table = {
        ("fan", "set"): "silent",
        ("fan", "remove"): "caught",
        ("drive", "set"): "never_fetched",
        ("drive", "remove"): "never_fetched",
    }
    card = swept(graded(table)).scorecard
    assert brief(card.blind_spots) == [
        ("drive", ["set", "remove"], "never_fetched", 6, 6),
        ("fan", ["set"], "silent", 3, 3),
    ]
    assert card.blind_spots[0].entities == ["drive 1", "drive 2", "drive 3"]
    assert [each.detail for each in card.blind_spots[1].example] == ["set fan 1 to 51.7: silent"]
    assert card.differences == []


def test_what_every_arm_misses_is_said_once_and_a_regression_is_the_first_difference():
    table = {
        ("fan", "remove"): "silent",
        ("fan", "set"): "caught/noticed",
        ("temperature", "set"): "caught/silent",
        ("drive", "remove"): "never_fetched/silent",
    }
    card = swept(graded(table, ARMS)).scorecard
    assert brief(card.blind_spots) == [("fan", ["remove"], "silent", 3, 3), ("drive", ["remove"], None, 3, 3)]
    assert [(each.kind, [(c.arm, c.result) for c in each.example]) for each in card.differences] == [
        ("temperature", [("old", "caught"), ("new", "missed")]),
        ("fan", [("old", "caught"), ("new", "noticed")]),
    ]


def test_arms_that_are_better_on_different_entities_do_not_cancel_out():
    results = [(1, "old", "caught"), (1, "new", "missed"), (2, "old", "missed"), (2, "new", "caught")]
    card = swept([case(n, f"e{n}", "set", result, arm=arm) for n, arm, result in results]).scorecard
    assert [(each.entities, each.cases, each.of) for each in card.differences] == [
        (["e1"], 1, 2),
        (["e2"], 1, 2),
    ]


def test_cases_of_an_earlier_release_are_grouped_by_fault_and_namesakes_are_told_apart():
    cases = [case(n, "fan", "remove", "missed", address=f"/{n}", known=n == 1) for n in (1, 2, 3)]
    groups = swept(cases).scorecard.blind_spots
    assert [(each.kind, each.why, each.known, each.entities) for each in groups] == [
        (None, None, False, ["fan (/2)", "fan (/3)"]),
        (None, None, True, ["fan (/1)"]),
    ]


ENDING = st.fixed_dictionaries(
    {
        "result": st.sampled_from(["caught", "noticed", "missed", "declined", "incomplete", "from later"]),
        "why": st.sampled_from([None, "never_fetched", "silent", "from later"]),
        "false_alarms": st.sampled_from([[], ["other"]]),
    }
)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([None, "x"]), ENDING, ENDING), max_size=12))
def test_no_case_but_a_clean_catch_is_hidden_and_none_is_counted_twice(drawn):
    cases = [
        [
            Case(number=n, entity=str(n), fault=fault, kind=kind, arm=arm, **own)
            for arm, own in zip(ARMS, ends, strict=True)
        ]
        for n, (fault, kind, *ends) in enumerate(drawn)
    ]
    found = group_cases([each for arms in cases for each in arms])

    def listed(*lists):
        return sorted(int(name) for groups in lists for group in groups for name in group.entities)

    def having(condition, quantifier=any):
        return [n for n, arms in enumerate(cases) if quantifier(map(condition, arms))]

    assert sorted(set(listed(*vars(found).values()))) == having(
        lambda c: c.result != "caught" or c.false_alarms
    )
    assert listed(found.blind_spots) == having(lambda c: c.result == "missed", all)
    assert listed(found.incomplete) == having(lambda c: c.result in ("incomplete", "from later"))
    assert listed(found.false_alarms) == having(lambda c: c.false_alarms)
    assert all(len(g.entities) == g.cases <= g.of for groups in vars(found).values() for g in groups)
