"""A series is one action, so its later faults do not make up for a pause."""

import pytest

from support.roll_call import FILES, driving, scenario
from support.walker import Walk


@pytest.mark.parametrize(("before", "outcome"), [(1, "passed"), (2, "incomplete"), (3, "passed")])
def test_within_is_not_judged_if_a_pause_came_in_the_middle_of_a_series(host, before, outcome):
    ramp = driving("b", 1, "bad", "bad", exit=1, within=2)
    walk = Walk.of(host, scenario(ramp, mode="health"), FILES)
    run = walk.until(f"phase-1/capture-{before}").pause(0).finish()
    assert run.outcome == outcome, run.reason
    assert outcome == "passed" or "a pause gave the referee more time" in run.reason
