"""Ends the holds that are over, and gives their rigs to the holds that wait. Call `lock_rigs` first."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.protocol.hosts import Needs
from faultwright.protocol.restrictions import Bar, hold_is_over
from faultwright.records.lab import Hold, hold_ids
from faultwright.records.wire import updated
from faultwright.service.scheduling.hold_queue import Holdable, HoldQueue
from faultwright.service.scheduling.placement import suits
from faultwright.store.lab import backlog, held_runs, hosts, rigs, waiting_holds
from faultwright.store.lab.rigs import RigRow
from faultwright.store.runs import RunRow
from faultwright.system.clock import now

OwnBars = Callable[[RigRow], list[Bar] | None]
"""The foreign bars on a rig whose lock folder this process can read itself. None for any other rig."""

_LONGEST_AFTER_END = timedelta(days=7)
_LEAST_PATIENCE = 30
"""Seconds that an ended hold waits for its next run to start, however soon it was to expire."""


def settle(connection: Connection, own_bars: OwnBars = lambda _: None) -> None:
    for row in rigs.held(connection):
        if (hold := Hold(**row.hold)).ended_at:
            _keep_for_runs(connection, row, hold)
    rigs.lapse_holds(connection)
    if waiters := waiting_holds.live(connection):
        turns = queue(connection, own_bars).turns()
        for row in rigs.held(connection):
            if (turn := turns.get(row.hold["id"])) and turn.rig != row.name:
                rigs.drop_hold(connection, row)
        for hold in (each.hold for each in waiters):
            if (rig := turns[hold.id].rig) and not (row := rigs.locked(connection, rig)).hold:
                rigs.put_hold(connection, row, hold)


def end(connection: Connection, row: RigRow) -> None:
    """The holder has finished. A granted hold stays for as long as its runs need it."""
    if not (hold := Hold(**row.hold)).granted:
        rigs.drop_hold(connection, row)
    elif not hold.ended_at:
        hold = updated(hold, ended_at=now(), expires=now() + _patience(hold))
        rigs.put_hold(connection, row, hold)
        _keep_for_runs(connection, row, hold)


def why_lost(connection: Connection, needs: Needs) -> str | None:
    """Why a queued run must not start: a hold that it names is over, and it asks for that hold's rig."""
    if named := set(hold_ids(needs.hold)):
        for row in rigs.every(connection).values():
            over = named.intersection(row.hold_ids) - {row.hold and row.hold["id"]}
            if over and suits(needs, row.name, row.tiers, row.tags):
                return hold_is_over(f"rig {row.name!r}")
    return None


def could_use(needs: Needs, row: RigRow) -> bool:
    provisions = bool(row.offer and row.offer.get("provisions"))
    return suits(needs, row.name, row.tiers, row.tags, provisions=provisions)


def queue(connection: Connection, own_bars: OwnBars) -> HoldQueue:
    known = hosts.known(connection)
    offers = {rig.name: rig for host in known if host.online for rig in host.offer.rigs}
    drained = {host.name for host in known if host.drained}

    def holdable(row: RigRow) -> Holdable:
        if (bars := own_bars(row)) is None:
            bars = offers[row.name].bars if row.name in offers else []
        return Holdable(
            name=row.name,
            host=row.host,
            tags=row.tags,
            hold=row.hold and Hold(**row.hold),
            run=row.run,
            quarantine=row.quarantine,
            bars=bars,
            # A rig that only local runs use has no host between those runs.
            online=row.name in offers or bool(row.local_inventory),
            drained=row.host in drained,
            runs_turn=_is_runs_turn(connection, row),
            hold_ids=row.hold_ids,
        )

    listed = filter(rigs.is_listed, rigs.every(connection).values())
    return HoldQueue(waiting_holds.live(connection), [*map(holdable, listed)])


def _is_runs_turn(connection: Connection, row: RigRow) -> bool:
    if not row.runs_turn_until or row.runs_turn_until <= now():
        return False
    return any(could_use(each.needs, row) for each in backlog.queued(connection))


def _keep_for_runs(connection: Connection, row: RigRow, hold: Hold) -> None:
    """Renew an ended hold while one of its runs is running. It so expires only if the others cannot start."""
    assert hold.ended_at
    held = {each.name: each.hold["id"] for each in rigs.held(connection)}
    live = [run for run in held_runs.live(connection, hold.id) if not _waits_for_another_hold(run, held)]
    if not live:
        rigs.drop_hold(connection, row)
    elif any(run.state != "queued" for run in live) and hold.expires - now() < _patience(hold) * 0.9:
        expires = min(now() + _patience(hold), hold.ended_at + _LONGEST_AFTER_END)
        if expires > hold.expires:
            rigs.put_hold(connection, row, updated(hold, expires=expires))


def _waits_for_another_hold(run: RunRow, held: dict[str, str]) -> bool:
    """Two ended holds would keep their rigs from each other, if each had a run for the other's rig."""
    holder = held.get(run.needs.get("rig"))
    return run.state == "queued" and holder is not None and holder not in hold_ids(run.needs["hold"])


def _patience(hold: Hold) -> timedelta:
    return min(timedelta(seconds=max(hold.seconds, _LEAST_PATIENCE)), _LONGEST_AFTER_END)
