"""The real control worker on a real Temporal server, with a lab host whose steps the test answers itself."""

import asyncio
import queue
import threading
import uuid
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

from temporalio import activity
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import ResetReapplyType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Worker

from faultwright.config.settings import Settings
from faultwright.protocol.step_outcome import Closed, result_of
from faultwright.protocol.workflow import Step, StepRequest, StepResult, control_queue, lab_queue
from faultwright.records.events import Cleanup
from faultwright.service.runs import SERVICE
from faultwright.store import runs
from faultwright_cli.temporal.binary import find_temporal
from faultwright_worker.control.reconciler import Reconciler
from faultwright_worker.control.run_activities import RunActivities
from faultwright_worker.control_worker import ControlWorker
from support import queues, services
from support.processes import wait_for

HOST = "lab"
LONG_HISTORY = 150
"""The number of events at which the server suggests continuing as new."""


def step(path, **more):
    return Step(**{"activity": "capture", "path": path, "words": path, **more})


@dataclass(frozen=True)
class Call:
    """A step in hand."""

    request: StepRequest
    result: Future

    def answer(self, outcome, events=(), **more):
        self.result.set_result(result_of(outcome, events, **more))


class ScriptedLab:
    def __init__(self, service, loop, client):
        self.service, self.runs, self.client, self._loop = service, service.runs, client, loop
        self.calls = queue.SimpleQueue()

    def on_loop(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    def submit(self, *rigs, **asked):
        """The host offers these rigs. It is registered anew, since nothing else keeps it online."""
        queues.register(self.service, HOST, *rigs, **asked.pop("offer", {}))
        return queues.queue(self.service, **asked)

    def called(self, path=None):
        """The next step, which must have this path."""
        call = self.calls.get(timeout=90)
        assert path in (None, call.request.step.path)
        return call

    def restore(self):
        call = self.called("restore")
        call.answer(Closed(Cleanup(state="restored")))
        return call.request

    def until(self, run, condition):
        return wait_for(lambda: condition(found := self.runs.run(run)) and found, f"run {run}")

    def held(self, run):
        found = self.until(run, lambda found: found.paused and found.paused.held)
        assert self.calls.empty()
        return found

    def has_read(self, run):
        """Whether the workflow has read the last change to its run."""
        with self.service.uow.read() as connection:
            return not runs.find(connection, run).attention

    def finished(self, run):
        return self.until(run, lambda found: found.outcome)

    def history(self, run):
        return self.on_loop(self.client.get_workflow_handle(run).fetch_history())

    def reset(self, run, event):
        """Back to the workflow task that this event completed, without the signals that came after it."""
        request = ResetWorkflowExecutionRequest(
            namespace=self.client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=run),
            workflow_task_finish_event_id=event.event_id,
            reset_reapply_type=ResetReapplyType.RESET_REAPPLY_TYPE_NONE,
            request_id=str(uuid.uuid4()),
        )
        self.on_loop(self.client.workflow_service.reset_workflow_execution(request))

    async def serve(self, stop):
        uow = self.service.uow
        reconciler = Reconciler(
            uow, self.client, SERVICE, lambda _: False, host_timeout=600, rig_host_timeout=600
        )
        control = ControlWorker(
            self.client, control_queue(uow.database.id), RunActivities(uow, self.service.store), reconciler
        )
        steps = [self._activity(name) for name in ("prepare", "capture", "batch", "restore")]
        async with Worker(self.client, task_queue=lab_queue(uow.database.id, HOST), activities=steps):
            await control.run(stop)

    def _activity(self, name):
        @activity.defn(name=name)
        async def hand_over(request: StepRequest) -> StepResult:
            self.calls.put(call := Call(request, Future()))
            answered = asyncio.wrap_future(call.result)
            while not (await asyncio.wait([answered], timeout=1))[0]:
                activity.heartbeat()
            return answered.result()

        return hand_over


@contextmanager
def scripted_lab(folder, *dynamic_config):
    """Each of `dynamic_config` is a `KEY=VALUE` for the Temporal server."""
    dynamic_config += (f"limit.historyCount.suggestContinueAsNew={LONG_HISTORY}",)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def start(work):
        return asyncio.run_coroutine_threadsafe(work, loop)

    server = start(
        WorkflowEnvironment.start_local(
            dev_server_existing_path=str(find_temporal(Settings.load().temporal_bin)),
            dev_server_log_level="never",
            dev_server_extra_args=[f"--dynamic-config-value={each}" for each in dynamic_config],
            data_converter=pydantic_data_converter,
        )
    ).result()
    try:
        with services.open_in(folder) as service:
            lab, stop = ScriptedLab(service, loop, server.client), asyncio.Event()
            serving = start(lab.serve(stop))
            try:
                yield lab
            finally:
                loop.call_soon_threadsafe(stop.set)
                serving.result(60)
    finally:
        start(server.shutdown()).result(60)
        loop.call_soon_threadsafe(loop.stop)
