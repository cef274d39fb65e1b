"""Compares what a phase expects of the substrate itself with what the substrate showed."""

import math
from collections.abc import Mapping, Sequence

from faultwright.plugins.substrate import Entity
from faultwright.records.events import Mismatch
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, listing, show_number


def meets(expected: EntityExpectation, entity: Entity) -> bool:
    if expected.state not in (None, entity.presence):
        return False
    if expected.health and expected.health.casefold() != (entity.health or "").casefold():
        return False
    if not expected.bounded:
        return True
    if (number := _number(entity)) is None:
        return False
    above = expected.at_least is None or number >= expected.at_least
    return above and (expected.at_most is None or number <= expected.at_most)


def describe_entity(expected: EntityExpectation, entity: Entity) -> str:
    """As much of the entity as the expectation is about."""
    words: str = entity.presence
    if expected.bounded and entity.presence == "reading":
        if (number := _number(entity)) is not None:
            words += f" {clip(show_number(number), 60)}"
        else:
            words += ", with no value" if entity.value is None else f" {clip(repr(entity.value), 60)}"
    if expected.health:
        words += f", health {clip(entity.health, 60)}" if entity.health else ", no health"
    return words


def grade_substrate(
    expected: Mapping[str, EntityExpectation], observed: Mapping[str, Entity]
) -> list[Mismatch]:
    """Grades the entities that were observed."""
    return [
        Mismatch(
            what=about(name), expected=str(expected[name]), observed=describe_entity(expected[name], each)
        )
        for name, each in observed.items()
        if not meets(expected[name], each)
    ]


def about(name: str) -> str:
    """The `what` of a mismatch on this entity."""
    return f"substrate {name}"


def grade_ready_within(limit: float, seconds: float, *, back: bool) -> list[Mismatch]:
    """After `seconds`, the substrate was `back` from an interruption, or the wait for it was given up."""
    if back and seconds <= limit:
        return []
    observed = f"{'back' if back else 'still not back'} after {show_duration(seconds)}"
    return [Mismatch(what="ready_within", expected=f"back within {show_duration(limit)}", observed=observed)]


def grade_lost(lost: Sequence[str], within: float | None) -> list[Mismatch]:
    """The substrate came back from an interruption without these entities."""
    observed = f"back without {listing(lost)}"
    if within is None:
        return [Mismatch(what="substrate", expected="back with all that it had before", observed=observed)]
    return [Mismatch(what="ready_within", expected=f"back within {show_duration(within)}", observed=observed)]


def _number(entity: Entity) -> float | None:
    """A value that is left over on an entity which is not reading does not count."""
    value = entity.value
    if entity.presence != "reading" or isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if isinstance(value, int) or math.isfinite(value) else None
