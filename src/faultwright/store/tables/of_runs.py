"""Runs, suites and their events."""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    UniqueConstraint,
    text,
)

from faultwright.store.tables.columns import Json, LookupKey, SafeText, Serial, UtcDateTime, metadata, run_key

runs = Table(
    "runs",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("owner", SafeText, nullable=False),
    # The submission.
    Column("name", SafeText, nullable=False),
    Column("name_digest", SafeText),
    Column("manifest", SafeText),
    Column("needs", Json),
    Column("priority", Integer, nullable=False, default=0),
    Column("labels", Json, nullable=False, default={}),
    Column("callback_url", SafeText),
    Column("submitted_by", SafeText, nullable=False),
    Column("cancelled_by", SafeText),
    Column("trace", Json),
    Column("idempotency_key", LookupKey),
    Column("fingerprint", SafeText),
    Column("rejudges", SafeText),
    Column("suite", SafeText),
    Column("variables", Json, nullable=False, server_default="{}"),
    Column("image", Json),
    Column("options", Json),
    Column("timeout", Float),
    Column("decision_timeout", Float),
    Column("queue_timeout", Float),
    # The run's current state.
    Column("state", SafeText, nullable=False),
    Column("outcome", SafeText),
    Column("reason", SafeText),
    Column("cleanup", Json),
    Column("scorecard", Json),
    Column("progress", SafeText),
    Column("resumes_at", UtcDateTime),
    Column("waiting_for", SafeText),
    Column("question", Json),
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
    Column("job", Json),
    Column("token", SafeText),
    Column("stop", SafeText),
    Column("abandoned", Boolean, nullable=False, default=False),
    Column("decision", Json),
    Column("pause", Json),
    Column("pauses", Integer, nullable=False, server_default="0"),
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
    Index("ix_runs_latest", text("coalesce(finished_at, created_at)"), "seq"),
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
    Column("seq", Serial, primary_key=True),
    Column("id", SafeText, nullable=False, unique=True),
    Column("owner", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("labels", Json, nullable=False),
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
        "seq", Serial, ForeignKey("suites.seq", ondelete="CASCADE"), primary_key=True, autoincrement=False
    ),
    Column("key", SafeText, primary_key=True),
    Column("value", LookupKey, nullable=False),
)

run_labels = Table(
    "run_labels",
    metadata,
    Column("seq", Serial, ForeignKey("runs.seq", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("key", SafeText, primary_key=True),
    Column("value", LookupKey, nullable=False),
    Index(None, "key", "value", "seq"),
    Index(None, "key", "seq"),
)

events = Table(
    "events",
    metadata,
    Column("seq", Serial, primary_key=True),
    run_key(),
    Column("key", LookupKey, nullable=False),
    Column("body", SafeText, nullable=False),
    UniqueConstraint("run", "key"),
    Index(None, "run", "seq"),
)

run_evidence = Table(
    "run_evidence",
    metadata,
    run_key(primary_key=True),
    Column("digest", SafeText, primary_key=True, index=True),
)

# What `history` has read from a finished run's events. Any row may be deleted, and is then made again.
run_measures = Table(
    "run_measures",
    metadata,
    run_key(primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("body", SafeText, nullable=False),
)
