"""Waits for a pause to take hold, and tells a person whether the rig may be touched."""

import time
from collections.abc import Iterator

from faultwright.errors import Conflict
from faultwright.protocol.service import RunService
from faultwright.records.run import Run
from faultwright_cli.output import terminal

_POLL_SECONDS = 0.5


def until_held(service: RunService, run: Run, seconds: float) -> Run:
    """Raises `Conflict` if the pause ends first, or has not taken hold within so many seconds."""
    told, deadline = None, time.monotonic() + seconds
    while run.paused and not run.paused.held:
        if time.monotonic() > deadline:  # The process that would end the pause may be dead.
            raise Conflict(f"run {run.id} is not paused: the pause ran out while it waited for {told}")
        if (obstacle := run.waiting_for or "the step in hand to end") != told:
            terminal.err(f"Do not touch the rig yet. Waiting for {obstacle}")
            told = obstacle
        try:
            time.sleep(_POLL_SECONDS)
            run = service.run(run.id)
        except KeyboardInterrupt:
            terminal.err(f"The pause is still asked for. To withdraw it: faultwright unpause {run.id}")
            raise
    if not run.paused:
        state = f"has finished: {run.outcome}" if run.outcome else f"is {run.state}"
        raise Conflict(f"run {run.id} is not paused: the pause ended before it took hold. The run {state}")
    return run


def describe(run: Run) -> Iterator[str]:
    assert run.paused
    yield f"run {run.id} is {run.paused.in_words()}"
    if not run.paused.held:
        yield f"  Do not touch the rig yet. To see when it stands still: faultwright show {run.id}"
        return
    touch = f" Rig {run.rig} may be touched." if run.rig else ""
    yield f"  No step is running, and any faults are still in place.{touch}"
    yield f"  To go on: faultwright unpause {run.id}"
    then = "the rig is restored and quarantined" if run.rig else "it ends incomplete"
    yield f"  If the pause runs out, the run is stopped, and {then}. Pause it again for more time."
