"""The steps before the first phase. What cannot be graded is found here, and perturbs nothing."""

from contextlib import suppress

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.builtin.host_actions import Inject
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.events import Comparison, Event, Gate, Provenance
from faultwright.scenario.dry_run import inspect, rehearse
from faultwright.wording import count, listing
from faultwright_worker.lab.host.rig_commands import CommandFailed
from faultwright_worker.lab.processes.executables import Executable
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import RigUnfit
from faultwright_worker.lab.steps import baseline
from faultwright_worker.lab.steps.rejudge_check import check_against_recording


def prepare(run: RunContext, call: StepRequest) -> StepResult:
    plan = run.plan
    if run.recording:
        check_against_recording(run)
    else:
        _check_runnable(run)
    found = {arm.name: run.referee(arm).executable() for arm in plan.arms}
    _tell_provenance(run, found)
    referees = {name: executable.fingerprint for name, executable in found.items()}
    if plan.gates and not run.recording:
        return StepResult(
            next=Step(activity="gate", path="gate", words="test the referee", referees=referees)
        )
    if plan.gates == () and not run.recording:
        message = f"no gate: {plan.arm.referee.name} brings no anchors, and the scenario has none"
        run.tell(Event(key="gate", type="gate", message=message, gate=Gate(state="no_anchors")))
    return StepResult(next=opening_step(run, referees))


def opening_step(run: RunContext, referees: dict[str, str]) -> Step:
    what = (
        f"the recording of run {run.recording.run.id}" if run.recording else f"the {run.plan.tier.name} tier"
    )
    return Step(activity="open", path="open", words=f"open {what}", referees=referees)


def _check_runnable(run: RunContext) -> None:
    plan = run.plan
    rehearse(plan)
    for phase in plan.phases:
        if isinstance(phase.action, Inject):
            with plan.document.at((*phase.where, "action", "inject")):
                run.wiring.check(phase.action.fault)
    run.wiring.check_program("the rig's restore command", run.limits.restore)
    for index, path in enumerate(plan.guards):
        if not path.parent.is_dir():
            raise plan.document.error(
                ("guard", index), f"{path.parent} is not a folder, so nothing is guarded"
            )
    if run.job.baseline and not plan.healthy:
        problem = "a baseline needs a healthy phase to compare. Start with one that has no action"
        raise plan.document.error(("phases", 0), problem)


def _tell_provenance(run: RunContext, found: dict[str, Executable]) -> None:
    plan, arm = run.plan, run.plan.arm
    provenance = Provenance(
        tier=plan.tier.name,
        referee=arm.referee.name,
        mode=arm.mode,
        referee_path=str(found[arm.name].path),
        referee_version=found[arm.name].version,
        verticals={each.name: each.version for each in run.station.catalog.verticals},
        phases=len(plan.phases),
        captures=sum(phase.captures for phase in plan.phases),
        arms={
            each.name: f"{found[each.name].version or each.referee.name} in {each.mode} mode"
            for each in plan.arms
            if each.label
        },
    )
    what = "a sweep" if plan.faults else count(provenance.phases, "phase")
    by = listing(provenance.arms) or f"{arm.referee.name} in {arm.mode} mode"
    message = f"{what} on the {plan.tier.name} tier, judged by {by}"
    run.tell(Event(key="prepare", type="prepared", message=message, provenance=provenance))


def open_session(run: RunContext, call: StepRequest) -> StepResult:
    plan = run.plan
    run.guard()
    if earlier := baseline.earlier(run):
        for arm in plan.arms:
            earlier.judged(arm)
    elif run.earlier:
        comparison = Comparison(run=run.earlier.run, missing=run.earlier.missing)
        run.tell(
            Event(key="comparison", type="compared", message=comparison.in_words(), comparison=comparison)
        )
    if run.recording:
        for position, facts in enumerate(run.recording.run.facts):
            run.tell(
                Event(
                    key=f"facts/{position}",
                    type="output",
                    message="as recorded",
                    phase=facts.phase,
                    facts=facts.values,
                )
            )
        return StepResult()
    if health := run.limits.health:
        try:
            run.wiring.repeatable("its health command", health)
        except CommandFailed as failure:
            raise RigUnfit(f"rig {run.job.rig!r} is not healthy: {failure}") from failure
    try:
        session = run.session
    except Refusal as refusal:
        raise plan.document.error(("substrate",), str(refusal)) from refusal
    if run.rig or not plan.tier.self_contained:
        if not session.enumerable:
            _ask_by_name(run)
        reading = inspect(plan, session, run.injector.check)
        run.ledger.write("inspected", reading=reading)
    tell_facts(run, "open", None)
    return StepResult()


def _ask_by_name(run: RunContext) -> None:
    """So that the session can list those of the scenario's names that it has."""
    expected = (phase.expect.subjects() for phase in run.plan.phases if phase.expect)
    for name in sorted({name for subjects in expected for _, name in subjects}):
        with suppress(FaultwrightError):
            run.session.observe(name)


def tell_facts(run: RunContext, path: str, phase: int | None) -> None:
    if facts := {key: run.redact.text(value)[:200] for key, value in run.session.facts().items()}:
        message = ", ".join(f"{key} {value}" for key, value in facts.items())
        run.tell(Event(key=f"{path}/facts", type="facts", message=message, phase=phase, facts=facts))
