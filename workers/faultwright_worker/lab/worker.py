"""A lab host's Temporal worker: it runs steps in threads, and keeps the service and Temporal informed."""

import asyncio
import contextvars
import logging
import secrets
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import Worker

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.hosts import Welcome
from faultwright.protocol.workflow import StepRequest, StepResult, lab_queue
from faultwright_worker.lab.dispatch import STEPS, perform
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.retention import forget_old_runs
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Stopped
from faultwright_worker.lab.steps.restore import restore
from faultwright_worker.lab.sweep.batch import run_batch

_log = logging.getLogger(__name__)

_BEAT = 2
_REGISTER_EVERY = 3
_BATCH = 500
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED

Body = Callable[[RunContext, StepRequest], StepResult]


class LabWorker:
    def __init__(self, station: LabHost, client: Client, welcome: Welcome) -> None:
        self._station, self._client = station, client
        self._runs: dict[str, RunContext] = {}
        self._identity, self._inherited = f"{station.name} {secrets.token_hex(4)}", welcome.workflows
        at_once = 4 * (station.slots + len(station.inventory.rigs))
        self._threads = ThreadPoolExecutor(2 * at_once, "step")
        bodies: dict[str, Body] = {**dict.fromkeys(STEPS, perform), "restore": restore, "upload": upload}
        bodies["batch"] = run_batch
        self._batches: set[RunContext] = set()
        self._worker = Worker(
            client,
            task_queue=lab_queue(welcome.database, station.name),
            activities=[self._activity(name, body) for name, body in bodies.items()],
            identity=self._identity,
            max_concurrent_activities=at_once,
            max_heartbeat_throttle_interval=timedelta(seconds=_BEAT),
            graceful_shutdown_timeout=timedelta(minutes=10),
            disable_eager_activity_execution=True,
        )

    async def run(self, stop: asyncio.Event, ready: Callable[[], None] = lambda: None) -> None:
        """Once `stop` is set, steps that have begun are finished and no other is taken."""
        chores = [
            asyncio.create_task(each)
            for each in (self._stay_registered(), self._fail_orphans(), self._tidy())
        ]
        try:
            async with self._worker:
                ready()
                await stop.wait()
        finally:
            for chore in chores:
                chore.cancel()
            for run in self._runs.values():
                run.stopping.set()
            await asyncio.to_thread(self._threads.shutdown)
            for run in self._runs.values():
                await asyncio.to_thread(run.close)

    def _activity(self, name: str, body: Body) -> Callable[[StepRequest], Awaitable[StepResult]]:
        @activity.defn(name=name)
        async def run_step(call: StepRequest) -> StepResult:
            if name == "batch":
                return await self._batch(call)
            run = self._runs.get(call.job.run)
            run = run or self._runs.setdefault(call.job.run, RunContext(self._station, call.job))
            if name == "restore":
                for batch in self._batches:
                    if batch.job.run == run.job.run:
                        batch.stopping.set()
            return await self._in_thread(body, run, call)

        return run_step

    async def _batch(self, call: StepRequest) -> StepResult:
        run = RunContext(self._station, call.job, call.step.cases[0].number)
        self._batches.add(run)
        try:
            return await self._in_thread(run_batch, run, call)
        finally:
            run.stopping.set()
            self._batches.discard(run)

    async def _in_thread(self, body: Body, run: RunContext, call: StepRequest) -> StepResult:
        """A cancel ends only the waiting. The thread is never interrupted, least of all in an injection."""
        about = {"run_id": call.job.run, "step": call.step.path}
        quiet = call.step.activity not in ("open", "inject", "restore") or call.step.wait
        _log.log(logging.DEBUG if quiet else logging.INFO, "%s", call.step.words, extra=about)
        work = asyncio.wrap_future(self._threads.submit(contextvars.copy_context().run, body, run, call))
        work.add_done_callback(lambda _: self._done(run, work))
        while not (await asyncio.wait([work], timeout=_BEAT))[0]:
            activity.heartbeat()
        try:
            return work.result()
        except Exception as error:
            cause = (
                "the step was interrupted" if isinstance(error, Stopped) else run.redact.text(explain(error))
            )
            if not isinstance(error, Stopped):
                _log.warning("%s will be tried again: %s", call.step.words, cause, extra=about)
        raise ApplicationError(cause, category=ApplicationErrorCategory.BENIGN)

    def _done(self, run: RunContext, work: "asyncio.Future[StepResult]") -> None:
        if not work.cancelled():
            work.exception()  # Nobody else may be left to collect it.
        if self._runs.get(run.job.run) is run and run.ending():
            del self._runs[run.job.run]

    async def _fail_orphans(self) -> None:
        """Temporal would retry the attempts of the worker before us only after their heartbeat timeout."""

        async def fail(workflow: str) -> None:
            with suppress(RPCError):
                described = await self._client.get_workflow_handle(workflow).describe()
                for pending in described.raw_description.pending_activities:
                    if pending.state == _STARTED and pending.last_worker_identity != self._identity:
                        handle = self._client.get_async_activity_handle(
                            workflow_id=workflow, run_id=described.run_id, activity_id=pending.activity_id
                        )
                        soon = timedelta(milliseconds=50)
                        await handle.fail(ApplicationError("the worker died", next_retry_delay=soon))

        await asyncio.gather(*map(fail, self._inherited))

    async def _tidy(self) -> None:
        while True:
            await asyncio.to_thread(forget_old_runs, self._station)
            await asyncio.sleep(86400)

    async def _stay_registered(self) -> None:
        problem = None
        while True:
            await asyncio.sleep(_REGISTER_EVERY)
            try:
                await asyncio.to_thread(self._station.register)
                problem = None
            except (FaultwrightError, OSError) as error:
                if problem != str(error):
                    _log.warning("This host cannot register, and keeps trying: %s", error)
                problem = str(error)


def upload(run: RunContext, call: StepRequest) -> StepResult:
    """Send the service the evidence that it lacks."""
    try:
        unsent = run.unsent(call.token)
        while batch := unsent[:_BATCH]:
            run.station.send(batch)
            del unsent[: len(batch)]
    except Unavailable:
        raise
    except Exception as error:
        # Trying again would not help, and the run could never end or free its rig.
        cause = run.redact.text(explain(error))
        _log.warning("some evidence stays on this host alone: %s", cause, extra={"run_id": run.job.run})
    return StepResult()
