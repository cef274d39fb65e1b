"""Writes the sweep of `grade` and of `scaffold --sweep`."""

from collections.abc import Sequence
from typing import Any

from faultwright.errors import FaultwrightError, Refusal, UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Verb
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import listing
from faultwright_cli.actions.authoring.drafting.draft import Draft
from faultwright_cli.actions.authoring.drafting.flags import blaming
from faultwright_cli.actions.authoring.drafting.substrate import ChosenSubstrate

Fault = tuple[type[Verb[Any]], dict[str, Any]]
"""A verb, with the parameters that it has in every case."""


def named_verbs(catalog: Catalog, typed: Sequence[str]) -> tuple[str, ...]:
    """The verbs of `--fault`, once each and by their own names. One flag may list several, with commas."""
    names = [name.strip() for each in typed for name in each.split(",")]
    for name in names:
        if name not in catalog.actions:
            able = (each.verb for each in catalog.verbs.values() if each.sweepable())
            raise FaultwrightError(f"--fault: {UnknownName('verb', name, able, 'that a sweep can aim')}")
    return tuple(dict.fromkeys(catalog.actions[name].verb for name in names))


def named_faults(catalog: Catalog, substrate: ChosenSubstrate, names: Sequence[str]) -> list[Fault]:
    possible = _possible_faults(catalog, substrate)
    able = list(dict.fromkeys(verb.verb for verb, _ in possible))
    with blaming("--fault"):
        if wrong := [name for name in names if name not in able]:
            raise Refusal(
                f"a sweep on {_place(substrate)} cannot aim {wrong[0]!r}. It can: {listing(able, 30)}"
            )
    return [fault for name in names for fault in possible if fault[0].verb == name]


def _possible_faults(catalog: Catalog, substrate: ChosenSubstrate) -> list[Fault]:
    if not (faults := substrate.faults(catalog)):
        wire = ". Say in the inventory what each of its faults `performs`" if substrate.tier.wired else ""
        raise FaultwrightError(
            f"{substrate.flag}: {_place(substrate)} has no fault that a sweep can aim{wire}"
        )
    return faults


def judged_faults(
    catalog: Catalog, substrate: ChosenSubstrate, arm: Arm, also: type[Verb[Any]] | None = None
) -> list[Fault]:
    """Those that the arm judges, and of which no vertical warns that they prove little under this setup."""
    setup = substrate.valid_setup()
    futile = tuple(each.verb for one in catalog.verticals for each in one.cautions if each.applies(setup))
    faults = [
        (verb, given)
        for verb, given in _possible_faults(catalog, substrate)
        if verb is also or (arm.judges(verb) and not issubclass(verb, futile))
    ]
    if not faults:
        raise FaultwrightError(f"{arm.referee.name} judges none of the faults of {_place(substrate)}")
    return faults


def write_sweep(
    draft: Draft,
    faults: Sequence[Fault],
    entities: Sequence[str] = (),
    sample: int | None = None,
    *,
    parts: bool = True,
) -> None:
    draft.verbatim()
    draft.comment("Each entity meets each fault. One that the referee does not report is a miss.")
    draft.add("sweep")
    draft.add("entities", list(dict.fromkeys(entities)) or ["*"], "--entity", depth=1)
    draft.add("parts", parts, depth=1)
    draft.add("faults", [{verb.verb: given} if given else verb.verb for verb, given in faults], "--fault", 1)
    if sample:
        draft.comment("Remove this to sweep all of the entities.", depth=1)
        draft.add("sample", sample, "--sample", depth=1)


def _place(substrate: ChosenSubstrate) -> str:
    return f"the {substrate.tier.name} tier" + (f" of rig {substrate.rig!r}" if substrate.rig else "")
