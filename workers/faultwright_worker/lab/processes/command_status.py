"""The status file of a rig's command: a heading by the worker, and then the reports of its supervisor."""

import json
from dataclasses import dataclass
from typing import Literal, Self

Ending = Literal["succeeded", "failed", "cut_off"]
"""`failed` means that nothing more will come of the command. After `cut_off`, something may."""

_TIMED_OUT = 124
"""The exit status of `timeout`."""
_SIGNALLED = 128
"""A shell adds this to the signal that ended its child. `ssh` exits 255 if its connection is lost."""


@dataclass(frozen=True)
class CommandStatus:
    attempt: str
    boot: str
    tag: str
    """That of the command's processes."""
    timeout: float
    supervisor: int | None = None
    """Its process id. None if the command was never started."""
    report: str | None = None
    """The supervisor's last one. None if it has not seen the command end."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for a file that was not written whole."""
        try:
            heading, *lines, rest = text.split("\n")
            attempt, boot, tag, timeout = json.loads(heading)
            supervisor = int(lines[0].removeprefix("started ")) if lines else None
        except (ValueError, TypeError):
            return None
        return None if rest else cls(attempt, boot, tag, timeout, supervisor, *lines[1:2])

    def heading(self) -> str:
        return json.dumps([self.attempt, self.boot, self.tag, self.timeout]) + "\n"

    @property
    def ending(self) -> Ending:
        """For a command with no process left. One that was cut off may have left work running elsewhere."""
        word, _, detail = (self.report or "").partition(" ")
        if self.supervisor is None or word == "failed":
            return "failed"
        if word != "exited":
            return "cut_off"
        if (status := int(detail)) == 0:
            return "succeeded"
        return "failed" if 0 < status <= _SIGNALLED and status != _TIMED_OUT else "cut_off"
