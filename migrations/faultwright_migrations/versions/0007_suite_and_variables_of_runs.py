"""A run may belong to a suite, and has the values of its scenario's variables."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("suite", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("variables", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index("ix_runs_suite_seq", "runs", ["suite", "seq"])
