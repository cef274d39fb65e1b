"""A client of one real BMC, which uses Basic authentication or else holds one login."""

import threading
from base64 import b64encode
from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.remote.access import Access, origin_of
from faultwright_bmc.redfish.source import ROOT, Document, Reply, Unreadable

CHASSIS = f"{ROOT}/Chassis"
_LOGIN = "login"
_PASSED_ON = ("content-type", "etag", "odata-version", "retry-after")
_REDIRECTS = (301, 302, 303, 307, 308)


class Unanswered(Exception):
    """A request failed in a way that does not show whether it was carried out."""


class Unreachable(Unreadable):
    """The BMC gave no complete reply, or refused our login."""


def _path(link: str) -> str:
    """The link without its host. A BMC often calls itself by another name than the one that we use."""
    return "/" + local(link).lstrip("/")


def _status_text(reply: Reply) -> str:
    """The status, with the BMC's own explanation."""
    error = (reply.document or {}).get("error")
    message = error.get("message") if isinstance(error, dict) else None
    if isinstance(message, str) and len(message) <= 300:
        return f"HTTP {reply.status} ({message!r})"
    return f"HTTP {reply.status}" + (" with no JSON object" if _ok(reply) and reply.document is None else "")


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

    def reply(self, link: str) -> Reply:
        """The reply to a GET, whatever its status. Redirects are followed within the target."""
        path = _path(link)
        for _ in range(6):
            reply = self._authorised(path)
            if reply.status not in _REDIRECTS or "location" not in reply.headers:
                return replace(reply, headers={k: v for k, v in reply.headers.items() if k in _PASSED_ON})
            try:
                moved = urljoin(self.origin + path, reply.headers["location"])
                elsewhere = origin_of(moved)
            except ValueError:
                elsewhere = "an address that is not valid"
            if elsewhere != self.origin:
                raise Unreadable(f"{self.origin}{path} redirects to {elsewhere}, which is not the target")
            path = _path(moved)
        raise Unreadable(f"{self.origin}{_path(link)} redirects without end")

    def get(self, link: str) -> Document | None:
        """None only where the BMC says that there is no such resource."""
        reply = self.reply(link)
        if reply.status in (404, 410):
            return None
        if not _ok(reply) or reply.document is None:
            hint = ". Check `username` and `password_env`" if reply.status in (401, 403) else ""
            raise Unreadable(f"GET {self.origin}{_path(link)} gave {_status_text(reply)}{hint}")
        return reply.document

    def require(self, link: str) -> Document:
        if (document := self.get(link)) is None:
            raise Refusal(f"{self.origin} does not serve {_path(link)}")
        return document

    def act(self, link: str, parameters: Document) -> None:
        """POST, once. A `Refusal` means that the BMC turned it down."""
        try:
            reply = self._send("POST", _path(link), self._headers(self._login), parameters)
        except Unreachable as trouble:
            raise Unanswered(str(trouble)) from trouble
        if not _ok(reply):
            failure = Refusal if reply.status in (400, 401, 403, 404, 405, 415) else Unanswered
            raise failure(f"POST {self.origin}{_path(link)} gave {_status_text(reply)}")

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
                    with suppress(Unreachable):
                        self._log_out()
                        self._notes.pop(_LOGIN, None)
            finally:
                self._transport.close()

    def _authorised(self, path: str) -> Reply:
        if self._closed:
            raise Unreachable(f"the connection to {self.origin} has been closed")
        login = self._login
        reply = self._send("GET", path, self._headers(login))
        if _ok(reply) and login is None and path.startswith(CHASSIS):
            self._takes_basic = True
        denied = reply.status == 401 or (reply.status == 403 and login is None)
        if not denied or not self._credentials or self._takes_basic:
            return reply
        with self._lock:
            if self._login is login and not self._closed:
                # The login may still be valid, and only lack access to this resource. Try another first.
                if login and path != CHASSIS and _ok(self._send("GET", CHASSIS, self._headers(login))):
                    return reply
                self._log_in(*self._credentials)
        return self._send("GET", path, self._headers(self._login))

    def _send(self, method: str, path: str, headers: dict[str, str], body: object = None) -> Reply:
        try:
            return self._transport.send(method, path, headers, body)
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
                f"{_status_text(reply)}. Check `username` and `password_env`"
            )
        own = reply.headers.get("location") or link_in(reply.document)
        if not own and (name := (reply.document or {}).get("Id")):
            own = f"{sessions.rstrip('/')}/{name}"
        self._login = {"token": token, "uri": own and _path(own)}
        self._notes[_LOGIN] = self._login

    def _log_out(self) -> None:
        if self._login["uri"]:
            self._send("DELETE", self._login["uri"], self._headers(self._login))
