import math

import pytest

from faultwright.grading.substrate import grade_substrate
from faultwright.plugins.substrate import Entity
from faultwright.scenario.substrate_expectations import EntityExpectation

RANGE = {"min": 0, "max": 9000}


@pytest.mark.parametrize(
    ("expected", "entity", "observed"),
    [
        ("reading", Entity("a", "reading"), None),
        ("absent", Entity("a", "disabled"), "disabled"),
        (RANGE, Entity("a", "reading", 0), None),
        (RANGE, Entity("a", "reading", 9000.0), None),
        (RANGE, Entity("a", "reading", 9000.001), "reading 9000.001"),
        (RANGE, Entity("a", "reading", -1), "reading -1"),
        (RANGE, Entity("a", "reading", None), "reading, with no value"),
        (RANGE, Entity("a", "reading", math.nan), "reading nan"),
        (RANGE, Entity("a", "reading", "5"), "reading '5'"),
        (RANGE, Entity("a", "reading", True), "reading True"),
        (RANGE, Entity("a", "disabled", 5), "disabled"),
        (RANGE, Entity("a", "absent"), "absent"),
        ({"at_least": 1}, Entity("a", "reading", math.inf), "reading inf"),
        ({"at_least": 1}, Entity("a", "reading", 10**400), None),
        ({"health": "ok"}, Entity("a", "disabled", health="OK"), None),
        ({"health": "OK"}, Entity("a", "reading", 5), "reading, no health"),
        ({"health": "OK", **RANGE}, Entity("a", "reading", 5, health="Bad"), "reading 5, health Bad"),
    ],
)
def test_a_mismatch_shows_what_the_expectation_is_about(expected, entity, observed):
    found = grade_substrate({"a": EntityExpectation.model_validate(expected)}, {"a": entity})
    assert [(each.what, each.observed) for each in found] == ([("substrate a", observed)] if observed else [])
