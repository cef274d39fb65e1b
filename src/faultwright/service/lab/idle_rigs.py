"""Tells a lab host which rigs it may check, and quarantines those that it has found sick."""

from collections.abc import Mapping

from sqlalchemy import Connection

from faultwright.protocol.hosts import Offer
from faultwright.store.lab import rigs
from faultwright.store.lab.rigs import RigRow


def stamps(rows: Mapping[str, RigRow], offer: Offer) -> dict[str, str]:
    """Of the offered rigs that are idle. A lease raises `epoch`, and a hold or a release `revision`."""
    offered = (rows[rig.name] for rig in offer.rigs if not rig.bars)
    return {
        row.name: f"{row.epoch}.{row.revision}"
        for row in offered
        if not (row.run or row.hold or row.quarantine)
    }


def quarantine_sick(connection: Connection, offer: Offer) -> None:
    """A report counts only if nobody has had the rig since its check began. Call `lock_rigs` first."""
    idle = stamps(rigs.every(connection), offer) if offer.sick else {}
    for sick in offer.sick:
        if idle.pop(sick.rig, None) == sick.stamp:
            rigs.quarantine(connection, sick.rig, f"while it was idle: {sick.reason}")
