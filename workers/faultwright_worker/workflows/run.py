"""One scenario's workflow. It runs the steps that the lab host names, and knows nothing of their meaning."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from faultwright.protocol.ui_text import plain
from faultwright.protocol.workflow import (
    RunControl,
    RunResult,
    RunWorkflowInput,
    Step,
    StepRecord,
    StepRequest,
    StepResult,
    lab_queue,
)
from faultwright.records.events import Case, Cleanup, Outcome

T = TypeVar("T")

_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=2))
_HEARTBEAT = timedelta(seconds=10)
_LOOK_AGAIN = timedelta(minutes=1)
_PREPARE = Step(activity="prepare", path="prepare", words="prepare")
_RESTORE = Step(activity="restore", path="restore", words="restore")
_UPLOAD = Step(activity="upload", path="upload", words="upload the evidence")


class _HistoryIsLong(Exception):
    pass


@workflow.defn(name="Run", sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._orders = RunControl()
        self._woken = True
        self._cancelled = False
        self._gathered: list[Case] = []
        self._upload: asyncio.Future[StepResult] | None = None

    @workflow.signal(name="wake")
    def wake(self) -> None:
        """The database has news. The signal carries none, so a lost or repeated one does no harm."""
        self._woken = True

    @workflow.run
    async def run(self, progress: RunWorkflowInput) -> RunResult:
        self._progress = progress
        work = asyncio.ensure_future(self._run())
        while True:
            try:
                return await asyncio.shield(work)
            except asyncio.CancelledError:
                if work.done():
                    raise
                self._cancelled = self._woken = True
            except _HistoryIsLong:
                workflow.continue_as_new(self._progress)

    async def _run(self) -> RunResult:
        workflow.set_current_details("waiting for a lab host")
        await self._idle(lambda: self._orders.job is not None)
        last = await self._walk()
        cleanup = await self._restore()
        if last.cleanup and not cleanup.quarantined:
            cleanup = cleanup.model_copy(update={"quarantined": True, "detail": last.cleanup.detail})
        outcome, reason = self._outcome(last)
        workflow.set_current_details(plain(f"{outcome}: {reason}"))
        ending = RunResult(run=self._progress.run, outcome=outcome, reason=reason, cleanup=cleanup)
        return await self._control("finish", ending, RunResult)

    def _outcome(self, last: StepResult) -> tuple[Outcome, str]:
        progress = self._progress
        if not last.complete:
            return "incomplete", last.incomplete or self._orders.stop or "the run had already finished"
        if progress.mismatch:
            more = progress.mismatches - 1
            return "failed", progress.mismatch + (f" (and {more} more)" if more else "")
        return "passed", last.reason or "every expectation held"

    async def _walk(self) -> StepResult:
        """Returns the last step's result, or an empty one if the run was stopped."""
        while not self._stopped():
            step = self._progress.step or _PREPARE
            if step.wait:
                workflow.set_current_details(plain(f"waiting to {step.words}"))
                timer = asyncio.ensure_future(workflow.sleep(step.wait, summary=plain(step.words)))
                if not await self._finished(timer, self._stopped):
                    break
            if (result := await self._lab(step, self._stopped)) is None:
                break
            if not result.blocked:
                self._gathered = []
            await self._record(result)
            if result.batches and (failed := await self._fan_out(result)):
                return failed
            if result.next is None:
                return result
            if result.upload and not (self._upload and not self._upload.done()):
                self._upload = self._start(_UPLOAD)
            if question := result.question:
                workflow.set_current_details(plain(f"waiting for a decision: {question.text}"))
                await self._idle(lambda: self._answers(question.key))
            if not self._gathered:
                self._check_history()
        return StepResult()

    async def _fan_out(self, result: StepResult) -> StepResult | None:
        """Run a sweep's batches on every lane. Returns the result of one that could not be run anywhere."""
        job = self._orders.job
        assert job and result.next
        if len(job.lanes) > 1 and not await self._lab(_UPLOAD, self._stopped):
            return None
        workflow.set_current_details(plain(result.next.words))
        waiting = list(reversed(result.batches))
        free = [host for host, lanes in (job.lanes or {job.host: 1}).items() for _ in range(lanes)]
        running: list[tuple[asyncio.Future[StepResult], Step, str]] = []
        try:
            while waiting or running:
                while waiting and free:
                    step, host = waiting.pop(), free.pop()
                    running.append((self._start(step, host), step, host))
                await workflow.wait_condition(lambda: self._woken or any(each[0].done() for each in running))
                await self._refresh_control()
                if self._stopped():
                    return None
                for entry in [each for each in running if each[0].done()]:
                    running.remove(entry)
                    activity, step, host = entry
                    outcome = _result_of(activity, step)
                    if not outcome.incomplete:
                        free.append(host)
                        await self._gather(outcome, result.next)
                    elif host == job.host:
                        await self._gather(outcome, result.next)
                        return outcome
                    else:
                        waiting.append(step)  # Another host's trouble only closes its lane.
        finally:
            for activity, _, _ in running:
                _abandon(activity)
        return None

    async def _gather(self, batch: StepResult, then: Step) -> None:
        brief: dict[str, Any] = {"captures": [], "report": None}
        self._gathered += [case.model_copy(update=brief) for event in batch.events for case in event.cases]
        entry = StepRecord(run=self._progress.run, events=batch.events, progress=then.words)
        self._orders = await self._control("record", entry, RunControl)

    async def _record(self, result: StepResult) -> None:
        progress, step = self._progress, result.next
        if step and result.question:
            step = step.model_copy(update={"wait": 0})
        self._progress = progress.model_copy(
            update={
                "step": step,
                "mismatch": progress.mismatch or result.mismatch,
                "mismatches": progress.mismatches + bool(result.mismatch),
            }
        )
        entry = StepRecord(
            run=progress.run,
            progress=(step or _RESTORE).words,
            **{name: getattr(result, name) for name in ("events", "token", "question", "blocked")},
        )
        self._orders = await self._control("record", entry, RunControl)

    async def _restore(self) -> Cleanup:
        if (job := self._orders.job) is None or self._orders.outcome:
            return Cleanup(state="not_needed")
        while result := await self._lab(_RESTORE, lambda: self._orders.abandoned):
            if result.events or result.blocked:
                entry = StepRecord(run=self._progress.run, events=result.events, blocked=result.blocked)
                self._orders = await self._control("record", entry, RunControl)
            if result.cleanup:
                if result.upload:
                    if self._upload:
                        await self._finished(self._upload, lambda: self._orders.abandoned)
                    await self._lab(_UPLOAD, lambda: self._orders.abandoned)
                return result.cleanup
            await workflow.sleep(30)
        if job.rig:
            return Cleanup(state="failed", detail="its host was lost before the restore", quarantined=True)
        return Cleanup(state="not_needed", detail="the substrate was lost with its host")

    async def _lab(self, step: Step, interrupted: Callable[[], bool]) -> StepResult | None:
        if interrupted():
            return None
        workflow.set_current_details(plain(step.words))
        activity = self._start(step)
        if not await self._finished(activity, interrupted):
            return None
        return _result_of(activity, step)

    def _start(self, step: Step, host: str | None = None) -> "asyncio.Future[StepResult]":
        """The run's own host is waited for, however long it is away. Another is not."""
        orders = self._orders
        assert orders.job
        own = host in (None, orders.job.host)
        reached = self._progress.step.path if self._progress.step and step is _RESTORE else None
        gathered = self._gathered if step.activity == "gather" else []
        return workflow.start_activity(
            step.activity,
            StepRequest(
                job=orders.job,
                step=step,
                token=orders.token,
                decision=orders.decision,
                reached=reached,
                gathered=gathered,
            ),
            result_type=StepResult,
            task_queue=lab_queue(orders.job.database, host or orders.job.host),
            summary=plain(step.words),
            schedule_to_start_timeout=None if own else _HEARTBEAT,
            start_to_close_timeout=timedelta(days=1),
            heartbeat_timeout=_HEARTBEAT,
            retry_policy=_RETRY if own else RetryPolicy(maximum_attempts=1),
        )

    async def _finished(self, work: "asyncio.Future[Any]", interrupted: Callable[[], bool]) -> bool:
        """Wait for the work, heeding orders meanwhile. Work that is interrupted is cancelled."""
        while not work.done():
            await self._refresh_control()
            if interrupted() and not work.done():
                _abandon(work)
                return False
            await workflow.wait_condition(lambda: self._woken or work.done())
        return True

    async def _idle(self, ready: Callable[[], bool]) -> None:
        """Wait for orders. Looking unasked now and then covers a signal that a reset has undone."""
        while True:
            await self._refresh_control()
            if ready() or self._stopped():
                return
            self._check_history()
            try:
                await workflow.wait_condition(lambda: self._woken, timeout=_LOOK_AGAIN)
            except TimeoutError:
                self._woken = True

    async def _refresh_control(self) -> None:
        while self._woken:
            self._woken = False
            if self._cancelled and not self._orders.stop:
                entry = StepRecord(run=self._progress.run, stop="cancelled in the Temporal UI")
                self._orders = await self._control("record", entry, RunControl)
            else:
                self._orders = await self._control("orders", self._progress.run, RunControl)

    def _answers(self, question: str) -> bool:
        return bool(self._orders.decision and self._orders.decision.question == question)

    def _stopped(self) -> bool:
        return bool(self._orders.stop or self._orders.outcome)

    def _check_history(self) -> None:
        if workflow.info().is_continue_as_new_suggested() and not self._cancelled:
            raise _HistoryIsLong

    async def _control(self, name: str, argument: object, result: type[T]) -> T:
        answer: T = await workflow.execute_local_activity(
            name,
            argument,
            result_type=result,
            start_to_close_timeout=timedelta(minutes=1),
            retry_policy=_RETRY,
            local_retry_threshold=timedelta(seconds=1),
        )
        return answer


def _result_of(activity: "asyncio.Future[StepResult]", step: Step) -> StepResult:
    try:
        return activity.result()
    except ActivityError as error:
        problem = f"{step.words} failed on the lab host: {error.cause}"
        failed = Cleanup(state="failed", detail=problem, quarantined=True) if step is _RESTORE else None
        return StepResult(incomplete=problem, cleanup=failed)


def _abandon(work: "asyncio.Future[Any]") -> None:
    work.cancel()
    work.add_done_callback(lambda _: work.cancelled() or work.exception())
