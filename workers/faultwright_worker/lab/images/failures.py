"""Says why a download failed, and whether another attempt may work."""

import os
import ssl
from collections.abc import Iterator

import httpx

from faultwright.errors import Unproved
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.inventory.sources import Source
from faultwright_worker.lab.images.connection import proxy_for

LONGEST_PAUSE = 60
"""The most that a server's Retry-After is granted."""
_TRANSIENT = (408, 429, 500, 502, 503, 504)


class Transient(Exception):
    """Another attempt may work."""

    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


def network_error(url: ImageUrl, source: Source, error: Exception, stall_timeout: float) -> Exception:
    server = url.sent.netloc.decode("ascii")
    server += " (through the proxy in the lab host's environment)" if proxy_for(source) else ""
    causes = list(_causes(error))
    if untrusted := [each for each in causes if isinstance(each, ssl.SSLCertVerificationError)]:
        return Unproved(
            f"the image {url} could not be fetched: the certificate of {server} is not trusted "
            f"({untrusted[0].verify_message}). For a private CA, give the source a `cafile` in the inventory"
        )
    if isinstance(error, httpx.TimeoutException):
        stall = show_duration(stall_timeout)
        return Transient(f"{server} sent nothing for {stall}, which is `provision.stall_timeout`")
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        cause = next((each for each in reversed(causes) if isinstance(each, OSError)), error)
        # For a refused connection, asyncio's own words are only "Connect call failed".
        reason = (
            os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
        )
        return Transient(f"{server} cannot be reached: {clip(reason, 200) or 'it closed the connection'}")
    # The library's own words may quote a header, such as a redirect's with its query.
    return Transient(f"the answer of {server} broke off, or was not HTTP")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def status_error(url: ImageUrl, source: Source, reply: httpx.Response) -> Exception:
    status = reply.status_code
    answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if status in _TRANSIENT:
        return Transient(answer, min(header_number(reply, "retry-after") or 0, LONGEST_PAUSE))
    if status in (401, 403) and source.token_env:
        answer += f". Check the token in {source.token_env} on the lab host"
    elif status in (401, 403):
        answer += f'. If it needs a token, write the source as {{url = "{source.url}", token_env = "NAME"}}'
    if status in (401, 403) and url.sent.query:
        answer += ". A signed URL may have expired"
    return Unproved(f"the image {url} could not be fetched: {answer}")


def why_digest_differs(reply: httpx.Response, start: bytes) -> str:
    """Some servers call any unknown file text/html, so the first bytes decide."""
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        return "The server sent a web page, such as a login page. Check the URL and the source's `token_env`"
    if reply.headers.get("content-encoding", "identity").lower() != "identity":
        return (
            "The server sent it with a Content-Encoding, which is not undone. Name the digest as it is sent"
        )
    if not ("content-length" in reply.headers or "transfer-encoding" in reply.headers):
        return "The server stated no length, so the download may have been cut short"
    return "Check that the URL and the digest are of the same build"


def header_number(reply: httpx.Response, header: str) -> int | None:
    text = reply.headers.get(header, "")
    return int(text[:30]) if text.isascii() and text.isdigit() else None
