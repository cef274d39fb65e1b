"""Calls a referee to capture, validate and judge. If a call goes wrong, it raises `Unproved`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from faultwright.errors import FaultwrightError, Refusal, Unproved, explain
from faultwright.grading.verdict import Verdict
from faultwright.plugins.evaluator import Evaluator, Scraper, ScrapeRequest
from faultwright.plugins.referee import Arguments, Case, Decline, Monitor, Output, Report
from faultwright.plugins.substrate import Endpoint, Entity, Needs
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.processes.executables import Executable
from faultwright_worker.lab.processes.run import last_words
from faultwright_worker.lab.referee.capture_folder import CaptureFolder, CaptureFolders, Copy
from faultwright_worker.lab.referee.crashes import crashed, tracebacks_before_exit_1
from faultwright_worker.lab.referee.one_shot import OneShot
from faultwright_worker.lab.referee.runner import CallSetup, Runner
from faultwright_worker.lab.referee.verdicts import Judged, report_to_store, stored_report

MAX_CAPTURE = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Referees(CallSetup):
    """What a run needs in order to call the referee of any of its arms."""

    folders: CaptureFolders
    """Kept from step to step."""

    def of(self, arm: Arm) -> "RefereeCalls":
        return RefereeCalls(arm, self)

    def unreported(self) -> "Referees":
        """For calls that are not graded, so that their trouble is not shown as the run's."""
        return replace(self, emit=lambda event: None)


