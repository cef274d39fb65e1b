"""Chooses a sweep's cases from the healthy substrate, and says why other entities are left out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pydantic import ValidationError

from faultwright.errors import Refusal
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Report
from faultwright.protocol.workflow import Assignment
from faultwright.records.events import Skip
from faultwright.records.wire import updated
from faultwright.scenario.dry_run import needed_entities
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip
from faultwright_worker.lab.faults import FaultBinder, dump_fault
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.sources.live_captures import plottable


def choose_cases(
    plan: Plan, binder: FaultBinder, healthy: Mapping[str, Verdict], redact: Redactor
) -> tuple[list[Assignment], list[Skip]]:
    sweep = plan.scenario.sweep
    assert sweep
    entities = needed_entities(plan, binder.session)
    names = Counter(entity.name for entity in entities)
    # A name that a part shares with another entity means the other one.
    valued = Counter(entity.name for entity in entities if not entity.part)
    arms = [_ArmCoverage(arm, healthy[arm.name].report) for arm in plan.arms]
    candidates: list[Assignment] = []
    skipped: list[Skip] = []
    for entity in sweep.chosen(entities, with_parts=plan.sweeps_parts):
        # Inventories and people use names, so an address is used only where a name is ambiguous.
        ambiguous = (names if entity.part else valued)[entity.name] > 1
        entity = entity if ambiguous else replace(entity, address=None)
        shown = _shown(entity.name, entity.address)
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
            candidates.append(
                Assignment(
                    number=0,
                    entity=entity.name,
                    address=entity.address,
                    kind=entity.kind,
                    value=plottable(entity.value),
                    aliases=[as_unicode(each) for each in entity.aliases if each not in names],
                    related=[as_unicode(each) for each in entity.related if each != entity.name],
                    fault=swept.name,
                    action=clip(fault.describe(), 300),
                    verb=fault.verb,
                    parameters=dump_fault(fault),
                )
            )
    absent = sorted({name for arm in arms for name in arm.declared_but_absent(names) if sweep.chooses(name)})
    skipped += [Skip(entity=name, reason="declared, and absent at baseline") for name in absent]
    drawn = sweep.sampled([each.address or each.entity for each in candidates])
    chosen = [each for each in candidates if (each.address or each.entity) in drawn]
    if sweep.entities == ("*",) and not sweep.sample and all(each.cannot_tell for each in healthy.values()):
        chosen, spared = _one_of_each_kind(chosen)
        skipped = [*spared, *skipped]
    return [updated(each, number=number) for number, each in enumerate(chosen, 1)], skipped


def _one_of_each_kind(cases: Sequence[Assignment]) -> tuple[list[Assignment], list[Skip]]:
    """For a sweep that can no longer pass. These cases still show what the monitor sees, and take minutes."""
    first: dict[tuple[str | None, str], Assignment] = {}
    for each in cases:
        first.setdefault((each.kind, each.fault), each)
    tried = {each.address or each.entity for each in first.values()}
    rest = {each.address or each.entity: each for each in cases if (each.address or each.entity) not in tried}
    reason = "the monitor cannot tell even with no fault, so only one entity of each kind is tried"
    spared = [Skip(entity=_shown(each.entity, each.address), reason=reason) for each in rest.values()]
    return list(first.values()), spared


def _shown(name: str, address: str | None) -> str:
    return f"{name} ({address})" if address else name


class _ArmCoverage:
    """Which entities one arm can be graded on."""

    def __init__(self, arm: Arm, healthy: Report) -> None:
        self._arm, self._paired = arm, arm.paired(healthy)
        self._declared = None if arm.declared is None else set(map(arm.key, arm.declared))
        # A finding with an identity hides no other on the same entity.
        hiding = (each for each in healthy.findings if not (each.note or each.identity))
        self._flagged = {arm.key(each.subject): each.kind or each.text for each in hiding}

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
