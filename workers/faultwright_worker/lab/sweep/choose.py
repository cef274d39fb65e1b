"""Decides a sweep's cases from the healthy substrate, and says why other entities are none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from pydantic import ValidationError

from faultwright.errors import Refusal, Unproved
from faultwright.plugins.referee import Report
from faultwright.protocol.workflow import Assignment
from faultwright.records.events import Skip
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.steps.baseline import Baseline


def choose_cases(run: RunContext, yardstick: Baseline) -> tuple[list[Assignment], list[Skip]]:
    sweep = run.plan.scenario.sweep
    assert sweep
    entities = run.session.entities()
    names = Counter(entity.name for entity in entities)
    arms = [_Unfit(arm, yardstick.judged(arm).verdict.report) for arm in run.plan.arms]
    candidates: list[Assignment] = []
    skipped: list[Skip] = []
    for entity in entities:
        if not sweep.chooses(entity.name, entity.address):
            continue
        # Inventories and people use names, so an address stands only where the name is not enough.
        entity = entity if names[entity.name] > 1 else replace(entity, address=None)
        shown = f"{entity.name} ({entity.address})" if entity.address else entity.name
        idle = None if entity.presence == "reading" else f"{entity.presence} at baseline"
        if reason := next(filter(None, (arm.reason(entity.name) for arm in arms)), idle):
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
    absent = sorted({name for arm in arms for name in arm.absentees(names) if sweep.chooses(name)})
    skipped += [Skip(entity=name, reason="declared, and absent at baseline") for name in absent]
    drawn = sweep.sampled([each.address or each.entity for each in candidates])
    chosen = [each for each in candidates if (each.address or each.entity) in drawn]
    return [each.model_copy(update={"number": number}) for number, each in enumerate(chosen, 1)], skipped


def recorded_cases(run: RunContext) -> tuple[list[Assignment], list[Skip]]:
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
    """Why one arm could not be graded on an entity."""

    def __init__(self, arm: Arm, healthy: Report) -> None:
        self._arm, self._paired = arm, arm.paired(healthy)
        self._declared = None if arm.declared is None else set(map(arm.key, arm.declared))
        self._flagged = {arm.key(f.subject): f.kind or f.text for f in healthy.findings if not f.note}

    def absentees(self, present: Collection[str]) -> set[str]:
        """What the configs declare and the substrate lacks. No case can show that it is watched."""
        keys = set(map(self._key, present))
        return {name for name in self._arm.declared or () if self._arm.key(name) not in keys}

    def reason(self, name: str) -> str | None:
        if self._declared is not None and self._key(name) not in self._declared:
            return "undeclared: the referee's config does not name it"
        if (finding := self._flagged.get(self._key(name))) is not None:
            return f"already flagged at baseline: {clip(finding, 100)}"
        return None

    def _key(self, name: str) -> str:
        return self._arm.key(self._paired.get(name, [name])[0])
