import math

import pytest

from faultwright.plugins.builtin.verbs import Set
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright.wording import show_number


@pytest.mark.parametrize(
    ("number", "digits", "words"),
    [
        (123456.0, 5, "123456"),
        (123456.789, 5, "123457"),
        (17179869184.0, 4, "17179869184"),
        (1e16, None, "10000000000000000"),
        (0.00002, None, "0.00002"),
        (-0.000123456, 3, "-0.000123"),
        (0.1 + 0.2, 10, "0.3"),
        (0.1 + 0.2, None, "0.30000000000000004"),
        (-0.0, None, "0"),
        (10**30 + 1, 5, "1000000000000000000000000000001"),
        (1.7e308, 5, "1.7e+308"),
        (5e-324, None, "5e-324"),
        (math.nan, 5, "nan"),
        (-math.inf, None, "-inf"),
    ],
)
def test_a_number_has_an_exponent_only_where_people_would_write_one(number, digits, words):
    assert show_number(number, digits) == words


def test_what_journals_and_histories_are_keyed_by_keeps_its_spelling():
    expected = EntityExpectation(at_least=1e-5, at_most=2.0)
    assert str(expected).endswith("at least 0.00001, at most 2")
    assert expected.journal_key.endswith("at least 1e-05, at most 2")
    said = [Set(entity="a", to=to).describe() for to in (1080.0, 1e-5)]
    assert said == ["set a to 1080.0", "set a to 0.00001"]
