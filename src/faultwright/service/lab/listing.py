"""Describes each rig, with what has it and what waits for it."""

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs
from faultwright.protocol.restrictions import Bar
from faultwright.records.lab import LastImage, Rig
from faultwright.service.lab import mirroring
from faultwright.service.scheduling import holds
from faultwright.service.scheduling.holds import OwnBars
from faultwright.store import scheduling
from faultwright.store.lab import backlog, held_runs, hosts, rigs, waiting_holds
from faultwright.store.lab.rigs import RigRow


def every_rig(
    connection: Connection, own_bars: OwnBars, *, with_queues: bool = True, counting: bool = True
) -> list[Rig]:
    """The retired ones too. With neither `with_queues` nor `counting`, no queued run is read."""
    known, rows = hosts.known(connection), rigs.every(connection).values()
    online = {rig.name: rig for host in known if host.online for rig in host.offer.rigs}
    drains = {host.name: host.drained for host in known if host.drained}
    queued = [(row.id, Needs(**row.needs)) for row in scheduling.queued(connection)] if with_queues else []
    backlogs = backlog.queued(connection) if counting else []
    placed = {row.hold["id"] for row in rows if row.hold}
    waiting = [each.hold for each in waiting_holds.live(connection) if each.hold.id not in placed]

    def described(row: RigRow) -> Rig:
        if (bars := own_bars(row)) is None:
            bars = online[row.name].bars if row.name in online else []
        under_hold = held_runs.live(connection, row.hold["id"]) if row.hold and with_queues else []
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
            queue=[run for run, needs in queued if holds.could_use(needs, row)],
            queued=sum(each.size for each in backlogs if holds.could_use(each.needs, row))
            if counting
            else None,
            image=LastImage(sha256=row.image, build=row.build) if row.image else None,
            elsewhere=[bar.reason for bar in bars],
            mirrored=mirroring.has_mirrored(row, row.revision),
        )

    return [*map(described, rows)]


def _state(row: RigRow, bars: list[Bar], online: bool) -> str:
    if not rigs.is_listed(row):
        return "retired"
    if row.quarantine or any(bar.needs_person for bar in bars):
        return "quarantined"
    return "busy" if row.run else "held" if row.hold or bars else "free" if online else "offline"
