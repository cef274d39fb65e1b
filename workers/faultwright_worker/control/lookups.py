"""Looks up the names of webhook receivers, without using the threads that other work needs."""

import asyncio
import threading
from concurrent.futures import Future
from urllib.parse import urlsplit

from faultwright.config.webhook_allowlist import WebhookAllowlist


class Lookups:
    """A lookup cannot be interrupted. So each has a thread of its own, and callers share one in progress."""

    def __init__(self, allowlist: WebhookAllowlist) -> None:
        self._allowlist = allowlist
        self._in_progress: dict[tuple[str, str], Future[list[str]]] = {}

    async def addresses(self, url: str) -> list[str]:
        """The addresses that the allowlist gives for the URL."""
        server = urlsplit(url)[:2]
        if (lookup := self._in_progress.get(server)) is None:
            lookup = self._in_progress[server] = Future()
            lookup.set_running_or_notify_cancel()  # A caller that gives up then cannot cancel it.
            threading.Thread(target=self._look_up, args=(server, url), daemon=True).start()
        return await asyncio.wrap_future(lookup)

    def _look_up(self, server: tuple[str, str], url: str) -> None:
        try:
            addresses = self._allowlist.addresses(url)
        except Exception as error:
            self._in_progress.pop(server).set_exception(error)
        else:
            self._in_progress.pop(server).set_result(addresses)
