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
)


class Moment(TypeDecorator[datetime]):
    """An aware time, in every database."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class Words(TypeDecorator[str]):
    """Text without what a database refuses: NUL and halves of surrogate pairs."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _storable(value)


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class Key(Words):
    """Text of any length that is only looked up, never read. PostgreSQL indexes at most 2704 bytes a row."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and self.of(value)

    @staticmethod
    def of(text: str) -> str:
        """As it is stored."""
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
        "run", Words, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


meta = Table(
    "meta",
    metadata,
    Column("key", Words, primary_key=True),
    Column("value", Words, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Words, nullable=False, unique=True),
    Column("owner", Words, nullable=False),
    # What was asked.
    Column("name", Words, nullable=False),
    Column("name_digest", Words),
    Column("manifest", Words),
    Column("needs", _Json),
    Column("priority", Integer, nullable=False, default=0),
    Column("labels", _Json, nullable=False, default={}),
    Column("callback_url", Words),
    Column("submitted_by", Words, nullable=False),
    Column("cancelled_by", Words),
    Column("trace", _Json),
    Column("idempotency_key", Key),
    Column("fingerprint", Words),
    Column("rejudges", Words),
    Column("timeout", Float),
    Column("decision_timeout", Float),
    # Where it stands.
    Column("state", Words, nullable=False),
    Column("outcome", Words),
    Column("reason", Words),
    Column("cleanup", _Json),
    Column("scorecard", _Json),
    Column("progress", Words),
    Column("waiting_for", Words),
    Column("question", _Json),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("deadline", Moment),
    Column("host", Words),
    Column("rig", Words),
    # What its workflow is told. `attention` is set with each change, until the workflow has looked.
    Column("job", _Json),
    Column("token", Words),
    Column("stop", Words),
    Column("abandoned", Boolean, nullable=False, default=False),
    Column("decision", _Json),
    Column("attention", Boolean, nullable=False, default=False),
    Column("workflow_id", Words),
    Column("workflow_started", Boolean, nullable=False, default=False),
    UniqueConstraint("submitted_by", "idempotency_key"),
    Index(None, "state", "seq"),
    Index(None, "outcome", "seq"),
    Index(None, "rig", "seq"),
    Index(None, "name_digest", "seq"),
    Index(None, "created_at", "seq"),
    sqlite_autoincrement=True,
)

run_labels = Table(
    "run_labels",
    metadata,
    Column("seq", _Serial, ForeignKey("runs.seq", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("key", Words, primary_key=True),
    Column("value", Key, nullable=False),
    Index(None, "key", "value", "seq"),
    Index(None, "key", "seq"),
)

events = Table(
    "events",
    metadata,
    Column("seq", _Serial, primary_key=True),
    _run_key(),
    Column("key", Key, nullable=False),
    Column("body", Words, nullable=False),
    UniqueConstraint("run", "key"),
    Index(None, "run", "seq"),
)

run_evidence = Table(
    "run_evidence",
    metadata,
    _run_key(primary_key=True),
    Column("digest", Words, primary_key=True, index=True),
)

hosts = Table(
    "hosts",
    metadata,
    Column("owner", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("offer", _Json, nullable=False),
    Column("last_seen", Moment, nullable=False),
)

rigs = Table(
    "rigs",
    metadata,
    Column("name", Words, primary_key=True),
    Column("host", Words, nullable=False),
    Column("tiers", _Json, nullable=False),
    Column("tags", _Json, nullable=False),
    Column("epoch", BigInteger, nullable=False, default=0),
    Column("cleared", BigInteger, nullable=False, default=0),
    Column("run", Words),
    Column("quarantine", Words),
    Column("released_by", Words),
    Column("hold", _Json),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Words, primary_key=True),
    Column("hash", Words, nullable=False, unique=True),
    Column("role", Words, nullable=False),
    Column("host", Words),
    Column("created_by", Words, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Words, primary_key=True),
    Column("url", Words, nullable=False),
    Column("events", _Json, nullable=False),
    Column("secret", LargeBinary, nullable=False),
    Column("old_secret", LargeBinary),
    Column("old_secret_until", Moment),
    Column("disabled", Words),
    Column("created_by", Words, nullable=False),
    Column("created_at", Moment, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Words, nullable=False, unique=True),
    Column("type", Words, nullable=False),
    Column("run", Words, ForeignKey("runs.id", ondelete="CASCADE"), index=True),
    Column("subscription", Words),
    Column("url", Words, nullable=False),
    Column("body", Words, nullable=False),
    Column("trace", _Json),
    Column("state", Words, nullable=False, index=True),
    Column("round", Integer, nullable=False, default=1),
    Column("started", Boolean, nullable=False, default=False),
    Column("attempts", _Json, nullable=False, default=[]),
    Column("created_at", Moment, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Words, primary_key=True),
    Column("name", Words, unique=True),
    Column("cron", Words),
    Column("every", Float),
    Column("timezone", Words, nullable=False),
    Column("scenario", Words, nullable=False),
    Column("manifest", Words, nullable=False),
    Column("digests", _Json, nullable=False),
    Column("options", _Json, nullable=False),
    Column("created_by", Words, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("synced", Boolean, nullable=False, default=False),
    Column("last_run", Words),
    Column("skipped", Integer, nullable=False, default=0),
    Column("problem", Words),
)

blobs = Table(
    "blobs",
    metadata,
    Column("digest", Words, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("used_at", Moment, nullable=False),
)
