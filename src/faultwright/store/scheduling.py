"""The queries that placement and deadlines are decided from."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from faultwright.store.runs import LIVE, OWNED, PLACED, RunRow
from faultwright.store.tables import as_stored, rigs, runs

_ANY_QUEUED = select(exists().where(runs.c.state == "queued", OWNED))
# With `rig IS NULL` in the query, SQLite would read every run that never had a rig.
_BUSY_SLOTS = (
    select(runs.c.host, func.count() - func.count(runs.c.rig)).where(OWNED, PLACED).group_by(runs.c.host)
)
_RIG_STATES = (
    select(
        *(rigs.c[name] for name in ("name", "quarantine", "run", "retired", "host", "image", "unchecked")),
        runs.c.owner.label("run_owner"),
        runs.c.host.label("run_host"),
        as_stored(rigs.c.hold),
        as_stored(rigs.c.tags),
    )
    .outerjoin_from(rigs, runs, runs.c.id == rigs.c.run)
    .order_by(rigs.c.name)
)
_NOT_STOPPING = select(runs).where(OWNED, runs.c.stop.is_(None))
_LATE = _NOT_STOPPING.where(LIVE, runs.c.deadline <= bindparam("at"))
_ASKING = _NOT_STOPPING.where(runs.c.state == "waiting")


def any_queued(connection: Connection, owner: str) -> bool:
    return bool(connection.scalar(_ANY_QUEUED, {"owned_by": owner}))


def busy_slots(connection: Connection, owner: str) -> list[str]:
    """The host of each of the owner's live runs that has a host and no rig."""
    counts = connection.execute(_BUSY_SLOTS, {"owned_by": owner})
    return [host for host, count in counts if host for _ in range(count)]


def rig_states(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    """What decides whether each rig is free, with its run's owner and host. `hold` and `tags` are JSON."""
    return connection.execute(_RIG_STATES).all()


def maybe_overdue(connection: Connection, owner: str, at: datetime) -> Sequence[RunRow]:
    """The owner's runs that are past their deadline or wait for a decision, and are not yet stopping."""
    ours = {"owned_by": owner}
    return [*connection.execute(_LATE, {**ours, "at": at}), *connection.execute(_ASKING, ours)]


def live_on(connection: Connection, owner: str, hosts: Sequence[str]) -> Sequence[RunRow]:
    """The owner's live runs on these hosts, except those that are already abandoned."""
    query = select(runs).where(runs.c.owner == owner, PLACED, runs.c.host.in_(hosts), ~runs.c.abandoned)
    return connection.execute(query).all()


def placed(connection: Connection, owner: str) -> Sequence[RunRow]:
    """The owner's live runs that have a host, oldest first."""
    return sorted(
        connection.execute(select(runs).where(runs.c.owner == owner, PLACED)), key=lambda row: row.seq
    )
