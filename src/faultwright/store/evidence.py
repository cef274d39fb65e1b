"""Evidence in the database itself, so that replicas of a service need no shared folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select

from faultwright.errors import NotFound
from faultwright.store.database import Database, insert_new
from faultwright.store.tables import blobs
from faultwright.system.clock import now
from faultwright.system.evidence import checked, digest_of, verified


@dataclass(frozen=True)
class DatabaseEvidence:
    database: Database

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        with self.database.write() as connection:
            if not connection.execute(
                blobs.update().where(blobs.c.digest == digest), {"used_at": now()}
            ).rowcount:
                insert_new(connection, blobs, [{"digest": digest, "data": data, "used_at": now()}])
        return digest

    def get(self, digest: str) -> bytes:
        with self.database.read() as connection:
            data = connection.scalar(select(blobs.c.data).where(blobs.c.digest == checked(digest)))
        if data is None:
            raise NotFound(f"the evidence {digest} is not stored here")
        return verified(digest, data)

    def missing(self, digests: Sequence[str]) -> list[str]:
        with self.database.write() as connection:
            touch = blobs.update().where(_locked_in_order(digests)).values(used_at=now())
            present = set(connection.scalars(touch.returning(blobs.c.digest)))
        return [digest for digest in digests if digest not in present]

    def discard(self, digests: Sequence[str], unused_since: datetime) -> None:
        with self.database.write() as connection:
            connection.execute(
                blobs.delete().where(_locked_in_order(digests), blobs.c.used_at < unused_since)
            )

    def where(self, digest: str) -> str:
        return f"evidence {digest}, in the database. `faultwright show --workdir DIR` copies it out"


def _locked_in_order(digests: Sequence[str]) -> ColumnElement[bool]:
    """Selects the rows and locks them by digest. Runs share evidence, so any other order could deadlock."""
    rows = blobs.alias()
    return blobs.c.digest.in_(
        select(rows.c.digest).where(rows.c.digest.in_(digests)).order_by(rows.c.digest).with_for_update()
    )
