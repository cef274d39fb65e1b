"""Makes Temporal do what the database says. Any number of these may run, and each may die at any point."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from faultwright.errors import explain
from faultwright.protocol.ui_text import plain
from faultwright.protocol.workflow import RunWorkflowInput, control_queue
from faultwright.service import deadlines
from faultwright.service.notifier import WORK
from faultwright.service.runs import SERVICE, Desk
from faultwright.service.scheduler import Scheduler
from faultwright.store import webhook_outbox, workflow_sync
from faultwright.store.database import lock_rigs
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.wording import clip

_log = logging.getLogger(__name__)

_RPC = timedelta(seconds=5)
_PATROL_EVERY = 1
_GONE: dict[WorkflowExecutionStatus | None, str] = {
    WorkflowExecutionStatus.TERMINATED: "terminated in the Temporal UI",
    WorkflowExecutionStatus.CANCELED: "cancelled in the Temporal UI",
}


@dataclass(frozen=True)
class _Chores:
    unstarted: list[RunRow]
    needing_signal: list[RunRow]
    deliveries: list[str]


class Reconciler:
    """It touches only the rows of its desk's owner."""

    def __init__(self, desk: Desk, client: Client, host_timeout: float, rig_host_timeout: float) -> None:
        self._desk, self._client = desk, client
        self._patience = timedelta(seconds=host_timeout), timedelta(seconds=rig_host_timeout)
        self._listening_since = self._last_pass = now()
        self._signalled: dict[str, float] = {}
        self._patrolled_to = 0
        self._problems: dict[object, str] = {}

    async def run(self, *chores: Callable[[], Awaitable[None]]) -> None:
        """`chores` are done every second too."""

        async def keep_at(chore: Callable[[], Awaitable[None]]) -> None:
            while True:
                await self._surviving(chore)
                await asyncio.sleep(_PATROL_EVERY)

        async with asyncio.TaskGroup() as group:
            for chore in (self._patrol, *chores):
                group.create_task(keep_at(chore))
            with self._desk.notifier.subscribe_async(WORK) as rung:
                while True:
                    began = time.monotonic()
                    await self._surviving(self._pass)
                    # Under load, passes take at most half of the time and each does more.
                    pause = min(time.monotonic() - began, 0.5)
                    await asyncio.gather(rung(), asyncio.sleep(pause))

    async def _surviving(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
            self._problems.pop(work, None)
        except Exception as error:
            if self._problems.get(work) != (problem := explain(error)):
                _log.warning("Reconciling failed, and is tried again: %s", problem)
            self._problems[work] = problem

    async def _pass(self) -> None:
        chores = await asyncio.to_thread(self._look)
        clock = time.monotonic()
        self._signalled = {run: at for run, at in self._signalled.items() if clock - at < 1}
        await asyncio.gather(
            *(
                self._start("Run", RunWorkflowInput(run=row.id), row.workflow_id, row.name)
                for row in chores.unstarted
            ),
            *(
                self._start("Webhook", each, f"webhook-{each.replace('/', '-')}", "deliver a webhook")
                for each in chores.deliveries
            ),
            *map(self._wake, chores.needing_signal),
        )
        if chores.unstarted or chores.deliveries:
            await asyncio.to_thread(self._mark_started, chores)

    def _look(self) -> _Chores:
        desk, database = self._desk, self._desk.database
        with database.read() as connection:
            if now() - self._last_pass > timedelta(seconds=10):
                self._listening_since = now()  # Hosts could not be heard meanwhile.
            self._last_pass = now()
            overdue = deadlines.overdue(connection, desk.owner)
            stranded = deadlines.stranded(connection, desk.owner, *self._patience, self._listening_since)
            queued = workflow_sync.any_queued(connection, desk.owner)
        for run in overdue:
            with desk.writing() as connection:
                deadlines.expire(connection, run)
        for run, patience in stranded.items():
            with desk.writing() as connection:
                deadlines.abandon(connection, run, patience)
        if queued:
            with desk.writing() as connection:
                Scheduler(connection, desk.owner, database.id, desk.interrupted).place_all(
                    patient=desk.owner == SERVICE
                )
        with database.read() as connection:
            return _Chores(
                workflow_sync.unstarted(connection, desk.owner),
                workflow_sync.needing_signal(connection, desk.owner),
                webhook_outbox.unstarted(connection) if desk.owner == SERVICE else [],
            )

    def _mark_started(self, chores: _Chores) -> None:
        with self._desk.database.write() as connection:
            lock_rigs(connection)  # A dispatcher locks the same rows, in the order of their priority.
            for row in chores.unstarted:
                workflow_sync.mark_started(connection, row)
            for delivery in chores.deliveries:
                webhook_outbox.mark_started(connection, delivery)
        self._desk.notifier.notify(WORK)

    async def _start(self, kind: str, argument: object, id: str, summary: str) -> None:
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                kind,
                argument,
                id=id,
                task_queue=control_queue(self._desk.database.id),
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                static_summary=plain(clip(" ".join(summary.split()), 150)),
                task_timeout=timedelta(seconds=5),
                rpc_timeout=_RPC,
            )

    async def _wake(self, row: RunRow) -> None:
        # The same news is signalled again only if the workflow has not looked for a while.
        news = f"{row.workflow_id} {row.job is None} {row.stop} {row.decision} {row.abandoned}"
        if news not in self._signalled:
            self._signalled[news] = time.monotonic()
            try:
                await self._client.get_workflow_handle(row.workflow_id).signal("wake", rpc_timeout=_RPC)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                await self._check(row)

    async def _patrol(self) -> None:
        """A terminate runs no code, so it is found by asking. A few workflows are asked each time."""

        def next_few() -> list[RunRow]:
            with self._desk.database.read() as connection:
                return workflow_sync.started(connection, self._desk.owner, self._patrolled_to)

        rows = await asyncio.to_thread(next_few)
        self._patrolled_to = rows[-1].seq if len(rows) == workflow_sync.PATROL else 0
        await asyncio.gather(*map(self._check, rows))

    async def _check(self, row: RunRow) -> None:
        try:
            status = (
                await self._client.get_workflow_handle(row.workflow_id).describe(rpc_timeout=_RPC)
            ).status
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            status = None
        if status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
            return
        reason = _GONE.get(status, "its workflow is gone from Temporal")

        def close() -> None:
            with self._desk.writing() as connection:
                workflow_sync.replace(connection, row, reason)

        await asyncio.to_thread(close)
        self._desk.notifier.notify(WORK)
