"""The decisions that keep a fault from being injected twice. docs/guarantee.md has them as a table.

It is pure. `decide` is given the journal, the time and the boot id, and names the next move. `Injector`
makes the move and asks again. An undo follows the same protocol, with "landed" meaning "is gone".
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from faultwright.records.events import Decision
from faultwright_worker.lab.journal.state import Intent

MOST_FAILURES = 3
"""How often a fault that certainly had no effect is tried."""


class JournalView(Protocol):
    @property
    def intents(self) -> Mapping[str, Intent]: ...
    @property
    def refusals(self) -> Mapping[str, str]: ...
    @property
    def may_lack_an_intent(self) -> bool: ...
    def standing(self) -> Sequence[Intent]: ...


class FaultTraits(Protocol):
    """What the protocol needs to know of a fault. `BoundFault` explains each."""

    @property
    def instruction(self) -> str | None: ...
    @property
    def external(self) -> bool: ...
    @property
    def interrupts(self) -> bool: ...
    @property
    def lasts(self) -> bool: ...
    @property
    def settle(self) -> float: ...
    @property
    def probe_needs_before(self) -> bool: ...
    @property
    def runs_command(self) -> bool: ...


@dataclass(frozen=True)
class Observed:
    """What this process has seen of the latest intent. A crash loses it. Its times are monotonic."""

    since: float
    """When this process found the intent, or finished its attempt to apply it."""
    applied: bool = False
    """This process has applied a fault that lives in the process. The journal does not record that."""
    probed_at: float | None = None
    """When the latest probe began."""
    shows: bool | None = None
    """Whether that probe saw the fault."""


@dataclass(frozen=True)
class Apply:
    """Write a new intent, and then apply the fault. No other move changes the substrate."""


@dataclass(frozen=True)
class AssumeIntent:
    """Write an intent and apply nothing: a torn record may have been one."""


@dataclass(frozen=True)
class AnnounceManualStep:
    """Write the intent that a person's confirmation will refer to."""


@dataclass(frozen=True)
class AwaitCommand:
    """Wait until no process of the intent's command is left, and write how it ended."""


@dataclass(frozen=True)
class Probe:
    after: float = 0
    """Seconds to wait first."""


@dataclass(frozen=True)
class RecordLanded:
    how: Literal["applied", "probe", "decision", "person"]
    read_back: bool | None


@dataclass(frozen=True)
class Ask:
    kind: Literal["manual", "in_doubt"]


@dataclass(frozen=True)
class GiveUp:
    """End the run `incomplete`."""

    why: Literal["does_not_show", "keeps_failing", "vanished", "refused", "rejected"]


@dataclass(frozen=True)
class Finished:
    """The journal says that the fault has landed."""


Move = (
    Apply | AssumeIntent | AnnounceManualStep | AwaitCommand | Probe | RecordLanded | Ask | GiveUp | Finished
)


def decide(
    journal: JournalView,
    path: str,
    fault: FaultTraits,
    observed: Observed,
    *,
    decision: Decision | None,
    boot: str | None,
    now: float,
) -> Move:
    """The next move for the fault at `path`. `decision` is the run's latest, whatever it was about."""
    intent = journal.intents.get(path)
    if intent and intent.rejected:
        return GiveUp("rejected")
    if intent and intent.done:
        return Finished()
    if path in journal.refusals:
        return GiveUp("refused")
    answer = decision.decision if intent and decision and decision.question == intent.question else None
    if fault.instruction:
        if intent is None:
            return AnnounceManualStep()
        return RecordLanded("person", None) if answer == "continue" else Ask("manual")
    if not fault.external:
        # The effect of an earlier process's intent died with that process.
        return _read_back(intent, fault, observed, now) if intent and observed.applied else Apply()
    if intent and intent.applied:
        return _read_back(intent, fault, observed, now)
    if journal.may_lack_an_intent:
        return AssumeIntent()
    return _resolve(intent, fault, observed, answer, boot, now) if intent else Apply()


