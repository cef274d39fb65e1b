"""Finds runs and suites by words in what a list shows of them. No index serves this."""

import json
import unicodedata
from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, Text, and_, cast, func, or_

from faultwright.store.tables import runs, suites


def _text_of(*columns: ColumnElement[Any]) -> ColumnElement[str]:
    parts: list[ColumnElement[str]] = [func.coalesce(cast(each, Text), "") for each in columns]
    return reduce(lambda text, part: text + " " + part, parts)


_SHARED = ("id", "name", "reason", "submitted_by", "labels")
RUN_TEXT = _text_of(
    *(runs.c[name] for name in (*_SHARED, "variables", "rig", "host", "suite")),
    runs.c.image["build"].as_string(),
)
SUITE_TEXT = _text_of(*(suites.c[name] for name in _SHARED))


def holding(text: ColumnElement[str], words: str) -> ColumnElement[bool]:
    """Whether the text has every one of the words, in any case."""
    return and_(
        True,
        *(or_(*(text.icontains(form, autoescape=True) for form in _forms(word))) for word in words.split()),
    )


def _forms(word: str) -> list[str]:
    """SQLite knows the cases of ASCII alone. Labels and variables are JSON, with all else escaped."""
    cases = [word.lower()] if word.isascii() else [word, word.lower(), word.upper(), word.capitalize()]
    plain = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
    escaped = {json.dumps(each)[1:-1] for each in plain}
    return sorted(plain | escaped | {each.replace("=", '": "', 1) for each in escaped})
