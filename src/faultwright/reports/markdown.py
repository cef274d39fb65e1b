"""A summary in GitHub Flavored Markdown, for a CI job's page or a pull request.

Users' text is always in a code span. Escapes would not do: GitHub and GitLab find mentions, references and
emoji in the rendered page, and leave only code alone.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from faultwright.records.run import Run, RunSummary
from faultwright.records.suite import SuiteSummary
from faultwright.reports import endings, images
from faultwright.reports.contents import Contents, ReportedSuite, Row, earlier_try, in_words, status
from faultwright.reports.scorecard import counts
from faultwright.syntax.plain_text import unwrapped, without_controls
from faultwright.wording import capitalised, clip, count

Link = Callable[[RunSummary | SuiteSummary], str | None]
"""The address at which a person can open the report, if there is one."""

_MOST_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters. The rest is for what a job adds."""
_MOST_RERUN_LINES = 10
_SIGNS = {"passed": "✅", "failed": "❌", "incomplete": "⚠️"}
_UNFINISHED = "⏳"


def render(runs: Sequence[Run], suites: Sequence[ReportedSuite] = (), link: Link = lambda _: None) -> bytes:
    """`suites` are those that the runs belong to. Rows that do not fit are counted, passes first."""
    contents = Contents(runs, suites)
    text = "\n\n".join(_heading(contents, link)) + "\n"
    if contents.in_trouble:
        text += _table(contents, contents.in_trouble, link, _room(text), "in trouble")
    if contents.passed:
        table = _table(contents, contents.passed, link, _room(text), "that passed")
        passed = count(len(contents.passed), "other run" if contents.in_trouble else "run")
        folded = f"\n<details><summary>{passed} that passed</summary>\n{table}\n</details>\n"
        text += folded if len(runs) > 1 else table
    return text.encode()


def _heading(contents: Contents, link: Link) -> Iterator[str]:
    suite, outcome, runs = contents.suite, contents.outcome, contents.runs
    name = suite.name if suite else runs[0].title if len(runs) == 1 else None
    verdict = f"{_SIGNS.get(outcome or '', _UNFINISHED)} {(outcome or 'not finished').capitalize()}"
    yield f"### {verdict}: {_code(name, 200) if name else count(len(runs), 'run')}"
    if suite or len(runs) > 1:
        facts = [f"{count(len(runs), 'run')}: {in_words(contents.counts)}"]
        if suite:
            facts.append(f"suite {_reference(suite, link)}")
        if suite and suite.cancelled_by:
            facts.append(f"cancelled by {_code(suite.cancelled_by, 200)}")
        yield " · ".join(facts)
    if image := images.of_runs(runs, _short_code):
        yield capitalised(image)
    if unrestored := endings.failed_restores(runs):
        yield f"{_SIGNS['incomplete']} **{capitalised(unrestored)}.**"
    for each in [each for each in contents.suites if each.suite.reruns][:_MOST_RERUN_LINES]:
        repeated = _reference(each.earlier[-1], link) if each.earlier else f"`{each.suite.reruns}`"
        results = "".join(f"\n> - {line}" for line in each.earlier_results()[:_MOST_RERUN_LINES])
        yield f"> **Suite `{each.suite.id}` is a rerun of suite {repeated}.**{results}"


def _room(text: str) -> int:
    """It leaves some for the lines around the tables."""
    return _MOST_BYTES - len(text.encode()) - 500


def _table(contents: Contents, rows: Sequence[Row], link: Link, room: int, which: str) -> str:
    every = [_cells(row, link, with_image=contents.images_differ) for row in rows]
    columns = [name for name in every[0] if any(cells[name] for cells in every)]
    lines = []
    for cells in every:
        line = _line([cells[name] for name in columns])
        if (room := room - len(line.encode())) < 0:
            break
        lines.append(line)
    head = "\n" + _line(columns) + _line(["---"] * len(columns)) if lines else ""
    left_out = len(rows) - len(lines)
    more = f"\nNot shown: {count(left_out, 'more run')} {which}.\n" if left_out else ""
    return head + "".join(lines) + more


def _cells(row: Row, link: Link, *, with_image: bool) -> dict[str, str]:
    run = row.run
    why = [_code(row.why, 300), counts(run.scorecard) if run.scorecard else ""]
    why.append(endings.never_ran(run) or "")
    if step := endings.next_step(run):
        why.append(f"Next: {step.words}" + (f": {_code(step.command, 200)}" if step.command else ""))
    if row.earlier:
        why.append(f"{earlier_try(row.earlier)}: {_code(row.earlier.reason or '', 300)}")
    return {
        "Outcome": f"{_SIGNS.get(status(run), _UNFINISHED)}&nbsp;{status(run)}",
        "Scenario": _code(row.title, 300),
        "Rig": _code(run.rig or "", 100),
        "Image": (images.of_run(run, _short_code) or "") if with_image else "",
        "Why": "<br>".join(filter(None, why)),
        "Run": _reference(run, link) if run.id else "not submitted",
    }


def _line(cells: Sequence[str]) -> str:
    # A table is split at pipes before code spans are read.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _reference(subject: RunSummary | SuiteSummary, link: Link) -> str:
    address, name = link(subject), _code(subject.id, 100)
    return f"[{name}]({quote(address, safe=':/?=&%#@[]')})" if address else name


def _short_code(text: str) -> str:
    return _code(text, 200)


def _code(text: str, most: int) -> str:
    if not (line := clip(without_controls(unwrapped(text)), most)).strip():
        return ""
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
