"""Keeps the rigs' rows in step with the inventories: adds, retires and renames them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from faultwright.protocol.hosts import Offer, RigOffer
from faultwright.service.runs import SERVICE
from faultwright.store.lab import hosts, rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.lab.rigs import RigRow


def take_in(connection: Connection, owner: str, host: str, offer: Offer) -> None:
    """Call it with the rigs locked, and before the offer replaces the host's earlier one."""
    offered, service_hosts = {rig.name for rig in offer.rigs}, hosts.known(connection, SERVICE)
    rows = rigs.named(connection, offered)
    served = {rig.name for each in service_hosts for rig in each.offer.rigs if rig.name in rows}
    served -= {name for name, row in rows.items() if row.retired}
    for rig in offer.rigs:
        row = rows.get(rig.name)
        values: dict[str, object] = {"epoch": max(row.epoch if row else 0, rig.epoch)}
        # A local run's inventory may describe a rig of the service in another way.
        if owner == SERVICE or rig.name not in served:
            values |= {"host": host, "tiers": rig.tiers, "tags": rig.tags, "offer": _kept(rig)}
            values |= {"local_inventory": offer.local_inventory}
        if owner == SERVICE:
            values["retired"] = False
        if row is None:
            rigs.add(connection, host, rig)
        if row is None or any(getattr(row, key) != value for key, value in values.items()):
            rigs.change(connection, rig.name, **values)
    if owner == SERVICE:
        _retire_from_host(connection, host, offer, service_hosts)
    elif offer.local_inventory:
        for row in rigs.every(connection).values():
            if row.local_inventory == offer.local_inventory and row.name not in offered:
                rigs.change(connection, row.name, retired=True, local_inventory=None)
    _move_quarantines(connection, offer)


def retire_all(connection: Connection, host: KnownHost) -> None:
    """Retire the rigs of a service's host that is being removed. Call it with the rigs locked."""
    _retire(connection, rigs.of_hosts(connection, [host.name]), host.offer.rigs)


def _kept(rig: RigOffer) -> dict[str, object]:
    kept = {"name", "tiers", "equipment", "provisions", "lock_folder", "locks"}
    return rig.model_dump(mode="json", include=kept)


def _retire_from_host(connection: Connection, name: str, offer: Offer, known: list[KnownHost]) -> None:
    # A host that was given another name has kept its state folder.
    same = [
        each for each in known if each.name == name or (each.offer.folder == offer.folder and not each.online)
    ]
    rows, offered = (
        rigs.of_hosts(connection, {name, *(each.name for each in same)}),
        {rig.name for rig in offer.rigs},
    )
    missing = [row for row in rows if row.name not in offered]
    _retire(connection, missing, [rig for each in same for rig in each.offer.rigs])


def _retire(connection: Connection, rows: Sequence[RigRow], offered: list[RigOffer]) -> None:
    """Retire these rigs of a host. `offered` is what it had."""
    had = {rig.name: rig for rig in offered}
    for row in rows:
        if not row.retired and (row.name in had or not row.local_inventory):
            # The first release kept a rig's equipment only in its host's offer.
            last = _kept(had[row.name]) if row.name in had and not row.offer else row.offer
            rigs.change(connection, row.name, retired=True, local_inventory=None, offer=last)


def _move_quarantines(connection: Connection, offer: Offer) -> None:
    """A quarantine follows its equipment from a retired rig to the name that it has now."""
    for row in rigs.retired(connection):
        if row.quarantine and row.offer and not rigs.is_listed(row):
            equipment = set(RigOffer(**row.offer).equipment)
            heirs = [rig.name for rig in offer.rigs if equipment & set(rig.equipment)]
            for name in heirs:
                rigs.quarantine(connection, name, row.quarantine, keep_earlier=True)
            if heirs:
                rigs.change(connection, row.name, quarantine=None)
