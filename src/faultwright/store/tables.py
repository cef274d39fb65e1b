"""The tables. A change here needs a migration, and a test compares the two."""

import hashlib
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)


class UtcDateTime(TypeDecorator[datetime]):
    """A time that is stored in UTC and read back with its zone, in every database."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class SafeText(TypeDecorator[str]):
    """Text in which NUL and lone surrogates are replaced, because a database would refuse them."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _storable(value)


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class LookupKey(SafeText):
    """Text of any length that is only looked up, and never read back.

    Long text is shortened with a hash, because PostgreSQL indexes at most 2704 bytes a row.
    """

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and self.of(value)

    @staticmethod
    def of(text: str) -> str:
        """The text as it is stored."""
        text = _storable(text)
        return text if len(text) <= 250 else text[:200] + hashlib.sha256(text.encode()).hexdigest()


_Serial = BigInteger().with_variant(Integer(), "sqlite")
_Json = JSON(none_as_null=True)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _run_key(*, primary_key: bool = False) -> Column[str]:
    return Column(
        "run", SafeText, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


meta = Table(
    "meta",
    metadata,
    Column("key", SafeText, primary_key=True),
    Column("value", SafeText, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("owner", SafeText, nullable=False),
    # The submission.
    Column("name", SafeText, nullable=False),
    Column("name_digest", SafeText),
    Column("manifest", SafeText),
    Column("needs", _Json),
    Column("priority", Integer, nullable=False, default=0),
    Column("labels", _Json, nullable=False, default={}),
    Column("callback_url", SafeText),
    Column("submitted_by", SafeText, nullable=False),
    Column("cancelled_by", SafeText),
    Column("trace", _Json),
    Column("idempotency_key", LookupKey),
    Column("fingerprint", SafeText),
    Column("rejudges", SafeText),
    Column("suite", SafeText),
    Column("variables", _Json, nullable=False, server_default="{}"),
    Column("options", _Json),
    Column("timeout", Float),
    Column("decision_timeout", Float),
    # The run's current state.
    Column("state", SafeText, nullable=False),
    Column("outcome", SafeText),
    Column("reason", SafeText),
    Column("cleanup", _Json),
    Column("scorecard", _Json),
    Column("progress", SafeText),
    Column("waiting_for", SafeText),
    Column("question", _Json),
    Column("created_at", UtcDateTime, nullable=False),
    Column("started_at", UtcDateTime),
    Column("finished_at", UtcDateTime),
    Column("deadline", UtcDateTime),
    Column("host", SafeText),
    Column("rig", SafeText),
    # Its queue, once the scheduler has seen it, and how many events have said what it waits for.
    Column("queue", SafeText),
    Column("notices", Integer, nullable=False, server_default="0"),
    # What the workflow reads. Each change sets `attention`, and the workflow's next read clears it.
    Column("job", _Json),
    Column("token", SafeText),
    Column("stop", SafeText),
    Column("abandoned", Boolean, nullable=False, default=False),
    Column("decision", _Json),
    Column("attention", Boolean, nullable=False, default=False),
    Column("workflow_id", SafeText),
    Column("workflow_started", Boolean, nullable=False, default=False),
    UniqueConstraint("submitted_by", "idempotency_key"),
    Index(None, "state", "seq"),
    Index(None, "outcome", "seq"),
    Index(None, "rig", "seq"),
    Index(None, "name_digest", "seq"),
    Index(None, "name_digest", "rig", "seq"),
    Index(None, "name_digest", "finished_at", "seq"),
    Index(None, "created_at", "seq"),
    Index(None, "finished_at", "seq"),
    Index(None, "suite", "seq"),
    # With these, a pass of the reconciler reads no more of a long queue than of a short one.
    Index(None, "state", "queue", "priority", "seq"),
    Index(None, "state", "queue", "notices"),
    Index(None, "state", "owner", "deadline"),
    Index("ix_runs_workflow_calls", "state", "owner", "workflow_started", "attention"),
    sqlite_autoincrement=True,
)

suites = Table(
    "suites",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("owner", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("labels", _Json, nullable=False),
    Column("callback_url", SafeText),
    Column("submitted_by", SafeText, nullable=False),
    Column("cancelled_by", SafeText),
    Column("idempotency_key", LookupKey),
    Column("fingerprint", SafeText, nullable=False),
    Column("reruns", SafeText, index=True),
    Column("earlier_outcome", SafeText),
    Column("created_at", UtcDateTime, nullable=False),
    # These are set with its last run's. Until then, its state follows from its runs.
    Column("outcome", SafeText),
    Column("reason", SafeText),
    Column("finished_at", UtcDateTime, index=True),
    UniqueConstraint("submitted_by", "idempotency_key"),
    Index(None, "outcome", "seq"),
    Index(None, "name", "seq"),
    sqlite_autoincrement=True,
)

suite_labels = Table(
    "suite_labels",
    metadata,
    Column(
        "seq", _Serial, ForeignKey("suites.seq", ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
    Column("key", SafeText, primary_key=True),
    Column("value", LookupKey, nullable=False),
)

queues = Table(
    "queues",
    metadata,
    Column("key", SafeText, primary_key=True),
    Column("waiting_for", SafeText, nullable=False),
    Column("cause", SafeText, nullable=False),
)

run_labels = Table(
    "run_labels",
    metadata,
    Column("seq", _Serial, ForeignKey("runs.seq", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("key", SafeText, primary_key=True),
    Column("value", LookupKey, nullable=False),
    Index(None, "key", "value", "seq"),
    Index(None, "key", "seq"),
)

events = Table(
    "events",
    metadata,
    Column("seq", _Serial, primary_key=True),
    _run_key(),
    Column("key", LookupKey, nullable=False),
    Column("body", SafeText, nullable=False),
    UniqueConstraint("run", "key"),
    Index(None, "run", "seq"),
)

run_evidence = Table(
    "run_evidence",
    metadata,
    _run_key(primary_key=True),
    Column("digest", SafeText, primary_key=True, index=True),
)

# What `history` has read from a finished run's events. Any row may be deleted, and is then made again.
run_measures = Table(
    "run_measures",
    metadata,
    _run_key(primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("body", SafeText, nullable=False),
)

hosts = Table(
    "hosts",
    metadata,
    Column("owner", SafeText, primary_key=True),
    Column("name", SafeText, primary_key=True),
    Column("offer", _Json, nullable=False),
    Column("last_seen", UtcDateTime, nullable=False),
)

rigs = Table(
    "rigs",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("host", SafeText, nullable=False),
    Column("tiers", _Json, nullable=False),
    Column("tags", _Json, nullable=False),
    Column("epoch", BigInteger, nullable=False, default=0),
    Column("cleared", BigInteger, nullable=False, default=0),
    Column("run", SafeText),
    Column("quarantine", SafeText),
    Column("released_by", SafeText),
    Column("hold", _Json),
    Column("offer", _Json),
    # It has left the inventory that had it. The row stays, so that its epoch and its quarantine do.
    Column("retired", Boolean, nullable=False, server_default=false()),
    # The inventory file in which a local run last found it, if no lab host of the service had it.
    Column("local_inventory", SafeText),
    # These four are explained with `Restriction` and `Mirrored`.
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("mirrored", _Json),
    Column("left_unfit_at", UtcDateTime),
    Column("released_at", UtcDateTime),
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

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", SafeText, primary_key=True),
    # If `sealed_url` has the URL, this is only its mask.
    Column("url", SafeText, nullable=False),
    Column("sealed_url", LargeBinary),
    # A replica of the first release fails on a type that it does not know, so those have their own column.
    Column("events", _Json, nullable=False),
    Column("more_events", _Json, nullable=False, server_default="[]"),
    Column("outcomes", _Json, nullable=False, server_default="[]"),
    Column("labels", _Json, nullable=False, server_default="{}"),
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
    Column("seq", _Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("type", SafeText, nullable=False),
    Column("run", SafeText, ForeignKey("runs.id", ondelete="CASCADE"), index=True),
    Column("suite", SafeText, index=True),
    Column("subscription", SafeText),
    Column("url", SafeText, nullable=False),
    Column("body", SafeText, nullable=False),
    Column("trace", _Json),
    Column("state", SafeText, nullable=False, index=True),
    Column("round", Integer, nullable=False, default=1),
    Column("started", Boolean, nullable=False, default=False),
    Column("attempts", _Json, nullable=False, default=[]),
    Column("created_at", UtcDateTime, nullable=False),
    Index(None, "state", "started", "seq"),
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
    Column("digests", _Json, nullable=False),
    Column("options", _Json, nullable=False),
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
