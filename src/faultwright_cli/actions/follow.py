"""Follows runs to their end, and acts on Ctrl-C and on a person's typed answers."""

import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue

from faultwright.errors import FaultwrightError
from faultwright.protocol.service import RunService
from faultwright.records.event_types import DecisionMade, RunFinished, RunStopping
from faultwright.records.events import Event, Question
from faultwright.records.run import Run
from faultwright_cli.output.progress import Progress

_MAX_THREADS = 24


class LeftUnfinished(Exception):
    """The user left without waiting for the runs."""


class Follower:
    """Shows runs until they finish. With `cancels`, an interrupt cancels them instead of leaving them.

    All work is done in the main thread. The threads that read events or typed lines, and the signal
    handlers, only queue tasks for it.
    """

    def __init__(self, service: RunService, *, cancels: bool) -> None:
        self._service, self._cancels = service, cancels
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._unfinished: dict[str, Run] = {}
        self._questions: dict[str, Question] = {}
        self._reading = False
        self._signals = 0

    @property
    def interrupted(self) -> bool:
        return self._signals > 0

    @contextmanager
    def handling_signals(self) -> Iterator[None]:
        """SIGINT and SIGTERM are acted on in `until_finished`. A hangup changes nothing."""

        def interrupt(*_: object) -> None:
            self._signals += 1
            self._tasks.put(partial(self._on_interrupt, self._signals))

        handlers = {signal.SIGINT: interrupt, signal.SIGTERM: interrupt, signal.SIGHUP: lambda *_: None}
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def fail(self, error: BaseException) -> None:
        """From any thread: have `until_finished` raise this."""

        def reraise() -> None:
            raise error

        self._tasks.put(reraise)

    def say(self, line: str) -> None:
        """From any thread: print a line among the progress."""
        self._tasks.put(lambda: self._progress.say(line))

    def until_finished(self, runs: list[Run], finished: Callable[[Run], None]) -> None:
        self._unfinished, self._finished = {run.id: run for run in runs}, finished
        self._progress = Progress(runs)
        unfollowed = deque(self._unfinished)
        for _ in range(min(len(runs), _MAX_THREADS)):
            threading.Thread(target=self._follow, args=(unfollowed,), daemon=True).start()
        try:
            while self._unfinished:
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
                for event in self._service.follow(run):
                    self._tasks.put(partial(self._on_event, run, event))
                self._tasks.put(partial(self._on_finished, self._service.run(run)))
        except Exception as error:
            self.fail(error)

    def _on_event(self, run: str, event: Event) -> None:
        self._progress.event(run, event)
        if event.type in (DecisionMade.type, RunStopping.type, RunFinished.type):
            self._questions.pop(run, None)
        elif question := event.question:
            self._questions[run] = question
            typed = sys.stdin is not None and sys.stdin.isatty()
            here = (
                f"Type {', '.join(question.answers[:-1])} or {question.answers[-1]}, or elsewhere"
                if typed
                else "Answer"
            )
            self._progress.say(f"  {here}: faultwright decide {run} {'|'.join(question.answers)}")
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

    def _on_interrupt(self, times: int) -> None:
        if times > 1 or not self._cancels:
            raise LeftUnfinished(" ".join(self._unfinished))
        self._progress.say("Cancelling. The substrate is restored first; interrupt again to leave at once")
        for run in reversed(self._unfinished):
            self._service.cancel(run)
