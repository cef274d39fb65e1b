import pytest

from faultwright.grading.phase import Naming, grade_capture
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Finding, Report
from faultwright.records.events import Unconfirmed
from faultwright.scenario.expectations import RefereeExpectation


@pytest.mark.parametrize("part", ["findings", "declines"])
@pytest.mark.parametrize(
    ("doubt", "silent"),
    [
        ({"targets": ["fan"]}, True),
        ({"targets": ["lamp"], "read_back": False}, False),
        ({"read_back": False}, True),
        ({"lapsed": True}, True),
        ({}, False),
    ],
    ids=["on that entity", "on another", "gone", "no longer seen", "never seen"],
)
def test_ruling_a_name_out_rests_on_the_earlier_faults_that_could_concern_it(part, doubt, silent):
    expected = RefereeExpectation.model_validate({"exit": 1, part: {"not_names": ["fan"]}})
    verdict = Verdict(1, Report((Finding("pump", "is hot"),), checked=3))
    earlier = Unconfirmed(fault="inject f", earlier=True, **doubt)
    graded = grade_capture(expected, verdict, Naming(faulted=["pump"]), [earlier])
    assert (graded.mismatches, graded.silent) == ([], silent)
