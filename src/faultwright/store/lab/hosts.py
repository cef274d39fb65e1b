"""Lab hosts, and what each one offers."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from faultwright.protocol.hosts import Offer
from faultwright.records.hosts import OFFLINE_AFTER, Drain, Host
from faultwright.store.database import insert_new
from faultwright.store.tables import hosts
from faultwright.system.clock import now


@dataclass(frozen=True)
class KnownHost:
    owner: str
    name: str
    offer: Offer
    last_seen: datetime
    online: bool
    """Whether it was online when its row was read."""
    drained: Drain | None = None

    def public(self) -> Host:
        return Host(
            name=self.name,
            online=self.online,
            last_seen=self.last_seen,
            version=self.offer.version,
            tiers=self.offer.tiers,
            referees=self.offer.referees,
            rigs=[rig.name for rig in self.offer.rigs],
            drained=self.drained,
            inventory_problem=self.offer.inventory_problem,
        )


def known(connection: Connection, owner: str | None = None) -> list[KnownHost]:
    query = select(hosts).order_by(hosts.c.name)
    rows = connection.execute(query.where(hosts.c.owner == owner) if owner else query)
    return [
        KnownHost(
            row.owner,
            row.name,
            Offer(**row.offer),
            row.last_seen,
            online=now() - row.last_seen < OFFLINE_AFTER,
            drained=row.drained and Drain(**row.drained),
        )
        for row in rows
    ]


def save(connection: Connection, owner: str, name: str, offer: Offer) -> None:
    values = {"offer": offer.model_dump(mode="json"), "last_seen": now()}
    insert_new(connection, hosts, [{"owner": owner, "name": name, **values}])
    connection.execute(hosts.update().where(hosts.c.owner == owner, hosts.c.name == name), values)


def set_drain(connection: Connection, owner: str, name: str, drain: Drain | None) -> None:
    values = {"drained": drain and drain.model_dump(mode="json")}
    connection.execute(hosts.update().where(hosts.c.owner == owner, hosts.c.name == name), values)


def forget(connection: Connection, owner: str) -> None:
    connection.execute(hosts.delete().where(hosts.c.owner == owner))


def remove(connection: Connection, owner: str, name: str) -> None:
    connection.execute(hosts.delete().where(hosts.c.owner == owner, hosts.c.name == name))
