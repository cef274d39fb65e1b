"""Reads a referee's JSON report, given the keys that hold its findings."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from faultwright.errors import Unproved
from faultwright.plugins.referee import Decline, Finding, Report
from faultwright.syntax.fields import Model, Name
from faultwright.wording import clip, listing

Keys = Annotated[
    list[Name], Field(min_length=1), BeforeValidator(lambda raw: [raw] if isinstance(raw, str) else raw)
]
"""One key, or several, of which the first that has a value counts."""

_MISSING = object()


class Layout(Model):
    """A key may be a dotted path. `.` is the value itself."""

    findings: Name
    subject: Keys
    text: Keys
    """With several keys, their non-empty values are joined."""
    kind: Keys | None = None
    unnamed: Name | None = None
    """The subject of an entry that has none. Without it, such an entry makes the report unreadable."""
    declines: Name | None = None
    decline_subject: Keys | None = None
    decline_reason: Keys = ["reason"]
    checked: Name | None = None

    def read(self, text: str, exit_code: int, *, lenient: bool = False) -> Report:
        """`lenient` lets the declines and the count be missing.

        A referee that exited 2 need not give a report, since that exit code never reads as clean.
        """
        gave_up = exit_code == 2
        try:
            document = json.loads(text.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            if gave_up:
                return Report()
            raise Unproved(f"it is not JSON ({error}): {clip(text.strip(), 120)!r}") from error
        lenient = lenient or gave_up
        findings = _entries(document, self.findings, optional=gave_up)
        declines = _entries(document, self.declines, optional=lenient) if self.declines else []
        return Report(
            findings=tuple(
                Finding(
                    _words(each, self.subject, self.unnamed),
                    _text(each, self.text, "" if lenient else None),
                    _words(each, self.kind or (), "") or None,
                    unnamed=not _words(each, self.subject, ""),
                )
                for each in findings
            ),
            declines=tuple(
                Decline(
                    _words(each, self.decline_subject or self.subject, self.unnamed),
                    _words(each, self.decline_reason, "" if lenient else None),
                )
                for each in declines
            ),
            checked=_count(document, self.checked, optional=lenient) if self.checked else None,
        )


def _at(value: Any, key: str) -> Any:
    if key == ".":
        return value
    if isinstance(value, Mapping) and key in value:
        return value[key]
    for part in key.split("."):
        if not isinstance(value, Mapping) or part not in value:
            return _MISSING
        value = value[part]
    return value


def _entries(document: Any, key: str, *, optional: bool) -> list[Any]:
    found = _at(document, key)
    if isinstance(found, list):
        return found
    # Some languages write an empty list as null.
    if (found is None and document is not None) or (found is _MISSING and optional):
        return []
    raise _lacking(document, key, "list")


def _count(document: Any, key: str, *, optional: bool) -> int | None:
    found = _at(document, key)
    if isinstance(found, list):
        return len(found)
    if type(found) in (int, float) and found >= 0 and found % 1 == 0:
        return int(found)
    if optional:
        return None
    raise _lacking(document, key, "count")


def _words(entry: Any, keys: Sequence[str], default: str | None) -> str:
    for key in keys:
        if (found := _at(entry, key)) not in (_MISSING, None, ""):
            return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
    if default is None:
        shown = clip(json.dumps(entry, ensure_ascii=False), 200)
        raise Unproved(f"an entry has no {' or '.join(map(repr, keys))}: {shown}")
    return default


def _text(entry: Any, keys: Sequence[str], default: str | None) -> str:
    said = dict.fromkeys(filter(None, (_words(entry, [key], "") for key in keys)))
    return "; ".join(said) or _words(entry, keys, default)


def _lacking(document: Any, key: str, what: str) -> Unproved:
    keys = f". Its keys are: {listing(document)}" if isinstance(document, Mapping) and document else ""
    return Unproved(f"it has no {what} at {key!r}{keys}")
