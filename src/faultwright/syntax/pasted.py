"""The quotes and spaces of word processors and web pages, which YAML takes for part of a value."""

import re
import unicodedata

from faultwright.syntax.fields import Plain
from faultwright.wording import clip

_QUOTES = "\u2018-\u201f\xab\xbb"
_INVISIBLE = "\u200b\u2060\ufeff\xad"
_SPACES = f"\xa0\u2000-\u200a\u202f\u3000{_INVISIBLE}"
_IN_QUOTES = re.compile(f"[{_QUOTES}].*[{_QUOTES}\"']", re.DOTALL)
_STRAY_SPACE = re.compile(rf"\A[{_SPACES}]|[{_SPACES}](?=#|\Z)")
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--", _INVISIBLE)


def refuse_pasted(raw: object) -> None:
    """Raises `ValueError` for an unquoted value that has taken in the quotes or spaces around it."""
    if not isinstance(raw, Plain):
        return
    if _IN_QUOTES.fullmatch(raw):
        raise ValueError(f"{clip(raw, 80)} has typographic quotes, which YAML keeps. Use straight ones")
    if space := _STRAY_SPACE.search(raw):
        problem = f"{clip(raw, 80)!r} has the special space U+{ord(space[0]):04X}, which YAML keeps"
        raise ValueError(f"{problem}. Use a plain one")


def folded(text: str) -> str:
    """The same for texts that differ only in case, or in the form of spaces, quotes, dashes and accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_AS_TYPED)
    return text.casefold()
