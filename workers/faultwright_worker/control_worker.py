"""Runs the workflows, the activities that use the database, and the reconciler."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from faultwright import __version__
from faultwright_worker.control.reconciler import Reconciler, Task
from faultwright_worker.control.run_activities import RunActivities
from faultwright_worker.workflows.run import RunWorkflow
from faultwright_worker.workflows.scheduled import ScheduledWorkflow
from faultwright_worker.workflows.webhook import WebhookWorkflow

_THREADS = 8
_DELIVERIES_IN_HAND = 10_000
"""Most of these only wait for their receiver's turn. `control/shares.py` limits how many are sent at once."""


@dataclass(frozen=True)
class ControlWorker:
    client: Client
    queue: str
    run_activities: RunActivities
    reconciler: Reconciler
    service_activities: Sequence[Callable[..., Any]] = ()
    """The activities of webhooks and schedules, which use no thread. A local run has none."""
    at_start: Sequence[Task] = ()
    """The tasks that make up for what Temporal has lost or kept. A local run has none."""
    maintenance: Sequence[Task] = ()
    """The tasks that fire schedules and apply retention. A local run has none."""
    sticky_timeout: timedelta = timedelta(seconds=1)
    """How long Temporal offers a run's task to this worker alone, and so how long a crash delays the run."""

    async def run(self, stop: asyncio.Event) -> None:
        runs = self.run_activities
        # The SDK warns of a pool that is smaller than its limit. A thread is made only when it is needed.
        with ThreadPoolExecutor(_DELIVERIES_IN_HAND, "control") as threads:
            worker = Worker(
                self.client,
                task_queue=self.queue,
                build_id=__version__,  # By default the SDK hashes every module that is loaded.
                workflows=[RunWorkflow, WebhookWorkflow, ScheduledWorkflow],
                workflow_runner=UnsandboxedWorkflowRunner(),
                activities=[
                    runs.read_control,
                    runs.record,
                    runs.pause,
                    runs.move,
                    runs.finish,
                    *self.service_activities,
                ],
                activity_executor=threads,
                max_concurrent_local_activities=_THREADS,
                max_concurrent_activities=_DELIVERIES_IN_HAND,
                no_remote_activities=not self.service_activities,
                sticky_queue_schedule_to_start_timeout=self.sticky_timeout,
            )
            async with worker:
                reconciling = asyncio.create_task(self.reconciler.run(self.at_start, self.maintenance))
                try:
                    await stop.wait()
                finally:
                    reconciling.cancel()
