"""One case of a sweep. It is run and graded as an ordinary phase after the healthy one, and then undone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Refusal, Unproved
from faultwright.grading.sweep import (
    CaseResult,
    case_expectation,
    classify,
    credit_other_names,
    is_mismatch,
    without_notes,
)
from faultwright.protocol.workflow import Assignment, StepRequest
from faultwright.records.event_types import CaseJudged
from faultwright.records.events import Capture, Case
from faultwright.scenario.expectations import Expect, RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.wording import clip
from faultwright_worker.lab.event_sink import discard
from faultwright_worker.lab.faults import load_fault
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.judging.baselines import Baseline, Baselines
from faultwright_worker.lab.judging.capture_log import CaseLog
from faultwright_worker.lab.judging.grader import ArmGrade, CountedVerdict, arm_suffix
from faultwright_worker.lab.step_errors import Fenced, Tampered
from faultwright_worker.lab.steps.context import PhaseContext, StepContext
from faultwright_worker.lab.steps.judge import goes_on, stimulus_of
from faultwright_worker.lab.steps.whole_phase import grade_every_arm, run_until_judging


@dataclass(frozen=True)
class _CaseVerdicts:
    """Judges against the sweep's own baseline, and counts a finding under any of the entity's names."""

    baselines: Baselines
    baseline: Baseline
    entity: str
    other_names: Sequence[str]

    def verdict(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, samples: Sequence[Sample]
    ) -> CountedVerdict:
        found = self.baselines.against(self.baseline, arm, samples)
        subjects = arm.paired(self.baselines.judged(self.baseline, arm).verdict.report).get(self.entity, ())
        counted = credit_other_names(found.counted, self.entity, [*self.other_names, *subjects], arm.key)
        return replace(found, counted=without_notes(counted))


class CaseRun:
    """The journal has each part of it, so a retry does only what is left."""

    def __init__(
        self, context: StepContext, request: StepRequest, case: Assignment, baseline: Baseline
    ) -> None:
        self._context, self._request, self._case, self._baseline = context, request, case, baseline
        self._phase = self._as_phase()

    def judge(self) -> list[Case]:
        """Each arm's result. The fault is left in place."""
        journal, memo = self._context.journal, memos.case_results(self._phase.path)
        if (results := journal.recall(memo)) is None:
            journal.remember(memo, results := self._run_phase())
        self._report(results)
        return results

    def sweep_goes_on(self, results: Sequence[Case]) -> bool:
        """Applies `on_mismatch`, which may ask a person."""
        journal, memo = self._context.journal, memos.case_goes_on(self._phase.path)
        wrong, then = next(filter(is_mismatch, results), None), self._context.plan.scenario.on_mismatch
        if wrong is None or then == "continue":
            return True
        if (onward := journal.recall(memo)) is None:
            what = f"false alarm on {wrong.false_alarms[0]}" if wrong.false_alarms else "missed"
            key = self._context.order.ask(self._phase).path
            onward = then == "ask" and goes_on(self._request.decision, key, f"{wrong.title}: {what}")
            journal.remember(memo, onward)
        return onward

    def undo(self) -> None:
        self._context.cases.undo(self._case, self._phase, self._request.decision)

    def _as_phase(self) -> PlannedPhase:
        """A rejudged case has its recorded captures, and no fault to inject."""
        context, case = self._context, self._case
        planned = (each.captures for each in context.plan.faults if each.name == case.fault)
        return PlannedPhase(
            number=2,
            where=("sweep",),
            unlisted_as=context.order.case_path(case.number),
            action=load_fault(context.catalog, case.verb, case.parameters) if case.verb else None,
            stimulus=2,
            captures=len(case.captures) or next(planned, 1),
            captures_before=self._baseline.samples[-1].number,
            window=context.plan.phases[0].window,
            expect=Expect.model_construct(referee=case_expectation(case.entity)),
        )

    def _run_phase(self) -> list[Case]:
        context, case, phase = self._context, self._case, self._phase
        aliases = context.cases.aliases(case, phase)
        log = CaseLog(context.journal, phase.path, self._baseline.samples)
        order = replace(context.order, plan=replace(context.plan, phases=(*context.plan.phases, phase)))
        other_names = [*filter(None, [case.address]), *aliases]
        own = PhaseContext(
            order=order,
            source=context.cases.source(case, order),
            log=log,
            verdicts=_CaseVerdicts(context.baselines, self._baseline, case.entity, other_names),
            referees=context.referees,
            clock=context.clock,
            emit=discard,
        )
        captures, stimulus = case.captures, case.stimulus
        try:
            run_until_judging(own, self._request, phase)
            captures, stimulus = list(log.captures.values()), stimulus_of(own, phase) or stimulus
            results = [(self._classify(each), each.report) for each in grade_every_arm(own, phase, stimulus)]
        except (Fenced, Tampered):
            raise
        except (Unproved, Refusal) as problem:
            if context.cases.in_doubt(phase):
                raise  # What is on the rig is not known, so no later case could be trusted.
            unproved = CaseResult("incomplete", clip(context.redact.text(str(problem)), 400))
            results = [(unproved, "")] * len(context.plan.arms)
        sweep = context.plan.scenario.sweep
        assert sweep
        return [
            Case(
                number=case.number,
                entity=case.entity,
                address=case.address,
                aliases=aliases,
                fault=case.fault,
                arm=arm.label,
                result=result.result,
                detail=result.detail,
                known=sweep.knows_miss(case.fault, case.entity, case.address),
                false_alarms=list(result.false_alarms),
                false_alarm_count=result.false_alarm_count,
                stimulus=stimulus,
                captures=captures,
                report=report or None,
            )
            for arm, (result, report) in zip(context.plan.arms, results, strict=True)
        ]

    def _classify(self, graded: ArmGrade) -> CaseResult:
        assert graded.verdict, "a case is graded by the attempt that finishes it"
        return classify(graded.grade, graded.verdict, self._case.entity)

    def _captures_before_failure(self) -> list[Capture]:
        """A case lists its captures only if it took them all. Fewer are still kept as evidence."""
        phase, journal = self._phase, self._context.journal
        numbers = range(phase.captures_before + 1, phase.captures_before + phase.captures + 1)
        return [
            taken for number in numbers if (taken := journal.recall(memos.case_capture(phase.path, number)))
        ]

    def _report(self, results: list[Case]) -> None:
        plan, folder = self._context.plan, f"cases/{self._case.number}"
        captures = results[0].captures or self._captures_before_failure()
        evidence = {f"{folder}/capture_{each.number:03}.json": each.digest for each in captures}
        for arm, case in zip(plan.arms, results, strict=True):
            if case.report:
                evidence[f"{folder}/report{arm_suffix(plan, arm)}.json"] = case.report
        message = "; ".join(
            f"{case.title}: {case.result}" + (", with a false alarm" if case.false_alarms else "")
            for case in results
        )
        self._context.emit(
            CaseJudged(key=self._phase.path, message=message, cases=results, evidence=evidence)
        )
