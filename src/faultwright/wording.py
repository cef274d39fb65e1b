"""Small helpers for the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


def suggest(name: str, known: Iterable[str]) -> str:
    """One sentence: the nearest known name, else what exists."""
    names = sorted(set(known))
    folded = {each.casefold(): each for each in names}
    if close := get_close_matches(name[:200].casefold(), folded, n=1, cutoff=0.65):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Known: {listing(names)}." if names else "There are none."


def listing(names: Iterable[str], most: int = _LISTED) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
