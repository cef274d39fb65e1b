"""A comparison of two suites, as a section for each kind of difference."""

import sys
from collections.abc import Iterator, Sequence

from faultwright.records.history import Pair, PastRun, SlowerPair, SuiteComparison, SweepPair
from faultwright.reports import images
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip
from faultwright_cli.output import terminal
from faultwright_cli.output.history.words import changed, in_full, when

_MOST_CASES = 20
_VERDICTS = {0: ("NO WORSE", "passed"), 1: ("WORSE", "failed"), 2: ("INCOMPLETE", "incomplete")}


def lines(found: SuiteComparison) -> Iterator[str]:
    for word, suite in (("Before:", found.before), ("After: ", found.after)):
        yield f"{word} suite {suite.id}, {clip(suite.name, 60)}, {when(suite.created_at)}, {suite.outcome}"
        if image := images.of_suite(suite):
            yield f"{'':8}{image}"
    sections = {title: items for title, items in _sections(found) if items}
    for title, items in sections.items():
        yield from ("", f"{title} ({len(items)})")
        for item in items:
            first, *details = _of_pair(item) if isinstance(item, Pair) else _of_run(item)
            yield from (f"  {first}", *(f"    {line}" for line in details))
    counts = [f"{len(items)} {title.lower()}" for title, items in sections.items()]
    word, tone = _VERDICTS[found.exit_code]
    summary = ", ".join([*counts, f"{found.passing} passing"])
    yield from ("", terminal.Styled(f"{terminal.coloured(word, tone, sys.stdout)}  {summary}"))


def _sections(found: SuiteComparison) -> Iterator[tuple[str, Sequence[Pair | PastRun]]]:
    yield from _by_caveat(
        found.newly_failing, "Newly failing", flaky="Newly failing but flaky", rig="Failing on a suspect rig"
    )
    yield "With cases newly missed", found.newly_missed
    yield "Slower", found.slower
    yield "Newly incomplete", found.newly_incomplete
    yield "Gone", found.gone
    yield "Still failing", found.still_failing
    yield "Still incomplete", found.still_incomplete
    yield "Added", found.added
    yield "Slower in one run so far", found.slower_once
    yield "With cases no longer judged", found.no_longer_judged
    yield "With cases newly caught", found.newly_caught
    yield from _by_caveat(found.fixed, "Fixed", flaky="Passing again but flaky", rig="Passing on another rig")


def _by_caveat(pairs: Sequence[Pair], plain: str, **titles: str) -> Iterator[tuple[str, Sequence[Pair]]]:
    for title in (plain, *titles.values()):
        yield title, [pair for pair in pairs if titles.get(pair.caveat or "", plain) == title]


def _name(run: PastRun) -> str:
    return in_full(run.name, run.variables, run.rig)


def _of_file(run: PastRun) -> str:
    return f" of {run.file}" if run.file else ""


def _of_run(run: PastRun) -> Iterator[str]:
    yield f"{_name(run)}: {run.outcome} (run {run.id}{_of_file(run)})"
    if run.outcome != "passed" and run.reason:
        yield clip(run.reason, 300)


def _of_pair(pair: Pair) -> Iterator[str]:
    before, after = pair.before, pair.after
    # A refused run has no variables to tell it by.
    named = after if after.revision else before
    runs = f"runs {before.id}, {after.id}{_of_file(named)}"
    yield f"{_name(named)}: {before.outcome} -> {after.outcome} ({runs})"
    if isinstance(pair, SlowerPair):
        times = (show_duration(each.seconds) for each in (pair.time_before, pair.time_after))
        yield f"{pair.time_after.title}: {' -> '.join(times)}"
    elif isinstance(pair, SweepPair):
        for each in pair.cases[:_MOST_CASES]:
            yield f"{each.case}: {each.before or 'no case'} -> {each.after or 'no case'}"
        if (more := len(pair.cases) - _MOST_CASES) > 0:
            yield f"and {more} more, which --json lists"
    elif after.outcome != "passed" and after.reason:
        yield clip(after.reason, 300)
    if pair.changes:
        yield f"changed: {changed(pair.changes)}"
