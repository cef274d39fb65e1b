"""Turns a command's finished runs into console output, report files and an exit code."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.service import RunService
from faultwright.records.run import Run
from faultwright.reports import junit
from faultwright.scenario.bundle import check_names
from faultwright.wording import count
from faultwright_cli.actions.follow import Follower
from faultwright_cli.output import summary, terminal

if TYPE_CHECKING:
    from faultwright.reports.html.outputs import Printed


@dataclass
class Results:
    as_json: bool = False
    junit: Path | None = None
    workdir: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    runs: dict[str, Run] = field(default_factory=dict)
    awaited: dict[str, list[Run]] = field(default_factory=dict)
    """By owner, the runs of the interrupted commands that `resume` has not come to yet."""
    printed: dict[str, list["Printed"]] = field(default_factory=dict)
    """For the HTML report, which is written when the service may have closed."""
    cut_short: bool = False
    """The command left something undone, so it exits 2 whatever its runs say."""

    def __post_init__(self) -> None:
        """Empty the report files now, so that a bad path fails before the runs and no old pass remains."""
        named = {"--junit": self.junit, "--html": self.html, "--markdown": self.markdown}
        reports = {flag: path for flag, path in named.items() if path}
        for (flag, path), (other, other_path) in combinations(reports.items(), 2):
            if os.path.realpath(path) == os.path.realpath(other_path):
                raise FaultwrightError(f"{flag} and {other} both name {path}. Give each its own file")
        try:
            if self.workdir:
                self.workdir.mkdir(parents=True, exist_ok=True)
            for report in reports.values():
                if not _is_stream(report):
                    _write(report, b"")
        except OSError as error:
            raise FaultwrightError(f"{error.filename} cannot be written: {error.strerror}") from error
        # The working folder may be deleted, or deleted and made again, before the runs end.
        self.junit, self.html, self.markdown, self.workdir = (
            path and path.absolute() for path in (*named.values(), self.workdir)
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Writes the reports at the end, also after an error or if the user leaves."""
        try:
            yield
        except KeyboardInterrupt:
            self.cut_short = True
        finally:
            self.write_reports()

    def follow(self, service: RunService, follower: Follower, runs: list[Run], continue_with: str) -> None:
        """`continue_with` is the command to suggest if the user leaves before the runs have finished."""
        try:
            with follower.cancelling_on_error(runs, self.update):
                self.expect(runs)
                follower.until_finished(runs, lambda run: self.add(service, run))
        except KeyboardInterrupt:
            if left := [run.id for run in runs if self.runs.get(run.id, run).state != "finished"]:
                terminal.err(f"Left unfinished. Go on with: faultwright {continue_with} {left[0]}")
            raise

    def expect(self, runs: list[Run]) -> None:
        """Show the runs in the report files as they stand, in case the command is killed."""
        self.runs.update({_key(run): run for run in runs})
        for report, render in self._reports():
            # The runs matter more than this draft. The last write says what is wrong.
            with suppress(OSError):
                if not _is_stream(report):
                    _write(report, render(self._all()))

    def update(self, run: Run) -> None:
        self.runs[_key(run)] = run

    def add(self, service: RunService, run: Run) -> None:
        """Count the run, and show it."""
        self.update(run)
        summary.show(run, service.locate, sys.stderr if self.as_json else sys.stdout)
        if self.as_json:
            terminal.out(run.model_dump_json(ensure_ascii=True))
        if self.html:
            from faultwright.reports.html.outputs import printed_by_referee

            self.printed |= printed_by_referee(run, service.evidence)
        if self.workdir:
            self._copy_evidence(service, run, self.workdir / run.id if len(self._all()) > 1 else self.workdir)

    def write_reports(self) -> None:
        for report, render in self._reports():
            try:
                _write(report, render(self._all()))
            except OSError as error:
                self.cut_short = True
                terminal.err(f"faultwright: {report} was not written: {_cause(error)}")

    def close(self) -> int:
        """The highest exit code. A run that has not finished counts as incomplete."""
        codes = [2 if run.exit_code is None else run.exit_code for run in self._all()]
        if len(codes) > 1:
            tally = f"{codes.count(0)} passed, {codes.count(1)} failed, {codes.count(2)} incomplete"
            terminal.write(sys.stderr if self.as_json else sys.stdout, f"{count(len(codes), 'run')}: {tally}")
        return 2 if self.cut_short else max(codes, default=2)

    def _all(self) -> list[Run]:
        return [*self.runs.values(), *(run for runs in self.awaited.values() for run in runs)]

    def _reports(self) -> Iterator[tuple[Path, Callable[[Sequence[Run]], bytes]]]:
        if self.junit and self._all():
            yield self.junit, junit.render
        if self.html and self._all():
            from faultwright.reports import html

            yield self.html, partial(html.render, printed=self.printed)
        if self.markdown and self._all():
            from faultwright.reports import markdown

            yield self.markdown, markdown.render

    def _copy_evidence(self, service: RunService, run: Run, folder: Path) -> None:
        """All but the scenario's own files: a later `run` of a folder would find their copies too."""
        names = [name for name in run.evidence if not name.startswith("input/")]
        problems = []
        for position, name in enumerate(names, 1):
            try:
                check_names([name])
                _write(folder / name, service.evidence(run.id, run.evidence[name]))
            except (FaultwrightError, OSError) as error:
                problems.append(f"{folder / name} was not written: {_cause(error)}")
                if isinstance(error, Unavailable):  # Each further file would be waited for too.
                    problems += names[position:]
                    break
        if problems:
            self.cut_short = True
            more = f". Nor {count(len(problems) - 1, 'more file')}" if problems[1:] else ""
            terminal.err(f"faultwright: {problems[0]}{more}")


def _key(run: Run) -> str:
    """A scenario that the service never took has no id."""
    return run.id or f"#{id(run)}"


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written only once: it cannot be rewritten, and it may block."""
    return path.exists() and not (path.is_file() or path.is_dir())


def _write(path: Path, data: bytes) -> None:
    """A file that cannot be written whole is left empty: a report's first part could read as a pass."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(data)
    except BrokenPipeError:
        pass  # The reader has all that it wants.
    except OSError:
        with suppress(OSError):
            os.truncate(path, 0)
        raise


def _cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
