"""Reads the substrate's event log for a phase: once before its action, and then until it can be graded.

The cursor from before the action is in the journal, and every later reading starts from it. So a reading
that a crash cuts short is simply made again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from pydantic import JsonValue

from faultwright.errors import Refusal, Unproved
from faultwright.grading.event_log import grade_has, grade_none, matches
from faultwright.grading.phase import Grade
from faultwright.plugins.builtin.host_actions import Manual
from faultwright.plugins.event_log import LogReading
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.syntax.fields import show_duration
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.evidence.log_excerpts import extended, log_event
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.memos import LogGrade, LogMark
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_clock import StepClock

PATIENCE = 15
"""Seconds for which equipment is asked again, if its log is unreadable or lacks an entry."""
_BEFORE = "before this phase's action, "
_GRADE = set(LogGrade.model_fields)


@dataclass(frozen=True, kw_only=True)
class LogWatcher:
    plan: Plan
    journal: Journal
    read: Callable[[JsonValue], LogReading]
    store: Callable[[bytes], str]
    """Keeps evidence, and returns its digest."""
    clock: StepClock
    redact: Redactor
    emit: Emit

    def mark(self, phase: PlannedPhase) -> None:
        """Journal where the log ends. Until the action may have begun, a repeat moves the mark forward."""
        if (watch := self.plan.log_watches.get(phase.number)) is None:
            return
        earlier = self.journal.recall(memos.log_mark(phase.number))
        if earlier and self._may_have_acted(phase):
            return
        if watch.goes_on_from is None:
            earlier = None
        elif earlier is None:
            earlier = LogMark(cursor=self._last_cursor(watch.goes_on_from))
        reading = self._read_patiently(earlier.cursor if earlier else None, whole=bool(phase.forbidden))
        origin = self.plan.phase(watch.goes_on_from).forbidden if watch.goes_on_from else ()
        counted = [
            entry for entry in reading.entries if not any(matches(each, entry) for each in watch.awaited)
        ]
        forbidden = dict.fromkeys([*phase.forbidden, *origin])
        grade = grade_none(forbidden, counted, reading.gaps, _BEFORE if phase.actions else "earlier, ")
        if watch.goes_on_from and self._collected_since(watch.goes_on_from):
            # A dump is an entry with no fields. The run has failed already, and must not end on that.
            grade = Grade(grade.mismatches)
        mark = self._extended(earlier or LogMark(cursor=None), reading, grade)
        self.journal.remember(memos.log_mark(phase.number), mark)

    def conclude(self, phase: PlannedPhase, since: datetime) -> float | None:
        """Grade and journal one reading. If it is worth waiting for another, returns the seconds until then.

        `since` is when the first reading was due.
        """
        expected, mark = phase.expected_log, self.journal.recall(memos.log_mark(phase.number))
        assert expected and mark
        waited = max(0, (self.clock.now() - since).total_seconds())
        left = (self._patience if expected.within is None else expected.within) - waited
        try:
            reading = self._read(mark.cursor)
        except Refusal as refusal:
            reading = LogReading(cursor=mark.cursor, gaps=[f"it did not answer: {refusal}"])
        none = grade_none(expected.none, reading.entries, reading.gaps)
        has = grade_has(expected.has, reading.entries, reading.gaps)
        if left > 0 and (has.mismatches or has.unproved or none.unproved):
            if grade_none(expected.none, reading.entries, ()) == Grade():
                return min(max(0.25, waited / 4), 5, left)
            has = Grade()  # An entry has ruled a pass out, and a later reading might no longer have it.
        if expected.within is not None and not has.mismatches and self._looked_too_late(phase, mark):
            limit = show_duration(expected.within)
            has = Grade(unproved=f"the run was held up, so it is unknown what was logged within {limit}")
        if has.mismatches and not phase.actions and self._began_late(mark):
            has = Grade(unproved="the run was held up, so the entry may have come before this phase began")
        both = Grade([*has.mismatches, *none.mismatches], has.unproved or none.unproved)
        whole = self._extended(mark, reading, both)
        self.journal.remember(memos.log_grade(phase.number), LogGrade(**whole.model_dump(include=_GRADE)))
        file = f"log_phase_{phase.number}.json"
        self.emit(log_event(f"{phase.path}/log", phase.number, whole.seen, file, self.store))
        return None

    def grade(self, phase: PlannedPhase) -> Grade:
        """Nothing, for a phase whose log was not read."""
        found = self.journal.recall(memos.log_grade(phase.number))
        return Grade(found.mismatches, found.unproved) if found else Grade()

    @property
    def _patience(self) -> float:
        """Nothing arrives late in a substrate that lives in this process."""
        return 0 if self.plan.tier.self_contained else PATIENCE

    def _read(self, cursor: JsonValue) -> LogReading:
        reading = self.read(cursor)
        if reading.cursor is None:
            raise Unproved(f"the {self.plan.tier.name} tier read its log and gave no cursor")
        return reading

    def _read_patiently(self, cursor: JsonValue, *, whole: bool) -> LogReading:
        """With `whole`, a gap is also a reason to ask again, unless there are entries that might be lost."""
        until = self.clock.monotonic() + self._patience
        while True:
            last = self.clock.monotonic() >= until
            try:
                reading = self._read(cursor)
            except Refusal as refusal:
                if last:
                    raise Unproved(f"the log did not answer, so the phase did not begin: {refusal}") from None
            else:
                if last or reading.entries or not (whole and reading.gaps):
                    return reading
            self.clock.sleep(1)

    def _last_cursor(self, phase: int) -> JsonValue:
        last = self.journal.recall(memos.log_grade(phase)) or self.journal.recall(memos.log_mark(phase))
        assert last
        cursor: JsonValue = last.cursor
        return cursor

    def _collected_since(self, phase: int) -> bool:
        """Whether evidence of a mismatch has been collected from the rig since this phase was judged."""
        owed = self.journal.recall(memos.OWED)
        then = owed.then if owed else None
        return bool(then and then.phase and then.phase + (then.activity == "ask") > phase)

    def _may_have_acted(self, phase: PlannedPhase) -> bool:
        journal = self.journal
        undone = (each.undone for key in phase.undoes for each in journal.of_phase(key.phase))
        return journal.may_lack_an_intent or any(journal.of_phase(phase.number)) or any(undone)

    def _began_late(self, mark: LogMark) -> bool:
        """For a phase with no action: whether a restart or pause parts the latest action from its mark."""
        latest = next(reversed(self.journal.intents.values()), None)
        return latest is not None and latest.resumes != mark.resumes

    def _looked_too_late(self, phase: PlannedPhase, mark: LogMark) -> bool:
        """Whether a restart or a pause has put the reading off beyond the time that `within` allows."""
        assert phase.expected_log and phase.expected_log.within is not None and mark.at
        began, resumes, planned = mark.at, mark.resumes, phase.wait + phase.interval * (phase.captures - 1)
        for intent in self.journal.of_phase(phase.number):
            assert intent.done
            planned += intent.done.ready_after or 0
            if intent.record.verb == Manual.verb and intent.landed_at:  # A person takes their own time.
                began, resumes = intent.landed_at, intent.resumes_when_landed
        late = self.clock.seconds_since(began) > planned + phase.expected_log.within
        return resumes != self.journal.resumes and (late or not self.clock.knows(began))

    def _extended(self, earlier: LogMark, reading: LogReading, grade: Grade) -> LogMark:
        """`earlier`, with a later reading and its grade added. All that it gains is redacted."""
        wrong = (updated(each, observed=self.redact.text(each.observed)) for each in grade.mismatches)
        return LogMark(
            cursor=reading.cursor,
            mismatches=[*earlier.mismatches, *wrong],
            unproved=earlier.unproved or (grade.unproved and self.redact.text(grade.unproved)),
            seen=extended(earlier.seen, reading, self.redact),
            at=self.clock.now(),
            resumes=self.journal.resumes,
        )
