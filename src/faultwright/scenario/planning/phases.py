"""Lays a scenario's phases out in the order in which they run, with every `repeat` unrolled."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import HOST_ACTIONS, Action, Fault, Inject, Undo
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Tier, Verb
from faultwright.scenario.expectations import Expect
from faultwright.scenario.model import DEFAULT_WINDOW, MAX_CAPTURES, MAX_PLANNED_PHASES, Phase, Scenario
from faultwright.scenario.planning.arms import Arm
from faultwright.syntax.fields import NATIVE_FORMAT, is_null, show_duration
from faultwright.syntax.located_errors import Document, Where
from faultwright.wording import clip, count, listing


@dataclass(frozen=True, kw_only=True)
class PlannedPhase:
    number: int
    where: Where
    note: str | None = None
    action: Action | None = None
    wait: float = 0
    captures: int = 1
    interval: float = 0
    window: int
    expect: Expect | None = None
    marked: bool = False
    """The scenario calls it the baseline."""
    undoes: tuple[int, ...] = ()
    """The phases whose faults its action takes back, newest first."""
    stimulus: int | None = None
    """The phase whose fault this one's verdict is about: itself, or the latest one that injected."""
    captures_before: int = 0
    rounds: str = ""
    """Which repeat it is, as the end of its title."""
    unlisted_as: str | None = None
    """The name of a phase that the run document does not list: a sweep's case, or an anchor of the gate."""
    already_done: bool = False
    """The action was carried out by an earlier run, whose captures are graded again."""

    @property
    def path(self) -> str:
        """What the paths of its steps start with, in the journal."""
        return self.unlisted_as or f"phase-{self.number}"

    @property
    def listed_number(self) -> int | None:
        """Its number in events and in the run document."""
        return None if self.unlisted_as else self.number

    @property
    def verb(self) -> Verb[Any] | None:
        """Its action, if the tier carries that out."""
        return self.action if isinstance(self.action, Verb) else None

    @property
    def fault(self) -> Fault | None:
        """Its action, unless that is an undo."""
        return None if isinstance(self.action, Undo) else self.action

    @cached_property
    def series(self) -> Sequence[Sequence[Verb[Any]]] | None:
        """The faults to inject before each capture. A case has none: it undoes only one injection."""
        return self.verb.series() if self.verb and not self.unlisted_as else None

    @property
    def awaits_recovery(self) -> bool:
        """Whether its action interrupts the substrate, and its captures wait until that is back.

        A case does not wait, because it asks whether the referee sees the fault itself.
        """
        return bool(self.verb and self.verb.interrupts and not self.unlisted_as)

    @property
    def touched(self) -> tuple[str, ...]:
        """The entities that its action affects, and any new names that it gives them."""
        return (
            *(self.action.targets() if self.action else ()),
            *(self.verb.introduces() if self.verb else ()),
        )

    @property
    def title(self) -> str:
        idle = f"wait {show_duration(self.wait)}" if self.wait else "observe"
        words = self.note or (self.action.describe() if self.action else idle)
        return clip(" ".join(words.split()), 200) + self.rounds

    def verbs(self) -> list[Verb[Any]]:
        """The faults that the tier applies in this phase, in order."""
        if self.series is not None:
            return [fault for row in self.series[: self.captures] for fault in row]
        return [self.verb] if self.verb else []


def window_of(scenario: Scenario) -> int:
    return scenario.window or (DEFAULT_WINDOW if scenario.native else MAX_CAPTURES)


def action_for(tier: Tier[Any], catalog: Catalog, name: str) -> type[Action]:
    """Raises `Refusal` for a verb that the tier lacks, unless a rig's command may stand in for it."""

    def possible(action: type[Action]) -> bool:
        return not issubclass(action, Verb) or tier.accepts(action)

    if not (possible(action := catalog.action(name)) or tier.wired):
        others = sorted({each.verb for each in catalog.actions.values() if possible(each)})
        raise Refusal(f"the {tier.name} tier cannot {name}. It can: {listing(others, 30)}")
    return action


def compile_action(
    document: Document,
    where: Where,
    action: Mapping[str, Any],
    tier: Tier[Any],
    catalog: Catalog,
    context: Mapping[str, Any],
) -> Action:
    if len(action) != 1:
        found = listing(action) or "none"
        raise document.error(where, f"an action has one verb, and this has {found}. Use a phase for each")
    [(name, raw)] = action.items()
    with document.at((*where, name), key=True):
        if catalog.action(name) in HOST_ACTIONS and context.get("foreign"):
            raise Refusal(f"{name!r} needs `format: {NATIVE_FORMAT}`")
        model = action_for(tier, catalog, name)
    empty = is_null(raw) and (raw == "" or not model.shorthand)
    return document.validate(model, {} if empty else raw, (*where, name), context)


