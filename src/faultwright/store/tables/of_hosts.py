"""Lab hosts, and the queues that wait for them."""

from sqlalchemy import (
    Column,
    Table,
)

from faultwright.store.tables.columns import Json, SafeText, UtcDateTime, metadata

hosts = Table(
    "hosts",
    metadata,
    Column("owner", SafeText, primary_key=True),
    Column("name", SafeText, primary_key=True),
    Column("offer", Json, nullable=False),
    Column("last_seen", UtcDateTime, nullable=False),
    Column("drained", Json),
)

queues = Table(
    "queues",
    metadata,
    Column("key", SafeText, primary_key=True),
    Column("waiting_for", SafeText, nullable=False),
    Column("cause", SafeText, nullable=False),
    # The run that was at the front when the wait was stored.
    Column("front", SafeText),
    # Explained with `Turns`.
    Column("overtakers", Json),
)
