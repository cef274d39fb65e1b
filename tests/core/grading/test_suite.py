from itertools import product

import pytest

from faultwright.grading.suite import worst
from faultwright.records.events import EXIT_CODES


@pytest.mark.parametrize("outcomes", list(product(EXIT_CODES, repeat=2)))
def test_a_suite_has_the_highest_exit_code_of_its_runs(outcomes):
    assert EXIT_CODES[worst(*outcomes)] == max(map(EXIT_CODES.get, outcomes))


def test_no_runs_and_a_run_without_an_outcome_are_incomplete():
    assert worst() == worst("passed", None) == "incomplete"
