"""Joins a scenario with the loaded verticals. What comes out can be run, as far as text can tell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from faultwright.actions import Inject, Manual, Undo
from faultwright.catalog import Catalog
from faultwright.errors import Refusal, UnknownName, clip, count, listing
from faultwright.fields import NATIVE_FORMAT, Model, is_null
from faultwright.referee import Referee
from faultwright.scenario.document import Document, Where
from faultwright.scenario.expectations import Expect
from faultwright.scenario.model import MAX_CAPTURES, Phase, Scenario
from faultwright.substrate import Tier, Verb

Locate = Callable[[str], Path]
"""Finds a file that the scenario names, or raises `Refusal`."""


@dataclass(frozen=True)
class Arm:
    """A referee, as the scenario sets it up."""

    referee: Referee[Any]
    mode: str
    options: Model
    configs: tuple[str, ...]


@dataclass(frozen=True)
class PlannedPhase:
    number: int
    where: Where
    note: str | None
    action: Verb[Any] | None
    captures: int
    expect: Expect | None
    undoes: tuple[int, ...] = ()
    """The phases whose faults its action takes back, newest first."""
    captures_before: int = 0

    @cached_property
    def series(self) -> Sequence[Sequence[Verb[Any]]] | None:
        return self.action.series() if self.action else None

    @property
    def title(self) -> str:
        words = self.note or (self.action.describe() if self.action else "observe")
        return clip(" ".join(words.split()), 200)

    def faults(self) -> list[Verb[Any]]:
        """Everything that it injects, in order."""
        if self.series is not None:
            return [fault for row in self.series[: self.captures] for fault in row]
        return [self.action] if self.action and not isinstance(self.action, Undo) else []


@dataclass(frozen=True)
class Plan:
    document: Document
    scenario: Scenario
    tier: Tier[Any]
    setup: Model
    arm: Arm
    phases: tuple[PlannedPhase, ...]
    paths: tuple[Path, ...]
    """The config files and folders."""

    def phase(self, number: int | None) -> PlannedPhase:
        assert number, "only a step of a phase has one"
        return self.phases[number - 1]


def name_of(scenario: Scenario, file: str) -> str:
    return (scenario.name or "").strip() or PurePath(file).stem


def compile_plan(
    document: Document,
    catalog: Catalog,
    locate: Locate,
    *,
    trusted: bool = True,
    rig: Mapping[str, Any] | None = None,
    base: Path = Path(),
) -> Plan:
    """`rig` holds the inventory's settings for the tier. Unless `trusted`, only they may reach the host."""
    scenario = Scenario.of(document)
    context = {"locate": locate, "untrusted": not trusted, "foreign": not scenario.native, "base": base}
    with document.at(("substrate",)):
        tier = catalog.tier(scenario.substrate)
    arm = _arm(document, scenario, catalog, locate, context)
    phases = _Phases(document, scenario, catalog, tier, arm, context).compile()
    setup = document.validate(tier.setup, scenario.setup or {}, ("setup",), context)
    if rig:
        ours = {key: value for key, value in rig.items() if tier.setup.knows(key)}
        for key in scenario.setup or {}:
            if tier.setup.spellings.get(key, key) in ours:
                raise document.error(("setup", key), f"the rig's inventory sets {key!r}. Remove it", key=True)
        merged = (scenario.setup or {}) | ours
        setup = document.validate(tier.setup, merged, ("setup",), {"locate": locate, "base": base})
    paths = tuple(map(Path, arm.configs)) if arm.referee.configs_are_paths else ()
    return Plan(document, scenario, tier, setup, arm, phases, paths)


def _arm(
    document: Document, scenario: Scenario, catalog: Catalog, locate: Locate, context: Mapping[str, Any]
) -> Arm:
    choice = scenario.referee
    name = choice.name if choice else catalog.default_referee
    if name is None:
        raise document.error(("format",), "no loaded vertical has a default referee. Name one with 'referee'")
    with document.at(("referee", "name")):
        referee = catalog.referee(name)
    mode = scenario.mode or next(iter(referee.modes))
    if mode not in referee.modes:
        raise document.error(("mode",), str(UnknownName("mode", mode, referee.modes, f"in {name}")))
    options = document.validate(
        referee.options, (choice and choice.options) or {}, ("referee", "options"), context
    )
    configs = []
    for index, config in enumerate(scenario.config):
        with document.at(("config", index)):
            configs.append(str(locate(config)) if referee.configs_are_paths else config)
    return Arm(referee, mode, options, tuple(configs))


