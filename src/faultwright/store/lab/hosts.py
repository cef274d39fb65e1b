"""Lab hosts, and what each one offers."""

import json
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from faultwright.protocol.hosts import Offer
from faultwright.records.hosts import OFFLINE_AFTER, Drain, Host
from faultwright.store.database import insert_new
from faultwright.store.tables import as_stored, hosts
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


_EVERY = select(hosts.c.owner, hosts.c.name, as_stored(hosts.c.offer), hosts.c.last_seen, hosts.c.drained)
_EVERY = _EVERY.order_by(hosts.c.name)
_SAVE = hosts.update().where(hosts.c.owner == bindparam("of_owner"), hosts.c.name == bindparam("named"))
_offers: dict[tuple[str, str], tuple[str, Offer]] = {}
"""By owner and name: each host's offer as it was last read, and decoded. It seldom changes."""


def known(connection: Connection, owner: str | None = None) -> list[KnownHost]:
    """An offer that has not changed is usually the same object as before."""
    global _offers
    found, offers, seen_since = [], {}, now() - OFFLINE_AFTER
    for its_owner, name, text, last_seen, drained in connection.execute(_EVERY).all():
        if (kept := _offers.get((its_owner, name))) is None or kept[0] != text:
            kept = text, Offer(**json.loads(text))
        offers[its_owner, name] = kept
        if owner in (None, its_owner):
            drain = drained and Drain(**drained)
            found.append(KnownHost(its_owner, name, kept[1], last_seen, last_seen > seen_since, drain))
    _offers = offers
    return found


def save(connection: Connection, owner: str, name: str, offer: Offer) -> None:
    values = {"offer": offer.model_dump(mode="json"), "last_seen": now()}
    insert_new(connection, hosts, [{"owner": owner, "name": name, **values}])
    connection.execute(_SAVE, {"of_owner": owner, "named": name, **values})


def set_drain(connection: Connection, owner: str, name: str, drain: Drain | None) -> None:
    values = {"drained": drain and drain.model_dump(mode="json")}
    connection.execute(hosts.update().where(hosts.c.owner == owner, hosts.c.name == name), values)


def forget(connection: Connection, owner: str) -> None:
    connection.execute(hosts.delete().where(hosts.c.owner == owner))


def remove(connection: Connection, owner: str, name: str) -> None:
    connection.execute(hosts.delete().where(hosts.c.owner == owner, hosts.c.name == name))
