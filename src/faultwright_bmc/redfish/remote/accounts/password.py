"""Counts a BMC's refusals of the password, so that a run cannot lock the account."""

import threading
import time
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import JsonValue

from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.errors import PasswordRefused, Unreachable
from faultwright_bmc.redfish.remote.http.deadline import Deadline

_NOTE = "password refusals"
_TRIES = 2
_PAUSE = 10


class PasswordTries:
    """The refusals since the password was last proved right. They are kept in `notes`, across crashes."""

    def __init__(self, access: Access, notes: MutableMapping[str, JsonValue]) -> None:
        self._access, self._notes = access, notes
        self.pause = _PAUSE if access.login_pause is None else access.login_pause
        stored: Any = notes.get(_NOTE) or {}
        self.refusals: list[str] = stored.get("replies", [])
        self.takes_basic: bool = stored.get("basic", False)
        """The BMC has accepted Basic authentication, or offers no logins."""
        self.just_accepted = False
        """It did so in the latest request."""
        self.pauses = 0
        """How often this process has left the BMC alone after a refusal."""
        self._next_try = time.monotonic() + self.pause
        self._users = 0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, deadline: Deadline, *, shared: bool = False) -> Iterator[None]:
        """Surrounds each use of the password. No more requests carry it at once than it has tries left."""
        share = 1 if shared else _TRIES

        def free() -> bool:
            trusted = self.just_accepted and not self.refusals
            return self._users + share <= _TRIES if trusted else not self._users

        with self._changed:
            if not self._changed.wait_for(free, min(deadline.seconds_left(), threading.TIMEOUT_MAX)):
                raise Unreachable(f"logging in to {self._access.origin()} failed: {deadline.missed}")
            self._users += share
        try:
            yield
        finally:
            with self._changed:
                self._users -= share
                self._changed.notify_all()

    def refused(self, reply: str, *, pause: bool) -> None:
        """A BMC that is starting may refuse the right password, so with `pause` the last try comes later."""
        with self._changed:
            self.refusals, self.just_accepted = [*self.refusals, reply], False
            self._next_try = time.monotonic() + (self.pause if pause else 0)
            with suppress(OSError):  # A full disk must not keep the restore from the BMC.
                self._notes[_NOTE] = {"replies": [*self.refusals], "basic": self.takes_basic}

    def proved_right(self) -> None:
        with self._changed, suppress(OSError):
            self.refusals = []
            self._notes.pop(_NOTE, None)

    def await_next_try(self, *, wait: bool) -> None:
        """Raises `PasswordRefused` if there is none. Without `wait`, a try that is not yet due fails."""
        access, refusals = self._access, self.refusals
        if not refusals:
            return
        said = f"{access.origin()} refused the password of {access.username!r}"
        if len(refusals) >= _TRIES:
            raise PasswordRefused(
                f"{said} twice ({', then '.join(dict.fromkeys(refusals))}). It is not tried again, so that "
                "the account is not locked. Check `username`, and the variable "
                f"{access.password_env} that `password_env` names"
            )
        if (seconds := self._next_try - time.monotonic()) > 0:
            if not wait:
                raise Unreachable(f"{said} ({refusals[0]}). It is tried once more after `login_pause`")
            self.pauses += 1
            time.sleep(seconds)
