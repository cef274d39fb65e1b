"""The output of rigs' commands is stored as it comes."""

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    pass
