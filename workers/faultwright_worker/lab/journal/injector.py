"""Injects and undoes faults by making the moves that `protocol.decide` names."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import NoReturn, Protocol, assert_never

from faultwright.errors import Refusal, Unproved, explain
from faultwright.records.event_types import FaultInDoubt, FaultInjected, FaultNotLanded, FaultUndone
from faultwright.records.events import Decision, Injection, InjectionState, KnownBy, Question
from faultwright.records.wire import updated
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.faults import BoundFault, FaultBinder, dump_fault
from faultwright_worker.lab.journal import protocol, records
from faultwright_worker.lab.journal.protocol import Observed
from faultwright_worker.lab.journal.records import Intended
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import NeedsDecision

_HOW = {"probe": " (found landed by its probe)", "decision": " (landed, by decision)"}


class Lock(Protocol):
    """A run's hold on its equipment. `RigLock` explains each method."""

    def locked(self) -> AbstractContextManager[None]: ...
    def check(self) -> None: ...
    def outwait_children(self) -> None: ...
    def disown_children(self) -> None: ...


class NoLock:
    """For a substrate that no other run can reach."""

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check(self) -> None: ...
    def outwait_children(self) -> None: ...
    def disown_children(self) -> None: ...


@dataclass(frozen=True)
class _Change:
    """One injection or one undo."""

    path: str
    phase: int | None
    fault: BoundFault
    undoes: Intent | None = None


