"""A webhook receiver on loopback."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.processes import wait_for


@dataclass
class Received:
    headers: dict
    body: bytes
    path: str

    @property
    def message(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers with the `(status, headers)` or `(status, headers, body)` in `replies`, and then with 204."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.received, self.replies = [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def of(self, type, run=None):
        messages = [each for each in self.received if each.message["type"] == type]
        return [each for each in messages if run in (None, each.message["data"].get("id"))]

    def first(self, type, run=None):
        return wait_for(lambda: self.of(type, run), f"the webhook {type}")[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status, headers, *text = self.server.replies.pop(0) if self.server.replies else (204, {})
        self.server.received.append(
            Received({k.lower(): v for k, v in self.headers.items()}, body, self.path)
        )
        self.send_response(status)
        for name, value in {**headers, "content-length": str(sum(map(len, text)))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(text)

    def log_message(self, *_):
        pass
