"""Keeps the captures that a phase has taken, and its tallies, so that a retry does only what is left."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from faultwright.grading.over_time import PhaseTally
from faultwright.records.events import Capture
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.journal import memos, records
from faultwright_worker.lab.journal.state import Journal, Sample


class CaptureLog(ABC):
    @property
    @abstractmethod
    def samples(self) -> Sequence[Sample]:
        """Oldest first, with no gap in their numbers."""

    @abstractmethod
    def recall(self, number: int) -> Capture | None:
        """The newest capture, if an earlier attempt or step has already taken it under this number."""

    @abstractmethod
    def add(self, capture: Capture) -> None: ...

    @abstractmethod
    def tally(self, phase: PlannedPhase, arm: str) -> PhaseTally: ...

    @abstractmethod
    def keep_tally(self, phase: PlannedPhase, arm: str, tally: PhaseTally) -> None: ...

    def between(self, first: int, last: int) -> Sequence[Sample]:
        """Those of the captures with these numbers that it has."""
        start = self.samples[0].number if self.samples else 1
        return self.samples[max(0, first - start) : max(0, last - start + 1)]

    def of_phase(self, phase: PlannedPhase) -> Sequence[Sample]:
        return self.between(phase.captures_before + 1, phase.captures_before + phase.captures)

    def window(self, phase: PlannedPhase, last: int) -> Sequence[Sample]:
        """The captures that the referee is given when it judges the capture numbered `last`."""
        return self.between(last - phase.window + 1, last)


class RunLog(CaptureLog):
    """One series of captures, for all the phases of a plan."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @property
    def samples(self) -> Sequence[Sample]:
        return self._journal.samples

    def recall(self, number: int) -> Capture | None:
        return self._journal.last_capture if len(self.samples) >= number else None

    def add(self, capture: Capture) -> None:
        self._journal.write(records.Captured(capture=capture))

    def tally(self, phase: PlannedPhase, arm: str) -> PhaseTally:
        latest = self._journal.recall(memos.tally(arm))
        if latest and latest.phase == phase.number:
            return latest
        return PhaseTally(reports=latest.reports if latest else None)

    def keep_tally(self, phase: PlannedPhase, arm: str, tally: PhaseTally) -> None:
        self._journal.remember(memos.tally(arm), memos.LatestTally(**{**dict(tally), "phase": phase.number}))


class CaseLog(CaptureLog):
    """The baseline's captures, and then one case's. No case sees the captures of another."""

    def __init__(self, journal: Journal, case: str, baseline: Sequence[Sample]) -> None:
        self._journal, self._case, self._samples = journal, case, list(baseline)
        self._tallies: dict[str, PhaseTally] = {}
        self.captures: dict[int, Capture] = {}
        """The case's own, by number."""

    @property
    def samples(self) -> Sequence[Sample]:
        return self._samples

    def recall(self, number: int) -> Capture | None:
        if number not in self.captures and (
            taken := self._journal.recall(memos.case_capture(self._case, number))
        ):
            self._append(taken)
        return self.captures.get(number)

    def add(self, capture: Capture) -> None:
        self._journal.remember(memos.case_capture(self._case, capture.number), capture)
        self._append(capture)

    def tally(self, phase: PlannedPhase, arm: str) -> PhaseTally:
        return self._tallies.get(arm, PhaseTally())

    def keep_tally(self, phase: PlannedPhase, arm: str, tally: PhaseTally) -> None:
        """A case is judged once, at its end, and the journal keeps its result."""
        self._tallies[arm] = tally

    def _append(self, capture: Capture) -> None:
        self.captures[capture.number] = capture
        self._samples.append(Sample.of(capture))
