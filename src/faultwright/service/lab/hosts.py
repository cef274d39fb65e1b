"""Registers lab hosts, and moves evidence to and from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from faultwright.errors import Conflict, FaultwrightError
from faultwright.protocol.hosts import Offer, RigOffer, Welcome
from faultwright.protocol.output import OutputChunk
from faultwright.protocol.restrictions import foreign
from faultwright.records.hosts import Host
from faultwright.records.wire import updated
from faultwright.service.lab import idle_rigs, mirroring, output
from faultwright.service.lab.mirroring import OwnFolder
from faultwright.service.notifier import RECONCILER
from faultwright.service.scheduling import inventories
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs, workflow_sync
from faultwright.store.database import lock_rigs
from faultwright.store.lab import hosts, rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.lab.rigs import RigRow
from faultwright.syntax.plain_text import first_control
from faultwright.system.evidence import Store
from faultwright.wording import clip


@dataclass(frozen=True)
class Hosts:
    """A `HostService` on the database, for the lab hosts of one owner."""

    uow: UnitOfWork
    store: Store
    owner: str
    own_folder: OwnFolder
    # A host that registers is told these three, in its `Welcome`.
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    payload_key_id: str | None = None

    def hosts(self) -> list[Host]:
        with self.uow.read() as connection:
            return [host.public() for host in hosts.known(connection, self.owner)]

    def register(self, host: str, offer: Offer) -> Welcome:
        for rig in offer.rigs:
            # The database would store such a name as another, and the rig would then not be found.
            if first_control(rig.name):
                raise FaultwrightError(f"{clip(rig.name, 100)!r} cannot name a rig: it is not plain text")
        database = self.uow.database.id
        own = [updated(rig, bars=foreign(rig.bars, database, rig.name)) for rig in offer.rigs]
        whole, offer = offer, updated(offer, rigs=own)
        with self.uow.write() as connection:
            lock_rigs(connection)
            known = hosts.known(connection, self.owner)
            for other in known:
                _refuse_clash(connection, host, offer, other)
            _refuse_equipment_in_use(connection, host, offer)
            inventories.take_in(connection, self.owner, host, offer)
            mirroring.check_offer(connection, database, whole)
            hosts.save(connection, self.owner, host, updated(offer, sick=[]))
            # Someone may be working on the rigs of a drained host.
            if checks := not any(each.name == host and each.drained for each in known):
                idle_rigs.quarantine_sick(connection, offer)
            rows = rigs.named(connection, (rig.name for rig in offer.rigs))
            theirs = _mirrored_by(connection, host, offer)
            mirroring.record(connection, theirs, offer.mirrored)
            live = workflow_sync.on_host(connection, self.owner, host)
        # Most calls are only a sign of life, and each wake costs every replica a pass.
        if not any(each.name == host and each.online and each.offer == offer for each in known):
            self.uow.notifier.notify(RECONCILER)
        restricted = [row for row in theirs.values() if mirroring.was_ever_restricted(row)]
        return Welcome(
            database=database,
            temporal_address=self.temporal_address,
            temporal_namespace=self.temporal_namespace,
            payload_key=self.payload_key_id,
            cleared={rig.name: rows[rig.name].cleared for rig in offer.rigs},
            workflows=live,
            restrictions=[mirroring.restriction_of(self.uow.database, row) for row in restricted],
            mirrored=[report for row in restricted if (report := mirroring.last_report(row))],
            idle=idle_rigs.stamps(rows, offer) if checks else {},
        )

    def forget_all(self) -> None:
        """The owner's hosts have stopped, so a quarantine that their last run left is mirrored here."""
        self.own_folder.catch_up()
        with self.uow.write() as connection:
            hosts.forget(connection, self.owner)

    def may_download(self, host: str, digest: str) -> bool:
        with self.uow.read() as connection:
            return runs.needed_by(connection, host, digest)

    def download(self, digest: str) -> bytes:
        return self.store.get(digest)

    def missing(self, digests: Sequence[str]) -> list[str]:
        return self.store.missing(digests)

    def upload(self, data: bytes) -> None:
        self.store.put(data)

    def send_output(self, host: str, run: str, chunk: OutputChunk) -> int:
        return output.take_in(self.uow, host, run, chunk)


def _mirrored_by(connection: Connection, host: str, offer: Offer) -> dict[str, RigRow]:
    """The rigs of the host's lock folder, and those that the host has retired."""
    folders = {rig.lock_folder for rig in offer.rigs if rig.lock_folder}
    found = [row for folder in folders for row in rigs.in_lock_folder(connection, folder)]
    found += [row for row in rigs.retired(connection) if row.host == host]
    return {row.name: row for row in sorted(found, key=lambda row: row.name)}


def _refuse_equipment_in_use(connection: Connection, host: str, offer: Offer) -> None:
    """A run keeps its rig when a reload removes that. No lock would keep another machine away from it."""
    for row in rigs.retired(connection):
        if row.run and not rigs.is_listed(row) and row.host != host and row.offer:
            theirs = RigOffer(**row.offer)
            for rig in offer.rigs:
                same = rig.name == row.name or set(rig.equipment) & set(theirs.equipment)
                if same and rig.lock_folder != theirs.lock_folder:
                    raise Conflict(
                        f"run {row.run} still has the equipment of rig {rig.name!r}, as rig {row.name!r} of "
                        f"host {row.host!r}. Add the rig once that run has ended"
                    )


def _refuse_clash(connection: Connection, name: str, offer: Offer, other: KnownHost) -> None:
    if other.name == name:
        if other.online and other.offer.folder != offer.folder:
            raise Conflict(
                f"a host named {name!r} is already online, with another state folder. "
                "Give each its own `host` in its inventory"
            )
        return
    names, equipment = (
        {rig.name for rig in offer.rigs},
        {each for rig in offer.rigs for each in rig.equipment},
    )
    clashing = [
        each for each in other.offer.rigs if each.name in names or not equipment.isdisjoint(each.equipment)
    ]
    for rig in offer.rigs:
        for theirs in clashing:
            if rig.name != theirs.name and not set(rig.equipment) & set(theirs.equipment):
                continue
            # A rig may move to another host once the old one is offline and no run has the rig.
            if other.online or rigs.is_leased(connection, theirs.name, other.name):
                same = "name" if rig.name == theirs.name else "target"
                raise Conflict(
                    f"rig {rig.name!r} has the same {same} as rig {theirs.name!r} of host {other.name!r}. "
                    "A rig belongs to one host: remove it from one inventory"
                )
