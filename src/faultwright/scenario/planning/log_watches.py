"""Says in which phases the event log is read, and refuses what a tier's log or entities could never show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from faultwright.errors import UnknownName
from faultwright.plugins.event_log import KeepsLog
from faultwright.plugins.substrate import Tier
from faultwright.scenario.expectations import Expect
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.substrate_expectations import LogMatcher, fits
from faultwright.syntax.located_errors import Document, Where


@dataclass(frozen=True)
class LogWatch:
    """A phase that marks the log's end before its action. One that expects something reads it again later."""

    goes_on_from: int | None = None
    """An earlier phase. This one's `none` also covers the time since that phase last read the log."""
    awaited: tuple[LogMatcher, ...] = ()
    """What the phases between the two expected the log to have. `none` does not count those entries."""


def plan_log_watches(phases: Sequence[PlannedPhase]) -> dict[int, LogWatch]:
    """By the phase's number.

    A `none` goes on from the `none` before it, unless a phase between the two acts. In a phase with no
    action it goes on from the latest action, so that the effects of that are not overlooked.
    """
    watches: dict[int, LogWatch] = {}
    origin, awaited = phases[0], dict[Where, tuple[LogMatcher, ...]]()
    for phase in phases:
        if phase.forbidden and origin is not phase and (origin.forbidden or not phase.actions):
            watches.setdefault(origin.number, LogWatch())
            watches[phase.number] = LogWatch(origin.number, sum(awaited.values(), ()))
        elif phase.expected_log:
            watches[phase.number] = LogWatch()
        if phase.actions or phase.forbidden:
            origin, awaited = phase, {}
        elif phase.expected_log:
            awaited[phase.where] = phase.expected_log.has
    return watches


def check_against_tier(document: Document, where: Where, expect: Expect, tier: Tier[Any]) -> None:
    """A misspelt severity would make a `none` that cannot fail. `where` is the place of `expect`."""
    for name, expected in (expect.substrate or {}).items():
        health = expected.health
        if health and tier.healths and health.casefold() not in map(str.casefold, tier.healths):
            unknown = UnknownName("health", health, tier.healths, f"on the {tier.name} tier")
            raise document.error((*where, "substrate", name, "health"), str(unknown))
    if not expect.log:
        return
    if not issubclass(tier.session, KeepsLog):
        problem = f"the {tier.name} tier keeps no event log, so 'log' cannot be evaluated"
        raise document.error((*where, "log"), problem, key=True)
    for place, selector in expect.log.selectors() if tier.severities else ():
        for index, glob in enumerate(selector.severity):
            if not any(fits([glob], known) for known in tier.severities):
                unknown = UnknownName("severity", glob, tier.severities, f"in the {tier.name} tier's log")
                raise document.error((*where, "log", *place, "severity", index), str(unknown))
