"""Brings equipment back to its healthy state, and looks whether that worked.

Restored means seen healthy, with nothing pending. Every part is tried, even if an earlier one has failed.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from faultwright.errors import FaultFailed, FaultwrightError, explain
from faultwright.plugins.substrate import Applied, Session
from faultwright.system.retries import poll, retry
from faultwright.wording import listing
from faultwright_worker.lab.faults import RestoreAttempt
from faultwright_worker.lab.host.rig_commands import CommandFailed, RigCommandRunner
from faultwright_worker.lab.host.site import RestoreSettings
from faultwright_worker.lab.journal import protocol, records
from faultwright_worker.lab.journal.prober import Prober
from faultwright_worker.lab.journal.state import Intent

_PAUSE = 0.25
_ATTEMPTS = 3
_RETRY_PAUSE = 1


@dataclass(kw_only=True)
class Restoration:
    """Use it with the rig's lock held."""

    prober: Prober
    session: Callable[[], Session[Any]]
    """Opens the session at its first call. The rig's commands are run even if that fails."""
    runner: RigCommandRunner
    settings: Sequence[RestoreSettings]
    """Each one's command is run. The last one's times apply."""
    touched: bool
    """The run may have changed the substrate."""
    _problems: list[str] = field(default_factory=list, init=False)
    _failed_undos: dict[str, str] = field(default_factory=dict, init=False)

    def carry_out(self) -> list[str]:
        """Returns what went wrong. Raises `Unproved` if an earlier command of the run will not end."""
        journal = self.prober.journal
        journal.write(records.Restoring())
        self.runner.processes.await_latest()
        newest_first = self._possibly_there()[::-1]
        # Each command overwrites what is known of the one before, so this comes first.
        self._for_each(newest_first, self._see_to_its_end)
        self._for_each(newest_first, self._take_back)
        rig_restored = self._run_restore_commands()
        if self.touched:
            self._for_each(newest_first, self._check_nothing_pending)
            with self._noting_errors():
                self._repeat(partial(self._restore_session, newest_first[::-1]), Exception)
            self._for_each(newest_first, partial(self._check_gone, rig_restored))
            with self._noting_errors():
                self._check_reading()
        return self._problems

    def _possibly_there(self) -> list[Intent]:
        """The standing faults, and those whose undo in a phase may not have held. Oldest first."""
        journal = self.prober.journal
        intents = journal.intents.values()
        seen_to_go = {each.record.undoes for each in intents if each.done and each.done.read_back}
        undone = {
            each.done.description: each
            for each in intents
            if each.undone and each.done and not each.record.shown
        }
        paths = {each.path for each in journal.standing()}
        for intent in undone.values():
            with suppress(Exception):  # `_check_reading` reports a session that cannot be opened.
                if self._may_be_back(intent, seen_to_go=intent.path in seen_to_go):
                    paths.add(intent.path)
        return [each for each in intents if each.path in paths]

    def _may_be_back(self, intent: Intent, *, seen_to_go: bool) -> bool:
        fault = self.prober.fault(intent)
        if not (fault.external and fault.lasts):
            return False
        if (shows := self.prober.shows(intent)) is not None:
            return shows
        return bool(intent.done and intent.done.read_back) and not seen_to_go

    def _see_to_its_end(self, intent: Intent) -> None:
        """An effect that is still on its way would land on the restored rig."""
        prober, fault = self.prober, self.prober.fault(intent)
        if not fault.external or fault.instruction or intent.taken_back:
            return
        if protocol.command_is_unseen(intent, fault):
            prober.await_command(intent)
        landed = bool(intent.done) or prober.poll(intent)
        if landed and not intent.done:
            prober.record_landed(intent, "probe", True)
        if fault.interrupts and landed is False:
            prober.journal.write(records.Recovered(path=intent.path))
        # A run that has ended by itself has given the substrate its time already.
        waited = intent.done and not prober.journal.expected
        self._poll(partial(self._is_back, intent), 0 if waited else self.settings[-1].ready_timeout)

    def _is_back(self, intent: Intent) -> bool:
        prober, fault = self.prober, self.prober.fault(intent)
        if (
            not (fault.interrupts and fault.external)
            or intent.recovered
            or intent.rejected
            or intent.record.guessed
        ):
            return True
        try:
            if fault.recovered(intent.record.before):
                prober.journal.write(records.Recovered(path=intent.path))
        except FaultFailed as failure:
            prober.record_rejection(intent, failure)
        return intent.recovered or bool(intent.rejected)

    def _take_back(self, intent: Intent) -> None:
        prober, fault = self.prober, self.prober.fault(intent)
        if not (commands := fault.commands) or intent.taken_back:
            return
        prober.clock.sleep(prober.capture_delay(intent))
        if not commands.undo:
            return
        if not (fault.lasts and protocol.landed(intent, fault, prober.shows(intent)) is False):
            try:
                self._repeat(partial(self.runner.take_back, commands), CommandFailed)
            except CommandFailed as failure:
                self._failed_undos[intent.path] = str(failure)
                return
            if not (fault.lasts and intent.done and intent.done.read_back):
                prober.clock.sleep(fault.settle)  # No probe will say when the undo has shown.
        prober.journal.write(records.TakenBack(path=intent.path))

    def _run_restore_commands(self) -> bool:
        """Whether there is one, and all have succeeded."""
        distinct = {(*each.command, each.folder): each for each in self.settings if each.command}
        before = len(self._problems)
        for each in distinct.values():
            with self._noting_errors():
                self._repeat(partial(self.runner.restore, each), CommandFailed)
        return bool(distinct) and len(self._problems) == before

    def _check_nothing_pending(self, intent: Intent) -> None:
        what = self.prober.fault(intent).describe()
        if protocol.may_still_land(intent):
            self._problems.append(f"`{what}` may still land: its command was cut off, and it was never seen")
        elif not self._poll(partial(self._is_back, intent), self.settings[-1].restore_within):
            self._problems.append(f"`{what}` may still be under way: the substrate has not come back from it")

    def _restore_session(self, standing: Sequence[Intent]) -> None:
        known = [
            (self.prober.fault(each).verb, each.record.before) for each in standing if not each.record.guessed
        ]
        self.session().restore([Applied(verb, before) for verb, before in known if verb])

    def _check_gone(self, rig_restored: bool, intent: Intent) -> None:
        fault = self.prober.fault(intent)
        attempt = RestoreAttempt(
            undone=intent.taken_back,
            rig_restored=rig_restored,
            shown_before=intent.record.shown,
            read_back=bool(intent.done and intent.done.read_back),
            probe=partial(self.prober.shows, intent),
        )
        found: list[str | None] = []

        def gone() -> bool:
            found.append(fault.left_behind(attempt))
            return found[-1] is None

        # Waiting helps only where something was done about the fault, or it goes away by itself.
        hopeful = not self._problems and (
            attempt.undone or rig_restored or fault.wears_off or not fault.commands
        )
        if not self._poll(gone, max(fault.settle, self.settings[-1].restore_within if hopeful else 0)):
            self._problems += filter(None, [found[-1], self._failed_undos.get(intent.path)])

    def _check_reading(self) -> None:
        intents = self.prober.journal.intents.values()
        if self._problems or not any(self.prober.fault(each).external for each in intents):
            return
        if not self._poll(lambda: not self._not_reading(), self.settings[-1].restore_within):
            self._problems.append(f"not reading again after the restore: {listing(self._not_reading())}")

    def _not_reading(self) -> list[str]:
        """The entities that were reading before the first fault, and are not now."""
        try:
            entities = [each for each in self.session().main_entities() if each.presence == "reading"]
        except FaultwrightError as error:
            return [f"anything ({error})"]
        keys, names = {each.address or each.name for each in entities}, {each.name for each in entities}
        before = self.prober.journal.reading
        return [name for key, name in before.items() if key not in keys and name not in names]

    def _repeat(self, step: Callable[[], None], on: type[Exception]) -> None:
        """For a step that is safe to repeat."""
        clock = self.prober.clock.base
        retry(step, clock, on=lambda error: isinstance(error, on), attempts=_ATTEMPTS, pause=_RETRY_PAUSE)

    def _poll(self, holds: Callable[[], bool], seconds: float) -> bool:
        return poll(holds, self.prober.clock.base, seconds=seconds, pause=_PAUSE)

    def _for_each(self, intents: Sequence[Intent], step: Callable[[Intent], None]) -> None:
        for intent in intents:
            with self._noting_errors():
                step(intent)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._problems.append(explain(error))
