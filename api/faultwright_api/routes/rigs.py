"""The routes of rigs and their holds."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from faultwright.records.lab import Hold, Rig
from faultwright.records.requests import Line, Request, Tags, Word
from faultwright_api.routes.dependencies import RigsForOperator, RigsForViewer

router = APIRouter(tags=["rigs"])


class RigList(BaseModel):
    rigs: list[Rig]


class QuarantineRequest(Request):
    reason: Line = "no reason was given"


class ReleaseRequest(Request):
    quarantine: str | None = Field(
        None, description="The rig's `quarantine`, as it was read. If that has changed, nothing is released."
    )
    hold: Word | None = Field(
        None, description="With `quarantine`: the id of the hold that the rig had, if any."
    )


class HoldRequest(Request):
    seconds: float = Field(gt=0, le=30 * 86400, description="The hold expires this long after the request.")
    id: Word | None = Field(None, description="Renew this hold.")
    within: list[Word] = Field([], max_length=100, description="The holds that a new one is nested in.")


class QueuedHoldRequest(Request):
    rig: Word | Tags = Field(description="A rig's name, or the tags that it must have.")
    seconds: float = Field(
        gt=0, le=30 * 86400, description="Once granted, it lasts this long after a renewal."
    )
    within: list[Word] = Field([], max_length=100, description="The holds that it is nested in.")


@router.get("/rigs")
def list_rigs(rigs: RigsForViewer, queues: bool = True) -> RigList:
    """With `queues=false`, each rig's `queue` and `hold_runs` are left empty."""
    return RigList(rigs=rigs.rigs(with_queues=queues))


@router.post("/rigs/{rig}/quarantine")
def quarantine_rig(rigs: RigsForOperator, rig: str, body: QuarantineRequest | None = None) -> Rig:
    """No further run starts on the rig. One that has it goes on."""
    return rigs.quarantine(rig, (body or QuarantineRequest()).reason)


@router.post("/rigs/{rig}/release")
def release_rig(rigs: RigsForOperator, rig: str, body: ReleaseRequest | None = None) -> Rig:
    """Lift the rig's quarantine and any hold."""
    return rigs.release(rig, (body.quarantine, body.hold) if body and body.quarantine else None)


@router.post("/rigs/{rig}/hold")
def hold_rig(rigs: RigsForOperator, rig: str, body: HoldRequest) -> Hold:
    """Keep the rig for runs that name this hold. Renew it until it is `granted`, and while it is needed."""
    return rigs.hold(rig, body.seconds, body.id, body.within)


@router.delete("/rigs/{rig}/hold/{hold}", status_code=204)
def end_hold(rigs: RigsForOperator, rig: str, hold: str) -> None:
    """A granted hold stays until the runs that name it have ended."""
    rigs.end_hold(rig, hold)


@router.post("/holds")
def queue_hold(rigs: RigsForOperator, body: QueuedHoldRequest) -> Hold:
    """Wait in turn for a rig. Renew the hold at least every 15 s until it is `granted`."""
    if isinstance(body.rig, Tags):
        return rigs.queue_hold(body.seconds, tags=body.rig.tags, within=body.within)
    return rigs.queue_hold(body.seconds, rig=body.rig, within=body.within)


@router.post("/holds/{hold}/renew")
def renew_hold(rigs: RigsForOperator, hold: str) -> Hold:
    """Keep the hold's place in the queue or, once it is granted, its rig."""
    return rigs.renew_hold(hold)


@router.delete("/holds/{hold}", status_code=204)
def end_queued_hold(rigs: RigsForOperator, hold: str) -> None:
    """Leave the queue. A granted hold stays until the runs that name it have ended."""
    rigs.end_hold(None, hold)
