"""Decides a sweep's cases from the healthy substrate, and says why other entities are none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from pydantic import ValidationError

from faultwright.contracts import Assignment
from faultwright.errors import Refusal, Unproved, clip
from faultwright.record import Skip
from faultwright.substrate import Entity
from faultwright_worker.lab.baselines import Yardstick
from faultwright_worker.lab.run import LabRun


def choose_cases(run: LabRun, yardstick: Yardstick) -> tuple[list[Assignment], list[Skip]]:
    sweep = run.plan.scenario.sweep
    assert sweep
    entities = run.session.entities()
    names = Counter(entity.name for entity in entities)
    unfit = _Unfit(run, yardstick)
    candidates: list[Assignment] = []
    skipped: list[Skip] = []
    for entity in entities:
        if not sweep.chooses(entity.name, entity.address):
            continue
        # Inventories and people use names, so an address stands only where the name is not enough.
        entity = entity if names[entity.name] > 1 else replace(entity, address=None)
        shown = f"{entity.name} ({entity.address})" if entity.address else entity.name
        if reason := unfit.reason(entity):
            skipped.append(Skip(entity=shown, reason=reason))
            continue
        for swept in run.plan.faults:
            try:
                fault = swept.aimed_at(entity)
                run.injector.check(fault, True)
            except (Refusal, ValidationError) as refusal:
                skipped.append(
                    Skip(entity=shown, fault=swept.name, reason=clip(run.redact.text(str(refusal)), 200))
                )
                continue
            parameters = fault.model_dump(mode="json", by_alias=True, exclude_unset=True)
            target = {"entity": entity.name, "address": entity.address}
            candidates.append(
                Assignment(number=0, **target, fault=swept.name, verb=fault.verb, parameters=parameters)
            )
    skipped += [each for each in unfit.absentees(names) if sweep.chooses(each.entity)]
    drawn = sweep.sampled([each.address or each.entity for each in candidates])
    chosen = [each for each in candidates if (each.address or each.entity) in drawn]
    return [each.model_copy(update={"number": number}) for number, each in enumerate(chosen, 1)], skipped


def recorded_cases(run: LabRun) -> tuple[list[Assignment], list[Skip]]:
    assert run.recording
    scorecard = run.recording.run.scorecard
    if scorecard is None or scorecard.cases < scorecard.planned:
        raise Unproved(
            f"run {run.recording.run.id} did not finish its sweep, so its cases cannot be graded again"
        )
    kept = {"number", "entity", "address", "fault", "captures", "stimulus"}
    cases = {case.number: Assignment(**case.model_dump(include=kept)) for case in scorecard.results}
    return list(cases.values()), scorecard.skipped


class _Unfit:
    def __init__(self, run: LabRun, yardstick: Yardstick) -> None:
        self._arms, self._declaring = [], run.plan.arms
        for arm in run.plan.arms:
            key, declared = arm.key, arm.declared
            findings = yardstick.judged(arm).verdict.report.findings
            flagged = {key(each.subject): each.kind or each.text for each in findings if not each.note}
            self._arms.append((key, None if declared is None else {key(name) for name in declared}, flagged))

    def absentees(self, present: Collection[str]) -> list[Skip]:
        """What the configs declare and the substrate lacks. No case can show that it is watched."""
        names: set[str] = set()
        for arm in self._declaring:
            keys = {arm.key(name) for name in present}
            names |= {name for name in arm.declared or () if arm.key(name) not in keys}
        return [Skip(entity=name, reason="declared, and absent at baseline") for name in sorted(names)]

    def reason(self, entity: Entity) -> str | None:
        for key, declared, flagged in self._arms:
            if declared is not None and key(entity.name) not in declared:
                return "undeclared: the referee's config does not name it"
            if key(entity.name) in flagged:
                return f"already flagged at baseline: {clip(flagged[key(entity.name)], 100)}"
        return None if entity.presence == "reading" else f"{entity.presence} at baseline"