def _read_back(intent: Intent, fault: FaultTraits, observed: Observed, now: float) -> Move:
    """For a fault that was applied with success. It is never applied again."""
    if probe := next_probe(intent, fault, observed, fault.settle, now):
        return probe
    seen = landed(intent, fault, observed.shows)
    return GiveUp("does_not_show") if seen is False else RecordLanded("applied", seen)


def _resolve(
    intent: Intent, fault: FaultTraits, observed: Observed, answer: str | None, boot: str | None, now: float
) -> Move:
    """For an intent whose attempt failed or was interrupted, and so may or may not have had its effect."""
    if command_is_unseen(intent, fault):
        return AwaitCommand()
    if probe := next_probe(intent, fault, observed, 0 if answer else fault.settle, now):
        return probe
    record, seen = intent.record, landed(intent, fault, observed.shows)
    if seen is False and record.boot not in (None, boot) and fault.lasts:
        if answer == "landed" and not record.undoes:
            return GiveUp("vanished")
        seen = None  # The reboot may have cleared a fault that did land.
    if seen is False and record.shown and not record.undoes:
        # The fault showed before the intent, so its absence now does not prove that the attempt failed.
        seen = None
    if seen is False and intent.ending in ("cut_off", "succeeded"):
        seen = None  # The effect may be on its way, or have come and gone.
    if seen or answer == "landed":
        return RecordLanded("probe" if seen else "decision", seen)
    if seen is False and intent.failures >= MOST_FAILURES:
        return GiveUp("keeps_failing")
    return Apply() if seen is False or answer == "not_landed" else Ask("in_doubt")


def command_is_unseen(intent: Intent, fault: FaultTraits) -> bool:
    """Whether the intent has a command that may still be running, or whose ending nobody has recorded."""
    return fault.runs_command and not (intent.applied or intent.done or intent.ending)


def may_still_land(intent: Intent) -> bool:
    """A command that was cut off may have left its work running, as `ssh` does at its far end."""
    return intent.ending == "cut_off" and not intent.done


def next_probe(
    intent: Intent, fault: FaultTraits, observed: Observed, settle: float, now: float
) -> Probe | None:
    """None once a probe has seen the intent's effect, or one that began after `settle` has not."""
    if observed.probed_at is None:
        return Probe()
    deadline = observed.since + settle
    if landed(intent, fault, observed.shows) or observed.probed_at >= deadline:
        return None
    return Probe(after=max(0, min(deadline - now, max(0.05, min(settle / 10, 1)))))


def can_probe(intent: Intent, fault: FaultTraits) -> bool:
    """An intent that was assumed after a torn record has no `before`. An undo copies its fault's."""
    return not (intent.record.guessed and fault.probe_needs_before and not intent.record.undoes)


def landed(intent: Intent, fault: FaultTraits, shows: bool | None) -> bool | None:
    """What a probe's answer says of the intent. None where the answer could have another cause."""
    record = intent.record
    if shows is None or not can_probe(intent, fault):
        return None
    if record.undoes:
        return not shows if fault.lasts and not record.shown else None
    return None if shows and record.shown else shows


def must_still_show(
    journal: JournalView, traits: Callable[[Intent], FaultTraits], targets: Callable[[Intent], Sequence[str]]
) -> Iterator[Intent]:
    """The standing faults that a probe must still see after a crash, newest first."""
    being_undone = {each.record.undoes for each in journal.intents.values()}
    faulted_later: set[str] = set()
    for intent in reversed(journal.standing()):
        fault = traits(intent)
        if fault.interrupts or fault.instruction:
            return  # A reset or a person may rightly have cleared what came before.
        faulted = targets(intent)
        undisturbed = intent.path not in being_undone and faulted_later.isdisjoint(faulted)
        faulted_later.update(faulted)
        if intent.done and undisturbed and fault.external and fault.lasts:
            yield intent
