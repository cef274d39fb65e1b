"""Has each arm judge a phase's captures, and grades the verdicts. Cases and anchors are phases too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from faultwright.errors import Unproved
from faultwright.grading.over_time import CaptureVerdict, EarlierReports, last_to_judge
from faultwright.grading.phase import CaptureGrade, Grade, Naming, grade_capture, grade_phase
from faultwright.grading.verdict import Verdict, time_to_hold
from faultwright.records.event_types import EarlierCaptureJudged, LastCaptureJudged
from faultwright.records.events import Judgement, Stimulus
from faultwright.records.wire import updated
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase, touched_by
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.journal.state import Sample, unconfirmed_in
from faultwright_worker.lab.judging.capture_log import CaptureLog
from faultwright_worker.lab.judging.new_findings import NewFindings
from faultwright_worker.lab.referee.commands import Referees
from faultwright_worker.lab.referee.verdicts import CountedVerdict, findings_file
from faultwright_worker.lab.step_clock import StepClock


class VerdictSource(Protocol):
    """Calls the referee against the right baseline. Phases, cases and anchors each have their own."""

    def verdict(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, samples: Sequence[Sample]
    ) -> CountedVerdict: ...


@dataclass(frozen=True)
class ArmGrade:
    arm: Arm
    grade: Grade
    report: str
    """The digest of the arm's last report in the phase."""
    verdict: Verdict | None
    """The one that was graded last. None if an earlier step graded it."""
    first_held: int | None = None
    """For `within`: the position of the capture at which the expectation first held."""
    after: float | None = None
    """In virtual time: the seconds from the fault until then."""
    alarm: bool = False
    """As in `Detection`."""


def expectations(plan: Plan, phase: PlannedPhase) -> list[tuple[Arm, RefereeExpectation]]:
    return [(arm, each) for arm in plan.arms if phase.expect and (each := phase.expect.of(arm.name))]


def arm_suffix(plan: Plan, arm: Arm) -> str:
    """Tells arms apart in the names of evidence."""
    return f"_arm_{plan.arms.index(arm) + 1}" if arm.label else ""


