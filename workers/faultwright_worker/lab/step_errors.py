"""The ways in which a step ends early. With `Unproved`, which ends the run, these are all of them."""

from faultwright.errors import FaultwrightError, Unproved
from faultwright.records.events import Question


class Stopped(Exception):
    """A restore or the worker's shutdown wants the step out of the way. It has no result."""


class Fenced(Unproved):
    """The run no longer has its substrate. The step touched nothing, and is not tried again."""


class Tampered(Unproved):
    """The referee changed what it must only read."""


class RigUnfit(Unproved):
    """The rig must not be used before an operator has looked at it."""


class Blocked(FaultwrightError):
    """The step cannot be done yet, and touched nothing. The workflow comes back to it."""


class NeedsDecision(Exception):
    """Only a person can say how to go on."""

    def __init__(self, question: Question) -> None:
        super().__init__(question.text)
        self.question = question
