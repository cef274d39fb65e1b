"""Databases at a chosen revision of the schema."""

from alembic import command
from alembic.config import Config


def migrate(database, revision):
    with database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "faultwright_migrations:.")
        command.upgrade(config, revision)
