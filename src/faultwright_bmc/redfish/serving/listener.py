"""Runs uvicorn on a loopback port, in a thread of its own. Import it late: uvicorn is slow to load."""

import asyncio
import logging
import re
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path

import uvicorn
from starlette.types import Receive, Scope, Send

from faultwright_bmc.redfish.serving.messages import SCHEMAS, Request, refusal
from faultwright_bmc.redfish.source import Reply

Handler = Callable[[Request], Reply]

_THREAD = "redfish"
_LARGEST_BODY = 65_536
_TOO_LARGE = refusal(413, "PayloadTooLarge", f"A request's body may have at most {_LARGEST_BODY} bytes.")
_DEFAULT_HEADERS = {
    "Content-Type": "application/json",
    "OData-Version": "4.0",
    "Allow": "GET, HEAD",
    "Cache-Control": "no-cache",
}
_SPELLINGS = {name.lower(): name for name in (*_DEFAULT_HEADERS, "ETag", "WWW-Authenticate")}
_NOT_PASSED_ON = ("connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding")
"""These headers describe the source's connection, and would be wrong for ours."""

# Standard error shows the run's progress. A reply that is cut off on purpose, or a client that speaks the
# wrong protocol, is no news there. An exception is.
logging.getLogger("uvicorn.error").addFilter(lambda each: each.threadName != _THREAD or bool(each.exc_info))


class _Uvicorn(uvicorn.Server):
    """Stops at once. uvicorn's own way polls, and then waits for its clients."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop: Future[None] = Future()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.stop)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class Listener:
    """Listens on a free port from construction until `close`. `handle` is called from many threads.

    `certificate` is a file with a key and its certificate. It is read only during construction. If
    `handle` never `waits` for anything, it is called in the server's own thread, which costs less.
    """

    def __init__(self, handle: Handler, certificate: Path | None = None, *, waits: bool = True) -> None:
        self._handle, self._waits = handle, waits
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            # A client may send its next request just as an idle connection is closed.
            timeout_keep_alive=3600,
            ssl_certfile=certificate,
        )
        config.load()
        listening = socket.create_server(("127.0.0.1", 0), backlog=config.backlog)
        # Accepted sockets inherit this. Without it, each reply on a kept connection is 40 ms late.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{listening.getsockname()[1]}"
        self._uvicorn = _Uvicorn(config)
        self._thread = threading.Thread(
            target=self._uvicorn.run, args=([listening],), name=_THREAD, daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if not self._uvicorn.stop.done():
            self._uvicorn.stop.set_result(None)
        self._thread.join()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        # `close` cancels the requests that are still waiting.
        with suppress(asyncio.CancelledError):
            request = await _request(scope, receive)
            reply = _TOO_LARGE if request is None else await self._answer(request)
            if reply.delay:
                await asyncio.sleep(reply.delay)
            body = b"" if reply.status in (204, 304) else reply.body
            headers = _headers(reply, len(body))
            status = reply.status if 200 <= reply.status <= 599 else 502  # uvicorn sends no other.
            await send({"type": "http.response.start", "status": status, "headers": headers})
            # uvicorn hangs up on a reply that is left unfinished.
            sent = body[: len(body) // 2] if reply.cut_off else body
            await send({"type": "http.response.body", "body": sent, "more_body": reply.cut_off})

    async def _answer(self, request: Request) -> Reply:
        return await _in_thread(self._handle, request) if self._waits else self._handle(request)


async def _request(scope: Scope, receive: Receive) -> Request | None:
    """None if its body is too large."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
        if len(body) > _LARGEST_BODY:
            return None
    link = b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode("latin-1")
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    return Request(scope["method"], re.sub("^/+", "/", link), headers, body)


async def _in_thread(handle: Handler, request: Request) -> Reply:
    """Not in a pool, whose threads would hold up the process's exit while a real BMC is silent."""
    reply: Future[Reply] = Future()

    def work() -> None:
        if reply.set_running_or_notify_cancel():
            try:
                reply.set_result(handle(request))
            except Exception as error:
                reply.set_exception(error)

    threading.Thread(target=work, name="redfish request", daemon=True).start()
    return await asyncio.wrap_future(reply)


def _described_by(reply: Reply) -> dict[str, str]:
    kind = re.fullmatch(r"#([\w.]+)\.\w+", str((reply.resource or {}).get("@odata.type")), re.ASCII)
    return {"Link": f"<{SCHEMAS}/{kind[1]}.json>; rel=describedby"} if kind else {}


def _headers(reply: Reply, length: int) -> list[tuple[bytes, bytes]]:
    given = {
        _SPELLINGS.get(name.lower(), name.title()): " ".join(re.sub(r"[\0-\x1f\x7f]", " ", value).split())
        for name, value in reply.headers.items()
        if name.lower() not in _NOT_PASSED_ON
    }
    usual = {**_DEFAULT_HEADERS, "Date": formatdate(usegmt=True), **_described_by(reply)}
    headers = {**usual, **given, "Content-Length": str(length)}
    return [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()]
