"""Caches a real BMC's replies. The cache can be saved as text, and loaded again without the BMC."""

import json
import zlib
from base64 import b64decode, b64encode
from typing import Self

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unreachable
from faultwright_bmc.redfish.source import CHASSIS, NOT_FOUND, Reply, Unreadable, listed


class CachingSource:
    """A `Source` that requests each link once, and skips a sensor that its collection included in full.

    When the BMC stops answering it raises a plain `Refusal`, which ends a walk. `Unreadable` would be
    noted as a gap, and the walk would wait out a timeout for every remaining sensor. `skip_silent` asks
    for just that.
    """

    def __init__(self, client: Client | None, *, skip_silent: bool = False) -> None:
        self._client, self._skip_silent = client, skip_silent
        self._replies: dict[str, Reply] = {}

    @classmethod
    def from_chassis(cls, client: Client, *, skip_silent: bool = False) -> Self:
        """Start by reading the chassis collection. If that fails, raise `Refusal` with the BMC's message."""
        cache = cls(client, skip_silent=skip_silent)
        collection = client.get(CHASSIS)
        cache._replies[CHASSIS] = NOT_FOUND if collection is None else Reply(200, collection)
        return cache

    def reply(self, link: str) -> Reply:
        if link not in self._replies:
            if self._client is None:
                raise Unreadable(f"{link} could not be read when the run began")
            try:
                reply = self._replies[link] = self._client.reply(link)
            except Unreachable as trouble:
                if self._skip_silent:
                    raise
                raise Refusal(str(trouble)) from trouble
            for member in listed(reply.resource or {}, "Members"):
                if (own := link_in(member)) and "Reading" in member and "Name" in member:
                    self._replies.setdefault(local(own), Reply(200, member))
        return self._replies[link]

    def dump(self) -> str:
        replies = {link: (reply.status, reply.resource) for link, reply in self._replies.items()}
        return b64encode(zlib.compress(json.dumps(replies).encode())).decode()

    @classmethod
    def load(cls, text: str) -> Self:
        cache = cls(None)
        for link, (status, document) in json.loads(zlib.decompress(b64decode(text))).items():
            cache._replies[link] = Reply(status, document)
        return cache
