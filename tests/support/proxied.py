"""A service behind a proxy that serves it under a path."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from support import services

_PATH = "/qa/lab"


@contextmanager
def service_under_a_path(home):
    """As with most proxies, the API is not told of the path. An address outside it is not found."""
    with socket.create_server(("127.0.0.1", 0)) as listener, services.open_in(home) as opened:
        service = replace(opened, public_url=f"http://127.0.0.1:{listener.getsockname()[1]}{_PATH}")
        app = services.app_of(service)

        async def proxy(scope, receive, send):
            outside, _, path = scope["path"].partition(_PATH)
            await app({**scope, "path": "/outside" if outside else path}, receive, send)

        server = uvicorn.Server(uvicorn.Config(proxy, lifespan="off", log_config=None))
        (serving := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield service
        finally:
            server.should_exit = server.force_exit = True
            serving.join()
