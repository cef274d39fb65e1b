"""The control side of a service: the workflows, their access to the database, and the reconciler."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from faultwright.contracts import CONTROL_QUEUE
from faultwright.desk import Desk
from faultwright_worker.control.activities import Records
from faultwright_worker.control.reconciler import Reconciler
from faultwright_worker.workflows.run import RunWorkflow
from faultwright_worker.workflows.webhook import WebhookWorkflow

_THREADS = 8


async def run_control(
    desk: Desk,
    client: Client,
    stop: asyncio.Event,
    *,
    host_timeout: float,
    webhook_secret: str | None = None,
) -> None:
    records = Records(desk)
    activities: list[Callable[..., Any]] = [records.orders, records.record, records.finish]
    if webhook_secret:
        from faultwright_worker.control.webhooks import Courier

        activities.append(Courier(desk, webhook_secret).deliver)
    with ThreadPoolExecutor(_THREADS, "control") as threads:
        worker = Worker(
            client,
            task_queue=CONTROL_QUEUE,
            workflows=[RunWorkflow, WebhookWorkflow],
            workflow_runner=UnsandboxedWorkflowRunner(),
            activities=activities,
            activity_executor=threads,
            max_concurrent_local_activities=_THREADS,
            max_concurrent_activities=_THREADS,
            no_remote_activities=not webhook_secret,
            # After a crash, this is how long Temporal keeps offering a run's task to the dead worker.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        async with worker:
            reconciling = asyncio.create_task(Reconciler(desk, client, host_timeout).run())
            try:
                await stop.wait()
            finally:
                reconciling.cancel()
