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
from faultwright_api import request_body
from faultwright_api.auth import Who
from faultwright_api.routes.dependencies import (
    SchedulesForOperator,
    SchedulesForViewer,
    TokensForAdmin,
    WebhooksForAdmin,
    WebhooksForOperator,
)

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
def create_token(tokens: TokensForAdmin, body: TokenRequest) -> Token:
    """The token itself is in this answer alone."""
    return tokens.create_token(body)


@router.get("/tokens", tags=["tokens"])
def list_tokens(tokens: TokensForAdmin) -> TokenList:
    return TokenList(tokens=tokens.tokens())


@router.delete("/tokens/{name}", tags=["tokens"])
def revoke_token(tokens: TokensForAdmin, name: str) -> Token:
    return tokens.revoke_token(name)


@router.post("/webhooks", status_code=201, tags=["webhooks"])
def subscribe(webhooks: WebhooksForAdmin, body: SubscriptionRequest) -> Subscription:
    """Receive these events of every run and rig. The signing secret is in this answer alone."""
    return webhooks.subscribe(body)


@router.get("/webhooks", tags=["webhooks"])
def list_subscriptions(webhooks: WebhooksForOperator) -> SubscriptionList:
    return SubscriptionList(webhooks=webhooks.subscriptions())


@router.post("/webhooks/{subscription}/rotate", tags=["webhooks"])
def rotate_secret(
    webhooks: WebhooksForAdmin, subscription: str, body: RotationRequest | None = None
) -> Subscription:
    return webhooks.rotate(subscription, (body or RotationRequest()).overlap)


@router.delete("/webhooks/{subscription}", status_code=204, tags=["webhooks"])
def unsubscribe(webhooks: WebhooksForAdmin, subscription: str) -> None:
    webhooks.unsubscribe(subscription)


@router.get("/deliveries", tags=["webhooks"])
def list_deliveries(
    webhooks: WebhooksForOperator, wanted: Annotated[DeliveryFilter, Query()]
) -> DeliveryPage:
    """The log of webhooks, newest first."""
    return webhooks.deliveries(wanted)


@router.post("/deliveries/{delivery}/redeliver", status_code=202, tags=["webhooks"])
def redeliver(webhooks: WebhooksForOperator, delivery: str) -> Delivery:
    """Send it again now, under the same `webhook-id`."""
    return webhooks.redeliver(delivery)


@router.post(
    "/schedules",
    status_code=201,
    tags=["schedules"],
    openapi_extra={"requestBody": request_body.json_body(ScheduleRequest)},
)
async def create_schedule(schedules: SchedulesForOperator, request: Request) -> Schedule:
    """Start a run or a suite at set times. A time at which the last one is still going is skipped."""
    body = await request.body()
    return await run_in_threadpool(lambda: schedules.schedule(request_body.parse(ScheduleRequest, body)))


@router.get("/schedules", tags=["schedules"])
def list_schedules(schedules: SchedulesForViewer) -> ScheduleList:
    return ScheduleList(schedules=schedules.schedules())


@router.delete("/schedules/{name}", status_code=204, tags=["schedules"])
def remove_schedule(schedules: SchedulesForOperator, name: str) -> None:
    """Runs that it has started go on."""
    schedules.unschedule(name)
