"""The queries that placement and deadlines are decided from."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.store.tables import runs


def queued(connection: Connection) -> Sequence[Row[Any, Any, Any, Any]]:
    """Every owner's queued runs, by priority and then arrival, with only the columns that placing needs."""
    query = select(runs.c.id, runs.c.owner, runs.c.needs, runs.c.waiting_for)
    query = query.where(runs.c.state == "queued", runs.c.stop.is_(None))
    return connection.execute(query.order_by(runs.c.priority.desc(), runs.c.seq)).all()
