"""Follows runs to their end, and acts on Ctrl-C and on a person's typed answers."""

import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TypeVar

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.service import RunService, SuiteService
from faultwright.records.event_types import DecisionMade, RunFinished, RunPaused, RunStopping
from faultwright.records.events import Event, Question
from faultwright.records.run import Run
from faultwright.records.suite import is_suite_id
from faultwright.system.clock import Clock
from faultwright.system.retries import retry
from faultwright_cli.output import terminal
from faultwright_cli.output.progress import Progress
from faultwright_cli.signals import Interrupts, interrupts

T = TypeVar("T")

_MAX_THREADS = 24
_OUTAGE_SECONDS = 90
"""For how long a call is repeated while the service or the database cannot be reached."""


class Follower:
    """Shows runs until they finish. With `cancels`, an interrupt cancels them instead of leaving them.

    All work is done in the main thread. The threads that call the service or read typed lines only queue
    tasks for it.
    """

    def __init__(
        self,
        service: RunService,
        *,
        cancels: bool,
        suites: SuiteService | None = None,
        signals: Interrupts = interrupts,
    ) -> None:
        """With `suites`, a run that belongs to one is cancelled with all of it."""
        self._service, self._cancels, self._suites, self._signals = service, cancels, suites, signals
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._unfinished: dict[str, Run] = {}
        self._questions: dict[str, Question] = {}
        self._reading = self._cancelling = False
        self._failure: BaseException | None = None

    @property
    def interrupted(self) -> bool:
        return self._signals.received

    def fail(self, error: BaseException) -> None:
        """From any thread: the runs cannot be brought to an end, so stop waiting for them and raise this."""
        self._failure = self._failure or error

    def say(self, line: str) -> None:
        """From any thread: print a line among the progress."""
        self._tasks.put(lambda: self._progress.say(line))

    @contextmanager
    def cancelling_on_error(self, runs: list[Run], finished: Callable[[Run], None]) -> Iterator[None]:
        """With `cancels`, an error gets out only once the runs have been cancelled and restored."""
        try:
            yield
        except Exception as error:
            if runs and self._cancels and not self._failure:
                terminal.err("Cancelling after an error. The substrate is restored first")
                self._cancel(runs)
                for run in runs:
                    while (found := self._patiently(self._service.run, run.id)).state != "finished":
                        if self._failure:
                            raise self._failure from error
                        time.sleep(0.2)
                    finished(found)
            raise

    def until_finished(self, runs: list[Run], finished: Callable[[Run], None]) -> None:
        """Raises `KeyboardInterrupt` if the user leaves without waiting."""
        self._unfinished, self._finished = {run.id: run for run in runs}, finished
        self._progress = Progress(runs)
        unfollowed = deque(self._unfinished)
        for _ in range(min(len(runs), _MAX_THREADS)):
            threading.Thread(target=self._follow, args=(unfollowed,), daemon=True).start()
        try:
            while self._unfinished:
                if self._failure:
                    raise self._failure
                if self.interrupted and not self._cancelling:
                    self._on_interrupt()
                # Wake regularly, since signal handlers run only in this thread, whichever got the signal.
                with suppress(Empty):
                    self._tasks.get(timeout=0.2)()
        finally:
            self._progress.close()

    def _follow(self, unfollowed: deque[str]) -> None:
        try:
            while True:
                try:
                    run = unfollowed.popleft()
                except IndexError:
                    return
                self._follow_one(run)
        except Exception as error:
            self._tasks.put(partial(_raise, error))

    def _follow_one(self, run: str) -> None:
        shown = 0
        while True:
            try:
                for event in islice(self._service.follow(run), shown, None):
                    self._tasks.put(partial(self._on_event, run, event))
                    shown += 1
                break
            except Unavailable:
                time.sleep(0.5)
                self._patiently(self._service.run, run)
        self._tasks.put(partial(self._on_finished, self._patiently(self._service.run, run)))

    def _on_event(self, run: str, event: Event) -> None:
        self._progress.event(run, event)
        if event.type in (DecisionMade.type, RunStopping.type, RunFinished.type):
            self._questions.pop(run, None)
        elif event.type == RunPaused.type:
            self._progress.say(f"  To go on: faultwright unpause {run}")
        elif question := event.question:
            self._questions[run] = question
            typed = sys.stdin is not None and sys.stdin.isatty()
            here = (
                f"Type {', '.join(question.answers[:-1])} or {question.answers[-1]}, or elsewhere"
                if typed
                else "Answer"
            )
            self._progress.say(f"  {here}: faultwright decide {run} {'|'.join(question.answers)}")
            if question.kind == "mismatch":
                self._progress.say(
                    "  continue runs the rest, and abort restores now. Either way the run has failed"
                )
            if typed and not self._reading:
                self._reading = True
                threading.Thread(target=self._read_answers, daemon=True).start()

    def _read_answers(self) -> None:
        # Read unbuffered, or this thread would hold a lock that Python needs in order to exit.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTIN})
        with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
            for line in typed:
                self._tasks.put(partial(self._on_typed_line, line.decode(errors="replace").strip()))

    def _on_typed_line(self, typed: str) -> None:
        for run, question in list(self._questions.items())[:1]:
            answer = next((each for each in question.answers if each == typed), None)
            try:
                if answer is None:
                    raise FaultwrightError(f"Type one of: {', '.join(question.answers)}")
                self._service.decide(run, answer, about=question.key)
            except FaultwrightError as error:
                self._progress.say(f"  {error}")

    def _on_finished(self, run: Run) -> None:
        del self._unfinished[run.id]
        with self._progress.hidden():
            self._finished(run)

    def _on_interrupt(self) -> None:
        if not self._cancels:
            raise KeyboardInterrupt
        self._cancel(list(self._unfinished.values()))
        self._progress.say("Cancelling. The substrate is restored first; interrupt again to leave at once")

    def _cancel(self, runs: list[Run]) -> None:
        def cancel_each() -> None:
            problem, suites = None, self._suites
            # Last first, or a queued run would start in the place of one that was cancelled.
            for each in dict.fromkeys((suites and run.suite) or run.id for run in reversed(runs)):
                whole = is_suite_id(each)
                try:
                    self._patiently(suites.cancel_suite if suites and whole else self._service.cancel, each)
                except Exception as error:
                    way_out = f"Try again with: faultwright cancel {each}"
                    which = f"{'suite' if whole else 'run'} {each}"
                    problem = FaultwrightError(f"{which} was not cancelled: {explain(error)}. {way_out}")
                    if isinstance(error, Unavailable):
                        break
            if problem:
                self.fail(problem)

        if not self._cancelling:
            self._cancelling = True
            threading.Thread(target=cancel_each, daemon=True).start()

    def _patiently(self, call: Callable[[str], T], id: str) -> T:
        def may_pass(error: BaseException) -> bool:
            return isinstance(error, Unavailable) and not self._failure

        return retry(partial(call, id), Clock(), on=may_pass, seconds=_OUTAGE_SECONDS, pause=0.5)


def _raise(error: Exception) -> None:
    raise error
