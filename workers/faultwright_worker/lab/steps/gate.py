"""The gate tests the referee before anything real is injected.

The referee must tell a healthy throwaway substrate from a faulty one. These two are the anchors. Each is
run and graded as an ordinary phase, which the run document does not list.
"""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from faultwright.errors import Refusal, Unproved
from faultwright.protocol.step_outcome import Proceed
from faultwright.protocol.workflow import StepRequest
from faultwright.records.event_types import GateJudged
from faultwright.records.events import Anchor, Gate
from faultwright.scenario.expectations import Expect, Findings, RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.gate import PlannedGate
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.event_sink import discard
from faultwright_worker.lab.journal.file import LinesInMemory
from faultwright_worker.lab.journal.injector import Injector, NoLock
from faultwright_worker.lab.journal.state import Journal, Sample
from faultwright_worker.lab.judging.capture_log import RunLog
from faultwright_worker.lab.judging.grader import arm_suffix
from faultwright_worker.lab.referee.commands import Referees
from faultwright_worker.lab.referee.scrapers import Scrapers
from faultwright_worker.lab.referee.tamper_check import TamperCheck
from faultwright_worker.lab.referee.verdicts import CountedVerdict
from faultwright_worker.lab.sources.live_captures import LiveSource
from faultwright_worker.lab.sources.recovery import RecoveryWatch
from faultwright_worker.lab.sources.session import SessionOpener
from faultwright_worker.lab.step_order import LAYOUTS, PLAN_VERSION
from faultwright_worker.lab.steps.context import PhaseContext, SetupContext
from faultwright_worker.lab.steps.judge import stimulus_of, while_validating
from faultwright_worker.lab.steps.open import opening_step
from faultwright_worker.lab.steps.whole_phase import run_until_judging


def gate(context: SetupContext, request: StepRequest) -> Proceed:
    evidence: dict[str, str] = {}
    for planned in context.substrate.plan.gates or ():
        with tempfile.TemporaryDirectory(dir=context.scratch) as folder:
            copied = _with_copied_configs(planned, Path(folder))
            _Anchors(context, request, copied, evidence).check(Path(folder))
    message = "gate: the referee is silent on the clean anchor and fires on the faulty one"
    context.emit(GateJudged(key="gate", message=message, gate=Gate(state="passed"), evidence=evidence))
    return Proceed(opening_step(context.substrate, request.step.referees))


def _with_copied_configs(planned: PlannedGate, folder: Path) -> PlannedGate:
    """A vertical's anchors are part of its installation, which no referee may spoil for later runs."""
    copies = []
    for number, path in enumerate(planned.arm.paths, 1):
        copy = folder / f"config-{number}" / path.name
        copy.parent.mkdir()
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
        copies.append(str(copy))
    return replace(planned, arm=replace(planned.arm, configs=tuple(copies))) if copies else planned


@dataclass(frozen=True)
class _AnchorVerdicts:
    """No baseline hides a finding here, or the clean anchor could never fail."""

    referees: Referees

    def verdict(
        self, arm: Arm, phase: PlannedPhase, expected: RefereeExpectation, samples: Sequence[Sample]
    ) -> CountedVerdict:
        found = self.referees.of(arm).judge(samples, samples[0])
        return CountedVerdict(found, found.verdict, arm.paired(found.verdict.report))


