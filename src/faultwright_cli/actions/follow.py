"""Follows runs to their end, passing on signals and a person's answers."""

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

_FOLLOWERS = 24


class Abandoned(Exception):
    """The user left without waiting for the runs."""


class Watch:
    """Everything happens in the main thread: followers, signals and typed lines only queue their news."""

    def __init__(self, service: RunService, *, cancels: bool) -> None:
        self._service, self._cancels = service, cancels
        self._news: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._open: dict[str, Run] = {}
        self._questions: dict[str, Question] = {}
        self._reading = False
        self._signals = 0

    @property
    def interrupted(self) -> bool:
        return self._signals > 0

    @contextmanager
    def heeding_signals(self) -> Iterator[None]:
        """SIGINT and SIGTERM are acted on in `until_finished`. A hangup changes nothing."""

        def interrupt(*_: object) -> None:
            self._signals += 1
            self._news.put(partial(self._interrupt, self._signals))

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

        self._news.put(reraise)

    def say(self, line: str) -> None:
        """From any thread: print a line among the progress."""
        self._news.put(lambda: self._progress.say(line))

    def until_finished(self, runs: list[Run], finished: Callable[[Run], None]) -> None:
        self._open, self._finished = {run.id: run for run in runs}, finished
        self._progress = Progress(runs)
        unfollowed = deque(self._open)
        for _ in range(min(len(runs), _FOLLOWERS)):
            threading.Thread(target=self._follow, args=(unfollowed,), daemon=True).start()
        try:
            while self._open:
                # A signal that another thread caught is handled only once this one wakes.
                with suppress(Empty):
                    self._news.get(timeout=0.2)()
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
                    self._news.put(partial(self._event, run, event))
                self._news.put(partial(self._end, self._service.run(run)))
        except Exception as error:
            self.fail(error)

    def _event(self, run: str, event: Event) -> None:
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
        # Unbuffered, or this thread would hold a lock that Python needs in order to exit.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTIN})
        with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
            for line in typed:
                self._news.put(partial(self._answer, line.decode(errors="replace").strip()))

    def _answer(self, typed: str) -> None:
        for run, question in list(self._questions.items())[:1]:
            answer = next((each for each in question.answers if each == typed), None)
            try:
                if answer is None:
                    raise FaultwrightError(f"Type one of: {', '.join(question.answers)}")
                self._service.decide(run, answer, about=question.key)
            except FaultwrightError as error:
                self._progress.say(f"  {error}")

    def _end(self, run: Run) -> None:
        del self._open[run.id]
        with self._progress.aside():
            self._finished(run)

    def _interrupt(self, times: int) -> None:
        if times > 1 or not self._cancels:
            raise Abandoned(" ".join(self._open))
        self._progress.say("Cancelling. The substrate is restored first; interrupt again to leave at once")
        for run in reversed(self._open):
            self._service.cancel(run)
