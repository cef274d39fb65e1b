"""What a report of several runs says, and in which order. Each format only lays it out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from faultwright.errors import NotFound
from faultwright.grading.images import SHORT_DIGEST, common_image
from faultwright.grading.suite import worst
from faultwright.records.events import Outcome
from faultwright.records.run import Run, RunSummary, fold, titles
from faultwright.records.suite import Suite
from faultwright.reports.endings import allowed_misses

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

    @cached_property
    def first_trouble(self) -> dict[str, RunSummary]:
        """By the id of each run that repeats one which did not pass, the earliest such try."""
        found: dict[str, RunSummary] = {}
        for before, after in pairwise([*self.earlier, self.suite]):
            # A rerun keeps the order, and has either every run or those that did not pass.
            every = len(before.runs) == len(after.runs)
            repeated = [run for run in before.runs if every or run.outcome != "passed"]
            pairs = zip(repeated, after.runs, strict=True) if len(repeated) == len(after.runs) else ()
            tries = {new.id: found.get(old.id, old) for old, new in pairs}
            found = {id: run for id, run in tries.items() if run.outcome != "passed"}
        return found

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
            lines.append(f"{which} was {each.outcome}: {in_words(each.counts)}{self._other_image(each)}")
        return lines

    def _other_image(self, earlier: Suite) -> str:
        if _digests(earlier) >= _digests(self.suite):
            return ""
        if not earlier.image:
            return ", without this image"
        return f", for another image (sha256 {earlier.image.sha256[:SHORT_DIGEST]})"


def _digests(suite: Suite) -> set[str]:
    return {run.image.sha256 for run in suite.runs if run.image}


@dataclass(frozen=True)
class Row:
    number: int
    """The run's place among the report's runs, from 1."""
    run: Run
    title: str
    earlier: RunSummary | None = None
    """In a rerun, the first try that did not pass."""

    @property
    def in_trouble(self) -> bool:
        """It has not passed, passed only when it was repeated, or left its rig in need of a person."""
        return self.run.outcome != "passed" or bool(self.earlier) or any(_restore_trouble(self.run))

    @property
    def why(self) -> str:
        """Why it has not passed, or what mars its pass."""
        run = self.run
        reason = allowed_misses(run) if run.outcome == "passed" else run.reason or current_step(run)
        return "; ".join(filter(None, [reason or "", *_restore_trouble(run)]))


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
        return None if None in found else worst(*found)

    @cached_property
    def images_differ(self) -> bool:
        """Whether each run's row must name its own."""
        named = [run.image for run in self.runs]
        return any(named) and not common_image(named)

    @cached_property
    def counts(self) -> dict[str, int]:
        return _ordered(Counter(map(status, self.runs)))

    @cached_property
    def rows(self) -> list[Row]:
        """What failed comes first, and what passed last."""
        numbered = enumerate(zip(self.runs, titles(self.runs), strict=True), 1)
        earlier = {id: run for each in self.suites for id, run in each.first_trouble.items()}
        rows = [Row(number, run, title, earlier.get(run.id)) for number, (run, title) in numbered]
        return sorted(rows, key=lambda row: (_ORDER.index(status(row.run)), not row.in_trouble))

    @property
    def in_trouble(self) -> list[Row]:
        return [row for row in self.rows if row.in_trouble]

    @property
    def passed(self) -> list[Row]:
        """All the others."""
        return self.rows[len(self.in_trouble) :]


def earlier_try(run: RunSummary) -> str:
    """It leaves out the reason, so it holds no user's text."""
    return f"{run.outcome} before, as run {run.id}"


def status(run: RunSummary) -> str:
    return run.outcome or run.state


def current_step(run: RunSummary) -> str:
    """What a run that has not finished does or waits for."""
    if run.paused:
        return run.paused.in_words()
    if run.question and not run.waiting_for:
        return run.question.in_words()
    return run.doing_in_words()


def in_words(counts: Mapping[str, int]) -> str:
    """As in `2 failed, 28 passed`."""
    return ", ".join(f"{number} {word}" for word, number in _ordered(counts).items()) or "no runs"


def _ordered(counts: Mapping[str, int]) -> dict[str, int]:
    return {word: counts[word] for word in (*_ORDER, *counts) if counts.get(word)}


def _restore_trouble(run: RunSummary) -> Iterable[str]:
    said = "the restore failed" in (run.reason or "") or (
        run.cleanup and run.cleanup.detail == run.reason and run.image
    )
    if run.cleanup and run.cleanup.state == "failed" and not said:
        yield "the restore failed"
    if run.cleanup and run.cleanup.quarantined:
        yield "the rig was quarantined"
