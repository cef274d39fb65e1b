from datetime import timedelta

import pytest

from faultwright_worker.lab.step_clock import StepClock
from support.clocks import SimulatedClock


class SteppedClock(SimulatedClock):
    step = 0

    def now(self):
        return super().now() + timedelta(seconds=self.step)


@pytest.mark.parametrize("step", [-3600, 0, 3600])
@pytest.mark.parametrize(("boot", "known"), [("first", True), ("second", False)])
def test_a_duration_spans_a_crash_and_a_clock_step_but_not_a_reboot(step, boot, known):
    machine = SteppedClock()
    earlier = StepClock(machine, "first")
    moment = earlier.now()
    machine.sleep(10)
    machine.step = step
    assert earlier.seconds_since(moment) == 10
    (later := StepClock(machine, boot)).continue_from(earlier.anchor, moment)
    machine.sleep(1)
    assert (later.knows(moment), later.seconds_since(moment)) == (known, 11 if known else 1)
    assert later.now() > moment
