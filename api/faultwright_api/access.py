"""Who is asking."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from faultwright.desk import Desk

_bearer = HTTPBearer(auto_error=False)


async def _desk(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Desk:
    admin: str | None = request.app.state.admin_token
    if not (given and admin and secrets.compare_digest(given.credentials.encode(), admin.encode())):
        problem = "the token is not valid" if given else "send a token, as `Authorization: Bearer TOKEN`"
        raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
    desk: Desk = request.app.state.desk
    return desk.serving("admin")


Caller = Annotated[Desk, Depends(_desk)]
"""The desk, acting in the name of the request's token."""
