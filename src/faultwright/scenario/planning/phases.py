"""Lays a scenario's phases out in the order in which they run, with every `repeat` unrolled."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import HOST_ACTIONS, Action, Fault, Undo
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Tier, Verb
from faultwright.scenario.expectations import Expect
from faultwright.scenario.model import (
    DEFAULT_WINDOW,
    MAX_CAPTURES,
    MAX_PLANNED_PHASES,
    Phase,
    Scenario,
    needs_referee,
)
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.undoing import ActiveFaults, FaultKey
from faultwright.scenario.substrate_expectations import LogExpectation, LogMatcher
from faultwright.syntax.fields import NATIVE_FORMAT, is_null, show_duration
from faultwright.syntax.located_errors import Document, Where
from faultwright.wording import clip, count, listing


@dataclass(frozen=True, kw_only=True)
class PlannedPhase:
    number: int
    where: Where
    note: str | None = None
    actions: tuple[Action, ...] = ()
    """In order. Undos come first, only the last may interrupt, and a series stands alone."""
    wait: float = 0
    captures: int = 1
    """With no referee nothing is captured, and this is only the length of a series."""
    interval: float = 0
    window: int
    expect: Expect | None = None
    marked: bool = False
    """The scenario calls it the baseline."""
    undoes: tuple[FaultKey, ...] = ()
    """The faults that it takes back, in the order in which it does."""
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
        """Its last action, if the tier carries that out."""
        return self.actions[-1] if self.actions and isinstance(self.actions[-1], Verb) else None

    @property
    def faults(self) -> dict[FaultKey, Fault]:
        """Its actions, but for the undos."""
        return {
            FaultKey(self.number, position): each
            for position, each in enumerate(self.actions)
            if not isinstance(each, Undo)
        }

    def place_of(self, position: int) -> Where:
        """Where the scenario has the action at this position."""
        return (*self.where, "action", position, self.actions[position].verb)

    def describe_actions(self) -> str:
        return ", then ".join(each.describe() for each in self.actions)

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
    def expected_log(self) -> LogExpectation | None:
        return self.expect.log if self.expect else None

    @property
    def forbidden(self) -> tuple[LogMatcher, ...]:
        """The entries that it expects the log not to have."""
        return self.expected_log.none if self.expected_log else ()

    @property
    def touched(self) -> tuple[str, ...]:
        """The entities that its actions affect, and any new names that they give them."""
        return tuple(name for each in self.actions for name in touched_by(each))

    @property
    def title(self) -> str:
        idle = f"wait {show_duration(self.wait)}" if self.wait else "observe"
        words = self.note or self.describe_actions() or idle
        return clip(" ".join(words.split()), 200) + self.rounds

    def verbs(self, action: Action) -> list[Verb[Any]]:
        """The faults that the tier applies for one of its actions, in order."""
        if self.series is not None:
            return [fault for row in self.series[: self.captures] for fault in row]
        return [action] if isinstance(action, Verb) else []


def touched_by(action: Action) -> tuple[str, ...]:
    return (*action.targets(), *(action.introduces() if isinstance(action, Verb) else ()))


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
        way_out = "Use a phase for each" if context.get("foreign") else "List them, each after a '-'"
        raise document.error(where, f"an action has one verb, and this has {found}. {way_out}")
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
        active = ActiveFaults()
        captures, stimulus = 0, None
        for number, phase in enumerate(self._unroll(self.scenario.phases, ()), 1):
            undoes: tuple[FaultKey, ...] = ()
            for position, action in enumerate(phase.actions):
                if isinstance(action, Undo):
                    with self.document.at(phase.place_of(position)):
                        undoes, stimulus = (*undoes, *active.undo(action.which)), None
                else:
                    active.add(FaultKey(number, position), action)
                    stimulus = number
            planned.append(
                replace(phase, number=number, undoes=undoes, stimulus=stimulus, captures_before=captures)
            )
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
        actions = [
            compile_action(self.document, (*where, "action", at), each, self.tier, self.catalog, self.context)
            for at, each in enumerate(phase.actions())
        ]
        expected = [each for _, each in phase.expect.of_referees()] if phase.expect else []
        needed = (
            max((each.within_captures or 1 for each in expected), default=1)
            if self.arms
            else self._turns_without_referee(phase, where, actions)
        )
        captures = phase.captures or needed
        interval = phase.interval or 0
        if phase.duration is not None and interval:
            captures = math.floor(phase.duration / interval + 1e-9) + 1
        elif phase.duration is not None:
            interval = phase.duration / (captures - 1)
        if interval and captures == 1:
            raise self.document.error(
                (*where, "interval"), "'interval' needs 'captures' or 'duration'", key=True
            )
        for position, action in enumerate(actions):
            with self.document.at((*where, "action", position, action.verb)):
                actions[position] = action.over(captures) if isinstance(action, Verb) else action
                _check_place_in_list(actions, position)
        planned = PlannedPhase(
            number=0,
            where=where,
            note=phase.note,
            actions=tuple(actions),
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

    def _turns_without_referee(self, phase: Phase, where: Where, actions: Sequence[Action]) -> int:
        """The length of the phase's series, or else 1. It refuses the keys that mean nothing here."""
        places = [(key,) for key in ("window", "baseline") if getattr(phase, key)]
        expected = [("expect", key) for key in ("referee", "arms") if getattr(phase.expect, key, None)]
        for place in (*expected, *places):
            raise self.document.error((*where, *place), needs_referee(place[-1]), key=True)
        series = next((rows for each in actions if isinstance(each, Verb) and (rows := each.series())), ())
        for key in () if series else ("duration", "interval", "captures"):
            if getattr(phase, key):
                problem = f"with no 'referee' nothing is captured, so {key!r} does nothing. Use 'wait'"
                raise self.document.error((*where, key), problem, key=True)
        return len(series) or 1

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
            if wanted.within_seconds is not None and not arm.capabilities.virtual_time:
                problem = (
                    f"'within' counts captures for {arm.referee.name}, which is not judged in virtual time. "
                    "Space them with the phase's 'interval'"
                )
                raise error((*place, "within"), problem, key=True)
            if wanted.within_seconds is not None and (not wanted.positive or wanted.exit == 2):
                raise error((*place, "within"), "a time in 'within' limits an alarm, and this expects none")
            if wanted.within_seconds is not None and phase.series is not None:
                problem = (
                    "each value of a series is played out as a state of its own, so there is no one time"
                )
                raise error((*place, "within"), f"{problem}. Count captures, or use 'set'")
            if (wanted.within_captures or 0) > phase.captures:
                problem = (
                    f"'within' is {wanted.within}, and the phase has only {count(phase.captures, 'capture')}"
                )
                raise error((*place, "within"), problem)


def _check_place_in_list(actions: Sequence[Action], position: int) -> None:
    action, earlier = actions[position], actions[:position]
    if isinstance(action, Undo):
        if not all(isinstance(each, Undo) for each in earlier):
            raise Refusal(
                "an undo cannot follow a fault of its own phase. Put it first, or in the next phase"
            )
    elif action in earlier:
        raise Refusal(f"`{action.describe()}` is listed twice. Keep one")
    elif isinstance(action, Verb) and action.series() is not None and len(actions) > 1:
        raise Refusal(f"{action.verb!r} acts before each capture, so it needs a phase of its own")
    elif isinstance(action, Verb) and action.interrupts and position < len(actions) - 1:
        raise Refusal(f"nothing can follow {action.verb!r} until the substrate is back. Put it last")


def unrolled_count(phases: Sequence[Phase]) -> int:
    return sum(phase.repeat * (unrolled_count(phase.phases) if phase.phases else 1) for phase in phases)
