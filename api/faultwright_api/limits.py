"""Refuses a request that is too large or over its token's rate limit, before reading its body."""

import math
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from faultwright.records.suite_requests import MAX_SUITE_BYTES
from faultwright.scenario.named_files import MAX_REQUEST_BYTES

EVIDENCE_BYTES = 256 << 20
OTHER_BYTES = 1 << 20


class RateLimit:
    """A bucket for each token, which holds a minute's requests and fills at that rate."""

    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, token: str) -> None:
        now, per_second = time.monotonic(), self._most / 60
        left, at = self._buckets.get(token, (self._most, now))
        left = min(self._most, left + (now - at) * per_second)
        if left < 1:
            problem = f"the token {token!r} is over its limit of {self._most} changes a minute"
            raise HTTPException(429, problem, {"Retry-After": str(math.ceil((1 - left) / per_second))})
        self._buckets[token] = left - 1, now


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        most, seen = _limit(scope), 0
        declared = Headers(scope=scope).get("content-length", "")

        def check(size: int) -> None:
            if size > most:
                raise HTTPException(413, f"the request is larger than the limit of {most >> 20} MiB")

        async def counted() -> Message:
            nonlocal seen
            check(int(declared) if declared.isdecimal() else 0)
            message = await receive()
            seen += len(message.get("body", b""))
            check(seen)
            return message

        return await self._app(scope, counted, send)


def _limit(scope: Scope) -> int:
    """The routes with large limits read their bodies only after they have checked the token."""
    if scope["path"] == "/v1/suites":
        return MAX_SUITE_BYTES
    if scope["path"] in ("/v1/runs", "/v1/schedules"):
        return MAX_REQUEST_BYTES
    return (
        EVIDENCE_BYTES
        if scope["method"] == "PUT" and scope["path"].startswith("/v1/evidence/")
        else OTHER_BYTES
    )
