"""Identifies a request's token, and checks its role."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool

from faultwright.records.admin import ADMIN, Identity, Role
from faultwright.service.tokens import Tokens

_bearer = HTTPBearer(auto_error=False)
_COVERS: dict[Role, set[Role]] = {
    "viewer": {"viewer"},
    "submitter": {"viewer", "submitter"},
    "operator": {"viewer", "submitter", "operator"},
    "worker": {"worker"},
    "admin": {"viewer", "submitter", "operator", "worker", "admin"},
}


async def _identity(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Identity:
    tokens: Tokens = request.app.state.resources.tokens
    admin: str | None = request.app.state.admin_token
    if given and admin and secrets.compare_digest(given.credentials.encode(), admin.encode()):
        return Identity(name=ADMIN, role="admin")
    if given and (identity := await run_in_threadpool(tokens.identify, given.credentials)):
        return identity
    problem = "the token is not valid" if given else "send a token, as `Authorization: Bearer TOKEN`"
    raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


Who = Annotated[Identity, Depends(_identity)]


def acts_as(who: Identity, role: Role) -> bool:
    return role in _COVERS[who.role]


def authorize(request: Request, who: Identity, role: Role) -> None:
    """Raises 403 unless the token has this role or a higher one, and 429 if it is over its rate limit."""
    if not acts_as(who, role):
        raise HTTPException(403, f"this needs the role {role}, and the token {who.name!r} has {who.role}")
    if request.method != "GET" and role != "worker":
        request.app.state.rate.spend(who.name)
