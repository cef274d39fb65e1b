"""The queries that placement and deadlines are decided from."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, exists, select

from faultwright.store.runs import LIVE, PLACED, RunRow
from faultwright.store.tables import rigs, runs


def queued(connection: Connection) -> Sequence[Row[Any, Any]]:
    """Every owner's queued runs, by priority and then arrival, each as its id and its needs."""
    query = select(runs.c.id, runs.c.needs)
    query = query.where(runs.c.state == "queued", runs.c.stop.is_(None))
    return connection.execute(query.order_by(runs.c.priority.desc(), runs.c.seq)).all()


def any_queued(connection: Connection, owner: str) -> bool:
    return bool(connection.scalar(select(exists().where(runs.c.state == "queued", runs.c.owner == owner))))


def busy_slots(connection: Connection, owner: str) -> list[str]:
    """The host of each of the owner's live runs that has a host and no rig."""
    # With `rig IS NULL` in the query, SQLite would read every run that never had a rig.
    placed = connection.execute(select(runs.c.host, runs.c.rig).where(runs.c.owner == owner, PLACED))
    return [row.host for row in placed if row.host and not row.rig]


def leases(connection: Connection) -> dict[str, tuple[str, str | None]]:
    """The owner and the host of each run that has a rig, by the run's id."""
    query = select(runs.c.id, runs.c.owner, runs.c.host).where(runs.c.id.in_(select(rigs.c.run)))
    return {row.id: (row.owner, row.host) for row in connection.execute(query)}


def maybe_overdue(connection: Connection, owner: str, at: datetime) -> Sequence[RunRow]:
    """The owner's runs that are past their deadline or wait for a decision, and are not yet stopping."""
    ours = select(runs).where(runs.c.owner == owner, runs.c.stop.is_(None))
    late, asking = ours.where(LIVE, runs.c.deadline <= at), ours.where(runs.c.state == "waiting")
    return [*connection.execute(late), *connection.execute(asking)]


def live_on(connection: Connection, owner: str, hosts: Sequence[str]) -> Sequence[RunRow]:
    """The owner's live runs on these hosts, except those that are already abandoned."""
    query = select(runs).where(runs.c.owner == owner, PLACED, runs.c.host.in_(hosts), ~runs.c.abandoned)
    return connection.execute(query).all()


def placed(connection: Connection, owner: str) -> Sequence[RunRow]:
    """The owner's live runs that have a host, oldest first."""
    return sorted(
        connection.execute(select(runs).where(runs.c.owner == owner, PLACED)), key=lambda row: row.seq
    )
