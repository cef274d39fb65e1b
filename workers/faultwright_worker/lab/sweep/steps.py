"""A sweep's steps. A throwaway substrate takes its cases in parallel batches, and a rig one at a time."""

import json
from collections.abc import Sequence
from dataclasses import replace

from faultwright.errors import Unproved
from faultwright.grading.detectors import silent_detectors
from faultwright.grading.sweep import allowance, is_mismatch, shortfall
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import UNKNOWN
from faultwright.protocol.step_outcome import Complete, Proceed
from faultwright.protocol.workflow import Job, StepRequest
from faultwright.records.event_types import CasesChosen, SweepScored
from faultwright.records.events import BaselineAlarms, Case, NeverQuiet, SilentDetector
from faultwright.records.run import tally
from faultwright.records.wire import updated
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import count
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.memos import ChosenCases
from faultwright_worker.lab.referee.verdicts import flags, stored_report
from faultwright_worker.lab.steps.context import StepContext
from faultwright_worker.lab.sweep.case import CaseRun

_SKIPS_LISTED = 2000
_ALARMS_LISTED = 5
_BASELINE_LISTED = 100
_BASELINE = "sweep.json"


def choose(context: StepContext, request: StepRequest) -> Proceed:
    if (chosen := context.journal.recall(memos.SWEEP)) is None:
        context.journal.remember(memos.SWEEP, chosen := _choose(context, request.step.path))
    event = chosen.event
    context.emit(CasesChosen.from_stored(event))
    if not chosen.cases:
        why = f". {event.skipped[0].entity}: {event.skipped[0].reason}" if event.skipped else ""
        noise = "".join(f". {each.in_words()}" for each in event.never_quiet[:1])
        raise Unproved(f"the sweep has no case{why}{noise}")
    return _after(context, request.job, 0)


def case(context: StepContext, request: StepRequest) -> Proceed:
    chosen, number = _chosen(context), request.step.number
    baseline = context.baselines.stored("baseline", chosen.event.evidence[_BASELINE])
    run = CaseRun(context, request, chosen.cases[number - 1], baseline)
    if any(map(is_mismatch, results := run.judge())):
        if context.collector.takes_more and not request.step.collects:
            context.announce_collection(request.step.path)
            return Proceed(updated(request.step, collects=True))
        context.collect(request.step.path)
    goes_on = run.sweep_goes_on(results)
    run.undo(results)
    return _after(context, request.job, number) if goes_on else Proceed(context.order.score())


def batch(context: StepContext, request: StepRequest, *, on_own_host: bool) -> None:
    """Run one batch of cases, with its own session and journal."""
    step = request.step
    assert step.healthy
    for arm in context.plan.arms:
        found, first = context.referees.of(arm).executable().fingerprint, step.referees[arm.name]
        # The file of one release differs between hosts, if only in the path of its interpreter.
        if found != first and (on_own_host or _version(found) != _version(first)):
            raise Unproved(f"the referee {arm.referee.name} was {first} for the baseline, and is now {found}")
    baseline = context.baselines.stored("baseline", step.healthy)
    for assignment in step.cases:
        run = CaseRun(context, request, assignment, baseline)
        run.undo(run.judge())


def gather(context: StepContext, request: StepRequest) -> Proceed:
    """Put the results of a round of batches into the run's own journal."""
    context.journal.remember(memos.round_results(request.step.number), request.gathered)
    return _after(context, request.job, request.step.number)


def score(context: StepContext, request: StepRequest) -> Complete:
    sweep, cases, chosen = context.plan.scenario.sweep, _results(context), _chosen(context).event
    assert sweep
    total = tally(cases)
    words = f"{total.caught} of {count(total.cases, 'case')} caught"
    words += f", and {total.noticed} noticed" if total.noticed else ""
    cut_short = total.cases < (chosen.planned or 0)
    silent = [] if cut_short else _silent(context, cases)
    context.emit(
        SweepScored(key=request.step.path, message=words, score=total, silent=silent, minimum=sweep.minimum)
    )
    minimum, noise_allowed = None if cut_short else sweep.minimum, context.plan.scenario.baseline
    mismatch = shortfall(cases, minimum, chosen.never_quiet, noise_allowed=noise_allowed)
    if cut_short and not mismatch:
        raise Unproved(f"only {total.cases} of the sweep's cases have a result")
    reasons = [f"{words}, with no false alarm", None if mismatch else allowance(cases, minimum)]
    return Complete(mismatch, reason="; ".join(filter(None, reasons)))


