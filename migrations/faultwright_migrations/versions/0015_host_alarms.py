"""The service remembers which hosts it has reported offline."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "host_outages",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["owner", "host"], ["hosts.owner", "hosts.name"], name="fk_host_outages_owner", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("owner", "host", name="pk_host_outages"),
    )
