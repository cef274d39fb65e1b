"""API tokens. Only a hash is stored, and it needs no salt because tokens are long and random."""

import secrets

from sqlalchemy import Connection, select

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.records.admin import ADMIN, Identity, Token, TokenRequest
from faultwright.store.database import insert_new
from faultwright.store.tables import tokens
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of

_SHOWN = [column for column in tokens.c if column.name != "hash"]


def new_secret() -> str:
    return f"fw_{secrets.token_urlsafe(32)}"


def create(connection: Connection, asked: TokenRequest, by: str) -> Token:
    """A name is never reused, even after a revocation, so each recorded action points to one token."""
    secret = new_secret()
    host = (asked.host or asked.name) if asked.role == "worker" else None
    made = {"name": asked.name, "role": asked.role, "host": host, "created_by": by, "created_at": now()}
    if asked.name != ADMIN:
        insert_new(connection, tokens, [{**made, "hash": hash_of(secret)}])
    if identify(connection, secret) is None:
        raise Conflict(f"the name {asked.name!r} is taken, by a live or a revoked token. Choose another")
    return Token.model_validate({**made, "token": secret})


def identify(connection: Connection, secret: str) -> Identity | None:
    live = select(tokens).where(tokens.c.hash == hash_of(secret), tokens.c.revoked_at.is_(None))
    row = connection.execute(live).first()
    return Identity(name=row.name, role=row.role, host=row.host) if row else None


def listed(connection: Connection) -> list[Token]:
    return [Token(**row._asdict()) for row in connection.execute(select(*_SHOWN).order_by(tokens.c.name))]


def revoke(connection: Connection, name: str) -> Token:
    live = tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
    connection.execute(live, {"revoked_at": now()})
    known = {token.name: token for token in listed(connection)}
    if name not in known:
        raise NotFound(str(UnknownName("token", name, known)))
    return known[name]


def hash_of(secret: str) -> str:
    return digest_of(secret.encode(errors="replace"))
