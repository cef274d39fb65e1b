"""Finds out what became of a journal's intents, and records it. It changes nothing on the substrate."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from faultwright.errors import FaultFailed
from faultwright.plugins.builtin.host_actions import Inject
from faultwright.records.events import Injection, InjectionState, KnownBy
from faultwright_worker.lab.faults import BoundFault, CommandFault, FaultBinder
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.journal import protocol, records
from faultwright_worker.lab.journal.protocol import Observed
from faultwright_worker.lab.journal.records import Intended
from faultwright_worker.lab.journal.state import Intent, Journal
from faultwright_worker.lab.step_clock import StepClock


@dataclass(frozen=True, kw_only=True)
class Prober:
    journal: Journal
    bind: Callable[[Intended], BoundFault]
    clock: StepClock
    redact: Callable[[str], str]
    _bound: dict[str, BoundFault] = field(default_factory=dict, init=False)

    def fault(self, intent: Intent) -> BoundFault:
        if intent.question not in self._bound:
            self._bound[intent.question] = self.bind(intent.record)
        return self._bound[intent.question]

    def shows(self, intent: Intent) -> bool | None:
        """What the fault's probe says now. A failure that it reports goes into the journal."""
        fault = self.fault(intent)
        try:
            return fault.probe(intent.record.before) if protocol.can_probe(intent, fault) else None
        except FaultFailed as failure:
            self.record_rejection(intent, failure)
            return None

    def look(self, move: protocol.Probe, intent: Intent, observed: Observed) -> Observed:
        if move.after:
            self.clock.sleep(move.after)
        return replace(observed, probed_at=self.clock.monotonic(), shows=self.shows(intent))

    def poll(self, intent: Intent) -> bool | None:
        """Whether the intent's effect shows within `settle`. None if the answer could have another cause."""
        fault, observed = self.fault(intent), Observed(since=self.clock.monotonic())
        while not intent.rejected and (
            move := protocol.next_probe(intent, fault, observed, fault.settle, self.clock.monotonic())
        ):
            observed = self.look(move, intent, observed)
        return protocol.landed(intent, fault, observed.shows)

    def await_command(self, intent: Intent) -> None:
        ending = self.fault(intent).ending(intent.path)
        self.journal.write(records.CommandEnded(path=intent.path, ending=ending))

    def capture_delay(self, intent: Intent) -> float:
        """What is left of the fault's `capture_delay`, which counts from when it was known to have landed."""
        since = self.clock.seconds_since(intent.landed_at or intent.applied or intent.record.at)
        return max(0, self.fault(intent).capture_delay - since)

    def record_landed(
        self, intent: Intent, how: KnownBy, read_back: bool | None, *, watched: bool = False
    ) -> None:
        injection = self.describe(intent, "landed", how, read_back)
        self.journal.write(
            records.Landed(path=intent.path, injection=injection, at=self.clock.now(), watched=watched)
        )

    def record_rejection(self, intent: Intent, failure: FaultFailed) -> None:
        if not intent.rejected:
            reason = self.redact(str(failure)) or "no reason was given"
            self.journal.write(records.Rejected(path=intent.path, reason=reason))

    def describe(
        self, intent: Intent, state: InjectionState, how: KnownBy, read_back: bool | None = None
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


def bind_recorded(
    record: Intended, runner: RigCommandRunner | None, binder: Callable[[], FaultBinder]
) -> BoundFault:
    """A fault whose commands the journal holds needs no inventory, and no session."""
    if record.commands and runner:
        return CommandFault(Inject.model_validate(record.parameters), record.commands, runner)
    return binder().bind_stored(record.verb, record.parameters)
