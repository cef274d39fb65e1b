"""Chooses a sweep's cases from the healthy substrate, and says why other entities are left out."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from pydantic import ValidationError

from faultwright.errors import Refusal
from faultwright.plugins.referee import Report
from faultwright.protocol.workflow import Assignment
from faultwright.records.events import Skip
from faultwright.records.wire import updated
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip
from faultwright_worker.lab.faults import FaultBinder, dump_fault
from faultwright_worker.lab.processes.redaction import Redactor


def choose_cases(
    plan: Plan, binder: FaultBinder, healthy: Mapping[str, Report], redact: Redactor
) -> tuple[list[Assignment], list[Skip]]:
    sweep = plan.scenario.sweep
    assert sweep
    entities = binder.session.entities()
    names = Counter(entity.name for entity in entities)
    arms = [_ArmCoverage(arm, healthy[arm.name]) for arm in plan.arms]
    candidates: list[Assignment] = []
    skipped: list[Skip] = []
    for entity in entities:
        if not sweep.chooses(entity.name, entity.address):
            continue
        # Inventories and people use names, so an address is used only where a name is ambiguous.
        entity = entity if names[entity.name] > 1 else replace(entity, address=None)
        shown = f"{entity.name} ({entity.address})" if entity.address else entity.name
        if as_unicode(shown) != shown:
            skipped.append(
                Skip(entity=shown, reason="its name is not valid Unicode, so no fault can name it")
            )
            continue
        idle = None if entity.presence == "reading" else f"{entity.presence} at baseline"
        if reason := next(filter(None, (arm.why_not(entity.name) for arm in arms)), idle):
            skipped.append(Skip(entity=shown, reason=reason))
            continue
        for swept in plan.faults:
            try:
                fault = swept.aimed_at(entity)
                binder.check(fault, True)
            except (Refusal, ValidationError) as refusal:
                skipped.append(
                    Skip(entity=shown, fault=swept.name, reason=clip(redact.text(str(refusal)), 200))
                )
                continue
            parameters = dump_fault(fault)
            candidates.append(
                Assignment(
                    number=0,
                    entity=entity.name,
                    address=entity.address,
                    fault=swept.name,
                    verb=fault.verb,
                    parameters=parameters,
                )
            )
    absent = sorted({name for arm in arms for name in arm.declared_but_absent(names) if sweep.chooses(name)})
    skipped += [Skip(entity=name, reason="declared, and absent at baseline") for name in absent]
    drawn = sweep.sampled([each.address or each.entity for each in candidates])
    chosen = [each for each in candidates if (each.address or each.entity) in drawn]
    return [updated(each, number=number) for number, each in enumerate(chosen, 1)], skipped


class _ArmCoverage:
    """Which entities one arm can be graded on."""

    def __init__(self, arm: Arm, healthy: Report) -> None:
        self._arm, self._paired = arm, arm.paired(healthy)
        self._declared = None if arm.declared is None else set(map(arm.key, arm.declared))
        self._flagged = {arm.key(f.subject): f.kind or f.text for f in healthy.findings if not f.note}

    def declared_but_absent(self, present: Collection[str]) -> set[str]:
        """What the configs declare and the substrate lacks. No case can show that it is watched."""
        keys = set(map(self._key, present))
        return {name for name in self._arm.declared or () if self._arm.key(name) not in keys}

    def why_not(self, name: str) -> str | None:
        if self._declared is not None and self._key(name) not in self._declared:
            return "undeclared: the referee's config does not name it"
        if (finding := self._flagged.get(self._key(name))) is not None:
            return f"already flagged at baseline: {clip(finding, 100)}"
        return None

    def _key(self, name: str) -> str:
        return self._arm.key(self._paired.get(name, [name])[0])
