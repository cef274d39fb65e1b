"""Calls a referee to capture, validate and judge. If a call goes wrong, it raises `Unproved`."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any, NoReturn, TypeVar

from faultwright.errors import FaultwrightError, Refusal, Unproved, explain
from faultwright.grading.verdict import Verdict
from faultwright.plugins.evaluator import Evaluator, Scraper, ScrapeRequest
from faultwright.plugins.referee import Arguments, Case, Decline, Monitor, Output, Report
from faultwright.plugins.substrate import Endpoint, Entity, Needs
from faultwright.records.event_types import OutputKept, RefereeRetried
from faultwright.scenario.planning.arms import Arm
from faultwright.system.retries import retry
from faultwright.wording import clip
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.processes.executables import Executable, environment_for
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, Unfinished, last_words, run_contained
from faultwright_worker.lab.processes.together import together
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.referee.capture_folder import CaptureFolder, CaptureFolders, Copy
from faultwright_worker.lab.referee.crashes import crashed, has_traceback, tracebacks_before_exit_1
from faultwright_worker.lab.referee.one_shot import OneShot
from faultwright_worker.lab.referee.tamper_check import TamperCheck
from faultwright_worker.lab.referee.verdicts import Judged, report_to_store, stored_report
from faultwright_worker.lab.step_clock import StepClock

MAX_CAPTURE = 64 << 20
_ATTEMPTS = 4

T = TypeVar("T")
FolderT = TypeVar("FolderT")


@dataclass(frozen=True, kw_only=True)
class Referees:
    """What a run needs in order to call the referee of any of its arms."""

    host: LabHost
    scratch: Path
    folders: CaptureFolders
    """Kept from step to step."""
    redact: Redactor
    clock: StepClock
    emit: Emit
    transcript: Transcript
    tamper_checks: Sequence[TamperCheck]
    """Made after every call."""
    fingerprints: Mapping[str, str]
    """By arm: its executable as `prepare` found it. Empty until the run is opened."""

    def of(self, arm: Arm) -> "RefereeCalls":
        return RefereeCalls(arm, self)

    def unreported(self) -> "Referees":
        """For calls that are not graded, so that their trouble is not shown as the run's."""
        return replace(self, emit=lambda event: None)


