"""Downloads an image, and asks for no URL that is outside the rig's sources."""

import asyncio
import hashlib
import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from faultwright.errors import Refusal, Unproved
from faultwright.wording import listing
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.inventory.sources import Source, source_of
from faultwright_worker.lab.images.connection import headers_for, transport_to
from faultwright_worker.lab.images.failures import (
    Transient,
    header_number,
    network_error,
    status_error,
    why_digest_differs,
)
from faultwright_worker.lab.images.transfer import Transfer

_log = logging.getLogger(__name__)

MOST_REDIRECTS = 5
PAUSES = (1, 4, 10)
"""Seconds before each further attempt."""
_REDIRECTS = (301, 302, 303, 307, 308)
_CHECK_EVERY = 0.1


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
            except Transient as error:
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
            except (httpx.TransportError, ssl.SSLError) as error:
                raise network_error(url, source, error, self.transfer.provision.stall_timeout) from None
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
                    raise status_error(url, source, reply)
                await self._save(url, reply)
                return None
            finally:
                await reply.aclose()

    async def _save(self, url: ImageUrl, reply: httpx.Response) -> None:
        """The bytes are kept as they are sent, since some servers label a .tar.gz as gzip-encoded."""
        size = None if "transfer-encoding" in reply.headers else header_number(reply, "content-length")
        digest, done, start = hashlib.sha256(), 0, b""
        with self.file.open("wb") as file:
            self.transfer.check_size(size or 0)
            self.make_room(2 * (size or 0))  # The run gets a copy of its own.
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
                + why_digest_differs(reply, start)
            )


def _redirect(url: ImageUrl, location: str) -> ImageUrl:
    try:
        return ImageUrl.parse(location, url)
    except ValueError as error:
        raise Refusal(f"the image {url} redirects to a URL that cannot be used: {error}") from None
