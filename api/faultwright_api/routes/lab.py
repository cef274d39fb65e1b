"""The routes that sum up the lab."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query

from faultwright.records.lab import LabOverview, RigQueue
from faultwright.records.requests import Cursor
from faultwright.service.overview import Overview
from faultwright_api.routes.dependencies import requires

router = APIRouter()

OverviewForViewer = Annotated[
    Overview, requires("viewer", lambda resources: Overview(resources.runs, resources.rigs))
]


@router.get("/lab", tags=["lab"])
def get_lab(overview: OverviewForViewer, hours: Annotated[int, Query(ge=1, le=31 * 24)] = 24) -> LabOverview:
    """What needs a person, what is running, and what did not pass in the last so many hours."""
    return overview.lab(timedelta(hours=hours))


@router.get("/rigs/{rig}/queue", tags=["rigs"])
def get_rig_queue(
    overview: OverviewForViewer,
    rig: str,
    cursor: Annotated[Cursor, Query()] = "0",
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> RigQueue:
    """The rig, the run that has it, and a page of the runs that wait for it, in order."""
    return overview.queue(rig, int(cursor), limit)
