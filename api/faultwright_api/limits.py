"""Refuses a request body that is too large before it has been read."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SUBMISSION_BYTES = 32 << 20
EVIDENCE_BYTES = 256 << 20
OTHER_BYTES = 1 << 20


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
    if scope["path"] == "/v1/runs":
        return SUBMISSION_BYTES
    return (
        EVIDENCE_BYTES
        if scope["method"] == "PUT" and scope["path"].startswith("/v1/evidence/")
        else OTHER_BYTES
    )
