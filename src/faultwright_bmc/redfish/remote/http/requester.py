"""Requests to one BMC, with their deadlines and redirects. Each goes to the target, whatever a link names."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urljoin

from faultwright_bmc.redfish.links import local, path_of
from faultwright_bmc.redfish.remote.access import Access, origin_of
from faultwright_bmc.redfish.remote.http.deadline import Deadline
from faultwright_bmc.redfish.remote.messages import is_login_page
from faultwright_bmc.redfish.source import Reply, Unreadable

_REDIRECTS = (301, 302, 303, 307, 308)
_SAME_METHOD = (307, 308)
_TIMEOUT = 15


def target_path(link: str) -> str:
    """The link without its host. A BMC often calls itself by another name than the one that we use."""
    return "/" + local(link).lstrip("/")


class Requester:
    """Many threads may use it."""

    def __init__(self, access: Access) -> None:
        from faultwright_bmc.redfish.remote.http.transport import Transport

        self.origin, self.transport = access.origin(), Transport(access)
        self.timeout = access.timeout or _TIMEOUT
        self._walk_timeout = access.walk_timeout or max(60, 20 * self.timeout)
        self._thread = threading.local()

    @property
    def walk_deadline(self) -> Deadline | None:
        return getattr(self._thread, "deadline", None)

    @contextmanager
    def walking(self) -> Iterator[None]:
        outer = self.walk_deadline
        self._thread.deadline = outer or Deadline.of_walk(self._walk_timeout)
        try:
            with self.transport.keeping_alive():
                yield
        finally:
            self._thread.deadline = outer

    def deadline(self) -> Deadline:
        """For a request that begins now."""
        own = Deadline.of_request(self.timeout)
        return min(own, self.walk_deadline or own)

    def send(self, method: str, link: str, headers: Mapping[str, str], body: object = None) -> Reply:
        """The reply at the end of the redirects, which all share one deadline."""
        path, deadline = target_path(link), self.deadline()
        for _ in range(6):
            reply = self.transport.send(method, path, headers, body, deadline)
            if (moved := self._moved_to(method, path, reply)) is None:
                return reply
            path = moved
        if method != "GET":
            return reply
        raise Unreadable(f"{self.origin}{target_path(link)} redirects without end")

    def _moved_to(self, method: str, path: str, reply: Reply) -> str | None:
        """A write follows only a redirect that respells its path, as iLO's for a missing slash do."""
        if reply.status not in _REDIRECTS or "location" not in reply.headers or is_login_page(reply):
            return None
        try:
            moved = urljoin(self.origin + path, reply.headers["location"])
            elsewhere = origin_of(moved)
        except ValueError:
            moved, elsewhere = path, "an address that is not valid"
        new = target_path(moved)
        respelt = new != path and path_of(new).lower() == path_of(path).lower()
        if method != "GET":
            return new if respelt and reply.status in _SAME_METHOD else None
        if elsewhere != self.origin and not respelt:
            raise Unreadable(f"{self.origin}{path} redirects to {elsewhere}, which is not the target")
        return new
