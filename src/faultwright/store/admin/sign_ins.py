"""Sign-ins, and the codes that are exchanged for them. Only a hash is stored, as of a token."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from faultwright.records.admin import ADMIN, Identity
from faultwright.store.admin.tokens import hash_of
from faultwright.store.tables import sign_ins, tokens
from faultwright.system.clock import now


def add(connection: Connection, secret: str, token: str, admin_token: str | None, until: datetime) -> None:
    """`token` is a name. The admin's token is hashed with the secret, so changing it ends its sign-ins."""
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now()))
    if token == ADMIN:
        values = {"hash": hash_of(f"{admin_token} {secret}"), "token": None}
    else:
        values = {"hash": hash_of(secret), "token": token}
    connection.execute(sign_ins.insert(), {**values, "expires_at": until})


def identify(connection: Connection, secret: str, admin_token: str | None) -> Identity | None:
    """With the role of its token. None if it has ended, or that token is revoked."""
    query = select(sign_ins.c.token, tokens.c.role, tokens.c.revoked_at)
    query = query.outerjoin(tokens, tokens.c.name == sign_ins.c.token)
    row = connection.execute(query.where(_having(secret, admin_token), sign_ins.c.expires_at > now())).first()
    if row is None or row.revoked_at:
        return None
    return Identity(name=row.token, role=row.role) if row.token else Identity(name=ADMIN, role="admin")


def remove(connection: Connection, secret: str, admin_token: str | None) -> bool:
    """Of several who remove it at once, only one gets True."""
    return bool(connection.execute(sign_ins.delete().where(_having(secret, admin_token))).rowcount)


def _having(secret: str, admin_token: str | None) -> ColumnElement[bool]:
    of_a_token = (sign_ins.c.hash == hash_of(secret)) & sign_ins.c.token.is_not(None)
    return of_a_token | (sign_ins.c.hash == hash_of(f"{admin_token} {secret}")) if admin_token else of_a_token
