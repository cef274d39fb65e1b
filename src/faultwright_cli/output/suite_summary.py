"""Prints a suite for a person: its outcome, its runs, and what came before and after it."""

from collections.abc import Iterator
from typing import TextIO

from faultwright.reports.contents import Contents, ReportedSuite, Row, in_words, status
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import escaped
from faultwright.wording import clip, count
from faultwright_cli.output import terminal

_MOST_RECALLED = 30
_LONGEST_REASON = 160


def announce(reported: ReportedSuite) -> None:
    suite = reported.suite
    terminal.err(f"suite {suite.id}: {suite.name}, {count(len(suite.runs), 'run')}")
    terminal.err(*(f"  {line}" for line in reported.rerun_lines()))


def show(reported: ReportedSuite, stream: TextIO, *, every_run: bool) -> None:
    """Without `every_run`, it only recalls the first few that did not pass."""
    suite, contents = reported.suite, Contents(reported.runs())
    about = [suite.id, in_words(suite.counts)]
    if suite.finished_at:
        about.append(show_duration((suite.finished_at - suite.created_at).total_seconds()))
    word = suite.outcome or suite.state
    # Only a run's line starts with an outcome, because scripts count those.
    headline = f"{escaped(f'suite {suite.name}')}: {terminal.coloured(word.upper(), word, stream)}"
    terminal.write(stream, terminal.Styled(f"{headline}  ({escaped(', '.join(about))})"))
    rows = contents.rows if every_run else contents.not_passed[:_MOST_RECALLED]
    lines = terminal.aligned([(status(row.run), row.run.id, row.run.rig or "-", row.title) for row in rows])
    for row, line in zip(rows, lines, strict=True):
        terminal.write(stream, f"  {line}", *_why(row))
    if (more := len(contents.not_passed) - len(rows)) > 0:
        terminal.write(stream, f"  and {count(more, 'more run')}: faultwright show {suite.id}")
    terminal.write(stream, *(f"  {line}" for line in _ending(reported)))


def _why(row: Row) -> Iterator[str]:
    if row.run.outcome != "passed" and row.why:
        yield f"      {clip(row.why, _LONGEST_REASON)}"


def _ending(reported: ReportedSuite) -> Iterator[str]:
    suite = reported.suite
    if suite.cancelled_by:
        yield f"cancelled by {suite.cancelled_by}"
    yield from reported.rerun_lines()
    if suite.rerun_by:
        yield f"rerun as {', '.join(suite.rerun_by)}"
    elif suite.outcome and suite.outcome != "passed":
        yield f"to repeat what did not pass: faultwright rerun {suite.id} --failed"
    if suite.links.page:
        yield f"report: {suite.links.page}"
