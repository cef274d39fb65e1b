"""Calls a referee outside of any run, so that `scaffold` writes only what the referee really reports."""

import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal
from faultwright.plugins.referee import Arguments, Case, Monitor, Output, Referee, Report
from faultwright.plugins.substrate import Endpoint, Entity
from faultwright.scenario.planning.arms import Arm
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_worker.lab.processes.executables import environment_for, require
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Unfinished, run_contained
from faultwright_worker.lab.referee.one_shot import OneShot


class Asker:
    """Each `ask` takes one capture. A mode that compares has the first one as its baseline."""

    def __init__(self, arm: Arm, folder: Path) -> None:
        self._arm, self._folder = arm, folder
        self._captures: list[Path] = []

    def ask(self, endpoint: Endpoint, entities: Callable[[], Sequence[Entity]] = list) -> tuple[int, Report]:
        """The verdict's exit code, and the report. It is 2 if the referee cannot tell."""
        arm, referee = self._arm, self._arm.referee
        configs = tuple(map(str, (each.absolute() for each in arm.paths))) or arm.configs
        if isinstance(referee, Monitor):
            arguments = referee.check(endpoint, arm.options, configs)
            output = self._call(arguments, referee.capture_timeout, endpoint)
            answer = OneShot(arm, output, entities()).answer()
            return answer.exit_code, answer.report
        self._captures.append(capture := self._folder / f"capture-{len(self._captures)}.json")
        taken = self._call(referee.capture(endpoint, capture), referee.capture_timeout, endpoint)
        if taken.exit_code:
            said = (taken.stderr.strip() or taken.stdout.strip()).rpartition("\n")[2][:300]
            raise Refusal(
                f"{referee.name} took no complete capture (exit {taken.exit_code}), so no run could "
                "have a healthy phase" + (said and f". It said: {said}")
            )
        if referee.capture_on_stdout:
            capture.write_text(taken.stdout, encoding="utf-8")
        (reports := capture.with_suffix("")).mkdir()
        baseline = self._captures[0] if arm.capabilities.compares else None
        case = Case(arm.mode, arm.options, configs, (capture,), reports, baseline)
        outputs = [self._call(each, referee.judge_timeout) for each in referee.judge(case)]
        return outputs[0].exit_code, referee.read(case, outputs)

    def _call(self, arguments: Arguments, timeout: float, endpoint: Endpoint | None = None) -> Output:
        referee = self._arm.referee
        secrets: Mapping[str, str] = endpoint.secrets if endpoint else {}
        environment = {**environment_for(referee), **secrets, "TMPDIR": str(self._folder)}
        command = Command([str(require(referee)), *arguments], Path.cwd(), environment, timeout)
        with closing(ChildCleanup()) as child_cleanup:
            try:
                return run_contained(command, Redactor(secrets.values()), child_cleanup, threading.Event())
            except Unfinished as problem:
                raise Refusal(f"{referee.name} {problem}") from None


def ask_referee(referee: Referee[Any], mode: str, endpoint: Endpoint, configs: Sequence[Path]) -> Report:
    """Have the referee take one capture of the endpoint and judge it."""
    arm = Arm(referee.name, referee, mode, referee.options(), tuple(map(str, configs)))
    with tempfile.TemporaryDirectory(prefix="faultwright-") as folder:
        return Asker(arm, Path(folder)).ask(endpoint)[1]
