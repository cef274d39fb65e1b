"""Answers logins by session and by Basic authentication, in front of a service that only reads."""

import posixpath
import re
import secrets
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from faultwright.vertical import Login
from faultwright_bmc.redfish.links import link_in, local, path_of
from faultwright_bmc.redfish.service import INJECTED
from faultwright_bmc.redfish.serving.messages import READ_ONLY, Request, refusal
from faultwright_bmc.redfish.serving.sessions import SESSION_SERVICE, SESSIONS, Sessions, session_service
from faultwright_bmc.redfish.source import CHASSIS, NOT_FOUND, ROOT, Document, Reply

_VERSIONS = "/redfish"
_OPEN = (_VERSIONS, ROOT, f"{ROOT}/odata", f"{ROOT}/$metadata", f"{ROOT}/openapi.yaml")
"""What the specification lets anyone read."""
_NOT_LOGGED_IN = refusal(
    401,
    "NoValidSession",
    "Log in with a session or with Basic authentication, using the credentials made for this run.",
    www_authenticate='Basic realm="Redfish"',
)


class Logins:
    """`answer` gives the service's reply to a GET. It sees no header, no login and no session's URI.

    `peek` is the same, for a request that the client did not make. With no `login`, none is needed, and a
    client that insists on one may give any credentials.
    """

    def __init__(
        self, answer: Callable[[str], Reply], peek: Callable[[str], Reply], login: Login | None
    ) -> None:
        self._answer, self._peek, self._login = answer, peek, login
        self._sessions = Sessions()
        self._named: str | None = None
        """Where the service root says that sessions are, once it has been read."""

    def handle(self, request: Request) -> Reply:
        path = _plain(request.link)
        if self._login and (version := request.headers.get("odata-version", "4.0")) != "4.0":
            return refusal(412, "HeaderInvalid", "Redfish is OData 4.0.", f"OData-Version: {version}")
        if request.reads and _is_open(request.link):
            return self._read(request.link, path)
        collection, member = self._among_sessions(path)
        if collection and request.method == "POST" and member in ("", "members"):
            return self._log_in(request, collection)
        if not self._admits(request):
            return _NOT_LOGGED_IN
        if collection:
            return self._about_sessions(request, collection, member)
        return self._read(request.link, path) if request.reads else self._refuse_write(path)

    def _refuse_write(self, path: str) -> Reply:
        """A client of an iLO posts its queries to `Views`, and falls back to plain reads only on a 404."""
        is_ours = path in (_VERSIONS, ROOT, SESSION_SERVICE)
        if is_ours or "/Actions/" in path or self._peek(quote(path, "/:$")).status not in (404, 405):
            return READ_ONLY
        return NOT_FOUND

    def _among_sessions(self, path: str) -> tuple[str | None, str]:
        """The collection of sessions that the path is in, if any, and the rest of the path."""
        # A referee that only reads sensors costs a real BMC no further request.
        if self._named is None and not path.startswith(CHASSIS):
            self._note_root(self._peek(ROOT))
        for collection in (self._named or SESSIONS, SESSIONS):
            if (whole := f"{path.lower()}/").startswith(prefix := f"{_plain(collection).lower()}/"):
                return collection, whole.removeprefix(prefix).rstrip("/")
        return None, ""

    def _note_root(self, reply: Reply) -> None:
        if reply.resource is not None or reply.status == 404:
            self._named = _sessions_link(reply.resource or {}) or SESSIONS

    def _admits(self, request: Request) -> bool:
        if self._sessions.use(request.headers.get("x-auth-token", "")) or self._login is None:
            return True
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            username, _, password = b64decode(encoded).decode().partition(":")
            return scheme.lower() == "basic" and self._knows(username, password)
        return False

    def _knows(self, username: str, password: str) -> bool:
        if (login := self._login) is None:
            return True
        return secrets.compare_digest(ascii((username, password)), ascii((login.username, login.password)))

    def _log_in(self, request: Request, collection: str) -> Reply:
        if (given := Reply.received(200, request.body).document) is None:
            return refusal(400, "MalformedJSON", "The body of a login is a JSON object.")
        for key in ("UserName", "Password"):
            if self._login and not isinstance(given.get(key), str):
                return refusal(400, "PropertyMissing", f"A login needs the property {key}, as text.", key)
        username = str(given.get("UserName"))
        if not self._knows(username, str(given.get("Password"))):
            return _NOT_LOGGED_IN
        made = self._sessions.create(username)
        document = made.document(collection)
        return Reply(201, document, headers={"X-Auth-Token": made.token, "Location": document["@odata.id"]})

    def _about_sessions(self, request: Request, collection: str, member: str) -> Reply:
        if request.reads and re.search(r"[?&](\$|only\b)", unquote(request.link)):
            return refusal(400, "QueryNotSupportedOnResource", "Sessions take no query.")
        if not member:
            shown, allowed = self._sessions.document(collection), "GET, HEAD, POST"
        elif found := next((each for each in self._sessions.all() if each.id == member), None):
            if request.method == "DELETE":
                self._sessions.end(found)
                return Reply(204, raw=b"")
            shown, allowed = found.document(collection), "GET, HEAD, DELETE"
        else:
            return NOT_FOUND
        return replace(Reply(200, shown) if request.reads else READ_ONLY, headers={"Allow": allowed})

    def _read(self, link: str, path: str) -> Reply:
        reply = self._answer(link)
        if reply.status == 404 and INJECTED.encode() not in reply.body and (own := self._stand_in(path)):
            reply = Reply(200, own, delay=reply.delay)
        if (document := reply.resource) is None or reply.cut_off:
            return reply
        if path == ROOT and "?" not in local(link):
            self._note_root(reply)
            if self._login:
                document = _with_sessions_link(document)
        if not re.search(rb'"#Session(Collection)?[."]', reply.body):
            return reply.showing(document)
        # The service's own sessions, at a URI that its root does not name, or within another resource.
        if _kind(document) == "#SessionCollection":
            return reply.showing(self._sessions.document(SESSIONS))
        if _kind(document) == "#Session":
            return NOT_FOUND
        hidden = _without_sessions(document)
        return reply.showing(document if hidden == document else hidden)

    def _stand_in(self, path: str) -> Document | None:
        """What a client reads on its way to a login, for a recording that was trimmed of it."""
        if path == ROOT:
            tops = (name for name in ("Chassis", "Managers", "Systems") if self._peek(f"{ROOT}/{name}").ok)
            root = {"@odata.id": ROOT, "@odata.type": "#ServiceRoot.v1_5_0.ServiceRoot", "Id": "RootService"}
            links = {name: {"@odata.id": f"{ROOT}/{name}"} for name in tops}
            return _with_sessions_link({**root, "Name": "Root Service", **links})
        if path == SESSION_SERVICE:
            return session_service(self._named or SESSIONS)
        return {"v1": f"{ROOT}/"} if path == _VERSIONS else None


