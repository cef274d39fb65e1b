"""Finds, before anything is injected, the names and faults that could never work."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from faultwright.actions import Inject, Manual
from faultwright.errors import Refusal, UnknownName, explain
from faultwright.scenario.document import Where
from faultwright.scenario.plan import Plan, PlannedPhase
from faultwright.substrate import Context, Session, Verb


def rehearse(plan: Plan) -> None:
    """Check the referee's config. On a self-contained tier, also play every fault on a throwaway session."""
    declared = _declared(plan)
    if not plan.tier.self_contained:
        return
    with tempfile.TemporaryDirectory(prefix="faultwright-") as folder:
        with _at(plan, ("setup",)):
            session = plan.tier.session(plan.setup, Context(Path(folder), plan.paths))
        with closing(session):
            known = _names(session)
            active: list[PlannedPhase] = []
            for phase in plan.phases:
                with _at(plan, _action(phase)):
                    if phase.undoes:
                        active = [each for each in active if each.number not in phase.undoes]
                        session.restore(())
                        _play(session, [fault for each in active for fault in each.faults()])
                    elif phase.action:
                        _play(session, phase.faults())
                        active.append(phase)
                    known |= _names(session) if phase.action else set()
    _check_names(plan, known, declared)


def inspect(plan: Plan, session: Session[Any], check: Callable[[Verb[Any], bool], None]) -> dict[str, str]:
    """The same for equipment, by reading alone. Returns the names of the reading entities, by address.

    `check` refuses a fault that cannot be injected here or, if a later phase undoes it, taken back.
    """
    with _at(plan, ("substrate",)):
        entities = session.entities()
    known = {name for entity in entities for name in (entity.name, entity.address) if name}
    undone = {number for phase in plan.phases for number in phase.undoes}
    later: set[str] = set()
    for phase in plan.phases:
        with _at(plan, _action(phase)):
            for fault in phase.faults():
                if not later.intersection(fault.targets()):
                    check(fault, phase.number in undone)
                later.update(fault.introduces())
    _check_names(plan, known | later, _declared(plan))
    return {each.address or each.name: each.name for each in entities if each.presence == "reading"}


def _play(session: Session[Any], faults: Sequence[Verb[Any]]) -> None:
    for fault in faults:
        if not isinstance(fault, Inject | Manual):
            for name in fault.targets():
                session.require(name)
            fault.check(session)
            fault.apply(session, fault.remember(session))


def _names(session: Session[Any]) -> set[str]:
    return {name for entity in session.entities() for name in (entity.name, entity.address) if name}


def _declared(plan: Plan) -> frozenset[str] | None:
    with _at(plan, ("config",)):
        return plan.arm.referee.subjects(plan.arm.configs, plan.arm.options)


def _check_names(plan: Plan, present: Collection[str], declared: frozenset[str] | None) -> None:
    known = {*present, *(declared or ()), *plan.arm.referee.own_subjects}
    for phase in plan.phases:
        for where, name in phase.expect.subjects() if phase.expect else ():
            if name not in known and not (declared is None and _mentioned(name, plan.paths)):
                unknown = UnknownName("entity", name, known, "on the substrate or in the referee's config")
                raise plan.document.error(
                    (*phase.where, "expect", *where), str(unknown), key=where[0] == "substrate"
                )


def _mentioned(name: str, configs: Sequence[Path]) -> bool:
    """For a profile that cannot list its subjects: whether a config holds the name as a whole word."""
    word = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
    files = (file for path in configs for file in (path, *path.rglob("*")) if file.is_file())
    return any(word.search(file.read_text(encoding="utf-8", errors="replace")) for file in files)


def _action(phase: PlannedPhase) -> Where:
    return (*phase.where, "action", *([phase.action.verb] if phase.action else []))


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
