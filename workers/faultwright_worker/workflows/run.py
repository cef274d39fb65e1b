"""One scenario's workflow. It runs the steps that the lab host names, and knows nothing of their meaning."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from faultwright.grading.outcome import conclude
from faultwright.protocol import bulk
from faultwright.protocol.step_outcome import (
    AskPerson,
    Closed,
    Complete,
    Incomplete,
    Proceed,
    RetryLater,
    StepOutcome,
    outcome_of,
    result_of,
)
from faultwright.protocol.ui_text import plain
from faultwright.protocol.workflow import (
    PAUSE_PROTOCOL,
    RESTORE,
    RunResult,
    RunWorkflowInput,
    Step,
    StepRequest,
    StepResult,
    lab_queue,
)
from faultwright.records.events import Case, Cleanup, Question
from faultwright.records.wire import updated
from faultwright.wording import clip
from faultwright_worker.workflows.control import CANCELLED, RETRY, Control, HistoryIsLong, abandon

_STEP_RETRY = replace(RETRY, non_retryable_error_types=["PayloadsTooLarge"])
"""The SDK fails an activity with this type if its result is over the limit, as an earlier worker's can be."""
_HEARTBEAT = timedelta(seconds=10)
_RESTORE_AGAIN_AFTER = 30
_PREPARE = Step(activity="prepare", path="prepare", words="prepare")
_UPLOAD = Step(activity="upload", path="upload", words="upload the evidence")


