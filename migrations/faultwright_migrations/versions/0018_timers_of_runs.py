"""A run that waits on a timer says when it goes on."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("runs", sa.Column("resumes_at", sa.DateTime(timezone=True), nullable=True))
