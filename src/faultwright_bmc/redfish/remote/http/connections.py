"""Connections on which every wait ends at one deadline. Import it late: httpx and ssl are slow to load.

The timeouts of httpx each bound one read, so a peer that sends a byte now and then is waited for without end.
"""

import socket
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpcore
import httpx

_DEADLINE: ContextVar[float] = ContextVar("deadline")


class HandshakeFailed(httpcore.ConnectError):
    """The peer took the connection, and TLS then failed."""


TIMED_OUT = (httpcore.TimeoutException,)
DROPPED = (httpcore.RemoteProtocolError, httpcore.ReadError, httpcore.WriteError)
UNSENDABLE = (httpcore.LocalProtocolError,)
FAILED = (httpcore.NetworkError, httpcore.ProtocolError)


@contextmanager
def ending_at(deadline: float) -> Iterator[None]:
    """A `Pool` may be used only inside this. The deadline is monotonic, and binds this thread alone."""
    token = _DEADLINE.set(deadline)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def _seconds_left() -> float:
    if (left := _DEADLINE.get() - time.monotonic()) <= 0:
        raise httpcore.TimeoutException
    return left


class _Stream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _seconds_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, _seconds_left())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        try:
            return _Stream(self._stream.start_tls(ssl_context, server_hostname, _seconds_left()))
        except httpcore.TimeoutException:
            self.close()
            raise
        except httpcore.ConnectError as error:
            raise HandshakeFailed(str(error)) from error

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()


class _Network(httpcore.SyncBackend):
    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.NetworkStream:
        """The host's addresses share the time that is left, so that a dead one leaves some to the next."""
        addresses = _resolve(host, port)
        while True:
            share = _seconds_left() / len(addresses)
            try:
                return _Stream(super().connect_tcp(addresses.pop(0), port, share))
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                if not addresses:
                    raise


def _resolve(host: str, port: int) -> list[str]:
    """A thread does the lookup, because the resolver takes no timeout."""
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            entries = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            numeric = socket.NI_NUMERICHOST | socket.NI_NUMERICSERV
            found.set_result([socket.getnameinfo(entry[4], numeric)[0] for entry in entries])
        except (OSError, UnicodeError) as error:
            found.set_exception(httpcore.ConnectError(str(error)))

    threading.Thread(target=look_up, name="resolver", daemon=True).start()
    try:
        return found.result(_seconds_left())
    except TimeoutError:
        raise httpcore.ConnectTimeout from None


class _Body(httpx.SyncByteStream):
    def __init__(self, response: httpcore.Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        return self._response.iter_stream()

    def close(self) -> None:
        self._response.close()


class Pool:
    """Keeps up to `idle` connections open. It can be used again after `close`."""

    def __init__(self, tls: ssl.SSLContext, idle: int) -> None:
        self._pool = httpcore.ConnectionPool(
            tls,
            max_connections=8,
            max_keepalive_connections=idle,
            keepalive_expiry=5,
            network_backend=_Network(),
        )

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        response = self._pool.handle_request(
            httpcore.Request(
                request.method,
                httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path),
                headers=request.headers.raw,
                content=request.read(),
                extensions={"timeout": {"pool": _seconds_left()}},
            )
        )
        return httpx.Response(response.status, headers=response.headers, stream=_Body(response))

    def close(self) -> None:
        self._pool.close()
