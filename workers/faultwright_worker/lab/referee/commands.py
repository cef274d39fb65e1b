"""Calls a referee to capture, validate and judge. Whatever goes wrong with it proves nothing."""

import json
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from faultwright.errors import Unproved, explain
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Arguments, Case, Decline, Finding, Output, Report
from faultwright.plugins.substrate import Endpoint
from faultwright.records.events import Event, Flag, Judgement
from faultwright.scenario.planning.arms import Arm
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of
from faultwright.wording import clip
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.processes.executables import Executable, environment_for
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, Unfinished, last_words, run_contained
from faultwright_worker.lab.step_errors import Tampered

MAX_CAPTURE = 64 << 20
_SHOWN_FINDINGS = 20
_ATTEMPTS = 4

T = TypeVar("T")


def together(first: Callable[[], T], *others: Callable[[], Any]) -> T:
    """Run them side by side, and return once all have ended. The first one's error comes first."""
    if not others:
        return first()
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(other) for other in others]
        result = first()
    for future in futures:
        future.result()
    return result


def flags(findings: Sequence[Finding], most: int) -> list[Flag]:
    return [
        Flag(
            subject=clip(each.subject, 200),
            text=clip(each.text, 300),
            kind=each.kind and clip(each.kind, 100),
        )
        for each in findings[:most]
    ]


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    report: str
    """The digest of the report, with the referee's whole output."""
    first_capture: int
    last_capture: int

    def describe(self, arm: Arm, counted: Verdict) -> Judgement:
        """`counted` is the verdict without what a baseline hides."""
        report = counted.report
        flagged = [finding for finding in report.findings if not finding.note]
        return Judgement(
            referee=arm.referee.name,
            mode=arm.mode,
            arm=arm.label,
            exit_code=self.verdict.exit_code,
            first_capture=self.first_capture,
            last_capture=self.last_capture,
            findings=flags(flagged, _SHOWN_FINDINGS),
            finding_count=len(flagged),
            hidden=counted.hidden,
            note_count=sum(finding.note for finding in self.verdict.report.findings),
            decline_count=len(report.declines),
            checked=report.checked,
            declared=report.declared,
            matched=report.matched,
            report=self.report,
        )


