"""Holds wait in a queue, and a rig remembers which holds and quarantines it has had."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "waiting_holds",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("hold", sa.JSON(), nullable=False),
        sa.Column("despite_quarantine", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name="pk_waiting_holds"),
        sa.UniqueConstraint("id", name="uq_waiting_holds_id"),
        sqlite_autoincrement=True,
    )
    op.add_column("rigs", sa.Column("build", sa.Text()))
    op.add_column("rigs", sa.Column("runs_turn_until", sa.DateTime(timezone=True)))
    op.add_column("rigs", sa.Column("hold_ids", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("rigs", sa.Column("quarantine_ids", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("rigs", sa.Column("unchecked", sa.Boolean(), nullable=False, server_default=sa.false()))
    rigs = sa.table("rigs", sa.column("quarantine"), sa.column("quarantine_ids", sa.JSON()))
    quarantined = rigs.update().where(rigs.c.quarantine.is_not(None))
    op.get_bind().execute(quarantined.values(quarantine_ids=[secrets.token_hex(8)]))
