"""One entry of a Redfish log: what it says, and how it is known again in a later reading."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import NamedTuple

from faultwright.vertical import LogEntry
from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.source import Document, listed, within

_POST_CODE = re.compile(r"B(\d{1,9})-(\d{1,9})")
_RANKS = {"warning": 1, "critical": 2}
_LONGEST_ID = 16
_DIGITS_OF_A_TIME = 9
"""An id so long is a timestamp, and not a serial number."""


class Trace(NamedTuple):
    """What a cursor keeps of an entry. Whether it is resolved, and when it was modified, is left out."""

    id: str
    content: str
    """A digest of its time and its message."""
    time: int | None
    repeats: int | None
    """How often it has happened, in a log that counts repeats in place of adding entries."""
    rank: int
    """0, 1 for `Warning`, or 2 for `Critical`."""

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.content

    @property
    def number(self) -> int | None:
        return int(self.id) if self.id.isdecimal() else None


def as_entry(document: Document, collection: str) -> LogEntry:
    return LogEntry(
        address=local(link_in(document) or "") or f"{collection}/{document.get('Id', '')}",
        id=_text(document, "MessageId"),
        severity=_severity(document),
        text=_text(document, "Message"),
        time=_text(document, "Created", "EventTimestamp"),
    )


def trace_of(document: Document) -> Trace:
    written = _text(document, "Created", "EventTimestamp")
    time = instant(written)
    id = str(document.get("Id", link_in(document) or ""))
    message: object = document.get("Message") or document.get("MessageArgs")
    if code := post_code(document):
        # bmcweb counts boots backwards, so each boot changes the id and the text of every older code.
        id, message = f"B-{code[1]}", listed(document, "MessageArgs")[1:]
    # A change of time zone respells every time.
    content = _digest(written if time is None else time, document.get("MessageId"), message)
    vendors = (within(oem := within(document, "Oem"), "Hpe"), within(oem, "Hp"))
    counts = (each["Count"] for each in vendors if isinstance(each.get("Count"), int))
    return Trace(
        id if len(id) <= _LONGEST_ID and id.isascii() else f"#{_digest(id)}",
        content,
        None if time is None else int(time),
        next(counts, None),
        _RANKS.get((_severity(document) or "").lower(), 0),
    )


def post_code(document: Document) -> tuple[int, int] | None:
    """How many boots ago one of bmcweb's POST codes came, and its place in that boot."""
    found = _POST_CODE.fullmatch(str(document.get("Id")))
    is_code = found and "BIOSPOSTCode" in str(document.get("MessageId"))
    return (int(found[1]), int(found[2])) if found and is_code else None


def boot_of(document: Document) -> int | None:
    return code[0] if (code := post_code(document)) else None


def in_one_direction(listing: Sequence[Document]) -> list[Document]:
    """bmcweb lists the newest boot first, but each boot's POST codes oldest first. This turns those round."""
    boots = ((boot, list(documents)) for boot, documents in groupby(listing, boot_of))
    return [each for boot, documents in boots for each in (documents if boot is None else documents[::-1])]


def instant(text: object) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        parsed = datetime.fromisoformat(text)  # type: ignore[arg-type]
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    return None


def slopes(traces: Sequence[Trace]) -> tuple[float, float]:
    """For the ids and for the times: from 1 if they only rise along the listing, to -1 if they only fall."""
    return _slope([each.number for each in traces]), _slope([each.time for each in traces])


def oldest_first(traces: Sequence[Trace], backwards: bool) -> list[int]:
    """The positions of a listing, by age. bmcweb sorts numbered entries as text, which puts 10 before 9."""
    positions, ids = list(range(len(traces))), [each.id for each in traces]
    if all(each.isdecimal() and len(each) < _DIGITS_OF_A_TIME for each in ids) and ids == sorted(ids):
        by_number = sorted(positions, key=lambda at: int(ids[at]))
        if by_number != positions:
            return by_number
    return positions[::-1] if backwards else positions


def _slope(values: Sequence[int | None]) -> float:
    steps = [b > a for a, b in pairwise(each for each in values if each is not None) if a != b]
    return (2 * sum(steps) - len(steps)) / (len(steps) + 1)


def _severity(document: Document) -> str | None:
    return _text(document, "Severity", "MessageSeverity")


def _text(document: Document, *keys: str) -> str | None:
    return next((each for each in map(document.get, keys) if isinstance(each, str) and each.strip()), None)


def _digest(*values: object) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=6).hexdigest()
