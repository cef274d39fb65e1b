"""The lint rules for a scenario that can be run: each finds one way in which a pass would mean nothing."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Literal

from faultwright.plugins.builtin.host_actions import Action, Manual
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.lint_rules.doubt import Doubt
from faultwright.scenario.lint_rules.event_log import log_doubts
from faultwright.scenario.lint_rules.referee import asks_referee, referee_doubts
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.located_errors import Where

Severity = Literal["error", "warning", "info"]

RULES: Mapping[str, Severity] = {
    "unjudged-fault": "error",
    "cannot-evaluate": "error",
    "phase-asserts-nothing": "warning",
    "referee-not-asked": "warning",
    "unnamed-subject": "warning",
    "stale-subject": "warning",
    "no-healthy-phase": "warning",
    "no-control": "warning",
    "blind-mode": "warning",
    "too-few-captures": "warning",
    "small-window": "warning",
    "exact-glob": "warning",
    "empty-log-window": "warning",
    "unproven-glob": "info",
    "unwatched-action": "info",
    "own-baseline": "info",
    "live-only": "info",
}


def doubts(plan: Plan, catalog: Catalog) -> Iterator[Doubt]:
    yield from _cautions(plan, catalog)
    yield from _unjudged(plan)
    yield from log_doubts(plan)
    if plan.arms:
        yield from referee_doubts(plan)


def _unjudged(plan: Plan) -> Iterator[Doubt]:
    undone = {key: phase.number for phase in plan.phases for key in phase.undoes}
    expecting = [0, *accumulate(int(phase.expect is not None) for phase in plan.phases)]
    asking = [0, *accumulate(int(asks_referee(phase)) for phase in plan.phases)]
    asked = "referee" if plan.arms else "substrate"
    for phase in (each for each in plan.phases if each.faults):
        before = phase.number - 1
        last = min(undone.get(key, len(plan.phases) + 1) for key in phase.faults) - 1
        where, fix = (*phase.where, "action"), f"Add 'expect: {{{asked}: ...}}' to this phase"
        # A manual step may be a repair, which needs no verdict.
        if expecting[last] == expecting[before] and not all(
            isinstance(each, Manual) for each in phase.faults.values()
        ):
            message = "this phase injects, and nothing is asserted while its fault is in place"
            yield Doubt("unjudged-fault", where, message, fix)
        elif phase.expect is None:
            message = "this phase acts and asserts nothing, so what it did is not judged on its own"
            yield Doubt("phase-asserts-nothing", where, message, fix)
        elif plan.arms and asking[last] == asking[before] and phase.expect.ready_within is None:
            message = "only the substrate is checked under this fault, so any referee would pass"
            yield Doubt("referee-not-asked", where, message, fix)


def _cautions(plan: Plan, catalog: Catalog) -> Iterator[Doubt]:
    used: dict[Where, type[Action]] = {
        (*phase.where, "action", position): type(each)
        for phase in plan.phases
        for position, each in enumerate(phase.actions)
    }
    used |= {("sweep", "faults", index): fault.verb for index, fault in enumerate(plan.faults)}
    for vertical in catalog.verticals:
        for caution in vertical.cautions:
            for where, verb in used.items():
                if issubclass(verb, caution.verb) and caution.applies(plan.setup):
                    yield Doubt(caution.rule, where, caution.message, caution.fix)
