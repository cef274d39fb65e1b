"""What a phase did and saw: its faults, captures, verdicts and result."""

from datetime import datetime

from pydantic import Field

from faultwright.records.events.words import (
    InjectionState,
    KnownBy,
    Outcome,
)
from faultwright.records.wire import Wire
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, count


class Injection(Wire):
    """`state` is `landed`, `not_landed` or `in_doubt`. `how` says who knows: see docs/guarantee.md."""

    path: str
    phase: int | None = None
    verb: str
    description: str
    targets: list[str] = []
    at: datetime
    state: InjectionState = "landed"
    how: KnownBy = "applied"
    read_back: bool | None = None
    intents: int = 1
    series: bool = False
    ready_after: float | None = None
    lost: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """The entities that were still missing when the substrate had come back, and the wait for them ended."""
    undone_at: datetime | None = None


class Unconfirmed(Wire):
    """A standing fault that was not seen to be on the substrate when a capture was taken."""

    fault: str
    targets: list[str] = []
    read_back: bool | None = None
    """False if it was seen to be gone."""
    earlier: bool = False
    """Another action came after it, or in the same phase."""
    lapsed: bool = False
    """Its probe saw it land, and could no longer tell."""


class OtherCapture(Wire):
    """What a further arm captured, straight after the first arm."""

    digest: str
    partial: bool = False
    fetched: bool | None = None
    indirectly: bool = Field(default=False, exclude_if=lambda value: not value)


class Capture(Wire):
    """A partial one is an outage. `late_by` is a gap of our own making, in seconds."""

    number: int
    digest: str
    at: datetime
    partial: bool = False
    late_by: float | None = None
    fetched: bool | None = None
    indirectly: bool = Field(default=False, exclude_if=lambda value: not value)
    """These two are as in `Stimulus`."""
    readings: dict[str, float | None] = {}
    unconfirmed: list[Unconfirmed] | None = Field(default=None, exclude_if=lambda value: value is None)
    """None if the faults were not probed for this capture."""
    others: dict[str, OtherCapture] = Field(default={}, exclude_if=lambda value: not value)
    """By referee or, for one-shot monitors, by `REFEREE as ARM`."""
    paused: bool = Field(default=False, exclude_if=lambda value: not value)
    """A pause lay between the latest action and this capture, so the substrate had more time than planned."""

    def evidence(self, folder: str = "") -> dict[str, str]:
        """Its digests, under the names that they have among a run's evidence."""
        name = f"{folder}{'/' if folder else ''}capture_{self.number:03}"
        others = {f"{name}_{at}.json": each.digest for at, each in enumerate(self.others.values(), 2)}
        return {f"{name}.json": self.digest, **others}


class Mismatch(Wire):
    what: str
    expected: str
    observed: str
    arm: str | None = None

    def __str__(self) -> str:
        return (
            f"{f'[{self.arm}] ' if self.arm else ''}{self.what}: expected {self.expected}; observed "
            f"{self.observed}"
        )


class Flag(Wire):
    """One of the referee's findings."""

    subject: str
    text: str
    kind: str | None = None
    after: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """In virtual time: the seconds from the latest fault until it was first raised."""


class Named(Wire):
    """A faulted entity on which a verdict has a finding that the last one before the fault did not have."""

    entity: str
    """As the scenario spells it."""
    fault_phase: int
    """The phase that injected its latest fault."""
    new: bool = True
    """False if it may be an old one: no verdict came before that fault, and the first one since had it."""


