"""Finds the runs whose workflows must be started, signalled or replaced."""

import secrets

from sqlalchemy import ColumnElement, Connection, select

from faultwright.protocol.workflow import RunControl
from faultwright.store import runs, transitions
from faultwright.store.runs import LIVE, RunRow
from faultwright.store.tables import runs as table

STARTED_PAGE = 25
_AT_ONCE = 50


def on_host(connection: Connection, owner: str, host: str) -> list[str]:
    return [row.workflow_id for row in _live(connection, owner, None, table.c.host == host)]


def controls(connection: Connection, owner: str, host: str) -> list[RunControl]:
    rows = _live(connection, owner, None, table.c.host == host)
    return [RunControl(job=row.job, token=row.token, stop=row.stop) for row in rows]


def unstarted(connection: Connection, owner: str) -> list[RunRow]:
    return _live(connection, owner, _AT_ONCE, ~table.c.workflow_started)


def needing_signal(connection: Connection, owner: str) -> list[RunRow]:
    return _live(connection, owner, None, table.c.workflow_started, table.c.attention)


def started(connection: Connection, owner: str, after: int) -> list[RunRow]:
    return _live(connection, owner, STARTED_PAGE, table.c.workflow_started, table.c.seq > after)


def _live(
    connection: Connection, owner: str, most: int | None, *conditions: ColumnElement[bool]
) -> list[RunRow]:
    query = select(table).where(LIVE, table.c.owner == owner, *conditions)
    return list(connection.execute(query.order_by(table.c.seq).limit(most)))


def mark_started(connection: Connection, row: RunRow) -> None:
    same = table.update().where(table.c.id == row.id, table.c.workflow_id == row.workflow_id)
    connection.execute(same, {"workflow_started": True})


def replace(connection: Connection, seen: RunRow, reason: str) -> None:
    """Stop a live run whose workflow has ended, and give it a new workflow that will restore it."""
    row = runs.find(connection, seen.id, lock=True)
    if row.state != "finished" and row.workflow_id == seen.workflow_id:
        transitions.stop(connection, row, reason)
        new_id = f"{row.id}-close-{secrets.token_hex(2)}"
        runs.change(connection, row.id, workflow_id=new_id, workflow_started=False)
