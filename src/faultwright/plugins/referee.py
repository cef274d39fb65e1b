"""Referee profiles: the half of the plug-in API that describes the program being graded."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeVar

from faultwright.plugins.substrate import Endpoint, Entity, Needs
from faultwright.syntax.fields import Model
from faultwright.system.programs import Program

OptionsT = TypeVar("OptionsT", bound=Model)
Arguments = Sequence[str]
"""A command's arguments after the executable. No shell ever reads them."""


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    kind: str | None = None
    note: bool = False
    """Reported for information: it does not make the referee exit 1."""
    unnamed: bool = False
    """It names nothing, as a rollup does. `subject` is then only a placeholder."""
    after: float | None = None
    """In virtual time: the seconds from the latest fault until it was first raised."""
    identity: str | None = None
    """If given, it alone says whether a baseline has this same finding."""
    inferred: bool = False
    """Its subject follows only from what changed with the fault. On equipment, it must clear on the undo."""


@dataclass(frozen=True)
class Decline:
    """The referee said that it did not check this subject. That is not a finding."""

    subject: str
    reason: str


DetectorState = Literal["fired", "moved", "untouched", "no_series", "untested"]


@dataclass(frozen=True, kw_only=True)
class Detector:
    """One of the referee's own checks, such as an alert rule, and what became of it in one judgement."""

    name: str
    place: str
    condition: str = ""
    state: DetectorState
    """Over a sweep, the earliest of these that any judgement gave it counts."""
    detail: str = ""
    advice: str = ""
    """Reads on from "It". The scorecard starts with it, once for all the rules that share it."""


@dataclass(frozen=True)
class Report:
    """What the referee said, read from its structured output."""

    findings: tuple[Finding, ...] = ()
    declines: tuple[Decline, ...] = ()
    checked: int | None = None
    """The count that a scenario's `checked` is compared with."""
    declared: int | None = None
    """How many subjects the config declares that the referee would judge."""
    matched: int | None = None
    """How many of those it found in the capture."""
    detectors: tuple[Detector, ...] = ()
    changes: tuple[str, ...] | None = None
    """What the latest fault changed in the referee's input, in words, if the profile can tell."""


@dataclass(frozen=True)
class Mode:
    """What a mode's report holds. Expectations on anything else are refused when the file is read."""

    findings: bool = True
    """False where only the exit code can be read."""
    declines: bool = False
    checked: bool = False
    compares: bool = False
    """It judges the newest capture against `Case.baseline`."""
    warm_up: int = 1
    """How many healthy captures it needs before it judges everything that it can."""
    captures_to_see: Mapping[str, int] = field(default_factory=dict)
    """By verb, how many captures it needs after the fault, where one is not enough."""
    blind_to: frozenset[str] = frozenset()
    """The verbs whose effect it does not judge."""
    needs_config: bool = True
    """False if a scenario may leave `config` out."""
    virtual_time: bool = False
    """It plays the capture before a fault and the one after it out in time. Its findings have `after`."""


@dataclass(frozen=True)
class Case(Generic[OptionsT]):
    """One judgement's inputs."""

    mode: str
    options: OptionsT
    configs: tuple[str, ...]
    captures: tuple[Path, ...]
    """Oldest first."""
    folder: Path
    """Empty, and this judgement's own: the place for report files."""
    baseline: Path | None = None
    """The healthy capture, in a mode that `compares`."""
    only_new: bool = False
    """In `virtual_time`: only what began since the capture before the last counts, as in a sweep's case."""


@dataclass(frozen=True)
class Output:
    """A command that ended by itself."""

    exit_code: int
    stdout: str
    stderr: str


class NoOptions(Model):
    """For a referee that takes none."""


