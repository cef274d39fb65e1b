"""The routes of suites."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from faultwright.errors import FaultwrightError
from faultwright.records.admin import Identity
from faultwright.records.suite import Suite, SuitePage, SuiteSummary
from faultwright.records.suite_requests import RerunRequest, SuiteFilter, SuiteRequest
from faultwright.reports import junit
from faultwright.reports.contents import ReportedSuite
from faultwright.service.suites import Suites
from faultwright.telemetry.base import Origin
from faultwright_api import request_body
from faultwright_api.auth import Who, speaks_for
from faultwright_api.routes.dependencies import IdempotencyKey, SuitesForSubmitter, SuitesForViewer
from faultwright_api.routes.runs import PriorityRequest
from faultwright_api.routes.waiting import Wait, until_finished

router = APIRouter(prefix="/suites", tags=["suites"])


@router.post("", status_code=202, openapi_extra={"requestBody": request_body.json_body(SuiteRequest)})
async def submit_suite(
    suites: SuitesForSubmitter, request: Request, response: Response, key: IdempotencyKey
) -> Suite:
    """Start all of the runs, or none. A repeat with the same `Idempotency-Key` gives the first suite."""
    request_body.refuse_image_in_query(request)
    body, origin = await request.body(), Origin("/v1/suites", request.headers)
    suite = await run_in_threadpool(
        lambda: suites.submit_suite(request_body.parse(SuiteRequest, body).new_suite(), key, origin)
    )
    response.headers["location"] = f"/v1/suites/{suite.id}"
    return suite


@router.get("")
def list_suites(suites: SuitesForViewer, wanted: Annotated[SuiteFilter, Query()]) -> SuitePage:
    """Newest first, without their runs."""
    return suites.suites(wanted)


@router.get("/{suite}")
async def get_suite(suites: SuitesForViewer, request: Request, suite: str, wait: Wait = 0) -> Suite:
    """With `wait`, the answer comes once the suite has finished, or after that many seconds."""
    return await run_in_threadpool(suites.suite, await until_finished(suites, suite, wait, request))


@router.get("/{suite}/summary")
def get_suite_summary(suites: SuitesForViewer, suite: str) -> SuiteSummary:
    """The suite without its runs. `GET /v1/runs?suite=ID` gives those a page at a time."""
    return suites.summary(suite)


@router.get(
    "/{suite}/report.xml", response_class=Response, responses={200: {"content": {"application/xml": {}}}}
)
def get_suite_junit_report(suites: SuitesForViewer, suite: str) -> Response:
    """JUnit XML of all its runs. One that has not finished is reported as an error."""
    found, runs = suites.with_documents(suite)
    return Response(junit.render(runs, [ReportedSuite.of(found, suites.suite)]), media_type="application/xml")


def _own_id(suites: Suites, who: Identity, suite: str, verb: str) -> str:
    found = suites.summary(suite)
    if not speaks_for(who, found.submitted_by):
        raise HTTPException(403, f"a submitter may {verb} only its own suites. This needs the role operator")
    return found.id


@router.post("/{suite}/cancel", status_code=202)
def cancel_suite(suites: SuitesForSubmitter, who: Who, suite: str) -> Suite:
    """Cancel each run that has not finished. A suite that has finished stays as it is."""
    return suites.cancel_suite(_own_id(suites, who, suite, "cancel"))


@router.post("/{suite}/priority")
def prioritize_suite(suites: SuitesForSubmitter, who: Who, suite: str, body: PriorityRequest) -> Suite:
    """Give each of its queued runs a new place."""
    return suites.prioritize_suite(_own_id(suites, who, suite, "reorder"), body.priority)


@router.post(
    "/{suite}/rerun",
    status_code=202,
    openapi_extra={"requestBody": {**request_body.json_body(RerunRequest), "required": False}},
)
async def rerun_suite(
    suites: SuitesForSubmitter,
    who: Who,
    request: Request,
    response: Response,
    suite: str,
    key: IdempotencyKey,
) -> Suite:
    """Repeat a finished suite from its stored inputs, as a new suite. The first keeps its result."""
    if request.query_params:
        # To ignore `?failed=true` would inject the faults of every run again.
        raise FaultwrightError(
            'a rerun takes its options in the body, as in {"failed": true}, not in the query'
        )
    asked = request_body.parse(RerunRequest, await request.body() or b"{}")
    first = await run_in_threadpool(suites.summary, suite)
    origin = Origin("/v1/suites/{suite}/rerun", request.headers)
    rerun = await run_in_threadpool(
        suites.rerun, first.id, asked, key, origin, keep_callbacks=speaks_for(who, first.submitted_by)
    )
    response.headers["location"] = f"/v1/suites/{rerun.id}"
    return rerun