def _is_open(link: str) -> bool:
    """An expansion would bring in resources that are not."""
    return unquote(path_of(link)) in _OPEN and "expand" not in unquote(link).lower()


def _plain(link: str) -> str:
    """The path as a BMC would understand it, however the client spelt it."""
    return posixpath.normpath("/" + unquote(path_of(link)).lstrip("/"))


def _sessions_link(root: Document) -> str | None:
    links = root.get("Links")
    link = link_in(links.get("Sessions")) if isinstance(links, dict) else None
    return path_of(link) if link and not f"{CHASSIS}/".startswith(f"{_plain(link).rstrip('/')}/") else None


def _with_sessions_link(root: Document) -> Document:
    if _sessions_link(root) and "SessionService" in root:
        return root
    links = root["Links"] if isinstance(root.get("Links"), dict) else {}
    return {
        "SessionService": {"@odata.id": SESSION_SERVICE},
        **root,
        "Links": {**links, "Sessions": {"@odata.id": _sessions_link(root) or SESSIONS}},
    }


def _kind(document: Document) -> str:
    return str(document.get("@odata.type")).partition(".")[0]


def _without_sessions(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_sessions(each) for each in node]
    if not isinstance(node, dict):
        return node
    if _kind(node) in ("#Session", "#SessionCollection"):
        return {"@odata.id": SESSIONS}
    return {key: _without_sessions(each) for key, each in node.items()}
