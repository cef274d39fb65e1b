"""What a lab host asks of a service."""

from collections.abc import Sequence
from typing import Protocol

from faultwright.protocol.hosts import Offer, Welcome
from faultwright.protocol.output import OutputChunk


class HostService(Protocol):
    """A lab host's calls to the service. The service never calls the host."""

    def register(self, host: str, offer: Offer) -> Welcome: ...
    def download(self, digest: str) -> bytes: ...
    def missing(self, digests: Sequence[str]) -> list[str]: ...
    def upload(self, data: bytes) -> None: ...
    def send_output(self, host: str, run: str, chunk: OutputChunk) -> int:
        """Returns where the next chunk must start."""
