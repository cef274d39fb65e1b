"""An artifact store: Python's own file server, which a test can give other answers for some paths."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from faultwright.records.events import RunImage


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        with suppress(ConnectionError):
            if answers := self.server.answers.get(self.path.partition("?")[0]):
                answers.pop(0)(self)
            else:
                super().do_GET()

    def log_message(self, *_):
        pass


class ArtifactStore(ThreadingHTTPServer):
    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.folder, self.url = folder, f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answers = {}
        """For a path, the functions that answer its next requests. After them its file is served."""
        self.closing = threading.Event()

    @property
    def paths(self):
        return [path for path, _ in self.requests]

    def publish(self, path, data):
        (file := self.folder / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return RunImage(url=self.url + path, sha256=hashlib.sha256(data).hexdigest())


@contextmanager
def serving(folder, tls=None):
    with ArtifactStore(folder, tls) as store:
        threading.Thread(target=store.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield store
        finally:
            store.closing.set()
            store.shutdown()


def answer(status=200, body=b"", *, then=None, **headers):
    """It sends no Content-Length unless it is given one. `then` goes on with the request's handler."""

    def send(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)
        if then:
            then(handler)

    return send


def hang(handler):
    handler.server.closing.wait()
