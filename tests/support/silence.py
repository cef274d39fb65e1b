"""Takes a lab host of an in-process service offline, without any waiting."""

from datetime import timedelta

from faultwright.store.tables import hosts
from faultwright.system.clock import now


def silence(service, host):
    """The host last registered an hour ago."""
    with service.uow.write() as connection:
        connection.execute(
            hosts.update().where(hosts.c.name == host), {"last_seen": now() - timedelta(hours=1)}
        )
