"""The resources that a route can take as a parameter.

Each name gives a resource and the lowest role that may use it, so no route gets one without a check.
"""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Header, Request

from faultwright.records.admin import Role
from faultwright.service.history.histories import Histories
from faultwright.service.lab.hosts import Hosts
from faultwright.service.lab.rigs import Rigs
from faultwright.service.resources import Resources
from faultwright.service.runs import Runs
from faultwright.service.schedules import Schedules
from faultwright.service.suites import Suites
from faultwright.service.tokens import Tokens
from faultwright.service.webhooks import Webhooks
from faultwright_api.auth import Who, acts_as, authorize


def requires(role: Role, pick: Callable[[Resources], object]) -> object:
    async def resource(request: Request, who: Who) -> object:
        authorize(request, who, role)
        resources: Resources = request.app.state.resources
        return pick(resources.acting_as(who.name, operator=acts_as(who, "operator")))

    return Depends(resource)


async def _unquoted(
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> str | None:
    return (idempotency_key or "").removeprefix('"').removesuffix('"') or None


IdempotencyKey = Annotated[str | None, Depends(_unquoted)]
RunsForViewer = Annotated[Runs, requires("viewer", lambda resources: resources.runs)]
RunsForSubmitter = Annotated[Runs, requires("submitter", lambda resources: resources.runs)]
RunsForOperator = Annotated[Runs, requires("operator", lambda resources: resources.runs)]
SuitesForViewer = Annotated[Suites, requires("viewer", lambda resources: resources.suites)]
SuitesForSubmitter = Annotated[Suites, requires("submitter", lambda resources: resources.suites)]
HistoriesForViewer = Annotated[Histories, requires("viewer", lambda resources: resources.histories)]
RigsForViewer = Annotated[Rigs, requires("viewer", lambda resources: resources.rigs)]
RigsForOperator = Annotated[Rigs, requires("operator", lambda resources: resources.rigs)]
HostsForWorker = Annotated[Hosts, requires("worker", lambda resources: resources.hosts)]
TokensForAdmin = Annotated[Tokens, requires("admin", lambda resources: resources.tokens)]
WebhooksForOperator = Annotated[Webhooks, requires("operator", lambda resources: resources.webhooks)]
WebhooksForAdmin = Annotated[Webhooks, requires("admin", lambda resources: resources.webhooks)]
SchedulesForViewer = Annotated[Schedules, requires("viewer", lambda resources: resources.schedules)]
SchedulesForOperator = Annotated[Schedules, requires("operator", lambda resources: resources.schedules)]
