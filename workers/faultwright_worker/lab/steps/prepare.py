"""The first step. It finds the referees, and refuses a run that could never be graded. It injects nothing."""

from collections.abc import Mapping

from faultwright.plugins.evaluator import Evaluator
from faultwright.protocol.step_outcome import Proceed
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.records.event_types import GateJudged, RunPrepared
from faultwright.records.events import Gate, Provenance
from faultwright.records.wire import updated
from faultwright.wording import count, listing
from faultwright_worker.lab.processes.executables import Executable
from faultwright_worker.lab.steps.context import SetupContext
from faultwright_worker.lab.steps.open import opening_step


def prepare(context: SetupContext, request: StepRequest) -> Proceed:
    plan = context.substrate.plan
    context.substrate.check()
    found = {arm.name: context.referees.of(arm).executable(recent=True) for arm in plan.arms}
    _report_provenance(context, found)
    for arm in plan.arms:
        if isinstance(arm.referee, Evaluator):
            context.referees.of(arm).check_configs()
    referees = {name: executable.fingerprint for name, executable in found.items()}
    if plan.gates:
        return Proceed(Step(activity="gate", path="gate", words="test the referee", referees=referees))
    if plan.gates == ():
        message = f"no gate: {plan.arm.referee.name} brings no anchors, and the scenario has none"
        context.emit(GateJudged(key="gate", message=message, gate=Gate(state="no_anchors")))
    return Proceed(opening_step(context.substrate, referees))


def _report_provenance(context: SetupContext, found: Mapping[str, Executable]) -> None:
    plan = context.substrate.plan
    provenance = Provenance(
        tier=plan.tier.name,
        referee="",
        mode="",
        referee_path="",
        verticals={each.name: each.version for each in context.catalog.verticals},
        phases=len(plan.phases),
        captures=plan.captures,
        arms={
            each.name: f"{found[each.name].version or each.referee.name} in {each.mode} mode"
            for each in plan.arms
            if each.label
        },
    )
    by = "with no referee"
    if plan.arms:
        arm, program = plan.arm, found[plan.arm.name]
        provenance = updated(
            provenance,
            referee=arm.referee.name,
            mode=arm.mode,
            referee_path=str(program.path),
            referee_version=program.version,
        )
        by = f"judged by {listing(provenance.arms) or f'{arm.referee.name} in {arm.mode} mode'}"
    what = "a sweep" if plan.faults else count(provenance.phases, "phase")
    message = f"{what} on the {plan.tier.name} tier, {by}"
    context.emit(RunPrepared(key="prepare", message=message, provenance=provenance))
