"""What a browser is shown: a run's or a suite's report, and the status page."""

from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from faultwright.errors import NotFound
from faultwright.reports import html
from faultwright.reports.contents import ReportedSuite
from faultwright.reports.html.outputs import printed_by_referee
from faultwright_api.routes.dependencies import RunsForViewer, SuitesForViewer

_HTML: dict[int | str, dict[str, Any]] = {200: {"content": {"text/html": {}}}}


async def _send_people_to_sign_in(request: Request) -> None:
    """A browser that follows a link sends no token. Any other client without one still gets 401."""
    if "authorization" not in request.headers and request.headers.get("accept", "").startswith("text/html,"):
        [id] = request.path_params.values()
        # The address is relative, so that it keeps the path under which a proxy serves us.
        to = {"location": f"../../../?report={quote(id, safe='')}"}
        raise HTTPException(303, "sign in on the status page", to)


reports = APIRouter(dependencies=[Depends(_send_people_to_sign_in)])
# The status page's files hold no data, so they need no token.
# Its script asks the API like any other client.
status = APIRouter(include_in_schema=False)


@reports.get("/runs/{run}/report.html", tags=["runs"], response_class=Response, responses=_HTML)
def get_html_report(runs: RunsForViewer, run: str) -> Response:
    """One self-contained page. For a run that has not finished, it says so."""
    found = runs.run(run)
    return _reply(html.render([found], printed_by_referee(found, runs.evidence)), "text/html", html.policy())


@reports.get("/suites/{suite}/report.html", tags=["suites"], response_class=Response, responses=_HTML)
def get_suite_html_report(suites: SuitesForViewer, suite: str) -> Response:
    """One self-contained page of all its runs."""
    found, runs = suites.with_documents(suite)
    printed = html.printed_for(runs, suites.runs.evidence)
    page = html.render(runs, printed, [ReportedSuite.of(found, suites.suite)])
    return _reply(page, "text/html", html.policy())


@status.get("/")
def status_page() -> Response:
    # The script shows a report inside this page, so the policy must allow the report's style too.
    policy = (
        f"default-src 'none'; script-src 'self'; style-src 'self' {html.style_source()}; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    return _reply(_static("index.html"), "text/html", policy)


@status.get("/static/status.css")
def status_style() -> Response:
    return _reply(html.stylesheet().encode() + _static("status.css"), "text/css")


@status.get("/static/{name}.js")
def status_script(name: str) -> Response:
    if name not in ("status", "views", "dom"):
        raise NotFound("the status page has no such script")
    return _reply(_static(f"{name}.js"), "text/javascript")


@cache
def _static(name: str) -> bytes:
    return files("faultwright_api").joinpath("static", name).read_bytes()


def _reply(body: bytes, media_type: str, policy: str = "default-src 'none'") -> Response:
    headers = {
        "content-security-policy": f"{policy}; frame-ancestors 'none'",
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }
    return Response(body, headers=headers, media_type=media_type)
