"""The healthy captures that verdicts are measured against: this run's, or an earlier run's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from faultwright.grading.baseline import beyond, check_realistic, check_usable, since
from faultwright.grading.verdict import Verdict
from faultwright.protocol.stored import BaselineCaptures, BaselineRun
from faultwright.records.event_types import OutputKept
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Journal, Sample
from faultwright_worker.lab.judging.capture_log import RunLog
from faultwright_worker.lab.judging.grader import arm_suffix
from faultwright_worker.lab.referee.commands import Referees
from faultwright_worker.lab.referee.verdicts import CountedVerdict, Judged

_MOST_CACHED = 64


@dataclass(frozen=True)
class Baseline:
    """One set of healthy captures."""

    name: str
    """Such as `baseline`, `first` or `earlier`. The journal and the evidence keep its reports under it."""
    samples: Sequence[Sample]
    reports: Mapping[str, str] = field(default_factory=dict)
    """By arm: the digest of a report on it that another host has made."""

    @property
    def healthy(self) -> BaselineCaptures:
        """Its captures, as they are stored."""
        return BaselineCaptures(captures=[each.stored() for each in self.samples])


@dataclass(frozen=True, kw_only=True)
class Baselines:
    """A run's baselines. It is the `VerdictSource` of the phases that the scenario lists."""

    plan: Plan
    earlier_run: BaselineRun | None
    journal: Journal
    referees: Referees
    evidence: EvidenceCache
    emit: Emit
    cache: dict[str, Judged]
    """The reports on baselines that this process has read lately. It is kept from step to step."""

    def own(self, of: PlannedPhase | None = None, *, first: bool = False) -> Baseline | None:
        """The healthy phase, or the pass of it that `of` is judged against, up to its last whole capture.

        With `first`, or while that phase is still running, it ends at its first whole capture instead.
        """
        phase, log = self.plan.baseline_of(of) if of else self.plan.healthy, RunLog(self.journal)
        if phase is None or not (taken := log.of_phase(phase)):
            return None
        first = phase.captures > 1 and (first or len(taken) < phase.captures)
        whole = (each for each in (taken if first else reversed(taken)) if not each.partial)
        last = next(whole, taken[0 if first else -1])
        suffix = "" if phase is self.plan.healthy else f"_phase_{phase.number}"
        return Baseline(("first" if first else "baseline") + suffix, log.window(phase, last.number))

    def earlier(self) -> Baseline | None:
        """Raises `Unproved` if the earlier run cannot stand for this run's substrate."""
        if not (self.earlier_run and self.earlier_run.healthy):
            return None
        check_realistic(self.earlier_run, self.plan.tier, self.referees.host.catalog.tiers)
        return self.stored("earlier", self.earlier_run.healthy)

    def stored(self, name: str, digest: str) -> Baseline:
        stored = BaselineCaptures.model_validate_json(self.evidence.fetch(digest))
        return Baseline(name, [Sample.of(each) for each in stored.captures], stored.reports)

    def judged(self, baseline: Baseline, arm: Arm) -> Judged:
        """Each arm judges a baseline once. Raises `Unproved` if no fault could add a finding to it."""
        memo = memos.baseline_report(baseline.name, arm.name)
        if memo.key not in self.cache:
            referee, samples = self.referees.of(arm), baseline.samples
            if digest := baseline.reports.get(arm.name) or self.journal.recall(memo):
                found = referee.recall(digest, samples)
            else:
                found = referee.judge(samples, samples[-1])
                self.journal.remember(memo, found.report)
                evidence = {f"report_{baseline.name}{arm_suffix(self.plan, arm)}.json": found.report}
                self.emit(
                    OutputKept(key=f"{memo.key}/report", message="judged the baseline", evidence=evidence)
                )
            # A sweep goes on, to show what a monitor that cannot tell still sees. It can no longer pass.
            if not (arm.one_shot and self.plan.faults):
                check_usable(found.verdict)
            if len(self.cache) == _MOST_CACHED:
                del self.cache[next(iter(self.cache))]
            self.cache[memo.key] = found
        return self.cache[memo.key]

    def against(
        self, baseline: Baseline, arm: Arm, samples: Sequence[Sample], *, only_new: bool = False
    ) -> CountedVerdict:
        """The arm's verdict on these captures, in which the baseline's findings do not count."""
        healthy, known = self.judged(baseline, arm), baseline.samples
        found = (
            healthy
            if samples == known
            else self.referees.of(arm).judge(samples, known[-1], only_new=only_new)
        )
        return CountedVerdict(found, since(found.verdict, healthy.verdict))

    def verdict(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, samples: Sequence[Sample]
    ) -> CountedVerdict:
        found = self._count(arm, phase, expected, samples)
        if not self.plan.scenario.native:
            return found
        return replace(found, paired=self._paired(arm, phase, expected, found.judged))

    def compares_with_itself(self, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation) -> bool:
        """Whether the expectation holds the healthy captures against themselves, and so can hardly fail."""
        if phase is not self.plan.baseline_of(phase):
            return False
        taken = RunLog(self.journal).of_phase(phase) if expected.throughout else ()
        if sum(not each.seen_by(arm.capture_key).partial for each in taken) > 1:
            return False
        if self.earlier_run and self.earlier_run.healthy and expected.baseline is not False:
            return False
        return self.plan.hides(phase, expected) or arm.capabilities.compares

    def _count(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, samples: Sequence[Sample]
    ) -> CountedVerdict:
        healthy, compares = self.plan.baseline_of(phase), arm.capabilities.compares
        if expected.baseline is not False and (earlier := self.earlier()):
            found = self.against(earlier, arm, samples)
            if found.counted.hidden and healthy and phase.number > healthy.number and not compares:
                known = self._not_fixed_since(earlier, arm, healthy)
                return replace(found, counted=since(found.judged.verdict, known))
            return found
        first = phase is healthy and expected.throughout
        if (self.plan.hides(phase, expected) or compares) and (own := self.own(phase, first=first)):
            return replace(self.against(own, arm, samples), healthy=self.judged(own, arm).report)
        judged = self.referees.of(arm).judge(samples, None)
        return CountedVerdict(judged, judged.verdict)

    def _paired(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, found: Judged
    ) -> Mapping[str, Sequence[str]]:
        """Once an entity is removed, only the report on the baseline says what the referee calls it."""
        paired = arm.paired(found.verdict.report)
        is_baseline = phase is self.plan.baseline_of(phase)
        if is_baseline or not (self.plan.hides(phase, expected) and (own := self.own(phase))):
            return paired
        return {**paired, **arm.paired(self.judged(own, arm).verdict.report)}

    def _not_fixed_since(self, earlier: Baseline, arm: Arm, healthy: PlannedPhase) -> Verdict:
        """The earlier verdict without the findings now fixed, which count if a fault causes them again."""
        own, verdict = self.own(healthy), self.judged(earlier, arm).verdict
        assert own
        fixed = beyond(verdict.report.findings, self.judged(own, arm).verdict.report.findings)
        left = beyond(verdict.report.findings, fixed)
        return replace(verdict, report=replace(verdict.report, findings=tuple(left)))
