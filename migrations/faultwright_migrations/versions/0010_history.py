"""Runs are found by name and finishing time, and what `history` reads from a run's events is kept.

No row is copied. A run is measured when it is first asked for, whichever release finished it.
A name's digest becomes that of its composed form, so that an accent counts the same however it is stored.
"""

import hashlib
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "run_measures",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_run_measures_run", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run", "version", name="pk_run_measures"),
    )
    op.create_index("ix_runs_finished_at_seq", "runs", ["finished_at", "seq"])
    op.create_index("ix_runs_name_digest_finished_at_seq", "runs", ["name_digest", "finished_at", "seq"])
    op.create_index("ix_runs_name_digest_rig_seq", "runs", ["name_digest", "rig", "seq"])
    _compose_names()


def _compose_names() -> None:
    runs = sa.table("runs", sa.column("name"), sa.column("name_digest"))
    for name, digest in op.get_bind().execute(sa.select(runs).distinct()).all():
        if (composed := unicodedata.normalize("NFC", name)) != name:
            changed = runs.update().where(runs.c.name_digest == digest)
            op.execute(changed.values(name_digest=hashlib.sha256(composed.encode()).hexdigest()))
