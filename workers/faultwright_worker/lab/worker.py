"""A lab host's Temporal worker: it runs steps in threads, and keeps the service and Temporal informed."""

import asyncio
import contextvars
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import Worker

from faultwright import __version__
from faultwright.errors import Unavailable, explain
from faultwright.protocol import bulk
from faultwright.protocol.hosts import Welcome
from faultwright.protocol.workflow import StepRequest, StepResult, lab_queue
from faultwright.wording import clip
from faultwright_worker.lab.activities.attempts import Attempts
from faultwright_worker.lab.activities.batch import run_batch
from faultwright_worker.lab.activities.dispatch import SETUP_STEPS, STEPS, perform
from faultwright_worker.lab.activities.restore import restore
from faultwright_worker.lab.activities.upload import upload
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.retention import delete_old_runs
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Stopped
from faultwright_worker.lab.upkeep.health import HealthChecks
from faultwright_worker.lab.upkeep.output_sender import OutputSender
from faultwright_worker.lab.upkeep.registration import Registration, Reloads

_log = logging.getLogger(__name__)

_HEARTBEAT_EVERY = 2
_REGISTER_EVERY = 3
_WAIT_FOR_OUTPUT = 3
_WAIT_FOR_BATCHES = 12
_MOST_RIGS = 10_000
"""The worker's capacity is fixed, and a reload may add rigs. Threads are made only as steps need them."""
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED

Body = Callable[[RunContext, StepRequest], StepResult]
Activity = Callable[[StepRequest], Awaitable[StepResult]]
T = TypeVar("T")


class _StepFailed(Exception):
    """Its message is that of `error`, without the run's secrets."""

    def __init__(self, message: str, error: Exception) -> None:
        super().__init__(message)
        self.error = error


