"""A lab host's side of the HTTP API."""

from collections.abc import Sequence

from faultwright.client.http import Connection, path_to
from faultwright.protocol.hosts import Offer, Welcome
from faultwright.protocol.output import OutputChunk
from faultwright.records.admin import Identity
from faultwright.system.evidence import digest_of


class HostClient(Connection):
    """A `HostService` over HTTP."""

    def identity(self) -> Identity:
        return Identity(**self._send("GET", "/v1/whoami").json())

    def register(self, host: str, offer: Offer) -> Welcome:
        return Welcome(**self._send("PUT", path_to("hosts", host), json=offer.model_dump(mode="json")).json())

    def download(self, digest: str) -> bytes:
        return self._send("GET", path_to("evidence", digest)).content

    def missing(self, digests: Sequence[str]) -> list[str]:
        return list(self._send("POST", "/v1/evidence/missing", json={"digests": digests}).json()["digests"])

    def upload(self, data: bytes) -> None:
        kind = {"content-type": "application/octet-stream"}
        self._send("PUT", path_to("evidence", digest_of(data)), content=data, headers=kind)

    def send_output(self, host: str, run: str, chunk: OutputChunk) -> int:
        path = path_to("hosts", host, "runs", run, "output")
        return int(self._send("POST", path, json=chunk.model_dump(mode="json"), timeout=10).json()["end"])
