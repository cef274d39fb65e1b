"""Identifies a request's token or sign-in, and checks its role."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool

from faultwright.records.admin import ADMIN, Identity, Role
from faultwright.service.sign_ins import SIGN_IN, SignIns
from faultwright.service.tokens import Tokens

_bearer = HTTPBearer(auto_error=False)
_COVERS: dict[Role, set[Role]] = {
    "viewer": {"viewer"},
    "submitter": {"viewer", "submitter"},
    "operator": {"viewer", "submitter", "operator"},
    "worker": {"worker"},
    "admin": {"viewer", "submitter", "operator", "worker", "admin"},
}


async def _secret(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    if given is None:
        raise unauthorized("send a token, as `Authorization: Bearer TOKEN`")
    return given.credentials


Secret = Annotated[str, Depends(_secret)]
"""A token, a sign-in or a code, which has not been checked."""


def unauthorized(problem: str) -> HTTPException:
    return HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


def is_admin_token(request: Request, secret: str) -> bool:
    admin: str | None = request.app.state.admin_token
    return bool(admin and secrets.compare_digest(secret.encode(), admin.encode()))


async def identity(request: Request, secret: Secret) -> Identity:
    if is_admin_token(request, secret):
        return Identity(name=ADMIN, role="admin")
    signed_in = secret.startswith(SIGN_IN)
    known: SignIns | Tokens = request.app.state.sign_ins if signed_in else request.app.state.resources.tokens
    if who := await run_in_threadpool(known.identify, secret):
        return who
    raise unauthorized(
        "the sign-in has ended, or its token is revoked" if signed_in else "the token is not valid"
    )


Who = Annotated[Identity, Depends(identity)]


def acts_as(who: Identity, role: Role) -> bool:
    return role in _COVERS[who.role]


def speaks_for(who: Identity, submitter: str | None) -> bool:
    """Whether the caller may steer that submitter's run or suite, and have a rerun tell its callbacks."""
    return acts_as(who, "operator") or submitter == who.name


def authorize(request: Request, who: Identity, role: Role) -> None:
    """Raises 403 unless the token has this role or a higher one, and 429 if it is over its rate limit."""
    if not acts_as(who, role):
        raise HTTPException(403, f"this needs the role {role}, and the token {who.name!r} has {who.role}")
    if request.method != "GET" and role != "worker":
        request.app.state.rate.spend(who.name)
