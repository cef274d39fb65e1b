"""Describes each rig, with what has it and what waits for it."""

from functools import partial
from typing import Literal

from sqlalchemy import Connection

from faultwright.protocol.restrictions import Bar
from faultwright.records.lab import LastImage, Rig
from faultwright.service.lab import mirroring
from faultwright.service.scheduling import holds
from faultwright.service.scheduling.holds import OwnBars
from faultwright.store.lab import backlog, held_runs, hosts, rigs, waiting_holds
from faultwright.store.lab.rigs import RigRow

Queues = Literal["listed", "counted", "unread"]
"""How much to say of the runs that wait for a rig."""


def describe(connection: Connection, own_bars: OwnBars, queues: Queues, only: str | None = None) -> list[Rig]:
    """Every rig, or the one with the name `only`. Retired rigs are included."""
    known, rows = hosts.known(connection), rigs.every(connection).values()
    online = {rig.name: rig for host in known if host.online for rig in host.offer.rigs}
    drains = {host.name: host.drained for host in known if host.drained}
    order = backlog.in_order(connection) if queues == "listed" else None
    backlogs = backlog.queued(connection) if queues == "counted" else []
    placed = {row.hold["id"] for row in rows if row.hold}
    waiting = [each.hold for each in waiting_holds.live(connection) if each.hold.id not in placed]

    def described(row: RigRow) -> Rig:
        if (bars := own_bars(row)) is None:
            bars = online[row.name].bars if row.name in online else []
        under_hold = held_runs.live(connection, row.hold["id"]) if row.hold and order else []
        suits = partial(holds.could_use, row=row)
        queue = order.suited(suits) if order else []
        size = len(queue) if order else sum(each.size for each in backlogs if suits(each.needs))
        return Rig(
            name=row.name,
            host=row.host,
            state=_state(row, bars, row.name in online),
            host_online=row.name in online,
            drained=drains.get(row.host),
            tiers=row.tiers,
            tags=row.tags,
            run=row.run,
            hold=row.hold,
            hold_runs=[run.id for run in under_hold],
            waiting_holds=[hold for hold in waiting if hold.asks_for(row.name, row.tags)],
            quarantine=row.quarantine,
            released_by=row.released_by,
            queue=queue,
            queued=None if queues == "unread" else size,
            image=LastImage(sha256=row.image, build=row.build) if row.image else None,
            elsewhere=[bar.reason for bar in bars],
            mirrored=mirroring.has_mirrored(row, row.revision),
        )

    return [described(row) for row in rows if only in (None, row.name)]


def _state(row: RigRow, bars: list[Bar], online: bool) -> str:
    if not rigs.is_listed(row):
        return "retired"
    if row.quarantine or any(bar.needs_person for bar in bars):
        return "quarantined"
    return "busy" if row.run else "held" if row.hold or bars else "free" if online else "offline"
