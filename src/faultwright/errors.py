"""Errors whose message is shown to the user, with no traceback."""

from collections.abc import Iterable, Mapping

from faultwright.wording import suggest


class FaultwrightError(Exception):
    """Its message gives the place, the problem and what to do about it."""


class WithDetails(FaultwrightError):
    """A message of several lines. The terminal shows the message of any other error as one line."""

    def __init__(self, *lines: str) -> None:
        self.lines = lines
        super().__init__("\n".join(lines))


class Refusal(FaultwrightError):
    """A tier, verb or referee profile cannot do what was asked, and has changed nothing."""


class Unproved(FaultwrightError):
    """The run cannot prove anything from here on. It ends `incomplete`, and this is its reason."""


class FaultFailed(Unproved):
    """The equipment says that a fault which it accepted has failed. Nothing more will come of it.

    The fault is never tried again, and the run ends `incomplete` with this message. Unlike after a
    `Refusal`, something may have changed, so the restore still deals with the fault.
    """


class NotFound(FaultwrightError):
    """No such run, rig or evidence."""


class Conflict(FaultwrightError):
    """The request does not fit the state that a run or rig is in."""


class Denied(FaultwrightError):
    """The service does not accept the token."""


class Unavailable(FaultwrightError):
    """The database or the service cannot be reached. Asking again may work."""


class PluginError(FaultwrightError):
    """A plug-in could not be loaded. It is never skipped."""


class UnknownName(Refusal):
    """A name that is not among the known ones. The message suggests one, or lists them."""

    def __init__(
        self,
        kind: str,
        name: str,
        known: Iterable[str],
        where: str = "",
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.kind, self.name = kind, name
        super().__init__(f"no {kind} named {name!r}{where and ' ' + where}. {suggest(name, known, aliases)}")


def explain(error: BaseException) -> str:
    """The message of one of our errors. Any other gets its type too, because its message may be empty."""
    if isinstance(error, FaultwrightError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
