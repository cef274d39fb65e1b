"""Runs a scenario through the real command."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from faultwright.config.locate import PREFIX
from faultwright.records.run import Run

# Keep the user's lock folder, so that a test and a real run never use the same equipment at once.
_KEPT = (f"{PREFIX}LOCK_DIR", f"{PREFIX}TEMPORAL_BIN")


@dataclass(frozen=True)
class ScenarioRunner:
    """Runs scenarios locally, with their state in `folder`, whatever the user's settings say."""

    folder: Path

    def __call__(
        self,
        scenario: str | os.PathLike[str],
        *,
        plugins: Sequence[str | os.PathLike[str]] = (),
        arguments: Sequence[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """The finished run of this file, whatever its outcome. `arguments` go to `faultwright run`."""
        runs = self.each(
            scenario, plugins=plugins, arguments=arguments, env=env, timeout=timeout, variables=variables
        )
        if len(runs) != 1:
            way_out = "Call `run_scenario.each`, or choose one combination with `variables`"
            pytest.fail(
                f"`faultwright run` made {len(runs)} runs, where one was expected. {way_out}", pytrace=False
            )
        return runs[0]

    def each(
        self,
        scenario: str | os.PathLike[str],
        *,
        plugins: Sequence[str | os.PathLike[str]] = (),
        arguments: Sequence[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
        variables: Mapping[str, str] | None = None,
    ) -> list[Run]:
        """The finished runs of every combination of this file, or of every scenario in this folder."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (settings := self.folder / "settings.env").touch()
        kept = {
            name: value for name, value in os.environ.items() if name in _KEPT or not name.startswith(PREFIX)
        }
        ours = {f"{PREFIX}HOME": str(self.folder / "home"), f"{PREFIX}SETTINGS": str(settings)}
        loading = [f"--plugin={os.fspath(each)}" for each in plugins]
        command = [
            sys.executable,
            "-Pm",
            "faultwright_cli",
            *loading,
            "run",
            "--json",
            *(f"--var={name}={value}" for name, value in (variables or {}).items()),
            *arguments,
            "--",
            scenario,
        ]
        with subprocess.Popen(
            command,
            env={**kept, **ours, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except BaseException:
                _cancel(process)
                raise
        runs = [Run.model_validate_json(line) for line in out.split("\n") if line.startswith('{"')]
        if not runs or max(run.exit_code or 0 for run in runs) != process.returncode:
            said = f"exited {process.returncode} with {len(runs)} runs"
            pytest.fail(f"`faultwright run` {said}:\n{err}", pytrace=False)
        return runs


def _cancel(process: "subprocess.Popen[str]") -> None:
    """SIGTERM cancels the run, which restores its substrate."""
    process.terminate()
    try:
        process.communicate(timeout=60)
    except subprocess.TimeoutExpired:
        process.kill()


@pytest.fixture
def run_scenario(tmp_path: Path) -> ScenarioRunner:
    """Call it with a scenario's path to get the run's document."""
    return ScenarioRunner(tmp_path / "faultwright-state")
