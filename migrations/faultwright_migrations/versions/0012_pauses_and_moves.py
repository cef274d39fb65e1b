"""A run can be paused, and can move off a sick rig."""

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    pass
