"""Runs that need the same share a queue, and each pass of the reconciler finds its work by an index."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "queues",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("waiting_for", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_queues"),
    )
    op.add_column("runs", sa.Column("queue", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("notices", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("ix_runs_state_queue_priority_seq", "runs", ["state", "queue", "priority", "seq"])
    op.create_index("ix_runs_state_queue_notices", "runs", ["state", "queue", "notices"])
    op.create_index("ix_runs_state_owner_deadline", "runs", ["state", "owner", "deadline"])
    op.create_index("ix_runs_workflow_calls", "runs", ["state", "owner", "workflow_started", "attention"])
