"""The plug-in API. A vertical imports from this module alone."""

from faultwright.errors import FaultFailed, Refusal, UnknownName
from faultwright.plugins.applied_faults import savepoint
from faultwright.plugins.authoring import Caution, ScaffoldRequest, quoted
from faultwright.plugins.builtin.memory_tier import MemorySession, MemorySetup
from faultwright.plugins.builtin.verbs import Disable, Disables, Fail, Fails, Remove, Removes, Set, Sets
from faultwright.plugins.definition import Demo, DemoRig, Vertical
from faultwright.plugins.referee import (
    Arguments,
    Case,
    Decline,
    Finding,
    Mode,
    NoOptions,
    Output,
    Referee,
    Report,
)
from faultwright.plugins.substrate import Applied, Context, Endpoint, Entity, Presence, Session, Tier, Verb
from faultwright.syntax.fields import (
    HOST_ONLY,
    Duration,
    HostPath,
    InputPath,
    Model,
    Name,
    Number,
    Value,
    problem_at,
)

__all__ = [
    "HOST_ONLY",
    "Applied",
    "Arguments",
    "Case",
    "Caution",
    "Context",
    "Decline",
    "Demo",
    "DemoRig",
    "Disable",
    "Disables",
    "Duration",
    "Endpoint",
    "Entity",
    "Fail",
    "Fails",
    "FaultFailed",
    "Finding",
    "HostPath",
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
    "ScaffoldRequest",
    "Session",
    "Set",
    "Sets",
    "Tier",
    "UnknownName",
    "Value",
    "Verb",
    "Vertical",
    "problem_at",
    "quoted",
    "savepoint",
]
