"""Suites, with the options that a rerun needs, and their deliveries and schedules."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "suites",
        sa.Column("seq", _SERIAL, nullable=False),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("id", "owner", "name", "submitted_by", "fingerprint")
        ),
        *(
            sa.Column(name, sa.Text())
            for name in ("callback_url", "cancelled_by", "idempotency_key", "reruns", "earlier_outcome")
        ),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("seq", name="pk_suites"),
        sa.UniqueConstraint("id", name="uq_suites_id"),
        sa.UniqueConstraint("submitted_by", "idempotency_key", name="uq_suites_submitted_by_idempotency_key"),
        sqlite_autoincrement=True,
    )
    for columns in (["reruns"], ["finished_at"], ["outcome", "seq"], ["name", "seq"]):
        op.create_index("_".join(["ix_suites", *columns]), "suites", columns)
    op.create_table(
        "suite_labels",
        sa.Column("seq", _SERIAL, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["seq"], ["suites.seq"], name="fk_suite_labels_seq", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", "key", name="pk_suite_labels"),
    )
    op.add_column("runs", sa.Column("options", sa.JSON()))
    op.add_column("deliveries", sa.Column("suite", sa.Text()))
    op.create_index("ix_deliveries_suite", "deliveries", ["suite"])
    op.add_column("schedules", sa.Column("suite_runs", sa.Integer()))
    op.add_column("schedules", sa.Column("last_suite", sa.Text()))
