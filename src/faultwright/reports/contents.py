"""What a report of several runs says, and in which order. Each format only lays it out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from faultwright.errors import NotFound
from faultwright.records.events import Outcome
from faultwright.records.run import Run, RunSummary, fold, titles
from faultwright.records.suite import Suite

_ORDER = ("failed", "incomplete", "waiting", "running", "queued", "passed")


@dataclass(frozen=True)
class ReportedSuite:
    suite: Suite
    earlier: Sequence[Suite] = ()
    """The suites that it repeats, oldest first, as far back as they are still stored."""

    @classmethod
    def of(cls, suite: Suite, find: Callable[[str], Suite]) -> Self:
        chain = [suite]
        with suppress(NotFound):
            while repeated := chain[0].reruns:
                chain.insert(0, find(repeated))
        return cls(suite, chain[:-1])

    def runs(self) -> list[Run]:
        """Its runs' documents, with only what the suite's own says of them."""
        return [fold(run, ()) for run in self.suite.runs]

    def rerun_lines(self) -> list[str]:
        return [f"a rerun of suite {self.suite.reruns}", *self.earlier_results()] if self.suite.reruns else []

    def earlier_results(self) -> list[str]:
        """For a rerun, a sentence for each result before it. None holds a user's text."""
        oldest, lines = [*self.earlier, self.suite][0], []
        if oldest.reruns:
            lines.append(
                f"suite {oldest.reruns} is no longer stored. The worst result was {oldest.earlier_outcome}"
            )
        for each in self.earlier:
            which = f"its rerun {each.id}" if each.reruns else f"the first result, of suite {each.id},"
            lines.append(f"{which} was {each.outcome}: {in_words(each.counts)}")
        return lines


@dataclass(frozen=True)
class Row:
    number: int
    """The run's place among the report's runs, from 1."""
    run: Run
    title: str

    @property
    def why(self) -> str:
        run = self.run
        return "; ".join(filter(None, [run.reason or current_step(run), *_restore_trouble(run)]))


@dataclass(frozen=True)
class Contents:
    runs: Sequence[Run]
    suites: Sequence[ReportedSuite] = ()

    @cached_property
    def suite(self) -> Suite | None:
        """The suite that all the runs belong to, if there is one."""
        ids = {run.suite for run in self.runs} | {each.suite.id for each in self.suites}
        return self.suites[0].suite if self.suites and len(ids) == 1 else None

    @cached_property
    def outcome(self) -> Outcome | None:
        """The worst of the runs' and the suites'. None while any of them has not finished."""
        found = {run.outcome for run in self.runs} | {each.suite.outcome for each in self.suites}
        worst_first: tuple[Outcome | None, ...] = (None, "incomplete", "failed", "passed")
        return next((each for each in worst_first if each in found), "incomplete")

    @cached_property
    def counts(self) -> dict[str, int]:
        return _ordered(Counter(map(status, self.runs)))

    @cached_property
    def rows(self) -> list[Row]:
        """What failed comes first, and what passed last."""
        numbered = enumerate(zip(self.runs, titles(self.runs), strict=True), 1)
        rows = [Row(number, run, title) for number, (run, title) in numbered]
        return sorted(rows, key=lambda row: _ORDER.index(status(row.run)))

    @property
    def not_passed(self) -> list[Row]:
        return [row for row in self.rows if row.run.outcome != "passed"]

    @property
    def passed(self) -> list[Row]:
        return [row for row in self.rows if row.run.outcome == "passed"]


def status(run: RunSummary) -> str:
    return run.outcome or run.state


def current_step(run: RunSummary) -> str:
    """What a run that has not finished does or waits for."""
    if run.waiting_for:
        return f"waiting for {run.waiting_for}"
    return run.question.text if run.question else run.progress or ""


def in_words(counts: Mapping[str, int]) -> str:
    """As in `2 failed, 28 passed`."""
    return ", ".join(f"{number} {word}" for word, number in _ordered(counts).items()) or "no runs"


def _ordered(counts: Mapping[str, int]) -> dict[str, int]:
    return {word: counts[word] for word in (*_ORDER, *counts) if counts.get(word)}


def _restore_trouble(run: RunSummary) -> Iterable[str]:
    if run.cleanup and run.cleanup.state == "failed" and "the restore failed" not in (run.reason or ""):
        yield "the restore failed"
    if run.cleanup and run.cleanup.quarantined:
        yield "the rig was quarantined"
