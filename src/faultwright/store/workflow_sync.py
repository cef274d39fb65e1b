"""Finds the runs whose workflows must be started, signalled, replaced or forgotten."""

import json
import secrets
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from faultwright.protocol.workflow import RunControl
from faultwright.store import runs, transitions
from faultwright.store.database import lock_rigs
from faultwright.store.runs import LIVE, LIVE_STATES, OWNED, PLACED, RunRow
from faultwright.store.tables import as_stored
from faultwright.store.tables import runs as table

_PAGE = 5
_AT_ONCE = 50

_ON_HOST = (PLACED, OWNED, table.c.host == bindparam("on_host"))
_WORKFLOWS = select(table.c.workflow_id).where(*_ON_HOST)
_CONTROLS = select(as_stored(table.c.job), table.c.token, table.c.stop).where(*_ON_HOST).order_by(table.c.seq)
_UNSTARTED = [
    select(table).where(OWNED, ~table.c.workflow_started, state).limit(_AT_ONCE)
    for state in (PLACED, table.c.state == "queued")
]
_NEEDING_SIGNAL = select(table).where(LIVE, OWNED, table.c.workflow_started, table.c.attention)
# Each state's runs are in order in the index. A query for all states at once would sort every live run.
_FOLLOWING = [
    select(table)
    .where(table.c.state == state, table.c.seq > bindparam("after"))
    .order_by(table.c.seq)
    .limit(_PAGE)
    for state in LIVE_STATES
]


def on_host(connection: Connection, owner: str, host: str) -> list[str]:
    return list(connection.scalars(_WORKFLOWS, {"owned_by": owner, "on_host": host}).all())


def controls(connection: Connection, owner: str, host: str) -> list[RunControl]:
    return [
        _control(*row) for row in connection.execute(_CONTROLS, {"owned_by": owner, "on_host": host}).all()
    ]


@lru_cache(maxsize=2048)
def _control(job: str | None, token: str | None, stop: str | None) -> RunControl:
    """The same runs are asked for every few seconds, for as long as they live."""
    return RunControl(job=json.loads(job) if job else None, token=token, stop=stop)


def unstarted(connection: Connection, owner: str) -> list[RunRow]:
    """Runs that have a place come first, since each keeps a rig or a slot."""
    return [row for query in _UNSTARTED for row in connection.execute(query, {"owned_by": owner})]


def needing_signal(connection: Connection, owner: str) -> list[RunRow]:
    return list(connection.execute(_NEEDING_SIGNAL, {"owned_by": owner}))


def started(connection: Connection, owner: str, after: int) -> tuple[list[RunRow], int]:
    """The next few live runs that have a workflow, and the `after` for the call that follows."""
    found = [row for query in _FOLLOWING for row in connection.execute(query, {"after": after})]
    page = sorted(found, key=lambda row: row.seq)[:_PAGE]
    ours = [row for row in page if row.owner == owner and row.workflow_started]
    return ours, page[-1].seq if len(page) == _PAGE else 0


def driven_by(connection: Connection, owner: str, workflows: Sequence[str]) -> list[RunRow]:
    """The live runs that these workflows were started for."""
    query = select(table).where(LIVE, OWNED, table.c.workflow_started, table.c.workflow_id.in_(workflows))
    return list(connection.execute(query, {"owned_by": owner}))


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
