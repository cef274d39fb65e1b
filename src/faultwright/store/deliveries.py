"""The webhook outbox. A delivery is stored in the transaction that made its news true."""

import json
import secrets
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import clip
from faultwright.record import now
from faultwright.store import runs
from faultwright.store.runs import RunRow
from faultwright.store.tables import deliveries

_MOST_BYTES = 19_000
_KEPT_ATTEMPTS = 50


def announce_run(connection: Connection, type: str, row: RunRow) -> None:
    data = runs.summary(row).model_dump(mode="json", exclude={"links", "progress", "waiting_for"})
    announce(connection, type, data, row.owner, row)


def announce(connection: Connection, type: str, data: dict[str, Any], owner: str, run: RunRow | None) -> None:
    if run and run.callback_url:
        connection.execute(
            deliveries.insert(),
            {
                "id": f"msg_{secrets.token_hex(12)}",
                "owner": owner,
                "type": type,
                "run": run.id,
                "url": run.callback_url,
                "body": _body(type, data),
                "state": "new",
                "created_at": now(),
            },
        )


def _body(type: str, data: dict[str, Any]) -> str:
    """Receivers cap a webhook's size. What is cut to fit is whole in the run document."""
    message = {"type": type, "timestamp": now().isoformat(), "data": data}
    body = json.dumps(message)
    if len(body) > _MOST_BYTES:
        body = json.dumps({**message, "data": {**_shortened({**data, "labels": {}}), "truncated": True}})
    return body


def _shortened(data: dict[str, Any]) -> dict[str, Any]:
    return {
        key: clip(item, 150)
        if isinstance(item, str)
        else _shortened(item)
        if isinstance(item, dict)
        else item
        for key, item in data.items()
    }


def unstarted(connection: Connection, owner: str) -> list[str]:
    new = select(deliveries.c.id).where(deliveries.c.state == "new", deliveries.c.owner == owner)
    return list(connection.scalars(new.order_by(deliveries.c.seq).limit(100)))


def mark_started(connection: Connection, delivery: str) -> None:
    unmarked = deliveries.update().where(deliveries.c.id == delivery, deliveries.c.state == "new")
    connection.execute(unmarked, {"state": "pending"})


def find(connection: Connection, delivery: str) -> Row[Any] | None:
    return connection.execute(select(deliveries).where(deliveries.c.id == delivery)).first()


def log_attempt(connection: Connection, row: Row[Any], state: str, result: str) -> None:
    attempts = [*row.attempts, {"at": now().isoformat(), "result": result}][-_KEPT_ATTEMPTS:]
    connection.execute(
        deliveries.update().where(deliveries.c.id == row.id), {"state": state, "attempts": attempts}
    )
