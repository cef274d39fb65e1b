"""Tells what a verdict has that the arm's last one before a fault did not. It changes no grade."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from faultwright.errors import FaultwrightError, Unproved
from faultwright.grading.baseline import raised_since
from faultwright.grading.over_time import EarlierReport, EarlierReports
from faultwright.grading.phase import Naming
from faultwright.plugins.referee import Finding
from faultwright.plugins.substrate import Verb
from faultwright.records.events import Named
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.planning.undoing import FaultKey
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.referee.commands import RefereeCalls
from faultwright_worker.lab.referee.verdicts import CountedVerdict, Judged, stored_report


@dataclass(frozen=True)
class NewFindings:
    """Of one verdict, in a phase that the run document lists."""

    plan: Plan
    phase: PlannedPhase
    found: CountedVerdict
    earlier: EarlierReports
    evidence: EvidenceCache

    def need_earlier_report(self) -> bool:
        """Whether this is an alarm, and the arm's first verdict, though captures came before the fault."""
        cause = self.plan.cause_of(self.phase)
        if not (cause and self.phase.listed_number and cause.captures_before):
            return False
        judged_before = self._before(cause.number) or cause.number in self.earlier.after_faults
        return self.found.counted.exit_code == 1 and not judged_before

    def with_earlier_report(self, referee: RefereeCalls, before_fault: Sequence[Sample]) -> Self:
        """Has those captures judged. If that fails, it only stays unknown what is new."""
        assert self.phase.stimulus
        try:
            judged = referee.judge(before_fault, None)
        except Unproved:
            return self
        report = EarlierReport(digest=judged.report, phase=self.phase.stimulus - 1)
        reports = {**self.earlier.before_faults, self.phase.stimulus: report}
        return (
            replace(self, earlier=updated(self.earlier, before_faults=reports)) if _is_whole(judged) else self
        )

    def named(self, naming: Naming) -> list[Named] | None:
        """As in `Judgement`."""
        faults, named = self.plan.watched_faults(self.phase), []
        alarms = [each for each in self.found.counted.alarms if not each.note]
        for entity, fault in faults.items():
            names = self._names_of(entity, fault)
            if not naming.any_names(alarms, names):
                continue
            before = self._before(fault.phase)
            new = naming.any_names(self._beyond(before or self.earlier.after_faults.get(fault.phase)), names)
            if new or not before:
                named.append(Named(entity=entity, fault_phase=fault.phase, new=new))
        return named if faults else None

    def follow_from_the_fault(self) -> bool:
        """Whether an alarm is known to have come since the phase's fault, and not with an earlier one."""
        if not (cause := self.phase.stimulus):
            return False
        before = self._before(cause)
        undisturbed = before and before.phase >= self.plan.standing_before(cause)
        return bool(self._beyond(before if undisturbed else self.earlier.after_faults.get(cause)))

    def reports(self) -> EarlierReports:
        """For the next verdict."""
        judged, phase = self.found.judged, self.phase
        if not _is_whole(judged):
            return self.earlier
        causes = {phase.stimulus, *(each.phase for each in self.plan.watched_faults(phase).values())}
        report = EarlierReport(digest=judged.report, phase=phase.number)
        return self.earlier.after(
            report, sorted(filter(None, causes)), to_be_undone=self.plan.undoes_next(phase)
        )

    def _before(self, fault_phase: int) -> EarlierReport | None:
        healthy, digest = self.plan.baseline_of(self.phase), self.found.healthy
        of_baseline = EarlierReport(digest=digest, phase=healthy.number) if healthy and digest else None
        return self.earlier.before(fault_phase) or of_baseline

    def _beyond(self, earlier: EarlierReport | None) -> list[Finding]:
        """The alarms that the report lacks. Without it, none is known to be new."""
        if earlier is None:
            return []
        try:
            report = stored_report(json.loads(self.evidence.fetch(earlier.digest)))
        except FaultwrightError:
            return []
        return raised_since(report.findings, self.found.judged.verdict, self.found.counted)

    def _names_of(self, entity: str, key: FaultKey) -> list[str]:
        """Its own, and any that the fault gave it."""
        fault = self.plan.phase(key.phase).faults[key]
        return [
            entity,
            *(fault.introduces() if isinstance(fault, Verb) and len(fault.targets()) == 1 else ()),
        ]


def _is_whole(judged: Judged) -> bool:
    """A report that is not may lack an old finding, which would then look new."""
    return not judged.verdict.partial and judged.verdict.exit_code != 2
