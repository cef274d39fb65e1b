"""Compares two finished suites, scenario by scenario."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Protocol

from faultwright.history import times
from faultwright.history.identity import into_series
from faultwright.history.measures import Measured
from faultwright.history.outcomes import explain
from faultwright.history.versions import Versions, changes
from faultwright.records.events import Case
from faultwright.records.history import CaseChange, Pair, PastRun, SlowerPair, SuiteComparison, SweepPair
from faultwright.records.suite import SuiteSummary
from faultwright.records.wire import updated

_SEEN = ("caught", "noticed")


class Records(Protocol):
    """What is read only for the pairs that need it."""

    def around(self, run: Measured) -> Sequence[Measured]:
        """Runs from shortly before and after it: at least those of its series, and a few of its suite."""
        ...

    def cases(self, run: Measured) -> Sequence[Case]: ...


@dataclass(frozen=True)
class Side:
    suite: SuiteSummary
    runs: Sequence[Measured]


def compare(before: Side, after: Side, records: Records) -> SuiteComparison:
    found, passing = SuiteComparison(before=before.suite, after=after.suite), 0
    versions = Versions.of([*before.runs, *after.runs])
    for old, new in _paired(before, after):
        if old and new:
            pairing = _Pairing(old, new, versions, records)
            passing += not pairing.add_outcome(found)
            pairing.add_times(found)
            pairing.add_cases(found)
        elif new:
            found.added.extend(versions.describe([new]))
        elif old and not (after.suite.reruns == before.suite.id and old.summary.outcome == "passed"):
            found.gone.extend(versions.describe([old]))
    return updated(found, passing=passing, exit_code=_exit_code(found))


def _paired(before: Side, after: Side) -> Iterator[tuple[Measured | None, Measured | None]]:
    if before.suite.id == after.suite.id:
        yield from zip(before.runs, before.runs, strict=True)
        return
    for series in into_series([*before.runs, *after.runs]):
        old, new = ([run for run in series if run.summary.suite == side.suite.id] for side in (before, after))
        yield from zip_longest(old, new)


def _exit_code(found: SuiteComparison) -> int:
    added = {run.outcome for run in found.added}
    if found.newly_incomplete or found.still_incomplete or found.gone or "incomplete" in added:
        return 2
    if found.after.outcome == "incomplete":  # It may have been cancelled, or have had no run.
        return 2
    return int(bool(found.newly_failing or found.newly_missed or found.slower or "failed" in added))


@dataclass(frozen=True)
class _Pairing:
    old: Measured
    new: Measured
    versions: Versions
    records: Records

    @cached_property
    def pair(self) -> Pair:
        before, after = self.versions.describe([self.old, self.new])
        began = self.old.measures.tools and self.new.measures.tools
        return Pair(before=before, after=after, changes=changes(before, after) if began else [])

    @cached_property
    def _series(self) -> tuple[list[PastRun], frozenset[str]]:
        """The two runs among the others of their scenario, and the facts that may be no version."""
        near = {run.position: run for run in (*self.records.around(self.new), self.old, self.new)}.values()
        own = next(each for each in into_series(near) if self.new in each)
        versions = Versions.of(near)
        return versions.describe(sorted({*own, self.old}, key=lambda run: run.position)), versions.unsure

    def add_outcome(self, found: SuiteComparison) -> bool:
        """False if there is nothing to say, since it passed and had not failed."""
        pair = self.pair
        match pair.before.outcome, pair.after.outcome:
            case before, "incomplete":
                (found.still_incomplete if before == "incomplete" else found.newly_incomplete).append(pair)
            case "failed", "failed":
                found.still_failing.append(pair)
            case _, "failed":
                found.newly_failing.append(updated(pair, caveat=self._caveat(pair.after)))
            case "failed", "passed":
                found.fixed.append(updated(pair, caveat=self._caveat(pair.before)))
            case _:
                return False
        return True

    def _caveat(self, failed: PastRun) -> str | None:
        """What explains the failure, other than a change to what is tested."""
        explained = explain(*self._series)
        if any(failed.id in each.failed for each in explained.suspect_rigs):
            return "rig"
        flaky = explained.flaky
        if not flaky or flaky.unknown:
            return None
        # A failure that lasts may have a cause that no version shows, and must not be played down.
        lasts = explained.failing and explained.failing.at <= failed.created_at
        return None if lasts else "flaky"

    def add_times(self, found: SuiteComparison) -> None:
        pair = self.pair
        for key, samples in times.samples_of([pair.before, pair.after]).items():
            if len(samples) == 2 and times.seems_slower(old := samples[0].timing, new := samples[1].timing):
                series = times.samples_of(self._series[0])[key]
                if (sure := times.confirmed(series, pair.before.id, pair.after.id)) is not False:
                    slower = SlowerPair(**dict(pair), time_before=old, time_after=new)
                    (found.slower if sure else found.slower_once).append(slower)

    def add_cases(self, found: SuiteComparison) -> None:
        """An incomplete sweep may not have reached a case, so its lack of one means nothing."""
        pair = self.pair
        old, new = _by_title(self.records.cases(self.old)), _by_title(self.records.cases(self.new))
        whole_before, whole_after = (run.outcome != "incomplete" for run in (pair.before, pair.after))
        cases = [
            CaseChange(case=title, before=_result(old.get(title)), after=_result(new.get(title)))
            for title in {**new, **old}
        ]

        def add(section: list[SweepPair], belongs: Callable[[CaseChange], bool]) -> None:
            if own := [*filter(belongs, cases)]:
                section.append(SweepPair(**dict(pair), cases=own))

        def newly_missed(case: CaseChange) -> bool:
            if case.after != "missed" or case.before == "missed":
                return False
            return case.before in _SEEN or (whole_before and not new[case.case].known)

        unjudged = ("declined", None) if whole_after else ("declined",)
        add(found.newly_missed, newly_missed)
        add(found.newly_caught, lambda case: case.before == "missed" and case.after in _SEEN)
        add(found.no_longer_judged, lambda case: case.before in _SEEN and case.after in unjudged)


def _result(case: Case | None) -> str | None:
    return case.result if case else None


def _by_title(cases: Sequence[Case]) -> dict[str, Case]:
    """Entities may share a name. Their cases are then told apart by their order."""
    found, seen = {}, Counter[str]()
    for case in cases:
        seen[case.title] += 1
        found[case.title + (f" ({seen[case.title]})" if seen[case.title] > 1 else "")] = case
    return found
