"""A sweep's steps. Throwaway substrates take their cases in batches, side by side; a rig, one at a time."""

import math
from typing import Any

from faultwright.errors import Unproved
from faultwright.grading import sweep as scoring
from faultwright.protocol.stored import BaselineCaptures
from faultwright.protocol.workflow import Assignment, Step, StepRequest, StepResult
from faultwright.records.events import Case, Event
from faultwright.records.run import tally
from faultwright.wording import clip, count
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.steps import baseline
from faultwright_worker.lab.steps.baseline import Baseline
from faultwright_worker.lab.sweep.case import CaseRun
from faultwright_worker.lab.sweep.choose import choose_cases, recorded_cases

_BATCH = 8
_ROUND = 400
"""Cases between two points at which the workflow may continue as new."""
_SKIPS_LISTED = 2000
_SCORE = Step(activity="score", path="sweep/score", words="score the sweep")


def choose(run: RunContext, call: StepRequest) -> StepResult:
    memos, yardstick = run.ledger.memos, baseline.own(run)
    assert yardstick
    if "sweep" not in memos:
        reports = {arm.name: yardstick.judged(arm).report for arm in run.plan.arms}
        cases, skipped = recorded_cases(run) if run.recording else choose_cases(run, yardstick)
        healthy = yardstick.healthy.model_copy(update={"reports": reports}).model_dump_json().encode()
        chosen = Event(
            key=call.step.path,
            type="chosen",
            message=f"sweep: {count(len(cases), 'case')}, {len(skipped)} left out",
            planned=len(cases) * len(run.plan.arms),
            skipped=skipped[:_SKIPS_LISTED],
            evidence={"sweep.json": run.station.evidence.put(healthy)},
        )
        dumped = [case.model_dump(mode="json", exclude_defaults=True) for case in cases]
        run.ledger.write(
            "memo", key="sweep", value={"cases": dumped, "event": chosen.model_dump(mode="json")}
        )
    chosen = Event(**memos["sweep"]["event"])
    run.tell(chosen)
    if not chosen.planned:
        why = f". {chosen.skipped[0].entity}: {chosen.skipped[0].reason}" if chosen.skipped else ""
        raise Unproved(f"the sweep has no case{why}")
    return _after(run, 0)


def case(run: RunContext, call: StepRequest) -> StepResult:
    assignment = Assignment(**run.ledger.memos["sweep"]["cases"][call.step.number - 1])
    _, onward = CaseRun(run, call, assignment, _yardstick(run, _healthy(run))).carry_out()
    return _after(run, call.step.number) if onward else StepResult(next=_SCORE)


def batch(run: RunContext, call: StepRequest) -> StepResult:
    """On a session of its own, on any host."""
    assert call.step.healthy
    for arm in run.plan.arms:
        found, first = run.referee(arm).executable().fingerprint, call.step.referees[arm.name]
        # One release's file differs between hosts, if only in the path of its interpreter.
        elsewhere = run.station.name != run.job.host and _release(found) == _release(first)
        if found != first and not elsewhere:
            raise Unproved(f"the referee {arm.referee.name} was {first} for the baseline, and is now {found}")
    yardstick = _yardstick(run, call.step.healthy)
    for assignment in call.step.cases:
        CaseRun(run, call, assignment, yardstick).carry_out()
    return StepResult()


def gather(run: RunContext, call: StepRequest) -> StepResult:
    brief = [case.model_dump(mode="json", exclude_defaults=True) for case in call.gathered]
    run.ledger.write("memo", key=f"round-{call.step.number}", value=brief)
    return _after(run, call.step.number)


def score(run: RunContext, call: StepRequest) -> StepResult:
    sweep, memos = run.plan.scenario.sweep, run.ledger.memos
    assert sweep
    kept = [value for key, value in memos.items() if key.startswith(("case-", "round-")) and "/" not in key]
    cases = sorted((Case(**each) for value in kept for each in value), key=lambda each: each.number)
    total = tally(cases)
    words = f"{total.caught} of {count(total.cases, 'case')} caught"
    run.tell(Event(key=call.step.path, type="scored", message=words, score=total))
    cut_short = total.cases < memos["sweep"]["event"]["planned"]
    mismatch = scoring.shortfall(cases, None if cut_short else sweep.minimum)
    if cut_short and not mismatch:
        raise Unproved(f"only {total.cases} of the sweep's cases have a result")
    return StepResult(mismatch=mismatch, complete=True, reason=f"{words}, with no false alarm")


def _after(run: RunContext, done: int) -> StepResult:
    cases: list[dict[str, Any]] = run.ledger.memos["sweep"]["cases"]
    if done == len(cases):
        return StepResult(next=_SCORE)
    throwaway = run.plan.tier.self_contained and not run.rig and run.plan.scenario.on_mismatch == "continue"
    if not (throwaway or run.recording):
        words = clip(f"case {done + 1} of {len(cases)}: {cases[done]['fault']} {cases[done]['entity']}", 150)
        return StepResult(next=Step(activity="case", path=f"case-{done + 1}", words=words, number=done + 1))
    end = min(done + _ROUND, len(cases))
    # Small enough that every lane has several, so that none is left working alone for long.
    size = max(1, min(_BATCH, math.ceil((end - done) / (4 * sum(run.job.lanes.values() or [1])))))
    batches = [
        Step(
            activity="batch",
            path=f"batch-{first + 1}",
            words=f"cases {first + 1} to {min(first + size, end)} of {len(cases)}",
            cases=[Assignment(**each) for each in cases[first : min(first + size, end)]],
            healthy=_healthy(run),
            referees=run.ledger.referees,
        )
        for first in range(done, end, size)
    ]
    words = f"cases {done + 1} to {end} of {len(cases)}"
    return StepResult(
        batches=batches, next=Step(activity="gather", path=f"sweep/gather-{end}", words=words, number=end)
    )


def _release(fingerprint: str) -> str:
    return fingerprint.rpartition(", file ")[0]


def _healthy(run: RunContext) -> str:
    return str(run.ledger.memos["sweep"]["event"]["evidence"]["sweep.json"])


def _yardstick(run: RunContext, digest: str) -> Baseline:
    return Baseline(run, "baseline", BaselineCaptures.model_validate_json(run.station.fetch(digest)))
