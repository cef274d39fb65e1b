"""A host can be drained."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("hosts", sa.Column("drained", sa.JSON(), nullable=True))
