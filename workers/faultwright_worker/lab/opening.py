"""The steps before the first phase. What cannot be graded is found here, and perturbs nothing."""

from faultwright.actions import Inject
from faultwright.contracts import Call, Step, StepResult
from faultwright.errors import Refusal, count
from faultwright.record import Event, Provenance
from faultwright.scenario.rehearsal import inspect, rehearse
from faultwright_worker.lab.interruptions import Unfit
from faultwright_worker.lab.run import LabRun
from faultwright_worker.lab.wiring import CommandFailed


def prepare(run: LabRun, call: Call) -> StepResult:
    plan, arm = run.plan, run.plan.arm
    rehearse(plan)
    for phase in plan.phases:
        if isinstance(phase.action, Inject):
            with plan.document.at((*phase.where, "action", "inject")):
                run.wiring.check(phase.action.fault)
    run.wiring.check_program("the rig's restore command", run.limits.restore)
    found = run.referee(arm).executable()
    provenance = Provenance(
        tier=plan.tier.name,
        referee=arm.referee.name,
        mode=arm.mode,
        referee_path=str(found.path),
        referee_version=found.version,
        verticals={each.name: each.version for each in run.station.catalog.verticals},
        phases=len(plan.phases),
        captures=sum(phase.captures for phase in plan.phases),
    )
    message = (
        f"{count(provenance.phases, 'phase')} on the {plan.tier.name} tier, "
        f"judged by {arm.referee.name} in {arm.mode} mode"
    )
    run.tell(Event(key="prepare", type="prepared", message=message, provenance=provenance))
    referees = {arm.referee.name: found.fingerprint}
    return StepResult(
        next=Step(activity="open", path="open", words=f"open the {plan.tier.name} tier", referees=referees)
    )


def open_session(run: LabRun, call: Call) -> StepResult:
    plan = run.plan
    if health := run.limits.health:
        try:
            run.wiring.repeatable("its health command", health)
        except CommandFailed as failure:
            raise Unfit(f"rig {run.job.rig!r} is not healthy: {failure}") from failure
    try:
        session = run.session
    except Refusal as refusal:
        raise plan.document.error(("substrate",), str(refusal)) from refusal
    if run.rig or not plan.tier.self_contained:
        reading = inspect(plan, session, run.injector.check)
        run.ledger.write("inspected", reading=reading)
    tell_facts(run, "open", None)
    return StepResult()


def tell_facts(run: LabRun, path: str, phase: int | None) -> None:
    if facts := {key: run.redact.text(value)[:200] for key, value in run.session.facts().items()}:
        message = ", ".join(f"{key} {value}" for key, value in facts.items())
        run.tell(Event(key=f"{path}/facts", type="facts", message=message, phase=phase, facts=facts))
