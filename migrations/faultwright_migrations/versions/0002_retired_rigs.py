"""Rigs remember how they were offered, and that they have left an inventory."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("rigs", sa.Column("offer", sa.JSON(), nullable=True))
    op.add_column("rigs", sa.Column("retired", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("rigs", sa.Column("local_inventory", sa.Text(), nullable=True))
