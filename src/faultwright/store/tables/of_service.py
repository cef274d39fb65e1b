"""The service's own: its id, tokens, sign-ins, schedules, evidence and the output of commands."""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    Integer,
    LargeBinary,
    Table,
)

from faultwright.store.tables.columns import Json, SafeText, UtcDateTime, metadata, run_key

meta = Table(
    "meta",
    metadata,
    Column("key", SafeText, primary_key=True),
    Column("value", SafeText, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("hash", SafeText, nullable=False, unique=True),
    Column("role", SafeText, nullable=False),
    Column("host", SafeText),
    Column("created_by", SafeText, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("revoked_at", UtcDateTime),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("hash", SafeText, primary_key=True),
    # Null for the admin's token of the settings, which is then a part of what is hashed.
    Column("token", SafeText),
    Column("expires_at", UtcDateTime, nullable=False, index=True),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", SafeText, primary_key=True),
    Column("name", SafeText, unique=True),
    Column("cron", SafeText),
    Column("every", Float),
    Column("timezone", SafeText, nullable=False),
    Column("scenario", SafeText, nullable=False),
    Column("manifest", SafeText, nullable=False),
    Column("digests", Json, nullable=False),
    Column("options", Json, nullable=False),
    Column("created_by", SafeText, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    # Every time up to this one was fired or skipped. The first release leaves it empty.
    Column("handled_until", UtcDateTime),
    # It was paused in Temporal, while the first release had Temporal fire it.
    Column("paused", Boolean),
    # A replica of the first release makes a Temporal Schedule for a row in which this is false.
    Column("synced", Boolean, nullable=False, default=True),
    Column("last_run", SafeText),
    # If it starts a suite, `manifest` is the digest of a `StoredSuite`.
    Column("suite_runs", Integer),
    Column("last_suite", SafeText),
    Column("skipped", Integer, nullable=False, default=0),
    Column("problem", SafeText),
)

blobs = Table(
    "blobs",
    metadata,
    Column("digest", SafeText, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("used_at", UtcDateTime, nullable=False),
)

# Each row is an `OutputChunk`.
output = Table(
    "output",
    metadata,
    run_key(primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("moves", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    Column("reaches", Integer, nullable=False),
    Column("last", Boolean, nullable=False),
    Column("pieces", Json, nullable=False),
)
