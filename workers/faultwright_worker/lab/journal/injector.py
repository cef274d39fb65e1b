"""The protocol that keeps a fault from being injected twice. docs/guarantee.md has it as a table."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from faultwright.errors import Refusal, Unproved, explain
from faultwright.plugins.builtin.host_actions import Inject, Manual
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Session, Tier, Verb
from faultwright.records.events import Decision, Event, Injection, Question
from faultwright.system.clock import now
from faultwright.wording import listing
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_errors import NeedsDecision, Stopped

_MOST_FAILURES = 3


@dataclass(frozen=True)
class Injector:
    catalog: Catalog
    tier: Tier[Any]
    session: Session[Any]
    wiring: RigCommandRunner
    ledger: Journal
    claim: RigLock
    redact: Redactor
    stopping: threading.Event
    tell: Callable[[Event], None]

    def check(self, fault: Verb[Any], undone: bool) -> None:
        """Raise `Refusal` for a fault that this substrate could never take, or never take back."""
        if isinstance(fault, Manual):
            return
        for name in fault.targets():
            self.session.require(name)
        fault = self._as_wired(fault)
        fault.check(self.subject(fault))
        if undone and isinstance(fault, Inject) and not self.wiring.commands(fault.fault).undo:
            raise Refusal(f"a later phase undoes {fault.fault!r}, which has no `undo` in the inventory")
        if undone and self.external(fault) and type(fault).undo is Verb.undo:
            raise Refusal(f"a later phase undoes {fault.describe()}, which this tier cannot take back")

    def inject(self, path: str, phase: int | None, fault: Verb[Any], decision: Decision | None) -> Intent:
        """Returns once the fault is on the substrate, however many calls and crashes that took."""
        fault = self._as_wired(fault)
        parameters = fault.model_dump(mode="json", by_alias=True, exclude_unset=True)
        intent = self._see_through(path, fault, decision, phase=phase, verb=fault.verb, parameters=parameters)
        assert intent.done
        message = intent.done.description + _HOW.get(intent.done.how, "")
        self.tell(Event(key=path, type="injected", message=message, phase=phase, injection=intent.done))
        return intent

    def undo(self, path: str, phase: int | None, faults: list[Intent], decision: Decision | None) -> None:
        """Take back faults, given newest first."""
        inner = [each.path for each in faults if not self.external(self.fault(each))]
        if any(not self.ledger.intents[each].undone for each in inner):
            self.ledger.write("undone", paths=inner)
            self.session.restore(())
            self.replay()
        for each in faults:
            fault = self.fault(each)
            if each.path not in inner:
                same = {"verb": each.verb, "parameters": each.parameters, "before": each.before}
                own = f"{path}/{each.path}"
                self._see_through(
                    own, fault, decision, phase=phase, undoes=each.path, shown=each.shown, **same
                )
            assert each.done
            undone = each.done.model_copy(update={"undone_at": now()})
            message = f"undid {undone.description}"
            self.tell(
                Event(
                    key=f"{path}/{each.path}", type="undone", message=message, phase=phase, injection=undone
                )
            )

    def replay(self) -> None:
        """Put the recorded faults on a `process` tier that has none."""
        for intent in self.ledger.standing():
            fault = self.fault(intent)
            if intent.done and not (self.external(fault) or fault.interrupts):
                fault.apply(self.session, intent.before)

    def confirm_standing(self) -> None:
        """After a crash: every fault that should still show must still show."""
        standing = self.ledger.standing()
        being_undone = {each.undoes for each in self.ledger.intents.values()}
        overlaid: set[str] = set()
        for intent in reversed(standing):
            fault = self.fault(intent)
            checkable = (
                intent.done and intent.path not in being_undone and overlaid.isdisjoint(fault.targets())
            )
            overlaid.update(fault.targets())
            if fault.interrupts or isinstance(fault, Manual):
                return  # Either may rightly have cleared what came before.
            subject = self.subject(fault)
            lasting = checkable and self.external(fault) and fault.lasts(subject)
            if lasting and self.await_sign(intent, fault.settle(subject)) is False:
                raise _vanished(intent, fault)

    def fault(self, intent: Intent) -> Verb[Any]:
        return self.catalog.verb(intent.verb).model_validate(intent.parameters)

    def subject(self, fault: Verb[Any]) -> Any:
        return self.wiring if isinstance(fault, Inject) else self.session

    def external(self, fault: Verb[Any]) -> bool:
        """Whether its effect outlives this process."""
        return self.tier.state == "external" or isinstance(fault, Inject | Manual)

    def probe(self, intent: Intent) -> bool | None:
        """Whether the intent's effect shows now. None where the answer could have another cause."""
        fault = self.fault(intent)
        if intent.guessed and not (isinstance(fault, Inject) or intent.undoes):
            return None
        seen = self.shows(fault, intent.before)
        if intent.undoes:
            telling = seen is not None and not intent.shown and fault.lasts(self.subject(fault))
            return not seen if telling else None
        return None if seen and intent.shown else seen

    def await_sign(
        self, intent: Intent, seconds: float, stopping: threading.Event | None = None
    ) -> bool | None:
        """Probe until the effect shows. Any other answer comes from a probe begun after `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            left = deadline - time.monotonic()
            if (seen := self.probe(intent)) or left <= 0:
                return seen
            if (stopping or self.stopping).wait(min(left, max(0.05, min(seconds / 10, 1)))):
                raise Stopped

    def _as_wired(self, fault: Verb[Any]) -> Verb[Any]:
        if not self.tier.wired or isinstance(fault, Inject | Manual):
            return fault
        if command := self.wiring.standing_in_for(fault):
            return command
        if not self.tier.accepts(type(fault)):
            known = (
                listing(each.describe() for each in self.wiring.rig.performs.values())
                if self.wiring.rig
                else ""
            )
            raise Refusal(
                f"no fault in the rig's inventory has `performs` for `{fault.describe()}`"
                + (f". It performs: {known}" if known else "")
            )
        return fault

    def _see_through(self, path: str, fault: Verb[Any], decision: Decision | None, **fields: Any) -> Intent:
        intent = self.ledger.intents.get(path)
        if intent and intent.done:
            return intent
        if isinstance(fault, Manual):
            return self._by_hand(intent or self.ledger.intend(path, **fields), fault, decision)
        if not self.external(fault):
            # An earlier intent's effect died with the process that held it.
            return self._apply_inside(self._intend(path, fault, fields), fault)
        with self.claim.locked():
            self.claim.check()
            if self.ledger.suspect:
                intent = (
                    self.ledger.intend(path, **{**fields, "guessed": True})
                    if not intent
                    else self._doubt(intent)
                )
            trouble = "the worker was interrupted"
            while not (intent and self._resolve(intent, fault, decision, trouble)):
                intent = self._intend(path, fault, fields)
                if (trouble := self._apply(intent, fault)) == "":
                    self.claim.disown_children()
                    return self._read_back(intent, fault)
                self.claim.outwait_children()
            return intent

    def _doubt(self, intent: Intent) -> Intent:
        """The torn record may have been a later intent, which would have spent any decision on this one."""
        if intent.applied:
            return intent
        kept = ("phase", "verb", "parameters", "before", "shown", "boot", "undoes", "guessed")
        return self.ledger.intend(intent.path, **{name: getattr(intent, name) for name in kept})

    def _intend(self, path: str, fault: Verb[Any], fields: dict[str, Any]) -> Intent:
        if self.stopping.is_set():
            raise Stopped
        if "undoes" not in fields:
            before = fault.remember(self.subject(fault))
            shown = self.external(fault) and bool(self.shows(fault, before))
            fields = {**fields, "before": before, "shown": shown}
        return self.ledger.intend(path, **fields, boot=_boot())

    def _apply_inside(self, intent: Intent, fault: Verb[Any]) -> Intent:
        fault.apply(self.session, intent.before)
        return self._read_back(intent, fault)

    def _apply(self, intent: Intent, fault: Verb[Any]) -> str:
        """Returns what went wrong, if anything. The fault may have landed all the same."""
        try:
            (fault.undo if intent.undoes else fault.apply)(self.subject(fault), intent.before)
        except Refusal:
            self.ledger.write("void", path=intent.path)
            raise
        except Exception as error:
            self.ledger.write("failed", path=intent.path)
            return self.redact.text(explain(error))
        self.ledger.write("applied", path=intent.path, at=now().isoformat())
        return ""

    def _read_back(self, intent: Intent, fault: Verb[Any]) -> Intent:
        seen = self.await_sign(intent, fault.settle(self.subject(fault)))
        if seen is False:
            self._give_up(intent, "not_landed", "was carried out, but does not show on the substrate")
        return self._done(intent, "applied", seen)

    def _resolve(self, intent: Intent, fault: Verb[Any], decision: Decision | None, trouble: str) -> bool:
        """Settle an intent that has no `done`. False means that it certainly never happened."""
        if intent.applied:
            return bool(self._read_back(intent, fault))
        key = f"{intent.path}#{intent.number}"
        answer = decision.decision if decision and decision.question == key else None
        seen = self.await_sign(intent, 0 if answer else fault.settle(self.subject(fault)))
        if seen is False and intent.boot not in (None, _boot()) and fault.lasts(self.subject(fault)):
            if answer == "landed" and not intent.undoes:
                raise _vanished(intent, fault)
            seen = None  # The reboot may have cleared a fault that did land.
        if seen is False and intent.shown and not intent.undoes:
            seen = None  # It showed before the intent. Whatever cleared that may have cleared this too.
        if seen or answer == "landed":
            return bool(self._done(intent, "probe" if seen else "decision", seen))
        if seen is False and intent.failures >= _MOST_FAILURES:
            self._give_up(intent, "not_landed", f"failed {intent.failures} times without effect: {trouble}")
        if seen is False or answer == "not_landed":
            return False
        doubt = self.describe(intent, state="in_doubt", how="unknown")
        text = f"it is not known whether `{doubt.description}` landed: {trouble}, and no probe can tell"
        injection = None if intent.undoes else doubt
        self.tell(
            Event(key=f"doubt/{key}", type="in_doubt", message=text, phase=intent.phase, injection=injection)
        )
        raise NeedsDecision(
            Question(key=key, kind="in_doubt", text=text, answers=["landed", "not_landed", "abort"])
        )

    def _by_hand(self, intent: Intent, fault: Manual, decision: Decision | None) -> Intent:
        key = f"{intent.path}#{intent.number}"
        if not (decision and decision.question == key and decision.decision == "continue"):
            raise NeedsDecision(
                Question(key=key, kind="manual", text=fault.instruction, answers=["continue", "abort"])
            )
        return self._done(intent, "person", None)

    def _done(self, intent: Intent, how: str, read_back: bool | None) -> Intent:
        injection = self.describe(intent, how=how, read_back=read_back)
        self.ledger.write("done", path=intent.path, injection=injection.model_dump(mode="json"))
        return intent

    def _give_up(self, intent: Intent, state: str, why: str) -> NoReturn:
        lost = self.describe(intent, state=state, how="probe", read_back=False)
        message = f"`{lost.description}` {why}"
        injection = None if intent.undoes else lost
        self.tell(
            Event(key=intent.path, type=state, message=message, phase=intent.phase, injection=injection)
        )
        raise Unproved(message)

    def describe(self, intent: Intent, **outcome: Any) -> Injection:
        fault = self.fault(intent)
        performed = self.wiring.performed_by(fault.fault) if isinstance(fault, Inject) else None
        words = fault.describe() + (f" ({performed.describe()})" if performed else "")
        return Injection(
            path=intent.path,
            phase=intent.phase,
            verb=intent.verb,
            description=self.redact.text(f"undo {words}" if intent.undoes else words),
            targets=list(fault.targets() or (performed.targets() if performed else ())),
            at=intent.at,
            intents=intent.number,
            series="/fault-" in intent.path,
            **outcome,
        )

    def shows(self, fault: Verb[Any], before: Any) -> bool | None:
        if not self.external(fault):
            return fault.landed(self.session, before)
        try:
            return fault.landed(self.subject(fault), before)
        except Exception:
            return None  # Equipment that does not answer cannot tell.


_HOW = {"probe": " (found landed by its probe)", "decision": " (landed, by decision)"}


def _vanished(intent: Intent, fault: Verb[Any]) -> Unproved:
    return Unproved(
        f"the fault of phase {intent.phase} ({fault.describe()}) vanished while the worker was down. "
        "It was not injected again"
    )


@cache
def _boot() -> str | None:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    return None
