"""A run can be paused, and can move off a sick rig."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("runs", sa.Column("queue_timeout", sa.Float(), nullable=True))
    op.add_column("runs", sa.Column("pause", sa.JSON(), nullable=True))
    op.add_column("runs", sa.Column("pauses", sa.Integer(), nullable=False, server_default="0"))
