"""The routes of rigs."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from faultwright.records.lab import Hold, Rig
from faultwright.records.requests import Line, Request, Word
from faultwright_api.routes.dependencies import RigsForOperator, RigsForViewer

router = APIRouter(prefix="/rigs", tags=["rigs"])


class RigList(BaseModel):
    rigs: list[Rig]


class QuarantineRequest(Request):
    reason: Line = "no reason was given"


class HoldRequest(Request):
    seconds: float = Field(gt=0, le=30 * 86400, description="The hold expires this long after the request.")
    id: Word | None = Field(None, description="Renew this hold.")
    within: list[Word] = Field([], max_length=100, description="The holds that a new one is nested in.")


@router.get("")
def list_rigs(rigs: RigsForViewer) -> RigList:
    return RigList(rigs=rigs.rigs())


@router.post("/{rig}/quarantine")
def quarantine_rig(rigs: RigsForOperator, rig: str, body: QuarantineRequest | None = None) -> Rig:
    """No further run starts on the rig. One that has it goes on."""
    return rigs.quarantine(rig, (body or QuarantineRequest()).reason)


@router.post("/{rig}/release")
def release_rig(rigs: RigsForOperator, rig: str) -> Rig:
    """Lift the rig's quarantine and any hold."""
    return rigs.release(rig)


@router.post("/{rig}/hold")
def hold_rig(rigs: RigsForOperator, rig: str, body: HoldRequest) -> Hold:
    """Keep the rig for runs that name this hold. Renew it until it is `granted`, and while it is needed."""
    return rigs.hold(rig, body.seconds, body.id, body.within)


@router.delete("/{rig}/hold/{hold}", status_code=204)
def end_hold(rigs: RigsForOperator, rig: str, hold: str) -> None:
    rigs.end_hold(rig, hold)
