"""What is done once the healthy phase has been graded, before any fault is injected."""

from faultwright.errors import Unproved
from faultwright.grading.baseline import beyond, since
from faultwright.protocol.stored import BaselineRun
from faultwright.records.event_types import (
    HEALTHY_EVIDENCE,
    HEALTHY_KEY,
    BaselineCompared,
    LastCaptureJudged,
    OutputKept,
)
from faultwright.records.events import Comparison
from faultwright.scenario.planning.coverage import unjudged_arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.judging.baselines import Baseline, Baselines
from faultwright_worker.lab.referee.verdicts import findings_file, flags

_LISTED = 50


def close_healthy_phase(baselines: Baselines, healthy: PlannedPhase) -> None:
    """Judge it as a baseline. Its first pass is also kept for later runs, and compared with an earlier's."""
    own, earlier_run = baselines.own(healthy), baselines.earlier_run
    assert own
    _judge_as_baseline(baselines, own, healthy)
    if healthy is not baselines.plan.healthy:
        return
    if any(own.samples[-1].seen_by(arm.capture_key).partial for arm in baselines.plan.capturing):
        if earlier_run and earlier_run.healthy:
            raise Unproved(
                f"the healthy capture is partial, so it cannot be held against run {earlier_run.run}"
            )
        return
    digest = baselines.evidence.put(own.healthy.model_dump_json().encode())
    baselines.emit(
        OutputKept(key=HEALTHY_KEY, message="kept the healthy captures", evidence={HEALTHY_EVIDENCE: digest})
    )
    if earlier_run and (earlier := baselines.earlier()):
        _compare(baselines, own, earlier, earlier_run)
    if arm := unjudged_arm(baselines.plan, baselines.compares_with_itself):
        raise Unproved(
            f"the arm {arm.name!r} has no expectation that could fail, so it was not judged. "
            "Give a later run this one as its --baseline"
        )


def _judge_as_baseline(baselines: Baselines, own: Baseline, healthy: PlannedPhase) -> None:
    """Each arm that will need the baseline judges it now, so that a useless one costs no injection."""
    plan = baselines.plan
    for arm in plan.arms:
        if not (plan.faults or plan.hides_after(healthy, arm)):
            continue
        found = baselines.judged(own, arm)
        if not (healthy.expect and healthy.expect.of(arm.name)):
            judgement = found.describe(arm, since(found.verdict, found.verdict))
            baselines.emit(
                LastCaptureJudged(
                    key=f"{own.name}/{arm.name}/verdict",
                    message=f"{arm.label or 'the referee'} judged the baseline: {judgement.in_words()}",
                    phase=healthy.number,
                    judgement=judgement,
                )
            )


def _compare(baselines: Baselines, own: Baseline, earlier: Baseline, earlier_run: BaselineRun) -> None:
    arm = baselines.plan.arm
    found = baselines.against(earlier, arm, own.samples)
    if found.judged.verdict.exit_code == 2:
        raise Unproved(f"the referee could not compare the healthy phase with run {earlier_run.run} (exit 2)")
    new = [each for each in found.counted.report.findings if not each.note]
    gone = beyond(
        baselines.judged(earlier, arm).verdict.report.findings, found.judged.verdict.report.findings
    )
    fixed = [each for each in gone if not each.note]
    cut_short = max(len(new), len(fixed)) > _LISTED
    comparison = Comparison(
        run=earlier_run.run,
        facts=earlier_run.facts,
        new=flags(new, _LISTED),
        fixed=flags(fixed, _LISTED),
        new_count=len(new),
        fixed_count=len(fixed),
        differences=[*earlier_run.differences, *_other_version(baselines, earlier_run)],
        all_findings=baselines.evidence.put(findings_file(new=new, fixed=fixed)) if cut_short else None,
    )
    # Retention keeps the earlier captures for as long as this run's evidence names them.
    evidence = {
        name: digest for each in earlier.samples for name, digest in each.stored().evidence("earlier").items()
    }
    evidence |= {
        "earlier/healthy.json": str(earlier_run.healthy),
        "report_comparison.json": found.judged.report,
    }
    if comparison.all_findings:
        evidence["findings_comparison.json"] = comparison.all_findings
    baselines.emit(
        BaselineCompared(
            key="comparison", message=comparison.in_words(), comparison=comparison, evidence=evidence
        )
    )


def _other_version(baselines: Baselines, earlier_run: BaselineRun) -> list[str]:
    """Only the referee that took the captures matters: today's referees judge both runs' captures."""
    arm, made = baselines.plan.arm, earlier_run.provenance
    today = arm.referee.name, baselines.referees.of(arm).executable().version
    if made is None or (made.referee, made.referee_version) == today:
        return []
    return [f"its captures were taken by {made.referee}, version {made.referee_version or 'unknown'}"]
