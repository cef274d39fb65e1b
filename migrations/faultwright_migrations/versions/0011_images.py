"""A run may have an image, and a rig remembers the last one."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("runs", sa.Column("image", sa.JSON(), nullable=True))
    op.add_column("rigs", sa.Column("image", sa.Text(), nullable=True))
