"""Gets requests let in by a BMC: with Basic authentication where it takes that, and else with one login."""

import time
from base64 import b64encode
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from faultwright_bmc.redfish.links import path_of
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.accounts.logins import Login, sessions_in
from faultwright_bmc.redfish.remote.accounts.password import PasswordTries
from faultwright_bmc.redfish.remote.errors import Unreachable
from faultwright_bmc.redfish.remote.http.busy import BUSY, PASSING_TROUBLE
from faultwright_bmc.redfish.remote.http.requester import Requester
from faultwright_bmc.redfish.remote.messages import denies_credentials, reports_a_limit, status_text
from faultwright_bmc.redfish.source import CHASSIS, ROOT, Reply

Request = Callable[[Mapping[str, str]], Reply]
"""Sends one request, with these headers added."""

_NOTE = "login"
_TAKES_LOGINS = "takes logins"
"""It outlives the login, so that the run's next session does not spend a try on Basic authentication."""
_PUBLIC = (f"{ROOT}/odata", f"{ROOT}/$metadata", f"{ROOT}/openapi.yaml")


class NotLetIn(Unreachable):
    """The BMC was too busy or troubled to check the password, so the request itself was not sent."""

    def __init__(self, origin: str, reply: Reply) -> None:
        super().__init__(f"logging in to {origin} gave {status_text(reply)}")
        self.reply = replace(reply, status=503)


