"""Small helpers for the wording of messages."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from difflib import SequenceMatcher, get_close_matches

_LISTED = 12
_ROOM = 500
"""Names that fit into this many characters are all listed."""
_MARGIN = 0.1
"""By how much an alias must be nearer than every real name, for its own real name to be suggested."""
_SMALLEST, _LARGEST = 1e-12, 1e21
"""Beyond these, a number is easier to read with an exponent."""


def suggest(name: str, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    """The nearest known name, else what exists. `aliases` maps other names to the real ones."""
    names = sorted(set(known))
    real = set(names)
    aliases = {alias: meant for alias, meant in (aliases or {}).items() if alias not in real}
    (near, likeness), (alias, alias_likeness) = _nearest(name, names), _nearest(name, aliases)
    if alias_likeness == 1 > likeness or alias_likeness > likeness + _MARGIN:
        return f"Did you mean {aliases[alias]!r}? It is also called {alias!r}."
    if likeness:
        return f"Did you mean {near!r}?"
    if not names:
        return "There are none."
    if len(", ".join(names)) > _ROOM:
        return f"Known: {listing(names)}."
    others = f" Aliases: {listing(sorted(aliases))}." if aliases else ""
    return f"Known: {', '.join(names)}.{others}"


def _nearest(name: str, names: Iterable[str]) -> tuple[str, float]:
    """With its likeness, up to 1. That is 0 if none is near."""
    typed, folded = name[:200].casefold(), {each.casefold(): each for each in names}
    if close := get_close_matches(typed, folded, n=1, cutoff=0.65):
        return folded[close[0]], SequenceMatcher(None, close[0], typed).ratio()
    return "", 0


def listing(names: Iterable[str], most: int = _LISTED) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def show_number(number: float, digits: int | None = None) -> str:
    """As people write it: `123456`, `0.00002`. Only a fraction is rounded to so many significant `digits`."""
    if isinstance(number, int):
        return str(number)
    if not _SMALLEST <= abs(number) < _LARGEST:
        return "0" if number == 0 else f"{number:.{digits}g}" if digits else repr(number)
    if digits:
        number = round(number, max(0, digits - 1 - Decimal(number).adjusted()))
    return format(Decimal(repr(number)), "f").removesuffix(".0")
