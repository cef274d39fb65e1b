"""A run's events as they are stored and read, and their parts. These models only ever gain fields."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from faultwright.records.wire import Wire
from faultwright.system.clock import now
from faultwright.wording import clip, count

Outcome = Literal["passed", "failed", "incomplete"]
Answer = Literal["landed", "not_landed", "continue", "abort"]

if TYPE_CHECKING:
    InjectionState = Literal["landed", "not_landed", "in_doubt"]
    KnownBy = Literal["applied", "probe", "decision", "person", "unknown"]
    GateState = Literal["passed", "failed", "no_anchors"]
    Anchor = Literal["clean", "faulty"]
    CaseOutcome = Literal["caught", "noticed", "missed", "declined", "incomplete"]
    MissCause = Literal["never_fetched", "not_judged", "exit_0", "silent"]
    QuestionKind = Literal["in_doubt", "manual", "mismatch"]
    CleanupState = Literal["restored", "failed", "not_needed"]
else:
    # The type check refuses a misspelt value in our code. A reader must accept one from a later release.
    InjectionState = KnownBy = GateState = Anchor = QuestionKind = CleanupState = str
    CaseOutcome = MissCause = str

EXIT_CODES: dict[Outcome, int] = {"passed": 0, "failed": 1, "incomplete": 2}


class Provenance(Wire):
    """What the run was made with. With no referee, `referee`, `mode` and `referee_path` are empty."""

    tier: str
    referee: str
    mode: str
    referee_path: str
    referee_version: str | None = None
    verticals: dict[str, str] = {}
    phases: int = 0
    captures: int = 0
    arms: dict[str, str] = {}
    """With several arms: each one's referee, version and mode."""


class Outline(Wire):
    """How many phases the run is to have, with every `repeat` unrolled, and the titles of the first ones."""

    phases: int
    titles: list[str] = []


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


class Judgement(Wire):
    """One verdict of one referee. `findings` holds the first few; `report` is the digest of them all.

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


class Comparison(Wire):
    """This run's healthy phase beside an earlier run's. `missing` says why there is none."""

    run: str | None = None
    missing: str | None = None
    facts: dict[str, str] = {}
    new: list[Flag] = []
    fixed: list[Flag] = []
    new_count: int = 0
    fixed_count: int = 0
    differences: list[str] = []
    """How that run's rig, tier, scenario, referee or config was unlike this run's."""

    def in_words(self) -> str:
        if self.missing:
            return f"no baseline: {self.missing}"
        facts = "".join(f", {key} {value}" for key, value in self.facts.items())
        found = f"{count(self.new_count, 'new finding')}, {self.fixed_count} fixed"
        unlike = (
            f". That run differs from this one: {'; '.join(self.differences)}" if self.differences else ""
        )
        return f"since run {self.run}{facts}: {found}{unlike}"


class Gate(Wire):
    """`state` is `passed`, `failed` or `no_anchors`. `anchor` is the one that failed: `clean` or `faulty`."""

    state: GateState
    anchor: Anchor | None = None


class Ruling(Wire):
    """A person's view of a mismatch. It stands beside the outcome, and never changes it."""

    ruling: Literal["real", "false_positive"]
    reason: str
    by: str
    at: datetime
    phase: int | None = None
    case: str | None = None

    def in_words(self) -> str:
        about, ruling = self.case or f"phase {self.phase}", self.ruling.replace("false_", "a false ")
        return f"{self.by} ruled {about} {ruling} at {self.at:%Y-%m-%d %H:%M:%S} UTC: {self.reason}"


