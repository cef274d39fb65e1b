"""Takes secrets out of everything that leaves the lab host."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

_MASK = b"[redacted]"
_SHORTEST = 3
_SHORTEST_BASE64 = 6


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), hidden_prefix: str = "") -> None:
        """`hidden_prefix` is a folder that is cut from paths, because it means nothing off this host."""
        self._forms: set[bytes] = set()
        self._pattern: re.Pattern[bytes] | None = None
        self._prefix = hidden_prefix
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets if len(secret) >= _SHORTEST for form in _forms(secret)}
        if forms - self._forms:
            self._forms |= forms
            self._pattern = re.compile(b"|".join(map(re.escape, sorted(self._forms, key=len, reverse=True))))

    def data(self, data: bytes) -> bytes:
        return self._pattern.sub(_MASK, data) if self._pattern else data

    def text(self, text: str) -> str:
        """The result is also valid Unicode."""
        text = self.data(text.encode(errors="replace")).decode(errors="replace")
        return text.replace(self._prefix, "") if self._prefix else text


def _forms(secret: str) -> Iterator[bytes]:
    """The secret as programs print it: plain, in JSON, in a repr, in a URL, and inside base64."""
    raw = secret.encode(errors="surrogateescape")
    yield raw
    for escaped in (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret), repr(raw)[1:]):
        yield escaped[1:-1].encode(errors="replace")
    yield quote(raw, safe="").encode()
    yield quote(raw).encode()
    yield quote_plus(raw).encode()
    # Some HTTP clients encode Basic credentials as Latin-1.
    for data in (raw, secret.encode("latin-1", "replace")):
        yield from _inside_base64(data)


def _inside_base64(data: bytes) -> Iterator[bytes]:
    """At each of the three alignments, the characters whose six bits all come from `data`."""
    for before in range(3):
        own = slice(math.ceil(before * 8 / 6), (before + len(data)) * 8 // 6)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            if len(form := encode(bytes(before) + data)[own]) >= _SHORTEST_BASE64:
                yield form
