"""One GET of an exporter's page, within bounds of time and size. It follows no redirect and uses no proxy."""

import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection, InvalidURL
from urllib.parse import quote, urlsplit

from faultwright.vertical import Refusal, show_duration

MOST_BYTES = 16 << 20


class ScrapeFailed(Exception):
    """Prometheus would record `up` as 0."""


def fetch(url: str, timeout: float) -> bytes:
    parts = urlsplit(url)
    try:
        connection = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(
            parts.netloc, timeout=timeout
        )
    except InvalidURL as error:
        raise Refusal(f"the exporter's URL cannot be used: {error}") from None
    page = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), safe="%/:?&=@+,;[]")
    headers = {"Accept": "text/plain;version=0.0.4", "X-Prometheus-Scrape-Timeout-Seconds": f"{timeout:g}"}
    expired = threading.Event()
    try:
        with closing(connection):
            connection.connect()
            # A socket's own timeout starts again with every byte.
            deadline = threading.Timer(timeout, _cut, (connection.sock, expired))
            deadline.start()
            try:
                connection.request("GET", page, headers=headers)
                with connection.getresponse() as reply:
                    if reply.status != 200:
                        raise ScrapeFailed(f"it answered with HTTP status {reply.status}")
                    body, is_cut_off = reply.read(MOST_BYTES + 1), bool(reply.length)
            finally:
                deadline.cancel()
    except (OSError, HTTPException) as error:
        if not (expired.is_set() or isinstance(error, TimeoutError)):
            raise ScrapeFailed(str(error) or type(error).__name__) from None
        expired.set()
    if expired.is_set():
        raise ScrapeFailed(f"it took longer than the scrape_timeout of {show_duration(timeout)}")
    if len(body) > MOST_BYTES:
        raise Refusal(f"a scrape has more than the limit of {MOST_BYTES >> 20} MiB")
    if is_cut_off:
        raise ScrapeFailed("its answer was cut off")
    return body


def _cut(connected: socket.socket, expired: threading.Event) -> None:
    expired.set()
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