class Case(Wire):
    """One fault on one entity, as one arm saw it.

    `result` is `caught`, `noticed`, `missed`, `declined` or `incomplete`.
    """

    number: int
    entity: str
    address: str | None = None
    aliases: list[str] = []
    """Its other names, including any that the fault gave it."""
    related: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """The entities whose state follows from its own. An alarm on one of them counts as naming nothing."""
    kind: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The entity's kind."""
    fault: str
    action: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The fault as it was injected, with its values."""
    arm: str | None = None
    result: CaseOutcome
    detail: str | None = None
    """What the referee said or, for a miss, all that is known of why."""
    why: MissCause | None = Field(default=None, exclude_if=lambda value: value is None)
    """For a miss: `never_fetched`, `not_judged` (by this mode), `exit_0` (beside a finding) or `silent`."""
    known: bool = False
    """The sweep lists it among its known misses."""
    false_alarms: list[str] = []
    false_alarm_count: int = 0
    stimulus: Stimulus = Stimulus()
    captures: list[Capture] = []
    after_undo: Capture | None = Field(default=None, exclude_if=lambda value: value is None)
    """Taken to see whether an alarm that names nothing clears."""
    report: str | None = None

    @property
    def title(self) -> str:
        return f"{self.fault} {self.entity}" + (f" [{self.arm}]" if self.arm else "")


class Skip(Wire):
    """An entity that is no case: for one fault or, if `fault` is None, for any."""

    entity: str
    fault: str | None = None
    reason: str


class NeverQuiet(Wire):
    """A monitor that raises an alarm on the healthy substrate, or says that it cannot tell."""

    arm: str | None = None
    referee: str
    unknown: bool = False
    """It said that it cannot tell. No sweep can then pass."""
    findings: list[Flag] = []
    """The first few."""
    finding_count: int = 0

    def in_words(self) -> str:
        more = f" (and {self.finding_count - 1} more)" if self.finding_count > 1 else ""
        said = f": {self.findings[0].text}{more}" if self.findings else ""
        how = "it cannot tell" if self.unknown else "it raises an alarm"
        who = f"[{self.arm}] {self.referee}" if self.arm else self.referee
        return f"{who} is never quiet. With no fault, {how}{said}"


class Score(Wire):
    cases: int = 0
    caught: int = 0
    noticed: int = 0
    missed: int = 0
    declined: int = 0
    incomplete: int = 0
    false_alarms: int = 0


class Question(Wire):
    """What a waiting run asks. `key` names one intent of one step."""

    key: str
    kind: QuestionKind
    text: str
    answers: list[Answer]
    deadline: datetime | None = None


class Decision(Wire):
    question: str
    decision: Answer
    by: str
    at: datetime
    note: str | None = None


class Cleanup(Wire):
    """`state` is `restored`, `failed`, or `not_needed` when nothing was opened."""

    state: CleanupState
    detail: str | None = None
    quarantined: bool = False


class Collection(Wire):
    """What a rig's `collect` commands gave at one mismatch, or at an incomplete ending."""

    folder: str
    """What the names of its files start with, in the run's evidence."""
    files: int
    problems: list[str] = []
    """The commands that failed, and what was left out."""

    def in_words(self) -> str:
        return f"{count(self.files, 'file')} from the rig in {self.folder}/"


class Event(Wire):
    """One thing that happened in a run. docs/api.md lists the types. A run has each `key` once."""

    key: str
    type: str
    message: str
    at: datetime = Field(default_factory=now)
    phase: int | None = None
    evidence: dict[str, str] = {}
    facts: dict[str, str] = {}
    provenance: Provenance | None = None
    injection: Injection | None = None
    capture: Capture | None = None
    judgement: Judgement | None = None
    result: PhaseResult | None = None
    question: Question | None = None
    decision: Decision | None = None
    comparison: Comparison | None = None
    gate: Gate | None = None
    ruling: Ruling | None = None
    cases: list[Case] = []
    skipped: list[Skip] = []
    never_quiet: list[NeverQuiet] = Field(default=[], exclude_if=lambda value: not value)
    planned: int | None = None
    """How many cases the sweep has, over all arms."""
    score: Score | None = None
    log: LogExcerpt | None = Field(default=None, exclude_if=lambda value: value is None)
    collection: Collection | None = Field(default=None, exclude_if=lambda value: value is None)
    outline: Outline | None = Field(default=None, exclude_if=lambda value: value is None)
