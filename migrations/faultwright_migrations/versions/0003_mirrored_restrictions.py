"""Rigs track how far their holds and quarantines have reached their machine's lock folder."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("rigs", sa.Column("revision", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("rigs", sa.Column("mirrored", sa.JSON(), nullable=True))
    op.add_column("rigs", sa.Column("left_unfit_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("rigs", sa.Column("released_at", sa.DateTime(timezone=True), nullable=True))
