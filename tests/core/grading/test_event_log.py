import pytest

from faultwright.grading.event_log import grade_has, grade_none, matches
from faultwright.plugins.event_log import LogEntry
from faultwright.scenario.substrate_expectations import LogMatcher

WHOLE = {"id": "Base.1.FanRemoved", "severity": "Critical", "text": "[sel] Fan 1 was\nremoved."}


def entry(**changes):
    return LogEntry(address="/log/7", **WHOLE | changes)


def matcher(**keys):
    return LogMatcher.model_validate({key.rstrip("_"): value for key, value in keys.items()})


@pytest.mark.parametrize(
    ("keys", "changes", "answer"),
    [
        ({"id": "*.FanRemoved"}, {}, True),
        ({"id": "FanRemoved"}, {}, False),
        ({"id": "*.fanremoved", "severity": "CRITICAL "}, {"severity": " critical"}, True),
        ({"id": "*.FanRemoved", "severity": "OK"}, {}, False),
        ({"severity": ["Warning", "Critical"]}, {}, True),
        ({"text": "[sel]*fan ? was*removed."}, {}, True),
        ({"text": "*[abc]*"}, {}, False),
        ({"text": "*Fan\xa01\u200b was*"}, {}, True),
        ({"text": "Lu\u0308fter \u2018A\u2013B\u2019 *"}, {"text": "L\xfcfter\xa0'a-b' fehlt"}, True),
        ({"severity": "Critical"}, {"severity": None}, None),
        ({"severity": "Critical"}, {"severity": " "}, None),
        ({"severity": "Critical"}, {"id": None, "text": None}, True),
        ({"severity": "Critical", "id": "Other"}, {"severity": None}, False),
        ({"severity": "Critical", "except_": "*.FanRemoved"}, {}, False),
        ({"severity": "Critical", "except_": [{"id": "*.FanRemoved", "text": "*Fan 2*"}]}, {}, True),
        ({"severity": "Critical", "except_": "*.FanRemoved"}, {"id": None}, None),
        ({"severity": "Critical", "except_": "*.FanRemoved"}, {"id": None, "severity": "OK"}, False),
        ({"severity": "Critical", "except_": "*.FanRemoved"}, {"severity": None}, False),
        ({"severity": "Critical", "except_": ["X", {"text": "*fan*"}]}, {"id": None}, False),
        ({"except_": {"severity": "OK"}}, {}, True),
    ],
)
def test_whether_an_entry_matches(keys, changes, answer):
    assert matches(matcher(**keys), entry(**changes)) is answer


def test_a_glob_with_many_stars_does_not_backtrack():
    assert matches(matcher(text="*a" * 400 + "b"), entry(text="a" * 50_000)) is False


def test_an_entry_that_lacks_a_field_decides_neither_none_nor_has():
    critical, vague = [matcher(severity="Critical")], entry(severity=None)
    for grade in (grade_none, grade_has):
        found = grade(critical, [entry(severity="OK"), vague], [])
        assert not found.mismatches and "an entry has no severity: Base.1.FanRemoved" in found.unproved
        assert grade(critical, [vague, entry()], ["cleared"]).unproved is None


def test_a_mismatch_names_the_first_entries_and_counts_the_rest():
    [found] = grade_none(
        [matcher(severity="Critical", except_="X")], [entry(text="Gone.")] * 5, []
    ).mismatches
    assert found.expected == "no entry with severity Critical, except id X"
    assert found.observed == "Critical Base.1.FanRemoved: Gone. (/log/7); " * 3 + "and 2 others"
    [missing] = grade_has([matcher(id="*.FanRemoved"), matcher(id="Y")], [entry(text=None)], []).mismatches
    assert (missing.expected, missing.observed) == (
        "an entry with id Y",
        "only Critical Base.1.FanRemoved (/log/7)",
    )
