"""A run's or a suite's HTML report."""

from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from faultwright.reports import html
from faultwright.reports.contents import ReportedSuite
from faultwright.reports.html.outputs import printed_by_referee
from faultwright_api.routes.dependencies import RunsForViewer, SuitesForViewer
from faultwright_api.routes.pages.replies import reply

_HTML: dict[int | str, dict[str, Any]] = {200: {"content": {"text/html": {}}}}


async def _send_people_to_sign_in(request: Request) -> None:
    """A browser that follows a link sends no token. Any other client without one still gets 401."""
    if "authorization" not in request.headers and request.headers.get("accept", "").startswith("text/html,"):
        [id] = request.path_params.values()
        # The address is relative, so that it keeps the path under which a proxy serves us.
        to = {"location": f"../../../?report={quote(id, safe='')}"}
        raise HTTPException(303, "sign in on the console", to)


router = APIRouter(dependencies=[Depends(_send_people_to_sign_in)])


@router.get("/runs/{run}/report.html", tags=["runs"], response_class=Response, responses=_HTML)
def get_html_report(runs: RunsForViewer, run: str) -> Response:
    """One self-contained page. For a run that has not finished, it says so."""
    found = runs.run(run)
    return reply(html.render([found], printed_by_referee(found, runs.evidence)), "text/html", html.policy())


@router.get("/suites/{suite}/report.html", tags=["suites"], response_class=Response, responses=_HTML)
def get_suite_html_report(suites: SuitesForViewer, suite: str) -> Response:
    """One self-contained page of all its runs."""
    found, runs = suites.with_documents(suite)
    printed = html.printed_for(runs, suites.runs.evidence)
    page = html.render(runs, printed, [ReportedSuite.of(found, suites.suite)])
    return reply(page, "text/html", html.policy())
