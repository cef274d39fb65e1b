"""A host can be drained, and a queue remembers its front run and who has overtaken it."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("hosts", sa.Column("drained", sa.JSON(), nullable=True))
    op.add_column("queues", sa.Column("front", sa.Text(), nullable=True))
    op.add_column("queues", sa.Column("overtakers", sa.JSON(), nullable=True))