@dataclass(frozen=True, kw_only=True)
class Referee(ABC, Generic[OptionsT]):
    """How to call a referee and read it. The referee is always a subprocess.

    A profile has no say in the exit code: 0 is clean, 1 findings, 2 could not complete.
    """

    name: str
    executable: str
    """A name found on PATH and then beside the interpreter, or an absolute path."""
    modes: Mapping[str, Mode]
    """The first is the default."""
    options: type[OptionsT]
    install_hint: str = ""
    own_subjects: frozenset[str] = frozenset()
    """Subjects that the referee makes up itself, and that no config declares."""
    configs_are_paths: bool = True
    anchors: Path | None = None
    """A YAML file with the keys of a scenario's `gate`: the anchors for scenarios that bring none."""
    version_arguments: Arguments | None = None
    environment: Sequence[str] = field(default=())
    """Variables that the referee needs beyond the few that every referee gets."""
    capture_on_stdout: bool = False
    """The capture command prints its capture, as text, and ignores `out`."""
    capture_timeout: float = 300
    judge_timeout: float = 300
    needs: Needs | None = None
    """With this, its endpoint comes from `Session.endpoint_for`, and it never gets a real credential."""
    other_executables: Sequence[str] = ()
    """Further names or paths under which the program is installed, tried in order after `executable`."""
    version_pattern: re.Pattern[str] | None = None
    """Finds the version, where it is not the first line. Its first group counts, if it has one."""
    requires: Sequence[Program] = ()
    """The programs that it calls in turn. A run is refused before its first step if one is missing."""

    @abstractmethod
    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        """The command that writes a capture to `out`. It exits 0, or 2 for a partial one."""

    def validate(self, capture: Path) -> Arguments | None:
        """The command that exits 0 for a well-formed capture, if the referee has one."""
        return None

    @abstractmethod
    def judge(self, case: Case[OptionsT]) -> Sequence[Arguments]:
        """The commands of one judgement, which may run at once. The first one's exit code is the verdict."""

    @abstractmethod
    def read(self, case: Case[OptionsT], outputs: Sequence[Output]) -> Report:
        """Read the commands' output. Raise if it holds no report: never return an empty one instead."""

    def subject_key(self, name: str) -> str:
        """Two names with the same key are one subject to this referee, such as `Fan 0` and `FAN_0`."""
        return name

    def paired(self, configs: Sequence[str], report: Report) -> Mapping[str, Sequence[str]]:
        """The entities that findings call something else, each with its subject in this report.

        Any further subjects are those that the referee cannot tell from the first.
        """
        return {}

    def subjects(self, configs: Sequence[str], options: OptionsT) -> frozenset[str] | None:
        """The subjects that the configs declare, if the profile can tell.

        Raise `Refusal` for a config that the referee could not use.
        """
        return None


UNNAMED = "(unnamed)"
"""The subject of a monitor's alarm that names nothing."""
UNKNOWN = "UNKNOWN"
"""The kind of a monitor's finding that only says that it cannot tell."""


@dataclass(frozen=True)
class Answer:
    """What one call of a `Monitor` means."""

    exit_code: Literal[0, 1, 2]
    """0 is quiet, 1 is an alarm, and 2 is the monitor saying that it cannot tell, as UNKNOWN does."""
    report: Report
    """With 1 or 2, it has at least one finding. Those that only say "cannot tell" have the kind `UNKNOWN`."""


@dataclass(frozen=True, kw_only=True)
class Monitor(Referee[OptionsT]):
    """A referee that looks and judges in one command. The command's output is its capture."""

    needs: Needs = field(default_factory=Needs)

    @abstractmethod
    def check(self, endpoint: Endpoint, options: OptionsT, configs: Sequence[str]) -> Arguments:
        """The command. Raise `Refusal` if the endpoint is of no use to it."""

    @abstractmethod
    def interpret(self, output: Output, options: OptionsT, entities: Sequence[Entity]) -> Answer:
        """Read the command's output. Raise if it is no answer, as with an exit code that is not declared.

        A finding's subject is the `name` of the entity that it is about or, if several would fit, the name
        that they share. It is called again to judge, with only the entities that the first call named.
        """

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        raise NotImplementedError("a monitor has only its check command")

    def judge(self, case: Case[OptionsT]) -> Sequence[Arguments]:
        raise NotImplementedError("a monitor has only its check command")

    def read(self, case: Case[OptionsT], outputs: Sequence[Output]) -> Report:
        raise NotImplementedError("a monitor has only its check command")
