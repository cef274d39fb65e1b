"""Webhook subscriptions. Their secrets are stored encrypted."""

import base64
import secrets
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, func, select

from faultwright.errors import Conflict, NotFound
from faultwright.records.admin import Subscription, SubscriptionRequest
from faultwright.store.tables import subscriptions
from faultwright.system.clock import now
from faultwright.wording import clip

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

MAX_SUBSCRIPTIONS = 100


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def create(connection: Connection, asked: SubscriptionRequest, by: str, cipher: "Cipher") -> Subscription:
    if (connection.scalar(select(func.count()).select_from(subscriptions)) or 0) >= MAX_SUBSCRIPTIONS:
        raise Conflict(f"there are {MAX_SUBSCRIPTIONS} subscriptions, which is the limit. Remove one")
    secret, id = new_secret(), f"sub_{secrets.token_hex(8)}"
    made = {
        "id": id,
        "url": asked.url,
        "events": sorted(set(asked.events)),
        "created_by": by,
        "created_at": now(),
    }
    connection.execute(subscriptions.insert(), {**made, "secret": cipher.seal(secret.encode())})
    return _public(_row(connection, id), secret)


def listed(connection: Connection) -> list[Subscription]:
    return [
        _public(row) for row in connection.execute(select(subscriptions).order_by(subscriptions.c.created_at))
    ]


def rotate(connection: Connection, id: str, overlap: float, cipher: "Cipher") -> Subscription:
    secret = new_secret()
    old = {"old_secret": _row(connection, id).secret, "old_secret_until": now() + timedelta(seconds=overlap)}
    _change(connection, id, secret=cipher.seal(secret.encode()), **old)
    return _public(_row(connection, id), secret)


def remove(connection: Connection, id: str) -> None:
    _row(connection, id)
    connection.execute(subscriptions.delete().where(subscriptions.c.id == id))


def disable(connection: Connection, id: str, why: str) -> None:
    _change(connection, id, disabled=why)


def secrets_of(connection: Connection, id: str, cipher: "Cipher") -> list[str]:
    """The secrets to sign with now: the current one and, during a rotation's overlap, the old one."""
    row = _row(connection, id)
    overlapping = row.old_secret and row.old_secret_until > now()
    return [
        cipher.open(sealed).decode() for sealed in (row.secret, *([row.old_secret] if overlapping else []))
    ]


def _row(connection: Connection, id: str) -> Row[Any]:
    if (row := connection.execute(select(subscriptions).where(subscriptions.c.id == id)).first()) is None:
        raise NotFound(f"there is no subscription {clip(id, 80)!r}")
    return row


def _change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(subscriptions.update().where(subscriptions.c.id == id), values)


def _public(row: Row[Any], secret: str | None = None) -> Subscription:
    return Subscription.model_validate(
        {name: getattr(row, name) for name in Subscription.model_fields} | {"secret": secret}
    )
