"""One case of a sweep. It is run and graded as an ordinary phase after the healthy one, and then undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from faultwright.errors import Refusal, Unproved
from faultwright.grading.case import (
    CaseResult,
    Shown,
    case_expectation,
    classify,
    confirm_noticed,
    credit_other_names,
    without_notes,
)
from faultwright.grading.sweep import is_mismatch
from faultwright.grading.verdict import Verdict
from faultwright.protocol.workflow import Assignment, StepRequest
from faultwright.records.event_types import CaseJudged
from faultwright.records.events import Capture, Case, Stimulus
from faultwright.records.wire import updated
from faultwright.scenario.expectations import Expect, RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.wording import clip, show_number
from faultwright_worker.lab.event_sink import discard
from faultwright_worker.lab.faults import load_fault
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.judging.baselines import Baseline, Baselines
from faultwright_worker.lab.judging.capture_log import CaseLog
from faultwright_worker.lab.judging.grader import arm_suffix
from faultwright_worker.lab.referee.verdicts import CountedVerdict
from faultwright_worker.lab.step_errors import Fenced, Tampered
from faultwright_worker.lab.step_order import BEFORE_FAULT
from faultwright_worker.lab.steps.context import PhaseContext, StepContext
from faultwright_worker.lab.steps.judge import goes_on, stimulus_of, while_validating
from faultwright_worker.lab.steps.whole_phase import run_until_judging

T = TypeVar("T")

_MOST_DETECTORS = 10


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
        found = self.baselines.against(self.baseline, arm, samples, only_new=True)
        subjects = arm.paired(self.baselines.judged(self.baseline, arm).verdict.report).get(self.entity, ())
        counted = credit_other_names(found.counted, self.entity, [*self.other_names, *subjects], arm.key)
        return replace(found, counted=without_notes(counted))


class CaseRun:
    """The journal has each part of it, so a retry does only what is left."""

    def __init__(
        self, context: StepContext, request: StepRequest, case: Assignment, baseline: Baseline
    ) -> None:
        self._context, self._request, self._case, self._baseline = context, request, case, baseline
        self._looks_first = context.plan.in_virtual_time or case.before_fault is not None
        self._phase = self._as_phase()
        self._aliases = [*case.aliases, *(self._phase.verb.introduces() if self._phase.verb else ())]

    def judge(self) -> list[Case]:
        """Each arm's result, of which `noticed` is still to be confirmed. The fault is left in place."""
        journal, path = self._context.journal, self._phase.path
        final, provisional = memos.case_results(path), memos.case_before_undo(path)
        if (results := journal.recall(final) or journal.recall(provisional)) is None:
            results = self._run_phase()
            journal.remember(provisional if self._looks_again(results) else final, results)
        if journal.recall(final):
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

    def undo(self, results: Sequence[Case]) -> None:
        """Take the fault back. If an arm did not clearly name it, see whether its alarm clears."""
        self._context.cases.undo(self._case, self._phase, self._request.decision)
        journal, final = self._context.journal, memos.case_results(self._phase.path)
        if journal.recall(final) is None:
            journal.remember(final, confirmed := self._confirmed(results))
            self._report(confirmed)

    def _looks_again(self, results: Sequence[Case]) -> bool:
        """On equipment an evaluator always does, so that a rejudge with other rules has that capture too."""
        plan = self._context.plan
        on_equipment = plan.in_virtual_time and not plan.tier.self_contained and results[0].captures
        return bool(on_equipment) or any(map(self._needs_confirming, results))

    def _needs_confirming(self, case: Case) -> bool:
        """Equipment changes by itself too, so what changed with a fault may not be the fault's doing."""
        inferred = case.result == "caught" and case.inferred and not self._context.plan.tier.self_contained
        return inferred or case.result == "noticed"

    def _as_phase(self) -> PlannedPhase:
        """A rejudged case has its recorded captures, and no fault to inject."""
        context, case = self._context, self._case
        planned = (each.captures for each in context.plan.faults if each.name == case.fault)
        return PlannedPhase(
            number=2,
            where=("sweep",),
            unlisted_as=context.order.case_path(case.number),
            actions=(load_fault(context.catalog, case.verb, case.parameters),) if case.verb else (),
            stimulus=2,
            captures=len(case.captures) or next(planned, 1),
            captures_before=self._baseline.samples[-1].number + self._looks_first,
            window=context.plan.phases[0].window,
            expect=Expect.model_construct(referee=case_expectation(case.entity)),
        )

    def _context_of(self, phase: PlannedPhase, log: CaseLog) -> PhaseContext:
        context, case = self._context, self._case
        order = replace(context.order, plan=replace(context.plan, phases=(*context.plan.phases, phase)))
        other_names = [*filter(None, [case.address]), *self._aliases]
        return PhaseContext(
            order=order,
            source=context.cases.source(case, order),
            log=log,
            verdicts=_CaseVerdicts(context.baselines, self._baseline, case.entity, other_names),
            referees=context.referees,
            clock=context.clock,
            emit=discard,
        )

    def _without_fault(self, ending: str, captures_before: int) -> PlannedPhase:
        """One capture, before the injection or after the undo."""
        path = self._phase.path + ending
        return replace(
            self._phase,
            unlisted_as=path,
            actions=(),
            stimulus=None,
            captures=1,
            captures_before=captures_before,
        )

    def _look_first(self) -> None:
        """Virtual time starts from this capture, so what earlier cases left is not put down to this one."""
        phase = self._without_fault(BEFORE_FAULT, self._phase.captures_before - 1)
        log = CaseLog(self._context.journal, phase.path, self._baseline.samples)
        run_until_judging(self._context_of(phase, log), self._request, phase)

    def _before_fault(self) -> Capture | None:
        phase = self._phase
        return self._context.journal.recall(
            memos.case_capture(phase.path + BEFORE_FAULT, phase.captures_before)
        )

    def _log_of(self, phase: PlannedPhase) -> CaseLog:
        before = [Sample.of(each) for each in [self._before_fault()] if each]
        return CaseLog(self._context.journal, phase.path, [*self._baseline.samples, *before])

    def _run_phase(self) -> list[Case]:
        context, case, phase = self._context, self._case, self._phase
        trouble = self._or_why_not(self._look_first) if self._looks_first else None
        log = self._log_of(phase)
        own = self._context_of(phase, log)

        def judged() -> list[Case]:
            run_until_judging(own, self._request, phase)
            captures, stimulus = list(log.captures.values()), stimulus_of(own, phase) or case.stimulus
            arms = context.plan.arms
            return while_validating(own, lambda: [self._graded(own, arm, captures, stimulus) for arm in arms])

        results: list[Case] | str = trouble if trouble else self._or_why_not(judged)
        if isinstance(results, str):
            captures, unproved = (
                case.captures or list(log.captures.values()),
                CaseResult("incomplete", results),
            )
            whole = captures if len(captures) == phase.captures else []
            return [self._record(arm, unproved, whole, case.stimulus) for arm in context.plan.arms]
        return results

    def _graded(self, own: PhaseContext, arm: Arm, captures: list[Capture], stimulus: Stimulus) -> Case:
        """An arm that gives no verdict does not spoil the others' results."""
        stimulus = own.grader.stimulus_for(arm, stimulus) or stimulus
        expected = case_expectation(self._case.entity)
        graded = self._or_why_not(partial(own.grader.grade_arm, self._phase, arm, expected, stimulus))
        if isinstance(graded, str):
            return self._record(arm, CaseResult("incomplete", graded), captures, stimulus)
        assert graded.verdict, "a case is graded by the attempt that finishes it"
        result = classify(graded.grade, graded.verdict, self._shown(arm, captures, stimulus))
        return updated(self._record(arm, result, captures, stimulus), report=graded.report)

    def _shown(self, arm: Arm, captures: Sequence[Capture], stimulus: Stimulus) -> Shown:
        case, plan = self._case, self._context.plan
        verb = next((each.verb for each in plan.faults if each.name == case.fault), None)
        who = arm.referee.name if arm.selective else f"{arm.mode} mode"
        return Shown(
            entity=case.entity,
            action=self._action(captures),
            stimulus=stimulus,
            related=case.related,
            not_judged=f"{who} does not judge {verb.verb!r}" if verb and not arm.judges(verb) else None,
            infers_names=arm.selective,
            within=plan.scenario.sweep.within if plan.scenario.sweep else None,
            selective=arm.selective or plan.sweeps_parts,
        )

    def _action(self, captures: Sequence[Capture]) -> str:
        """The fault in words, with the value that it gave the entity if those do not have it."""
        case = self._case
        words = case.action or f"{case.fault} {case.entity}"
        value = captures[-1].readings.get(case.address or case.entity) if captures else None
        if value is None or case.value is None or case.value == value:
            return words
        if words.endswith((f" {show_number(value)}", f" {value}")):
            return words
        return f"{words}, from {show_number(case.value, 6)} to {show_number(value, 6)}"

    def _confirmed(self, results: Sequence[Case]) -> list[Case]:
        context, phase = self._context, self._without_fault("/undone", self._phase.captures_before)
        log = self._log_of(phase)
        own = self._context_of(phase, log)
        trouble = self._or_why_not(partial(run_until_judging, own, self._request, phase))

        def verdict(arm: Arm) -> Verdict:
            samples = log.window(phase, phase.captures_before + 1)
            return while_validating(
                own, lambda: context.baselines.against(self._baseline, arm, samples, only_new=True).counted
            )

        confirmed = []
        for arm, each in zip(context.plan.arms, results, strict=True):
            result = CaseResult(each.result, each.detail)
            if self._needs_confirming(each):
                result = confirm_noticed(result, trouble or self._or_why_not(partial(verdict, arm)))
            taken = next(iter(log.captures.values()), None)
            if result.result != each.result:
                each = updated(each, after=None, detectors=[], inferred=False)
            confirmed.append(updated(each, result=result.result, detail=result.detail, after_undo=taken))
        return confirmed

    def _or_why_not(self, work: Callable[[], T]) -> T | str:
        """Trouble that concerns only this case is returned, in words. The sweep then goes on."""
        try:
            return work()
        except (Fenced, Tampered):
            raise
        except (Unproved, Refusal) as problem:
            if self._context.cases.in_doubt(self._phase):
                raise  # What is on the rig is not known, so no later case could be trusted.
            return clip(self._context.redact.text(str(problem)), 400)

    def _record(self, arm: Arm, result: CaseResult, captures: list[Capture], stimulus: Stimulus) -> Case:
        case, plan = self._case, self._context.plan
        assert plan.scenario.sweep
        names = [case.entity, case.address, *(case.aliases if plan.sweeps_parts else ())]
        return Case(
            number=case.number,
            entity=case.entity,
            address=case.address,
            aliases=self._aliases,
            related=case.related,
            kind=case.kind,
            fault=case.fault,
            action=self._action(captures),
            arm=arm.label,
            result=result.result,
            detail=result.detail,
            why=result.why,
            inferred=result.inferred,
            after=result.after,
            detectors=[clip(each, 200) for each in result.detectors[:_MOST_DETECTORS]],
            known=plan.scenario.sweep.knows_miss(case.fault, *names),
            false_alarms=list(result.false_alarms),
            false_alarm_count=result.false_alarm_count,
            stimulus=stimulus,
            captures=captures,
            before_fault=self._before_fault(),
        )

    def _captures_before_failure(self) -> list[Capture]:
        """A case lists its captures only if it took them all. Fewer are still kept as evidence."""
        phase, journal = self._phase, self._context.journal
        numbers = range(phase.captures_before + 1, phase.captures_before + phase.captures + 1)
        return [
            taken for number in numbers if (taken := journal.recall(memos.case_capture(phase.path, number)))
        ]

    def _report(self, results: Sequence[Case]) -> None:
        plan, folder = self._context.plan, f"cases/{self._case.number}"
        evidence = results[0].after_undo.evidence(f"{folder}/undone") if results[0].after_undo else {}
        taken = results[0].captures or self._captures_before_failure()
        for capture in filter(None, [results[0].before_fault, *taken]):
            evidence |= capture.evidence(folder)
        for arm, case in zip(plan.arms, results, strict=True):
            if case.report:
                evidence[f"{folder}/report{arm_suffix(plan, arm)}.json"] = case.report
        message = "; ".join(
            f"{case.title}: {case.result}" + (", with a false alarm" if case.false_alarms else "")
            for case in results
        )
        self._context.emit(
            CaseJudged(key=self._phase.path, message=message, cases=list(results), evidence=evidence)
        )
