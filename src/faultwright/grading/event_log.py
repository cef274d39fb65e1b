"""Compares what a phase expects of the event log with the entries that were read.

Whether an entry matches has three answers. None means that it lacks a field which would decide that.
"""

from collections.abc import Iterable, Sequence

from faultwright.grading.phase import Grade
from faultwright.plugins.event_log import LogEntry
from faultwright.records.events import LogLine, Mismatch
from faultwright.scenario.substrate_expectations import LogException, LogMatcher, fits
from faultwright.wording import clip, count

HAS, NONE = "log.has", "log.none"
_NAMED = 3


def matches(matcher: LogMatcher, entry: LogEntry) -> bool | None:
    if (selected := _selects(matcher, entry)) is False:
        return False
    excepted = {_selects(each, entry) for each in matcher.exceptions}
    return False if True in excepted else None if None in excepted else selected


def grade_none(
    matchers: Iterable[LogMatcher], entries: Sequence[LogEntry], gaps: Sequence[str], when: str = ""
) -> Grade:
    """`when` tells the reader of a mismatch when the entries were logged, if not in the phase itself."""
    mismatches, doubts = [], []
    for matcher in matchers:
        found, doubt = _search(matcher, entries, gaps)
        if found:
            expected = clip(f"no entry {matcher}", 300)
            mismatches.append(Mismatch(what=NONE, expected=expected, observed=when + _named(found)))
        elif doubt:
            doubts.append(f"the log cannot prove that there was no entry {clip(str(matcher), 200)}: {doubt}")
    return Grade(mismatches, next(iter(doubts), None))


def grade_has(matchers: Iterable[LogMatcher], entries: Sequence[LogEntry], gaps: Sequence[str]) -> Grade:
    mismatches, doubts = [], []
    for matcher in matchers:
        found, doubt = _search(matcher, entries, gaps)
        if found:
            continue
        if doubt:
            doubts.append(
                f"the log cannot tell whether there was an entry {clip(str(matcher), 200)}: {doubt}"
            )
        else:
            observed = f"only {_named(entries)}" if entries else "no new entry"
            mismatches.append(
                Mismatch(what=HAS, expected=clip(f"an entry {matcher}", 300), observed=observed)
            )
    return Grade(mismatches, next(iter(doubts), None))


def _selects(fields: LogMatcher | LogException, entry: LogEntry) -> bool | None:
    answers = {
        fits(globs, value) if (value := _field(entry, field)) else None
        for field, globs in fields.tested.items()
    }
    return False if False in answers else None if None in answers else True


def _field(entry: LogEntry, field: str) -> str:
    return (getattr(entry, field) or "").strip()


def _search(
    matcher: LogMatcher, entries: Sequence[LogEntry], gaps: Sequence[str]
) -> tuple[list[LogEntry], str | None]:
    """The entries that match, and why there may have been another."""
    answers = [(entry, matches(matcher, entry)) for entry in entries]
    found = [entry for entry, answer in answers if answer]
    if gaps:
        return found, clip("; ".join(gaps), 600)
    if vague := next((entry for entry, answer in answers if answer is None), None):
        tested = dict.fromkeys(field for each in (matcher, *matcher.exceptions) for field in each.tested)
        lacking = " and no ".join(field for field in tested if not _field(vague, field))
        return found, f"an entry has no {lacking}: {_named([vague])}"
    return found, None


def _named(entries: Sequence[LogEntry]) -> str:
    named = "; ".join(LogLine(**vars(each)).in_words() for each in entries[:_NAMED])
    return named + (f"; and {count(len(entries) - _NAMED, 'other')}" if len(entries) > _NAMED else "")