class Judgement(Wire):
    """One verdict of one referee. `findings` holds the first few. `report` is the digest of its whole report.

    Against a baseline, `exit_code` is still the referee's own, and the findings are those not `hidden`.
    """

    referee: str
    mode: str
    exit_code: int
    first_capture: int
    last_capture: int
    findings: list[Flag] = []
    finding_count: int = 0
    note_count: int = 0
    decline_count: int = 0
    checked: int | None = None
    declared: int | None = None
    matched: int | None = None
    report: str
    at: datetime | None = None
    arm: str | None = None
    hidden: int = 0
    held: bool | None = None
    waiting: bool = Field(default=False, exclude_if=lambda value: not value)
    """It did not hold, and `within` allows a later capture."""
    named: list[Named] | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of the entities whose readings are kept. None if none had a fault, or an earlier release judged it."""
    all_findings: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The digest of the evidence that lists them all, if `findings` was cut short."""

    def in_words(self) -> str:
        words = count(self.finding_count, "new finding" if self.hidden else "finding")
        if self.hidden:
            words += f", {self.hidden} hidden by the baseline"
        if self.matched is not None:
            words += f"; {self.matched} of {self.declared} declared matched"
        return words


class Stimulus(Wire):
    """Whether the standing faults were read back from the substrate, and fetched by the referee.

    None is unknown.
    """

    read_back: bool | None = None
    fetched: bool | None = None
    indirectly: bool = Field(default=False, exclude_if=lambda value: not value)
    """The referee fetched only what follows from a fault, such as a rollup, and not the entity itself."""
    fault: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The one that was not read back."""

    @property
    def doubt(self) -> str | None:
        """Why the referee's silence about the fault cannot be trusted."""
        if not self.read_back:
            unknown = self.read_back is None
            return "nothing could read the fault back" if unknown else "the fault was not on the substrate"
        return "the referee never fetched what was faulted" if self.fetched is False else None

    def in_words(self) -> str:
        if self.read_back:
            fetched = {
                True: ", and fetched by the referee",
                False: ", but the referee never fetched what was faulted",
                None: "",
            }
            return f"the fault was read back{fetched[self.fetched]}"
        which = f"the fault `{self.fault}`" if self.fault else "the fault"
        fault = which + (" could not be confirmed" if self.read_back is None else " was not on the substrate")
        if self.fetched is None:
            return fault
        if self.fetched:
            return f"the referee fetched what was faulted, but {fault}"
        return f"{fault}, and the referee never fetched what was faulted"


class Detection(Wire):
    """When a `within` expectation first held: at which of the phase's captures, and how long after the
    fault.
    """

    captures: int
    capture: int
    seconds: float
    arm: str | None = None
    alarm: bool = Field(default=False, exclude_if=lambda value: not value)
    """It is known to have held because the referee raised something, and not by silence or an old finding."""

    def in_words(self) -> str:
        after = f"{count(self.captures, 'capture')}, {show_duration(self.seconds)}"
        return f"{'detected' if self.alarm else 'as expected'} after {after}"


class LogLine(Wire):
    """An entry of the substrate's event log. `id` is the kind of message, and `time` is the substrate's."""

    address: str
    id: str | None = None
    severity: str | None = None
    text: str | None = None
    time: str | None = None

    def in_words(self) -> str:
        kind = " ".join(clip(each, 120) for each in (self.severity, self.id) if each)
        said = ": ".join(filter(None, [kind, clip(self.text or "", 240)]))
        return f"{said or 'a blank entry'} ({clip(self.address, 200)})"


class LogExcerpt(Wire):
    """The first few of the log's new entries, and their count. Each gap says why some may be missing."""

    entries: list[LogLine] = []
    count: int = 0
    gaps: list[str] = []

    def in_words(self) -> str:
        entries = f"{self.count or 'no'} new log {'entries' if self.count > 1 else 'entry'}"
        return entries + (
            f", and some may be missing: {clip('; '.join(self.gaps), 300)}" if self.gaps else ""
        )


class PhaseResult(Wire):
    """`outcome` is None for a phase in which nothing was evaluated."""

    outcome: Outcome | None = None
    reason: str | None = None
    expected: list[str] = []
    mismatches: list[Mismatch] = []
    observed: dict[str, str] = {}
    stimulus: Stimulus | None = None
    detections: list[Detection] = []
    not_evaluated: list[str] = []
    arms: dict[str, Outcome] = {}
    substrate: Outcome | None = Field(default=None, exclude_if=lambda value: value is None)
    """The outcome of what it expects of the substrate itself, apart from any referee."""
