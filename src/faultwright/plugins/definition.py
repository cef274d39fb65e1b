"""A vertical: everything that one plug-in brings."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.plugins.authoring import Caution, ScaffoldRequest, SubstrateChoice, SubstrateRequest
from faultwright.plugins.recording import Recording, RecordRequest
from faultwright.plugins.referee import Referee
from faultwright.plugins.substrate import Tier, Verb


@dataclass(frozen=True)
class DemoRig:
    """Stand-in equipment, whose state outlives a worker."""

    inventory: Path
    injections: Callable[[], int]
    """How often the device itself has been faulted."""


@dataclass(frozen=True)
class Demo:
    """What `faultwright demo` runs: a scenario with one injection, which needs nothing installed."""

    scenario: Path
    rig: Callable[[Path], AbstractContextManager[DemoRig]]
    """Starts the equipment, with its files in the given folder."""


@dataclass(frozen=True, kw_only=True)
class Vertical:
    """What a plug-in brings: the target of its entry point, or the name `vertical` in its module."""

    name: str
    version: str
    tiers: Sequence[Tier[Any]] = ()
    verbs: Sequence[type[Verb[Any]]] = ()
    referees: Sequence[Referee[Any]] = ()
    profiles: Sequence[Path] = ()
    """Further referees, as TOML files that are named after them. Another plug-in may take such a name."""
    replaceable: Collection[str] = ()
    """Names of its tiers, verbs and referees that another plug-in may take. A new name then breaks none."""
    default_referee: str | None = None
    """The referee of a `qa-scenario/1` file that names none. One loaded vertical may claim it."""
    example: Sequence[Path] = ()
    """A scenario that passes on any host, and then the files beside it that it names. The API shows it."""
    demo: Demo | None = None
    scaffold: Callable[[ScaffoldRequest], str] | None = None
    """Writes the YAML of `faultwright scaffold`, or raises `Refusal`."""
    cautions: Sequence[Caution] = ()
    substrate: Callable[[SubstrateRequest], SubstrateChoice | None] | None = None
    """Turns flags into a tier and a setup. None leaves them to other verticals. It may raise `Refusal`."""
    record: Callable[[RecordRequest], Recording] | None = None
    """Reads live equipment for `faultwright record`, or raises `Refusal`."""
