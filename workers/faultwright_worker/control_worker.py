"""The control side of a service: the workflows, their access to the database, and the reconciler."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from faultwright.config.settings import Settings
from faultwright.protocol.workflow import control_queue
from faultwright.service.runs import SERVICE, Desk
from faultwright_worker.control.reconciler import Reconciler
from faultwright_worker.control.run_activities import RunActivities
from faultwright_worker.workflows.run import RunWorkflow
from faultwright_worker.workflows.scheduled import ScheduledWorkflow
from faultwright_worker.workflows.webhook import WebhookWorkflow

_THREADS = 8
_DELIVERIES_AT_ONCE = 64


async def run_control(desk: Desk, client: Client, stop: asyncio.Event, settings: Settings) -> None:
    """A local run has no webhooks, schedules or retention: those are the service's."""
    records, serves = RunActivities(desk), desk.owner == SERVICE
    activities: list[Callable[..., Any]] = [records.orders, records.record, records.finish]
    chores = []
    if serves:
        from faultwright_worker.control.schedules_and_retention import Housekeeper
        from faultwright_worker.control.webhooks import WebhookSender

        housekeeper = Housekeeper(desk, client, settings.retention)
        activities += [WebhookSender(desk).deliver, housekeeper.fire]
        chores.append(housekeeper.do_chores)
    reconciler = Reconciler(desk, client, settings.host_timeout, settings.rig_host_timeout)
    with ThreadPoolExecutor(_DELIVERIES_AT_ONCE, "control") as threads:
        worker = Worker(
            client,
            task_queue=control_queue(desk.database.id),
            workflows=[RunWorkflow, WebhookWorkflow, ScheduledWorkflow],
            workflow_runner=UnsandboxedWorkflowRunner(),
            activities=activities,
            activity_executor=threads,
            max_concurrent_local_activities=_THREADS,
            max_concurrent_activities=_DELIVERIES_AT_ONCE,
            no_remote_activities=not serves,
            # After a crash, this is how long Temporal keeps offering a run's task to the dead worker.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        async with worker:
            reconciling = asyncio.create_task(reconciler.run(*chores))
            try:
                await stop.wait()
            finally:
                reconciling.cancel()
