"""Opens and closes a login, which Redfish calls a session."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Self
from urllib.parse import urljoin

from faultwright.vertical import Model
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.remote.http.busy import BUSY
from faultwright_bmc.redfish.remote.http.requester import Requester, target_path
from faultwright_bmc.redfish.source import ROOT, Reply


class Login(Model):
    """The journal holds it, so a new field needs a default."""

    token: str
    uri: str | None = None
    other_uris: list[str] = []
    """Where else the BMC's reply said that the login is."""

    @classmethod
    def given_by(cls, reply: Reply, sessions: str) -> Self | None:
        """From the reply to a POST to the collection `sessions`."""
        if not (reply.ok and (token := reply.headers.get("x-auth-token"))):
            return None
        uris = [*dict.fromkeys(_own_uris(reply, sessions))]
        return cls(token=token, uri=next(iter(uris), None), other_uris=uris[1:])

    @property
    def headers(self) -> dict[str, str]:
        return {"X-Auth-Token": self.token}

    def close(self, bmc: Requester) -> Reply:
        reply = Reply(404)
        for uri in filter(None, [self.uri, *self.other_uris]):
            reply = bmc.send("DELETE", uri, self.headers)
            if reply.ok or reply.status in (401, *BUSY):
                break
        return reply


def sessions_in(root: Reply) -> str:
    """The collection that takes logins. A service root that cannot be read is taken to be the usual one."""
    document = root.resource or {}
    links = document.get("Links")
    if sessions := link_in(links.get("Sessions") if isinstance(links, dict) else None):
        return target_path(sessions)
    service = path_of(link_in(document.get("SessionService")) or f"{ROOT}/SessionService")
    return target_path(f"{service}/Sessions")


def _own_uris(reply: Reply, sessions: str) -> Iterator[str]:
    """A DELETE will go to these, so a link counts only if it leads into a collection of logins."""
    collection, document = path_of(sessions), reply.document or {}
    location = reply.headers.get("location", "")
    # BMCs write a relative link from the request's URI, the service root, the host or the collection.
    bases = (sessions, f"{ROOT}/", "/", f"{collection}/")
    own, name = link_in(document), document.get("Id")
    for link in filter(None, [location, own]):
        if re.match(r"/|https?://", link, re.IGNORECASE) and re.search(
            r"/sessions?/[^/]", path_of(link).lower()
        ):
            yield target_path(link)
    for link in filter(None, [location, own, str(name) if isinstance(name, str | int) else None]):
        for base in bases:
            with suppress(ValueError):
                uri = target_path(urljoin(base, link))
                if path_of(uri).rpartition("/")[0].lower() == collection.lower():
                    yield uri
                    break
