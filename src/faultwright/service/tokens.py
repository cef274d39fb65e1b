"""Creates, lists, checks and revokes API tokens."""

from dataclasses import dataclass

from faultwright.records.admin import Identity, Token, TokenRequest
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import tokens


@dataclass(frozen=True)
class Tokens:
    uow: UnitOfWork
    caller: str
    """The name that is recorded as a new token's creator."""

    def create_token(self, asked: TokenRequest) -> Token:
        with self.uow.write() as connection:
            return tokens.create(connection, asked, self.caller)

    def tokens(self) -> list[Token]:
        with self.uow.read() as connection:
            return tokens.listed(connection)

    def identify(self, secret: str) -> Identity | None:
        """None if no token has this secret, or if the token is revoked."""
        with self.uow.read() as connection:
            return tokens.identify(connection, secret)

    def revoke_token(self, name: str) -> Token:
        with self.uow.write() as connection:
            return tokens.revoke(connection, name)
