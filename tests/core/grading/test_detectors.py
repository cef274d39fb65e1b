from faultwright.grading.detectors import silent_detectors
from faultwright.plugins.referee import Detector


def rule(name, state, detail="", place="r.yml:1"):
    return Detector(name=name, place=place, state=state, detail=detail)


def test_a_rule_is_silent_for_the_most_telling_reason_that_any_case_gave():
    healthy = [
        rule("a", "no_series"),
        rule("b", "no_series", "no x"),
        rule("c", "untouched"),
        rule("d", "untouched"),
    ]
    cases = [
        ("one", [rule("a", "untouched", "idle"), rule("c", "moved", "0 to 1"), rule("d", "moved", "0 to 1")]),
        ("two", [rule("c", "untouched"), rule("d", "fired")]),
    ]
    assert [(each.name, each.why, each.detail) for each in silent_detectors(healthy, cases, None)] == [
        ("c", "moved", "0 to 1 (one)"),
        ("a", "untouched", "idle"),
        ("b", "no_series", "no x"),
    ]


def test_rules_of_one_name_are_told_apart_by_their_place():
    healthy = [rule("a", "untouched"), rule("a", "untouched", place="r.yml:9")]
    assert [each.place for each in silent_detectors(healthy, [("one", [rule("a", "fired")])], None)] == [
        "r.yml:9"
    ]


def test_only_the_first_few_movements_are_given():
    cases = [(f"case {n}", [rule("a", "moved", f"to {n // 2}")]) for n in range(10)]
    [silent] = silent_detectors([rule("a", "untouched")], cases, "new")
    assert (silent.arm, silent.detail) == ("new", "to 0 (case 0); to 1 (case 2); to 2 (case 4); and 2 more")
