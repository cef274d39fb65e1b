"""Finds the live runs whose workflow has ended or is gone, and gives each a new one that restores it.

A terminated workflow cannot report its end, so Temporal is asked. That costs the same however many runs live.
"""

import asyncio
from datetime import datetime, timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from faultwright.protocol.workflow import control_queue
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import workflow_sync
from faultwright.store.runs import RunRow

RPC_TIMEOUT = timedelta(seconds=5)
_LISTED = 100
_STOP_REASONS: dict[WorkflowExecutionStatus | None, str] = {
    WorkflowExecutionStatus.TERMINATED: "terminated in the Temporal UI",
    WorkflowExecutionStatus.CANCELED: "cancelled in the Temporal UI",
}


class EndedWorkflows:
    """Call both checks every second or so."""

    def __init__(self, uow: UnitOfWork, client: Client, owner: str) -> None:
        self._uow, self._client, self._owner = uow, client, owner
        self._checked_up_to = 0
        self._listed: set[tuple[str, datetime | None]] = set()

    async def check_listed(self) -> None:
        """The quick way: the workflows that Temporal lists as having last ended badly."""
        if not self._checked_up_to:
            return  # With so few live runs, `check_some` has asked about them all.
        query = (
            f"TaskQueue = '{control_queue(self._uow.database.id)}' AND WorkflowType = 'Run' AND "
            "ExecutionStatus IN ('Terminated', 'Canceled', 'Failed', 'TimedOut')"
        )
        listing = self._client.list_workflows(
            query, limit=_LISTED, page_size=_LISTED, rpc_timeout=RPC_TIMEOUT
        )
        listed = {(each.id, each.close_time) async for each in listing}
        if new := [id for id, _ in listed - self._listed]:
            await asyncio.gather(*map(self.replace_if_ended, await asyncio.to_thread(self._driven_by, new)))
        self._listed = listed

    async def check_some(self) -> None:
        """The sure way: each live run in turn. It goes on for as long as it finds ended workflows."""
        while True:
            rows, self._checked_up_to = await asyncio.to_thread(self._next_few)
            if not (any(await asyncio.gather(*map(self.replace_if_ended, rows))) and self._checked_up_to):
                return

    async def replace_if_ended(self, row: RunRow) -> bool:
        status = await workflow_status(self._client, row.workflow_id)
        if status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
            return False
        await asyncio.to_thread(
            self._replace, row, _STOP_REASONS.get(status, "its workflow is gone from Temporal")
        )
        return True

    def _driven_by(self, workflows: list[str]) -> list[RunRow]:
        with self._uow.read() as connection:
            return workflow_sync.driven_by(connection, self._owner, workflows)

    def _next_few(self) -> tuple[list[RunRow], int]:
        with self._uow.read() as connection:
            return workflow_sync.started(connection, self._owner, self._checked_up_to)

    def _replace(self, row: RunRow, reason: str) -> None:
        with self._uow.write(wake_reconciler=True) as connection:
            workflow_sync.replace(connection, row, reason)


async def workflow_status(client: Client, id: str) -> WorkflowExecutionStatus | None:
    """None if Temporal has no such workflow."""
    try:
        return (await client.get_workflow_handle(id).describe(rpc_timeout=RPC_TIMEOUT)).status
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
