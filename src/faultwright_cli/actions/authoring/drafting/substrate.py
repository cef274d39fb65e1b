"""Turns the flags that name a substrate into a tier and a setup, by asking the verticals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from faultwright.errors import FaultwrightError, UnknownName
from faultwright.plugins.authoring import SubstrateChoice, SubstrateRequest
from faultwright.plugins.builtin.host_actions import Action
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Tier, Verb
from faultwright.syntax.fields import Model
from faultwright.syntax.located_errors import first_problem
from faultwright.wording import listing
from faultwright_cli.actions.authoring.drafting.draft import Draft
from faultwright_cli.actions.authoring.drafting.flags import blaming, existing


@dataclass(frozen=True)
class OfferedRig:
    tiers: Sequence[str]
    performs: Sequence[Action] | None = None
    """The verbs that its commands stand in for. A service does not tell."""


@dataclass(frozen=True)
class ChosenSubstrate:
    tier: Tier[Any]
    flag: str
    setup: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    rig: str | None = None
    performs: Sequence[Action] | None = ()

    def write(self, draft: Draft) -> None:
        if self.note:
            draft.comment(self.note)
        self.valid_setup()
        draft.add("substrate", self.tier.name, self.flag)
        if self.rig:
            draft.add("rig", self.rig, self.flag)
        draft.add_each("setup", self.setup, self.flag)

    def valid_setup(self) -> Model:
        try:
            setup: Model = self.tier.setup.model_validate(self.setup)
        except ValidationError as error:
            problem = f"the {self.tier.name} tier needs a scenario with a `setup`: {first_problem(error)[1]}"
            raise FaultwrightError(f"{self.flag}: {problem}") from None
        return setup

    def faults(self, catalog: Catalog) -> list[tuple[type[Verb[Any]], dict[str, Any]]]:
        """The verbs that a sweep can aim here, each with the parameters that a rig's command fixes."""
        unknown = self.tier.wired and self.performs is None
        faults: list[tuple[type[Verb[Any]], dict[str, Any]]] = [
            (verb, {})
            for verb in dict.fromkeys(catalog.verbs.values())
            if verb.sweepable() and (unknown or self.tier.accepts(verb))
        ]
        for performed in (self.performs or ()) if self.tier.wired else ():
            if isinstance(performed, Verb) and performed.knows("entity") and performed.series() is None:
                given = performed.model_dump(
                    mode="json", by_alias=True, exclude_unset=True, exclude={"entity"}
                )
                if (type(performed), given) not in faults:
                    faults.append((type(performed), given))
        return faults


def choose_substrate(catalog: Catalog, request: SubstrateRequest) -> ChosenSubstrate:
    """The referee's own vertical is asked first."""
    if request.target and request.mockup:
        raise FaultwrightError("give either --target or --mockup")
    flag = "--target" if request.target else "--mockup" if request.mockup else "--substrate"
    if request.mockup and not existing(flag, request.mockup).is_dir():
        raise FaultwrightError(f"--mockup: {str(request.mockup)!r} is a file, and a folder is needed")
    with blaming("--substrate"):
        named = None if request.tier is None else catalog.tier(request.tier)
    choices = _ask_verticals(catalog, request)
    fitting = [each for each in choices if request.tier in (None, each.tier)]
    if len(fitting) > 1:
        tiers = listing(each.tier for each in fitting)
        raise FaultwrightError(f"several verticals could serve this. Give --substrate one of: {tiers}")
    if fitting:
        return ChosenSubstrate(catalog.tier(fitting[0].tier), flag, fitting[0].setup, fitting[0].note)
    if choices:
        raise FaultwrightError(
            f"{flag} means the {choices[0].tier} tier. Leave out --substrate {request.tier}"
        )
    if request.target or request.mockup:
        raise FaultwrightError(
            f"{flag}: no loaded vertical takes this. `faultwright list` shows those loaded"
        )
    if named is None:
        whose = f" for {request.referee.name}" if request.referee else ""
        raise FaultwrightError(
            f"no loaded vertical ships a substrate{whose}. Name one with --substrate or --rig"
        )
    return ChosenSubstrate(named, flag)


def _ask_verticals(catalog: Catalog, request: SubstrateRequest) -> list[SubstrateChoice]:
    name = request.referee and request.referee.name
    own = [each for each in catalog.verticals if any(one.name == name for one in each.referees)]
    own = own or [each for each in catalog.verticals if any(one.stem == name for one in each.profiles)]
    others = [each for each in catalog.verticals if not any(each is one for one in own)]
    # A vertical with tiers of its own knows its domain. Another's machine would mean nothing to its referee.
    if not (request.tier or request.target or request.mockup) and any(each.tiers for each in own):
        others = []
    for group in (own, others):
        if choices := [choice for each in group if each.substrate and (choice := each.substrate(request))]:
            return choices
    return []


def choose_on_rig(
    catalog: Catalog, request: SubstrateRequest, name: str, rigs: Mapping[str, OfferedRig], where: str
) -> ChosenSubstrate:
    """Of the rig's tiers that can serve the referee: one that leaves the equipment as it is, if any does."""
    with blaming("--rig"):
        if name not in rigs:
            raise UnknownName("rig", name, rigs, where)
        rig = rigs[name]
        if request.tier not in (None, *rig.tiers):
            raise FaultwrightError(
                f"--substrate: rig {name!r} offers {listing(rig.tiers)}, not {request.tier}"
            )
        tiers = [catalog.tier(each) for each in rig.tiers if request.tier in (None, each)]
    needs = request.referee.needs if request.referee else None
    tier = min(tiers, key=lambda each: (not each.meets(needs), each.state == "external"))
    return ChosenSubstrate(tier, "--rig", rig=name, performs=rig.performs)
