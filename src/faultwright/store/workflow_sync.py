"""Finds the runs whose workflows must be started, signalled, replaced or forgotten."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, select

from faultwright.protocol.workflow import RunControl
from faultwright.store import runs, transitions
from faultwright.store.database import lock_rigs
from faultwright.store.runs import LIVE, LIVE_STATES, PLACED, RunRow
from faultwright.store.tables import runs as table

_QUEUED = table.c.state == "queued"
_PAGE = 25
_AT_ONCE = 50


def on_host(connection: Connection, owner: str, host: str) -> list[str]:
    return [row.workflow_id for row in _placed(connection, owner, host)]


def controls(connection: Connection, owner: str, host: str) -> list[RunControl]:
    return [
        RunControl(job=row.job, token=row.token, stop=row.stop) for row in _placed(connection, owner, host)
    ]


def _placed(connection: Connection, owner: str, host: str) -> list[RunRow]:
    query = select(table).where(PLACED, table.c.owner == owner, table.c.host == host)
    return list(connection.execute(query.order_by(table.c.seq)))


def unstarted(connection: Connection, owner: str) -> list[RunRow]:
    """Runs that have a place come first, since each keeps a rig or a slot."""
    query = select(table).where(table.c.owner == owner, ~table.c.workflow_started).limit(_AT_ONCE)
    return [*connection.execute(query.where(PLACED)), *connection.execute(query.where(_QUEUED))]


def needing_signal(connection: Connection, owner: str) -> list[RunRow]:
    changed = (table.c.workflow_started, table.c.attention)
    return list(connection.execute(select(table).where(LIVE, table.c.owner == owner, *changed)))


def started(connection: Connection, owner: str, after: int) -> tuple[list[RunRow], int]:
    """The next few live runs that have a workflow, and the `after` for the call that follows."""
    following = select(table).where(table.c.seq > after).order_by(table.c.seq).limit(_PAGE)
    # Each state's runs are in order in the index. A query for all states at once would sort every live run.
    found = [
        row for state in LIVE_STATES for row in connection.execute(following.where(table.c.state == state))
    ]
    page = sorted(found, key=lambda row: row.seq)[:_PAGE]
    ours = [row for row in page if row.owner == owner and row.workflow_started]
    return ours, page[-1].seq if len(page) == _PAGE else 0


def mark_started(connection: Connection, row: RunRow) -> None:
    same = table.update().where(table.c.id == row.id, table.c.workflow_id == row.workflow_id)
    connection.execute(same, {"workflow_started": True})


def replace(connection: Connection, seen: RunRow, reason: str) -> None:
    """Stop a live run whose workflow has ended, and give it a new workflow that will restore it."""
    row = runs.find(connection, seen.id, lock=True)
    if row.state != "finished" and row.workflow_id == seen.workflow_id:
        transitions.stop(connection, row, reason)
        name, _, _ = row.workflow_id.partition(row.id)
        new_id = f"{name}{row.id}-close-{secrets.token_hex(2)}"
        runs.change(connection, row.id, workflow_id=new_id, workflow_started=False)


def finished(connection: Connection, owner: str, after: datetime | None, up_to: datetime) -> list[RunRow]:
    """The `id`, `workflow_id` and `finished_at` of finished runs that have a workflow, newest first."""
    c = table.c
    query = select(c.id, c.workflow_id, c.finished_at).where(
        *([c.finished_at > after] if after else []),
        c.finished_at <= up_to,
        c.owner == owner,
        c.workflow_started,
        c.workflow_id.is_not(None),
    )
    return list(connection.execute(query.order_by(c.finished_at.desc())))


def forget(connection: Connection, rows: Sequence[RunRow]) -> None:
    """Temporal no longer has the workflows of these finished runs."""
    lock_rigs(connection)  # Two replicas could otherwise lock the same rows in different orders.
    runs.change_each(connection, {row.id: {"workflow_id": None} for row in rows})