class LabWorker:
    def __init__(
        self,
        host: LabHost,
        client: Client,
        welcome: Welcome,
        runs: dict[str, RunContext] | None = None,
        reloads: Reloads | None = None,
    ) -> None:
        """The live runs' contexts are kept in `runs`, for a caller that may have to restore them itself."""
        self._registration = Registration(host, reloads or Reloads(), self._learn_secrets)
        self._client, self._health = client, HealthChecks()
        self._output = OutputSender(host, welcome.workflows)
        self._runs = {} if runs is None else runs
        self._identity, self._live_workflows = f"{host.name} {secrets.token_hex(4)}", welcome.workflows
        at_once = 4 * (host.slots + _MOST_RIGS)
        self._threads = ThreadPoolExecutor(2 * at_once, "step")
        self._batches: set[RunContext] = set()
        self._attempts = Attempts()
        self._redact = Redactor([*host.secrets, *host.inventory.secrets()])
        # Live runs request these activities by name, so the names must never change.
        activities: dict[str, Activity] = {
            **dict.fromkeys([*SETUP_STEPS, *STEPS], partial(self._on_run, perform)),
            "restore": self._restore,
            "upload": partial(self._on_run, upload),
            "batch": self._batch,
        }
        self._worker = Worker(
            client,
            task_queue=lab_queue(welcome.database, host.name),
            activities=[_named(name, partial(self._serve, each)) for name, each in activities.items()],
            identity=self._identity,
            build_id=__version__,  # By default the SDK hashes every module that is loaded.
            max_concurrent_activities=at_once,
            max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_EVERY),
            graceful_shutdown_timeout=timedelta(minutes=10),
            disable_eager_activity_execution=True,
        )

    @property
    def _host(self) -> LabHost:
        return self._registration.host

    async def run(self, stop: asyncio.Event, ready: Callable[[], None] = lambda: None) -> None:
        """Once `stop` is set, steps that have begun are finished and no other is taken."""
        background = [
            asyncio.create_task(each)
            for each in (self._stay_registered(stop), self._fail_orphans(), self._delete_old_runs_daily())
        ]
        self._output.start()
        try:
            async with self._worker:
                ready()
                await stop.wait()
        finally:
            for task in background:
                task.cancel()
            for run in self._runs.values():
                run.stop()
            await asyncio.to_thread(self._threads.shutdown)
            for run in self._runs.values():
                await asyncio.to_thread(run.substrate.close)
            await asyncio.to_thread(self._output.stop, _WAIT_FOR_OUTPUT)

    async def _serve(self, run_step: Activity, request: StepRequest) -> StepResult:
        """Every activity enters here, so that its payloads and its retries have a bound."""
        try:
            unpacked = request
            if request.step.bulk or request.gathered_bulk:
                unpacked = await self._beating(
                    self._submit(bulk.unpack, request, self._host.service.download)
                )
            result = await self._pack(request, await run_step(unpacked))
        except Exception as error:
            cause, again = self._note_failure(request, error)
        else:
            self._attempts.forget(request)
            return result
        raise ApplicationError(cause, non_retryable=not again, category=ApplicationErrorCategory.BENIGN)

    async def _pack(self, request: StepRequest, result: StepResult) -> StepResult:
        """It is retried here, because a step that is run again need not report the same events."""
        while True:
            try:
                parts: list[bytes] = []
                packed = bulk.pack(request, result, parts.append)
                for part in parts:
                    await self._beating(self._submit(self._host.service.upload, part))
                return packed
            except (Unavailable, OSError) as error:
                if activity.is_worker_shutdown():
                    raise Stopped from error
                cause, again = self._note_failure(request, error)
                if not again:
                    return bulk.cut_down(request, result, cause)
            except Exception as error:
                return bulk.cut_down(request, result, self._redact.text(explain(error)))
            activity.heartbeat()
            await asyncio.sleep(_HEARTBEAT_EVERY)

    def _note_failure(self, request: StepRequest, error: Exception) -> tuple[str, bool]:
        """Returns its cause, and whether to try again."""
        original, cause = (
            (error.error, str(error)) if isinstance(error, _StepFailed) else (error, explain(error))
        )
        if isinstance(original, Stopped):
            return "the step was interrupted", True
        cause = clip(self._redact.text(cause), 2000)
        if not (again := self._attempts.may_retry(request, original)):
            self._attempts.forget(request)
        then = "will be tried again" if again else "is given up"
        _log.warning("%s %s: %s", request.step.words, then, cause, extra=_about(request))
        return cause, again

    async def _on_run(self, body: Body, request: StepRequest) -> StepResult:
        if request.job.stay not in self._runs:
            host = await self._beating(self._submit(self._registration.host_for, request.job.rig))
            self._runs.setdefault(request.job.stay, RunContext(host, request.job))
        run = self._runs[request.job.stay]
        self._output.watch(run)
        return await self._in_thread(body, run, request)

    async def _restore(self, request: StepRequest) -> StepResult:
        batches = {each for each in [*self._batches] if each.job.run == request.job.run}
        for batch in batches:
            batch.stop()
        # A batch ends its simulators and exporters as it stops, and those must not outlive the run.
        for _ in range(_WAIT_FOR_BATCHES * 20):
            if batches.isdisjoint([*self._batches]):
                break
            activity.heartbeat()
            await asyncio.sleep(0.05)
        return await self._on_run(self._restore_and_send, request)

    def _restore_and_send(self, run: RunContext, request: StepRequest) -> StepResult:
        """A local run's process ends with the run, and its log of output is then deleted."""
        result = restore(run, request)
        self._output.hurry(run, _WAIT_FOR_OUTPUT if run.host.local else 0)
        return result

    async def _batch(self, request: StepRequest) -> StepResult:
        run = RunContext(self._host, request.job, request.step.cases[0].number)
        self._batches.add(run)
        try:
            return await self._in_thread(self._run_batch, run, request)
        finally:
            run.stop()

    def _run_batch(self, run: RunContext, request: StepRequest) -> StepResult:
        try:
            return run_batch(run, request)
        finally:
            self._batches.discard(run)

    async def _in_thread(self, body: Body, run: RunContext, request: StepRequest) -> StepResult:
        """A cancel ends only this wait. The thread is never interrupted, because it may be injecting."""
        quiet = request.step.activity not in ("open", "inject", "restore") or request.step.wait
        _log.log(logging.DEBUG if quiet else logging.INFO, "%s", request.step.words, extra=_about(request))
        work = self._submit(body, run, request)
        work.add_done_callback(lambda _: self._done(run))
        try:
            return await self._beating(work)
        except Exception as error:
            raise _StepFailed(run.redact.text(explain(error)), error) from None

    def _submit(self, call: Callable[..., T], *arguments: object) -> "asyncio.Future[T]":
        work = asyncio.wrap_future(self._threads.submit(contextvars.copy_context().run, call, *arguments))
        # After a cancel, nobody else is left to collect its exception.
        work.add_done_callback(lambda _: work.cancelled() or work.exception())
        return work

    async def _beating(self, work: "asyncio.Future[T]") -> T:
        while not (await asyncio.wait([work], timeout=_HEARTBEAT_EVERY))[0]:
            activity.heartbeat()
        return work.result()

    def _done(self, run: RunContext) -> None:
        if self._runs.get(run.job.stay) is run and run.folder.cleanup():
            del self._runs[run.job.stay]

    async def _fail_orphans(self) -> None:
        """Fail the attempts that a dead worker left. Temporal would wait for their heartbeat timeout."""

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

        await asyncio.gather(*map(fail, self._live_workflows))

    async def _delete_old_runs_daily(self) -> None:
        while True:
            await asyncio.to_thread(delete_old_runs, self._host)
            await asyncio.sleep(86400)

    def _learn_secrets(self, values: Sequence[str]) -> None:
        self._redact.add(values)
        for run in [*self._runs.values(), *self._batches]:
            run.redact.add(values)

    async def _stay_registered(self, stop: asyncio.Event) -> None:
        problem = None
        while True:
            for _ in range(_REGISTER_EVERY * 4):
                if not self._registration.reload_asked:
                    await asyncio.sleep(0.25)
            try:
                welcome = await asyncio.to_thread(self._registration.renew, self._health.sick())
                self._attempts.service_answered()
                if not (stop.is_set() or self._host.local):
                    self._health.start_due(self._host, welcome)
                problem = None
            except Exception as error:  # If this task ended, the host would stay offline without a word.
                if problem != (cause := self._redact.text(explain(error))):
                    _log.warning("This host cannot register, and keeps trying: %s", cause)
                problem = cause


def _about(request: StepRequest) -> dict[str, str]:
    return {"run_id": request.job.run, "step": request.step.path}


def _named(name: str, run_step: Activity) -> Activity:
    @activity.defn(name=name)
    async def named(request: StepRequest) -> StepResult:
        return await run_step(request)

    return named
