"""The routes of runs."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from faultwright.protocol.service import DEFAULT_PAUSE, stored_bundle
from faultwright.records import requests
from faultwright.records.admin import Identity
from faultwright.records.events import Answer
from faultwright.records.run import Run, RunPage, RunSummary
from faultwright.reports import junit
from faultwright.service.reruns import rerun
from faultwright.service.runs import Runs
from faultwright.syntax.fields import Duration
from faultwright.telemetry.base import Origin
from faultwright_api import request_body
from faultwright_api.auth import Who, acts_as, speaks_for
from faultwright_api.routes.dependencies import (
    IdempotencyKey,
    RunsForOperator,
    RunsForSubmitter,
    RunsForViewer,
)
from faultwright_api.routes.waiting import Wait, until_finished

router = APIRouter(prefix="/runs", tags=["runs"])


class DecisionRequest(requests.Request):
    decision: Answer
    note: requests.Line | None = None
    question: requests.Line | None = None
    """The `key` of the question that was read. If the run has moved on to another, the answer is refused."""


class PauseRequest(requests.Request):
    length: Duration = Field(DEFAULT_PAUSE, alias="for", description="How long it may last: from 1s to 24h.")


class PriorityRequest(requests.Request):
    priority: int = Field(ge=-1_000_000, le=1_000_000, description="Higher goes first.")


def _check_own(runs: Runs, who: Identity, run: str, verb: str) -> None:
    if not acts_as(who, "operator") and runs.summary(run).submitted_by != who.name:
        raise HTTPException(403, f"a submitter may {verb} only its own runs. This needs the role operator")


def _whole_id(runs: RunsForViewer, run: str) -> str:
    return runs.summary(run).id


IfPause = Annotated[
    requests.SeenPause,
    Query(
        description="The `paused.until` that was read, or `none`. A run with another pause is not changed."
    ),
]
RunId = Annotated[str, Depends(_whole_id)]


@router.post("", status_code=202, openapi_extra={"requestBody": request_body.REQUEST_BODY})
async def submit_run(
    runs: RunsForSubmitter, request: Request, response: Response, key: IdempotencyKey
) -> Run:
    """Start a run. A repeat with the same `Idempotency-Key` gives the first run."""
    bundle, options = await request_body.read(request)
    run = await run_in_threadpool(runs.submit, bundle, options, key, Origin("/v1/runs", request.headers))
    response.headers["location"] = f"/v1/runs/{run.id}"
    return run


@router.get("")
def list_runs(runs: RunsForViewer, wanted: Annotated[requests.RunFilter, Query()]) -> RunPage:
    """Newest first."""
    return runs.runs(wanted)


@router.get("/{run}")
async def get_run(runs: RunsForViewer, request: Request, run: str, wait: Wait = 0) -> Run:
    """With `wait`, the answer comes once the run has finished, or after that many seconds."""
    return await run_in_threadpool(runs.run, await until_finished(runs, run, wait, request))


@router.get("/{run}/summary")
def get_run_summary(runs: RunsForViewer, run: str) -> RunSummary:
    """The run as a list has it, without its phases and other records."""
    return runs.summary(run)


@router.get("/{run}/events", response_class=EventSourceResponse)
async def follow_run(
    runs: RunsForViewer, id: RunId, last_event_id: Annotated[int, Header(ge=0, lt=2**63)] = 0
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events from the run's start, or after `Last-Event-ID`. The stream ends with the run."""
    after, ended = last_event_id, False
    with runs.subscribe_async(id) as changed:
        while not ended:
            found, ended = await run_in_threadpool(runs.events, id, after)
            for after, event in found:
                # Escaped to ASCII, because some readers break lines at U+2028 too.
                data = event.model_dump_json(exclude_defaults=True, ensure_ascii=True)
                yield ServerSentEvent(raw_data=data, event=event.type, id=str(after))
            if not (found or ended):
                await changed()


