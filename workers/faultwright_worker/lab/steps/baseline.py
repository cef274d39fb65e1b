"""The healthy captures that verdicts are measured against: this run's, or an earlier run's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Unproved
from faultwright.grading import baseline
from faultwright.grading.verdict import Verdict
from faultwright.protocol.stored import BaselineCaptures
from faultwright.records.events import Capture, Comparison, Event
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.referee.commands import Judged, flags
from faultwright_worker.lab.run_context import RunContext

_LISTED = 50


@dataclass(frozen=True)
class Baseline:
    """One set of healthy captures. Each arm judges them once, and the journal keeps its report."""

    run: RunContext
    name: str
    healthy: BaselineCaptures

    @property
    def samples(self) -> list[Sample]:
        return [Sample.of(capture) for capture in self.healthy.captures]

    def judged(self, arm: Arm) -> Judged:
        run, key = self.run, f"{self.name}/{arm.name}"
        if key not in run.reports:
            calls, samples = run.referee(arm), self.samples
            if digest := self.healthy.reports.get(arm.name) or run.ledger.memos.get(key):
                found = calls.recall(digest, samples)
            else:
                found = calls.judge(samples, samples[-1])
                run.ledger.write("memo", key=key, value=found.report)
                evidence = {f"report_{self.name}{suffix(run, arm)}.json": found.report}
                run.tell(
                    Event(
                        key=f"{key}/report", type="output", message="judged the baseline", evidence=evidence
                    )
                )
            baseline.check_usable(found.verdict)
            run.reports[key] = found
        return run.reports[key]

    def measure(self, arm: Arm, samples: Sequence[Sample], *, hide: bool) -> tuple[Judged, Verdict]:
        """What the referee said of these captures, and what counts of it."""
        healthy = self.judged(arm) if hide else None
        found = (
            healthy
            if healthy and list(samples) == self.samples
            else self.run.referee(arm).judge(samples, self.samples[-1])
        )
        return found, baseline.since(found.verdict, healthy.verdict) if healthy else found.verdict


def suffix(run: RunContext, arm: Arm) -> str:
    """Tells arms apart in the names of evidence."""
    return f"_arm_{run.plan.arms.index(arm) + 1}" if arm.label else ""


def window(run: RunContext, phase: PlannedPhase, last: int) -> list[Sample]:
    """The captures that the referee is handed, up to number `last`."""
    return run.ledger.samples[max(0, last - phase.window) : last]


def own(run: RunContext, *, first: bool = False) -> Baseline | None:
    """The healthy phase up to its last whole capture or, for judging that phase in time, its `first`."""
    phase = run.plan.healthy
    if phase is None or not (taken := _taken(run, phase)):
        return None
    whole = [each for each in taken if not each.partial] or taken
    first = phase.captures > 1 and (first or len(taken) < phase.captures)
    last, name = (whole[0].number, "first") if first else (whole[-1].number, "baseline")
    captures = [
        Capture(number=s.number, digest=s.digest, at=s.at, partial=s.partial)
        for s in window(run, phase, last)
    ]
    return Baseline(run, name, BaselineCaptures(captures=captures))


def earlier(run: RunContext) -> Baseline | None:
    if not (run.earlier and run.earlier.healthy):
        return None
    return Baseline(
        run, "earlier", BaselineCaptures.model_validate_json(run.station.fetch(run.earlier.healthy))
    )


def measure(
    run: RunContext, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, last: int
) -> tuple[Judged, Verdict]:
    samples, hide = window(run, phase, last), run.plan.hides(phase, expected)
    healthy = run.plan.healthy
    if expected.baseline is not False and (yardstick := earlier(run)):
        found, counted = yardstick.measure(arm, samples, hide=True)
        if counted.hidden and healthy and phase.number > healthy.number and not arm.capabilities.compares:
            counted = baseline.since(found.verdict, _unfixed(run, arm, yardstick))
        return found, counted
    first = phase is healthy and expected.throughout
    if (hide or arm.capabilities.compares) and (yardstick := own(run, first=first)):
        return yardstick.measure(arm, samples, hide=True)
    found = run.referee(arm).judge(samples, None)
    return found, found.verdict


def paired(
    run: RunContext, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, found: Judged
) -> Mapping[str, Sequence[str]]:
    """Only the baseline can still say what the referee took an entity for that is now gone."""
    healthy, now = run.plan.healthy, arm.paired(found.verdict.report)
    if phase is healthy or not (run.plan.hides(phase, expected) and (tonight := own(run))):
        return now
    return {**now, **arm.paired(tonight.judged(arm).verdict.report)}


def _unfixed(run: RunContext, arm: Arm, before: Baseline) -> Verdict:
    """The earlier verdict, less what was fixed since: a fault that brings such a finding back is news."""
    tonight, verdict = own(run), before.judged(arm).verdict
    assert tonight
    fixed = baseline.beyond(verdict.report.findings, tonight.judged(arm).verdict.report.findings)
    left = baseline.beyond(verdict.report.findings, fixed)
    return replace(verdict, report=replace(verdict.report, findings=tuple(left)))


def is_own_measure(run: RunContext, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation) -> bool:
    """Whether the expectation compares captures with themselves, and so can hardly fail."""
    if phase is not run.plan.healthy:
        return False
    if expected.throughout and sum(not each.partial for each in _taken(run, phase)) > 1:
        return False
    if run.earlier and run.earlier.healthy and expected.baseline is not False:
        return False
    return run.plan.hides(phase, expected) or arm.capabilities.compares


def _taken(run: RunContext, phase: PlannedPhase) -> list[Sample]:
    return run.ledger.samples[phase.captures_before : phase.captures_before + phase.captures]


def check_before_faults(run: RunContext) -> None:
    """Judge the baseline for the arms that will need it, so that a useless one costs no injection."""
    plan, tonight = run.plan, own(run)
    assert tonight and plan.healthy
    later = {each.where: each for each in plan.phases[plan.healthy.number :]}.values()
    for arm in plan.arms:
        wanted = [(each, each.expect.of(arm.name)) for each in later if each.expect]
        if plan.faults or any(expected and plan.hides(each, expected) for each, expected in wanted):
            found = tonight.judged(arm)
            if not (plan.healthy.expect and plan.healthy.expect.of(arm.name)):
                judgement = found.describe(arm, baseline.since(found.verdict, found.verdict))
                run.tell(
                    Event(
                        key=f"baseline/{arm.name}/verdict",
                        type="verdict",
                        message=f"{arm.label or 'the referee'} judged the baseline: {judgement.in_words()}",
                        phase=plan.healthy.number,
                        judgement=judgement,
                    )
                )


def close_healthy_phase(run: RunContext) -> None:
    """Keep its captures for later runs, and say what has changed since the earlier one."""
    tonight = own(run)
    assert tonight
    if tonight.samples[-1].partial:
        if run.earlier and run.earlier.healthy:
            raise Unproved(
                f"the healthy capture is partial, so it cannot be held against run {run.earlier.run}"
            )
        return
    digest = run.station.evidence.put(tonight.healthy.model_dump_json().encode())
    run.tell(
        Event(
            key="healthy",
            type="output",
            message="kept the healthy captures",
            evidence={"healthy.json": digest},
        )
    )
    if not (run.earlier and (before := earlier(run))):
        return
    arm = run.plan.arm
    found, counted = before.measure(arm, tonight.samples, hide=True)
    if found.verdict.exit_code == 2:
        raise Unproved(f"the referee could not compare the healthy phase with run {run.earlier.run} (exit 2)")
    new = [each for each in counted.report.findings if not each.note]
    gone = baseline.beyond(before.judged(arm).verdict.report.findings, found.verdict.report.findings)
    fixed = [each for each in gone if not each.note]
    comparison = Comparison(
        run=run.earlier.run,
        facts=run.earlier.facts,
        new=flags(new, _LISTED),
        fixed=flags(fixed, _LISTED),
        new_count=len(new),
        fixed_count=len(fixed),
    )
    message = comparison.in_words()
    # Naming them keeps them for as long as this run is kept.
    evidence = {f"earlier/capture_{each.number:03}.json": each.digest for each in before.samples}
    evidence |= {"earlier/healthy.json": str(run.earlier.healthy), "report_comparison.json": found.report}
    run.tell(
        Event(key="comparison", type="compared", message=message, comparison=comparison, evidence=evidence)
    )
