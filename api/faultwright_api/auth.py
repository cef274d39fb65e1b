"""Who is asking, and whether their role lets them."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool

from faultwright.records.admin import ADMIN, Identity, Role
from faultwright.service.runs import Desk
from faultwright.store.admin import tokens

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
    desk: Desk = request.app.state.desk
    admin: str | None = request.app.state.admin_token

    def look_up(secret: str) -> Identity | None:
        with desk.database.read() as connection:
            return tokens.identify(connection, secret)

    if given and admin and secrets.compare_digest(given.credentials.encode(), admin.encode()):
        return Identity(name=ADMIN, role="admin")
    if given and (identity := await run_in_threadpool(look_up, given.credentials)):
        return identity
    problem = "the token is not valid" if given else "send a token, as `Authorization: Bearer TOKEN`"
    raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


Who = Annotated[Identity, Depends(_identity)]


def acts_as(who: Identity, role: Role) -> bool:
    return role in _COVERS[who.role]


def _desk_for(role: Role) -> Callable[[Request, Identity], Awaitable[Desk]]:
    async def desk_for(request: Request, who: Who) -> Desk:
        if not acts_as(who, role):
            raise HTTPException(403, f"this needs the role {role}, and the token {who.name!r} has {who.role}")
        if request.method != "GET" and role != "worker":
            request.app.state.rate.spend(who.name)
        desk: Desk = request.app.state.desk
        return desk.serving(who.name)

    return desk_for


# Each is the desk, acting in the name of a token that has this role or a higher one.
Viewer = Annotated[Desk, Depends(_desk_for("viewer"))]
Submitter = Annotated[Desk, Depends(_desk_for("submitter"))]
Operator = Annotated[Desk, Depends(_desk_for("operator"))]
Worker = Annotated[Desk, Depends(_desk_for("worker"))]
Admin = Annotated[Desk, Depends(_desk_for("admin"))]
