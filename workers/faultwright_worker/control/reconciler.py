"""Starts and signals workflows so that Temporal follows the database.

Any number of reconcilers may run at once, and each may be killed at any point.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from faultwright.errors import explain
from faultwright.protocol.ui_text import plain
from faultwright.protocol.workflow import RunWorkflowInput, control_queue
from faultwright.service.notifier import RECONCILER
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import deadlines
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.service.scheduling.unchanged_waits import UnchangedWaits
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs, scheduling, webhook_outbox, workflow_sync
from faultwright.store.database import lock_rigs
from faultwright.store.runs import RunRow
from faultwright.system.clock import now
from faultwright.wording import clip
from faultwright_worker.control.ended_workflows import RPC_TIMEOUT, EndedWorkflows

_log = logging.getLogger(__name__)

Task = Callable[[], Awaitable[None]]

_REPEAT_SECONDS = 1
_LONGEST_SIGNAL_PAUSE = 30


@dataclass(frozen=True)
class _PendingCalls:
    """What Temporal has yet to be told."""

    unstarted: list[RunRow]
    needing_signal: list[RunRow]
    deliveries: list[str]


class Reconciler:
    """Handles the runs of one owner. `is_interrupted` says whether an owner's process has died."""

    def __init__(
        self,
        uow: UnitOfWork,
        client: Client,
        owner: str,
        is_interrupted: Callable[[str], bool],
        *,
        host_timeout: float,
        rig_host_timeout: float,
    ) -> None:
        self._uow, self._client, self._owner, self._is_interrupted = uow, client, owner, is_interrupted
        self._host_timeouts = timedelta(seconds=host_timeout), timedelta(seconds=rig_host_timeout)
        self._listening_since = self._last_pass = now()
        self._signalled: dict[str, tuple[float, float]] = {}
        """For each change that a workflow has yet to read: when it was signalled first, and when last."""
        self._ended, self._unchanged = EndedWorkflows(uow, client, owner), UnchangedWaits()
        self._problems: dict[object, str] = {}

    async def run(self, at_start: Sequence[Task] = (), maintenance: Sequence[Task] = ()) -> None:
        """Reconcile until cancelled.

        Beside that, try each of `at_start` until it succeeds, and run each of `maintenance` every second.
        """

        async def finish(task: Task) -> None:
            while True:
                if await self._log_failure(task):
                    return
                await asyncio.sleep(_REPEAT_SECONDS)

        async def repeat(task: Task) -> None:
            while True:
                await self._log_failure(task)
                await asyncio.sleep(_REPEAT_SECONDS)

        async with asyncio.TaskGroup() as group:
            for task in at_start:
                group.create_task(finish(task))
            for task in (self._ended.check_listed, self._ended.check_some, *maintenance):
                group.create_task(repeat(task))
            with self._uow.notifier.subscribe_async(RECONCILER) as woken:
                while True:
                    began = time.monotonic()
                    await self._log_failure(self._reconcile)
                    # Pause for as long as the pass took. Under load, passes then use at most half of
                    # the time, and each one handles more runs.
                    pause = min(time.monotonic() - began, 0.5)
                    await asyncio.gather(woken(), asyncio.sleep(pause))

    async def _log_failure(self, task: Task) -> bool:
        """Run the task, and say whether it succeeded. An error is logged once while it stays the same."""
        try:
            await task()
            self._problems.pop(task, None)
        except Exception as error:
            if self._problems.get(task) != (problem := explain(error)):
                _log.warning("Reconciling failed, and is tried again: %s", problem)
            self._problems[task] = problem
        return task not in self._problems

    async def _reconcile(self) -> None:
        pending = await asyncio.to_thread(self._expire_and_place)
        unread = set(map(_change, pending.needing_signal))
        self._signalled = {change: at for change, at in self._signalled.items() if change in unread}
        await asyncio.gather(
            *(
                self._start("Run", RunWorkflowInput(run=row.id), row.workflow_id, runs.summary(row).title)
                for row in pending.unstarted
            ),
            *(
                self._start("Webhook", each, f"webhook-{each.replace('/', '-')}", "deliver a webhook")
                for each in pending.deliveries
            ),
            *map(self._wake, pending.needing_signal),
        )
        if pending.unstarted or pending.deliveries:
            await asyncio.to_thread(self._mark_started, pending)

    def _expire_and_place(self) -> _PendingCalls:
        uow, owner = self._uow, self._owner
        with uow.read() as connection:
            if now() - self._last_pass > timedelta(seconds=10):
                # This process or the database was stalled, so hosts may have been unable to register.
                self._listening_since = now()
            self._last_pass = now()
            overdue = deadlines.overdue(connection, owner)
            run_out = deadlines.pauses_run_out(connection, owner)
            stranded = deadlines.stranded(connection, owner, *self._host_timeouts, self._listening_since)
            queued = scheduling.any_queued(connection, owner)
        for run in overdue:
            with uow.write() as connection:
                deadlines.expire(connection, run)
        for run in run_out:
            with uow.write() as connection:
                deadlines.end_pause(connection, run)
        for run, timeout in stranded.items():
            with uow.write() as connection:
                deadlines.abandon(connection, run, timeout)
        if queued:
            with uow.write() as connection:
                scheduler = Scheduler(connection, owner, uow.database.id, self._is_interrupted)
                scheduler.place_all(wait_for_person=owner == SERVICE, unchanged=self._unchanged)
        with uow.read() as connection:
            return _PendingCalls(
                workflow_sync.unstarted(connection, owner),
                workflow_sync.needing_signal(connection, owner),
                webhook_outbox.unstarted(connection) if owner == SERVICE else [],
            )

    def _mark_started(self, pending: _PendingCalls) -> None:
        with self._uow.write(wake_reconciler=True) as connection:
            # The scheduler locks the same rows in order of priority. Without this, the two could deadlock.
            lock_rigs(connection)
            for row in pending.unstarted:
                workflow_sync.mark_started(connection, row)
            for delivery in pending.deliveries:
                webhook_outbox.mark_started(connection, delivery)

    async def _start(self, kind: str, argument: object, id: str, summary: str) -> None:
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                kind,
                argument,
                id=id,
                task_queue=control_queue(self._uow.database.id),
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                static_summary=plain(clip(summary, 150)),
                task_timeout=timedelta(seconds=5),
                request_eager_start=True,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def _wake(self, row: RunRow) -> None:
        # The pause before a repeat doubles. A queue that is stopped at once takes long to read its signals.
        change, clock = _change(row), time.monotonic()
        first, last = self._signalled.get(change, (clock, -math.inf))
        if clock - last < min(max(last - first, _REPEAT_SECONDS), _LONGEST_SIGNAL_PAUSE):
            return
        self._signalled[change] = first, clock
        try:
            await self._client.get_workflow_handle(row.workflow_id).signal("wake", rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            self._signalled[change] = clock, clock
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            await self._ended.replace_if_ended(row)


def _change(row: RunRow) -> str:
    return f"{row.workflow_id} {row.job is None} {row.stop} {row.decision} {row.abandoned} {row.pause}"
