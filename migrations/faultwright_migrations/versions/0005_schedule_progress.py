"""A schedule keeps the time up to which it has fired, since the service fires it and Temporal does not."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("schedules", sa.Column("handled_until", sa.DateTime(timezone=True), nullable=True))
    op.add_column("schedules", sa.Column("paused", sa.Boolean(), nullable=True))
