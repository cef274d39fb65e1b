"""Downloads an image, and asks for no URL that is outside the rig's sources."""

import asyncio
import hashlib
import logging
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from faultwright.errors import Refusal, Unproved
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, listing
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.inventory.sources import Source, source_of
from faultwright_worker.lab.images.connection import headers_for, proxy_for, transport_to
from faultwright_worker.lab.images.transfer import Transfer

_log = logging.getLogger(__name__)

MOST_REDIRECTS = 5
PAUSES = (1, 4, 10)
"""Seconds before each further attempt."""
LONGEST_PAUSE = 60
"""The most that a server's Retry-After is granted."""
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_CHECK_EVERY = 0.1


class _Transient(Exception):
    """Another attempt may work."""

    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


def listed_source(url: ImageUrl, sources: list[Source], redirected_from: ImageUrl | None = None) -> Source:
    if source := source_of(url, sources):
        return source
    subject = f"{redirected_from} redirects to {url}, which" if redirected_from else str(url)
    listed = listing((each.url for each in sources), 5) or "none"
    raise Refusal(
        f"the image {subject} is outside the rig's `provision.sources`. The inventory lists {listed}"
    )


@dataclass(frozen=True)
class Download:
    url: ImageUrl
    sha256: str
    file: Path
    transfer: Transfer
    make_room: Callable[[int], None]
    """It is called with the number of bytes that are about to be written."""

    def run(self) -> None:
        """On return the file has the digest. After an error it may hold anything."""
        for pause in (*PAUSES, None):
            try:
                asyncio.run(self._watched_attempt())
                return
            except _Transient as error:
                if pause is None:
                    raise Unproved(
                        f"the image {self.url} could not be fetched in {len(PAUSES) + 1} attempts: {error}"
                    ) from None
                _log.warning("the image %s will be asked for again: %s", self.url, error)
                self.transfer.wait(max(pause, error.retry_after))

    async def _watched_attempt(self) -> None:
        """A task can be cancelled however slowly the server talks, which a blocking read cannot."""
        attempt = asyncio.create_task(self._attempt())
        while not attempt.done():
            self.transfer.check()
            await asyncio.wait([attempt], timeout=_CHECK_EVERY)
        attempt.result()

    async def _attempt(self) -> None:
        url, previous = self.url, None
        for _ in range(MOST_REDIRECTS + 1):
            source = listed_source(url, self.transfer.provision.sources, previous)
            try:
                onward = await self._get(url, source)
            except httpx.TransportError as error:
                raise self._failure(error, source) from None
            if onward is None:
                return
            url, previous = onward, url
        raise Unproved(f"the image {self.url} redirects more than {MOST_REDIRECTS} times")

    async def _get(self, url: ImageUrl, source: Source) -> ImageUrl | None:
        """Saves the image, or returns the URL that the server redirects to."""
        timeouts = httpx.Timeout(self.transfer.provision.stall_timeout).as_dict()
        request = httpx.Request(
            "GET", url.sent, headers=headers_for(source), extensions={"timeout": timeouts}
        )
        async with transport_to(source) as transport:
            reply = await transport.handle_async_request(request)
            try:
                if reply.status_code in _REDIRECTS and "location" in reply.headers:
                    return _redirect(url, reply.headers["location"])
                if reply.status_code != 200:
                    raise _status_error(url, source, reply)
                await self._save(url, reply)
                return None
            finally:
                await reply.aclose()

    async def _save(self, url: ImageUrl, reply: httpx.Response) -> None:
        """The bytes are kept as they are sent, since some servers label a .tar.gz as gzip-encoded."""
        size = None if "transfer-encoding" in reply.headers else _number(reply, "content-length")
        digest, done, start = hashlib.sha256(), 0, b""
        with self.file.open("wb") as file:
            self.transfer.check_size(size or 0)
            self.make_room(size or 0)
            self.transfer.progress(0, size)
            async for chunk in reply.aiter_raw():
                done += len(chunk)
                self.transfer.check_size(done, is_whole=False)
                self.make_room(len(chunk))
                file.write(chunk)
                digest.update(chunk)
                start = start or chunk[:100]
                self.transfer.progress(done, size)
        if (found := digest.hexdigest()) != self.sha256:
            raise Unproved(
                f"the image {url} has the SHA-256 {found} ({done:,} bytes), but the run names {self.sha256}. "
                + _likely_cause(reply, start)
            )

    def _failure(self, error: httpx.TransportError, source: Source) -> Exception:
        server = source.prefix.sent.netloc.decode("ascii")
        server += " (through the proxy in the lab host's environment)" if proxy_for(source) else ""
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                return Unproved(
                    f"the image {self.url} could not be fetched: the certificate of {server} is not trusted "
                    f"({cause.verify_message}). For a private CA, give the source a `cafile` in the inventory"
                )
        if isinstance(error, httpx.TimeoutException):
            stall = show_duration(self.transfer.provision.stall_timeout)
            return _Transient(f"{server} sent nothing for {stall}, which is `provision.stall_timeout`")
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            reason = next((str(each) for each in reversed(causes) if isinstance(each, OSError)), str(error))
            return _Transient(f"{server} cannot be reached: {clip(reason, 200)}")
        # The library's own words may quote a header, such as a redirect's with its query.
        return _Transient(f"the answer of {server} broke off, or was not HTTP")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _number(reply: httpx.Response, header: str) -> int | None:
    text = reply.headers.get(header, "")
    return int(text[:30]) if text.isascii() and text.isdigit() else None


def _redirect(url: ImageUrl, location: str) -> ImageUrl:
    try:
        return ImageUrl.parse(location, url)
    except ValueError as error:
        raise Refusal(f"the image {url} redirects to a URL that cannot be used: {error}") from None


def _status_error(url: ImageUrl, source: Source, reply: httpx.Response) -> Exception:
    status = reply.status_code
    answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if status in _TRANSIENT:
        return _Transient(answer, min(_number(reply, "retry-after") or 0, LONGEST_PAUSE))
    if status in (401, 403) and source.token_env:
        answer += f". Check the token in {source.token_env} on the lab host"
    elif status in (401, 403):
        answer += f'. If it needs a token, write the source as {{url = "{source.url}", token_env = "NAME"}}'
    if status in (401, 403) and url.sent.query:
        answer += ". A signed URL may have expired"
    return Unproved(f"the image {url} could not be fetched: {answer}")


def _likely_cause(reply: httpx.Response, start: bytes) -> str:
    """Of a wrong digest. Some servers call any unknown file text/html, so the first bytes decide."""
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        return "The server sent a web page, such as a login page. Check the URL and the source's `token_env`"
    if reply.headers.get("content-encoding", "identity").lower() != "identity":
        return (
            "The server sent it with a Content-Encoding, which is not undone. Name the digest as it is sent"
        )
    if not ("content-length" in reply.headers or "transfer-encoding" in reply.headers):
        return "The server stated no length, so the download may have been cut short"
    return "Check that the URL and the digest are of the same build"
