"""Tells what a verdict has that the arm's last one before a fault did not. It changes no grade."""

import json
from dataclasses import dataclass

from faultwright.errors import FaultwrightError
from faultwright.grading.baseline import raised_since
from faultwright.grading.over_time import EarlierReports
from faultwright.grading.phase import Naming
from faultwright.plugins.referee import Finding
from faultwright.plugins.substrate import Verb
from faultwright.records.events import Named
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.planning.undoing import FaultKey
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.referee.verdicts import CountedVerdict, stored_report


@dataclass(frozen=True)
class NewFindings:
    """Of one verdict, in a phase that the run document lists."""

    plan: Plan
    phase: PlannedPhase
    found: CountedVerdict
    earlier: EarlierReports
    evidence: EvidenceCache

    def named(self, naming: Naming) -> list[Named] | None:
        """As in `Judgement`."""
        faults, named = self.plan.watched_faults(self.phase), []
        alarms = [each for each in self.found.counted.alarms if not each.note]
        for entity, fault in faults.items():
            names = self._names_of(entity, fault)
            if not naming.any_names(alarms, names):
                continue
            if (new := self._since(fault.phase)) is None:
                appeared = self._beyond(self.earlier.after_faults.get(fault.phase)) or []
                named.append(
                    Named(entity=entity, fault_phase=fault.phase, new=naming.any_names(appeared, names))
                )
            elif naming.any_names(new, names):
                named.append(Named(entity=entity, fault_phase=fault.phase))
        return named if faults else None

    def only_old(self) -> bool:
        """Whether it has findings, and had every one of them before the phase's fault."""
        verdict, cause = self.found.counted, self.phase.stimulus
        flagged = any(not each.note for each in verdict.report.findings)
        return bool(cause and flagged and verdict.exit_code != 2 and self._since(cause) == [])

    def reports(self) -> EarlierReports:
        """For the next verdict. One that is not whole may lack an old finding, which would then look new."""
        judged, phase = self.found.judged, self.phase
        if judged.verdict.partial or judged.verdict.exit_code == 2:
            return self.earlier
        causes = {each.phase for each in self.plan.watched_faults(phase).values()}
        return self.earlier.after(
            judged.report, phase.number, sorted(filter(None, {*causes, phase.stimulus}))
        )

    def _since(self, fault_phase: int) -> list[Finding] | None:
        """None if no verdict from before that phase is at hand."""
        return self._beyond(self.earlier.before(fault_phase) or self.found.healthy)

    def _beyond(self, digest: str | None) -> list[Finding] | None:
        if not digest:
            return None
        try:
            before = stored_report(json.loads(self.evidence.fetch(digest)))
        except FaultwrightError:
            return None
        return raised_since(before.findings, self.found.judged.verdict, self.found.counted)

    def _names_of(self, entity: str, key: FaultKey) -> list[str]:
        """Its own, and any that the fault gave it."""
        fault = self.plan.phase(key.phase).faults[key]
        return [
            entity,
            *(fault.introduces() if isinstance(fault, Verb) and len(fault.targets()) == 1 else ()),
        ]
