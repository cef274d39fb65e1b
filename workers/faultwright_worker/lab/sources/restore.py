"""Brings equipment back to its healthy state, and looks whether that worked."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from faultwright.errors import FaultwrightError, explain
from faultwright.plugins.substrate import Applied, Session
from faultwright.system.clock import Clock
from faultwright.system.retries import poll
from faultwright.wording import listing
from faultwright_worker.lab.faults import RestoreAttempt
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.step_clock import StepClock

_PAUSE = 0.25


class Restoration:
    """Use it with the rig's lock held. Every part is tried, even if an earlier one has failed."""

    def __init__(self, lock: RigLock, runner: RigCommandRunner, clock: Clock, problems: list[str]) -> None:
        """What goes wrong is added to `problems`."""
        self._lock, self._runner, self._clock, self._problems = lock, runner, clock, problems
        self._settings = runner.rig_settings

    def without_journal(self, new_session: Callable[[], Session[Any]]) -> None:
        with self._noting_errors():
            self._lock.mark("restoring")
        self._run_restore_command()
        with self._noting_errors(), closing(new_session()) as session:
            session.restore(())

    def by_journal(self, journal: Journal, connect: Callable[[], Injector]) -> None:
        """`connect` opens the session, which is not needed if the run never touched the substrate."""

        def injector() -> Injector:
            # The run's own clock has been told to stop, and a restore must do all of its waiting.
            return replace(connect(), clock=StepClock(self._clock))

        with self._noting_errors():
            self._lock.mark("restoring")
        with self._noting_errors():
            journal.write(records.Restoring())
        standing = journal.standing()
        undone: set[str] = set()
        with self._noting_errors():
            undone = {each.path for each in reversed(standing) if self._take_back(injector(), each)}
        self._run_restore_command()
        if journal.intents or journal.notes:
            with self._noting_errors():
                _restore_session(injector(), standing)
                if not self._problems:
                    self._verify(injector(), standing, undone)

    def _take_back(self, injector: Injector, intent: Intent) -> bool:
        """Whether the fault's own undo command has dealt with it."""
        fault = injector.fault(intent)
        if intent.taken_back or not fault.external:
            return intent.taken_back
        if not intent.done:
            # An effect that is still on its way would land on the restored rig.
            injector.poll_probe(intent)
        if not fault.has_undo_command:
            return False
        self._clock.sleep(injector.capture_delay(intent))
        if not (fault.lasts and injector.probe(intent) is False):
            try:
                fault.undo(intent.record.before)
            except FaultwrightError:
                return False
        with suppress(OSError):
            injector.journal.write(records.TakenBack(path=intent.path))
        return True

    def _run_restore_command(self) -> None:
        if command := self._settings.restore:
            with self._noting_errors():
                self._runner.repeatable("the restore command", command)

    def _verify(self, injector: Injector, standing: list[Intent], undone: set[str]) -> None:
        if not any(injector.fault(each).external for each in injector.journal.intents.values()):
            return
        for intent in standing:
            attempt = RestoreAttempt(
                undone=intent.path in undone,
                rig_restored=bool(self._settings.restore),
                shown_before=intent.record.shown,
                probe=partial(injector.probe, intent),
                clock=self._clock,
            )
            if problem := injector.fault(intent).left_behind(attempt):
                self._problems.append(problem)
            self._await_recovery(injector, intent)
        not_reading = partial(_not_reading, injector)
        if not self._problems and not self._poll(lambda: not not_reading(), self._settings.restore_within):
            self._problems.append(f"not reading again after the restore: {listing(not_reading())}")

    def _await_recovery(self, injector: Injector, intent: Intent) -> None:
        """A run that was stopped during a reset waits for it. One that ended by itself has waited already."""
        fault, record = injector.fault(intent), intent.record
        if (
            fault.interrupts
            and not record.guessed
            and not (intent.done and intent.done.ready_after is not None)
        ):
            seconds = self._settings.ready_timeout if injector.journal.expected else 0
            self._poll(partial(fault.recovered, record.before), seconds)

    def _poll(self, holds: Callable[[], bool], seconds: float) -> bool:
        return poll(holds, self._clock, seconds=seconds, pause=_PAUSE)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._problems.append(explain(error))


def _restore_session(injector: Injector, standing: list[Intent]) -> None:
    known = [(injector.fault(each).verb, each.record.before) for each in standing if not each.record.guessed]
    injector.binder.session.restore([Applied(verb, before) for verb, before in known if verb])


def _not_reading(injector: Injector) -> list[str]:
    """The entities that were reading before the first fault, and are not now."""
    try:
        entities = [each for each in injector.binder.session.entities() if each.presence == "reading"]
    except FaultwrightError as error:
        return [f"anything ({error})"]
    keys, names = {each.address or each.name for each in entities}, {each.name for each in entities}
    return [name for key, name in injector.journal.reading.items() if key not in keys and name not in names]
