"""The errors that end a step early. Any other `Unproved` ends the run `incomplete` too."""

from faultwright.errors import FaultwrightError, Unproved
from faultwright.records.events import Question


class Stopped(Exception):
    """The step was interrupted by a restore or by the worker's shutdown. It has no result."""


class Fenced(Unproved):
    """The run no longer owns its substrate. The step touched nothing, and is not tried again."""


class Tampered(Unproved):
    """The referee changed a file that it must only read."""


class RigUnfit(Unproved):
    """The rig must not be used before an operator has looked at it."""


class JournalLost(Unproved):
    def __init__(self, how: str) -> None:
        super().__init__(f"the run's journal on its lab host is lost ({how}), so nothing more was injected")


class Blocked(FaultwrightError):
    """The step cannot be done yet, and touched nothing. The workflow asks for it again."""


class NeedsDecision(Exception):
    """Only a person can say how to go on."""

    def __init__(self, question: Question) -> None:
        super().__init__(question.text)
        self.question = question