class _Anchors:
    """One arm's two anchors. Their captures and reports are added to `evidence`."""

    def __init__(
        self, context: SetupContext, request: StepRequest, planned: PlannedGate, evidence: dict[str, str]
    ) -> None:
        self._context, self._request, self._planned = context, request, planned
        self._scrapers = Scrapers(context.scratch / "gate")
        self._evidence, plan = evidence, context.substrate.plan
        self._folder = "gate" + arm_suffix(
            plan, next(arm for arm in plan.arms if arm.name == planned.arm.name)
        )
        configs = TamperCheck.of_configs(planned.arm.paths, shown=lambda path: Path(path).name)
        self._referees = replace(context.referees, tamper_checks=[*context.referees.tamper_checks, configs])

    def check(self, folder: Path) -> None:
        """Raises `Unproved`, after an event that names the anchor which failed."""
        planned = self._planned
        anchor: Anchor = "clean"
        clean = self._phase(1, anchor, RefereeExpectation(exit=0))
        try:
            injector = self._connect(self._plan(clean), folder)
            with closing(injector.binder.session) as session, closing(self._scrapers):
                self._require(injector, self._plan(clean), "it did not stay silent")
                anchor = "faulty"
                injector.binder.check(planned.fault, undone=False)
                names = tuple(session.require(name).name for name in planned.fault.targets())
                expected = RefereeExpectation(exit=1, findings=Findings(names=names) if names else None)
                faulty = replace(
                    self._phase(2, anchor, expected),
                    actions=(planned.fault,),
                    stimulus=2,
                    captures=planned.captures,
                    captures_before=1,
                )
                self._require(injector, self._plan(clean, faulty), "it did not fire")
        except (Unproved, Refusal) as problem:
            which = f" for {planned.arm.label}" if planned.arm.label else ""
            reason = self._context.redact.text(
                f"the gate failed{which} on the known-{anchor} anchor: {problem}"
            )
            failed = Gate(state="failed", anchor=anchor)
            self._context.emit(GateJudged(key="gate", message=reason, gate=failed, evidence=self._evidence))
            raise Unproved(reason) from problem

    def _phase(self, number: int, anchor: str, expected: RefereeExpectation) -> PlannedPhase:
        return PlannedPhase(
            number=number,
            where=("gate",),
            unlisted_as=f"anchor-{anchor}",
            window=1 + self._planned.captures,
            expect=Expect(referee=expected),
        )

    def _plan(self, *phases: PlannedPhase) -> Plan:
        planned, plan = self._planned, self._context.substrate.plan
        return replace(
            plan, tier=planned.tier, setup=planned.setup, arms=(planned.arm,), phases=phases, faults=()
        )

    def _connect(self, plan: Plan, folder: Path) -> Injector:
        context = self._context
        opener = SessionOpener(
            tier=plan.tier,
            setup=plan.setup,
            configs=plan.paths,
            folder=folder,
            catalog=context.catalog,
            lock=NoLock(),
            clock=context.clock,
            redact=context.redact,
            emit=discard,
        )
        journal = Journal.create(LinesInMemory(), plan=PLAN_VERSION, layout=None, equipment=[], referees={})
        return opener.injector(journal, resumed=False)

    def _require(self, injector: Injector, plan: Plan, otherwise: str) -> None:
        """Run the plan's last phase, and raise `Unproved` unless its expectation holds."""
        order, phase = LAYOUTS[PLAN_VERSION](plan), plan.phases[-1]
        source = LiveSource(
            order=order,
            connect=lambda: injector,
            watched=(),
            recovery=RecoveryWatch(),
            scrapers=self._scrapers,
            redact=self._context.redact,
            emit=discard,
        )
        context = PhaseContext(
            order=order,
            source=source,
            log=RunLog(injector.journal),
            verdicts=_AnchorVerdicts(self._referees),
            referees=self._referees,
            clock=self._context.clock,
            emit=discard,
        )
        run_until_judging(context, self._request, phase)
        folder = f"{self._folder}/{phase.path}"
        for sample in context.log.of_phase(phase):
            self._evidence |= sample.stored().evidence(folder)
        stimulus = stimulus_of(context, phase)
        [graded] = while_validating(context, lambda: list(context.grader.grade_arms(phase, stimulus)))
        self._evidence[f"{folder}/report.json"] = graded.report
        if graded.grade.mismatches:
            raise Unproved(f"{otherwise} ({graded.grade.mismatches[0]})")
        if graded.grade.problem:
            raise Unproved(graded.grade.problem)
