"""Finds the finished runs whose history Temporal no longer has, so that the API stops linking to it."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from faultwright.service.runs import SERVICE
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import workflow_sync
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright_worker.control.ended_workflows import RPC_TIMEOUT, workflow_status

_PAGE = 100
_EXPIRE_EVERY, _SEARCH_EVERY = 10, 600
"""Seconds. The search reads every run that has a link, and asks Temporal about each."""
_MARGIN = timedelta(minutes=1)
"""A link goes this long before its history may, which leaves time for the next look."""


class LostHistories:
    """Expiry follows from the retention. A history that is lost in another way must be searched for."""

    def __init__(self, uow: UnitOfWork, client: Client) -> None:
        self._uow, self._client = uow, client
        self._unchecked: list[RunRow] = []
        self._expired_up_to: datetime | None = None
        self._next_expiry = self._next_search = 0.0

    async def check_some(self) -> None:
        """Call it every second. While nothing is lost, that asks Temporal about one page of runs at most."""
        if time.monotonic() >= self._next_expiry:
            await self._forget_expired()
            self._next_expiry = time.monotonic() + _EXPIRE_EVERY
        if not self._unchecked and time.monotonic() >= self._next_search:
            self._unchecked = await asyncio.to_thread(self._linked, now())
            self._next_search = time.monotonic() + _SEARCH_EVERY
        while page := self._unchecked[:_PAGE]:
            if lost := await self._lost_among(page):
                await asyncio.to_thread(self._forget, lost)
            del self._unchecked[:_PAGE]
            if not lost:
                return

    async def _forget_expired(self) -> None:
        request = DescribeNamespaceRequest(namespace=self._client.namespace)
        namespace = await self._client.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)
        limit = now() - namespace.config.workflow_execution_retention_ttl.ToTimedelta() + _MARGIN
        await asyncio.to_thread(lambda: self._forget(self._linked(limit)))
        # A run that has yet to finish must not be skipped, however short the retention is.
        self._expired_up_to = min(limit, now() - _MARGIN)

    def _linked(self, up_to: datetime) -> list[RunRow]:
        with self._uow.read() as connection:
            return workflow_sync.finished(connection, SERVICE, self._expired_up_to, up_to)

    async def _lost_among(self, page: Sequence[RunRow]) -> list[RunRow]:
        """Temporal's list can lag, so a workflow that it lacks is also asked for by its id."""
        ids = ", ".join(f"'{row.workflow_id}'" for row in page)
        listing = self._client.list_workflows(f"WorkflowId IN ({ids})", rpc_timeout=RPC_TIMEOUT)
        listed = {each.id async for each in listing}
        return [
            row
            for row in page
            if row.workflow_id not in listed and await workflow_status(self._client, row.workflow_id) is None
        ]

    def _forget(self, rows: Sequence[RunRow]) -> None:
        for start in range(0, len(rows), _PAGE):
            with self._uow.write() as connection:
                workflow_sync.forget(connection, rows[start : start + _PAGE])
