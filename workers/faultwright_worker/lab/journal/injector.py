"""Injects and undoes faults by making the moves that `protocol.decide` names."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NoReturn, Protocol, assert_never

from pydantic import JsonValue

from faultwright.errors import FaultFailed, Refusal, Unproved, explain
from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.plugins.builtin.host_actions import Fault
from faultwright.records.event_types import FaultInDoubt, FaultInjected, FaultNotLanded, FaultUndone
from faultwright.records.events import Decision, Injection, Question
from faultwright.records.wire import updated
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.faults import BoundFault, FaultBinder, dump_fault
from faultwright_worker.lab.journal import protocol, records
from faultwright_worker.lab.journal.prober import Prober
from faultwright_worker.lab.journal.protocol import Observed
from faultwright_worker.lab.journal.records import Intended
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import NeedsDecision

_HOW = {"probe": " (found landed by its probe)", "decision": " (landed, by decision)"}
_INTERRUPTED = "the worker was interrupted"
_DOWN = "the worker was down"
_MAY_STILL_LAND = "its command was cut off, so work that it began elsewhere may still be going on"


class Lock(Protocol):
    """A run's hold on its equipment. `RigLock` explains each method."""

    def locked(self) -> AbstractContextManager[None]: ...
    def check(self) -> None: ...


