"""A sweep's scorecard, for the console."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from faultwright.records.run import Scorecard
from faultwright.reports.scorecard import LeftOut, Overview, Row, Section, counts, overview
from faultwright.reports.virtual_time import Silence, VirtualTime
from faultwright.syntax.plain_text import escaped
from faultwright.wording import capitalised, clip, count, listing
from faultwright_cli.output import terminal

_MOST_ROWS = 20
_MOST_KINDS = 30
_MOST_REASONS = 8
_MOST_RULES = 60
_WIDEST_LABEL = 24
_SHARE = re.compile(r" \d+ of \d+")
_NO_BREAK = "\N{NO-BREAK SPACE}"


def scorecard_lines(
    card: Scorecard, stream: TextIO, *, proved: bool = True, allowed: str | None = None
) -> Iterator[str]:
    """Unless the run `proved` anything, nothing is green. `allowed` says why it passed with misses."""
    view, page = overview(card), _Page(stream)
    if allowed:
        yield from ("", *page.heading(capitalised(allowed), "known"))
    for sentence, findings in view.never_quiet.items():
        yield ""
        yield from page.heading(sentence, "incomplete")
        yield from (line for text in findings for line in page.wrapped("    ", text, 6))
    for advice in view.in_virtual_time.advice if view.in_virtual_time else ():
        yield from ("", *page.heading(advice, "incomplete"))
    if view.arms_agree:
        yield from ("", "  No case shows a difference between the arms")
    for section in view.sections:
        yield ""
        share = f"{section.cases} of {count(view.cases, 'case')}"
        tone = "known" if allowed and section.tone == "missed" else section.tone
        yield from page.heading(f"{section.title}: {share}", tone)
        yield from _section(page, section)
    if view.in_virtual_time:
        yield from _virtual_time(page, view.in_virtual_time, "passed" if proved else "")
    elif view.matrix:
        yield ""
        yield from _matrix(page, view)
        if view.all_missed:
            yield from page.wrapped("  nothing caught: ", listing(view.all_missed, _MOST_KINDS), 4)
    yield ""
    for arm, score in view.totals.items():
        yield from page.wrapped(
            f"  {f'[{arm}] ' if arm else ''}{count(score.cases, 'case')}: ", counts(score)
        )
    if card.cases < card.planned:
        yield from page.heading(
            f"{card.planned - card.cases} of {count(card.planned, 'case')} not run", "incomplete"
        )
    yield from _left_out(page, view.left_out)
    # By now, the first section may have scrolled off a terminal.
    if differing := dict.fromkeys(f"{fault} on {row.kind}" for row in view.matrix for fault in row.differs):
        yield from page.heading(f"The arms differ: {listing(differing, 6)}", "differs")


class _Page:
    """Wraps lines to the width of a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.width = stream, terminal.columns(stream)

    def wrapped(self, label: str, text: str, hanging: int | None = None) -> list[str]:
        """Further lines start under the text, or `hanging` columns in."""
        if self.width is None:
            return [label + text]
        indent = " " * min(len(label) if hanging is None else hanging, self.width // 2)
        joined = _SHARE.sub(lambda share: share[0].replace(" ", _NO_BREAK), escaped(text))
        lines = textwrap.wrap(
            joined, self.width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
        )
        return [line.replace(_NO_BREAK, " ") for line in lines]

    def heading(self, text: str, tone: str) -> list[str]:
        return [terminal.coloured(line, tone, self._stream) for line in self.wrapped("  ", text)]


def _section(page: _Page, section: Section) -> Iterator[str]:
    for subheading, rows in section.parts.items():
        indent = "    "
        if subheading:
            yield indent + subheading
            indent += "  "
        labels = [clip(row.fault or "", _WIDEST_LABEL) for row in rows[:_MOST_ROWS]]
        for label, row in zip(labels, rows, strict=False):
            yield from _row(page, indent + (f"{label:<{max(map(len, labels))}}  " if label else ""), row)
        if len(rows) > _MOST_ROWS:
            yield f"{indent}and {count(len(rows) - _MOST_ROWS, 'more row')}, which --json has"


def _row(page: _Page, label: str, row: Row) -> Iterator[str]:
    yield from page.wrapped(label, listing((share.in_words() for share in row.shares), _MOST_KINDS))
    for said in row.example if row.fault else ():
        who = f"[{', '.join(said.arms)}] {said.case.result}: " if said.arms else "e.g. "
        # The subheading has said the rest of such a miss's detail.
        action = (
            said.case.action
            if said.case.why == "silent" and not said.arms and not said.case.false_alarms
            else None
        )
        yield from page.wrapped(" " * len(label) + who, clip(action or said.words, 300), len(label) + 2)


def _virtual_time(page: _Page, view: VirtualTime, tone: str) -> Iterator[str]:
    """It takes the place of the matrix, and says the same of what was caught."""
    if view.detected:
        yield from ("", *page.heading("Time to detect", tone))
        width = max(len(each.after) for each in view.detected)
        for each in view.detected[:_MOST_RULES]:
            words = f"{each.detector}: {each.fault} {listing(each.entities, 4)}"
            yield from page.wrapped(f"    {each.after:<{width}}  ", words, width + 8)
        yield from _more(len(view.detected), "row")
    if view.silences:
        yield from (
            "",
            *page.heading(f"Silent, as nothing set them off: {count(view.silent, 'rule')}", "noticed"),
        )
    for silence in view.silences:
        yield from page.wrapped("    ", silence.title)
        yield from _silence(page, silence)
    for sentence, findings in view.baseline.items():
        yield from ("", *page.heading(sentence, "noticed"))
        yield from (line for text in findings[:_MOST_RULES] for line in page.wrapped("    ", text, 6))
        yield from _more(len(findings), "alert")
    yield from ("", *page.wrapped("  ", view.limits))


def _silence(page: _Page, silence: Silence) -> Iterator[str]:
    names = [each.name + (f" [{each.arm}]" if each.arm else "") for each in silence.detectors]
    namesakes = Counter(names)
    names = [
        name + (f", at {each.place}" if namesakes[name] > 1 or silence.why == "moved" else "")
        for name, each in zip(names, silence.detectors, strict=True)
    ]
    if silence.why == "untouched":
        yield from page.wrapped("      ", listing(names, _MOST_RULES))
        return
    for name, each in zip(names[:_MOST_RULES], silence.detectors, strict=False):
        if silence.why == "moved":
            yield from page.wrapped("      ", name)
            yield from page.wrapped("        rule: ", each.condition)
            yield from page.wrapped("        seen: ", each.detail)
        else:
            yield from page.wrapped("      ", f"{name}: {each.detail}", 8)
    yield from _more(len(names), "rule")


def _more(total: int, noun: str) -> Iterator[str]:
    if total > _MOST_RULES:
        yield f"    and {count(total - _MOST_RULES, f'more {noun}')}, which --json has"


def _matrix(page: _Page, view: Overview) -> Iterator[str]:
    """Faults that do not fit beside each other go into a further table."""
    rows = view.matrix[:_MOST_KINDS]
    names = ["Caught", *(row.kind + (f" [{row.arm}]" if row.arm else "") for row in rows)]
    tables: list[list[list[str]]] = [[names]]
    for fault in view.faults:
        column = [fault, *(row.in_words(fault) for row in rows)]
        if page.width and tables[-1][1:] and max(map(len, _table([*tables[-1], column]))) > page.width:
            tables.append([names])
        tables[-1].append(column)
    for table in tables:
        yield from _table(table)
    if len(view.matrix) > len(rows):
        yield f"  and {count(len(view.matrix) - len(rows), 'more row')}"
    if legend := view.legend:
        yield from page.wrapped("  ", ", ".join(f"{sign} {meaning}" for sign, meaning in legend.items()))


def _table(columns: Sequence[Sequence[str]]) -> list[str]:
    return [f"  {line}" for line in terminal.aligned(list(zip(*columns, strict=True)))]


def _left_out(page: _Page, reasons: Sequence[LeftOut]) -> Iterator[str]:
    for each in reasons[:_MOST_REASONS]:
        faults = f" of {listing(each.faults)}" if each.faults else ""
        # Many entities that cannot take a fault are no news.
        many = each.faults and len(each.entities) > 2
        entities = f"{len(each.entities)} entities" if many else listing(each.entities, 4)
        yield from page.wrapped("  ", f"left out{faults} ({clip(each.reason, 160)}): {entities}", 4)
    if len(reasons) > _MOST_REASONS:
        yield f"  left out for {count(len(reasons) - _MOST_REASONS, 'more reason')}, which --json has"
