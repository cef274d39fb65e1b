"""Sends requests to a service with a token, raises its errors as ours, and retries while it restarts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import httpx

from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable, explain
from faultwright.system.clock import Clock
from faultwright.system.retries import retry
from faultwright.wording import clip

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_API_MEDIA_TYPES = ("application/json", "application/octet-stream", "text/event-stream")
_RETRY_SECONDS = 10
"""Seconds for which a request that is safe to repeat is repeated."""
_RETRY_PAUSE = 0.5

_ERRORS = {401: Denied, 403: Denied, 404: NotFound, 409: Conflict, 429: Unavailable}


class Connection:
    def __init__(self, server: str, token: str, clock: Clock | None = None) -> None:
        self._server, self._clock = server.rstrip("/"), clock or Clock()
        try:
            url = httpx.URL(self._server)
        except (httpx.InvalidURL, UnicodeError):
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
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send_with_retries(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Only for a request that is safe to repeat."""
        attempt = partial(self._send, method, path, **request)
        return retry(
            attempt, self._clock, on=self._worth_retrying, seconds=_RETRY_SECONDS, pause=_RETRY_PAUSE
        )

    def _worth_retrying(self, error: BaseException) -> bool:
        # An address that refuses the connection and has never answered is probably wrong, so fail at once.
        refused = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
        return isinstance(error, Unavailable) and (self._has_answered or not refused)

    def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        with self._as_unavailable():
            return self._check(self._http.request(method, path, **request))

    @contextmanager
    def _as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise Unavailable(f"the service at {self._server} cannot be reached: {explain(error)}") from error

    def _check(self, reply: httpx.Response) -> httpx.Response:
        self._has_answered = True
        status, kind = reply.status_code, reply.headers.get("content-type", "")
        if status == 204 or (reply.is_success and kind.startswith(_API_MEDIA_TYPES)):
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
