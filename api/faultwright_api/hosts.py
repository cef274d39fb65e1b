"""The routes of lab hosts: who they are, and what their workers send and fetch."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, StringConstraints
from starlette.concurrency import run_in_threadpool

from faultwright.contracts import Host, Offer, Welcome
from faultwright.errors import FaultwrightError
from faultwright.evidence import DIGEST, digest_of
from faultwright_api import problems
from faultwright_api.access import Caller

router = APIRouter(tags=["hosts"])

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class HostList(BaseModel):
    hosts: list[Host]


class Digests(BaseModel):
    digests: list[Annotated[str, StringConstraints(pattern=f"^{DIGEST.pattern}$")]] = Field(max_length=1000)


@router.get("/hosts")
def list_hosts(desk: Caller) -> HostList:
    return HostList(hosts=desk.hosts())


@router.put("/hosts/{host}", responses=problems.documented(409))
def register_host(
    desk: Caller, host: Annotated[str, Path(pattern=r"^[\w.-]{1,100}$")], offer: Offer
) -> Welcome:
    """A worker says what it can do. It repeats this every few seconds, as its sign of life."""
    return desk.register(host, offer)


@router.post("/evidence/missing")
def find_missing_evidence(desk: Caller, asked: Digests) -> Digests:
    """Which of these the service does not have."""
    return Digests(digests=desk.missing(asked.digests))


@router.get("/evidence/{digest}", response_class=Response, responses={200: _BYTES})
def download_evidence(desk: Caller, digest: str) -> Response:
    """A worker fetches a run's scenario and files."""
    return Response(desk.download(digest), media_type="application/octet-stream")


@router.put("/evidence/{digest}", status_code=204, openapi_extra={"requestBody": _BYTES})
async def upload_evidence(desk: Caller, digest: str, request: Request) -> None:
    """A worker sends a capture or a report."""
    data = await request.body()
    if await run_in_threadpool(digest_of, data) != digest:
        raise FaultwrightError("the body's SHA-256 is not the digest in the path")
    await run_in_threadpool(desk.upload, data)
