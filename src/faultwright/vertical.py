"""The plug-in API. A vertical imports from this module alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal, UnknownName
from faultwright.fields import HOST_ONLY, Duration, InputPath, Model, Name, Number, Value, problem_at
from faultwright.memory import MemorySession, MemorySetup
from faultwright.referee import Arguments, Case, Decline, Finding, Mode, NoOptions, Output, Referee, Report
from faultwright.substrate import Applied, Context, Endpoint, Entity, Presence, Session, Tier, Verb
from faultwright.verbs import Disable, Disables, Fail, Fails, Remove, Removes, Set, Sets

__all__ = [
    "HOST_ONLY",
    "Applied",
    "Arguments",
    "Case",
    "Context",
    "Decline",
    "Disable",
    "Disables",
    "Duration",
    "Endpoint",
    "Entity",
    "Fail",
    "Fails",
    "Finding",
    "InputPath",
    "MemorySession",
    "MemorySetup",
    "Mode",
    "Model",
    "Name",
    "NoOptions",
    "Number",
    "Output",
    "Presence",
    "Referee",
    "Refusal",
    "Remove",
    "Removes",
    "Report",
    "Session",
    "Set",
    "Sets",
    "Tier",
    "UnknownName",
    "Value",
    "Verb",
    "Vertical",
    "problem_at",
]


@dataclass(frozen=True, kw_only=True)
class Vertical:
    """What a plug-in brings: the target of its entry point, or the name `vertical` in its module."""

    name: str
    version: str
    tiers: Sequence[Tier[Any]] = ()
    verbs: Sequence[type[Verb[Any]]] = ()
    referees: Sequence[Referee[Any]] = ()
    default_referee: str | None = None
    """The referee of a `qa-scenario/1` file that names none. One loaded vertical may claim it."""
    demo: Path | None = None
    """A scenario that passes with nothing else installed, for `faultwright demo`."""
