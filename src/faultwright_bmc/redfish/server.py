"""Serve Redfish replies over HTTP on loopback. Import it late: `http.server` is slow to load."""

import selectors
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from http.server import BaseHTTPRequestHandler
from typing import Any

from faultwright_bmc.redfish.source import Reply, error_reply

_DEFAULT_HEADERS = {"Content-Type": "application/json", "Odata-Version": "4.0", "Allow": "GET, HEAD"}
_NOT_PASSED_ON = ("Transfer-Encoding", "Content-Encoding", "Keep-Alive")
"""These headers describe the source's connection, and would be wrong for ours."""


class _Handler(BaseHTTPRequestHandler):
    """Serves one request per connection, so that no connection outlives the server."""

    server: "Server"
    disable_nagle_algorithm = True
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):
            super().handle()

    def do_GET(self) -> None:
        self._send(self.server.answer(self.path))

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self._send(error_reply(405, "This service is read-only."))

    do_PUT = do_PATCH = do_DELETE = do_POST

    def _send(self, reply: Reply) -> None:
        if reply.delay and self.server.closing.wait(reply.delay):
            return
        body = reply.body
        headers = {
            **_DEFAULT_HEADERS,
            **{name.title(): value for name, value in reply.headers.items()},
            "Content-Length": str(len(body)),
            "Connection": "close",
        }
        lines = [
            f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Error')}",
            *(
                " ".join(f"{name}: {value}".split())
                for name, value in headers.items()
                if name not in _NOT_PASSED_ON
            ),
        ]
        head = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")
        sent = body[: len(body) // 2] if reply.cut_off else body
        self.wfile.write(head if self.command == "HEAD" else head + sent)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, because standard error is used for the run's progress."""


class Server(socketserver.ThreadingTCPServer):
    """Listens on a free port from construction until `close`. `answer` is called from many threads."""

    daemon_threads = True
    request_queue_size = 128
    timeout = 0

    def __init__(self, answer: Callable[[str], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, name="redfish", daemon=True)
        self._thread.start()

    def _accept(self) -> None:
        # `serve_forever` notices a shutdown only at its next poll.
        with selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(self._stopped, selectors.EVENT_READ)
            while all(key.fileobj is self for key, _ in selector.select()):
                self.handle_request()

    def close(self) -> None:
        self.closing.set()
        self._stop.send(b".")
        self._thread.join()
        self._stop.close()
        self._stopped.close()
        self.server_close()
