"""Compiles a scenario with the loaded verticals. It finds every mistake that needs no substrate."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any

from faultwright.errors import Refusal, UnknownName
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Entity, Tier, Verb
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.model import Scenario
from faultwright.scenario.planning.arms import Arm, beside, compile_arms, locate_configs
from faultwright.scenario.planning.gate import PlannedGate, compile_gate
from faultwright.scenario.planning.log_watches import LogWatch, check_against_tier, plan_log_watches
from faultwright.scenario.planning.phases import PhaseCompiler, PlannedPhase, action_for, window_of
from faultwright.scenario.planning.undoing import FaultKey
from faultwright.scenario.sweep import Sweep
from faultwright.syntax.fields import Model
from faultwright.syntax.located_errors import Document
from faultwright.wording import listing

Locate = Callable[[str], Path]
"""Finds a file that the scenario names, or raises `Refusal`."""


@dataclass(frozen=True)
class SweptFault:
    """One of a sweep's faults, before it has an entity."""

    name: str
    verb: type[Verb[Any]]
    given: Mapping[str, Any]
    captures: int

    def aimed_at(self, entity: Entity) -> Verb[Any]:
        if self.given:
            return self.verb.model_validate({**self.given, "entity": entity.address or entity.name})
        return self.verb.aimed_at(entity)