class Authenticator:
    """Many threads may use it. The login is kept in `notes`, so the process after a crash takes it over."""

    def __init__(
        self, bmc: Requester, access: Access, notes: MutableMapping[str, JsonValue], *, resumed: bool
    ) -> None:
        self._bmc, self._credentials, self._notes, self._resumed = bmc, access.credentials(), notes, resumed
        self.password = PasswordTries(access, notes)
        self._login = Login.model_validate(stored) if (stored := notes.get(_NOTE)) else None
        self.takes_logins = self._login is not None or _TAKES_LOGINS in notes
        self._lapsed: Login | None = None
        self._renewable_at = 0.0
        """A new login that is denied everything is kept until then, since another would fare no better."""
        self._readable: dict[str, None] = {}
        """The paths that the account has been allowed to read, oldest first."""
        self._closed = False

    def send(self, path: str, request: Request, *, repeatable: bool, wait: bool) -> Reply:
        """A `repeatable` request that is denied is sent again, once the credentials are seen to be good.

        `wait` allows the pause after a refusal of the password.
        """
        if self._credentials is None:
            return request({})
        reply, again = self._send(path_of(path), request, repeatable, wait)
        return self._send(path_of(path), request, False, wait)[0] if again else reply

    def settle(self) -> None:
        """Give a password that has been refused its last try. Raises `PasswordRefused` if that fails too."""
        if self.password.refusals:
            with self.password.turn(self._bmc.deadline()):
                self._get_ready(wait=True)

    def log_out(self) -> Reply:
        """No login is opened after this. It can be called again while the BMC is busy."""
        self._closed = True
        with self.password.turn(self._bmc.deadline()):
            return self._log_out()

    def _send(self, path: str, request: Request, repeatable: bool, wait: bool) -> tuple[Reply, bool]:
        """The reply, and whether to send the request again."""
        login = self._login
        if login is None or login is self._lapsed:
            # A resource that may be closed to the account is asked for alone, so that a try is left after it.
            deadline = self._bmc.walk_deadline or self._bmc.deadline()
            with self.password.turn(deadline, shared=path in self._readable):
                self._get_ready(wait)
                if (login := self._login) is None:
                    reply = self._send_with_password(path, request, wait)
                    return reply, repeatable and denies_credentials(reply)
        reply = request(login.headers)
        if self._note_if_readable(path, reply):
            self._renewable_at = 0
        if not (repeatable and denies_credentials(reply) and self._has_lapsed(login, path)):
            return reply, False
        if login is self._login:
            self._lapsed = login
        return reply, True

    def _send_with_password(self, path: str, request: Request, wait: bool) -> Reply:
        password = self.password
        try:
            reply = request(self._basic())
        except Exception:
            password.just_accepted = False
            raise
        if self._note_if_readable(path, reply):
            password.takes_basic = password.just_accepted = True
        elif denies_credentials(reply):
            # No pause is needed for a resource that is closed to the account, or a BMC that wants a login.
            closed = password.just_accepted and path not in self._readable
            first = not password.takes_basic and not (self._resumed and wait)
            if path != self._known_path():
                self._readable.pop(path, None)
            password.refused(f"{status_text(reply)} to Basic authentication", pause=not (closed or first))
        elif reply.status in BUSY:
            password.just_accepted = False
        return reply

    def _get_ready(self, wait: bool) -> None:
        """Returns with a login, or with a password that has no refusal against it."""
        password = self.password
        while password.refusals or (self.takes_logins and self._login in (None, self._lapsed)):
            password.await_next_try(wait=wait)
            if self._closed:
                raise Unreachable(f"the connection to {self._bmc.origin} has been closed")
            if password.takes_basic:
                self._try_password()
            else:
                self._log_in()

    def _try_password(self) -> None:
        reply = self._bmc.send("GET", self._known_path(), self._basic())
        if reply.resource is not None:
            self.password.proved_right()
            self.password.just_accepted = True
        elif denies_credentials(reply):
            self.password.refused(f"{status_text(reply)} to Basic authentication", pause=True)
        else:
            raise NotLetIn(self._bmc.origin, reply)

    def _log_in(self) -> None:
        assert self._credentials
        self._log_out()
        root = self._bmc.send("GET", f"{ROOT}/", {})
        if root.status in BUSY:
            raise NotLetIn(self._bmc.origin, root)
        sessions, (username, password) = sessions_in(root), self._credentials
        reply = self._bmc.send("POST", sessions, {}, {"UserName": username, "Password": password})
        if login := Login.given_by(reply, sessions):
            self._renewable_at = time.monotonic() + self.password.pause
            self._login, self.takes_logins = login, True
            with suppress(OSError):  # A full disk must not keep the restore from the BMC.
                self._notes[_NOTE] = login.model_dump(exclude_defaults=True)
                self._notes.setdefault(_TAKES_LOGINS, True)
            self.password.proved_right()
        elif reply.status in (404, 405, 501):
            if self.takes_logins:  # It is still starting.
                raise NotLetIn(self._bmc.origin, reply)
            self.password.takes_basic = True
        elif reports_a_limit(reply) or (
            reply.status in (408, *PASSING_TROUBLE) and not denies_credentials(reply)
        ):
            raise NotLetIn(self._bmc.origin, reply)
        else:
            # Any other reply counts: iLO refuses a password with 400, and a 2xx may have opened a login.
            said = f"HTTP {reply.status} with no X-Auth-Token" if reply.ok else status_text(reply)
            self.password.refused(f"{said} to a login", pause=True)

    def _log_out(self) -> Reply:
        if self._login is None:
            return Reply(204)
        reply = self._login.close(self._bmc)
        if self._login is self._lapsed or not (reply.status in BUSY or reply.status >= 500):
            self._login = None
            with suppress(OSError):
                self._notes.pop(_NOTE, None)
        return reply

    def _has_lapsed(self, login: Login, path: str) -> bool:
        """The login may still be valid, and only lack access to this resource."""
        if login is not self._login or login is self._lapsed:
            return True
        if time.monotonic() < self._renewable_at:
            return False
        if path == (known := self._known_path()):
            return True
        return 300 <= self._bmc.send("GET", known, login.headers).status < 429

    def _known_path(self) -> str:
        """A resource that tells whether the credentials are good."""
        readable = [*self._readable]
        return CHASSIS if CHASSIS in readable or not readable else readable[0]

    def _note_if_readable(self, path: str, reply: Reply) -> bool:
        """What anybody may read, such as the service root, does not count."""
        private = path.lower().startswith(f"{ROOT}/") and path.lower() not in _PUBLIC
        if readable := private and reply.resource is not None:
            self._readable[path] = None
        return readable

    def _basic(self) -> dict[str, str]:
        pair = ":".join(self._credentials or ()).encode(errors="surrogateescape")
        return {"Authorization": f"Basic {b64encode(pair).decode()}"}
