"""A client of one real BMC."""

import threading
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.accounts.authenticator import Authenticator, NotLetIn
from faultwright_bmc.redfish.remote.errors import PasswordRefused, Unanswered, Unreachable
from faultwright_bmc.redfish.remote.http.busy import PASSING_TROUBLE, BusyWaiter, Patience
from faultwright_bmc.redfish.remote.http.requester import Requester, target_path
from faultwright_bmc.redfish.remote.messages import status_text
from faultwright_bmc.redfish.source import Document, Reply, Unreadable

_PASSED_ON = ("content-type", "etag", "odata-version", "retry-after")
_BUSY_TIMEOUT = 60


class _Mode(threading.local):
    """How one thread's requests are to be made."""

    patience: Patience | None = None
    """Shared by the requests of a walk."""
    waits_out: Sequence[int] = PASSING_TROUBLE
    for_referee = False


class Client:
    """A `Source`. Every request goes to the target, whatever host a link names. Many threads may use it."""

    def __init__(
        self, access: Access, notes: MutableMapping[str, JsonValue], *, resumed: bool = False
    ) -> None:
        self.origin, self._requester = access.origin(), Requester(access)
        self._auth = Authenticator(self._requester, access, notes, resumed=resumed)
        self._busy, self._mode = BusyWaiter(), _Mode()
        self.busy_timeout = _BUSY_TIMEOUT if access.busy_timeout is None else access.busy_timeout
        self._closed = False

    @property
    def needs_relay(self) -> bool:
        """Whether the BMC was found to need more than Basic authentication and modern TLS."""
        return self._auth.takes_logins or self._requester.transport.needs_legacy_tls

    @property
    def has_answered(self) -> bool:
        return self._requester.transport.has_answered

    @property
    def password_in_doubt(self) -> bool:
        """Whether the BMC has refused the password, and not accepted it since."""
        return bool(self._auth.password.refusals)

    @property
    def password_pauses(self) -> int:
        """How often the BMC was left alone for a while, because it had refused the password."""
        return self._auth.password.pauses

    @contextmanager
    def walking(self) -> Iterator[None]:
        """This thread's requests inside it share one more deadline, since a BMC may list without end."""
        with (
            self._requester.walking(),
            self._in_mode(patience=self._mode.patience or Patience(self.busy_timeout)),
        ):
            yield

    def keeping_alive(self) -> AbstractContextManager[None]:
        """Inside it, one walk's connections are kept for the next."""
        return self._requester.transport.keeping_alive()

    def watching(self) -> AbstractContextManager[None]:
        """Inside it, this thread is looking for an outage, so it waits out only a limit on its own rate."""
        return self._in_mode(waits_out=[429])

    def for_referee(self) -> AbstractContextManager[None]:
        """Inside it, this thread waits for nothing, and gets what the referee would get at this moment."""
        return self._in_mode(waits_out=[], for_referee=True)

    def reply(self, link: str) -> Reply:
        """The reply to a GET, whatever its status. Redirects are followed within the target."""
        reply = self.full_reply(link)
        return replace(reply, headers={k: v for k, v in reply.headers.items() if k in _PASSED_ON})

    def full_reply(self, link: str) -> Reply:
        """Like `reply`, but with the headers that are not to be passed on."""
        get = partial(self._get, target_path(link))
        return self._busy.wait_out(link, get, self._patience(), self._mode.waits_out)

    def get(self, link: str) -> Document | None:
        """None only where the BMC says that there is no such resource."""
        return self._document(link, self.reply(link))

    def require(self, link: str) -> Document:
        return self.require_dated(link)[0]

    def require_dated(self, link: str) -> tuple[Document, str | None]:
        """The resource, and its reply's `Date` header."""
        reply = self.full_reply(link)
        if (document := self._document(link, reply)) is None:
            raise Refusal(f"{self.origin} does not serve {target_path(link)}")
        return document, reply.headers.get("date")

    def post(self, link: str, parameters: Document) -> Reply:
        """POST, once. The reply is returned whatever its status. After a `Refusal`, nothing was sent."""

        def send(headers: Mapping[str, str]) -> Reply:
            try:
                return self._requester.send("POST", link, headers, parameters)
            except Unreadable as trouble:
                raise Unanswered(str(trouble)) from trouble

        return self._auth.send(target_path(link), send, repeatable=False, wait=True)

    def check_password(self) -> None:
        """Raises `PasswordRefused` if the BMC has refused the password, and does so at its last try too."""
        with suppress(Unreadable):
            self._auth.settle()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(Unreadable):
            self._busy.wait_out("the login", self._auth.log_out, self._patience(), PASSING_TROUBLE)
        self._requester.transport.close()

    @contextmanager
    def _in_mode(self, **changes: object) -> Iterator[None]:
        outer = {name: getattr(self._mode, name) for name in changes}
        vars(self._mode).update(changes)
        try:
            yield
        finally:
            vars(self._mode).update(outer)

    def _patience(self) -> Patience:
        """Outside a walk, a busy BMC holds a request up no longer than a slow one could."""
        patience = self._mode.patience or Patience(min(self.busy_timeout, self._requester.timeout))
        if walk := self._requester.walk_deadline:
            patience.seconds = min(patience.seconds, walk.seconds_left())
        return patience

    def _get(self, path: str) -> Reply:
        if self._closed:
            raise Unreachable(f"the connection to {self.origin} has been closed")
        send, for_referee = partial(self._requester.send, "GET", path), self._mode.for_referee
        try:
            return self._auth.send(path, send, repeatable=True, wait=not for_referee)
        except NotLetIn as busy:
            return busy.reply
        except PasswordRefused as refused:
            if for_referee:
                raise Unreachable(str(refused)) from refused
            raise

    def _document(self, link: str, reply: Reply) -> Document | None:
        if reply.status in (404, 410):
            return None
        if reply.resource is None:
            login = "`username` and `password_env` (with --target: --username and --password-env)"
            hint = f". Check {login}" if reply.status in (401, 403) else ""
            raise Unreadable(f"GET {self.origin}{target_path(link)} gave {status_text(reply)}{hint}")
        return reply.resource
