"""Finds an arm that a run could pass without having judged."""

from collections.abc import Callable

from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan

Circular = Callable[[PlannedPhase, Arm, RefereeExpectation], bool]
"""Whether an expectation holds the healthy captures against themselves."""


def check_every_arm_is_judged(plan: Plan) -> None:
    """Raises `ScenarioError`. Compiling does not call it: a run that has begun must stay readable."""
    if arm := unjudged_arm(plan, lambda *_: False):
        problem = (
            f"no expectation covers the arm {arm.name!r}, so it would never be judged. "
            "Give a phase 'expect: referee', or name the arm under 'expect: arms'"
        )
    elif not plan.may_have_earlier_run and (arm := unjudged_arm(plan, plan.compares_with_itself)):
        problem = (
            f"the arm {arm.name!r} only compares the baseline with itself, so it would never be judged. "
            "Expect something of it in a later phase, or run with --baseline"
        )
    else:
        return
    raise plan.document.error(arm.where, problem, key=True)


def unjudged_arm(plan: Plan, circular: Circular) -> Arm | None:
    """None also if nothing at all can fail: that run ends `incomplete`, and serves as a baseline."""
    if plan.faults or not plan.scenario.arms:
        return None
    expecting = [(phase, phase.expect) for phase in plan.phases if phase.expect]
    unjudged = [
        arm
        for arm in plan.arms
        if all(circular(phase, arm, each) for phase, expect in expecting if (each := expect.of(arm.name)))
    ]
    could_pass = len(unjudged) < len(plan.arms) or any(expect.live_only() for _, expect in expecting)
    return unjudged[0] if unjudged and could_pass else None
