"""Finds out whether the standing faults reached the referee. Only then does the referee's silence count."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from faultwright.errors import FaultwrightError
from faultwright.plugins.substrate import Session, Verb
from faultwright.records.events import Capture, Stimulus, Unconfirmed
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.wording import clip
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.prober import Prober
from faultwright_worker.lab.journal.state import Intent, Journal, Sample, unconfirmed_in

_PROBE_PAUSES = (0, 0.25, 1)
"""A probe that could tell before and cannot now is tried again, after each of these."""
_HELD_UP = 5
"""Seconds by which a capture must be late before a fault that wears off is doubted."""
_MOST_LISTED = 20


class _ByCommand(Verb[Any]):
    """A rig's command, as far as a session can know it."""

    verb = "inject"

    entities: tuple[str, ...]

    def targets(self) -> tuple[str, ...]:
        return self.entities


class ReadBack:
    """For one capture. It concerns the phase's own cause, and every earlier fault that should still show."""

    def __init__(
        self,
        prober: Prober,
        session: Session[Any],
        phase: PlannedPhase,
        causes: Sequence[Intent],
        *,
        listed: bool = False,
    ) -> None:
        """`listed` says that the causes are one phase's list of faults. Each is then doubted by itself."""
        self._prober, self._journal, self._session, self._phase = prober, prober.journal, session, phase
        self._held_up, self._listed = False, listed
        in_force = self._journal.in_force()
        self._causes = {
            each.path: each
            for each in causes
            if not listed or each is causes[-1] or not self._hidden(each, in_force)
        }
        staying = _not_replaced([each for each in in_force if prober.fault(each).stays])
        self._earlier = [
            each for each in staying if each.path not in self._causes and not self._hidden(each, in_force)
        ]

    def before_capture(self, position: int) -> list[Unconfirmed]:
        """Equipment can lose a fault and get it back, so it is probed on both sides of the capture."""
        self._held_up = position == 1 and any(map(self._is_held_up, self._causes.values()))
        return self._unconfirmed(each for each in self._faults() if self._prober.fault(each).external)

    def fetched(self, *, commands_too: bool) -> tuple[bool | None, bool]:
        """Whether the referee asked for all that the faults changed, and if it saw any only indirectly.

        A tier can tell that of its own faults. With `commands_too`, it is also asked about the entities
        that the rig's commands have faulted.
        """
        faults = [fault for fault in map(self._prober.fault, self._faults()) if not fault.interrupts]
        served = [fault.verb for fault in faults if fault.verb]
        if commands_too:
            served += [
                _ByCommand(entities=each.targets()) for each in faults if each.commands and each.targets()
            ]
        fetched = _all(map(self._session.fetched, served)) if served else None
        return fetched, bool(fetched) and any(map(self._session.fetched_indirectly, served))

    def after_capture(self, before: Sequence[Unconfirmed]) -> list[Unconfirmed]:
        found = {each.fault: each for each in self._unconfirmed(self._faults())}
        for each in self._causes.values():
            self._note_if_worn_off(each)
        found |= {each.fault: each for each in before if each.read_back is False or each.fault not in found}
        return sorted(found.values(), key=lambda each: (each.read_back is None, each.earlier))[:_MOST_LISTED]

    def stimulus(self, samples: Sequence[Sample], last: Capture) -> Stimulus | None:
        if not (self._causes or self._earlier):
            return None
        # The first release did not probe at each capture.
        found = self.after_capture(()) if last.unconfirmed is None else unconfirmed_in(samples)
        if found:
            return Stimulus(read_back=found[0].read_back, fetched=last.fetched, fault=found[0].fault)
        interruptions = (each for each in self._causes.values() if self._waited_out(each))
        read_back = _all(map(self._read_back, interruptions))
        return Stimulus(read_back=read_back, fetched=last.fetched, indirectly=last.indirectly)

    def without_capture(self) -> tuple[Stimulus | None, list[Unconfirmed]]:
        """As things are now. An interruption counts among the unconfirmed if there was no sign of it."""
        if not (self._causes or self._earlier):
            return None, []
        untimed = (each for each in self._causes.values() if each.done and each.done.ready_after is None)
        found = [*self.after_capture(()), *self._unconfirmed(filter(self._waited_out, untimed))]
        if found:
            return Stimulus(read_back=found[0].read_back, fault=found[0].fault), found
        return Stimulus(read_back=True), []

    def _faults(self) -> list[Intent]:
        return [*(each for each in self._causes.values() if not self._waited_out(each)), *self._earlier]

    def _waited_out(self, intent: Intent) -> bool:
        """An interruption that the phase has waited out is meant to leave nothing to see."""
        return intent.recovered and self._prober.fault(intent).interrupts

    def _hidden(self, intent: Intent, in_force: Sequence[Intent]) -> bool:
        """A fault that lives in this process cannot vanish, but a later one of the scenario can cover it."""
        if self._prober.fault(intent).external or intent is in_force[-1]:
            return False
        with suppress(FaultwrightError):
            return not self._prober.shows(intent)
        return True

    def _unconfirmed(self, intents: Iterable[Intent]) -> list[Unconfirmed]:
        return [
            Unconfirmed(
                fault=clip(each.done.description, 200),
                targets=each.done.targets[:_MOST_LISTED],
                read_back=seen,
                earlier=self._listed or each.path not in self._causes,
                lapsed=seen is None and bool(each.done.read_back) and self._prober.fault(each).lasts,
            )
            for each in intents
            if each.done and not (seen := self._read_back(each))
        ]

    def _read_back(self, intent: Intent) -> bool | None:
        """Whether the fault is on the substrate now or, if it is an event, whether it was seen to happen."""
        fault, done = self._prober.fault(intent), intent.done
        assert done
        if fault.instruction:
            return True
        missed = fault.wears_off and self._may_have_missed(intent)
        can_see = not (fault.commands and fault.commands.mark)
        if (
            (fault.stays or missed)
            and can_see
            and (seen := self._probe(intent, patient=fault.stays)) is not None
        ):
            return seen
        # That it was seen to land counts for an event, or briefly where the probe can see nothing else.
        if done.read_back and ((not can_see and self._undisturbed(intent)) if fault.stays else not missed):
            return True
        with suppress(FaultwrightError):
            return _shows_in_entities(self._journal, self._session, intent) or None
        return None

    def _probe(self, intent: Intent, *, patient: bool) -> bool | None:
        assert intent.done
        again = patient and intent.done.read_back and self._prober.fault(intent).external
        for pause in _PROBE_PAUSES if again else _PROBE_PAUSES[:1]:
            self._prober.clock.sleep(pause)
            if (seen := self._prober.shows(intent)) is not None:
                return seen
        return None

    def _undisturbed(self, intent: Intent) -> bool:
        """Whether there has been no restart, no undo and no other action since it landed."""
        journal = self._journal
        return intent.resumes_when_landed == journal.resumes and intent is next(
            reversed(journal.intents.values())
        )

    def _may_have_missed(self, intent: Intent) -> bool:
        """For a fault that wears off: whether it matters that the capture may have come after it.

        That matters where the referee must report the fault, and where trouble has put the capture off.
        A fault with a `mark` is an event, which a referee can report afterwards, so it takes both.
        """
        commands, phase = self._prober.fault(intent).commands, self._phase
        wanted = bool(phase.expect and any(each.positive for _, each in phase.expect.of_referees()))
        put_off = self._is_put_off(intent)
        return wanted and put_off if commands and commands.mark else wanted or put_off

    def _note_if_worn_off(self, intent: Intent) -> None:
        """Once it has gone with no trouble, later trouble cannot make a capture miss it."""
        fault = self._prober.fault(intent)
        if fault.wears_off and not (intent.recovered or self._is_put_off(intent)):
            marked = fault.commands and fault.commands.mark
            if marked or not self._prober.shows(intent):
                self._journal.write(records.Recovered(path=intent.path))

    def _is_put_off(self, intent: Intent) -> bool:
        return not intent.recovered and (self._held_up or intent.resumes != self._journal.resumes)

    def _is_held_up(self, intent: Intent) -> bool:
        if intent.record.phase != self._phase.listed_number:
            return False
        since = self._prober.clock.seconds_since(intent.landed_at or intent.record.at)
        return since > self._prober.fault(intent).capture_delay + self._phase.wait + _HELD_UP


def _not_replaced(staying: Sequence[Intent]) -> list[Intent]:
    """Leaves out a fault if each of its entities has a later one. Both lists are oldest first."""
    newest = {name: each for each in staying if each.done for name in each.done.targets}
    kept = {each.path for each in newest.values()}
    return [each for each in staying if each.path in kept or not (each.done and each.done.targets)]


def _shows_in_entities(journal: Journal, session: Session[Any], intent: Intent) -> bool:
    """For a standing fault with no probe: whether an entity has stopped reading that no other can explain."""
    assert intent.done
    healthy = journal.reading
    if targets := [name for name in intent.done.targets if journal.faults_on(name) == 1]:
        were_reading = all(name in healthy or name in healthy.values() for name in targets)
        return were_reading and all(session.observe(name).presence != "reading" for name in targets)
    # Another fault that names no target could explain any entity.
    if intent.done.targets or journal.faults_without_target() > 1:
        return False
    entities = session.main_entities()
    reading = {name for each in entities if each.presence == "reading" for name in (each.name, each.address)}
    return any(
        reading.isdisjoint(names) and not any(map(journal.faults_on, names)) for names in healthy.items()
    )


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = list(answers)
    return False if False in given else None if None in given else True
