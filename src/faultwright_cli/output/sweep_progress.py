"""A sweep's progress: a running count, of which only a few lines last. The scorecard has the rest."""

from collections import defaultdict
from datetime import datetime, timedelta

from faultwright.records.events import Event, Score
from faultwright.records.run import tally
from faultwright.reports.scorecard import counts, said

_LINES_IN_LOG = 20
_LONGEST_SILENCE = timedelta(seconds=30)
_MOST_TROUBLES = 10


class SweepProgress:
    def __init__(self, planned: int, began: datetime) -> None:
        """`planned` counts a case once for each arm."""
        self._planned, self._logged_at = planned, began
        self._scores: dict[str | None, Score] = defaultdict(Score)
        self._done = self._troubles = 0

    def advance(self, event: Event, *, in_log: bool) -> tuple[str, bool]:
        """The line for a case that was judged, and whether it is to last.

        The first few cases that are incomplete or have a false alarm last: they may be a reason to stop.
        A log also gets a line for each twentieth of the sweep, and one after a long silence.
        """
        for each in event.cases:
            before = self._scores[each.arm]
            self._scores[each.arm] = Score(**{name: n + getattr(before, name) for name, n in tally([each])})
        self._done += 1
        total = max(self._planned // len(event.cases), 1)
        start, case = f"  {self._done}/{total}", f"{event.cases[0].fault} {event.cases[0].entity}"
        troubled = [
            own for own in said(event.cases) if own.case.result == "incomplete" or own.case.false_alarms
        ]
        if troubled and self._troubles < _MOST_TROUBLES:
            self._troubles += 1
            first = troubled[0]
            who = f" [{', '.join(first.arms)}]" if first.arms else ""
            return f"{start} {case}{who}: {first.case.result}: {first.detail}", True
        passed_a_mark = self._done * _LINES_IN_LOG % total < _LINES_IN_LOG
        if due := passed_a_mark or event.at - self._logged_at >= _LONGEST_SILENCE:
            self._logged_at = event.at
        return f"{start} {self._so_far()}; last: {case}", in_log and due

    def _so_far(self) -> str:
        if len(self._scores) == 1:
            return counts(*self._scores.values())
        return ", ".join(f"[{arm}] {score.caught} caught" for arm, score in self._scores.items())
