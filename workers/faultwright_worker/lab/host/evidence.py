"""A lab host's copy of the evidence, and its exchange with the service."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from faultwright.errors import NotFound, Unproved
from faultwright.protocol.host_service import HostService
from faultwright.protocol.stored import Manifest
from faultwright.scenario.bundle import Bundle
from faultwright.system.evidence import Evidence
from faultwright_worker.lab.step_errors import Blocked


@dataclass(frozen=True)
class EvidenceCache:
    local: Evidence
    service: HostService

    def put(self, data: bytes) -> str:
        """Store it on this host, and return its digest."""
        return self.local.put(data)

    def fetch(self, digest: str) -> bytes:
        """From this host, or else from the service."""
        try:
            return self.local.get(digest)
        except NotFound:
            data = self.service.download(digest)
        if self.local.put(data) != digest:
            raise Unproved(f"the service sent other bytes for the evidence {digest}")
        return data

    def send(self, digests: Sequence[str]) -> None:
        """Upload those that the service lacks."""
        for digest in self.service.missing(digests) if digests else ():
            with suppress(NotFound):
                self.service.upload(self.local.get(digest))

    def bundle(self, digest: str) -> Bundle:
        """The files that a run was submitted with, by the digest of their manifest."""
        manifest = Manifest.model_validate_json(self.fetch(digest))
        if manifest.version > 1:
            raise Blocked(f"the run's files are listed in version {manifest.version}. Upgrade the worker")
        return manifest.bundle(self.fetch)
