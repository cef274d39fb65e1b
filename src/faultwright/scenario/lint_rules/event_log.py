"""The lint rules for `expect.log`."""

from collections.abc import Iterator
from itertools import pairwise

from faultwright.scenario.lint_rules.doubt import Doubt
from faultwright.scenario.planning.plan import Plan


def log_doubts(plan: Plan) -> Iterator[Doubt]:
    yield from _globs(plan)
    yield from _windows(plan)
    yield from _unwatched(plan)


def _globs(plan: Plan) -> Iterator[Doubt]:
    """A glob that some `has` needs is known to match what the substrate writes."""
    written = {phase.where: phase.expected_log for phase in plan.phases if phase.expected_log}
    needed = {
        (field, glob.casefold())
        for expected in written.values()
        for matcher in expected.has
        for field, globs in matcher.tested.items()
        for glob in globs
    }
    for where, expected in written.items():
        for index, matcher in enumerate(expected.none):
            for field, globs in matcher.tested.items():
                listed = field == "severity" and plan.tier.severities
                for glob in (each for each in globs if not listed and (field, each.casefold()) not in needed):
                    place = (*where, "expect", "log", "none", index, field)
                    if field != "severity" and "*" not in glob:
                        message = f"{glob!r} must be an entry's whole {field}, or this cannot fail"
                        yield Doubt("exact-glob", place, message, f"Write '*{glob}*'")
                    elif glob != "*":
                        message = f"no 'has' shows that {glob!r} can match, so a typo in it would pass"
                        fix = "None is needed if it was copied from a real entry"
                        yield Doubt("unproven-glob", place, message, fix)


def _windows(plan: Plan) -> Iterator[Doubt]:
    first = plan.phases[0]
    if first.forbidden and not (first.actions or first.wait or first.interval):
        yield Doubt(
            "empty-log-window",
            (*first.where, "expect", "log", "none"),
            "'none' sees only what is logged during the run, and this phase takes no time",
            "Give the phase a 'wait'",
        )
    for before, phase in pairwise(plan.phases):
        unseen = before.actions and not (before.expected_log or phase.actions)
        if unseen and phase.expected_log and phase.expected_log.has:
            yield Doubt(
                "empty-log-window",
                (*phase.where, "expect", "log", "has"),
                "'has' does not see what was logged in the phase before, which has the action",
                "Move it to that phase. It waits there for as long as 'within' says",
            )


def _unwatched(plan: Plan) -> Iterator[Doubt]:
    forbidding = [phase.number for phase in plan.phases if phase.forbidden]
    for phase in plan.phases[forbidding[0] : forbidding[-1]] if forbidding else ():
        if phase.actions and not phase.expected_log:
            watch = plan.log_watches.get(phase.number + 1)
            if not (watch and watch.goes_on_from):
                yield Doubt(
                    "unwatched-action",
                    (*phase.where, "action"),
                    "the phases around this one expect 'none', and neither sees what is logged during it",
                    "None is needed if it may log anything. Otherwise give it a 'none' too",
                )
