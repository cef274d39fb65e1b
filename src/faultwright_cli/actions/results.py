"""Turns a command's finished runs into console output, report files and an exit code."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from faultwright.errors import FaultwrightError
from faultwright.protocol.service import RunService
from faultwright.records.run import Run
from faultwright.reports import junit
from faultwright.wording import count
from faultwright_cli.actions.follow import Follower, LeftUnfinished
from faultwright_cli.output import summary, terminal


@dataclass
class Results:
    as_json: bool = False
    junit: Path | None = None
    workdir: Path | None = None
    html: Path | None = None
    runs: dict[str, Run] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Empty the report files now, so that a bad path fails before the runs and no old pass remains."""
        if self.junit and self.html and os.path.realpath(self.junit) == os.path.realpath(self.html):
            raise FaultwrightError(f"--junit and --html both name {self.html}. Give each its own file")
        try:
            if self.workdir:
                self.workdir.mkdir(parents=True, exist_ok=True)
            for report in filter(None, (self.junit, self.html)):
                report.parent.mkdir(parents=True, exist_ok=True)
                report.write_bytes(b"")
        except OSError as error:
            raise FaultwrightError(f"{error.filename} cannot be written: {error.strerror}") from error

    def follow(self, service: RunService, follower: Follower, runs: list[Run], continue_with: str) -> None:
        """`continue_with` is the command to suggest if the user leaves before the runs have finished."""
        self.expect(runs)
        try:
            follower.until_finished(runs, lambda run: self.add(service, run))
        except LeftUnfinished as left:
            terminal.err(f"Left unfinished. Go on with: faultwright {continue_with} {str(left).split()[0]}")
        finally:
            self.write_reports()

    def expect(self, runs: list[Run]) -> None:
        self.runs.update({run.id: run for run in runs})
        self.write_reports()

    def add(self, service: RunService, run: Run) -> None:
        # A scenario that the service never took has no id.
        self.runs[run.id or f"#{len(self.runs)}"] = run
        summary.show(run, service.locate, sys.stderr if self.as_json else sys.stdout)
        if self.as_json:
            terminal.out(run.model_dump_json(ensure_ascii=True))
        if self.workdir:
            self._copy_evidence(service, run, self.workdir / run.id if len(self.runs) > 1 else self.workdir)

    def write_reports(self) -> None:
        if self.junit and self.runs:
            self.junit.write_bytes(junit.render(list(self.runs.values())))
        if self.html and self.runs:
            from faultwright.reports import html

            self.html.write_bytes(html.render(list(self.runs.values())))

    def close(self) -> int:
        """The highest exit code. A run that has not finished counts as incomplete."""
        codes = [2 if run.exit_code is None else run.exit_code for run in self.runs.values()]
        if len(codes) > 1:
            tally = f"{codes.count(0)} passed, {codes.count(1)} failed, {codes.count(2)} incomplete"
            terminal.write(sys.stderr if self.as_json else sys.stdout, f"{count(len(codes), 'run')}: {tally}")
        return max(codes, default=2)

    def _copy_evidence(self, service: RunService, run: Run, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, digest in run.evidence.items():
            if "/" not in name:
                try:
                    (folder / name).write_bytes(service.evidence(run.id, digest))
                except (FaultwrightError, OSError) as error:
                    terminal.err(f"faultwright: {folder / name} was not written: {error}")
