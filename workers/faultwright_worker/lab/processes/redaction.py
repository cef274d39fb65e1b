"""Takes secrets out of everything that leaves the lab host."""

import hashlib
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from faultwright_worker.lab.processes.secret_forms import begun_pattern, escaped_pattern, exact_forms

_MASK = b"[redacted]"
_SHORTEST = 3
_SHORTEST_PIECE = 4
_CUT = "…".encode()
_SOME_LINES = re.compile(rb"(?s:.{1,262144})[^\n]*")
"""A search holds up every other thread, the worker's heartbeats too. So a large text is searched in parts."""
_ELLIPSIS = re.compile(r"(…|\\u2026|\.\.\.)".encode())
_BEGUN_ELLIPSIS = re.compile(rb"(?:(?<!\.)\.\.?|\xe2\x80?|\\(?:u(?:2(?:02?)?)?)?)\Z")


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), hidden_prefix: str = "") -> None:
        """`hidden_prefix` is a folder that is cut from paths, because it means nothing off this host."""
        self._secrets: set[str] = set()
        self._search: _Search | None = None
        self._prefix, self._adding = hidden_prefix, threading.Lock()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        # A program may drop the line end that came with a secret from a file.
        given = {each for secret in secrets for each in (secret, secret.strip()) if len(each) >= _SHORTEST}
        with self._adding:  # A reload adds to a live run's, from another thread.
            if given - self._secrets:
                self._secrets = self._secrets | given
                self._search = _Search(self._secrets)

    def digests(self, salt: str, among: Iterable[str] | None = None) -> set[str]:
        """Of each secret, or each that is `among` these. Another process can compare them with its own."""
        secrets = self._secrets if among is None else self._secrets.intersection(among)
        return {_digest(salt, each) for each in secrets}

    def recall(self, digests: Collection[str], salt: str, candidates: Iterable[str]) -> bool:
        """Add the candidates that have one of these `digests`. Returns whether each has its secret now."""
        if not self.digests(salt).issuperset(digests):
            self.add([each for each in candidates if _digest(salt, each) in digests])
        return self.digests(salt).issuperset(digests)

    def data(self, data: bytes, *, cut: bool = False, each_line: bool = False) -> bytes:
        """`cut` says that the bytes end early, and so may end with the start of a secret.

        With `each_line`, a line of a secret that has several is masked also where it stands alone.
        """
        if not (search := self._search):
            return data
        search = search.with_lines if each_line else search
        return search.masked(data + _CUT).removesuffix(_CUT) if cut else search.masked(data)

    def settled(self, data: bytes) -> int:
        """How many of a stream's bytes can be redacted with `each_line` now, whatever follows them."""
        return self._search.with_lines.settled(data) if self._search else len(data)

    def text(self, text: str) -> str:
        """The result is also valid Unicode."""
        text = self.data(text.encode(errors="replace")).decode(errors="replace")
        return text.replace(self._prefix, "") if self._prefix else text


class _Search:
    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        patterns: list[bytes] = []
        self._forms: list[bytes] = []
        # Longest first, so that a secret that holds another goes whole.
        for secret in sorted(secrets, key=len, reverse=True):
            forms = sorted(set(exact_forms(secret)), key=len, reverse=True)
            patterns += [*map(re.escape, forms), escaped_pattern(secret)]
            self._forms += forms
        self._whole = re.compile(b"|".join(patterns))
        self._spans_lines = any("\n" in secret.strip() for secret in secrets)
        self._pieces = {
            form[start : start + _SHORTEST_PIECE]
            for form in self._forms
            for start in range(len(form) - _SHORTEST_PIECE + 1)
        }

    @cached_property
    def with_lines(self) -> "_Search":
        lines = {line.strip() for secret in self._secrets for line in secret.splitlines()}
        more = {line for line in lines if len(line) >= _SHORTEST}.difference(self._secrets)
        return _Search({*self._secrets, *more}) if more else self

    def settled(self, data: bytes) -> int:
        size = min(self._unsettled(data), default=len(data))
        # The start of one secret may lie inside another.
        around = (found.start() for found in self._whole.finditer(data) if found.start() < size < found.end())
        return next(around, size)

    def _unsettled(self, data: bytes) -> Iterator[int]:
        """Each place from which the bytes may yet turn out to be a secret, or a clipped one."""
        if begun := self._begun.search(data):
            yield begun.start()
        for form in self._forms:
            start = max(len(data) - len(form), 0) - 1
            while (start := data.find(form[:1], start + 1)) >= 0:
                if form.startswith(data[start:]):
                    yield start
        if mark := _BEGUN_ELLIPSIS.search(data, max(len(data) - 5, 0)):
            before = data[: mark.start()]
            if before[-_SHORTEST_PIECE:] in self._pieces and (size := self._longest_start(before)):
                yield len(before) - size
            elif not mark[0].startswith(b"."):
                yield len(before)
        for mark in _ELLIPSIS.finditer(data, max(len(data) - max(map(len, self._forms)) - 6, 0)):
            if any(data[mark.end() :] in form for form in self._forms):
                yield mark.end()

    @cached_property
    def _begun(self) -> re.Pattern[bytes]:
        return re.compile(b"|".join(map(begun_pattern, self._secrets)))

    def masked(self, data: bytes) -> bytes:
        """Whoever clips a text marks the cut with an ellipsis, so a secret's start or end is sought there."""
        lines = [data] if self._spans_lines else _SOME_LINES.findall(data)
        parts = _ELLIPSIS.split(b"".join(self._whole.sub(_MASK, each) for each in lines))
        for cut in range(1, len(parts), 2):
            before, after = parts[cut - 1], parts[cut + 1]
            if before[-_SHORTEST_PIECE:] in self._pieces and (size := self._longest_start(before)):
                parts[cut - 1] = before[:-size] + _MASK
            if after[:_SHORTEST_PIECE] in self._pieces and (size := self._longest_end(after)):
                parts[cut + 1] = _MASK + after[size:]
        return b"".join(parts)

    def _longest_start(self, text: bytes) -> int:
        """The length of the longest start of a secret with which the text ends."""
        return max((n for form in self._forms for n in _sizes(form) if text.endswith(form[:n])), default=0)

    def _longest_end(self, text: bytes) -> int:
        return max((n for form in self._forms for n in _sizes(form) if text.startswith(form[-n:])), default=0)


def _digest(salt: str, secret: str) -> str:
    return hashlib.sha256(ascii((salt, secret)).encode()).hexdigest()


def _sizes(form: bytes) -> range:
    return range(_SHORTEST_PIECE, len(form))
