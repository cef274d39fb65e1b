"""What the service can tell of a scenario before a lab host has seen it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from faultwright.errors import UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Needs, Offer
from faultwright.records.requests import RunOptions, Tags
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.model import Scenario
from faultwright.scenario.planning.plan import compile_plan, name_of
from faultwright.syntax.encoding import ScenarioError


@dataclass(frozen=True)
class ValidSubmission:
    name: str
    scenario: Scenario
    needs: Needs


def examine(
    bundle: Bundle, options: RunOptions, catalog: Catalog, offers: Sequence[Offer], *, trusted: bool
) -> ValidSubmission:
    """Raises `ScenarioError`. A scenario whose vertical only a host has is left to that host."""
    document = bundle.document()
    scenario = Scenario.of(document, trusted=trusted)
    try:
        compile_plan(document, catalog, partial(bundle.locate, Path("/")), trusted=trusted)
    except ScenarioError as error:
        if not (isinstance(error.__cause__, UnknownName) and _offered(error.__cause__, offers)):
            raise
    rig, tags = (scenario.rig.name, list(scenario.rig.tags)) if scenario.rig else (None, [])
    if options.rig:
        rig, tags = (None, options.rig.tags) if isinstance(options.rig, Tags) else (options.rig, [])
    needs = Needs(
        tier=scenario.substrate,
        referees=scenario.referees() or ([catalog.default_referee] if catalog.default_referee else []),
        verbs=sorted(scenario.verbs()),
        sweep=scenario.sweep is not None,
        baseline=options.baseline,
        rig=rig,
        tags=tags,
        hold=options.hold,
    )
    return ValidSubmission(name_of(scenario, bundle.label), scenario, needs)


def _offered(unknown: UnknownName, offers: Sequence[Offer]) -> bool:
    return any(
        unknown.name
        in {"tier": each.tiers, "verb": each.verbs, "referee": each.referees}.get(unknown.kind, ())
        for each in offers
    )
