"""Finds, before anything is injected, the names and faults that could never work."""

import re
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal, UnknownName, explain
from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.plugins.builtin.host_actions import Fault, Inject
from faultwright.plugins.substrate import Context, Entity, Session, Verb, aliases_of
from faultwright.scenario.model import Anchors
from faultwright.scenario.planning.coverage import check_every_arm_is_judged
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.planning.undoing import FaultKey
from faultwright.scenario.sweep import Sweep, matches
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.located_errors import Where
from faultwright.wording import suggest


def dry_run(plan: Plan) -> None:
    """Check the referee's config. On a self-contained tier, also play every fault on a throwaway session."""
    check_every_arm_is_judged(plan)
    _dry_run_anchors(plan)
    if not plan.tier.self_contained:
        _declared(plan)
        return
    declared = _declared(plan)
    with tempfile.TemporaryDirectory(prefix="faultwright-") as folder:
        with _at(plan, ("setup",)):
            session = plan.tier.session(plan.setup, Context(Path(folder), plan.paths))
        with closing(session):
            entities = needed_entities(plan, session)
            names = {each.name for each in entities}
            if sweep := plan.scenario.sweep:
                _check_patterns(plan, sweep, entities)
            names |= _rehearse(plan, session, known={*names, *_other_names(entities), *(declared or ())})
            _check_names_on(session, plan, names, entities, declared)


def inspect(plan: Plan, session: Session[Any], check: Callable[[Fault, bool], None]) -> dict[str, str]:
    """Check the plan against equipment, by reading alone. Returns the reading entities' names, by address.

    `check` refuses a fault that cannot be injected here or, if a later phase undoes it, taken back.
    """
    with _at(plan, ("substrate",)):
        entities = needed_entities(plan, session)
    if sweep := plan.scenario.sweep:
        _check_patterns(plan, sweep, entities)
    targets: dict[str, None] = {}

    def check_and_note(fault: Fault, undone: bool) -> None:
        check(fault, undone)
        targets.update(dict.fromkeys(fault.targets()))

    names = {each.name for each in entities} | check_faults(plan, check_and_note)
    _check_names_on(session, plan, names, entities, _declared(plan))
    # A part's state may follow the host's power, so the restore watches only the parts that are faulted.
    watched = [each for each in entities if not each.part]
    valued = {name for each in watched for name in (each.name, each.address)}
    with _at(plan, ("substrate",)):
        watched += [session.observe(name) for name in targets if name not in valued]
    return {each.address or each.name: each.name for each in watched if each.presence == "reading"}


def needed_entities(plan: Plan, session: Session[Any]) -> Sequence[Entity]:
    """The session's main entities, or all of them if the plan's sweep may choose others."""
    sweep = plan.scenario.sweep
    if sweep and (plan.sweeps_parts or sweep.parts is not None):
        return session.entities()
    main = session.main_entities()
    patterns = (
        [*sweep.entities, *sweep.exclude, *(each.entity for each in sweep.known_misses)] if sweep else []
    )
    valued = [each for each in main if not each.part]
    if all(any(matches(pattern, each.name, each.address) for each in valued) for pattern in patterns):
        return main
    return session.entities()


def check_faults(plan: Plan, check: Callable[[Fault, bool], None]) -> set[str]:
    """Hand each phase's faults to `check`, as `inspect` does. Returns the names that they introduce."""
    undone = {key for phase in plan.phases for key in phase.undoes}
    distinct = {
        (phase.place_of(key.position), key in undone): (phase, fault)
        for phase in plan.phases
        for key, fault in phase.faults.items()
    }
    later: set[str] = set()
    for (where, is_undone), (phase, written) in distinct.items():
        with _at(plan, where):
            for fault in phase.verbs(written) if isinstance(written, Verb) else [written]:
                # A name that an earlier fault introduces is not on the substrate yet.
                if later.isdisjoint(fault.targets()):
                    check(fault, is_undone)
                elif isinstance(fault, Inject):
                    check(Inject.of(fault.fault, fault.values), is_undone)
                later.update(fault.introduces() if isinstance(fault, Verb) else ())
    return later


def _dry_run_anchors(plan: Plan) -> None:
    if not (plan.gates and isinstance(plan.scenario.gate, Anchors)):
        return
    gate = plan.gates[0]
    with tempfile.TemporaryDirectory(prefix="faultwright-") as folder:
        with _at(plan, ("gate",)):
            session = gate.tier.session(gate.setup, Context(Path(folder), gate.arm.paths))
        with closing(session), _at(plan, ("gate", "fault", *plan.scenario.gate.fault)):
            _play(session, gate.fault)


def _rehearse(plan: Plan, session: Session[Any], known: set[str]) -> set[str]:
    """Play every action. Returns the names that the substrate gains on the way."""
    written = {phase.where: phase for phase in plan.phases}
    expected = {name for each in written.values() if each.expect for _, name in each.expect.subjects()}
    sought, gained, seen = expected - known, set[str](), set[Where]()
    acting = [phase for phase in plan.phases if phase.actions]
    last_undo = max((phase.number for phase in acting if phase.undoes), default=0)
    applied, pending = AppliedFaults(session), list[tuple[FaultKey, int]]()
    active: OrderedDict[FaultKey, list[tuple[FaultKey, int]]] = OrderedDict()
    for phase, following in zip_longest(acting, acting[1:]):
        if phase.undoes:
            pending += [each for key in phase.undoes for each in active.pop(key)]
            # Taking back the newest faults leads to a state that was played before, so it can wait.
            only_undos = not phase.faults and following and following.undoes
            if not (only_undos and next(reversed(active), (0, 0)) < min(phase.undoes)):
                with _at(plan, phase.place_of(0)):
                    applied.take_back(pending)
                pending = []
        played: list[Verb[Any]] = []
        for key, action in phase.faults.items():
            played += (faults := phase.verbs(action))
            with _at(plan, phase.place_of(key.position)):
                if phase.number < last_undo:
                    active[key] = [(key, index) for index in range(len(faults))]
                    for each, fault in zip(active[key], faults, strict=True):
                        applied.add(each, fault, partial(_play, session, fault))
                else:
                    for fault in faults:
                        _play(session, fault)
        if sought and phase.where not in seen:
            with _at(plan, (*phase.where, "action")):
                gained |= (new := _names_after(session, played))
            sought -= new
        seen.add(phase.where)
    return gained