@dataclass(frozen=True)
class RefereeCalls:
    station: LabHost
    arm: Arm
    scratch: Path
    redact: Redactor
    stopping: threading.Event
    tell: Callable[[Event], None]
    check_untouched: Callable[[], None]
    fingerprint: str | None = None
    """The executable's, as `prepare` found it."""

    def executable(self) -> Executable:
        found = self.station.executables.find(self.arm.referee, self._version)
        if self.fingerprint not in (None, found.fingerprint):
            raise Unproved(
                f"the referee {self.arm.referee.name} changed during the run: it was {self.fingerprint}, "
                f"and is now {found.fingerprint}"
            )
        return found

    def capture(self, endpoint: Endpoint) -> tuple[str, bool]:
        """The capture's digest, and whether it is partial."""
        self.redact.add(endpoint.secrets.values())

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
            return self.station.evidence.put(self.redact.data(out.read_bytes())), output.exit_code == 2

        return self._attempts("capture", attempt)

    def validate(self, sample: Sample) -> None:
        def attempt(folder: Path) -> None:
            [path] = handed = self._hand_over([sample], folder)
            if (arguments := self.arm.referee.validate(path)) is not None:
                output = self._call("validate", arguments, folder, self.arm.referee.judge_timeout)
                _check_unchanged(handed)
                if output.exit_code:
                    self._fail(
                        "validate", f"rejected capture {sample.number} (exit {output.exit_code})", output
                    )

        self._attempts("validate", attempt)

    def judge(self, samples: Sequence[Sample], healthy: Sample | None) -> Judged:
        arm = self.arm

        def attempt(folder: Path) -> tuple[Report, list[Output]]:
            (folder / "report").mkdir()
            handed = self._hand_over(samples, folder)
            before = (
                self._hand_over([healthy], folder / "baseline")
                if healthy and arm.capabilities.compares
                else {}
            )
            case = Case(arm.mode, arm.options, arm.configs, tuple(handed), folder / "report", *before)
            outputs: dict[int, Output] = {}

            def call(position: int, arguments: Arguments) -> None:
                outputs[position] = self._call("judge", arguments, folder, arm.referee.judge_timeout)

            together(*(partial(call, *each) for each in enumerate(arm.referee.judge(case))))
            _check_unchanged(handed | before)
            ordered = [outputs[position] for position in range(len(outputs))]
            try:
                return self._redacted(arm.referee.read(case, ordered)), ordered
            except Exception as error:
                self._keep(ordered)
                raise Unproved(f"the referee gave no readable report: {clip(explain(error), 600)}") from error

        report, outputs = self._attempts("judge", attempt)
        said = last_words(replace(outputs[0], stdout="")).removeprefix(". It said: ")
        verdict = Verdict(outputs[0].exit_code, report, samples[-1].partial, said)
        whole = {"version": 1, "referee": arm.referee.name, "mode": arm.mode, "exit_code": verdict.exit_code}
        digest = self._store({**whole, **asdict(report), "outputs": [asdict(output) for output in outputs]})
        return Judged(verdict, digest, samples[0].number, samples[-1].number)

    def recall(self, digest: str, samples: Sequence[Sample]) -> Judged:
        """What `judge` came to, from its stored report."""
        stored = json.loads(self.station.fetch(digest))
        report = Report(
            findings=tuple(Finding(**each) for each in stored["findings"]),
            declines=tuple(Decline(**each) for each in stored["declines"]),
            **{name: stored[name] for name in ("checked", "declared", "matched")},
        )
        verdict = Verdict(stored["exit_code"], report, samples[-1].partial)
        return Judged(verdict, digest, samples[0].number, samples[-1].number)

    def _version(self, path: Path) -> str | None:
        if (arguments := self.arm.referee.version_arguments) is None:
            return None

        def attempt(folder: Path) -> str | None:
            output = self._run(path, arguments, folder, 60, {})
            words = (output.stdout or output.stderr).strip().partition("\n")[0]
            return clip(words, 200) if words and not output.exit_code else None

        return self._attempts("version", attempt)

    def _attempts(self, role: str, attempt: Callable[[Path], T]) -> T:
        """A referee that somebody killed has given no verdict, so it is called again, in a fresh folder."""
        number = 0
        while True:
            number += 1
            try:
                with self._folder() as folder:
                    return attempt(folder)
            except Unfinished as problem:
                what = f"the referee's {role} command {problem}"
                if not isinstance(problem, Killed) or number == _ATTEMPTS:
                    raise Unproved(what) from problem
                self.tell(Event(key=f"retried/{now()}", type="retried", message=f"{what}; calling it again"))

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            (Path(name) / "tmp").mkdir()
            yield Path(name)

    def _hand_over(self, samples: Sequence[Sample], folder: Path) -> dict[Path, Sample]:
        """Copies, so that no referee can spoil the evidence. Their names sort in order of time."""
        folder.mkdir(exist_ok=True)
        digits = max(3, len(str(samples[-1].number)))
        handed = {folder / f"capture_{sample.number:0{digits}}.json": sample for sample in samples}
        for path, sample in handed.items():
            path.write_bytes(self.station.fetch(sample.digest))
        return handed

    def _call(
        self,
        role: str,
        arguments: Arguments,
        folder: Path,
        timeout: float,
        secrets: Mapping[str, str] | None = None,
    ) -> Output:
        output = self._run(self.executable().path, arguments, folder, timeout, secrets or {})
        self.check_untouched()
        if "Traceback (most recent call last):" in output.stderr:
            self._fail(role, f"crashed with a Python traceback (exit {output.exit_code})", output)
        if output.exit_code > 2:
            self._fail(
                role, f"crashed: it exited {output.exit_code}, and only 0, 1 and 2 are verdicts", output
            )
        return output

    def _run(
        self, path: Path, arguments: Arguments, folder: Path, timeout: float, secrets: Mapping[str, str]
    ) -> Output:
        environment = {**environment_for(self.arm.referee), **secrets, "TMPDIR": str(folder / "tmp")}
        command = Command(
            [str(path), *arguments], folder, environment, self.station.referee_timeout or timeout
        )
        with self.station.start_limiter.passing():
            return run_contained(command, self.redact, self.station.child_cleanup, self.stopping)

    def _fail(self, role: str, problem: str, output: Output) -> None:
        self._keep([output])
        raise Unproved(f"the referee's {role} command {problem}{last_words(output)}")

    def _keep(self, outputs: Sequence[Output]) -> None:
        digest = self._store({"version": 1, "outputs": [asdict(output) for output in outputs]})
        evidence = {"referee-output.json": digest}
        self.tell(
            Event(
                key=f"output/{digest}", type="output", message="kept the referee's output", evidence=evidence
            )
        )

    def _store(self, document: Mapping[str, Any]) -> str:
        return self.station.evidence.put(json.dumps(document, indent=1).encode())

    def _redacted(self, report: Report) -> Report:
        clean = self.redact.text
        return replace(
            report,
            findings=tuple(
                Finding(clean(each.subject), clean(each.text), each.kind and clean(each.kind), each.note)
                for each in report.findings
            ),
            declines=tuple(Decline(clean(each.subject), clean(each.reason)) for each in report.declines),
        )


def _check_unchanged(handed: Mapping[Path, Sample]) -> None:
    for path, sample in handed.items():
        if not path.is_file() or digest_of(path.read_bytes()) != sample.digest:
            raise Tampered(f"the referee changed capture {sample.number}, which it was only to read")
