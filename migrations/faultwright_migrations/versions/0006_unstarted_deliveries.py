"""New deliveries are found by an index, without reading the backlog of a receiver that is down."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_index("ix_deliveries_state_started_seq", "deliveries", ["state", "started", "seq"])