def _names_after(session: Session[Any], faults: Sequence[Verb[Any]]) -> set[str]:
    """The whole substrate is listed only after a fault that may have changed any part of it."""
    if any(session.savepoints_for(fault) is None for fault in faults):
        return {each.name for each in session.entities()}
    return {name for fault in faults for name in fault.introduces()}


def _play(session: Session[Any], fault: Verb[Any]) -> None:
    for name in fault.targets():
        session.require(name)
    fault.check(session)
    fault.apply(session, fault.remember(session))


def check_names(plan: Plan, names: Collection[str]) -> None:
    """Check the names that the plan expects, with no substrate to ask. `names` are known to be on it."""
    check_every_arm_is_judged(plan)
    _check_names(plan, names, (), _declared(plan))


def _other_names(entities: Sequence[Entity]) -> dict[str, str]:
    """The name behind each alias and address. They find an entity on the substrate, but not in a report."""
    return aliases_of(entities) | {each.address: each.name for each in entities if each.address}


def _declared(plan: Plan) -> frozenset[str] | None:
    with _at(plan, ("config",)):
        each = [arm.declared for arm in plan.arms]
    return None if None in each else frozenset(name for names in each for name in names or ())


def _check_names_on(
    session: Session[Any],
    plan: Plan,
    names: set[str],
    entities: Sequence[Entity],
    declared: frozenset[str] | None,
) -> None:
    """A name that is not among these entities may be a part's, or an empty slot's."""
    try:
        _check_names(plan, names, entities, declared)
    except ScenarioError:
        with _at(plan, ("substrate",)):
            entities = session.nameable()
        _check_names(plan, names | {each.name for each in entities}, entities, declared)
    _check_bounds(plan, entities)


def _check_bounds(plan: Plan, entities: Sequence[Entity]) -> None:
    parts = {each.name for each in entities if each.part} - {each.name for each in entities if not each.part}
    for where, expect in {each.where: each.expect for each in plan.phases if each.expect}.items():
        for name, expected in (expect.substrate or {}).items():
            if expected.bounded and name in parts:
                problem = f"{name!r} has a state and no reading, so a bound on it could never hold"
                raise plan.document.error((*where, "expect", "substrate", name), problem, key=True)


def _check_names(
    plan: Plan, present: Collection[str], entities: Sequence[Entity], declared: frozenset[str] | None
) -> None:
    known = {*present, *(declared or ()), *(name for arm in plan.arms for name in arm.referee.own_subjects)}
    # Rules name alerts and series. Their findings name only the substrate's entities.
    configs = [path for arm in plan.arms if not arm.capabilities.virtual_time for path in arm.paths]
    others = _other_names(entities)
    for phase in {each.where: each for each in plan.phases}.values():
        for where, name in phase.expect.subjects() if phase.expect else ():
            observed = where[0] == "substrate"
            if name in known or (observed and name in others):
                continue
            if declared is None and _mentioned(name, configs):
                continue
            if name in others:
                problem = (
                    f"the referee reports by name, so it would never say {name!r}. Write {others[name]!r}"
                )
            else:
                place = "on the substrate" + (" or in the referee's config" if configs else "")
                problem = str(UnknownName("entity", name, known, place, aliases_of(entities)))
            raise plan.document.error((*phase.where, "expect", *where), problem, key=observed)


def _check_patterns(plan: Plan, sweep: Sweep, entities: Sequence[Entity]) -> None:
    """A pattern that matches nothing is a typo, and would quietly change what is swept."""
    known_misses = [each.entity for each in sweep.known_misses]
    for key, patterns in (
        ("entities", sweep.entities),
        ("exclude", sweep.exclude),
        ("known_misses", known_misses),
    ):
        for index, pattern in enumerate(patterns):
            if not any(matches(pattern, each.name, each.address, *each.aliases) for each in entities):
                hint = suggest(pattern, (each.name for each in entities), aliases_of(entities))
                raise plan.document.error(("sweep", key, index), f"{pattern!r} matches no entity. {hint}")
    if not sweep.chosen(entities, with_parts=plan.sweeps_parts):
        key = "parts" if sweep.parts is False and not sweep.exclude else "exclude"
        raise plan.document.error(("sweep", key), "this excludes every entity that the sweep chooses")


def _mentioned(name: str, configs: Sequence[Path]) -> bool:
    """For a profile that cannot list its subjects: whether a config holds the name as a whole word."""
    word = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
    files = (file for path in configs for file in (path, *path.rglob("*")) if file.is_file())
    return any(word.search(file.read_text(encoding="utf-8", errors="replace")) for file in files)


@contextmanager
def _at(plan: Plan, where: Where) -> Iterator[None]:
    """Like `Document.at`, for code that a plug-in wrote and that may raise anything."""
    with plan.document.at(where):
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(explain(error)) from error
