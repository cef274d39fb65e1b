"""The decisions that keep an image from being installed twice. docs/reference/images.md has them as a table.

It is pure. Unlike a fault, an install that has started is repeated only on a person's word.
"""

from dataclasses import dataclass
from typing import Literal

from faultwright.records.events import Answer
from faultwright_worker.lab.journal.records import Install

Move = Literal["skip", "install", "assume", "wait", "ready", "ask", "failed", "not_there", "never_ready"]
"""`assume` writes an intent and runs nothing. The last three end the run, and quarantine the rig."""


@dataclass(frozen=True)
class Seen:
    """One look at the rig, with no install running on the lab host."""

    holds: bool | None
    """Whether the probe says that the image is there. None if it cannot tell, or there is none."""
    answers: bool = False
    ready: bool = False
    """It has answered for long enough."""
    overdue: bool = False
    """The look began after the rig's `ready_timeout`."""


def is_vouched_for(install: Install, holds: bool | None, answer: Answer | None) -> bool:
    """The probe's word outweighs a person's and the command's own."""
    if holds is not None:
        return holds
    return answer == "landed" or (install.ending == "succeeded" and not install.commands.probe)


def decide(install: Install | None, seen: Seen, answer: Answer | None, *, torn: bool) -> Move:
    """`install` has its `ending`. `answer` is about this very intent. A `torn` record may have been one."""
    begin: Move = "assume" if torn else "install"
    if install is None:
        return "skip" if seen.holds and not torn else begin
    if install.ending == "not_started":
        return begin
    if install.ending == "failed":
        return "failed"
    if is_vouched_for(install, seen.holds, answer):
        return "ready" if seen.ready else "never_ready" if seen.overdue and not seen.answers else "wait"
    if answer == "not_landed":
        return begin
    if answer == "landed":
        return "not_there" if seen.overdue else "wait"
    if install.commands.probe and not (seen.overdue or install.asked):
        return "wait"
    return "not_there" if install.ending == "succeeded" and seen.holds is False else "ask"