@dataclass(frozen=True, kw_only=True)
class Injector:
    binder: FaultBinder
    journal: Journal
    lock: Lock
    clock: StepClock
    boot: str | None
    """The host's boot id, where it has one."""
    redact: Callable[[str], str]
    emit: Emit

    def inject(self, path: str, phase: int | None, fault: BoundFault, decision: Decision | None) -> Intent:
        """Returns once the fault is on the substrate, however many calls and crashes that took."""
        landed = self._at_most_once(_Change(path, phase, fault), decision)
        message = landed.description + _HOW.get(landed.how, "")
        self.emit(FaultInjected(key=path, message=message, phase=phase, injection=landed))
        return self.journal.intents[path]

    def undo(self, path: str, phase: int | None, faults: Sequence[Intent], decision: Decision | None) -> None:
        """Take back faults, given newest first. The undo of each has the path `path/ITS_PATH`."""
        in_process = {each.path: each for each in faults if not self.fault(each).external}
        if not all(each.undone for each in in_process.values()):
            self.discard(list(in_process))
        for each in faults:
            own_path = f"{path}/{each.path}"
            if each.path not in in_process:
                self._at_most_once(_Change(own_path, phase, self.fault(each), undoes=each), decision)
            assert each.done
            undone = updated(each.done, undone_at=self.clock.now())
            self.emit(
                FaultUndone(
                    key=own_path, message=f"undid {undone.description}", phase=phase, injection=undone
                )
            )

    def discard(self, paths: list[str]) -> None:
        """Remove faults that live in this process, by resetting the session and replaying the others."""
        self.journal.write(records.Undone(paths=paths))
        self.binder.session.restore(())
        self.replay()

    def replay(self) -> None:
        """Apply the standing faults of a `process` tier to a session that has none."""
        for intent in self.journal.standing():
            fault = self.fault(intent)
            if intent.done and not (fault.external or fault.interrupts):
                fault.apply(intent.record.before)

    def confirm_standing(self) -> None:
        """After a crash: raise `Unproved` if a fault that should still show has vanished."""
        for intent in protocol.must_still_show(
            self.journal, self.fault, lambda each: self.fault(each).action.targets()
        ):
            if self.poll_probe(intent) is False:
                self._vanished(intent)

    def fault(self, intent: Intent) -> BoundFault:
        return self.binder.bind_stored(intent.record.verb, intent.record.parameters)

    def probe(self, intent: Intent) -> bool | None:
        """Whether the intent's effect shows now. None where the answer could have another cause."""
        fault = self.fault(intent)
        return protocol.landed(intent, fault, _shows(intent, fault))

    def poll_probe(self, intent: Intent) -> bool | None:
        """Like `probe`, but the effect is given the fault's `settle` time to show."""
        fault, observed = self.fault(intent), Observed(since=self.clock.monotonic())
        while probe := protocol.next_probe(intent, fault, observed, fault.settle, self.clock.monotonic()):
            observed = self._probe(probe, intent, fault, observed)
        return protocol.landed(intent, fault, observed.shows)

    def capture_delay(self, intent: Intent) -> float:
        """The seconds that are left of the fault's `capture_delay`."""
        since = self.clock.seconds_since(intent.applied or intent.record.at)
        return max(0, self.fault(intent).capture_delay - max(0, since))

    def describe(
        self,
        intent: Intent,
        state: InjectionState,
        how: KnownBy,
        read_back: bool | None = None,
    ) -> Injection:
        record, fault = intent.record, self.fault(intent)
        return Injection(
            path=record.path,
            phase=record.phase,
            verb=record.verb,
            description=self.redact(f"undo {fault.describe()}" if record.undoes else fault.describe()),
            targets=list(fault.targets()),
            at=record.at,
            state=state,
            how=how,
            read_back=read_back,
            intents=record.number,
            series="/fault-" in record.path,
        )

    def _at_most_once(self, change: _Change, decision: Decision | None) -> Injection:
        with ExitStack() as held:
            intent, fault = self.journal.intents.get(change.path), change.fault
            if fault.external and not fault.instruction and not (intent and intent.done):
                held.enter_context(self.lock.locked())
                self.lock.check()
            return self._follow_protocol(change, decision)

    def _follow_protocol(self, change: _Change, decision: Decision | None) -> Injection:
        journal, path, fault, clock = self.journal, change.path, change.fault, self.clock
        observed, trouble = Observed(since=clock.monotonic()), "the worker was interrupted"
        while True:
            move = protocol.decide(
                journal, path, fault, observed, decision=decision, boot=self.boot, now=clock.monotonic()
            )
            match move:
                case protocol.Apply():
                    trouble = self._apply(change) or trouble
                    observed = Observed(since=clock.monotonic(), applied=not fault.external)
                case protocol.AssumeIntent():
                    journal.write(self._assumed_intent(change))
                    observed = Observed(since=clock.monotonic())
                case protocol.AnnounceManualStep():
                    journal.write(self._intent(change))
                case protocol.Probe():
                    observed = self._probe(move, journal.intents[path], fault, observed)
                case protocol.RecordLanded(how, read_back):
                    injection = self.describe(journal.intents[path], "landed", how, read_back)
                    journal.write(records.Landed(path=path, injection=injection))
                case protocol.Ask():
                    raise NeedsDecision(self._question(move, journal.intents[path], fault, trouble))
                case protocol.GiveUp():
                    self._give_up(move, journal.intents[path], trouble)
                case protocol.Finished():
                    landed = journal.intents[path].done
                    assert landed
                    return landed
                case _:
                    assert_never(move)

    def _apply(self, change: _Change) -> str | None:
        """Returns what went wrong, if anything. The fault may have landed all the same."""
        path, fault = change.path, change.fault
        self.clock.raise_if_stopping()
        if change.undoes:
            intent = self._intent(change, boot=self.boot)
        else:
            before = fault.remember()
            shown = fault.external and bool(fault.probe(before))
            intent = self._intent(change, before=before, shown=shown, boot=self.boot)
        self.journal.write(intent)
        if not fault.external:
            fault.apply(intent.before)
            return None
        try:
            (fault.undo if change.undoes else fault.apply)(intent.before)
        except Refusal:
            self.journal.write(records.Voided(path=path))
            raise
        except Exception as error:
            self.journal.write(records.Failed(path=path))
            self.lock.outwait_children()
            return self.redact(explain(error))
        self.journal.write(records.Applied(path=path, at=self.clock.now()))
        self.lock.disown_children()
        return None

    def _intent(self, change: _Change, **known: object) -> Intended:
        """The next intent at the change's path. An undo repeats what the journal has on its fault."""
        action = change.fault.action
        if change.undoes:
            undone = change.undoes.record
            fields = {name: getattr(undone, name) for name in ("verb", "parameters", "before", "shown")}
            fields["undoes"] = undone.path
        else:
            fields = {"verb": action.verb, "parameters": dump_fault(action)}
        number = self.journal.next_intent_number(change.path)
        own = {"path": change.path, "number": number, "at": self.clock.now(), "phase": change.phase}
        return Intended.model_validate(own | fields | known)

    def _assumed_intent(self, change: _Change) -> Intended:
        """An intent that the journal has is renumbered, because the torn record may have been a later one."""
        if (latest := self.journal.intents.get(change.path)) is None:
            return self._intent(change, guessed=True)
        kept = Intended.model_fields.keys() - {"number", "at"}
        return self._intent(change, **{name: getattr(latest.record, name) for name in kept})

    def _probe(self, move: protocol.Probe, intent: Intent, fault: BoundFault, observed: Observed) -> Observed:
        if move.after:
            self.clock.sleep(move.after)
        return replace(observed, probed_at=self.clock.monotonic(), shows=_shows(intent, fault))

    def _question(self, move: protocol.Ask, intent: Intent, fault: BoundFault, trouble: str) -> Question:
        key, record = intent.question, intent.record
        if move.kind == "manual":
            return Question(
                key=key, kind=move.kind, text=str(fault.instruction), answers=["continue", "abort"]
            )
        doubt = self.describe(intent, "in_doubt", "unknown")
        text = f"it is not known whether `{doubt.description}` landed: {trouble}, and no probe can tell"
        injection = None if record.undoes else doubt
        self.emit(FaultInDoubt(key=f"doubt/{key}", message=text, phase=record.phase, injection=injection))
        return Question(key=key, kind=move.kind, text=text, answers=["landed", "not_landed", "abort"])

    def _give_up(self, move: protocol.GiveUp, intent: Intent, trouble: str) -> NoReturn:
        if move.why == "vanished":
            self._vanished(intent)
        lost, record = self.describe(intent, "not_landed", "probe", read_back=False), intent.record
        message = f"`{lost.description}` " + (
            f"failed {intent.failures} times without effect: {trouble}"
            if move.why == "keeps_failing"
            else "was carried out, but does not show on the substrate"
        )
        injection = None if record.undoes else lost
        self.emit(FaultNotLanded(key=record.path, message=message, phase=record.phase, injection=injection))
        raise Unproved(message)

    def _vanished(self, intent: Intent) -> NoReturn:
        of_phase = f" of phase {intent.record.phase}" if intent.record.phase else ""
        raise Unproved(
            f"the fault{of_phase} ({self.fault(intent).action.describe()}) vanished while the worker "
            "was down. It was not injected again"
        )


def _shows(intent: Intent, fault: BoundFault) -> bool | None:
    return fault.probe(intent.record.before) if protocol.can_probe(intent, fault) else None