class RefereeCalls:
    def __init__(self, arm: Arm, referees: Referees) -> None:
        self.arm = arm
        self._host, self._evidence, self._scratch = (
            referees.host,
            referees.host.evidence_cache,
            referees.scratch,
        )
        self._redact, self._clock, self._emit = referees.redact, referees.clock, referees.emit
        self._tamper_checks, self._fingerprint = referees.tamper_checks, referees.fingerprints.get(arm.name)
        self._folders, self._transcript = referees.folders, referees.transcript

    def executable(self, *, recent: bool = False) -> Executable:
        found = self._host.executables.find(self.arm.referee, self._version, recent=recent)
        if self._fingerprint not in (None, found.fingerprint):
            raise Unproved(
                f"the referee {self.arm.referee.name} changed during the run: it was {self._fingerprint}, "
                f"and is now {found.fingerprint}"
            )
        return found

    def capture(self, endpoint: Endpoint) -> tuple[str, bool]:
        """The capture's digest, and whether it is partial."""
        self._redact.add(endpoint.secrets.values())

        def attempt(folder: Path) -> tuple[str, bool]:
            out, referee = folder / "capture.json", self.arm.referee
            arguments = referee.capture(endpoint, out)
            output = self._call("capture", arguments, folder, referee.capture_timeout, endpoint.secrets)
            if referee.capture_on_stdout:
                out.write_text(output.stdout, encoding="utf-8")
            if output.exit_code == 1 or not out.is_file() or not out.stat().st_size:
                self._fail("capture", f"exited {output.exit_code} and gave no capture", output)
            if out.stat().st_size > MAX_CAPTURE:
                self._fail("capture", f"wrote more than the limit of {MAX_CAPTURE >> 20} MiB", output)
            return self._evidence.put(self._redact.data(out.read_bytes())), output.exit_code == 2

        return self._attempts("capture", self._empty_folder, attempt)

    def check(self, endpoint: Endpoint, entities: Callable[[], Sequence[Entity]]) -> tuple[str, bool]:
        """Like `capture`, for a one-shot monitor. The capture is partial unless it says quiet or alarm."""
        arm, monitor = self.arm, self.arm.referee
        assert isinstance(monitor, Monitor)
        self._redact.add([endpoint.login.password] if endpoint.login else [])

        def attempt(folder: Path) -> Output:
            arguments = monitor.check(endpoint, arm.options, arm.configs)
            return self._call("check", arguments, folder, monitor.capture_timeout)

        taken, unlisted = OneShot(arm, self._attempts("check", self._empty_folder, attempt), ()), None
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
            evaluator.check_configs(case, partial(self._call_all, "validate", folder))

        self._attempts("validate", self._empty_folder, attempt)

    def validate(self, sample: Sample) -> None:
        if self.arm.selective:
            return

        def attempt(folder: Path) -> None:
            copy = Copy.of(sample.seen_by(self.arm.capture_key), folder, self._evidence.fetch)
            if (arguments := self.arm.referee.validate(copy.path)) is not None:
                output = self._call("validate", arguments, folder, self.arm.referee.judge_timeout)
                copy.check()
                if output.exit_code:
                    self._fail(
                        "validate", f"rejected capture {sample.number} (exit {output.exit_code})", output
                    )

        self._attempts("validate", self._empty_folder, attempt)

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
        digest = self._store(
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
            outputs = self._call_all("judge", folder.path, commands)
            folder.check(commands)
            if before:
                before.check()
            return self._read(case, commands, outputs), outputs, outputs[0].exit_code

        holding = partial(self._folders.holding, samples, self._scratch, self._evidence.fetch, of)
        return self._attempts("judge", holding, attempt)

    def _evaluated(
        self, evaluator: Evaluator[Any], case: Case[Any], folder: CaptureFolder
    ) -> tuple[Report, list[Output], int]:
        outputs: list[Output] = []

        def call(commands: Sequence[Arguments]) -> list[Output]:
            outputs.extend(more := self._call_all("judge", case.folder, commands))
            return more

        (case.folder / "tmp").mkdir()
        try:
            answer = evaluator.evaluate(case, call)
        except Refusal as refusal:
            self._keep(outputs)
            raise Unproved(clip(self._redact.text(str(refusal)), 1000)) from refusal
        folder.check([])
        return self._redacted(answer.report), outputs, answer.exit_code

    def _call_all(self, role: str, folder: Path, commands: Sequence[Arguments]) -> list[Output]:
        outputs: dict[int, Output] = {}

        def call(position: int, arguments: Arguments) -> None:
            outputs[position] = self._call(role, arguments, folder, self.arm.referee.judge_timeout)

        if commands:
            together(*(partial(call, *each) for each in enumerate(commands)))
        return [outputs[position] for position in range(len(outputs))]

    def _read(self, case: Case[Any], commands: Sequence[Arguments], outputs: Sequence[Output]) -> Report:
        def refuse_crash(report: Report | None) -> None:
            if output := crashed(commands, outputs, case.folder, report):
                self._fail("judge", "crashed", output)

        try:
            report = self._redacted(self.arm.referee.read(case, outputs))
        except Exception as error:
            refuse_crash(None)
            self._keep(outputs)
            raise Unproved(f"the referee gave no readable report: {clip(explain(error), 600)}") from error
        refuse_crash(report)
        return report

    def _version(self, path: Path) -> str | None:
        if (arguments := self.arm.referee.version_arguments) is None:
            return None

        def attempt(folder: Path) -> str | None:
            output = self._run("version", path, arguments, folder, 60, {})
            words = output.stdout or output.stderr
            if pattern := self.arm.referee.version_pattern:
                # The exit code does not count here: a Nagios plug-in exits 3 after it prints its version.
                found = pattern.search(words)
                words = (found and found[min(pattern.groups, 1)]) or ""
            elif output.exit_code:
                return None
            words = words.strip().partition("\n")[0]
            return clip(words, 200) or None

        return self._attempts("version", self._empty_folder, attempt)

    def _attempts(
        self, role: str, place: Callable[[], AbstractContextManager[FolderT]], attempt: Callable[[FolderT], T]
    ) -> T:
        """A referee that somebody killed has given no verdict, so it is called again, in a fresh folder."""

        def in_fresh_folder() -> T:
            with place() as folder:
                return attempt(folder)

        def report(problem: BaseException) -> None:
            message = f"the referee's {role} command {problem}; calling it again"
            self._emit(RefereeRetried(key=f"retried/{self._clock.now()}", message=message))

        try:
            return retry(
                in_fresh_folder,
                self._clock.base,
                on=lambda error: isinstance(error, Killed),
                attempts=_ATTEMPTS,
                before_retry=report,
            )
        except Unfinished as problem:
            raise Unproved(f"the referee's {role} command {problem}") from problem

    @contextmanager
    def _empty_folder(self) -> Iterator[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            (Path(name) / "tmp").mkdir()
            yield Path(name)

    def _call(
        self,
        role: str,
        arguments: Arguments,
        folder: Path,
        timeout: float,
        secrets: Mapping[str, str] | None = None,
    ) -> Output:
        output = self._run(role, self.executable().path, arguments, folder, timeout, secrets or {})
        for each in self._tamper_checks:
            each.check()
        if output.exit_code > 2 and not self.arm.one_shot:
            self._fail(
                role, f"crashed: it exited {output.exit_code}, and only 0, 1 and 2 are verdicts", output
            )
        return output

    def _run(
        self,
        role: str,
        path: Path,
        arguments: Arguments,
        folder: Path,
        timeout: float,
        secrets: Mapping[str, str],
    ) -> Output:
        environment = {**environment_for(self.arm.referee), **secrets, "TMPDIR": str(folder / "tmp")}
        timeout = self._host.referee_timeout or timeout
        # What a monitor's daemon fetched would count as fetched by the next call, even another arm's.
        command = Command(
            [str(path), *arguments], folder, environment, timeout, leaves_nothing=self.arm.one_shot
        )
        run = partial(run_contained, command, self._redact, self._host.child_cleanup, self._clock.stopping)
        what = f"the {role} command of {self.arm.label or 'the referee'}"
        in_full = role in ("judge", "check") or (role == "capture" and self.arm.referee.capture_on_stdout)
        with self._host.start_limiter.slot():
            return self._transcript.record(what, run, kept_elsewhere=in_full)

    def _fail(self, role: str, problem: str, output: Output) -> NoReturn:
        """For a command that gave no result. If it left a traceback, that is the cause to report."""
        self._keep([output])
        if has_traceback(output):
            problem = f"crashed with a Python traceback (exit {output.exit_code})"
        raise Unproved(f"the referee's {role} command {problem}{last_words(output)}")

    def _keep(self, outputs: Sequence[Output]) -> None:
        digest = self._store({"version": 1, "outputs": [asdict(output) for output in outputs]})
        evidence = {"referee-output.json": digest}
        self._emit(OutputKept(key=f"output/{digest}", message="kept the referee's output", evidence=evidence))

    def _store(self, document: Mapping[str, Any]) -> str:
        return self._evidence.put(json.dumps(document, indent=1).encode())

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
