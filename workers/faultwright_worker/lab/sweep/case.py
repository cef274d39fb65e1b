"""One case of a sweep: inject, capture, judge against the healthy baseline, undo, and confirm the undo."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from faultwright.errors import Refusal, Unproved
from faultwright.grading import sweep as scoring
from faultwright.plugins.substrate import Verb
from faultwright.protocol.workflow import Assignment, StepRequest
from faultwright.records.events import Capture, Case, Event, Stimulus
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip
from faultwright_worker.lab.journal.state import Intent, Sample
from faultwright_worker.lab.referee.commands import together
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Fenced, Stopped, Tampered
from faultwright_worker.lab.steps import read_back
from faultwright_worker.lab.steps.baseline import Baseline, suffix
from faultwright_worker.lab.steps.capture import take
from faultwright_worker.lab.steps.inject import unsettled
from faultwright_worker.lab.steps.judge import goes_on


class CaseRun:
    """The journal has each part of it, so a retry does only what is left."""

    def __init__(
        self, run: RunContext, call: StepRequest, assignment: Assignment, yardstick: Baseline
    ) -> None:
        self._run, self._call, self._assignment, self._yardstick = run, call, assignment, yardstick
        self._path = f"case-{assignment.number}"
        self._touched = [assignment.address] if assignment.address else []

    def carry_out(self) -> tuple[list[Case], bool]:
        """Each arm's result, and whether the sweep goes on."""
        run, memos = self._run, self._run.ledger.memos
        if self._path not in memos:
            cases = self._cases()
            run.ledger.write("memo", key=self._path, value=[case.model_dump(mode="json") for case in cases])
        cases = [Case(**case) for case in memos[self._path]]
        self._tell(cases)
        then, onward = run.plan.scenario.on_mismatch, True
        if (
            (wrong := next(filter(scoring.is_mismatch, cases), None))
            and then != "continue"
            and not run.recording
        ):
            if f"{self._path}/onward" not in memos:
                words = f"{wrong.title}: " + (
                    f"false alarm on {wrong.false_alarms[0]}" if wrong.false_alarms else "missed"
                )
                onward = then == "ask" and goes_on(self._call, f"{self._path}/ask", words)
                run.ledger.write("memo", key=f"{self._path}/onward", value=onward)
            onward = memos[f"{self._path}/onward"]
        if intent := run.ledger.intents.get(f"{self._path}/inject"):
            self._undo(intent)
        return cases, onward

    def _cases(self) -> list[Case]:
        run, assignment = self._run, self._assignment
        fault = (
            run.station.catalog.verb(assignment.verb).model_validate(assignment.parameters)
            if assignment.verb
            else None
        )
        aliases = list(fault.introduces()) if fault else self._recorded_aliases()
        self._touched += aliases
        captures, stimulus = assignment.captures, assignment.stimulus
        try:
            if fault and not run.recording:
                captures, stimulus = self._provoke(fault)
            if not captures:
                raise Unproved("it has no recorded capture")
            found = together(partial(self._judge, captures, stimulus), partial(self._validate, captures))
        except (Fenced, Tampered):
            raise
        except (Unproved, Refusal) as problem:
            intent = run.ledger.intents.get(f"{self._path}/inject")
            if not run.plan.tier.self_contained and intent and not intent.done:
                raise  # What is on the rig is not known, so no later case could be trusted.
            detail = clip(run.redact.text(str(problem)), 400)
            found = [{"result": "incomplete", "detail": detail}] * len(run.plan.arms)
        sweep = run.plan.scenario.sweep
        assert sweep
        shared = assignment.model_dump(include={"number", "entity", "address", "fault"})
        shared["aliases"] = aliases
        known = sweep.knows_miss(assignment.fault, assignment.entity, assignment.address)
        return [
            Case(**shared, **result, arm=arm.label, known=known, stimulus=stimulus, captures=captures)
            for arm, result in zip(run.plan.arms, found, strict=True)
        ]

    def _recorded_aliases(self) -> list[str]:
        recording = self._run.recording
        assert recording and recording.run.scorecard
        cases = recording.run.scorecard.results
        return next(each.aliases for each in cases if each.number == self._assignment.number)

    def _provoke(self, fault: Verb[Any]) -> tuple[list[Capture], Stimulus]:
        run = self._run
        intent = run.injector.inject(f"{self._path}/inject", None, fault, self._call.decision)
        self._settle(intent)
        first = self._yardstick.samples[-1].number + 1
        how_many = next(each.captures for each in run.plan.faults if each.name == self._assignment.fault)
        captures = []
        for number in range(first, first + how_many):
            key = f"{self._path}/capture-{number}"
            if key not in run.ledger.memos:
                taken = take(run, number, [run.injector.fault(intent)])
                run.ledger.write("memo", key=key, value=taken.model_dump(mode="json"))
            captures.append(Capture(**run.ledger.memos[key]))
        return captures, Stimulus(read_back=read_back.read_back(run, intent), fetched=captures[-1].fetched)

    def _validate(self, captures: Sequence[Capture]) -> None:
        for capture in captures:
            self._run.referee(self._run.plan.arm).validate(Sample.of(capture))

    def _judge(self, captures: Sequence[Capture], stimulus: Stimulus) -> list[dict[str, Any]]:
        samples = [*self._yardstick.samples, *map(Sample.of, captures)][-self._run.plan.phases[0].window :]
        return [self._judge_arm(arm, samples, stimulus) for arm in self._run.plan.arms]

    def _judge_arm(self, arm: Arm, samples: Sequence[Sample], stimulus: Stimulus) -> dict[str, Any]:
        found, counted = self._yardstick.measure(arm, samples, hide=True)
        entity = self._assignment.entity
        subjects = arm.paired(self._yardstick.judged(arm).verdict.report).get(entity, ())
        result = scoring.classify(counted, entity, [*self._touched, *subjects], stimulus, arm.key)
        return {**result, "report": found.report}

    def _undo(self, intent: Intent) -> None:
        run, injector = self._run, self._run.injector
        if not intent.done:
            run.ledger.write("undone", paths=[intent.path])
            run.session.restore(())
            return
        injector.undo(f"{self._path}/undo", None, [intent], self._call.decision)
        if f"{self._path}/undone" in run.ledger.memos:
            return
        if undoing := run.ledger.intents.get(f"{self._path}/undo/{intent.path}"):
            self._settle(undoing)
        name = self._assignment.address or self._assignment.entity
        if (presence := run.session.observe(name).presence) != "reading":
            raise Unproved(f"after undoing `{intent.done.description}`, {name} is {presence}")
        run.ledger.write("memo", key=f"{self._path}/undone", value=True)

    def _settle(self, intent: Intent) -> None:
        if self._run.stopping.wait(unsettled(self._run, intent)):
            raise Stopped

    def _tell(self, cases: list[Case]) -> None:
        folder = f"cases/{self._assignment.number}"
        evidence = {f"{folder}/capture_{each.number:03}.json": each.digest for each in cases[0].captures}
        for arm, case in zip(self._run.plan.arms, cases, strict=True):
            if case.report:
                evidence[f"{folder}/report{suffix(self._run, arm)}.json"] = case.report
        message = "; ".join(
            f"{case.title}: {case.result}" + (", with a false alarm" if case.false_alarms else "")
            for case in cases
        )
        self._run.tell(Event(key=self._path, type="case", message=message, cases=cases, evidence=evidence))
