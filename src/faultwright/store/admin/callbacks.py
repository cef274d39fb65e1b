"""Encrypts the `callback_url`s that are credentials, and that were stored whole."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from faultwright.config.secret_urls import sealed
from faultwright.store.database import lock_rigs
from faultwright.store.tables import deliveries, runs, schedules, suites

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher


def seal_urls(connection: Connection, cipher: "Cipher") -> None:
    """They were given to an earlier release, or to a service that had no key."""
    for column, conditions in (
        (runs.c.callback_url, ()),
        (suites.c.callback_url, ()),
        (deliveries.c.url, (deliveries.c.subscription.is_(None),)),
    ):
        urls = select(column).where(column.is_not(None), *conditions).distinct()
        for url in connection.scalars(urls).all():
            if (stored := sealed(url, cipher)) != url:
                lock_rigs(connection)  # Every transaction that locks several runs takes this first.
                connection.execute(
                    column.table.update().where(column == url, *conditions), {column.name: stored}
                )
    for id, options in connection.execute(select(schedules.c.id, schedules.c.options)).all():
        if (url := options.get("callback_url")) and (stored := sealed(url, cipher)) != url:
            changed = {"options": {**options, "callback_url": stored}}
            connection.execute(schedules.update().where(schedules.c.id == id), changed)
