"""What all the runs on one lab host share."""

import os
import re
import secrets
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from faultwright import __version__
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.host_service import HostService
from faultwright.protocol.hosts import Offer, RigOffer, SickRig, Welcome
from faultwright.records.wire import updated
from faultwright.system import files
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.clock import Clock
from faultwright.system.evidence import Evidence, digest_of
from faultwright_worker.lab.host.equipment import Equipment
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.host.inventory import Inventory, LabRig
from faultwright_worker.lab.host.lock_folder import LockFolder
from faultwright_worker.lab.processes.executables import Executables, locate
from faultwright_worker.lab.processes.start_limit import StartLimiter

_NETWORK_ADDRESS = re.compile(
    r"(?!rig:)(?:.*//|(?=[\w-]+(?:\.[\w.-]+|:\d+)(?::\d+)?$|\[))(?!127\.|localhost|\[::1\])"
)
"""A URL, or a host with a dot or a port, unless that is this machine."""


@dataclass(frozen=True, kw_only=True)
class LabHost:
    """A reload makes a copy with the new inventory, and a run keeps the copy that it began with.

    So whatever must be one for the whole process is a field, and no cached property.
    """

    folder: Path
    """Holds the journals."""
    lock_dir: Path
    catalog: Catalog
    inventory: Inventory
    evidence: Evidence
    service: HostService
    child_cleanup: ChildCleanup
    slots: int
    local: bool = False
    """The scenarios are this user's own, so they may name addresses, variables and paths of the host."""
    base: Path = Path()
    """What a local scenario's host paths are relative to."""
    local_inventory: Path | None = None
    """A local run's inventory file. The run retires only rigs that have left this very file."""
    shares_evidence: bool = False
    """`evidence` is the service's own store, so nothing needs uploading."""
    referee_timeout: float | None = None
    secrets: tuple[str, ...] = ()
    clock: Clock = field(default_factory=Clock)
    executables: Executables = field(default_factory=Executables)
    start_limiter: StartLimiter = field(
        default_factory=lambda: StartLimiter(2 * (os.cpu_count() or 1), seconds=0.5)
    )

    @property
    def lock_file(self) -> Path:
        """The process that uses `folder` keeps this locked, so others can tell whether it is alive."""
        return self.folder / "lock"

    @property
    def runs_folder(self) -> Path:
        return self.folder / "runs"

    @cached_property
    def evidence_cache(self) -> EvidenceCache:
        return EvidenceCache(self.evidence, self.service)

    @cached_property
    def boot_id(self) -> str | None:
        """It changes when the machine reboots. Only Linux has one."""
        with suppress(OSError):
            return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
        return None

    @cached_property
    def folder_id(self) -> str:
        return files.read_or_create(self.folder / "id", lambda: secrets.token_hex(8))

    @cached_property
    def name(self) -> str:
        """A generated name is kept in a file, because the name must never change while runs are live."""
        machine = "".join(
            each for each in socket.gethostname().partition(".")[0] if each.isalnum() or each == "-"
        )
        if self.inventory.host and not self.local:
            return self.inventory.host
        generated = "local" if self.local else f"{machine or 'host'}-{self.folder_id[:4]}"
        return files.read_or_create(self.folder / "name", lambda: self.inventory.host or generated)

    def register(self, *, inventory_problem: str | None = None, sick: Sequence[SickRig] = ()) -> Welcome:
        """Also brings the lock folder up to date, and tells the service at once if that changed anything."""
        offer = updated(self._offer(), inventory_problem=inventory_problem, sick=list(sick))
        welcome = self.service.register(self.name, offer)
        for name, cleared in welcome.cleared.items():
            for each in self.equipment(self.inventory.rigs[name].equipment):
                each.clear(cleared)
        reports = map(self._lock_folder.mirror, welcome.restrictions)
        if news := [report for report in reports if report not in welcome.mirrored]:
            offer = updated(self._offer(), inventory_problem=inventory_problem, mirrored=news)
            self.service.register(self.name, offer)
        return welcome

    @property
    def _lock_folder(self) -> LockFolder:
        return LockFolder(self.lock_dir, self.clock)

    def _offer(self) -> Offer:
        catalog = self.catalog
        return Offer(
            version=__version__,
            folder=self.folder_id,
            tiers=sorted(catalog.tiers),
            external_tiers=sorted(name for name, tier in catalog.tiers.items() if tier.state == "external"),
            verbs=sorted(catalog.actions),
            # A local run has no other host to go to, and `prepare` says how to install what is missing.
            referees=sorted(
                name for name in catalog.referees if self.local or locate(catalog.referees[name])
            ),
            rigs=[self._rig_offer(rig) for rig in self.inventory.rigs.values()],
            local_inventory=digest_of(bytes(file.resolve())) if (file := self.local_inventory) else None,
            slots=self.slots,
            cores=os.cpu_count() or 1,
        )

    def _rig_offer(self, rig: LabRig) -> RigOffer:
        equipment = self.equipment(rig.equipment)
        owners = [each.owner() for each in equipment]
        return RigOffer(
            name=rig.name,
            tiers=rig.entry.tiers,
            tags=rig.entry.tags,
            provisions=rig.entry.provision is not None,
            equipment=[digest_of(_unique_across_machines(address).encode()) for address in rig.equipment],
            epoch=max((owner.epoch for owner in owners if owner), default=0),
            lock_folder=self._lock_folder.make_id(),
            locks=[each.key for each in equipment],
            bars=[bar for each in equipment for bar in each.bars(self.clock.now())],
        )

    def equipment(self, addresses: Iterable[str]) -> list[Equipment]:
        return [Equipment(self.lock_dir, address) for address in addresses]


def _unique_across_machines(address: str) -> str:
    """An address that means something else on each machine gets this machine's name."""
    return address if _NETWORK_ADDRESS.match(address) else f"{socket.gethostname()} {address}"