@dataclass(frozen=True)
class PhaseCompiler:
    document: Document
    scenario: Scenario
    catalog: Catalog
    tier: Tier[Any]
    arms: Sequence[Arm]
    context: Mapping[str, Any]

    def compile(self) -> tuple[PlannedPhase, ...]:
        if unrolled_count(self.scenario.phases) > MAX_PLANNED_PHASES:
            raise self.document.error(("phases",), f"more than the limit of {MAX_PLANNED_PHASES:,} phases")
        planned: list[PlannedPhase] = []
        active = _ActiveFaults()
        captures, stimulus = 0, None
        for number, phase in enumerate(self._unroll(self.scenario.phases, ()), 1):
            undoes: tuple[int, ...] = ()
            if isinstance(phase.action, Undo):
                with self.document.at((*phase.where, "action", "undo")):
                    undoes, stimulus = active.undo(phase.action.which), None
            elif phase.action:
                stimulus = number
            planned.append(
                replace(phase, number=number, undoes=undoes, stimulus=stimulus, captures_before=captures)
            )
            active.add(number, _names_for_undo(phase))
            captures += phase.captures
        if captures > MAX_CAPTURES:
            raise self.document.error(("phases",), f"more than the limit of {MAX_CAPTURES:,} captures")
        return tuple(planned)

    def _unroll(self, phases: Sequence[Phase], parent: Where) -> Iterator[PlannedPhase]:
        for index, phase in enumerate(phases):
            where = (*parent, "phases", index)
            once = list(self._unroll(phase.phases, where)) if phase.phases else [self._one(phase, where)]
            for turn in range(1, phase.repeat + 1):
                rounds = f" ({turn} of {phase.repeat})" if phase.repeat > 1 else ""
                yield from (replace(each, rounds=each.rounds + rounds) for each in once)

    def _one(self, phase: Phase, where: Where) -> PlannedPhase:
        action = None
        if phase.action is not None:
            action = compile_action(
                self.document, (*where, "action"), phase.action, self.tier, self.catalog, self.context
            )
        expected = [each for _, each in phase.expect.of_referees()] if phase.expect else []
        captures = phase.captures or max((each.within or 1 for each in expected), default=1)
        interval = phase.interval or 0
        if phase.duration is not None and interval:
            captures = math.floor(phase.duration / interval + 1e-9) + 1
        elif phase.duration is not None:
            interval = phase.duration / (captures - 1)
        if interval and captures == 1:
            raise self.document.error(
                (*where, "interval"), "'interval' needs 'captures' or 'duration'", key=True
            )
        if isinstance(action, Verb):
            with self.document.at((*where, "action", action.verb)):
                action = action.over(captures)
        planned = PlannedPhase(
            number=0,
            where=where,
            note=phase.note,
            action=action,
            wait=phase.wait,
            captures=captures,
            interval=interval,
            window=phase.window or window_of(self.scenario),
            expect=phase.expect,
            marked=phase.baseline,
        )
        if planned.series is not None and len(planned.series) < captures:
            raise self.document.error(
                (*where, "action"),
                f"{count(len(planned.series), 'value')} for {captures} captures. Give one for each",
            )
        if phase.expect:
            self._check(planned, phase.expect, (*where, "expect"))
        return planned

    def _check(self, phase: PlannedPhase, expect: Expect, where: Where) -> None:
        error = self.document.error
        if expect.ready_within is not None and not phase.awaits_recovery:
            raise error(
                (*where, "ready_within"), "'ready_within' needs an action that interrupts, such as a reset"
            )
        names = [arm.name for arm in self.arms]
        for name in expect.arms or ():
            if name not in names:
                raise error((*where, "arms", name), str(UnknownName("arm", name, names)), key=True)
        for arm in self.arms:
            if not (wanted := expect.of(arm.name)):
                continue
            place = (*where, "referee") if wanted is expect.referee else (*where, "arms", arm.name)
            for key in ("findings", "declines", "checked"):
                if getattr(wanted, key) and not getattr(arm.capabilities, key):
                    problem = (
                        f"{arm.referee.name} reports no {key!r} in {arm.mode} mode, so this cannot be "
                        "evaluated"
                    )
                    raise error((*place, key), problem, key=True)
            if (wanted.within or 0) > phase.captures:
                problem = (
                    f"'within' is {wanted.within}, and the phase has only {count(phase.captures, 'capture')}"
                )
                raise error((*place, "within"), problem)


def unrolled_count(phases: Sequence[Phase]) -> int:
    return sum(phase.repeat * (unrolled_count(phase.phases) if phase.phases else 1) for phase in phases)


class _ActiveFaults:
    """The phases whose faults an `undo` can still take back."""

    def __init__(self) -> None:
        self._names: OrderedDict[int, tuple[str, ...]] = OrderedDict()
        self._called: dict[str, set[int]] = {}

    def add(self, number: int, names: tuple[str, ...]) -> None:
        if names:
            self._names[number] = names
        for name in names:
            self._called.setdefault(name, set()).add(number)

    def undo(self, which: str) -> tuple[int, ...]:
        """The phases that it takes back, newest first."""
        if not self._names:
            raise Refusal("no earlier fault is left to undo")
        if which in ("last", "all"):
            chosen = tuple(reversed(self._names)) if which == "all" else (next(reversed(self._names)),)
        elif not (chosen := tuple(sorted(self._called.pop(which, ()), reverse=True))):
            known = (name for names in self._names.values() for name in names)
            raise UnknownName("active fault", which, ["last", "all", *known])
        for number in chosen:
            for name in self._names.pop(number):
                self._called.get(name, set()).discard(number)
        return chosen


def _names_for_undo(phase: PlannedPhase) -> tuple[str, ...]:
    """What an `undo` may call the phase's fault. A reset or a manual step cannot be undone, and has none."""
    match phase.action:
        case Inject(fault=name, affects=entities):
            return (name, *entities)
        case Verb(interrupts=False) as verb:
            return (verb.verb, *verb.targets())
    return ()
