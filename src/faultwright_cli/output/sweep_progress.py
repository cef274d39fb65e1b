"""A sweep's progress: a running count, of which only a few lines last. The scorecard has the rest."""

from datetime import datetime, timedelta

from faultwright.records.events import Event, Score
from faultwright.records.run import tally
from faultwright.reports.scorecard import counts, said

_LINES_IN_LOG = 20
_LONGEST_SILENCE = timedelta(seconds=30)
_MOST_TROUBLES = 10


class SweepProgress:
    def __init__(self, planned: int, began: datetime) -> None:
        self._planned, self._logged_at = planned, began
        self._score, self._troubles = Score(), 0

    def advance(self, event: Event, *, in_log: bool) -> tuple[str, bool]:
        """The line for a case that was judged, and whether it is to last.

        The first few cases that are incomplete or have a false alarm last: they may be a reason to stop.
        A log also gets a line for each twentieth of the sweep, and one after a long silence.
        """
        before, added = self._score, tally(event.cases)
        self._score = Score(**{name: number + getattr(added, name) for name, number in before})
        start = f"  {self._score.cases}/{self._planned}"
        arms = said(event.cases)
        case = f"{arms[0].case.fault} {arms[0].case.entity}"
        troubled = next(
            (each for each in arms if each.case.result == "incomplete" or each.case.false_alarms), None
        )
        if troubled and self._troubles < _MOST_TROUBLES:
            self._troubles += 1
            who = f" [{', '.join(troubled.arms)}]" if troubled.arms else ""
            return f"{start} {case}{who}: {troubled.case.result}: {troubled.detail}", True
        due = self._share(self._score) > self._share(before) or event.at - self._logged_at >= _LONGEST_SILENCE
        if due:
            self._logged_at = event.at
        return f"{start} {counts(self._score)}; last: {case}", in_log and due

    def _share(self, score: Score) -> int:
        return score.cases * _LINES_IN_LOG // max(self._planned, 1)
