"""Turns a command's finished runs into console output, report files and an exit code."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from faultwright.errors import FaultwrightError
from faultwright.protocol.service import RunService, SuiteService
from faultwright.records.run import Run, RunSummary, page_link, titles
from faultwright.records.suite import Suite, SuiteSummary
from faultwright.reports import endings, junit
from faultwright.reports.contents import ReportedSuite
from faultwright.wording import count
from faultwright_cli.actions.follow import Follower
from faultwright_cli.output import evidence, suite_summary, summary, terminal

if TYPE_CHECKING:
    from faultwright.reports.html.outputs import Printed


@dataclass
class Results:
    as_json: bool = False
    junit: Path | None = None
    workdir: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    whole_suites: bool = False
    """With `as_json`, a suite's document is printed in place of those of its runs."""
    server: str | None = None
    """The service that has the runs. Links lead there, unless it knows its public URL."""
    kept: bool = True
    """Whether the runs outlast this command. If not, the console names no report."""
    runs: dict[str, Run] = field(default_factory=dict)
    suites: dict[str, ReportedSuite] = field(default_factory=dict)
    awaited: dict[str, list[Run]] = field(default_factory=dict)
    """By owner, the runs of the interrupted commands that `resume` has not come to yet."""
    printed: dict[str, list["Printed"]] = field(default_factory=dict)
    """For the HTML report, which is written when the service may have closed."""
    cut_short: bool = False
    """The command left something undone, so it exits 2 whatever its runs say."""
    _suite_service: SuiteService | None = None
    _titles: dict[str, str] = field(default_factory=dict)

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

    @property
    def console(self) -> TextIO:
        return sys.stderr if self.as_json else sys.stdout

    @property
    def writes_files(self) -> bool:
        return any((self.junit, self.html, self.markdown, self.workdir))

    def link(self, subject: RunSummary | SuiteSummary) -> str | None:
        return subject.links.page or page_link(self.server and self.server.rstrip("/"), subject.id)

    def report_of(self, subject: RunSummary | SuiteSummary) -> str:
        """For the console: its link or, with no service, its file or the command that writes one."""
        return self.link(subject) or str(self.html or f"faultwright show {subject.id} --html report.html")

    def include(self, service: SuiteService, suite: Suite) -> ReportedSuite:
        """Answer for the suite too, and count its runs."""
        self._suite_service = service
        reported = self.suites[suite.id] = ReportedSuite.of(suite, service.suite)
        for run, title in zip(reported.runs(), titles(suite.runs), strict=True):
            self.runs.setdefault(run.id, run)
            self._titles[run.id] = title
        return reported

    def begin(self, service: SuiteService, suite: Suite) -> ReportedSuite:
        """Like `include`, and name the suite before its runs are shown."""
        suite_summary.announce(reported := self.include(service, suite))
        return reported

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
                # A night's events would bury its results, so they are not shown again.
                over = {run.id for run in runs if run.state == "finished" and run.suite in self.suites}
                for run in runs:
                    if run.id in over:
                        self.add(service, service.run(run.id))
                follower.until_finished(
                    [run for run in runs if run.id not in over], partial(self.add, service)
                )
        except KeyboardInterrupt:
            if left := next((run for run in runs if self.runs.get(run.id, run).state != "finished"), None):
                which = left.suite if left.suite in self.suites else left.id
                terminal.err(f"Left unfinished. Go on with: faultwright {continue_with} {which}")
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
        summary.show(run, service.locate, self.console, self._titles.get(run.id))
        # A suite ends with its own report, which is enough for its runs that passed.
        if run.id and self.kept and not (run.suite in self.suites and run.outcome == "passed"):
            terminal.write(self.console, f"  report: {self.report_of(run)}")
        if self.as_json and not (self.whole_suites and run.suite in self.suites):
            terminal.out(run.model_dump_json(ensure_ascii=True))
        self.collect(service, run)

    def collect(self, service: RunService, run: Run) -> None:
        """Count the run, and fetch what the files need of its evidence."""
        self.update(run)
        if self.html:
            from faultwright.reports.html.outputs import printed_by_referee

            self.printed |= printed_by_referee(run, service.evidence)
        if self.workdir:
            self._copy_evidence(service, run, self.workdir / run.id if len(self._all()) > 1 else self.workdir)

    def write_reports(self) -> None:
        self._read_outcomes_of_suites()
        for report, render in self._reports():
            try:
                _write(report, render(self._all()))
            except OSError as error:
                self.cut_short = True
                terminal.err(f"faultwright: {report} was not written: {_cause(error)}")

    def _read_outcomes_of_suites(self) -> None:
        live = {run.suite for run in self.runs.values() if run.state != "finished"}
        for id, reported in self.suites.items():
            if self._suite_service and not reported.suite.outcome and id not in live:
                try:
                    self.suites[id] = replace(reported, suite=self._suite_service.suite(id))
                except FaultwrightError as error:
                    terminal.err(f"faultwright: the outcome of suite {id} could not be read: {error}")

    def close(self, *, detached: bool = False) -> int:
        """The highest exit code. Unless it was `detached`, what has not finished counts as incomplete."""
        if detached:
            return 2 if self.cut_short else 0
        for reported in self.suites.values():
            if reported.suite.outcome:
                suite_summary.show(reported, self.report_of(reported.suite), self.console, every_run=False)
                if self.as_json and self.whole_suites:
                    terminal.out(reported.suite.model_dump_json(ensure_ascii=True))
            else:
                terminal.err(f"suite {reported.suite.id} has no outcome yet, which counts as incomplete")
        codes = [*map(_exit_code, self._all())]
        if len(codes) > 1:
            tally = f"{codes.count(0)} passed, {codes.count(1)} failed, {codes.count(2)} incomplete"
            tally = "; ".join(filter(None, [tally, endings.failed_restores(self._all())]))
            terminal.write(self.console, f"{count(len(codes), 'run')}: {tally}")
        codes += [_exit_code(each.suite) for each in self.suites.values()]
        return 2 if self.cut_short else max(codes, default=2)

    def _all(self) -> list[Run]:
        return [*self.runs.values(), *(run for runs in self.awaited.values() for run in runs)]

    def _reports(self) -> Iterator[tuple[Path, Callable[[Sequence[Run]], bytes]]]:
        suites = [*self.suites.values()]
        if self.junit and self._all():
            yield self.junit, partial(junit.render, suites=suites)
        if self.html and self._all():
            from faultwright.reports import html

            yield self.html, partial(html.render, printed=self.printed, suites=suites)
        if self.markdown and self._all():
            from faultwright.reports import markdown

            yield self.markdown, partial(markdown.render, suites=suites, link=self.link)

    def _copy_evidence(self, service: RunService, run: Run, folder: Path) -> None:
        """All but the scenario's own files: a later `run` of a folder would find their copies too."""
        files = {name: digest for name, digest in run.evidence.items() if not name.startswith("input/")}
        try:
            evidence.save(service, run.id, files, folder)
        except FaultwrightError as error:
            self.cut_short = True
            terminal.error(error)


def _exit_code(ended: Run | Suite) -> int:
    return 2 if ended.exit_code is None else ended.exit_code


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