@dataclass(frozen=True, kw_only=True)
class Plan:
    document: Document
    scenario: Scenario
    tier: Tier[Any]
    setup: Model
    arms: tuple[Arm, ...]
    """Empty if the scenario has no referee."""
    own_configs: tuple[Path, ...]
    """Those of a scenario with no referee."""
    phases: tuple[PlannedPhase, ...]
    """A sweep has one: the healthy phase."""
    faults: tuple[SweptFault, ...]
    gates: tuple[PlannedGate, ...] | None
    """None where no gate is wanted. Arms that have no anchors have none."""
    guards: tuple[Path, ...]
    log_watches: Mapping[int, LogWatch]
    """By the number of the phase."""
    may_have_earlier_run: bool = True
    """False where it is known that no `--baseline` is given."""
    renews_baseline: bool = True
    """False for a run that was opened when only the first pass of a repeated baseline phase counted."""

    @property
    def arm(self) -> Arm:
        """The arm whose captures the run lists."""
        return self.arms[0]

    @cached_property
    def capturing(self) -> tuple[Arm, ...]:
        """The arms that take a capture, in order. The rest judge the capture of one of these."""
        first: dict[str, Arm] = {}
        for arm in self.arms:
            first.setdefault(arm.capture_key, arm)
        return tuple(first.values())

    @cached_property
    def sweeps_parts(self) -> bool:
        """Whether the sweep says so, or has a verb or a monitor that is meant for parts."""
        if self.scenario.sweep and self.scenario.sweep.parts is not None:
            return self.scenario.sweep.parts
        return any(each.verb.for_parts for each in self.faults) or any(arm.selective for arm in self.arms)

    @property
    def in_virtual_time(self) -> bool:
        return any(arm.capabilities.virtual_time for arm in self.arms)

    @property
    def captures(self) -> int:
        return sum(phase.captures for phase in self.phases) if self.arms else 0

    @property
    def paths(self) -> tuple[Path, ...]:
        """The configs that the tier is shown: those of the first arm that has any."""
        return next((arm.paths for arm in self.arms if arm.configs), self.own_configs)

    def phase(self, number: int | None) -> PlannedPhase:
        assert number, "only a step of a phase has one"
        return self.phases[number - 1]

    def cause_of(self, phase: PlannedPhase) -> PlannedPhase | None:
        """The phase whose fault this one's verdict is about."""
        return self.phase(phase.stimulus) if phase.stimulus else None

    def faults_standing(self, phase: PlannedPhase) -> int:
        """How many faults the phases up to this one have injected, and not undone."""
        return self._standing[phase.number - 1]

    @cached_property
    def _standing(self) -> list[int]:
        return list(accumulate(len(each.faults) - len(each.undoes) for each in self.phases))

    @cached_property
    def healthy(self) -> PlannedPhase | None:
        """The phase that is this run's first baseline, and the baseline of later runs."""
        if not self.arms:
            return None
        first = self.phases[0]
        return next((phase for phase in self.phases if phase.marked), None if first.actions else first)

    def baseline_of(self, phase: PlannedPhase) -> PlannedPhase | None:
        """The healthy phase or, if that is repeated, its latest pass up to this phase."""
        passes = bisect_right(self._marked, phase.number) if self.renews_baseline else 0
        return self.phase(self._marked[passes - 1]) if passes else self.healthy

    def hides_after(self, phase: PlannedPhase, arm: Arm) -> bool:
        """Whether any later phase judges the arm against a baseline of this run."""
        return self._last_hiding.get(arm.name, 0) > phase.number

    @cached_property
    def _marked(self) -> list[int]:
        return [phase.number for phase in self.phases if phase.marked]

    @cached_property
    def _last_hiding(self) -> dict[str, int]:
        return {
            arm.name: phase.number
            for phase in self.phases
            for arm in self.arms
            if phase.expect and (expected := phase.expect.of(arm.name)) and self.hides(phase, expected)
        }

    def hides(self, phase: PlannedPhase, expected: RefereeExpectation) -> bool:
        """Whether this expectation is judged against the run's own healthy phase."""
        if expected.baseline is not None:
            return expected.baseline
        healthy = self.healthy
        return bool(healthy and phase.number >= healthy.number and (self.scenario.baseline or healthy.marked))

    def compares_with_itself(self, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation) -> bool:
        """Whether, with no earlier run, the expectation holds the healthy captures against themselves."""
        if phase is not self.baseline_of(phase) or (expected.throughout and phase.captures > 1):
            return False
        return self.hides(phase, expected) or arm.capabilities.compares

    @cached_property
    def watched(self) -> tuple[str, ...]:
        """The entities whose readings are kept with each capture, for plots."""
        written = {id(each): each for phase in self.phases for each in phase.actions}
        return tuple(dict.fromkeys(name for action in written.values() for name in action.targets()))[:8]

    def watched_faults(self, phase: PlannedPhase) -> Mapping[str, FaultKey]:
        """The latest fault of each `watched` entity on which any fault stands in this phase."""
        return self._watched_faults[phase.number - 1]

    @cached_property
    def _watched_faults(self) -> list[dict[str, FaultKey]]:
        standing: dict[str, set[FaultKey]] = {name: set() for name in self.watched}
        latest, found = {}, []
        for phase in self.phases:
            for keys in standing.values():
                keys.difference_update(phase.undoes)
            for key, fault in phase.faults.items():
                for name in standing.keys() & fault.targets():
                    standing[name].add(key)
                    latest[name] = key
            found.append({name: latest[name] for name, keys in standing.items() if keys})
        return found

    def standing_before(self, phase: int) -> int:
        """The latest earlier phase with a fault that still stands when this one injects, or 0."""
        return self._standing_before[phase - 1]

    def undoes_next(self, phase: PlannedPhase) -> bool:
        """Whether an undo comes between this phase and the next fault."""
        return self._undoes_next[phase.number - 1]

    @cached_property
    def _standing_before(self) -> list[int]:
        standing: dict[FaultKey, None] = {}
        found = []
        for phase in self.phases:
            for key in phase.undoes:
                standing.pop(key, None)
            found.append(next(reversed(standing)).phase if standing else 0)
            standing |= dict.fromkeys(key for key in phase.faults if key not in phase.undoes)
        return found

    @cached_property
    def _undoes_next(self) -> list[bool]:
        found = [False]
        for following in reversed(self.phases[1:]):
            found.append(bool(following.undoes) or (found[-1] and not following.faults))
        return found[::-1]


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
    rig_base: Path | None = None,
    may_have_earlier_run: bool = True,
) -> Plan:
    """`rig` has the inventory's settings. Unless `trusted`, only they may name addresses or host paths."""
    scenario = Scenario.of(document, trusted=trusted)
    context = {"locate": locate, "untrusted": not trusted, "foreign": not scenario.native, "base": base}
    with document.at(("substrate",)):
        tier = catalog.tier(scenario.substrate)
    arms = compile_arms(document, scenario, catalog, context)
    for arm in arms:
        if not tier.meets(arm.referee.needs):
            problem = f"{arm.referee.name} needs TLS or a login, and the {tier.name} tier serves neither"
            raise document.error(("substrate",), problem)
    faults: tuple[SweptFault, ...] = ()
    if sweep := scenario.sweep:
        faults = _swept(document, sweep, tier, catalog, arms, context)
        phases: tuple[PlannedPhase, ...] = (_healthy_phase(scenario, sweep, arms, faults),)
    else:
        phases = PhaseCompiler(document, scenario, catalog, tier, arms, context).compile()
    for where, expect in {phase.where: phase.expect for phase in phases if phase.expect}.items():
        check_against_tier(document, (*where, "expect"), expect, tier)
    configs = () if arms else locate_configs(document, ("config",), scenario.config, None, context)
    setup = document.validate(tier.setup, scenario.setup or {}, ("setup",), context)
    if rig:
        ours = {key: value for key, value in rig.items() if tier.setup.knows(key)}
        for key in scenario.setup or {}:
            if tier.setup.spellings.get(key, key) in ours:
                raise document.error(("setup", key), f"the rig's inventory sets {key!r}. Remove it", key=True)
        merged = (scenario.setup or {}) | ours
        setup = document.validate(
            tier.setup, merged, ("setup",), {"locate": locate, "base": rig_base or base}
        )
    gated = (
        bool(sweep or (arms and scenario.native and rig is not None))
        if scenario.gate is None
        else scenario.gate
    )
    gates = [compile_gate(document, scenario, arm, catalog, context) for arm in arms] if gated else []
    if scenario.gate and None in gates:
        name = arms[gates.index(None)].referee.name
        problem = f"{name} brings no anchors. Give your own: gate: {{fault: {{remove: NAME}}}}"
        raise document.error(("gate",), problem)
    plan = Plan(
        document=document,
        scenario=scenario,
        tier=tier,
        setup=setup,
        arms=arms,
        own_configs=tuple(map(Path, configs)),
        phases=phases,
        faults=faults,
        gates=tuple(filter(None, gates)) if gated else None,
        guards=tuple(Path(beside(document.origin(("guard",)), base, name)) for name in scenario.guard),
        log_watches=plan_log_watches(phases),
        may_have_earlier_run=may_have_earlier_run,
    )
    _check_baseline(plan)
    _check_virtual_time(plan)
    return plan


