"""Proves that the referee discriminates, on a throwaway substrate, before anything real is injected."""

import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal, Unproved
from faultwright.grading import verdict as grading
from faultwright.grading.verdict import Verdict
from faultwright.plugins.substrate import Context, Session
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.records.events import Event, Gate
from faultwright.scenario.expectations import Findings, RefereeExpectation
from faultwright.scenario.planning.gate import PlannedGate
from faultwright.system.clock import now
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.referee.commands import together
from faultwright_worker.lab.referee.tamper_check import fingerprint, first_change
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Tampered
from faultwright_worker.lab.steps.prepare import opening_step


def gate(run: RunContext, call: StepRequest) -> StepResult:
    for planned in run.plan.gates or ():
        with tempfile.TemporaryDirectory(dir=run.folder / "work") as folder:
            _Trial(run, _on_copies(planned, Path(folder))).hold(Path(folder))
    message = "gate: the referee is silent on the clean anchor and fires on the faulty one"
    run.tell(Event(key="gate", type="gate", message=message, gate=Gate(state="passed")))
    return StepResult(next=opening_step(run, call.step.referees))


def _on_copies(planned: PlannedGate, folder: Path) -> PlannedGate:
    """A vertical's anchors lie in its installation, which no referee may spoil for later runs."""
    copies = []
    for number, path in enumerate(planned.arm.paths, 1):
        copy = folder / f"config-{number}" / path.name
        copy.parent.mkdir()
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
        copies.append(str(copy))
    return replace(planned, arm=replace(planned.arm, configs=tuple(copies))) if copies else planned


class _Trial:
    def __init__(self, run: RunContext, planned: PlannedGate) -> None:
        self._run, self._planned = run, planned
        self._calls = replace(run.referee(planned.arm), check_untouched=self._check_untouched)
        self._configs = fingerprint(planned.arm.paths)
        self._samples: list[Sample] = []

    def hold(self, folder: Path) -> None:
        planned, anchor = self._planned, "clean"
        try:
            with closing(planned.tier.session(planned.setup, Context(folder, planned.arm.paths))) as session:
                self._expect(RefereeExpectation(exit=0), self._verdict(session, 1), "it did not stay silent")
                anchor = "faulty"
                names = [session.require(name).name for name in planned.fault.targets()]
                planned.fault.check(session)
                before = planned.fault.remember(session)
                planned.fault.apply(session, before)
                if planned.fault.landed(session, before) is False:
                    raise Refusal("its fault does not show on the substrate")
                verdict = self._verdict(session, planned.captures)
                verdict = grading.normalise_subjects(verdict, names, planned.arm.key)
                findings = Findings(names=tuple(names)) if names else None
                self._expect(RefereeExpectation(exit=1, findings=findings), verdict, "it did not fire")
        except (Unproved, Refusal) as problem:
            which = f" for {planned.arm.label}" if planned.arm.label else ""
            reason = self._run.redact.text(f"the gate failed{which} on the known-{anchor} anchor: {problem}")
            self._run.tell(
                Event(key="gate", type="gate", message=reason, gate=Gate(state="failed", anchor=anchor))
            )
            raise Unproved(reason) from problem

    def _check_untouched(self) -> None:
        self._run.check_untouched()
        if changed := first_change(self._configs, fingerprint(self._planned.arm.paths)):
            raise Tampered(f"the referee changed its config {Path(changed).name}, which it was only to read")

    def _verdict(self, session: Session[Any], captures: int) -> Verdict:
        samples = self._samples
        for _ in range(captures):
            digest, is_partial = self._calls.capture(session.endpoint(len(samples) + 1))
            samples.append(Sample(len(samples) + 1, digest, now(), is_partial))
        validations = [partial(self._calls.validate, sample) for sample in samples[-captures:]]
        return together(
            partial(self._calls.judge, samples, samples[0]), lambda: [each() for each in validations]
        ).verdict

    def _expect(self, expected: RefereeExpectation, verdict: Verdict, otherwise: str) -> None:
        if mismatches := grading.grade(expected, verdict):
            raise Unproved(f"{otherwise} ({mismatches[0]})")