@dataclass
class _Phases:
    document: Document
    scenario: Scenario
    catalog: Catalog
    tier: Tier[Any]
    arm: Arm
    context: Mapping[str, Any]

    def compile(self) -> tuple[PlannedPhase, ...]:
        planned: list[PlannedPhase] = []
        active: list[PlannedPhase] = []
        for index, phase in enumerate(self.scenario.phases):
            where = ("phases", index)
            action = self._action(phase, (*where, "action"))
            undoes: tuple[int, ...] = ()
            if isinstance(action, Undo):
                with self.document.at((*where, "action", "undo")):
                    undoes = _undone(action.which, active)
                active = [each for each in active if each.number not in undoes]
            before = planned[-1].captures_before + planned[-1].captures if planned else 0
            new = PlannedPhase(
                len(planned) + 1, where, phase.note, action, phase.captures or 1, phase.expect, undoes, before
            )
            self._check(new)
            planned.append(new)
            if action and not (action.interrupts or isinstance(action, Undo | Manual)):
                active.append(new)
        if sum(phase.captures for phase in planned) > MAX_CAPTURES:
            raise self.document.error(("phases",), f"more than the limit of {MAX_CAPTURES:,} captures")
        return tuple(planned)

    def _action(self, phase: Phase, where: Where) -> Verb[Any] | None:
        if phase.action is None:
            return None
        if len(phase.action) != 1:
            found = listing(phase.action) or "none"
            raise self.document.error(
                where, f"an action has one verb, and this has {found}. Use a phase for each"
            )
        [(name, raw)] = phase.action.items()
        with self.document.at((*where, name), key=True):
            verb = self.catalog.verb(name)
            if verb in (Inject, Manual, Undo) and not self.scenario.native:
                raise Refusal(f"{name!r} needs `format: {NATIVE_FORMAT}`")
            if not (self.tier.accepts(verb) or self.tier.wired):
                able = sorted({each.verb for each in self.catalog.verbs.values() if self.tier.accepts(each)})
                raise Refusal(f"the {self.tier.name} tier cannot {name}. It can: {listing(able, 30)}")
        empty = is_null(raw) and (raw == "" or not verb.shorthand)
        return self.document.validate(verb, {} if empty else raw, (*where, name), self.context)

    def _check(self, phase: PlannedPhase) -> None:
        if phase.series is not None and len(phase.series) < phase.captures:
            raise self.document.error(
                (*phase.where, "action"),
                f"{count(len(phase.series), 'value')} for {phase.captures} captures. Give one for each",
            )
        if not phase.expect:
            return
        where = (*phase.where, "expect")
        if phase.expect.ready_within is not None and not (phase.action and phase.action.interrupts):
            raise self.document.error(
                (*where, "ready_within"), "'ready_within' needs an action that interrupts, such as a reset"
            )
        if wanted := phase.expect.referee:
            mode = self.arm.referee.modes[self.arm.mode]
            for key, lacking in (
                ("declines", wanted.declines and not mode.declines),
                ("checked", wanted.checked and not mode.checked),
            ):
                if lacking:
                    raise self.document.error(
                        (*where, "referee", key),
                        f"{self.arm.referee.name} reports no {key!r} in {self.arm.mode} mode, "
                        "so this cannot be evaluated",
                        key=True,
                    )


def _undone(which: str, active: Sequence[PlannedPhase]) -> tuple[int, ...]:
    if not active:
        raise Refusal("no earlier fault is left to undo")
    newest = list(reversed(active))
    if which in ("last", "all"):
        return tuple(phase.number for phase in (newest if which == "all" else newest[:1]))
    if chosen := tuple(phase.number for phase in newest if which in _handles(phase)):
        return chosen
    raise UnknownName("active fault", which, ["last", "all", *(n for each in active for n in _handles(each))])


def _handles(phase: PlannedPhase) -> tuple[str, ...]:
    """What an `undo` may call the phase's fault."""
    assert phase.action
    name = phase.action.fault if isinstance(phase.action, Inject) else phase.action.verb
    return (name, *phase.action.targets())
