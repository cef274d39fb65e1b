"""What all the runs on one lab host share."""

import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from faultwright import __version__
from faultwright.errors import NotFound, Unproved
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Offer, RigOffer, Welcome
from faultwright.protocol.service import HostService
from faultwright.protocol.stored import Manifest
from faultwright.scenario.bundle import Bundle
from faultwright.system import files
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.evidence import Evidence, digest_of
from faultwright_worker.lab.host.inventory import Inventory, LabRig
from faultwright_worker.lab.host.rig_lock import Equipment
from faultwright_worker.lab.processes.executables import Executables, locate
from faultwright_worker.lab.processes.start_limit import StartLimiter
from faultwright_worker.lab.step_errors import Blocked

_LOOPBACK = ("//127.", "//localhost", "//[::1]")


@dataclass(frozen=True, kw_only=True)
class LabHost:
    folder: Path
    """Holds the journals. The process that uses it keeps its file `lock` locked."""
    lock_dir: Path
    catalog: Catalog
    inventory: Inventory
    evidence: Evidence
    link: HostService
    child_cleanup: ChildCleanup
    slots: int
    local: bool = False
    """The scenarios are this user's own, so they may name addresses, variables and paths of the host."""
    base: Path = Path()
    """What a local scenario's host paths are relative to."""
    shares_evidence: bool = False
    referee_timeout: float | None = None
    secrets: tuple[str, ...] = ()
    executables: Executables = field(default_factory=Executables)
    start_limiter: StartLimiter = field(
        default_factory=lambda: StartLimiter(2 * (os.cpu_count() or 1), seconds=0.5)
    )

    @cached_property
    def folder_id(self) -> str:
        return files.keep(self.folder / "id", lambda: secrets.token_hex(8))

    @cached_property
    def name(self) -> str:
        """It must never change while runs are live, so a made-up one is kept."""
        machine = "".join(
            each for each in socket.gethostname().partition(".")[0] if each.isalnum() or each == "-"
        )
        if self.inventory.host and not self.local:
            return self.inventory.host
        made_up = "local" if self.local else f"{machine or 'host'}-{self.folder_id[:4]}"
        return files.keep(self.folder / "name", lambda: self.inventory.host or made_up)

    def register(self) -> Welcome:
        welcome = self.link.register(self.name, self._offer())
        for name, cleared in welcome.cleared.items():
            for each in self._equipment(self.inventory.rigs[name]):
                each.clear(cleared)
        return welcome

    def fetch(self, digest: str) -> bytes:
        try:
            return self.evidence.get(digest)
        except NotFound:
            data = self.link.download(digest)
        if self.evidence.put(data) != digest:
            raise Unproved(f"the service sent other bytes for the evidence {digest}")
        return data

    def send(self, digests: Sequence[str]) -> None:
        """Upload those that the service lacks."""
        for digest in self.link.missing(digests) if digests else ():
            with suppress(NotFound):
                self.link.upload(self.evidence.get(digest))

    def bundle(self, digest: str) -> Bundle:
        manifest = Manifest.model_validate_json(self.fetch(digest))
        if manifest.version > 1:
            raise Blocked(f"the run's files are listed in version {manifest.version}. Upgrade the worker")
        return manifest.bundle(self.fetch)

    def _offer(self) -> Offer:
        catalog = self.catalog
        return Offer(
            version=__version__,
            folder=self.folder_id,
            tiers=sorted(catalog.tiers),
            external_tiers=sorted(name for name, tier in catalog.tiers.items() if tier.state == "external"),
            verbs=sorted(catalog.verbs),
            # A local run has no other host to go to, and `prepare` says how to install what is missing.
            referees=sorted(name for name, each in catalog.referees.items() if self.local or locate(each)),
            rigs=[self._rig_offer(rig) for rig in self.inventory.rigs.values()],
            slots=self.slots,
            cores=os.cpu_count() or 1,
        )

    def _rig_offer(self, rig: LabRig) -> RigOffer:
        owners = [each.owner() for each in self._equipment(rig)]
        return RigOffer(
            name=rig.name,
            tiers=rig.entry.tiers,
            tags=rig.entry.tags,
            equipment=[digest_of(_everywhere(address).encode()) for address in rig.equipment],
            epoch=max((owner.epoch for owner in owners if owner), default=0),
        )

    def _equipment(self, rig: LabRig) -> list[Equipment]:
        return [Equipment(self.lock_dir, address) for address in rig.equipment]


def _everywhere(address: str) -> str:
    """An address that means something else on each machine gets this machine's name."""
    own = "//" not in address or any(each in address for each in _LOOPBACK)
    return f"{socket.gethostname()} {address}" if own else address