@dataclass(frozen=True)
class Grader:
    plan: Plan
    log: CaptureLog
    verdicts: VerdictSource
    referees: Referees
    clock: StepClock
    emit: Emit

    def grade_new_capture(self, phase: PlannedPhase, position: int) -> None:
        """`within` and `throughout` need each capture judged as it comes. The rest wait for the end."""
        for arm, expected in expectations(self.plan, phase):
            tally, sample = self.log.tally(phase, arm.name), self.log.samples[-1].seen_by(arm.capture_key)
            if tally.last and tally.last.position == position:
                self._report(phase, arm, tally.last)
            elif tally.wants(expected, position) and (expected.exit == 2 or not sample.partial):
                graded, _ = self._grade_capture(phase, arm, expected, position)
                if graded.unproved:
                    raise Unproved(graded.unproved)

    def grade_arms(self, phase: PlannedPhase, stimulus: Stimulus | None) -> Iterator[ArmGrade]:
        """An arm's referee is called only when its grade is asked for."""
        cause = self.plan.cause_of(phase)
        if cause and cause.awaits_recovery and stimulus and not stimulus.fault:
            stimulus = None  # A substrate that has recovered is meant to be healthy.
        for arm, expected in expectations(self.plan, phase):
            own = self.stimulus_for(arm, stimulus)
            graded = self.grade_arm(phase, arm, expected, own)
            held = not (graded.grade.mismatches or graded.grade.problem)
            # An error message may hold the name too. Of several faults, it is not known which was fetched.
            unseen = arm.selective and own and own.fetched is False and self.plan.faults_standing(phase) == 1
            if held and unseen and expected.positive and expected.exit != 2:
                why = "the referee never fetched what was faulted, so what it said is not about that"
                graded = replace(graded, grade=Grade(unproved=why))
            yield graded

    def stimulus_for(self, arm: Arm, stimulus: Stimulus | None) -> Stimulus | None:
        """What an arm fetched is told by its own capture."""
        own = (self.log.samples[-1].others or {}).get(arm.capture_key)
        return (
            updated(stimulus, fetched=own.fetched, indirectly=own.indirectly)
            if stimulus and own
            else stimulus
        )

    def grade_arm(
        self, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation, stimulus: Stimulus | None
    ) -> ArmGrade:
        captures = [(each.at, each.seen_by(arm.capture_key).partial) for each in self.log.of_phase(phase)]
        position, tally, verdict = last_to_judge(expected, captures), self.log.tally(phase, arm.name), None
        if tally.last and tally.last.position == position:
            report = tally.last.judgement.report
            if not tally.wants(expected, position):
                self._report(phase, arm, tally.last)
        else:
            graded, report = self._grade_capture(phase, arm, expected, position)
            if graded.unproved:
                return ArmGrade(arm, Grade(unproved=graded.unproved), report, graded.verdict)
            tally, verdict = self.log.tally(phase, arm.name), graded.verdict
        late = {n: each.late_by for n, each in enumerate(self.log.of_phase(phase), 1) if each.late_by}
        grade = grade_phase(expected, tally, captures, stimulus, late)
        held = tally.first_held
        if held and not grade.mismatches and self.log.of_phase(phase)[held - 1].paused:
            grade = Grade(unproved="a pause gave the referee more time, so it is unknown if 'within' held")
        if (timed := tally.last) and timed.after is not None and not grade.mismatches:
            return ArmGrade(arm, grade, report, verdict, held or timed.position, timed.after, alarm=True)
        return ArmGrade(arm, grade, report, verdict, held, alarm=tally.held_by_alarm)

    def _grade_capture(
        self, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation, position: int
    ) -> tuple[CaptureGrade, str]:
        """Adds the grade to the arm's tally, unless it is unproved. Also returns the report's digest."""
        began, cause = self.clock.now(), self.plan.cause_of(phase)
        samples = self.log.window(phase, phase.captures_before + position)
        found = self.verdicts.verdict(arm, phase, expected, samples)
        apart = [touched_by(each) for each in cause.faults.values()] if cause else []
        naming = Naming(arm.key, found.paired, cause.touched if cause else (), apart)
        own = samples[-position:]
        graded = grade_capture(expected, found.counted, naming, unconfirmed_in(own))
        judgement = updated(found.judged.describe(arm, found.counted), at=began)
        tally, held = self.log.tally(phase, arm.name), not graded.mismatches
        new = NewFindings(self.plan, phase, found, tally.reports or EarlierReports(), self._evidence)
        # The extra call must not make a timed capture late.
        if cause and new.need_earlier_report() and not (phase.interval and position < phase.captures):
            before = self.log.window(self.plan.phase(cause.number - 1), cause.captures_before)
            new = new.with_earlier_report(self.referees.unreported().of(arm), before)
        # A long phase lists findings only where the grade changes, and at its end.
        routine = tally.last and (not tally.last.mismatches) == held and position < phase.captures
        if routine and not graded.unproved:
            judgement = updated(judgement, findings=[])
        elif phase.listed_number:
            judgement = updated(judgement, all_findings=self._keep_unlisted(judgement, found))
        if phase.listed_number:
            judgement = updated(judgement, named=new.named(naming))
        verdict = CaptureVerdict(position=position, judgement=judgement)
        if not graded.unproved:
            waiting = not held and tally.waits_after(expected, position)
            verdict = updated(
                verdict,
                judgement=updated(judgement, held=held, waiting=waiting),
                mismatches=graded.mismatches,
                silent=graded.silent,
                after=time_to_hold(expected, graded.verdict.report) if cause and expected.positive else None,
            )
            detects = bool(held and expected.within_captures and expected.positive and not tally.first_held)
            tally = tally.after(expected, verdict, alarm=detects and new.follow_from_the_fault())
            reports = new.reports() if phase.listed_number else None
            self.log.keep_tally(phase, arm.name, updated(tally, reports=reports))
        self._report(phase, arm, verdict)
        return graded, judgement.report

    @property
    def _evidence(self) -> EvidenceCache:
        return self.referees.host.evidence_cache

    def _keep_unlisted(self, judgement: Judgement, found: CountedVerdict) -> str | None:
        """The digest of all its findings, if the judgement lists only some."""
        if judgement.finding_count <= len(judgement.findings):
            return None
        flagged = [each for each in found.counted.report.findings if not each.note]
        return self._evidence.put(findings_file(findings=flagged))

    def _report(self, phase: PlannedPhase, arm: Arm, verdict: CaptureVerdict) -> None:
        judgement, last, suffix = (
            verdict.judgement,
            verdict.position == phase.captures,
            arm_suffix(self.plan, arm),
        )
        name = f"phase_{phase.number}" + ("" if last else f"_capture_{judgement.last_capture}")
        files = {"report": judgement.report, "findings": judgement.all_findings}
        who = arm.label or "the referee"
        self.emit(
            (LastCaptureJudged if last else EarlierCaptureJudged)(
                key=f"{phase.path}/verdict-{verdict.position}{suffix}",
                message=f"{who} exited {judgement.exit_code} with {judgement.in_words()}",
                phase=phase.listed_number,
                judgement=judgement,
                evidence={f"{kind}_{name}{suffix}.json": digest for kind, digest in files.items() if digest},
            )
        )