def _choose(context: StepContext, path: str) -> ChosenCases:
    arms, baselines = context.plan.arms, context.baselines
    baseline = baselines.own()
    assert baseline
    judged = {arm.name: baselines.judged(baseline, arm) for arm in arms}
    cases, skipped = context.cases.choose({name: each.verdict for name, each in judged.items()})
    healthy = updated(baseline.healthy, reports={name: each.report for name, each in judged.items()})
    chosen = CasesChosen(
        key=path,
        message=f"sweep: {count(len(cases), 'case')}, {len(skipped)} left out",
        planned=len(cases) * len(arms),
        skipped=skipped[:_SKIPS_LISTED],
        never_quiet=[
            _never_quiet(arm, verdict)
            for arm in arms
            if arm.one_shot and (verdict := judged[arm.name].verdict).exit_code
        ],
        baseline_alarms=[
            BaselineAlarms(arm=arm.label, findings=flags(raised, _BASELINE_LISTED), finding_count=len(raised))
            for arm in arms
            if arm.capabilities.virtual_time
            and (raised := [each for each in judged[arm.name].verdict.report.findings if not each.note])
        ],
        evidence={_BASELINE: baselines.evidence.put(healthy.model_dump_json().encode())},
    )
    return ChosenCases(cases=cases, event=chosen.event())


def _never_quiet(arm: Arm, healthy: Verdict) -> NeverQuiet:
    findings = sorted(
        (each for each in healthy.report.findings if not each.note), key=lambda each: each.kind != UNKNOWN
    )
    return NeverQuiet(
        arm=arm.label,
        referee=arm.referee.name,
        unknown=healthy.cannot_tell,
        findings=flags(findings, _ALARMS_LISTED),
        finding_count=len(findings),
    )


def _silent(context: StepContext, cases: Sequence[Case]) -> list[SilentDetector]:
    baselines, silent = context.baselines, []
    baseline = baselines.stored("baseline", _chosen(context).event.evidence[_BASELINE])
    for arm in context.plan.arms:
        own = [case for case in cases if case.arm == arm.label]
        healthy = baselines.judged(baseline, arm).verdict.report.detectors
        # A case with no report may have set any of them off.
        if healthy and all(case.report for case in own):
            reports = (
                (case.action or case.title, stored_report(json.loads(baselines.evidence.fetch(case.report))))
                for case in own
                if case.report
            )
            silent += silent_detectors(healthy, ((each, one.detectors) for each, one in reports), arm.label)
    return silent


def _chosen(context: StepContext) -> ChosenCases:
    chosen = context.journal.recall(memos.SWEEP)
    assert chosen, "`choose` comes before every other step of a sweep"
    return chosen


def _results(context: StepContext) -> list[Case]:
    """A case's results are kept under its own path or, if it ran in a batch, with those of its round."""
    kept = (
        context.journal.recall(memo)
        for case in _chosen(context).cases
        for memo in (
            memos.case_results(context.order.case_path(case.number)),
            memos.round_results(case.number),
        )
    )
    return sorted((each for results in kept for each in results or ()), key=lambda each: each.number)


def _after(context: StepContext, job: Job, done: int) -> Proceed:
    """What follows the first `done` cases. A batch is told all that another host needs to run it."""
    chosen, lanes = _chosen(context), sum(job.lanes.values() or [1]) if context.cases.in_batches else None
    outcome = context.order.after_cases(chosen.cases, done, lanes)
    healthy, referees = chosen.event.evidence[_BASELINE], context.journal.header.referees
    return replace(
        outcome, batches=[updated(each, healthy=healthy, referees=referees) for each in outcome.batches]
    )


def _version(fingerprint: str) -> str:
    return fingerprint.rpartition(", file ")[0]
