"""Turns every error into an RFC 9457 problem response."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable
from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import clip

_log = logging.getLogger("faultwright")

MEDIA_TYPE = "application/problem+json"
_STATUSES = {Denied: 403, NotFound: 404, Conflict: 409}


class Problem(BaseModel):
    """`file`, `line` and `column` are given for a scenario that is refused."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    file: str | None = None
    line: int | None = None
    column: int | None = None


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def install(app: FastAPI) -> None:
    @app.exception_handler(FaultwrightError)
    async def refused(_: Request, error: FaultwrightError) -> Response:
        if isinstance(error, Unavailable):
            _log.warning("%s", error)  # Only the log gets the message, which names the database.
            return _reply(503, "the service cannot use its database just now. Try again")
        place = vars(error) if isinstance(error, ScenarioError) else {}
        return _reply(_STATUSES.get(type(error), 422), str(error), **place)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return _reply(422, describe_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def plain(_: Request, error: HTTPException) -> Response:
        return _reply(error.status_code, error.detail, error.headers)

    @app.exception_handler(Exception)
    async def crashed(_: Request, error: Exception) -> Response:
        return _reply(500, "the service failed. Its log has the cause")


def describe_errors(errors: Sequence[Any]) -> str:
    def one(error: Any) -> str:
        place = ".".join(str(part) for part in error["loc"] if part != "body" and "[" not in str(part))
        problem = (
            "unknown key"
            if error["type"] == "extra_forbidden"
            else error["msg"].removeprefix("Value error, ")
        )
        return f"{clip(place, 200) or 'the body'}: {problem}"

    return "; ".join(map(one, errors[:5]))


def _reply(status: int, detail: str, headers: Mapping[str, str] | None = None, **place: Any) -> Response:
    problem = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, detail=detail, **place)
    body = {key: value for key, value in problem if value is not None}
    return Response(json.dumps(body), status, headers, MEDIA_TYPE)
