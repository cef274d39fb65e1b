#!/bin/sh
# Creates Temporal's tables, or upgrades them to the version of this image. databases.sql makes the databases.
# Both commands leave a database that is up to date as it is, so Compose runs this at every `up`.
# temporal-sql-tool reads its connection from the SQL_* variables.
set -eu

migrate() {
    temporal-sql-tool --database "$1" setup-schema --version 0.0
    temporal-sql-tool --database "$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
