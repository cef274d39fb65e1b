"""Reads the output of a Nagios plug-in as lines, each with a state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

State = Literal["OK", "WARNING", "CRITICAL", "UNKNOWN"]

STATES: dict[str, State] = {
    "OK": "OK",
    "WARN": "WARNING",
    "WARNING": "WARNING",
    "CRIT": "CRITICAL",
    "CRITICAL": "CRITICAL",
    "UNKNOWN": "UNKNOWN",
}
"""The state that each word stands for."""

_ANY = "|".join(STATES)
_LEADING = re.compile(
    rf"[\W_]{{0,9}}?(?:\[ ?(?P<bracketed>(?ai:{_ANY})) ?\]"
    rf"|(?P<word>(?:{_ANY})\b|(?ai:{_ANY})(?=:| -|$)))[\s:-]*"
)
_AFTER_SERVICE = re.compile(rf"[^,;:]{{1,60}}? (?P<word>{_ANY})(?::| -|$)\s*")
_ANYWHERE = re.compile(rf"(?<![\w-])(?<!(?i:not ))(?P<word>{_ANY}|[Oo]k)(?![\w-])")
_MEASUREMENT = re.compile(r"(?:'[^']+'|[^=:']*[^\s=:'])=(?:[-+]?[\d.]|U\b)")


@dataclass(frozen=True)
class Line:
    state: State
    text: str
    """All that the plug-in printed before the performance data."""
    message: str
    """The text without the state that it starts with."""
    own_state: bool = True
    """False if it only continues what an earlier line began."""


def nagios_lines(output: str, exit_state: State | None) -> Iterator[Line]:
    """`exit_state` is None where the exit code is no verdict."""
    inherited = exit_state or "OK"
    for number, text in enumerate(_without_performance_data(output)):
        if found := _LEADING.match(text):
            inherited = STATES[(found["bracketed"] or found["word"]).upper()]
            yield Line(inherited, text, text[found.end() :])
        elif number == 0 and (found := _AFTER_SERVICE.match(text)):
            yield Line(STATES[found["word"]], text, text)
        # The first line sums up, so "Fan 1 failed, 5 others OK" is not an OK line.
        elif exit_state != "OK" and (found := _ANYWHERE.search(text if number else text.partition(",")[0])):
            yield Line(STATES[found["word"].upper()], text, text)
        else:
            yield Line(inherited, text, text, own_state=number == 0)


def _without_performance_data(output: str) -> Iterator[str]:
    """Performance data follows a bar, and may run on over further lines."""
    after_bar = False
    for line in output.splitlines():
        before, bar, _ = line.partition("|")
        if (text := before.strip()) and not (after_bar and not bar and _MEASUREMENT.match(text)):
            yield text
        after_bar = after_bar or bool(bar)
