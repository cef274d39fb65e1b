"""Signs browsers in, so that none keeps a lasting token. Every replica knows a sign-in."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.records.admin import Identity, SignIn
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import sign_ins
from faultwright.system.clock import now

SIGN_IN, CODE = "fws_", "fwc_"
"""What their secrets start with."""
LASTS = {SIGN_IN: timedelta(days=14), CODE: timedelta(minutes=10)}


@dataclass(frozen=True)
class SignIns:
    uow: UnitOfWork
    admin_token: str | None

    def begin(self, token: str, *, once: bool = False) -> SignIn:
        """A sign-in for the token of this name or, with `once`, a code for one."""
        with self.uow.write() as connection:
            return self._add(connection, CODE if once else SIGN_IN, token)

    def exchange(self, code: str) -> SignIn | None:
        """None if the code has been used, or has expired."""
        if not code.startswith(CODE):
            return None
        with self.uow.write() as connection:
            who = sign_ins.identify(connection, code, self.admin_token)
            if who and sign_ins.remove(connection, code, self.admin_token):
                return self._add(connection, SIGN_IN, who.name)
        return None

    def identify(self, secret: str) -> Identity | None:
        """An admin's sign-in has an operator's role, so that it cannot make a token that outlasts it."""
        if not secret.startswith(SIGN_IN):
            return None
        with self.uow.read() as connection:
            who = sign_ins.identify(connection, secret, self.admin_token)
        return Identity(name=who.name, role="operator") if who and who.role == "admin" else who

    def end(self, secret: str) -> None:
        with self.uow.write() as connection:
            sign_ins.remove(connection, secret, self.admin_token)

    def _add(self, connection: Connection, kind: str, token: str) -> SignIn:
        made = SignIn(secret=kind + secrets.token_urlsafe(32), expires_at=now() + LASTS[kind])
        sign_ins.add(connection, made.secret, token, self.admin_token, made.expires_at)
        return made
