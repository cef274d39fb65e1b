"""A subscription has filters and a format, and its URL may be encrypted."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("subscriptions", sa.Column("more_events", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("subscriptions", sa.Column("outcomes", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("subscriptions", sa.Column("labels", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("subscriptions", sa.Column("format", sa.Text(), nullable=False, server_default="standard"))
    op.add_column("subscriptions", sa.Column("sealed_url", sa.LargeBinary(), nullable=True))
