"""The routes of the output of rigs' commands."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel

from faultwright.protocol.output import OutputChunk, OutputPage
from faultwright.records.admin import HOST_NAME
from faultwright.service.lab.output import Outputs
from faultwright_api.auth import Who
from faultwright_api.routes.dependencies import HostsForWorker, RunsForViewer
from faultwright_api.routes.hosts import require_host

router = APIRouter(tags=["runs"])


class OutputReached(BaseModel):
    end: int


@router.get("/runs/{run}/output")
def get_output(
    runs: RunsForViewer, run: str, after: Annotated[str, Query(pattern="^e?[0-9]{0,9}$")] = ""
) -> OutputPage:
    """What the rig's commands have printed, redacted, a page at a time. `after` is the last page's `next`."""
    return Outputs(runs).output(run, after)


@router.post("/hosts/{host}/runs/{run}/output")
def send_output(
    hosts: HostsForWorker,
    who: Who,
    host: Annotated[str, Path(pattern=HOST_NAME)],
    run: str,
    chunk: OutputChunk,
) -> OutputReached:
    """A worker sends more of a run's output. The answer says where its next chunk must start."""
    require_host(who, host)
    return OutputReached(end=hosts.send_output(host, run, chunk))
