"""Takes, renews and grants holds. Each function is the work of a transaction that has locked the rigs."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.errors import Conflict, NotFound
from faultwright.records.lab import Hold
from faultwright.records.wire import updated
from faultwright.service.lab import mirroring
from faultwright.service.scheduling import holds
from faultwright.service.scheduling.holds import OwnBars
from faultwright.service.scheduling.scheduler import make_way
from faultwright.store.lab import rigs, waiting_holds
from faultwright.store.lab.rigs import RigRow
from faultwright.store.lab.waiting_holds import Waiter
from faultwright.system.clock import now
from faultwright.wording import listing

WAITER_LASTS = timedelta(seconds=15)
"""A waiter that is not renewed for this long has left the queue."""
_MOST_WAITERS = 200


def new_hold(
    by: str, seconds: float, within: Sequence[str], rig: str | None, tags: Sequence[str] = ()
) -> Hold:
    id = secrets.token_hex(8)
    return Hold(
        id=id, by=by, expires=now(), granted=False, within=[*within], seconds=seconds, rig=rig, tags=[*tags]
    )


def take(connection: Connection, row: RigRow, hold: Hold, own_bars: OwnBars) -> Hold:
    """For a caller that does not queue. It is refused if another hold has the rig or is next."""
    if held := row.hold and Hold(**row.hold):
        raise Conflict(f"rig {row.name!r} is held by {held.by} until {held.expires:%Y-%m-%d %H:%M:%S} UTC")
    _check_listed(row)
    queue = holds.queue(connection, own_bars)
    if waiter := queue.next_for(row.name):
        raise Conflict(f"rig {row.name!r} is about to be held by {waiter.hold.by}, who has waited for it")
    return renew(connection, row, hold)


def renewable(row: RigRow, hold: str) -> Hold:
    if (row.hold or {}).get("id") != hold:
        then = "The rig is quarantined" if row.quarantine else "Other runs may now start on it"
        raise Conflict(f"the hold on rig {row.name!r} has lapsed or was released. {then}")
    if (found := Hold(**row.hold)).ended_at:
        raise Conflict(f"the hold on rig {row.name!r} was ended, and lasts only until its runs have ended")
    return found


def renew(connection: Connection, row: RigRow, hold: Hold) -> Hold:
    if not hold.granted:
        _check_listed(row)
    return rigs.put_hold(connection, row, updated(hold, expires=now() + timedelta(seconds=hold.seconds)))


def grant_if_secured(connection: Connection, row: RigRow, own_bars: OwnBars) -> Hold | Conflict:
    """A refusal is returned and not raised, so that the hold's removal is committed."""
    hold, queue = Hold(**row.hold), holds.queue(connection, own_bars)
    _check_listed(row)
    rig = queue.rigs[row.name]
    for bar in rig.bars if row.run else ():
        if bar.secured and bar.hold and bar.hold in hold.within:
            make_way(connection, row.run, bar.hold)
    last = mirroring.last_report(row)
    report = last if last and last.hold == hold.id else None
    if report and report.refusal:
        rigs.drop_hold(connection, row)
        return Conflict(f"rig {row.name!r} {report.refusal}")
    if row.run:
        hold = updated(hold, waiting_for=f"the run that has rig {row.name}", securing=False)
    elif queue.is_drained_for(hold, rig):
        hold = updated(hold, waiting_for=f"rig {row.name}, whose host {row.host} is drained", securing=False)
    elif mirroring.locks_of(row) and not (report and (report.secured or report.waiting_for)):
        hold = updated(hold, waiting_for=f"host {row.host} to secure rig {row.name}", securing=True)
    elif report and report.waiting_for:
        hold = updated(hold, waiting_for=report.waiting_for, securing=False)
    else:
        waiting_holds.remove(connection, hold.id)
        return renew(connection, row, updated(hold, granted=True, waiting_for=None, securing=False))
    return rigs.put_hold(connection, row, hold)


def join_queue(connection: Connection, hold: Hold, own_bars: OwnBars) -> None:
    if len(waiting_holds.live(connection)) >= _MOST_WAITERS:
        raise Conflict(f"{_MOST_WAITERS} holds are already waiting. Try again when some have had their turn")
    rig = holds.queue(connection, own_bars).rigs.get(hold.rig or "")
    waiting_holds.add(connection, Waiter(hold, despite_quarantine=bool(rig and rig.quarantined)))


def stay_in_queue(connection: Connection, id: str, own_bars: OwnBars) -> Hold | Conflict:
    """Renew a waiter, and give it a rig if its turn has come. One that is refused leaves the queue."""
    row = rigs.with_hold(connection, id)
    if (waiter := waiting_holds.find(connection, id)) is None:
        if row is None:
            raise Conflict("this hold has left the queue, has lapsed or was released. Ask for a new one")
        return renew(connection, row, renewable(row, id))
    hold = updated(waiter.hold, expires=now() + WAITER_LASTS)
    waiting_holds.save(connection, hold)
    queue = holds.queue(connection, own_bars)
    if not queue.asked_for(hold):
        if hold.rig:
            refusal: str | None = _retired(rigs.locked(connection, hold.rig))
        else:
            known = sorted({tag for rig in queue.rigs.values() for tag in rig.tags})
            others = f"The rigs' tags are: {listing(known)}" if known else "No rig has a tag"
            raise NotFound(f"no rig is tagged {', '.join(hold.tags)}. {others}")
    else:
        refusal = queue.deadlock(waiter)
    if refusal:
        leave(connection, id)
        return Conflict(refusal)
    holds.settle(connection, own_bars)
    if row := rigs.with_hold(connection, id):
        waiting_holds.save(connection, updated(hold, waiting_for=None))
        return rigs.put_hold(connection, row, updated(Hold(**row.hold), expires=hold.expires))
    hold = updated(hold, waiting_for=holds.queue(connection, own_bars).turns()[id].waiting_for)
    waiting_holds.save(connection, hold)
    return hold


def leave(connection: Connection, id: str) -> None:
    """End a hold, whether it waits or has a rig. A repeat does nothing."""
    waiting_holds.remove(connection, id)
    if row := rigs.with_hold(connection, id):
        holds.end(connection, row)


def _check_listed(row: RigRow) -> None:
    if not rigs.is_listed(row):
        raise Conflict(_retired(row))


def _retired(row: RigRow) -> str:
    return f"rig {row.name!r} is no longer in the inventory of host {row.host!r}"