class NoLock:
    """For a substrate that no other run can reach."""

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check(self) -> None: ...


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
    prober: Prober
    lock: Lock
    emit: Emit

    @property
    def journal(self) -> Journal:
        return self.prober.journal

    @property
    def clock(self) -> StepClock:
        return self.prober.clock

    @cached_property
    def _in_process(self) -> AppliedFaults:
        return AppliedFaults(self.binder.session)

    def inject(self, path: str, phase: int | None, fault: Fault, decision: Decision | None) -> Intent:
        """Returns once the fault is on the substrate, however many calls and crashes that took."""
        begun = self.journal.intents.get(path)
        bound = self.prober.fault(begun) if begun else self.binder.bind(fault)
        landed = self._at_most_once(_Change(path, phase, bound), decision)
        message = landed.description + _HOW.get(landed.how, "")
        self.emit(FaultInjected(key=path, message=message, phase=phase, injection=landed))
        return self.journal.intents[path]

    def undo(self, path: str, phase: int | None, faults: Sequence[Intent], decision: Decision | None) -> None:
        """Take back faults, given newest first. The undo of each has the path `path/ITS_PATH`."""
        in_process = {each.path: each for each in faults if not self.prober.fault(each).external}
        if not all(each.undone for each in in_process.values()):
            self.discard(list(in_process))
        for each in faults:
            own_path = f"{path}/{each.path}"
            if each.path not in in_process:
                self._at_most_once(_Change(own_path, phase, self.prober.fault(each), undoes=each), decision)
            assert each.done
            undone = updated(each.done, undone_at=self.clock.now())
            self.emit(
                FaultUndone(
                    key=own_path, message=f"undid {undone.description}", phase=phase, injection=undone
                )
            )

    def discard(self, paths: list[str]) -> None:
        """Remove faults that live in this process. The session is left as if it had only had the others."""
        self.journal.write(records.Undone(paths=paths))
        self._in_process.take_back(paths)

    def replay(self) -> None:
        """Apply the standing faults of a `process` tier to a session that has none."""
        for intent in self.journal.standing():
            fault = self.prober.fault(intent)
            if intent.done and not (fault.external or fault.interrupts):
                self._apply_in_process(intent.record, fault)

    def confirm_standing(self, meanwhile: str = _DOWN) -> None:
        """After a crash or a pause: raise `Unproved` if a fault that should still show has vanished."""
        for intent in protocol.must_still_show(
            self.journal, self.prober.fault, lambda each: self.prober.fault(each).action.targets()
        ):
            if self.prober.poll(intent) is False:
                self._vanished(intent, meanwhile)

    def reject(self, intent: Intent, failure: FaultFailed) -> NoReturn:
        """End the run, because the equipment says that a fault which seemed to have landed has failed."""
        self.prober.record_rejection(intent, failure)
        self._give_up(protocol.GiveUp("rejected"), intent.path, "")

    def _at_most_once(self, change: _Change, decision: Decision | None) -> Injection:
        with ExitStack() as held:
            intent, fault = self.journal.intents.get(change.path), change.fault
            if fault.external and not fault.instruction and not (intent and intent.done):
                held.enter_context(self.lock.locked())
                self.lock.check()
            return self._follow_protocol(change, decision)

    def _follow_protocol(self, change: _Change, decision: Decision | None) -> Injection:
        journal, path, fault, clock = self.journal, change.path, change.fault, self.clock
        observed, trouble = Observed(since=clock.monotonic()), _INTERRUPTED
        watched = False
        while True:
            move = protocol.decide(
                journal,
                path,
                fault,
                observed,
                decision=decision,
                boot=self.clock.boot_id,
                now=clock.monotonic(),
            )
            match move:
                case protocol.Apply():
                    trouble, watched = self._apply(change) or trouble, True
                    observed = Observed(since=clock.monotonic(), applied=not fault.external)
                case protocol.AssumeIntent():
                    journal.write(self._assumed_intent(change))
                    observed = Observed(since=clock.monotonic())
                case protocol.AnnounceManualStep():
                    journal.write(self._intent(change))
                case protocol.AwaitCommand():
                    self.prober.await_command(journal.intents[path])
                    observed = Observed(since=clock.monotonic())
                case protocol.Probe():
                    observed = self.prober.look(move, journal.intents[path], observed)
                case protocol.RecordLanded(how, read_back):
                    self.prober.record_landed(journal.intents[path], how, read_back, watched=watched)
                case protocol.Ask():
                    raise NeedsDecision(self._question(move, journal.intents[path], fault, trouble))
                case protocol.GiveUp():
                    self._give_up(move, path, trouble)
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
            intent = self._intent(change, boot=self.clock.boot_id)
        else:
            before = fault.remember()
            shown = fault.external and _shows_already(fault, before)
            intent = self._intent(change, before=before, shown=shown, boot=self.clock.boot_id)
        fault.announce(path)
        self.journal.write(intent)
        if not fault.external:
            self._apply_in_process(intent, fault)
            return None
        try:
            (fault.undo if change.undoes else fault.apply)(intent.before)
        except Refusal as refusal:
            self.journal.write(records.Voided(path=path, reason=self.prober.redact(str(refusal))))
            raise
        except FaultFailed as failure:
            self.prober.record_rejection(self.journal.intents[path], failure)
            return None
        except Exception as error:
            self.journal.write(records.Failed(path=path))
            return self.prober.redact(explain(error))
        self.journal.write(records.Applied(path=path, at=self.clock.now()))
        return None

    def _apply_in_process(self, intent: Intended, fault: BoundFault) -> None:
        assert fault.verb, "only a tier's own fault lives in the process"
        if fault.interrupts:
            self._in_process.lose_track()  # It is never applied again.
            fault.apply(intent.before)
        else:
            self._in_process.add(intent.path, fault.verb, partial(fault.apply, intent.before))

    def _intent(self, change: _Change, **known: object) -> Intended:
        """The next intent at the change's path. An undo repeats what the journal has on its fault."""
        action, commands = change.fault.action, change.fault.commands
        if change.undoes:
            undone = change.undoes.record
            fields = {name: getattr(undone, name) for name in ("verb", "parameters", "before", "shown")}
            fields["undoes"] = undone.path
        else:
            fields = {"verb": action.verb, "parameters": dump_fault(action)}
        fields |= {"commands": commands} if commands else {}
        number = self.journal.next_intent_number(change.path)
        own = {"path": change.path, "number": number, "at": self.clock.now(), "phase": change.phase}
        return Intended.model_validate(own | fields | known)

    def _assumed_intent(self, change: _Change) -> Intended:
        """An intent that the journal has is renumbered, because the torn record may have been a later one."""
        if (latest := self.journal.intents.get(change.path)) is None:
            return self._intent(change, assumed=True, guessed=True)
        kept = Intended.model_fields.keys() - {"number", "at", "assumed"}
        return self._intent(change, assumed=True, **{name: getattr(latest.record, name) for name in kept})

    def _question(self, move: protocol.Ask, intent: Intent, fault: BoundFault, trouble: str) -> Question:
        key, record = intent.question, intent.record
        if move.kind == "manual":
            return Question(
                key=key, kind=move.kind, text=str(fault.instruction), answers=["continue", "abort"]
            )
        doubt = self.prober.describe(intent, "in_doubt", "unknown")
        why = _MAY_STILL_LAND if protocol.may_still_land(intent) else "no probe can tell"
        text = f"it is not known whether `{doubt.description}` landed: {trouble.rstrip('.')}, and {why}"
        injection = None if record.undoes else doubt
        self.emit(FaultInDoubt(key=f"doubt/{key}", message=text, phase=record.phase, injection=injection))
        return Question(key=key, kind=move.kind, text=text, answers=["landed", "not_landed", "abort"])

    def _give_up(self, move: protocol.GiveUp, path: str, trouble: str) -> NoReturn:
        if move.why == "refused":
            raise Refusal(self.journal.refusals[path])
        intent = self.journal.intents[path]
        if move.why == "vanished":
            self.prober.record_landed(intent, "decision", False)
            self._vanished(intent)
        lost, record = self.prober.describe(intent, "not_landed", "probe", read_back=False), intent.record
        message = (
            f"`{lost.description}` "
            + {
                "rejected": f"failed: {intent.rejected}",
                "keeps_failing": f"failed {intent.failures} times without effect: {trouble}",
                "does_not_show": "was carried out, but does not show on the substrate",
            }[move.why]
        )
        key, injection = f"rejected/{path}" if intent.done else path, None if record.undoes else lost
        self.emit(FaultNotLanded(key=key, message=message, phase=record.phase, injection=injection))
        raise Unproved(message)

    def _vanished(self, intent: Intent, meanwhile: str = _DOWN) -> NoReturn:
        of_phase = f" of phase {intent.record.phase}" if intent.record.phase else ""
        raise Unproved(
            f"the fault{of_phase} ({self.prober.fault(intent).action.describe()}) vanished "
            f"while {meanwhile}. It was not injected again"
        )


def _shows_already(fault: BoundFault, before: JsonValue) -> bool:
    try:
        return bool(fault.probe(before))
    except FaultFailed:
        return False  # That is about an earlier fault.