class RefereeCalls:
    def __init__(self, arm: Arm, referees: Referees) -> None:
        self.arm, self._runner = arm, Runner(arm, referees)
        self._evidence, self._redact = referees.host.evidence_cache, referees.redact
        self._scratch, self._folders = referees.scratch, referees.folders

    def executable(self, *, recent: bool = False) -> Executable:
        return self._runner.executable(recent=recent)

    def capture(self, endpoint: Endpoint) -> tuple[str, bool]:
        """The capture's digest, and whether it is partial."""
        self._redact.add(endpoint.secrets.values())

        def attempt(folder: Path) -> tuple[str, bool]:
            out, referee = folder / "capture.json", self.arm.referee
            arguments = referee.capture(endpoint, out)
            output = self._runner.call(
                "capture", arguments, folder, referee.capture_timeout, endpoint.secrets
            )
            if referee.capture_on_stdout:
                out.write_text(output.stdout, encoding="utf-8")
            if output.exit_code == 1 or not out.is_file() or not out.stat().st_size:
                self._runner.fail("capture", f"exited {output.exit_code} and gave no capture", output)
            if out.stat().st_size > MAX_CAPTURE:
                self._runner.fail("capture", f"wrote more than the limit of {MAX_CAPTURE >> 20} MiB", output)
            return self._evidence.put(self._redact.data(out.read_bytes())), output.exit_code == 2

        return self._runner.attempts("capture", self._runner.empty_folder, attempt)

    def check(self, endpoint: Endpoint, entities: Callable[[], Sequence[Entity]]) -> tuple[str, bool]:
        """Like `capture`, for a one-shot monitor. The capture is partial unless it says quiet or alarm."""
        arm, monitor = self.arm, self.arm.referee
        assert isinstance(monitor, Monitor)
        self._redact.add([endpoint.login.password] if endpoint.login else [])

        def attempt(folder: Path) -> Output:
            arguments = monitor.check(endpoint, arm.options, arm.configs)
            return self._runner.call("check", arguments, folder, monitor.capture_timeout)

        taken, unlisted = (
            OneShot(arm, self._runner.attempts("check", self._runner.empty_folder, attempt), ()),
            None,
        )
        try:
            taken = replace(taken, entities=entities())
        except FaultwrightError as error:
            unlisted = error
        try:
            answer = taken.answer()
        except Unproved:
            answer = None  # It is raised again when the capture is judged, against this arm alone.
        if unlisted and answer and answer.exit_code == 1:
            raise Unproved(f"the names in the referee's alarm could not be looked up: {unlisted}")
        digest = self._evidence.put(self._redact.data(taken.narrowed(answer).encode()))
        return digest, answer is None or answer.exit_code == 2

    def scrape(self, scraper: Scraper, request: ScrapeRequest) -> str:
        """Like `capture`, for an evaluator."""

        def endpoint(needs: Needs) -> Endpoint:
            found = request.endpoint(needs)
            self._redact.add([found.login.password] if found.login else [])
            return found

        try:
            capture = scraper.capture(replace(request, endpoint=endpoint))
        except Refusal as refusal:
            raise Unproved(self._redact.text(str(refusal))) from refusal
        if len(capture) > MAX_CAPTURE:
            raise Unproved(f"the referee's capture is larger than the limit of {MAX_CAPTURE >> 20} MiB")
        return self._evidence.put(self._redact.data(capture))

    def check_configs(self) -> None:
        arm, evaluator = self.arm, self.arm.referee
        assert isinstance(evaluator, Evaluator)

        def attempt(folder: Path) -> None:
            case = Case(arm.mode, arm.options, arm.configs, (), folder)
            evaluator.check_configs(case, partial(self._runner.call_all, "validate", folder))

        self._runner.attempts("validate", self._runner.empty_folder, attempt)

    def validate(self, sample: Sample) -> None:
        if self.arm.selective:
            return

        def attempt(folder: Path) -> None:
            copy = Copy.of(sample.seen_by(self.arm.capture_key), folder, self._evidence.fetch)
            if (arguments := self.arm.referee.validate(copy.path)) is not None:
                output = self._runner.call("validate", arguments, folder, self.arm.referee.judge_timeout)
                copy.check()
                if output.exit_code:
                    self._runner.fail(
                        "validate", f"rejected capture {sample.number} (exit {output.exit_code})", output
                    )

        self._runner.attempts("validate", self._runner.empty_folder, attempt)

    def require_answer(self, sample: Sample) -> None:
        """A monitor's crash is kept as a partial capture, but is no outage of the substrate."""
        if self.arm.one_shot and (own := sample.seen_by(self.arm.capture_key)).partial:
            self._interpreted(own)

    def judge(self, samples: Sequence[Sample], healthy: Sample | None, *, only_new: bool = False) -> Judged:
        arm, key = self.arm, self.arm.capture_key
        last = samples[-1].seen_by(key)
        report, outputs, exit_code = (
            self._interpreted(last)
            if arm.one_shot
            else self._judged(samples, healthy and healthy.seen_by(key), only_new)
        )
        said = last_words(replace(outputs[0], stdout="")).removeprefix(". It said: ") if outputs else ""
        tracebacks = tracebacks_before_exit_1(outputs)
        verdict = Verdict(exit_code, report, last.partial, said, tracebacks=tracebacks, one_shot=arm.one_shot)
        whole = {"version": 1, "referee": arm.referee.name, "mode": arm.mode, "exit_code": verdict.exit_code}
        digest = self._runner.store(
            {**whole, **report_to_store(report), "outputs": [asdict(output) for output in outputs]}
        )
        return Judged(verdict, digest, samples[0].number, samples[-1].number)

    def recall(self, digest: str, samples: Sequence[Sample]) -> Judged:
        """The result of an earlier `judge`, rebuilt from its stored report."""
        stored = json.loads(self._evidence.fetch(digest))
        tracebacks = tracebacks_before_exit_1(Output(**each) for each in stored["outputs"])
        last = samples[-1].seen_by(self.arm.capture_key)
        verdict = Verdict(
            stored["exit_code"],
            stored_report(stored),
            last.partial,
            tracebacks=tracebacks,
            one_shot=self.arm.one_shot,
        )
        return Judged(verdict, digest, samples[0].number, samples[-1].number)

    def _interpreted(self, sample: Sample) -> tuple[Report, list[Output], int]:
        taken = OneShot.decode(self.arm, self._evidence.fetch(sample.digest))
        answer = taken.answer()
        return self._redacted(answer.report), [taken.output], answer.exit_code

    def _judged(
        self, samples: Sequence[Sample], healthy: Sample | None, only_new: bool
    ) -> tuple[Report, list[Output], int]:
        arm, of = self.arm, ""
        if arm.capture_key in (samples[-1].others or ()):
            of = arm.capture_key
            samples = [each.seen_by(of) for each in samples]

        def attempt(folder: CaptureFolder) -> tuple[Report, list[Output], int]:
            folder.subfolder("tmp")
            # A process that an earlier judgement left behind cannot know this folder's name.
            reports, before = folder.subfolder(f"report-{token_hex(4)}"), None
            if healthy and arm.capabilities.compares:
                before = Copy.of(healthy, folder.subfolder("baseline"), self._evidence.fetch)
            captures = tuple(folder.captures)
            case = Case(
                arm.mode,
                arm.options,
                arm.configs,
                captures,
                reports,
                before.path if before else None,
                only_new,
            )
            if isinstance(arm.referee, Evaluator):
                return self._evaluated(arm.referee, case, folder)
            commands = list(arm.referee.judge(case))
            outputs = self._runner.call_all("judge", folder.path, commands)
            folder.check(commands)
            if before:
                before.check()
            return self._read(case, commands, outputs), outputs, outputs[0].exit_code

        holding = partial(self._folders.holding, samples, self._scratch, self._evidence.fetch, of)
        return self._runner.attempts("judge", holding, attempt)

    def _evaluated(
        self, evaluator: Evaluator[Any], case: Case[Any], folder: CaptureFolder
    ) -> tuple[Report, list[Output], int]:
        outputs: list[Output] = []

        def call(commands: Sequence[Arguments]) -> list[Output]:
            outputs.extend(more := self._runner.call_all("judge", case.folder, commands))
            return more

        (case.folder / "tmp").mkdir()
        try:
            answer = evaluator.evaluate(case, call)
        except Refusal as refusal:
            self._runner.keep(outputs)
            raise Unproved(clip(self._redact.text(str(refusal)), 1000)) from refusal
        folder.check([])
        return self._redacted(answer.report), outputs, answer.exit_code

    def _read(self, case: Case[Any], commands: Sequence[Arguments], outputs: Sequence[Output]) -> Report:
        def refuse_crash(report: Report | None) -> None:
            if output := crashed(commands, outputs, case.folder, report):
                self._runner.fail("judge", "crashed", output)

        try:
            report = self._redacted(self.arm.referee.read(case, outputs))
        except Exception as error:
            refuse_crash(None)
            self._runner.keep(outputs)
            raise Unproved(f"the referee gave no readable report: {clip(explain(error), 600)}") from error
        refuse_crash(report)
        return report

    def _redacted(self, report: Report) -> Report:
        clean = self._redact.text
        return replace(
            report,
            findings=tuple(
                replace(
                    each,
                    subject=clean(each.subject),
                    text=clean(each.text),
                    kind=each.kind and clean(each.kind),
                )
                for each in report.findings
            ),
            detectors=tuple(replace(each, place=clean(each.place)) for each in report.detectors),
            declines=tuple(Decline(clean(each.subject), clean(each.reason)) for each in report.declines),
        )