@router.get(
    "/{run}/report.xml", response_class=Response, responses={200: {"content": {"application/xml": {}}}}
)
def get_junit_report(runs: RunsForViewer, run: str) -> Response:
    """JUnit XML. A run that has not finished is reported as an error."""
    return Response(junit.render([runs.run(run)]), media_type="application/xml")


@router.get(
    "/{run}/evidence/{digest}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def get_evidence(runs: RunsForViewer, run: str, digest: str) -> Response:
    """One of the files in the run's `evidence`, by its SHA-256."""
    data = runs.evidence(run, digest.removeprefix("sha256:"))
    return Response(
        data, media_type="application/octet-stream", headers={"x-content-type-options": "nosniff"}
    )


@router.post("/{run}/cancel", status_code=202)
def cancel_run(runs: RunsForSubmitter, who: Who, run: str, if_pause: IfPause = None) -> Run:
    """The run restores its substrate and ends `incomplete`. One that has finished stays as it is."""
    _check_own(runs, who, run, "cancel")
    return runs.cancel(run, if_pause=if_pause)


@router.post("/{run}/pause", status_code=202)
def pause_run(
    runs: RunsForSubmitter, who: Who, run: str, body: PauseRequest | None = None, if_pause: IfPause = None
) -> Run:
    """Hold the run before its next step. The rig may be touched once `paused.held` is true.

    A repeat gives the pause a new end. One that runs out stops the run, and quarantines its rig.
    """
    _check_own(runs, who, run, "pause")
    seconds = body.length if body else DEFAULT_PAUSE
    return runs.pause(run, seconds, overrule=acts_as(who, "operator"), if_pause=if_pause)


@router.post("/{run}/unpause", status_code=202)
def unpause_run(runs: RunsForSubmitter, who: Who, run: str, if_pause: IfPause = None) -> Run:
    """Let a paused run go on. A live run that has no pause stays as it is."""
    _check_own(runs, who, run, "unpause")
    return runs.unpause(run, overrule=acts_as(who, "operator"), if_pause=if_pause)


@router.post("/{run}/priority")
def prioritize_run(runs: RunsForSubmitter, who: Who, run: str, body: PriorityRequest) -> Run:
    """Give a queued run a new place. A submitter may give its own runs any priority, as when it submits."""
    _check_own(runs, who, run, "reorder")
    return runs.prioritize(run, body.priority)


@router.post("/{run}/decision")
def decide_run(
    runs: RunsForSubmitter, who: Who, run: str, body: DecisionRequest, if_pause: IfPause = None
) -> Run:
    """Answer a waiting run's `question`. A submitter may answer only a `mismatch` of its own run."""
    _check_own(runs, who, run, "answer")
    any_kind = acts_as(who, "operator")
    return runs.decide(run, body.decision, body.note, body.question, any_kind=any_kind, if_pause=if_pause)


@router.post("/{run}/rejudge", status_code=202)
def rejudge_run(runs: RunsForSubmitter, request: Request, run: str) -> Run:
    """Grade the run's captures again, as a new run.

    To edit the scenario, POST it to `/v1/runs` with `rejudge`.
    """
    found = runs.run(run)
    options = requests.RunOptions(rejudge=found.id, labels=found.labels)
    origin = Origin("/v1/runs/{run}/rejudge", request.headers)
    return runs.submit(stored_bundle(runs, found), options, origin=origin)


@router.post("/{run}/rerun", status_code=202)
def rerun_run(
    runs: RunsForSubmitter, who: Who, request: Request, response: Response, run: str, key: IdempotencyKey
) -> Run:
    """Repeat a finished run from its stored inputs, as a new run. That injects its faults anew."""
    origin = Origin("/v1/runs/{run}/rerun", request.headers)
    again = rerun(runs, run, key, origin, keep_callback=speaks_for(who, runs.summary(run).submitted_by))
    response.headers["location"] = f"/v1/runs/{again.id}"
    return again


@router.post("/{run}/rulings")
def adjudicate_run(runs: RunsForOperator, run: str, body: requests.RulingRequest) -> Run:
    """Record a person's ruling on a mismatch. The run's outcome never changes."""
    return runs.adjudicate(run, body)
