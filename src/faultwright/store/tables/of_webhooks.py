"""Subscriptions, the messages for them, and the outages that were announced."""

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
)

from faultwright.store.tables.columns import Json, SafeText, Serial, UtcDateTime, metadata

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", SafeText, primary_key=True),
    # If `sealed_url` has the URL, this is only its mask.
    Column("url", SafeText, nullable=False),
    Column("sealed_url", LargeBinary),
    # A replica of the first release fails on a type that it does not know, so those have their own column.
    Column("events", Json, nullable=False),
    Column("more_events", Json, nullable=False, server_default="[]"),
    Column("outcomes", Json, nullable=False, server_default="[]"),
    Column("labels", Json, nullable=False, server_default="{}"),
    Column("format", SafeText, nullable=False, server_default="standard"),
    Column("secret", LargeBinary, nullable=False),
    Column("old_secret", LargeBinary),
    Column("old_secret_until", UtcDateTime),
    Column("disabled", SafeText),
    Column("created_by", SafeText, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("type", SafeText, nullable=False),
    Column("run", SafeText, ForeignKey("runs.id", ondelete="CASCADE"), index=True),
    Column("suite", SafeText, index=True),
    Column("subscription", SafeText),
    Column("url", SafeText, nullable=False),
    Column("body", SafeText, nullable=False),
    Column("trace", Json),
    Column("state", SafeText, nullable=False, index=True),
    Column("round", Integer, nullable=False, default=1),
    Column("started", Boolean, nullable=False, default=False),
    Column("attempts", Json, nullable=False, default=[]),
    Column("created_at", UtcDateTime, nullable=False),
    Index(None, "state", "started", "seq"),
)

# A row lasts from a host's `host.offline` to its `host.online`, or until the host is removed.
host_outages = Table(
    "host_outages",
    metadata,
    Column("owner", SafeText, primary_key=True),
    Column("host", SafeText, primary_key=True),
    Column("last_seen", UtcDateTime, nullable=False),
    ForeignKeyConstraint(["owner", "host"], ["hosts.owner", "hosts.name"], ondelete="CASCADE"),
)
