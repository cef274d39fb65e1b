"""A client of one real BMC, which uses Basic authentication or else holds one login."""

import threading
from base64 import b64encode
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.access import Access, origin_of
from faultwright_bmc.redfish.answer import Answer, Unreachable
from faultwright_bmc.redfish.source import ROOT, Document, link_in

CHASSIS = f"{ROOT}/Chassis"
_LOGIN = "login"
_REDIRECTS = (301, 302, 303, 307, 308)


class Unanswered(Exception):
    """A request failed in a way that does not show whether it was carried out."""


def local(link: str) -> str:
    """The link without scheme and host. A BMC's name for itself is often not ours for it."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return "/"
    query, fragment = parts.query and f"?{parts.query}", parts.fragment and f"#{parts.fragment}"
    return f"/{parts.path.lstrip('/')}{query}{fragment}"


class Client:
    """Every request goes to the target, whatever host a link names. Many threads may use it.

    The login is kept in `notes`, so the process that follows a crash takes it over.
    """

    def __init__(self, access: Access, notes: MutableMapping[str, JsonValue]) -> None:
        from faultwright_bmc.redfish.transport import Transport

        self.origin, self._credentials = access.origin(), access.credentials()
        self._transport, self._notes = Transport(access), notes
        self._login: Any = notes.get(_LOGIN)
        self._takes_basic = False
        self._closed = False
        self._lock = threading.Lock()

    def fetch(self, link: str) -> Answer:
        """The reply to a GET, whatever its status. Redirects are followed within the target."""
        path = local(link)
        for _ in range(6):
            answer = self._authorised(path)
            if answer.status not in _REDIRECTS or "location" not in answer.headers:
                return answer
            try:
                moved = urljoin(self.origin + path, answer.headers["location"])
                elsewhere = origin_of(moved)
            except ValueError:
                elsewhere = "an address that is not valid"
            if elsewhere != self.origin:
                raise Refusal(f"{self.origin}{path} redirects to {elsewhere}, which is not the target")
            path = local(moved)
        raise Refusal(f"{self.origin}{local(link)} redirects without end")

    def get(self, link: str) -> Document | None:
        """None only where the BMC says that there is no such resource."""
        answer = self.fetch(link)
        if answer.status in (404, 410):
            return None
        if not answer.ok or answer.document is None:
            hint = ". Check `username` and `password_env`" if answer.status in (401, 403) else ""
            raise Refusal(f"GET {self.origin}{local(link)} gave {answer}{hint}")
        return answer.document

    def require(self, link: str) -> Document:
        if (document := self.get(link)) is None:
            raise Refusal(f"{self.origin} does not serve {local(link)}")
        return document

    def act(self, link: str, parameters: Document) -> None:
        """POST, once. A `Refusal` means that the BMC turned it down."""
        try:
            answer = self._transport.send("POST", local(link), self._headers(self._login), parameters)
        except Unreachable as trouble:
            raise Unanswered(str(trouble)) from trouble
        if not answer.ok:
            failure = Refusal if answer.status in (400, 401, 403, 404, 405, 415) else Unanswered
            raise failure(f"POST {self.origin}{local(link)} gave {answer}")

    def needs_login(self) -> bool:
        """As far as is known: a BMC that cannot be reached now is taken to accept Basic."""
        if self._credentials and not (self._login or self._takes_basic):
            with suppress(Refusal):
                self.fetch(CHASSIS)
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

    def _authorised(self, path: str) -> Answer:
        if self._closed:
            raise Unreachable(f"the connection to {self.origin} has been closed")
        login = self._login
        answer = self._transport.send("GET", path, self._headers(login))
        if answer.ok and login is None and path.startswith(CHASSIS):
            self._takes_basic = True
        turned_away = answer.status == 401 or (answer.status == 403 and login is None)
        if not turned_away or not self._credentials or self._takes_basic:
            return answer
        with self._lock:
            if self._login is login and not self._closed:
                # One resource may be barred to a login that is still good.
                if (
                    login
                    and path != CHASSIS
                    and self._transport.send("GET", CHASSIS, self._headers(login)).ok
                ):
                    return answer
                self._log_in(*self._credentials)
        return self._transport.send("GET", path, self._headers(self._login))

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
        links = (self._transport.send("GET", f"{ROOT}/", {}).document or {}).get("Links")
        sessions = link_in(links.get("Sessions")) if isinstance(links, dict) else None
        sessions = local(sessions or f"{ROOT}/SessionService/Sessions")
        answer = self._transport.send("POST", sessions, {}, {"UserName": username, "Password": password})
        if not (answer.ok and (token := answer.headers.get("x-auth-token"))):
            raise Refusal(
                f"{self.origin} accepts neither Basic authentication nor a login for {username!r}: "
                f"{answer}. Check `username` and `password_env`"
            )
        own = answer.headers.get("location") or link_in(answer.document)
        if not own and (name := (answer.document or {}).get("Id")):
            own = f"{sessions.rstrip('/')}/{name}"
        self._login = {"token": token, "uri": own and local(own)}
        self._notes[_LOGIN] = self._login

    def _log_out(self) -> None:
        if self._login["uri"]:
            self._transport.send("DELETE", self._login["uri"], self._headers(self._login))
