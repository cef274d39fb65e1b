"""Finds runs and suites by words in what a list shows of them. No index serves this."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, Text, and_, cast, func, or_

from faultwright.store.tables import runs, suites


def _text_of(*columns: ColumnElement[Any]) -> ColumnElement[str]:
    parts: list[ColumnElement[str]] = [func.coalesce(cast(each, Text), "") for each in columns]
    return reduce(lambda text, part: text + " " + part, parts)


@dataclass(frozen=True)
class Searched:
    plain: ColumnElement[str]
    pairs: ColumnElement[str]
    """Labels and variables as JSON, in which all but ASCII is escaped."""

    def has(self, words: str) -> ColumnElement[bool]:
        """Whether it has every one of the words, in any case."""
        return and_(True, *(or_(*self._tests(word)) for word in words.split()))

    def _tests(self, word: str) -> Iterator[ColumnElement[bool]]:
        # SQLite knows the cases of ASCII alone, so the usual others are each tried.
        cases = (word, word.lower(), word.upper(), word.capitalize())
        forms = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
        for form in sorted({each.encode().lower().decode() for each in forms}):
            escaped = json.dumps(form)[1:-1]
            yield self.plain.icontains(form, autoescape=True)
            for each in sorted({escaped, escaped.replace("=", '": "', 1)}):
                yield self.pairs.icontains(each, autoescape=True)


_SHARED = ("id", "name", "reason", "submitted_by")
RUNS = Searched(
    _text_of(
        *(runs.c[name] for name in (*_SHARED, "rig", "host", "suite")), runs.c.image["build"].as_string()
    ),
    _text_of(runs.c.labels, runs.c.variables),
)
SUITES = Searched(_text_of(*(suites.c[name] for name in _SHARED)), _text_of(suites.c.labels))
