"""Runs a referee's program, in a fresh folder and within bounds. If that goes wrong, it raises `Unproved`."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from faultwright.errors import Unproved
from faultwright.plugins.referee import Arguments, Output
from faultwright.records.event_types import OutputKept, RefereeRetried
from faultwright.scenario.planning.arms import Arm
from faultwright.system.retries import retry
from faultwright.wording import clip
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.processes.executables import Executable, environment_for
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, Unfinished, last_words, run_contained
from faultwright_worker.lab.processes.together import together
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.referee.crashes import has_traceback
from faultwright_worker.lab.referee.tamper_check import TamperCheck
from faultwright_worker.lab.step_clock import StepClock

_ATTEMPTS = 4

T = TypeVar("T")
FolderT = TypeVar("FolderT")


@dataclass(frozen=True, kw_only=True)
class CallSetup:
    host: LabHost
    scratch: Path
    redact: Redactor
    clock: StepClock
    emit: Emit
    transcript: Transcript
    tamper_checks: Sequence[TamperCheck]
    """Made after every call."""
    fingerprints: Mapping[str, str]
    """By arm: its executable as `prepare` found it. Empty until the run is opened."""


class Runner:
    def __init__(self, arm: Arm, setup: CallSetup) -> None:
        self.arm, self._host, self._evidence = arm, setup.host, setup.host.evidence_cache
        self._scratch, self._transcript = setup.scratch, setup.transcript
        self._redact, self._clock, self._emit = setup.redact, setup.clock, setup.emit
        self._tamper_checks, self._fingerprint = setup.tamper_checks, setup.fingerprints.get(arm.name)

    def executable(self, *, recent: bool = False) -> Executable:
        found = self._host.executables.find(self.arm.referee, self._version, recent=recent)
        if self._fingerprint not in (None, found.fingerprint):
            raise Unproved(
                f"the referee {self.arm.referee.name} changed during the run: it was {self._fingerprint}, "
                f"and is now {found.fingerprint}"
            )
        return found

    def call(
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
            self.fail(
                role, f"crashed: it exited {output.exit_code}, and only 0, 1 and 2 are verdicts", output
            )
        return output

    def call_all(self, role: str, folder: Path, commands: Sequence[Arguments]) -> list[Output]:
        outputs: dict[int, Output] = {}

        def call(position: int, arguments: Arguments) -> None:
            outputs[position] = self.call(role, arguments, folder, self.arm.referee.judge_timeout)

        if commands:
            together(*(partial(call, *each) for each in enumerate(commands)))
        return [outputs[position] for position in range(len(outputs))]

    def attempts(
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
    def empty_folder(self) -> Iterator[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            (Path(name) / "tmp").mkdir()
            yield Path(name)

    def fail(self, role: str, problem: str, output: Output) -> NoReturn:
        """For a command that gave no result. If it left a traceback, that is the cause to report."""
        self.keep([output])
        if has_traceback(output):
            problem = f"crashed with a Python traceback (exit {output.exit_code})"
        raise Unproved(f"the referee's {role} command {problem}{last_words(output)}")

    def keep(self, outputs: Sequence[Output]) -> None:
        digest = self.store({"version": 1, "outputs": [asdict(output) for output in outputs]})
        evidence = {"referee-output.json": digest}
        self._emit(OutputKept(key=f"output/{digest}", message="kept the referee's output", evidence=evidence))

    def store(self, document: Mapping[str, Any]) -> str:
        return self._evidence.put(json.dumps(document, indent=1).encode())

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

        return self.attempts("version", self.empty_folder, attempt)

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
