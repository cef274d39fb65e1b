"""Tells ordinary text, in any script, from characters that act on whatever shows or stores them."""

import re
import unicodedata
from typing import Any

_CONTROLS = "\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
"""Control characters but the tab, line breaks, changes of the writing direction, and lone surrogates."""
_CONTROL = re.compile(f"[\t{_CONTROLS}]")
_CONTROL_IN_PROSE = re.compile(f"(?!\n)[{_CONTROLS}]")
# GitHub Actions obeys `::` at the start of a line, also after white space. It obeys `##[` anywhere, as
# Azure Pipelines does `##vso[`, and TeamCity `##teamcity[`.
_UNSAFE_IN_LINE = re.compile(rf"[{_CONTROLS}]|#(?=#(?:vso|teamcity)?\[)", re.IGNORECASE)
_LEADING_COMMAND = re.compile(r"\A(\s*):(?=:)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BLANKS = re.compile("[ \t-\r\x1c-\x1e\x85\u2028\u2029]+")


def first_control(text: str) -> str | None:
    """The first character that has no place in a name or a label, in the form `U+000A`."""
    found = _CONTROL.search(text)
    return f"U+{ord(found[0]):04X}" if found else None


def is_word(text: str, also: str = "") -> bool:
    """Whether it has only letters and digits, the marks and joiners that scripts spell with, and `also`."""
    return all(unicodedata.category(each)[0] in "LMN" or each in f"\u200c\u200d{also}" for each in text)


def escaped(line: str) -> str:
    """The text as one line that no terminal or CI runner acts on. A line of JSON keeps its value."""
    return _LEADING_COMMAND.sub(r"\1\\u003a", _UNSAFE_IN_LINE.sub(_escape, line))


def without_controls(text: str) -> str:
    """For a document, which may have line feeds and tabs. Each other control becomes U+FFFD."""
    return _CONTROL_IN_PROSE.sub("\ufffd", text)


def as_unicode(text: str) -> str:
    """Text that UTF-8 can hold. A byte of a file name that is not UTF-8 is spelt out, as in `l\\xfcfter`."""
    return text if text.isascii() else _SURROGATE.sub(_escape, text)


def all_unicode(value: Any) -> Any:
    """`as_unicode` for every text in nested lists and dicts."""
    if isinstance(value, dict):
        return {all_unicode(key): all_unicode(each) for key, each in value.items()}
    if isinstance(value, list):
        return [all_unicode(each) for each in value]
    return as_unicode(value) if isinstance(value, str) else value


def unwrapped(text: str) -> str:
    """Each run of line breaks, tabs and ASCII spaces becomes one space. Other scripts' spaces stay."""
    return _BLANKS.sub(" ", text).strip(" ")


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code < 0x20:
        return {"\n": r"\n", "\r": r"\r"}.get(found[0], f"\\x{code:02x}")
    # Python reads a byte that is not UTF-8 as one of these surrogates.
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"
