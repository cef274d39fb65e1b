"""Errors that are shown to the user as they stand, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


class FaultwrightError(Exception):
    """Its message gives the place, the problem and the way out."""


class Refusal(FaultwrightError):
    """A tier, verb or referee profile cannot do what was asked, and has changed nothing."""


class Unproved(FaultwrightError):
    """The run cannot prove anything from here on. It ends `incomplete`, and this is its reason."""


class NotFound(FaultwrightError):
    """No such run, rig or evidence."""


class Conflict(FaultwrightError):
    """The request does not fit the state that a run or rig is in."""


class Denied(FaultwrightError):
    """The service does not accept the token."""


class Unavailable(FaultwrightError):
    """The database or the service cannot be reached. Asking again may work."""


class UnknownName(Refusal):
    """A name that is not among the known ones. The message suggests one, or lists them."""

    def __init__(self, kind: str, name: str, known: Iterable[str], where: str = "") -> None:
        self.kind, self.name = kind, name
        super().__init__(f"no {kind} named {name!r}{where and ' ' + where}. {suggest(name, known)}")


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


def explain(error: BaseException) -> str:
    """Our own errors as they stand; any other with its type, which is often all it says."""
    if isinstance(error, FaultwrightError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
