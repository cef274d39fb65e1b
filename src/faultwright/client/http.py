"""HTTP to a service: its token, its problems as our errors, and patience while it restarts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx

from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable, explain
from faultwright.wording import clip

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_OUR_TYPES = ("application/json", "application/octet-stream", "text/event-stream")
_PATIENCE = 10
"""Seconds for which a request that is safe to repeat is repeated."""


_ERRORS = {401: Denied, 403: Denied, 404: NotFound, 409: Conflict, 429: Unavailable}


class Connection:
    def __init__(self, server: str, token: str) -> None:
        self._server = server.rstrip("/")
        try:
            url = httpx.URL(self._server)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            shown = clip(server.rpartition("@")[2], 200)
            raise FaultwrightError(f"{shown!r} is not a server's URL. Write it like http://127.0.0.1:8765")
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise FaultwrightError("the token is empty, or holds characters that no token has")
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(90, connect=5),
            verify=url.scheme == "https",
            # A proxy named in the environment cannot reach this machine's loopback.
            trust_env=url.scheme == "https" or url.host not in LOOPBACK_HOSTS,
        )
        self._reached = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        """A service that has never answered is likely misnamed, and is not waited for."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._once(method, path, **request)
            except Unavailable as error:
                refused = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
                if time.monotonic() > deadline or (refused and not self._reached):
                    raise
            time.sleep(0.5)

    def _once(self, method: str, path: str, **request: Any) -> httpx.Response:
        with self._reachable():
            return self._check(self._http.request(method, path, **request))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Unavailable(f"the service at {self._server} cannot be reached: {explain(error)}") from error

    def _check(self, reply: httpx.Response) -> httpx.Response:
        self._reached = True
        status, kind = reply.status_code, reply.headers.get("content-type", "")
        if status == 204 or (reply.is_success and kind.startswith(_OUR_TYPES)):
            return reply
        reply.read()
        if kind == "application/problem+json":
            detail = str(reply.json().get("detail"))
            if status == 401:
                detail = f"{self._server}: {detail}. Set FAULTWRIGHT_TOKEN to this service's token"
        else:
            detail = f"{self._server} answered HTTP {status}, and not as a Faultwright service does"
        raise (Unavailable if status >= 500 else _ERRORS.get(status, FaultwrightError))(detail)


def path_to(*parts: str) -> str:
    return "/v1/" + "/".join(
        quote(part, safe="", errors="replace").replace(".", "%2E") or "%20" for part in parts
    )
