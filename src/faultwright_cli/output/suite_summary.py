"""Prints a suite for a person: its outcome, its runs, and what came before and after it."""

from collections.abc import Iterator
from typing import TextIO

from faultwright.reports import endings, images
from faultwright.reports.contents import Contents, ReportedSuite, Row, earlier_try, in_words, status
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import escaped
from faultwright.wording import clip, count
from faultwright_cli.output import terminal

_MOST_RECALLED = 30
_LONGEST_REASON = 200


def announce(reported: ReportedSuite) -> None:
    suite = reported.suite
    terminal.err(f"suite {suite.id}: {suite.name}, {count(len(suite.runs), 'run')}")
    terminal.err(*(f"  {line}" for line in reported.rerun_lines()))


def show(reported: ReportedSuite, report: str, stream: TextIO, *, every_run: bool) -> None:
    """Without `every_run`, it only recalls the first few that did not pass."""
    suite, contents = reported.suite, Contents(reported.runs(), [reported])
    about = [suite.id, in_words(suite.counts)]
    if suite.finished_at:
        about.append(show_duration((suite.finished_at - suite.created_at).total_seconds()))
    word = suite.outcome or suite.state
    # Only a run's line starts with an outcome, because scripts count those.
    headline = f"{escaped(f'suite {suite.name}')}: {terminal.coloured(word.upper(), word, stream)}"
    terminal.write(stream, terminal.Styled(f"{headline}  ({escaped(', '.join(about))})"))
    if image := images.of_runs(suite.runs):
        terminal.write(stream, f"  {image}")
    if unrestored := endings.failed_restores(suite.runs):
        terminal.write(stream, terminal.coloured(f"  {unrestored}", "failed", stream))
    rows = contents.rows if every_run else contents.in_trouble[:_MOST_RECALLED]
    lines = terminal.aligned([_cells(row, with_image=contents.images_differ) for row in rows])
    for row, line in zip(rows, lines, strict=True):
        terminal.write(stream, f"  {line}", *_why(row))
    if (more := len(contents.in_trouble) - len(rows)) > 0:
        terminal.write(stream, f"  and {count(more, 'more run')}: faultwright show {suite.id}")
    terminal.write(stream, *(f"  {line}" for line in _ending(reported)))
    terminal.write(stream, f"  report: {report}")


def _cells(row: Row, *, with_image: bool) -> tuple[str, ...]:
    image = [images.in_a_cell(row.run) or "-"] if with_image else []
    return status(row.run), row.run.id, row.run.rig or "-", *image, row.title


def _why(row: Row) -> Iterator[str]:
    lines = [row.why, f"{earlier_try(row.earlier)}: {row.earlier.reason}" if row.earlier else ""]
    return (f"      {clip(line, _LONGEST_REASON)}" for line in lines if line)


def _ending(reported: ReportedSuite) -> Iterator[str]:
    suite = reported.suite
    if suite.cancelled_by:
        yield f"cancelled by {suite.cancelled_by}"
    yield from reported.rerun_lines()
    if suite.rerun_by:
        yield f"rerun as {', '.join(suite.rerun_by)}"
    elif suite.outcome and any(
        run.outcome != "passed" and (run.started_at or run.cancelled_by) for run in suite.runs
    ):
        # A scenario that was refused would only be refused again.
        yield f"to repeat what did not pass: faultwright rerun {suite.id} --failed"
