"""A lab host's side of the HTTP API."""

from collections.abc import Sequence

from faultwright.client.http import Connection, path_to
from faultwright.protocol.hosts import Offer, Welcome
from faultwright.records.admin import Identity
from faultwright.system.evidence import digest_of


class HostClient(Connection):
    """It has the methods of a `HostService`."""

    def identity(self) -> Identity:
        return Identity(**self._once("GET", "/v1/whoami").json())

    def register(self, host: str, offer: Offer) -> Welcome:
        return Welcome(**self._once("PUT", path_to("hosts", host), json=offer.model_dump(mode="json")).json())

    def download(self, digest: str) -> bytes:
        return self._once("GET", path_to("evidence", digest)).content

    def missing(self, digests: Sequence[str]) -> list[str]:
        return list(self._once("POST", "/v1/evidence/missing", json={"digests": digests}).json()["digests"])

    def upload(self, data: bytes) -> None:
        kind = {"content-type": "application/octet-stream"}
        self._once("PUT", path_to("evidence", digest_of(data)), content=data, headers=kind)
