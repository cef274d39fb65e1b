"""A sweep's cases and its score."""

from pydantic import Field

from faultwright.records.events.phase import Capture, Flag, Stimulus
from faultwright.records.events.words import CaseOutcome, MissCause, SilenceCause
from faultwright.records.wire import Wire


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
    """For a miss: `never_fetched`, `not_shown`, `not_judged`, `exit_0`, `late` or `silent`."""
    after: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The seconds from the fault to its detection, where they are known."""
    detectors: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """Those of the referee's own, such as alert rules, that caught or noticed it. The earliest is first."""
    inferred: bool = Field(default=False, exclude_if=lambda value: not value)
    """No alarm spelt the entity's name out. It is credited because of what changed with its fault."""
    known: bool = False
    """The sweep lists it among its known misses."""
    false_alarms: list[str] = []
    false_alarm_count: int = 0
    stimulus: Stimulus = Stimulus()
    captures: list[Capture] = []
    before_fault: Capture | None = Field(default=None, exclude_if=lambda value: value is None)
    """Taken just before the injection, for a referee that judges in virtual time."""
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


class BaselineAlarms(Wire):
    """What a referee in virtual time raises on the healthy substrate. It counts in no case."""

    arm: str | None = None
    findings: list[Flag] = []
    """The first hundred."""
    finding_count: int = 0


class SilentDetector(Wire):
    """One of the referee's own detectors, such as an alert rule, that no case set off.

    `why` is `moved`, `untouched`, `no_series` or `untested`. Only `moved` suggests that it is dead.
    """

    name: str
    place: str
    condition: str = ""
    arm: str | None = None
    why: SilenceCause
    detail: str = ""
    advice: str = ""
    """If the run's own options may be the cause: what to change."""


class Score(Wire):
    cases: int = 0
    caught: int = 0
    noticed: int = 0
    missed: int = 0
    declined: int = 0
    incomplete: int = 0
    false_alarms: int = 0
