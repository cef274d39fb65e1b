"""Webhook subscriptions. Their secrets are stored encrypted, and so are URLs that are credentials."""

import base64
import secrets
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, get_args

from sqlalchemy import Connection, Row, func, select

from faultwright.config import secret_urls
from faultwright.errors import Conflict, FaultwrightError, NotFound
from faultwright.records.admin import EventType, FirstEventType, Subscription, SubscriptionRequest
from faultwright.store.database import lock_rigs
from faultwright.store.tables import deliveries, subscriptions
from faultwright.system.clock import now
from faultwright.wording import clip

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

MAX_SUBSCRIPTIONS = 100
_URL_IS_SEALED = b"sealed url:"
"""Starts the stored secret of a subscription whose URL is encrypted.

A replica of the first release then cannot sign. It leaves the delivery pending, and never posts to the mask.
"""


@dataclass(frozen=True)
class Target:
    """Where a delivery goes, what signs it, and in which format."""

    url: str = field(repr=False)
    secrets: list[str] = field(repr=False)
    format: str = "standard"


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def create(connection: Connection, asked: SubscriptionRequest, by: str, cipher: "Cipher") -> Subscription:
    if (connection.scalar(select(func.count()).select_from(subscriptions)) or 0) >= MAX_SUBSCRIPTIONS:
        raise Conflict(f"there are {MAX_SUBSCRIPTIONS} subscriptions, which is the limit. Remove one")
    secret, id = new_secret(), f"sub_{secrets.token_hex(8)}"
    format = asked.format or secret_urls.default_format(asked.url)
    first = set(get_args(FirstEventType))
    events = set(asked.events or (first if format == "standard" else get_args(EventType)))
    made: dict[str, Any] = {
        "id": id,
        "url": asked.url,
        "secret": cipher.seal(secret.encode()),
        "format": format,
        "events": sorted(events & first),
        "more_events": sorted(events - first),
        "outcomes": sorted(set(asked.outcomes)),
        "labels": asked.labels,
        "created_by": by,
        "created_at": now(),
    }
    if format != "standard" or secret_urls.is_secret(asked.url):
        made |= _sealed(asked.url, made["secret"], cipher)
    connection.execute(subscriptions.insert(), made)
    return _public(_row(connection, id), secret)


def _sealed(url: str, stored_secret: bytes, cipher: "Cipher") -> dict[str, Any]:
    return {
        "url": secret_urls.masked(url),
        "sealed_url": cipher.seal(url.encode()),
        "secret": _URL_IS_SEALED + stored_secret,
    }


def seal_urls(connection: Connection, cipher: "Cipher") -> None:
    """Encrypt the credentials that an earlier release stored whole, and mask their deliveries' copies."""
    lock_rigs(connection)
    whole = select(subscriptions).where(subscriptions.c.sealed_url.is_(None))
    for row in connection.execute(whole.order_by(subscriptions.c.id).with_for_update()).all():
        if secret_urls.is_secret(row.url):
            _change(connection, row.id, **_sealed(row.url, row.secret, cipher))
    subscribed = deliveries.c.subscription.is_not(None)
    urls = select(deliveries.c.url).where(subscribed).distinct().order_by(deliveries.c.url)
    for url in connection.scalars(urls).all():
        if (mask := secret_urls.shown(url)) != url:
            connection.execute(deliveries.update().where(subscribed, deliveries.c.url == url), {"url": mask})


def listed(connection: Connection) -> list[Subscription]:
    return [
        _public(row) for row in connection.execute(select(subscriptions).order_by(subscriptions.c.created_at))
    ]


def rotate(connection: Connection, id: str, overlap: float, cipher: "Cipher") -> Subscription:
    """The URL is encrypted again too, so that after the overlap nothing needs an earlier key."""
    row, secret = _row(connection, id), new_secret()
    changes = {
        "secret": cipher.seal(secret.encode()),
        "old_secret": row.secret,
        "old_secret_until": now() + timedelta(seconds=overlap),
    }
    if row.sealed_url:
        try:
            changes |= _sealed(_url(row, cipher), changes["secret"], cipher)
        except FaultwrightError as error:
            way_out = "Put that key back, or remove the subscription and add it again"
            raise Conflict(f"the URL of {id} cannot be read: {error}. {way_out}") from None
    _change(connection, id, **changes)
    return _public(_row(connection, id), secret)


def remove(connection: Connection, id: str) -> None:
    _row(connection, id)
    connection.execute(subscriptions.delete().where(subscriptions.c.id == id))


def disable(connection: Connection, id: str, why: str) -> None:
    _change(connection, id, disabled=why)


def target(connection: Connection, id: str, cipher: "Cipher") -> Target:
    """It has the secrets to sign with now: the current one and, during a rotation's overlap, the old one."""
    row = _row(connection, id)
    overlapping = row.old_secret and row.old_secret_until > now()
    stored = (row.secret, *([row.old_secret] if overlapping else []))
    opened = [cipher.open(each.removeprefix(_URL_IS_SEALED)).decode() for each in stored]
    return Target(_url(row, cipher), opened, row.format)


def events_of(row: Row[Any]) -> list[str]:
    return sorted([*row.events, *row.more_events])


def _url(row: Row[Any], cipher: "Cipher") -> str:
    return cipher.open(row.sealed_url).decode() if row.sealed_url else str(row.url)


def _row(connection: Connection, id: str) -> Row[Any]:
    if (row := connection.execute(select(subscriptions).where(subscriptions.c.id == id)).first()) is None:
        raise NotFound(f"there is no subscription {clip(id, 80)!r}")
    return row


def _change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(subscriptions.update().where(subscriptions.c.id == id), values)


def _public(row: Row[Any], secret: str | None = None) -> Subscription:
    stored = {name: value for name, value in row._mapping.items() if name in Subscription.model_fields}
    return Subscription.model_validate(
        stored | {"url": secret_urls.shown(row.url), "all_events": events_of(row), "secret": secret}
    )
