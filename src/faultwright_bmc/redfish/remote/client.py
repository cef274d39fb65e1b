"""A client of one real BMC, which uses Basic authentication or else holds one login."""

import threading
from base64 import b64encode
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.remote.access import Access, origin_of
from faultwright_bmc.redfish.remote.deadline import Deadline
from faultwright_bmc.redfish.remote.messages import status_text
from faultwright_bmc.redfish.source import ROOT, Document, Reply, Unreadable

CHASSIS = f"{ROOT}/Chassis"
_LOGIN = "login"
_PASSED_ON = ("content-type", "etag", "odata-version", "retry-after")
_REDIRECTS = (301, 302, 303, 307, 308)
_TIMEOUT = 15


class Unanswered(Exception):
    """A request failed in a way that does not show whether it was carried out."""


class Unreachable(Unreadable):
    """The BMC gave no complete reply, or refused our login."""


def _path(link: str) -> str:
    """The link without its host. A BMC often calls itself by another name than the one that we use."""
    return "/" + local(link).lstrip("/")


def _ok(reply: Reply) -> bool:
    return 200 <= reply.status < 300


class Client:
    """A `Source`. Every request goes to the target, whatever host a link names. Many threads may use it.

    The login is kept in `notes`, so the process that follows a crash takes it over.
    """

    def __init__(self, access: Access, notes: MutableMapping[str, JsonValue]) -> None:
        from faultwright_bmc.redfish.remote.transport import Transport

        self.origin, self._credentials = access.origin(), access.credentials()
        self._transport, self._notes = Transport(access), notes
        self._login: Any = notes.get(_LOGIN)
        self._takes_basic = False
        self._closed = False
        self._lock = threading.Lock()
        self._timeout = access.timeout or _TIMEOUT
        self._walk_timeout = access.walk_timeout or max(60, 20 * self._timeout)
        self._walk = threading.local()

    @contextmanager
    def walking(self) -> Iterator[None]:
        """This thread's requests inside it share one more deadline, since a BMC may list without end."""
        outer = getattr(self._walk, "deadline", None)
        self._walk.deadline = outer or Deadline.of_walk(self._walk_timeout)
        try:
            yield
        finally:
            self._walk.deadline = outer

    def reply(self, link: str) -> Reply:
        """The reply to a GET, whatever its status. Redirects are followed within the target."""
        reply = self.full_reply(link)
        return replace(reply, headers={k: v for k, v in reply.headers.items() if k in _PASSED_ON})

    def full_reply(self, link: str) -> Reply:
        """Like `reply`, but with the headers that are not to be passed on."""
        if self._closed:
            raise Unreachable(f"the connection to {self.origin} has been closed")
        login = self._login
        path, reply = self._follow(_path(link), login)
        if _ok(reply) and login is None and path.startswith(CHASSIS):
            self._takes_basic = True
        denied = reply.status == 401 or (reply.status == 403 and login is None)
        if not denied or not self._credentials or self._takes_basic:
            return reply
        with self._one_at_a_time():
            if self._login is login and not self._closed:
                # The login may still be valid, and only lack access to this resource. Try another first.
                if login and path != CHASSIS and _ok(self._send("GET", CHASSIS, self._headers(login))):
                    return reply
                self._log_in(*self._credentials)
        return self._follow(path, self._login)[1]

    def get(self, link: str) -> Document | None:
        """None only where the BMC says that there is no such resource."""
        return self._document(link, self.reply(link))

    def require(self, link: str) -> Document:
        return self.require_dated(link)[0]

    def require_dated(self, link: str) -> tuple[Document, str | None]:
        """The resource, and its reply's `Date` header."""
        reply = self.full_reply(link)
        if (document := self._document(link, reply)) is None:
            raise Refusal(f"{self.origin} does not serve {_path(link)}")
        return document, reply.headers.get("date")

    def post(self, link: str, parameters: Document) -> Reply:
        """POST, once. The reply is returned whatever its status."""
        try:
            return self._send("POST", _path(link), self._headers(self._login), parameters)
        except Unreachable as trouble:
            raise Unanswered(str(trouble)) from trouble

    def needs_login(self) -> bool:
        """Whether the BMC refuses Basic authentication. An unreachable one is assumed to accept it."""
        if self._credentials and not (self._login or self._takes_basic):
            with suppress(Refusal):
                self.reply(CHASSIS)
        return self._login is not None

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            try:
                if self._login:
                    with suppress(Unreachable, OSError):
                        self._log_out()
                        self._notes.pop(_LOGIN, None)
            finally:
                self._transport.close()

    def _document(self, link: str, reply: Reply) -> Document | None:
        if reply.status in (404, 410):
            return None
        if not _ok(reply) or reply.document is None:
            hint = ". Check `username` and `password_env`" if reply.status in (401, 403) else ""
            raise Unreadable(f"GET {self.origin}{_path(link)} gave {status_text(reply)}{hint}")
        return reply.document

    def _follow(self, first: str, login: Any) -> tuple[str, Reply]:
        """The path and the reply at the end of the redirects, which all share one deadline."""
        path, deadline = first, self._deadline()
        for _ in range(6):
            reply = self._send("GET", path, self._headers(login), deadline=deadline)
            if reply.status not in _REDIRECTS or "location" not in reply.headers:
                return path, reply
            try:
                moved = urljoin(self.origin + path, reply.headers["location"])
                elsewhere = origin_of(moved)
            except ValueError:
                elsewhere = "an address that is not valid"
            if elsewhere != self.origin:
                raise Unreadable(f"{self.origin}{path} redirects to {elsewhere}, which is not the target")
            path = _path(moved)
        raise Unreadable(f"{self.origin}{first} redirects without end")

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        """The wait is bounded, or every request would queue behind the slow logins of all the others."""
        deadline = self._deadline()
        if not self._lock.acquire(timeout=min(deadline.seconds_left(), threading.TIMEOUT_MAX)):
            raise Unreachable(f"logging in to {self.origin} failed: {deadline.missed}")
        try:
            yield
        finally:
            self._lock.release()

    def _deadline(self) -> Deadline:
        own = Deadline.of_request(self._timeout)
        return min(own, getattr(self._walk, "deadline", None) or own)

    def _send(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: object = None,
        deadline: Deadline | None = None,
    ) -> Reply:
        try:
            return self._transport.send(method, path, headers, body, deadline or self._deadline())
        except Unreadable as trouble:
            raise Unreachable(str(trouble)) from trouble

    def _headers(self, login: Any) -> dict[str, str]:
        if login:
            return {"X-Auth-Token": login["token"]}
        if self._credentials is None:
            return {}
        pair = ":".join(self._credentials).encode(errors="surrogateescape")
        return {"Authorization": f"Basic {b64encode(pair).decode()}"}

    def _log_in(self, username: str, password: str) -> None:
        if self._login:
            self._log_out()
        links = (self._send("GET", f"{ROOT}/", {}).document or {}).get("Links")
        sessions = link_in(links.get("Sessions")) if isinstance(links, dict) else None
        sessions = _path(sessions or f"{ROOT}/SessionService/Sessions")
        reply = self._send("POST", sessions, {}, {"UserName": username, "Password": password})
        if not (_ok(reply) and (token := reply.headers.get("x-auth-token"))):
            raise Unreachable(
                f"{self.origin} accepts neither Basic authentication nor a login for {username!r}: "
                f"{status_text(reply)}. Check `username` and `password_env`"
            )
        own = reply.headers.get("location") or link_in(reply.document)
        if not own and (name := (reply.document or {}).get("Id")):
            own = f"{sessions.rstrip('/')}/{name}"
        self._login = {"token": token, "uri": own and _path(own)}
        with suppress(OSError):  # A full disk must not keep the restore from the BMC.
            self._notes[_LOGIN] = self._login

    def _log_out(self) -> None:
        if self._login["uri"]:
            self._send("DELETE", self._login["uri"], self._headers(self._login))
