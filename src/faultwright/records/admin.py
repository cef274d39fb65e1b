"""What an operator manages: tokens, sign-ins, webhook subscriptions, deliveries and schedules."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from faultwright.records.events import Outcome
from faultwright.records.requests import LabelKey, LabelValue, Line, Request, Submission, Word
from faultwright.records.suite_requests import SuiteRequest
from faultwright.records.wire import Wire
from faultwright.syntax.fields import Duration

Role = Literal["viewer", "submitter", "operator", "worker", "admin"]
FirstEventType = Literal["run.finished", "run.waiting", "rig.quarantined"]
"""A client or replica of the first release fails on a subscription whose `events` has any other."""
EventType = Literal[FirstEventType, "suite.finished", "host.offline", "host.online"]
Format = Literal["standard", "slack", "teams"]
Handle = Annotated[str, StringConstraints(pattern=r"^\w[\w.@-]{0,99}$")]
HOST_NAME = r"^[\w.-]{1,100}$"
_YEAR = 366 * 86400

ADMIN = "admin"
"""The name of `FAULTWRIGHT_ADMIN_TOKEN`."""


class Identity(Wire):
    name: str
    role: Role
    host: str | None = None


class Token(Identity):
    """`token` is given once, when it is made. Only its hash is kept."""

    created_by: str
    created_at: datetime
    revoked_at: datetime | None = None
    token: str | None = None


class SignInRequest(Request):
    once: bool = Field(False, description="Ask for a code, which does nothing but sign in, once and soon.")


class SignIn(Wire):
    """`secret` is sent as a token is, and acts under the name of the token that it came from."""

    secret: str
    expires_at: datetime

    def address(self, service: str) -> str:
        """For a code. A browser sends no fragment, so no server's log gets it."""
        return f"{service.rstrip('/')}/#sign-in={self.secret}"


class TokenRequest(Request):
    name: Handle
    role: Role
    host: Handle | None = Field(
        None, description="For a worker: the host that it speaks for. Default: its name."
    )

    @model_validator(mode="after")
    def _only_workers_have_hosts(self) -> Self:
        if self.host and self.role != "worker":
            raise ValueError("only a worker's token has a host")
        if self.role == "worker" and "@" in (self.host or self.name):
            raise ValueError("a host's name has only letters, digits, '_', '.' and '-'")
        return self


class Subscription(Wire):
    """`secret` is given once, when it is made or rotated. `disabled` says why nothing more is sent.

    `all_events` has every type that it takes, and `events` only the three that every client knows.
    A `url` that is a credential is masked.
    """

    id: str
    url: str
    events: list[FirstEventType]
    all_events: list[str] = []
    format: str = "standard"
    outcomes: list[str] = []
    labels: dict[str, str | None] = {}
    created_by: str
    created_at: datetime
    disabled: str | None = None
    old_secret_until: datetime | None = None
    secret: str | None = None


class SubscriptionRequest(Request):
    url: Line
    format: Format | None = Field(
        None, description="Default: `slack` for the URL of a Slack channel, and otherwise `standard`."
    )
    events: Annotated[list[EventType], Field(min_length=1, max_length=6)] | None = Field(
        None, description="Default: all for `slack` and `teams`, and otherwise those of runs and rigs."
    )
    outcomes: list[Outcome] = Field(
        [], max_length=3, description="Only runs and suites that end so. `failed` leaves out `incomplete`."
    )
    labels: dict[LabelKey, LabelValue | None] = Field(
        {}, max_length=16, description="Only runs and suites with all of these. `null` is any value."
    )


class RotationRequest(Request):
    overlap: Annotated[Duration, Field(le=_YEAR)] = Field(
        86400, description="For how long deliveries are signed with the old secret too."
    )


class Attempt(Wire):
    at: datetime
    result: str


class Delivery(Wire):
    """`id` is the `webhook-id` of every attempt. `state` is `pending`, `delivered` or `failed`."""

    id: str
    type: str
    url: str
    state: str
    run: str | None = None
    suite: str | None = None
    subscription: str | None = None
    created_at: datetime
    attempts: list[Attempt]


class DeliveryPage(Wire):
    deliveries: list[Delivery]
    next: str | None = None


class DeliveryFilter(Request):
    run: Word | None = None
    suite: Word | None = Field(None, description="The suite's own message, and not those of its runs.")
    subscription: Word | None = None
    state: Literal["pending", "delivered", "failed"] | None = None
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")] | None = None
    limit: int = Field(50, ge=1, le=500)


class Timing(Request):
    name: Handle
    cron: Word | None = Field(None, description="Five fields, such as `0 2 * * *` for 02:00 each night.")
    every: Annotated[Duration, Field(ge=1, le=_YEAR, multiple_of=1)] | None = Field(
        None, description="An interval, such as `6h`."
    )
    timezone: Word = Field("UTC", description="The zone in which `cron` is read.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either 'cron' or 'every'")
        return self


class ScheduleRequest(Timing):
    run: Submission | None = Field(None, description="What `POST /v1/runs` would take.")
    suite: SuiteRequest | None = Field(None, description="What `POST /v1/suites` would take.")

    @model_validator(mode="after")
    def _one_thing_to_start(self) -> Self:
        if (self.run is None) == (self.suite is None):
            raise ValueError("give either 'run' or 'suite'")
        return self


class Schedule(Wire):
    """`skipped` counts the times at which the last run or suite had not finished.

    `problem` is why it cannot start one.
    """

    name: str
    scenario: str
    cron: str | None = None
    every: float | None = None
    timezone: str
    created_by: str
    created_at: datetime
    next_at: datetime | None = None
    last_run: str | None = None
    last_suite: str | None = None
    suite_runs: int | None = None
    """If it starts a suite, how many runs that has. `scenario` is then the suite's name."""
    skipped: int = 0
    problem: str | None = None
