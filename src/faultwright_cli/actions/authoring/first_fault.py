"""Finds a fault that a referee catches, by trying a few, and writes the phases that show it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

from faultwright.errors import Refusal
from faultwright.plugins.referee import Report
from faultwright.plugins.substrate import Entity, Session, Verb
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip, listing
from faultwright_cli.actions.authoring.asking import Asker
from faultwright_cli.actions.authoring.drafting.draft import Draft
from faultwright_cli.actions.authoring.session import fault_for

_MOST_TRIES = 16
"""Each has the referee read the substrate again."""


@dataclass(frozen=True)
class CaughtFault:
    fault: Verb[Any]
    entity: str
    control: str | None
    """An entity that the referee did not blame for it."""


def find_caught_fault(session: Session[Any], arm: Arm, verbs: Sequence[type[Verb[Any]]]) -> CaughtFault:
    """The session must be of a `process` tier: its faults are taken back by a restore, with no journal."""
    (folder := session.context.folder / "asking").mkdir()
    asker, numbers, needs = Asker(arm, folder), count(1), arm.referee.needs

    def ask() -> tuple[int, Report]:
        number = next(numbers)
        endpoint = session.endpoint(number) if needs is None else session.endpoint_for(number, needs)
        return asker.ask(endpoint, session.nameable)

    entities = session.entities()
    exit_code, healthy = ask()
    if exit_code == 2:
        said = f": {clip(healthy.findings[0].text, 200)}" if healthy.findings else ""
        raise Refusal(f"with no fault, {arm.referee.name} cannot tell, so no scenario could pass{said}")
    usable, tried = _usable(arm, entities, healthy), []
    for entity, fault in islice(_trials(session, usable, verbs), _MOST_TRIES):
        fault.apply(session, fault.remember(session))
        exit_code, report = ask()
        session.restore([])
        blamed = _blamed(arm, report)
        if exit_code == 1 and arm.key(entity.name) in blamed:
            spared = [each for each in usable if arm.key(each.name) not in blamed]
            control = min(spared, key=lambda each: each.kind != entity.kind, default=None)
            return CaughtFault(fault, entity.name, control.name if control else None)
        tried.append(fault.describe())
    if not tried:
        raise Refusal(
            f"of the {len(entities)} entities, each is ambiguous, undeclared, not reading, flagged already, "
            f"or takes no fault that {arm.referee.name} judges. A fault on one would prove nothing"
            + (". Is this the right config?" if arm.configs else "")
        )
    raise Refusal(
        f"{arm.referee.name} named the entity of none of these faults: {listing(tried, 4)}. "
        "`faultwright grade` shows whether it catches any"
    )


def _blamed(arm: Arm, report: Report) -> set[str]:
    return {arm.key(each.subject) for each in report.findings if not each.note}


def _usable(arm: Arm, entities: Sequence[Entity], healthy: Report) -> list[Entity]:
    """The entities on which a new finding would prove something. They are known by their names alone."""
    keys, flagged = Counter(arm.key(each.name) for each in entities), _blamed(arm, healthy)
    declared = set(map(arm.key, arm.declared)) if arm.configs and arm.declared is not None else keys
    return [
        replace(each, address=None)
        for each in entities
        if each.presence == "reading"
        and keys[key := arm.key(each.name)] == 1
        and key in declared
        and key not in flagged
    ]


def _trials(
    session: Session[Any], usable: Sequence[Entity], verbs: Sequence[type[Verb[Any]]]
) -> Iterator[tuple[Entity, Verb[Any]]]:
    """Each verb on one entity of each kind, since a referee tends to watch a whole kind or none of it."""
    for verb in verbs:
        kinds = set()
        for entity in sorted(usable, key=lambda each: each.part):
            if entity.kind not in kinds and (fault := fault_for(session, verb, entity)):
                kinds.add(entity.kind)
                yield entity, fault


def write_phases(draft: Draft, arm: Arm, caught: CaughtFault) -> None:
    warm_up = arm.capabilities.warm_up
    given = caught.fault.model_dump(mode="json", by_alias=True, exclude_unset=True)
    bare = caught.fault.shorthand if list(given) == [caught.fault.shorthand] else None
    draft.verbatim("\nphases:")
    draft.comment("Whatever the referee finds here is set aside, and later phases count only what is new.", 1)
    draft.verbatim("  - note: The substrate as it is\n    baseline: true")
    if warm_up > 1:
        draft.add("captures", warm_up, depth=2)
    draft.verbatim("\n  - note: A fault, which the referee pins on its entity\n    action:")
    draft.add(caught.fault.verb, given[bare] if bare else given, depth=3)
    draft.verbatim("    expect:\n      referee:\n        exit: 1\n        findings:")
    draft.add("names", [caught.entity], depth=5)
    draft.comment("The control: without it, a referee that blames everything would pass.", 5)
    draft.add(
        "not_names" if caught.control else "only", [caught.control] if caught.control else True, depth=5
    )
    draft.verbatim("\n  - note: The fault is undone, and the finding is gone\n    action: {undo: last}")
    draft.verbatim("    expect:\n      referee: {exit: 0}")