@workflow.defn(name="Run", sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, progress: RunWorkflowInput) -> None:
        self._progress, self._control = progress, Control(progress)
        self._gathered: list[Case] = []
        self._gathered_bulk: list[list[str]] = []
        self._upload: asyncio.Future[StepResult] | None = None

    @workflow.signal(name="wake")
    def wake(self) -> None:
        """The run's row has changed. The signal carries no data, so a lost or repeated one does no harm."""
        self._control.woken = True

    @workflow.run
    async def run(self, progress: RunWorkflowInput) -> RunResult:
        """`__init__` has been given the same argument."""
        work = asyncio.ensure_future(self._run())
        while True:
            try:
                return await asyncio.shield(work)
            except asyncio.CancelledError:
                if work.done():
                    raise
                self._control.cancelled = self._control.woken = True
            except HistoryIsLong:
                workflow.continue_as_new(self._progress)

    async def _run(self) -> RunResult:
        while True:
            workflow.set_current_details(queued := "waiting in the queue")
            await self._control.idle(lambda: self._control.row.job is not None, queued)
            last = await self._walk()
            # A sweep whose batch has failed ends in mid-step.
            if isinstance(last, Incomplete) and self._progress.step and workflow.patched("record-restore"):
                await self._control.record(progress=RESTORE.words)
            await self._control.stand_still()
            cleanup = await self._restore()
            if isinstance(last, Incomplete) and last.may_move:
                await self._control.ask_to_move(last.reason)
            if not self._control.has_moved():
                break
            self._progress, self._upload = self._control.start_afresh(), None
        stop = self._control.row.stop or (CANCELLED if self._control.cancelled else None)
        result = conclude(self._progress, last, cleanup, stop)
        workflow.set_current_details(plain(f"{result.outcome}: {result.reason}"))
        return await self._control.finish(result)

    async def _walk(self) -> StepOutcome | None:
        """Returns the last step's outcome, or None if the run was stopped."""
        while not self._control.stopped():
            step = self._progress.step or _PREPARE
            if step.wait:
                workflow.set_current_details(plain(waiting := f"waiting before {step.words}"))
                timer = asyncio.ensure_future(workflow.sleep(step.wait, summary=waiting))
                if not await self._control.outlast(timer, self._control.stopped, pausable=True):
                    break
                if workflow.patched("read-after-wait"):
                    self._control.woken = True  # A reset into the wait can drop the signals of a whole pause.
                    await self._control.refresh()
            await self._control.stand_still()
            if (result := await self._lab(step, self._control.stopped)) is None:
                break
            outcome = outcome_of(result)
            if not isinstance(outcome, RetryLater):
                self._gathered, self._gathered_bulk = [], []
            await self._record(result, outcome)
            if not isinstance(outcome, Proceed | AskPerson | RetryLater) or self._control.has_moved():
                return outcome
            if isinstance(outcome, Proceed) and outcome.batches and (failed := await self._fan_out(outcome)):
                return failed
            if result.upload and not (self._upload and not self._upload.done()):
                self._upload = self._start(_UPLOAD)
            if isinstance(outcome, AskPerson):
                await self._await_answer(outcome.question)
            if not (self._gathered or self._gathered_bulk):
                self._control.check_history()
        return None

    async def _await_answer(self, question: Question) -> None:
        workflow.set_current_details(plain(f"waiting for a decision: {question.text}"))

        def answered() -> bool:
            return bool((decision := self._control.row.decision) and decision.question == question.key)

        while True:
            await self._control.idle(lambda: answered() or self._control.pausing(), "waiting for a decision")
            if not self._control.pausing():
                return
            await self._control.stand_still()

    async def _fan_out(self, proceed: Proceed) -> Incomplete | None:
        """Run a round of batches on every lane. Returns the failure of a batch on the run's own host."""
        job = self._control.row.job
        assert job
        if len(job.lanes) > 1 and not await self._lab(_UPLOAD, self._control.stopped):
            return None
        workflow.set_current_details(plain(proceed.next.words))
        waiting = list(reversed(proceed.batches))
        free = [host for host, lanes in (job.lanes or {job.host: 1}).items() for _ in range(lanes)]
        running: list[tuple[asyncio.Future[StepResult], Step, str]] = []
        try:
            while waiting or running:
                if self._control.pausing() and not running:
                    await self._control.stand_still()
                    if self._control.stopped():
                        return None
                while waiting and free and not self._control.pausing():
                    step, host = waiting.pop(), free.pop()
                    running.append((self._start(step, host), step, host))
                await workflow.wait_condition(
                    lambda: self._control.woken or any(each[0].done() for each in running)
                )
                await self._control.refresh()
                if self._control.stopped():
                    return None
                for entry in [each for each in running if each[0].done()]:
                    running.remove(entry)
                    activity, step, host = entry
                    result = _collect(activity, step)
                    if not isinstance(outcome := outcome_of(result), Incomplete):
                        free.append(host)
                        await self._gather(result, proceed.next)
                    elif host == job.host:
                        await self._gather(result, proceed.next)
                        return outcome
                    else:
                        waiting.append(step)  # Another host's failure only closes its lane.
        finally:
            for activity, _, _ in running:
                abandon(activity)
        if sum(map(bulk.size, self._gathered)) > bulk.PAYLOAD_LIMIT and workflow.patched("bounded-gather"):
            return Incomplete(
                f"the results of {proceed.next.words} are too large for a worker of an earlier release. "
                "Upgrade every worker, and run it again"
            )
        return None

    async def _gather(self, batch: StepResult, then: Step) -> None:
        self._gathered += bulk.cases_of(batch.events)
        if batch.bulk:
            self._gathered_bulk.append(batch.bulk)
        await self._control.record(events=batch.events, bulk=batch.bulk, progress=then.words)

    async def _record(self, result: StepResult, outcome: StepOutcome) -> None:
        """Note which step comes next, and store what this one reported."""
        step, mismatch, question, blocked = None, None, None, None
        match outcome:
            case Proceed():
                step, mismatch = outcome.next, outcome.mismatch
            case Complete():
                mismatch = outcome.mismatch
            case AskPerson():
                step, question = updated(outcome.again, wait=0), outcome.question
            case RetryLater():
                step, blocked = outcome.again, outcome.waiting_for
        progress = self._progress
        self._progress = updated(
            progress,
            step=step,
            mismatch=progress.mismatch or mismatch,
            mismatches=progress.mismatches + bool(mismatch),
        )
        await self._control.record(
            progress=(step or RESTORE).words,
            wait=step.wait if step else 0,
            events=result.events,
            bulk=result.bulk,
            needed=bulk.parts_of_steps(result),
            token=result.token,
            question=question,
            blocked=blocked,
        )

    async def _restore(self) -> Cleanup:
        if (job := self._control.row.job) is None or self._control.row.outcome:
            return Cleanup(state="not_needed")
        while result := await self._lab(RESTORE, self._control.lost_host):
            outcome = outcome_of(result)
            blocked = outcome.waiting_for if isinstance(outcome, RetryLater) else None
            if result.events or result.bulk or blocked:
                await self._control.record(
                    progress=RESTORE.words,
                    wait=_RESTORE_AGAIN_AFTER if blocked else 0,
                    events=result.events,
                    bulk=result.bulk,
                    blocked=blocked,
                )
            if isinstance(outcome, Closed):
                if result.upload:
                    if self._upload:
                        await self._control.outlast(self._upload, self._control.lost_host)
                    await self._lab(_UPLOAD, self._control.lost_host)
                return outcome.cleanup
            await workflow.sleep(_RESTORE_AGAIN_AFTER, summary="waiting to try the restore again")
        if job.rig:
            return Cleanup(state="failed", detail="its host was lost before the restore", quarantined=True)
        return Cleanup(state="not_needed", detail="the substrate was lost with its host")

    async def _lab(self, step: Step, interrupted: Callable[[], bool]) -> StepResult | None:
        if interrupted():
            return None
        workflow.set_current_details(plain(step.words))
        activity = self._start(step)
        if not await self._control.outlast(activity, interrupted):
            return None
        return _collect(activity, step)

    def _start(self, step: Step, host: str | None = None) -> "asyncio.Future[StepResult]":
        """The run's own host is waited for, however long it is away. Any other host gets one attempt."""
        control = self._control.row
        assert control.job
        own = host in (None, control.job.host)
        reached = self._progress.step.path if self._progress.step and step is RESTORE else None
        gathers = step.activity == "gather"
        # Hundreds of batches can start in one workflow task, so they leave out what they do not use.
        job = updated(control.job, baseline=None, lanes={}) if host else control.job
        if control.pauses and not host:
            job = updated(job, protocol=max(job.protocol, PAUSE_PROTOCOL))
        return workflow.start_activity(
            step.activity,
            StepRequest(
                job=job,
                step=step,
                token=control.token,
                decision=control.decision,
                reached=reached,
                pauses=control.pauses,
                gathered=self._gathered if gathers else [],
                gathered_bulk=self._gathered_bulk if gathers else [],
                # The marker also keeps a replica of an earlier release, which would lose bulk, off this run.
                by_digest=workflow.patched("results-by-digest"),
            ),
            result_type=StepResult,
            task_queue=lab_queue(control.job.database, host or control.job.host),
            summary=step.words,
            schedule_to_start_timeout=None if own else _HEARTBEAT,
            start_to_close_timeout=timedelta(days=1),
            heartbeat_timeout=_HEARTBEAT,
            retry_policy=_STEP_RETRY if own else RetryPolicy(maximum_attempts=1),
        )


def _collect(activity: "asyncio.Future[StepResult]", step: Step) -> StepResult:
    try:
        return activity.result()
    except ActivityError as error:
        problem = f"{step.words} failed on the lab host: {clip(str(error.cause), 4000)}"
        failed = Cleanup(state="failed", detail=problem, quarantined=True)
        return result_of(Closed(failed) if step is RESTORE else Incomplete(problem))
