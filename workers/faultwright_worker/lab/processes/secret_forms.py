"""The forms in which programs print a secret."""

import base64
import json
import math
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST_BASE64 = 6
_ESCAPES = rb"\\{0,15}+"
"""Each layer of quoting doubles the backslashes and adds one. This allows four."""
_BEGUN_ESCAPE = rb"""(?:[\\%&'][\w\\%#'"]{0,120}|[\xc2-\xf4][\x80-\xbf]{0,2})\Z"""
"""The start of any spelling of one character, at the end of a text."""
_LETTERS = {"\n": b"n", "\r": b"r", "\t": b"t", "\b": b"b", "\f": b"f"}
_OWN_SPELLINGS = {
    " ": [rb"\+"],
    "&": [b"&amp;"],
    "<": [b"&lt;"],
    ">": [b"&gt;"],
    '"': [b"&quot;"],
    "'": [b"&apos;", _ESCAPES.join([b"'", b'"', b"'", b'"', b"'"]), _ESCAPES.join([b"'"] * 3)],
}
"""Those of forms, XML and shells."""


def exact_forms(secret: str) -> Iterator[bytes]:
    """Plain, in Python's JSON, repr and URLs, and inside base64."""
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


def escaped_pattern(secret: str) -> bytes:
    """The secret with any of its characters escaped, since programs differ in which ones they escape."""
    first = secret.encode(errors="surrogateescape")[:1]
    # The look ahead only saves time.
    start = b"" if first.isalnum() else rb"(?=[\\%%&+\x%02x])" % first[0]
    return start + b"".join(map(_pattern, re.findall(r"[A-Za-z0-9]+|\\+|.", secret, re.DOTALL)))


def begun_pattern(secret: str) -> bytes:
    """Any start of what `escaped_pattern` matches, at the end of a text. It may match a little more."""
    parts = [
        part.encode() if part.isascii() and part.isalnum() else b"(?:%b|%b)" % (_pattern(part), _BEGUN_ESCAPE)
        for part in re.findall(r"\\+|.", secret, re.DOTALL)
    ]
    return parts[0] + b"".join(rb"(?:%b|\Z)" % part for part in parts[1:]) + rb"\Z"


def _pattern(part: str) -> bytes:
    """`part` is a run of letters and digits, a run of backslashes, or one other character."""
    raw = part.encode(errors="surrogateescape")
    if raw.isalnum():
        return raw
    if part[0] == "\\":
        return rb"(?>\\|%%(?:25)?5[Cc]){%d,%d}+" % (len(part), 16 * len(part) + 15)
    point, units = ord(part), part.encode("utf-16-be", "surrogatepass").hex(" ", 2).encode().split()
    after_backslash = [
        _ESCAPES.join(b"u" + unit for unit in units),
        _ESCAPES.join(b"x%02x" % byte for byte in raw),
        _ESCAPES.join(b"%03o" % byte for byte in raw),
        b"x%02x|u%08x" % (point, point),
        *([_LETTERS[part]] if part in _LETTERS else []),
    ]
    coded = [
        rb"(?<=\\)(?:%b)" % b"|".join(after_backslash),
        b"".join(b"%%(?:25)?%02x" % byte for byte in raw),
        b"&#0*%d;|&#x0*%x;" % (point, point),
        *_OWN_SPELLINGS.get(part, ()),
    ]
    # CSV, SQL and YAML double a quote. That is tried last, so that a closing quote is left alone.
    return b"%b(?:(?i:%b)|%b%b)" % (_ESCAPES, b"|".join(coded), re.escape(raw), b"{1,2}?" * (part in "'\""))
