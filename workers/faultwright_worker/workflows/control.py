"""A workflow's view of its run's row: reading it at each signal, and waiting on what it says."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from faultwright.protocol.workflow import Move, RunControl, RunResult, RunWorkflowInput, StepRecord

T = TypeVar("T")

RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=2))
CANCELLED = "cancelled in the Temporal UI"
_LOOK_AGAIN = timedelta(minutes=1)
_SUMMARIES = {
    "orders": "look for a place, a cancel, a pause or a decision",
    "record": "store what happened",
    "pause": "store that the run stands still",
    "move": "leave the sick rig",
    "finish": "store the outcome",
}
"""For each local activity's event in the history."""


class HistoryIsLong(Exception):
    """The workflow is to continue as new."""


class Control:
    """`row` is what the control worker last said. `woken` means that the row may have changed since."""

    def __init__(self, progress: RunWorkflowInput) -> None:
        self._run, self._moves = progress.run, progress.moves
        self.row = RunControl()
        self.woken = True
        self.cancelled = False

    def stopped(self) -> bool:
        return bool(self.row.stop or self.row.outcome or self.has_moved())

    def lost_host(self) -> bool:
        return self.row.abandoned or self.has_moved()

    def has_moved(self) -> bool:
        """A workflow that is reset to before a move also learns of it here."""
        return self.row.moves > self._moves

    def pausing(self) -> bool:
        """A run that is stopped has no pause."""
        return self.row.paused is not None

    def start_afresh(self) -> RunWorkflowInput:
        """After a move."""
        self._moves = self.row.moves
        return RunWorkflowInput(run=self._run, moves=self._moves)

    async def record(self, **reported: Any) -> None:
        """Takes the fields of `StepRecord`."""
        self.row = await _call("record", StepRecord(run=self._run, moves=self._moves, **reported), RunControl)

    async def ask_to_move(self, reason: str) -> None:
        if await _shut_out_first_release("moves") and not self.cancelled:
            self.row = await _call("move", Move(run=self._run, moves=self._moves, reason=reason), RunControl)

    async def finish(self, result: RunResult) -> RunResult:
        return await _call("finish", result, RunResult)

    async def refresh(self) -> None:
        while self.woken:
            self.woken = False
            if self.cancelled and not self.row.stop:
                self.row = await _call("record", StepRecord(run=self._run, stop=CANCELLED), RunControl)
            else:
                self.row = await _call("orders", self._run, RunControl)

    async def outlast(
        self, work: "asyncio.Future[Any]", interrupted: Callable[[], bool], *, pausable: bool = False
    ) -> bool:
        """Wait for the work, reading the row at each signal. Returns False if the work was cancelled."""
        while not work.done():
            await self.refresh()
            if pausable:
                await self.stand_still()
            if interrupted() and not work.done():
                abandon(work)
                return False
            await workflow.wait_condition(lambda: self.woken or work.done())
        return True

    async def idle(self, ready: Callable[[], bool], words: str, *, may_continue_as_new: bool = True) -> None:
        """Wait for the row to change. It is polled too, since a workflow reset can drop a signal.

        Each interval is twice the last. At a fixed pace, a night's wait would be hundreds of rows in the
        Temporal UI, and a queue's polls would grow with its square. `words` name those rows.
        """
        interval = _LOOK_AGAIN
        while True:
            await self.refresh()
            if ready() or self.stopped():
                return
            if may_continue_as_new:
                self.check_history()
            try:
                await workflow.wait_condition(lambda: self.woken, timeout=interval, timeout_summary=words)
            except TimeoutError:
                self.woken, interval = True, interval * 2

    async def stand_still(self) -> None:
        """Wait out the run's pause, if it has one. Call it only while no step is running.

        It never continues as new, since a replica of the first release could take the new history and go on.
        """
        if not self.pausing():
            return
        await _shut_out_first_release("pauses")
        details = workflow.get_current_details()
        workflow.set_current_details("paused")
        while self.pausing():
            self.row = await _call("pause", self._run, RunControl)
            await self.idle(lambda: not self._held(), "paused", may_continue_as_new=False)
        workflow.set_current_details(details)

    def check_history(self) -> None:
        if workflow.info().is_continue_as_new_suggested() and not self.cancelled:
            raise HistoryIsLong

    def _held(self) -> bool:
        return bool(self.row.paused and self.row.paused.held)


def abandon(work: "asyncio.Future[Any]") -> None:
    work.cancel()
    work.add_done_callback(lambda _: work.cancelled() or work.exception())


async def _call(name: str, argument: object, result: type[T]) -> T:
    answer: T = await workflow.execute_local_activity(
        name,
        argument,
        result_type=result,
        summary=_SUMMARIES[name],
        start_to_close_timeout=timedelta(minutes=1),
        retry_policy=RETRY,
        local_retry_threshold=timedelta(seconds=1),
    )
    return answer


async def _shut_out_first_release(marker: str) -> bool:
    """Put a marker into the history that a replica of the first release cannot replay.

    The timer ends this workflow task. Otherwise a crash could lose the marker, and keep what is stored next.
    Returns False while replaying a history in which such a replica has already gone past this point.
    """
    if marked := workflow.patched(marker):
        await workflow.sleep(0.001, summary="save the history so far")
    return marked
