"""The routes through which lab hosts register, and send and fetch evidence."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from pydantic import BaseModel, Field, StringConstraints
from starlette.concurrency import run_in_threadpool

from faultwright.errors import FaultwrightError
from faultwright.protocol.hosts import Offer, Welcome
from faultwright.records.admin import HOST_NAME, Identity
from faultwright.system.evidence import DIGEST, digest_of
from faultwright_api.auth import Who
from faultwright_api.routes.dependencies import HostsForWorker

router = APIRouter(tags=["hosts"])

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class Digests(BaseModel):
    digests: list[Annotated[str, StringConstraints(pattern=f"^{DIGEST.pattern}$")]] = Field(max_length=1000)


def require_host(who: Identity, host: str) -> None:
    if who.host not in (None, host):
        raise HTTPException(
            403, f"the token {who.name!r} speaks for the host {who.host!r}, and not for {host!r}"
        )


@router.put("/hosts/{host}")
def register_host(
    hosts: HostsForWorker, who: Who, host: Annotated[str, Path(pattern=HOST_NAME)], offer: Offer
) -> Welcome:
    """A worker says what it can do. It repeats this every few seconds, as its sign of life."""
    require_host(who, host)
    return hosts.register(host, offer)


@router.post("/evidence/missing")
def find_missing_evidence(hosts: HostsForWorker, asked: Digests) -> Digests:
    """Which of these the service does not have."""
    return Digests(digests=hosts.missing(asked.digests))


@router.get("/evidence/{digest}", response_class=Response, responses={200: _BYTES})
def download_evidence(hosts: HostsForWorker, who: Who, digest: str) -> Response:
    """A worker fetches a run's scenario and files."""
    if who.host and not hosts.may_download(who.host, digest):
        raise HTTPException(403, f"no live run of the host {who.host!r} has this evidence")
    return Response(hosts.download(digest), media_type="application/octet-stream")


@router.put("/evidence/{digest}", status_code=204, openapi_extra={"requestBody": _BYTES})
async def upload_evidence(hosts: HostsForWorker, digest: str, request: Request) -> None:
    """A worker sends a capture or a report."""
    data = await request.body()
    if await run_in_threadpool(digest_of, data) != digest:
        raise FaultwrightError("the body's SHA-256 is not the digest in the path")
    await run_in_threadpool(hosts.upload, data)
