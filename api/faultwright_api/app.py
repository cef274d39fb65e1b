"""Builds the HTTP API from its routes."""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, FastAPI, Request, Response

from faultwright import __version__
from faultwright.plugins.catalog import Catalog
from faultwright.service.resources import Resources
from faultwright.service.sign_ins import SignIns
from faultwright.store.database import Database
from faultwright.telemetry.base import Telemetry
from faultwright_api import openapi, problems
from faultwright_api.limits import BodyLimit, RateLimit
from faultwright_api.routes import (
    admin,
    history,
    host_upkeep,
    hosts,
    lab,
    output,
    rigs,
    runs,
    sign_ins,
    suites,
)
from faultwright_api.routes.dependencies import requires
from faultwright_api.routes.pages import console, docs, reports

_DESCRIPTION = """Start fault-injection runs, follow them, and fetch their evidence.

1. Sign in on the console, or press **Authorize** and paste a token from `faultwright token create`.
2. Open **POST /v1/runs**, press **Try it out**, then **Execute**. The example needs no hardware.
3. Give the answer's `id` to **GET /v1/runs/{run}**, with a `wait` of 60, and read its `outcome`.

A program sends its token as `Authorization: Bearer TOKEN`. An error is an RFC 9457 problem
(`application/problem+json`), whose `detail` says what is wrong."""

health = APIRouter(tags=["health"])


@health.get("/healthz")
async def alive() -> dict[str, str]:
    """The process is serving."""
    return {"status": "ok"}


@health.get("/readyz", responses=problems.documented(503))
def ready(request: Request) -> dict[str, str]:
    """The database answers, so requests can be taken."""
    request.app.state.database.ping()
    return {"status": "ok"}


@health.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **problems.documented(401, 403, 404, 503)},
)
def metrics(
    telemetry: Annotated[Telemetry, requires("viewer", lambda resources: resources.runs.uow.telemetry)],
) -> Response:
    """This replica's counters and the lab's gauges, in Prometheus's text format."""
    return Response(telemetry.scrape(), media_type="text/plain; version=0.0.4")


def create_app(
    resources: Resources, database: Database, catalog: Catalog, admin_token: str | None, rate_limit: int
) -> FastAPI:
    # FastAPI's own documentation pages would load their scripts from the internet.
    app = FastAPI(
        title="Faultwright",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own telemetry would read the `OTEL_*` variables unchecked, at each request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.resources, app.state.database, app.state.admin_token = resources, database, admin_token
    app.state.sign_ins = SignIns(resources.tokens.uow, admin_token)
    app.state.rate = RateLimit(rate_limit)
    app.add_middleware(BodyLimit)
    problems.install(app)
    for router in (
        runs.router,
        suites.router,
        history.router,
        reports.router,
        lab.router,
        rigs.router,
        host_upkeep.router,
        hosts.router,
        output.router,
        admin.router,
        sign_ins.router,
    ):
        app.include_router(
            router, prefix="/v1", responses=problems.documented(400, 401, 403, 404, 409, 413, 422, 429, 503)
        )
    app.include_router(health)
    app.include_router(console.router)
    app.include_router(docs.router)
    generate = app.openapi
    app.openapi = cache(lambda: openapi.complete(generate(), catalog))  # type: ignore[method-assign]
    return app