def _swept(
    document: Document,
    sweep: Sweep,
    tier: Tier[Any],
    catalog: Catalog,
    arms: Sequence[Arm],
    context: Mapping[str, Any],
) -> tuple[SweptFault, ...]:
    faults: dict[str, SweptFault] = {}
    for index, [(name, given)] in enumerate(fault.items() for fault in sweep.faults):
        where = ("sweep", "faults", index)
        with document.at(where):
            verb = action_for(tier, catalog, name)
            if not (issubclass(verb, Verb) and (verb.knows("entity") if given else verb.sweepable())):
                able = sorted(
                    {each.verb for each in catalog.verbs.values() if tier.accepts(each) and each.sweepable()}
                )
                raise Refusal(f"a sweep cannot aim {name!r} at an entity. It can: {listing(able, 30)}")
            if "entity" in given:
                raise Refusal("a sweep chooses the entity itself. Remove 'entity'")
            label = verb.verb + (
                f"({', '.join(f'{key}={value}' for key, value in given.items())})" if given else ""
            )
            if label in faults:
                raise Refusal(f"{label!r} is listed twice")
        if given and document.validate(verb, {**given, "entity": "any"}, (*where, name), context).series():
            raise document.error(where, f"{name!r} acts before each capture, and a case injects only once")
        captures = sweep.captures or max(arm.capabilities.captures_to_see.get(verb.verb, 1) for arm in arms)
        faults[label] = SweptFault(label, verb, given, captures)
    for index, known in enumerate(sweep.known_misses):
        if known.fault and known.fault not in faults:
            unknown = UnknownName("fault", known.fault, faults, "in this sweep")
            raise document.error(("sweep", "known_misses", index, "fault"), str(unknown))
    return tuple(faults.values())


def _healthy_phase(
    scenario: Scenario, sweep: Sweep, arms: Sequence[Arm], faults: Sequence[SweptFault]
) -> PlannedPhase:
    """Take warm-up captures only if a case needs several captures."""
    slow = any(fault.captures > 1 for fault in faults)
    captures = sweep.baseline_captures or (max(arm.capabilities.warm_up for arm in arms) if slow else 1)
    before_fault = any(arm.capabilities.virtual_time for arm in arms)
    in_a_case = captures + before_fault + max(fault.captures for fault in faults)
    window = scenario.window or max(window_of(scenario), in_a_case)
    return PlannedPhase(
        number=1, where=("sweep",), note="the healthy baseline", captures=captures, window=window, marked=True
    )


def _check_baseline(plan: Plan) -> None:
    error, healthy = plan.document.error, plan.healthy
    none = "a baseline needs a healthy phase. Start with one that has no action"
    if plan.scenario.baseline and not healthy:
        raise error(("baseline",), none)
    for phase in plan.phases:
        if healthy and phase.marked and phase.where != healthy.where:
            raise error((*phase.where, "baseline"), "an earlier phase is the baseline already. Keep one")
        early = not healthy or phase.number < healthy.number
        for arm in plan.arms if phase.expect and early else ():
            expected = phase.expect and phase.expect.of(arm.name)
            if expected and (expected.baseline or arm.capabilities.compares):
                problem = "this phase comes before the baseline" if healthy else none
                raise error((*phase.where, "expect", "referee", "baseline"), problem)


def _check_virtual_time(plan: Plan) -> None:
    error, sweep = plan.document.error, plan.scenario.sweep
    for arm in plan.arms:
        name = arm.referee.name
        if not arm.capabilities.virtual_time:
            if sweep and sweep.within is not None:
                raise error(
                    ("sweep", "within"), f"{name} is not judged in virtual time, so no case has a time"
                )
        elif (first := plan.phases[0]).actions:
            problem = (
                f"{name} is judged on the change from a healthy state. Start with a phase with no action"
            )
            raise error((*first.where, "action"), problem, key=True)
