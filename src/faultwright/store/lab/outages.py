"""The lab hosts that were announced as offline, and have not yet been announced as online."""

from datetime import datetime

from sqlalchemy import Connection, select

from faultwright.store.lab.hosts import KnownHost
from faultwright.store.tables import host_outages


def announced(connection: Connection, owner: str) -> dict[str, datetime]:
    """By host: when it was last seen before its outage."""
    rows = connection.execute(select(host_outages).where(host_outages.c.owner == owner))
    return {row.host: row.last_seen for row in rows}


def begin(connection: Connection, host: KnownHost) -> None:
    values = {"owner": host.owner, "host": host.name, "last_seen": host.last_seen}
    connection.execute(host_outages.insert(), values)


def end(connection: Connection, host: KnownHost) -> None:
    same = (host_outages.c.owner == host.owner, host_outages.c.host == host.name)
    connection.execute(host_outages.delete().where(*same))
