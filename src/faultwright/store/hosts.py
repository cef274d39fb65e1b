"""Lab hosts, and what each one offers."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from faultwright.errors import Conflict
from faultwright.protocol.hosts import Offer
from faultwright.records.lab import Host
from faultwright.store.database import insert_new, lock_rigs
from faultwright.store.tables import hosts, rigs
from faultwright.system.clock import now

SILENCE = timedelta(seconds=15)
"""A host that has not been heard for this long is offline."""


@dataclass(frozen=True)
class KnownHost:
    owner: str
    name: str
    offer: Offer
    last_seen: datetime

    @property
    def online(self) -> bool:
        return now() - self.last_seen < SILENCE

    def public(self) -> Host:
        return Host(
            name=self.name,
            online=self.online,
            last_seen=self.last_seen,
            version=self.offer.version,
            tiers=self.offer.tiers,
            referees=self.offer.referees,
            rigs=[rig.name for rig in self.offer.rigs],
        )


def known(connection: Connection, owner: str | None = None) -> list[KnownHost]:
    query = select(hosts).order_by(hosts.c.name)
    rows = connection.execute(query.where(hosts.c.owner == owner) if owner else query)
    return [KnownHost(row.owner, row.name, Offer(**row.offer), row.last_seen) for row in rows]


def register(connection: Connection, owner: str, name: str, offer: Offer) -> dict[str, int]:
    """Returns the epoch at which each of the host's rigs was last released."""
    lock_rigs(connection)
    for other in known(connection, owner):
        _check_clash(connection, name, offer, other)
    values = {"offer": offer.model_dump(mode="json"), "last_seen": now()}
    insert_new(connection, hosts, [{"owner": owner, "name": name, **values}])
    connection.execute(hosts.update().where(hosts.c.owner == owner, hosts.c.name == name), values)
    cleared = {}
    for rig in offer.rigs:
        described = {"host": name, "tiers": rig.tiers, "tags": rig.tags}
        insert_new(connection, rigs, [{"name": rig.name, **described}])
        row = connection.execute(select(rigs).where(rigs.c.name == rig.name)).one()
        epoch = max(row.epoch, rig.epoch)
        connection.execute(rigs.update().where(rigs.c.name == rig.name), {**described, "epoch": epoch})
        cleared[rig.name] = row.cleared
    return cleared


def forget(connection: Connection, owner: str) -> None:
    connection.execute(hosts.delete().where(hosts.c.owner == owner))


def _check_clash(connection: Connection, name: str, offer: Offer, other: KnownHost) -> None:
    if other.name == name:
        if other.online and other.offer.folder != offer.folder:
            raise Conflict(
                f"a host named {name!r} is already online, with another state folder. "
                "Give each its own `host` in its inventory"
            )
        return
    for rig in offer.rigs:
        for theirs in other.offer.rigs:
            if rig.name != theirs.name and not set(rig.equipment) & set(theirs.equipment):
                continue
            # A rig may move to another host once the old one is silent and no run is left on it.
            lease = select(rigs.c.run).where(rigs.c.name == theirs.name, rigs.c.host == other.name)
            if other.online or connection.scalar(lease):
                same = "name" if rig.name == theirs.name else "target"
                raise Conflict(
                    f"rig {rig.name!r} has the same {same} as rig {theirs.name!r} of host {other.name!r}. "
                    "A rig belongs to one host: remove it from one inventory"
                )
