"""The types of columns, and the metadata that every table belongs to."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Integer,
    Label,
    MetaData,
    Text,
    TypeDecorator,
    cast,
)


class UtcDateTime(TypeDecorator[datetime]):
    """A time that is stored in UTC and read back with its zone, in every database."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _utc(value)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class SafeText(TypeDecorator[str]):
    """Text in which NUL and lone surrogates are replaced, because a database would refuse them."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _storable(value)


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class LookupKey(SafeText):
    """Text of any length that is only looked up, and never read back.

    Long text is shortened with a hash, because PostgreSQL indexes at most 2704 bytes a row.
    """

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and self.of(value)

    @staticmethod
    def of(text: str) -> str:
        """The text as it is stored."""
        text = _storable(text)
        return text if len(text) <= 250 else text[:200] + hashlib.sha256(text.encode()).hexdigest()


Serial = BigInteger().with_variant(Integer(), "sqlite")
Json = JSON(none_as_null=True)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def run_key(*, primary_key: bool = False) -> Column[str]:
    return Column(
        "run", SafeText, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


def as_stored(column: Column[Any]) -> Label[str]:
    """A JSON column as its text, for a reader that decodes only what has changed since it last looked."""
    return cast(column, Text).label(column.name)
