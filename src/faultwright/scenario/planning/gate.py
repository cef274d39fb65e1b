"""The gate's anchors: the scenario's own, or those of the referee's vertical."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Tier, Verb
from faultwright.scenario.model import Anchors, Scenario
from faultwright.scenario.named_files import NamedFiles
from faultwright.scenario.planning.arms import Arm, locate_configs
from faultwright.scenario.planning.phases import compile_action
from faultwright.syntax.encoding import read_bytes
from faultwright.syntax.fields import Model
from faultwright.syntax.located_errors import Document, Where


@dataclass(frozen=True)
class PlannedGate:
    arm: Arm
    """With the anchors' config."""
    tier: Tier[Any]
    setup: Model
    fault: Verb[Any]
    captures: int


def compile_gate(
    document: Document, scenario: Scenario, arm: Arm, catalog: Catalog, context: Mapping[str, Any]
) -> PlannedGate | None:
    """None if there are no anchors for this arm."""
    where: Where = ("gate",)
    if isinstance(scenario.gate, Anchors):
        anchors = scenario.gate
    elif file := arm.referee.anchors:
        document, where = Document.of(read_bytes(file), str(file)), ()
        named = NamedFiles()
        context = {"locate": lambda name: named.add(name, file.parent / name)}
        anchors = document.validate(Anchors, document.root.data(), where, context)
        # The scenario's options may describe its own subjects, which the anchors lack.
        if not any(field.is_required() for field in arm.referee.options.model_fields.values()):
            arm = replace(arm, options=arm.referee.options())
    else:
        return None
    with document.at((*where, "substrate")):
        tier = catalog.tier(anchors.substrate or scenario.substrate)
    if not tier.self_contained:
        problem = f"the gate needs a throwaway tier, and {tier.name} is not one. Give it a 'substrate'"
        raise document.error((*where, "substrate"), problem)
    own = anchors.setup is not None or anchors.substrate not in (None, scenario.substrate)
    raw, place = (anchors.setup, (*where, "setup")) if own else (scenario.setup, ("setup",))
    setup = document.validate(tier.setup, raw or {}, place, context)
    if anchors.config:
        arm = replace(
            arm, configs=locate_configs(document, (*where, "config"), anchors.config, arm.referee, context)
        )
    fault = compile_action(document, (*where, "fault"), anchors.fault, tier, catalog, context)
    if not isinstance(fault, Verb) or fault.interrupts or fault.series() is not None:
        problem = (
            f"{fault.verb!r} cannot make an anchor. Give a fault that the tier applies once, such as 'remove'"
        )
        raise document.error((*where, "fault", *anchors.fault), problem, key=True)
    return PlannedGate(arm, tier, setup, fault, anchors.captures)
