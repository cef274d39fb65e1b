"""The routes of tokens, webhooks and schedules."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from faultwright.records.admin import (
    Delivery,
    DeliveryFilter,
    DeliveryPage,
    Identity,
    RotationRequest,
    Schedule,
    ScheduleRequest,
    Subscription,
    SubscriptionRequest,
    Token,
    TokenRequest,
)
from faultwright.service.admin import Admin as Office
from faultwright_api import request_body
from faultwright_api.auth import Admin, Operator, Viewer, Who

router = APIRouter()


class TokenList(BaseModel):
    tokens: list[Token]


class SubscriptionList(BaseModel):
    webhooks: list[Subscription]


class ScheduleList(BaseModel):
    schedules: list[Schedule]


@router.get("/whoami", tags=["tokens"])
async def who_am_i(who: Who) -> Identity:
    """The name and the role of the token that was sent."""
    return who


@router.post("/tokens", status_code=201, tags=["tokens"])
def create_token(desk: Admin, body: TokenRequest) -> Token:
    """The token itself is in this answer alone."""
    return Office(desk).create_token(body)


@router.get("/tokens", tags=["tokens"])
def list_tokens(desk: Admin) -> TokenList:
    return TokenList(tokens=Office(desk).tokens())


@router.delete("/tokens/{name}", tags=["tokens"])
def revoke_token(desk: Admin, name: str) -> Token:
    return Office(desk).revoke_token(name)


@router.post("/webhooks", status_code=201, tags=["webhooks"])
def subscribe(desk: Admin, body: SubscriptionRequest) -> Subscription:
    """Receive these events of every run and rig. The signing secret is in this answer alone."""
    return Office(desk).subscribe(body)


@router.get("/webhooks", tags=["webhooks"])
def list_subscriptions(desk: Operator) -> SubscriptionList:
    return SubscriptionList(webhooks=Office(desk).subscriptions())


@router.post("/webhooks/{subscription}/rotate", tags=["webhooks"])
def rotate_secret(desk: Admin, subscription: str, body: RotationRequest | None = None) -> Subscription:
    return Office(desk).rotate(subscription, (body or RotationRequest()).overlap)


@router.delete("/webhooks/{subscription}", status_code=204, tags=["webhooks"])
def unsubscribe(desk: Admin, subscription: str) -> None:
    Office(desk).unsubscribe(subscription)


@router.get("/deliveries", tags=["webhooks"])
def list_deliveries(desk: Operator, wanted: Annotated[DeliveryFilter, Query()]) -> DeliveryPage:
    """The log of webhooks, newest first."""
    return Office(desk).deliveries(wanted)


@router.post("/deliveries/{delivery}/redeliver", status_code=202, tags=["webhooks"])
def redeliver(desk: Operator, delivery: str) -> Delivery:
    """Send it again now, under the same `webhook-id`."""
    return Office(desk).redeliver(delivery)


@router.post(
    "/schedules",
    status_code=201,
    tags=["schedules"],
    openapi_extra={"requestBody": request_body.json_body(ScheduleRequest)},
)
async def create_schedule(desk: Operator, request: Request) -> Schedule:
    """Start a run at set times. A time at which the last one is still going is skipped."""
    body = await request.body()
    return await run_in_threadpool(lambda: Office(desk).schedule(request_body.parse(ScheduleRequest, body)))


@router.get("/schedules", tags=["schedules"])
def list_schedules(desk: Viewer) -> ScheduleList:
    return ScheduleList(schedules=Office(desk).schedules())


@router.delete("/schedules/{name}", status_code=204, tags=["schedules"])
def remove_schedule(desk: Operator, name: str) -> None:
    """Runs that it has started go on."""
    Office(desk).unschedule(name)
